"""Published KnowledgeFlow files, and the supervised examples that Weka ran."""

import re
import shutil

import numpy as np
import pytest

import flowtool
from flowtool.engine import Flow, Placeholder
from flowtool.exchange import read_kf, write_script
from tests.exchange.kf_builders import run_flow

FIGURE_NAMES = "Correctly Classified Instances", "Kappa statistic", "Mean absolute error", "Root relative squared error"


def write_table_for_loaders(flow, directory):
    """Return `flow` with each loader reading a small table that has the columns which the flow names."""
    class_names = [name for node, _ in flow.nodes.values() for name in getattr(node, "roles", ()) if name[0] != "#"]
    names = ["petallength", "petalwidth", *(f"x{i}" for i in range(18 * ("AddExpression" in flow.nodes)))]
    values = np.random.default_rng(0).normal(size=(40, len(names))).round(2)
    frame = flowtool.node(
        "data-grid",
        rows=[
            [*names, (*class_names, "class")[0]],
            *([*map(str, row), "good" if row[0] > 0 else "bad"] for row in values),
        ],
    )().data
    for node_id, (node, _) in flow.nodes.items():
        if node.info.type in ("arff-loader", "csv-loader"):
            path = directory / f"rows.{node.info.type.partition('-')[0]}"
            flowtool.node("save-data", path=path, separator=getattr(node, "separator", ","))(data=frame)
            flow = flow.with_params(node_id, {"path": path})
        elif node.info.type == "random-forest":
            flow = flow.with_params(node_id, {"trees": 2})
    return flow


def test_published_flows_open_run_and_convert(shared_directory, tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    # The templates save four charts each. `save-chart` has its own tests.
    monkeypatch.setattr("flowtool.charts.save_chart", lambda chart, path, *_: path.touch())
    paths, incomplete_names = sorted((shared_directory / "weka" / "published-flows").glob("*.kf*")), []
    for path in paths:
        flow, _ = read_kf(shutil.copyfile(path, tmp_path / path.name))
        flow.save(tmp_path / "flow.json")
        assert Flow.load(tmp_path / "flow.json").links == flow.links
        write_script(flow, tmp_path / "flow.py")
        compile((tmp_path / "flow.py").read_bytes(), path.name, "exec")
        if any(isinstance(node, Placeholder) for node, _ in flow.nodes.values()):
            incomplete_names.append(path.name)
            continue
        results = run_flow(write_table_for_loaders(flow, tmp_path))
        assert {node_id: result.error for node_id, result in results.items() if result.error} == {}, path.name
    assert (len(paths), incomplete_names) == (25, ["template-jobExample.kf"])
    written_names = {"salidaFlow.arff", "tree.txt", "train.csv", "exampleModel_J48.json", "chart4.png", "bp1.png"}
    assert written_names <= {path.name for path in tmp_path.iterdir()}


def list_figures(text):
    """Return the summary figures and the confusion matrices of all reports in `text`."""
    figures = [figure for name in FIGURE_NAMES for figure in re.findall(rf"{name} +([\d.]+)", text)]
    return sorted([*figures, *(" ".join(row.split()) for row in re.findall(r"(?m)^[ \d]+\| +\w = .*", text))])


@pytest.mark.parametrize("name", ["iris-j48-cv", "credit-roc"])
def test_cross_validation_gives_wekas_figures(shared_directory, name):
    path = shared_directory / "weka" / "supervised" / "kf" / f"{name}.kf"
    results, expected = run_flow(read_kf(path)[0]), list_figures(path.with_suffix(".expected.txt").read_text())
    assert not any(result.error for result in results.values())
    assert list_figures(results["Results"].text.content) == expected != []
    if name == "credit-roc":
        assert results["ModelPerformanceChart"].chart.positive_label == "bad"


def test_associator_gives_wekas_rules(shared_directory):
    path = shared_directory / "weka" / "supervised" / "kf" / "weather-apriori.kf"
    texts = run_flow(read_kf(path)[0])["Rules"].text.content, path.with_suffix(".expected.txt").read_text()
    actual, expected = ([" ".join(line.split()) for line in text.splitlines() if "==>" in line] for text in texts)
    assert actual == expected and len(expected) == 10
