import numpy as np
import pytest

import flowtool
from tests.nodes.weka_cases import WEKA_DIRECTORY, load_case_table, select_cases
from tests.tables import to_approx_rows, to_rows

NODES = {
    "normalize": ("normalize", ["numeric"]),
    "standardize": ("standardize", ["numeric"]),
    "replace_missing_values": ("replace-missing", ["numeric", "nominal"]),
    "numeric_to_nominal": ("numeric-to-nominal", ["numeric"]),
    "nominal_to_binary": ("nominal-to-binary", ["nominal"]),
    "remove_useless": ("remove-useless", ["numeric", "nominal"]),
    "discretize": ("discretize", ["numeric"]),
    "principal_components": ("pca", ["numeric", "nominal"]),
}

pytestmark = [pytest.mark.parametrize("blocks", [1, 3]), pytest.mark.usefixtures("shared_directory")]


def compute_actual_and_expected(case, blocks):
    table, (node_type, types) = load_case_table(case).split_into_blocks(blocks), NODES[case["algorithm"]]
    columns = [column.name for column in table.schema if column.type in types]
    result = flowtool.node(node_type, columns=columns, **case["options"] or {})(data=table).data
    return result, flowtool.load(WEKA_DIRECTORY / "cases" / case["expected"]["output"])


@select_cases(lambda case: case["kind"] == "filter" and case["algorithm"] not in ("discretize", "principal_components"))
def test_filter_output_matches_weka(case, blocks):
    result, expected = compute_actual_and_expected(case, blocks)
    assert [(c.name, c.type, c.labels) for c in result.schema] == [(c.name, c.type, c.labels) for c in expected.schema]
    assert to_rows(result) == to_approx_rows(to_rows(expected), abs=1e-9)


@select_cases(lambda case: case["algorithm"] == "discretize")
def test_bins_match_weka(case, blocks):
    result, expected = compute_actual_and_expected(case, blocks)
    cuts = {name: list(cut_points) for name, cut_points in result.steps[-1].cuts.items()}
    assert cuts == {
        name: pytest.approx(cut_points, rel=1e-9) for name, cut_points in case["expected"]["cut_points"].items()
    }
    for actual_column, expected_column in zip(result.schema, expected.schema, strict=True):
        assert (actual_column.name, len(actual_column.labels)) == (expected_column.name, len(expected_column.labels))
        np.testing.assert_array_equal(result.cells(actual_column.name), expected.cells(actual_column.name))


@select_cases(lambda case: case["algorithm"] == "principal_components")
def test_components_match_weka_up_to_sign(case, blocks):
    actual, expected = (table.to_pandas().to_numpy() for table in compute_actual_and_expected(case, blocks))
    np.testing.assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, rtol=0, atol=1e-9)
