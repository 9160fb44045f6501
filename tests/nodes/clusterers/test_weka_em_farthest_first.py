import pytest

import flowtool
from flowtool.cluster.kmeans.java_random import JavaRandom
from tests.nodes.weka_cases import load_case_table, select_cases
from tests.tables import to_approx_rows, to_rows

PARAMETRIZE_BLOCKS = pytest.mark.parametrize("blocks", [1, 3])


def run_case(node_type, case, blocks):
    node = flowtool.node(node_type, columns=case["expected"]["columns"], **{"scale": "range"} | case["options"])
    return node(data=load_case_table(case).split_into_blocks(blocks))


def test_java_random_int32_matches_reference():
    rng = JavaRandom(10)
    assert [rng.draw_int32(), rng.draw_int32()] == [-1157793070, 1913984760]


@PARAMETRIZE_BLOCKS
@select_cases(lambda case: case["algorithm"] == "farthest_first")
def test_farthest_first_matches_weka(shared_directory, case, blocks):
    expected, result = case["expected"], run_case("farthest-first", case, blocks)
    assert list(result.model.start_rows) == expected["initial_rows"]
    assert result.data.cells("cluster").tolist() == expected["assignments"]
    assert result.model.sizes == expected["sizes"]
    centroids = to_rows(flowtool.Table.from_pandas(result.model.centroids))
    assert centroids == to_approx_rows(expected["centroids"], rel=1e-9)


@PARAMETRIZE_BLOCKS
@select_cases(lambda case: case["algorithm"] == "em")
def test_em_matches_weka(shared_directory, case, blocks):
    expected, result = case["expected"], run_case("em", case, blocks)
    labels, metrics = result.data.cells("cluster"), result.model.figures
    assert labels.tolist() == expected["assignments"]
    assert metrics["log_likelihood"] == pytest.approx(expected["log_likelihood"], abs=1e-8)
    assert list(metrics["priors"]) == pytest.approx(expected["priors"], abs=1e-8)
