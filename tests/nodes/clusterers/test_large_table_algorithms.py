"""The spanning-tree algorithms for large tables, forced on small tables and compared with brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.metrics import adjusted_rand_score

from flowtool import Table
from flowtool.cluster.spanning_tree import build
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.nodes.clusterers.helpers import (
    compute_pairwise_distances,
    get_labels,
    make_mixed_table,
    run_ignoring_warnings,
)

PARAMETRIZE_DISTANCES = pytest.mark.parametrize("distance", ["euclidean", "manhattan"])


@pytest.fixture(autouse=True)
def _force_large_table_algorithms(monkeypatch):
    monkeypatch.setattr(build, "MAX_PRIM_WORK", 0)


def make_table_and_scale(shape):
    """Return the table for the case `shape` and the `scale` parameter to cluster it with."""
    rng, values = np.random.default_rng(0), make_blobs(400, 8, 4, separation=6)
    if shape == "copies":
        return make_numeric_table(values[rng.integers(0, 90, 400)]), "none"
    if shape in ("tiny", "plain", "huge"):
        values[200:] += 1e8  # exceeds float32 precision
        return make_numeric_table(values * {"tiny": 1e-25, "plain": 1, "huge": 1e25}[shape]), "none"
    frame = pd.DataFrame(values).add_prefix("x").mask(rng.random(values.shape) < 0.02)
    frame["x0"] = frame["x0"].mask(rng.random(400) < 0.9)
    for name in "abc":
        frame[name] = pd.Categorical.from_codes(rng.integers(-1, 3, 400), list("xyz"))
    return Table.from_pandas(frame), "range"


@PARAMETRIZE_DISTANCES
@pytest.mark.parametrize("shape", ["plain", "tiny", "huge", "copies", "mixed"])
def test_single_linkage_and_dbscan_are_exact(shape, distance):
    table, scale = make_table_and_scale(shape)
    settings = {"distance": distance, "scale": scale, "replace_missing": False}
    model = run_ignoring_warnings("hierarchical", table, **settings).model
    distances = compute_pairwise_distances(model, table)
    np.fill_diagonal(distances, 0)
    np.testing.assert_allclose(model.predictor.heights, linkage(squareform(distances), "single")[:, 2], rtol=1e-12)
    core_distances = np.sort(np.sort(distances)[:, 7])
    radius = core_distances[250] * 1.000001
    result = run_ignoring_warnings("dbscan", table, radius=radius, min_points=8, **settings)
    np.testing.assert_allclose(result.chart.distances, core_distances, rtol=1e-12)
    expected = DBSCAN(radius, min_samples=8, metric="precomputed").fit_predict(distances)
    assert get_labels(result.data).tolist() == expected.tolist()


@PARAMETRIZE_DISTANCES
@pytest.mark.parametrize("columns", [2, 12])
def test_hdbscan_matches_sklearn_except_for_ties(columns, distance):
    values = make_blobs(1200, columns, 4, seed=columns, separation=10)
    result = run_ignoring_warnings(
        "hdbscan", make_numeric_table(values), min_cluster_size=25, scale="none", distance=distance
    )
    expected = HDBSCAN(25, metric=distance, copy=True).fit_predict(values)
    assert len(result.model.sizes) == expected.max() + 1
    assert adjusted_rand_score(expected, get_labels(result.data)) > 0.99


def test_uniform_lattice_gives_single_cluster():
    values = np.indices((30, 30)).reshape(2, -1).T.astype(float)
    assert run_ignoring_warnings("hdbscan", make_numeric_table(values), scale="none").model.sizes == [900]


@pytest.mark.parametrize("node_type", ["hierarchical", "dbscan", "hdbscan", "grid"])
def test_labels_are_independent_of_thread_count(node_type, monkeypatch):
    table, labelings = make_mixed_table(5000), []
    for threads in "13":
        monkeypatch.setenv("FLOWTOOL_THREADS", threads)
        labelings.append(
            get_labels(
                run_ignoring_warnings(node_type, table, **{"k": 300} if node_type == "hierarchical" else {}).data
            ).tolist()
        )
    assert labelings[0] == labelings[1]
