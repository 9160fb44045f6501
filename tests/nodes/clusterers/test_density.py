import tracemalloc

import numpy as np
import pytest
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.metrics import adjusted_rand_score

import flowtool
from flowtool import FlowtoolError, charts, node
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.nodes.clusterers.helpers import (
    compute_pairwise_distances,
    get_labels,
    make_mixed_table,
    run_ignoring_warnings,
)
from tests.nodes.clusterers.shapes import SHAPE_GENERATORS, make_interlocked_rings, make_noisy_moons
from tests.tables import make_table


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@pytest.mark.parametrize(
    ("columns", "radius", "min_points"),
    [(1, 0.01, 6), (2, 0.15, 4), (2, 0.6, 40), (4, 0.7, 5), (3, 0.3, 1), (3, 99, 9)],
)
def test_dbscan_labels_match_sklearn(columns, radius, min_points, distance):
    values = make_blobs(1500, columns, 4, seed=columns, separation=5)
    settings = {"radius": radius, "min_points": min_points, "distance": distance, "scale": "none"}
    result = run_ignoring_warnings("dbscan", make_numeric_table(values), **settings)
    expected = DBSCAN(radius, min_samples=min_points, metric=distance).fit(values)
    assert get_labels(result.data).tolist() == expected.labels_.tolist()
    np.testing.assert_array_equal(result.model.predictor.rows, expected.components_)


def test_dbscan_handles_weights_and_points_on_radius():
    rng = np.random.default_rng(0)
    values, weights = rng.integers(0, 40, (900, 2)).astype(float), rng.integers(1, 5, 900) / 2
    result = run_ignoring_warnings("dbscan", make_numeric_table(values, weights), radius=1, min_points=5, scale="none")
    assert get_labels(result.data).tolist() == DBSCAN(1).fit_predict(values, sample_weight=weights).tolist()


def compute_distance_matrix(model, table):
    distances = compute_pairwise_distances(model, table)
    np.fill_diagonal(distances, 0)
    return distances


@pytest.mark.parametrize(
    ("radius", "fill", "scale"),
    [(0.08, True, "range"), (0.6, False, "range"), (1.005, False, "range"), (0.4, True, "auto"), (2.5, False, "auto")],
)
def test_dbscan_handles_nominal_and_missing_values(radius, fill, scale):
    table = make_mixed_table(500)
    result = run_ignoring_warnings("dbscan", table, radius=radius, min_points=7, replace_missing=fill, scale=scale)
    distances = compute_distance_matrix(result.model, table)
    expected = DBSCAN(radius, min_samples=7, metric="precomputed").fit_predict(distances)
    assert get_labels(result.data).tolist() == expected.tolist()
    np.testing.assert_allclose(result.chart.distances, np.sort(np.sort(distances)[:, 6]))


def test_auto_radius_recovers_benchmark_shapes(shared_directory):
    scores = []
    for name in "jain", "3-spiral", "aggregation", "cluto-t4-8k":
        table = flowtool.load(shared_directory / "quality" / f"{name}.arff")
        *columns, class_column = table.schema.names
        scores.append(
            adjusted_rand_score(
                table.cells(class_column), get_labels(run_ignoring_warnings("dbscan", table, columns=columns).data)
            )
        )
    assert np.mean(scores) >= 0.85


@pytest.mark.parametrize("shape", SHAPE_GENERATORS)
def test_auto_radius_recovers_generated_shapes(shape):
    values, groups = shape(np.random.default_rng(5), 1000)
    assert adjusted_rand_score(groups, get_labels(node("dbscan")(data=make_numeric_table(values)).data)) > 0.9


def test_balanced_scale_keeps_the_geometry_of_range_scaling():
    table = make_numeric_table(make_interlocked_rings(np.random.default_rng(17), 1000)[0])
    balanced, expected = (node("dbscan", scale=scale)(data=table) for scale in ("auto", "range"))
    ratios = balanced.chart.distances / expected.chart.distances
    np.testing.assert_allclose(ratios, ratios[0])
    assert len(balanced.model.names) == 2


def test_auto_radius_from_sample_fits_full_table():
    values, groups = make_noisy_moons(np.random.default_rng(0), 15_000)
    for min_points in "auto", 8:
        result = node("dbscan", min_points=min_points)(data=make_numeric_table(values))
        assert adjusted_rand_score(groups, get_labels(result.data)) > 0.9


def test_explicit_auto_values_reproduce_clusters():
    table = node("generate-data", kind="rings", rows=2000, noise=0.05)().data
    result = node("dbscan")(data=table)
    metrics = result.model.figures
    explicit_result = node("dbscan", radius=metrics["radius"], min_points=metrics["min_points"])(data=table)
    assert get_labels(explicit_result.data).tolist() == get_labels(result.data).tolist()
    assert result.data.schema["cluster"].labels == ("cluster0", "cluster1", "cluster2", "noise")
    assert (table.to_pandas()["group"] == "noise").sum() == 100


