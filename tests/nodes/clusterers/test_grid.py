import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from flowtool import FlowtoolError, FlowtoolWarning, node
from tests.benchmarks.tables import make_numeric_table
from tests.nodes.clusterers.helpers import get_labels, run_ignoring_warnings
from tests.nodes.clusterers.shapes import make_subspace_clusters
from tests.tables import make_table

SHARED_SUBSPACES, DISTINCT_SUBSPACES = [(2, 7, 15)] * 3, [(0, 1, 2), (5, 9, 11), (2, 13, 19)]


@pytest.mark.parametrize(
    ("rows", "subspaces", "noise"),
    [(600, SHARED_SUBSPACES, 0), (2000, SHARED_SUBSPACES, 0.3), (3000, DISTINCT_SUBSPACES, 0.1)],
)
@pytest.mark.parametrize("seed", range(2))
def test_subspace_clusters_are_recovered(rows, subspaces, noise, seed):
    values, groups = make_subspace_clusters(np.random.default_rng(seed), rows, subspaces, noise)
    result = node("grid")(data=make_numeric_table(values))
    assert sorted(result.model.predictor.columns) == sorted(subspaces)
    assert adjusted_rand_score(groups, get_labels(result.data)) > 0.85


def test_subspace_columns_are_reported_with_segment_names():
    values, _ = make_subspace_clusters(np.random.default_rng(0), 600, SHARED_SUBSPACES)
    result = node("grid", names=[{"name": "keen", "cluster": 0}])(data=make_numeric_table(values))
    assert 'The columns "x2", "x7", "x15" define "keen", "cluster1", "cluster2".' in result.notes
    line = next(line for line in result.model.format_report().splitlines() if line.startswith("keen: "))
    assert [part.split(" ≤ ")[1] for part in line.split(", ")] == ["x2", "x7", "x15"]


@pytest.mark.parametrize("distribution", ["random", "normal", "lognormal"])
def test_independent_columns_give_single_cluster(distribution):
    table = make_numeric_table(getattr(np.random.default_rng(0), distribution)(size=(2000, 12)))
    with pytest.warns(FlowtoolWarning, match="all rows form one cluster"):
        assert node("grid")(data=table).model.sizes == [2000]
    with pytest.raises(FlowtoolError, match="No cells are dense enough"):
        node("grid", bins=9)(data=table)


def test_dense_cells_merge_across_faces_not_corners():
    x, y = np.array([(0, 0)] * 3 + [(1, 0)] * 3 + [(2, 1)] * 4 + [(3, 3)] * 2).T
    assert get_labels(node("grid", bins=4, density=0.25, scale="range")(data=make_table(x=x, y=y)).data).tolist() == (
        [0] * 6 + [1] * 4 + [-1] * 2
    )


def test_nominal_value_can_define_cluster():
    rng = np.random.default_rng(0)
    region, (age, spend, other) = rng.choice(list("abcde"), 1500), rng.random((3, 1500))
    region[:400], age[:400], spend[:400] = "c", rng.normal(0.3, 0.02, 400), rng.normal(0.7, 0.02, 400)
    result = run_ignoring_warnings("grid", make_table(region=region, age=age, other=other, spend=spend))
    assert result.model.predictor.columns == ((0, 1, 3),)
    assert 'region = "c"' in result.model.method.details[0]
    assert (get_labels(result.data)[:400] == 0).mean() > 0.95


def test_missing_value_matters_only_in_subspace_column():
    values, _ = make_subspace_clusters(np.random.default_rng(0), 600, SHARED_SUBSPACES)
    result = node("grid")(data=make_numeric_table(values))
    rows = values[[np.flatnonzero(get_labels(result.data) == 1)[0]] * 2]
    rows[0, 3] = rows[1, 7] = np.nan
    assert get_labels(result.model.apply(make_numeric_table(rows))).tolist() == [1, -1]


def test_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    (values, _), weights = make_subspace_clusters(rng, 500, SHARED_SUBSPACES, 0.2), rng.integers(0, 4, 500)
    values[:2], weights[:2] = [[0], [1]], 1  # the same range either way
    weighted = node("grid")(data=make_numeric_table(values, weights.astype(float)))
    copied = node("grid")(data=make_numeric_table(values.repeat(weights, axis=0)))
    assert get_labels(weighted.data).repeat(weights).tolist() == get_labels(copied.data).tolist()
