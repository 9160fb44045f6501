import pytest

import flowtool
from tests.nodes.weka_cases import get_kmeans_params, load_case_table, select_cases
from tests.tables import to_approx_rows, to_rows


@pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")
@pytest.mark.parametrize("blocks", [1, 3])
@select_cases(lambda case: case["algorithm"] == "kmeans")
def test_classic_kmeans_matches_weka(shared_directory, case, blocks):
    expected = case["expected"]
    result = flowtool.node("kmeans", **get_kmeans_params(case))(data=load_case_table(case).split_into_blocks(blocks))
    model = result.model
    assert model.columns == expected["columns"]
    assert list(model.start_rows) == expected["initial_rows"]
    assert result.data.cells("cluster").tolist() == expected["assignments"]
    assert (model.iterations, model.sizes) == (expected["iterations"], expected["sizes"])
    assert model.sse == pytest.approx(expected["sse"], rel=1e-9)
    centroids = to_rows(flowtool.Table.from_pandas(model.centroids))
    assert centroids == to_approx_rows(expected["centroids"], rel=1e-9)
    if case["test_data"]:
        assert model.apply(load_case_table(case, "test_data")).cells("cluster").tolist() == expected["test_assignments"]
