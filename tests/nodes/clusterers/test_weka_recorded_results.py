"""Canopy, Cobweb, MakeDensityBasedClusterer, the queue linkages and EM's cross-validation against Weka 3.9.7."""

import json
from pathlib import Path

import pytest

import flowtool
from flowtool.exchange import WEKA_CLUSTERERS
from tests.nodes.clusterers.helpers import run_ignoring_warnings

RESULTS = json.loads(Path(__file__).with_name("weka_results.json").read_bytes())
NODE_TYPES = {name: node_type for node_type, name in WEKA_CLUSTERERS.items()}


@pytest.fixture(scope="module")
def synthetic_tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("weka")
    for name, text in RESULTS["tables"].items():
        (directory / name).write_text(text)
    return {name: flowtool.load(directory / name) for name in RESULTS["tables"]}


def format_case_id(case):
    return f"{case['table']} {case['options']}"


def assert_matches_weka(table, case):
    node_type = NODE_TYPES[case["options"].split()[0]]
    result = run_ignoring_warnings(node_type, table, weka_options=case["options"], columns=list(table.schema.names))
    assert len(result.model.names) == case["k"]
    assert " ".join(map(str, result.data.cells("cluster"))) == case["labels"]
    if "log_likelihood" in case:
        assert result.model.figures["log_likelihood"] == pytest.approx(case["log_likelihood"], abs=1e-6)
    if "report" in case:
        assert case["report"] in result.model.format_report()


@pytest.mark.parametrize("case", RESULTS["synthetic"], ids=format_case_id)
def test_synthetic_table_gives_weka_result(synthetic_tables, case):
    assert_matches_weka(synthetic_tables[case["table"]], case)


@pytest.mark.parametrize("case", RESULTS["public"], ids=format_case_id)
def test_public_table_gives_weka_result(shared_directory, case):
    assert_matches_weka(flowtool.load(shared_directory / "weka" / "data" / case["table"]), case)