@pytest.mark.parametrize("distribution", ["random", "normal"])
@pytest.mark.parametrize("seed", range(4))
def test_unstructured_data_warns(distribution, seed):
    result = run_ignoring_warnings(
        "dbscan", make_numeric_table(getattr(np.random.default_rng(seed), distribution)(size=(1000, 2)))
    )
    expected = "No separate dense regions" if len(result.model.sizes) == 1 else "may be chance"
    assert expected in result.warnings[0]


def test_duplicate_rows_form_clusters():
    assert node("dbscan")(data=make_table(x=[0] * 40 + [1] * 30, c=["a"] * 70)).model.sizes == [40, 30]


def test_k_distance_plot_radii_yield_clusters():
    table = make_numeric_table(make_blobs(200, 2, 3, separation=12))
    drag_regions = [
        region
        for region in charts.render_chart_to_pixels(node("dbscan")(data=table).chart, 700, 260).hit_regions
        if region.draggable
    ]
    radii = [region.params["radius"] for region in drag_regions]
    assert radii == sorted(radii, reverse=True)
    assert run_ignoring_warnings("dbscan", table, radius=radii[-1]).model.sizes
    with pytest.raises(FlowtoolError, match=r"Every row is noise.*try 0\.\d"):
        node("dbscan", radius=1e-9)(data=table)


def test_huge_radius_uses_bounded_memory():
    table, fit = make_numeric_table(make_blobs(50_000, 2, 3)), node("dbscan", radius=1e6, min_points=5)
    fit(data=table.take(np.arange(100)))
    tracemalloc.start()
    sizes = fit(data=table).model.sizes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sizes, peak < 30e6) == ([50_000], True)


@pytest.fixture
def _stable_argsort(monkeypatch):
    """scikit-learn sorts the tree's edges with `np.argsort`, whose default order of ties depends on the processor."""
    argsort = np.argsort
    monkeypatch.setattr(np, "argsort", lambda values, axis=-1, **_: argsort(values, axis, kind="stable"))


@pytest.mark.usefixtures("_stable_argsort")
@pytest.mark.parametrize(("size", "min_points", "distance"), [(5, "auto", "euclidean"), (30, 4, "manhattan")])
def test_hdbscan_labels_match_sklearn(size, min_points, distance):
    values = make_blobs(700, 3, 4, separation=7)
    settings = {"min_cluster_size": size, "min_points": min_points, "distance": distance, "scale": "none"}
    expected = HDBSCAN(size, None if min_points == "auto" else min_points, metric=distance, copy=True).fit_predict(
        values
    )
    assert (
        get_labels(run_ignoring_warnings("hdbscan", make_numeric_table(values), **settings).data).tolist()
        == expected.tolist()
    )


@pytest.mark.parametrize("settings", [{}, {"distance": "manhattan"}, {"replace_missing": False}])
def test_hdbscan_handles_nominal_and_missing_values(settings):
    table = make_mixed_table(400)
    result = run_ignoring_warnings("hdbscan", table, min_cluster_size=8, **settings)
    expected = HDBSCAN(8, metric="precomputed", copy=True).fit_predict(compute_distance_matrix(result.model, table))
    # scikit-learn breaks ties by row order
    assert adjusted_rand_score(expected, get_labels(result.data)) > 0.97


def test_hdbscan_repeats_integer_weights_and_warns_on_fractional():
    values, weights = make_blobs(200, 2, 3, separation=12), np.random.default_rng(0).integers(1, 4, 200)
    weighted = node("hdbscan")(data=make_numeric_table(values, weights.astype(float)))
    copied = node("hdbscan")(data=make_numeric_table(values.repeat(weights, axis=0)))
    assert get_labels(weighted.data).repeat(weights).tolist() == get_labels(copied.data).tolist()
    assert (
        "weights play no part" in run_ignoring_warnings("hdbscan", make_numeric_table(values, weights / 7)).warnings[0]
    )


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [(1_000_001, {}, "Use DBSCAN"), (30_000, {"min_points": 9000}, "to 6,666 or less")],
)
def test_hdbscan_rejects_input_above_memory_limit(rows, settings, message):
    with pytest.raises(FlowtoolError, match=message):
        node("hdbscan", **settings)(data=make_table(x=np.append(np.arange(rows - 1.0), np.nan)))


@pytest.mark.usefixtures("_stable_argsort")
@pytest.mark.parametrize("seed", range(8))
def test_hdbscan_breaks_ties_like_sklearn(seed):
    """Mutual reachability raises every shorter edge of a row to its core distance, so ties are frequent."""
    values = make_blobs(300, 1 + seed, 4, seed=seed)
    result = run_ignoring_warnings("hdbscan", make_numeric_table(values), min_cluster_size=3, scale="none")
    assert get_labels(result.data).tolist() == HDBSCAN(3, copy=True).fit_predict(values).tolist()


@pytest.mark.parametrize("node_type", ["dbscan", "hdbscan"])
@pytest.mark.parametrize("rows", [1, 3])
def test_defaults_give_one_cluster_for_tiny_table(node_type, rows):
    result = run_ignoring_warnings(node_type, make_table(x=np.arange(float(rows))))
    assert result.model.sizes == [rows]
    assert "1 rows" not in " ".join(result.notes)
