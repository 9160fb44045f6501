"""Behavior shared by farthest-first, EM, K-Medoids, fuzzy C-means, and incremental and constrained K-Means."""

import json

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import flowtool
from flowtool import FlowtoolError, node
from flowtool.engine import Cancelled, Context
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.tables import make_table, to_approx_rows, to_rows

CLUSTERER_CASES = {
    "farthest-first": ("farthest-first", {}),
    "em": ("em", {}),
    "em full": ("em", {"covariance": "full"}),
    "kmedoids": ("kmedoids", {"sample_size": 1000}),
    "fuzzy-cmeans": ("fuzzy-cmeans", {}),
    "incremental-kmeans": ("incremental-kmeans", {}),
    "constrained-kmeans": ("constrained-kmeans", {"min_size": 2}),
}
PARAMETRIZE_CLUSTERERS = pytest.mark.parametrize(("node_type", "params"), CLUSTERER_CASES.values(), ids=CLUSTERER_CASES)


def make_mixed_blobs(rows=90, weights=False, seed=0):
    """Return a table of three separated groups with numeric, nominal and missing values, and its true labels."""
    rng = np.random.default_rng(seed)
    group = np.arange(rows) % 3
    x, y = (group * step + rng.normal(size=rows) for step in (20, -30))
    color = np.array(["red", "green", "blue"], object)[group]
    x[::17], color[5::19] = np.nan, None
    return make_table(x=x, y=y, colour=color, weights=rng.integers(0, 4, rows) if weights else None), group


def run_clusterer(node_type, table, **params):
    return node(node_type, **params).execute(Context(), {"data": table})


@PARAMETRIZE_CLUSTERERS
def test_separated_clusters_are_recovered_and_model_round_trips(node_type, params, tmp_path):
    table, group = make_mixed_blobs(weights=True)
    result = run_clusterer(node_type, table, **params)
    assert adjusted_rand_score(group, result.data.cells("cluster")) > 0.8
    assert sum(result.model.sizes) == table.weights.sum()
    result.model.save(tmp_path / "model.json")
    loaded = flowtool.load_model(tmp_path / "model.json")
    assert to_rows(loaded.apply(table)) == to_approx_rows(to_rows(result.data))
    assert loaded.format_report() == result.model.format_report()


@PARAMETRIZE_CLUSTERERS
@pytest.mark.parametrize(
    "distance_params", [{"distance": "manhattan"}, {"replace_missing": False, "scale": "standard"}]
)
def test_apply_reproduces_training_labels_for_any_distance(node_type, params, distance_params):
    table, _ = make_mixed_blobs(30)
    if "covariance" in params and "replace_missing" in distance_params:
        with pytest.raises(FlowtoolError, match="Fill missing values"):
            run_clusterer(node_type, table, **params, **distance_params)
        return
    result = run_clusterer(node_type, table, **params, **distance_params)
    assert result.model.apply(table).cells("cluster").tolist() == result.data.cells("cluster").tolist()
    assert len(result.model.sizes) == 3


@PARAMETRIZE_CLUSTERERS
def test_result_is_independent_of_block_and_thread_count(node_type, params, monkeypatch):
    table, results = make_numeric_table(make_blobs(20_000, 6, 3, separation=7)), []
    for blocks, threads in (1, "1"), (1, "3"), (3, "2"):
        monkeypatch.setenv("FLOWTOOL_THREADS", threads)
        results.append(run_clusterer(node_type, table.split_into_blocks(blocks), **params))
    first, threaded, blocked = results
    np.testing.assert_array_equal(first.model.centroid_matrix, threaded.model.centroid_matrix)
    np.testing.assert_allclose(first.model.centroid_matrix, blocked.model.centroid_matrix, rtol=1e-9)
    np.testing.assert_array_equal(first.data.cells("cluster"), blocked.data.cells("cluster"))


@PARAMETRIZE_CLUSTERERS
def test_progress_callback_can_cancel(node_type, params):
    def cancel_on_message(fraction=None, text=""):
        if text:
            raise Cancelled

    with pytest.raises(Cancelled):
        node(node_type, **params).execute(Context(cancel_on_message), {"data": make_mixed_blobs()[0]})


@PARAMETRIZE_CLUSTERERS
def test_nominal_only_model_handles_unseen_label(node_type, params, tmp_path):
    table = make_table(a=list("xxxxyyyyzzzz"), b=list("ppppqqqqrrrr"))
    result = run_clusterer(node_type, table, **params)
    assert result.model.sizes == [4, 4, 4]
    result.model.save(tmp_path / "model.json")
    with pytest.warns(flowtool.FlowtoolWarning, match="never seen"):
        new = flowtool.load_model(tmp_path / "model.json").apply(make_table(a=["new"], b=["q"]))
    assert new.cells("cluster")[0] == result.data.cells("cluster")[4]


@pytest.mark.parametrize("node_type", ["farthest-first", "em", "kmedoids", "fuzzy-cmeans", "incremental-kmeans"])
def test_too_few_distinct_rows_reduce_k_with_warning(node_type):
    result = run_clusterer(node_type, make_table(x=[1, 1, 1, 5, 5]), k=4)
    assert sorted(result.model.sizes) == [2, 3]
    assert "2 clusters instead of 4" in result.warnings[0]


@pytest.mark.parametrize(
    ("node_type", "params"),
    [("em", {"k": 1000}), ("fuzzy-cmeans", {"k": 1000}), ("constrained-kmeans", {"k": 200, "min_size": 5})],
)
def test_oversized_rows_by_clusters_matrix_raises_error(node_type, params):
    with pytest.raises(FlowtoolError, match=r"300,000 rows in .* GB.*K-Means"):
        run_clusterer(node_type, make_numeric_table(make_blobs(300_000, 1, 2)), **params)


@pytest.mark.parametrize(
    ("node_type", "field", "value"),
    [
        ("em", "priors", [1.0]),
        ("em", "means", [[0.0]] * 3),
        ("em", "covariances", [[1.0, 0.0]] * 3),
        ("em", "covariances", [[[1.0, 2.0], [2.0, 1.0]]] * 3),
        ("em", "chances", [[0.5, 0.5]] * 3),
        ("em", "chances", [[0.5, 0.5, None]] * 3),
        ("fuzzy-cmeans", "fuzziness", 1.0),
    ],
)
def test_corrupt_predictor_is_rejected(node_type, field, value, tmp_path):
    path = tmp_path / "model.json"
    run_clusterer(node_type, make_mixed_blobs(12)[0]).model.save(path)
    document = json.loads(path.read_bytes())
    document["rule"][field] = value
    path.write_text(json.dumps(document))
    with pytest.raises(FlowtoolError, match="are inconsistent"):
        flowtool.load_model(path)


def test_farthest_first_skips_zero_weights_and_reports_dropped_column():
    table = make_table(x=[0, 1, 10, 100], tiny=[0, 1e-9, 0, 0], weights=[1, 1, 1, 0])
    result = run_clusterer("farthest-first", table, k=2, scale="range")
    assert 2 in result.model.start_rows
    assert 3 not in result.model.start_rows
    assert '"tiny"' in result.warnings[0]
    assert not run_clusterer("farthest-first", table, k=2).warnings
