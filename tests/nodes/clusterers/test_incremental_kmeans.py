import tracemalloc

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, cluster, node, store
from flowtool.datasets import generate_bank_customers
from flowtool.engine import Context
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.nodes.clusterers.test_centroid_clusterers import make_mixed_blobs, run_clusterer
from tests.tables import make_table


def update_model(model, table, **params):
    return node("incremental-kmeans", **params).execute(Context(), {"data": table, "model": model})


@pytest.mark.parametrize("order", ["sorted", "reversed", "shuffled"])
def test_sse_is_within_2_percent_of_full_kmeans(order):
    rng = np.random.default_rng(1)
    group = np.repeat(np.arange(6), [12, 100_000, 60_000, 40_000, 25_000, 5000])
    centroids = np.vstack([[400, 400, 400], rng.normal(size=(5, 3)) * 20])
    values = centroids[group] + rng.normal(size=(len(group), 3))
    values = {"sorted": values, "reversed": values[::-1], "shuffled": rng.permutation(values)}[order]
    table = make_numeric_table(values)
    model = run_clusterer("incremental-kmeans", table, k=6, scale="range").model
    optimal_sse = sum(
        np.square(members - members.mean(axis=0)).sum()
        for members in map(model.encoder.space.scale_values, _split_by_nearest_centroid(values, centroids))
    )
    assert model.sse < optimal_sse * 1.02
    assert model.sizes == [100_000, 60_000, 40_000, 25_000, 5000, 12]
    if order == "sorted":
        np.testing.assert_array_equal(
            run_clusterer("incremental-kmeans", table.split_into_blocks(7), k=6, scale="range").model.centroid_matrix,
            model.centroid_matrix,
        )


def _split_by_nearest_centroid(values, centroids):
    nearest = np.square(values[:, None] - centroids).sum(axis=2).argmin(axis=1)
    return [values[nearest == number] for number in range(len(centroids))]


def test_memory_is_independent_of_row_count():
    space = cluster.Space.create_unscaled(8)
    batch = cluster.Points(
        space, [np.random.default_rng(0).normal(size=(50_000, 8)) + np.arange(50_000)[:, None] % 2 * 9]
    )
    peaks = []
    for batches in 4, 20:
        tracemalloc.start()
        cluster.fit_incremental_kmeans([batch] * batches, 50_000 * batches, space, 2, 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_out_of_core_result_matches_in_memory(tmp_path):
    flowtool.save(generate_bank_customers(12_000, missing_fraction=0.02), tmp_path / "bank.csv")

    def fit_and_update():
        table = flowtool.load(tmp_path / "bank.csv")
        result = update_model(run_clusterer("incremental-kmeans", table, half_life=5000).model, table, half_life=5000)
        return (
            result.model,
            result.data.too_large,
            np.concatenate(result.data.map(lambda block: block.cells["cluster"])),
        )

    model, _, labels = fit_and_update()
    with store.configure(memory="400kB"):
        stored_model, too_large, stored_labels = fit_and_update()
    assert too_large
    np.testing.assert_array_equal(stored_labels, labels)
    np.testing.assert_allclose(stored_model.centroid_matrix, model.centroid_matrix)
    assert (stored_model.counts, stored_model.sse) == (model.counts, pytest.approx(model.sse))


def test_update_gives_overall_means_and_keeps_steps_and_names(tmp_path):
    old, new = make_table(x=[0, 2, 4, 100, 102], c=list("aaabb")), make_table(x=[6, 104, 106, 108], c=list("abbb"))
    names = [{"name": "Low", "cluster": 0}, {"name": "High", "cluster": 1}]
    first = node("kmeans", k=2, names=names)(data=node("standardize")(data=old).data).model
    first.save(tmp_path / "model.json")
    result = update_model(flowtool.load_model(tmp_path / "model.json"), new)
    frame = result.data.to_pandas()
    assert frame["cluster"].tolist() == ["Low", "High", "High", "High"]
    assert frame["x"].tolist() == [6, 104, 106, 108]
    assert (result.model.sizes, result.model.counts) == ([4, 5], (4, 5))
    mean, deviation = np.mean(old.cells("x")), np.std(old.cells("x"), ddof=1)
    np.testing.assert_allclose(result.model.centroids["x"] * deviation + mean, [3, 104])
    assert result.model.sse == pytest.approx((20 + 40) / deviation**2)
    result.model.save(tmp_path / "model.json")
    predicted = flowtool.load_model(tmp_path / "model.json").apply(old)
    assert predicted.to_pandas()["cluster"].tolist() == ["Low"] * 3 + ["High"] * 2


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_half_life_favors_recent_rows(distance):
    x = np.tile([0.0, 100.0], 500)
    model = run_clusterer("incremental-kmeans", make_table(x=x), k=2, distance=distance).model
    later = make_table(x=x[:200] + 12)
    assert sorted(update_model(model, later).model.centroid_values[:, 0]) == pytest.approx([2, 102])
    assert sorted(update_model(model, later, half_life=5).model.centroid_values[:, 0]) == pytest.approx([12, 112])
    single_fit = run_clusterer(
        "incremental-kmeans", make_table(x=[*x, *(x + 12)]), k=2, half_life=5, distance=distance
    ).model
    assert sorted(single_fit.centroid_values[:, 0]) == pytest.approx([12, 112])


def test_update_changes_mode_but_ignores_unseen_labels():
    model = run_clusterer("kmeans", make_table(x=[0, 0, 0, 9], c=list("aaab")), k=1).model
    assert update_model(model, make_table(x=[1] * 5, c=["b"] * 5)).model.centroids["c"].tolist() == ["b"]
    unseen = update_model(model, make_table(x=[1] * 5, c=["z"] * 5))
    assert unseen.model.centroids["c"].tolist() == ["a"]
    assert "never seen" in unseen.warnings[0]


def test_update_extends_training_range():
    far = make_table(x=[50, 60])
    first = update_model(run_clusterer("kmeans", make_table(x=[0, 1, 9]), k=2).model, far)
    assert "far outside" in first.warnings[0]
    assert not update_model(first.model, far).warnings


def test_empty_update_leaves_model_unchanged():
    table, _ = make_mixed_blobs(12)
    model = run_clusterer("kmeans", table).model
    updated = update_model(model, table.keep(np.zeros(12, bool))).model
    np.testing.assert_allclose(updated.centroid_matrix, model.centroid_matrix)
    assert updated.sizes == model.sizes


def test_updating_non_centroid_model_raises_error():
    table, _ = make_mixed_blobs(12)
    with pytest.raises(FlowtoolError, match="EM cannot be updated"):
        update_model(run_clusterer("em", table).model, table)


def test_updated_model_refits_with_own_k_and_columns():
    table = make_numeric_table(make_blobs(400, 3, 5, separation=12))
    model = node("kmeans", k=5, columns=["x0", "x1"])(data=table).model
    node_type, params = node("incremental-kmeans")(data=table, model=model).model.estimator_spec
    refitted = node(node_type, **params)(data=table).model
    assert (len(refitted.names), refitted.columns) == (5, ["x0", "x1"])
