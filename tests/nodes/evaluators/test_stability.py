import numpy as np
import pytest

from flowtool import FlowtoolError, charts, cluster, node
from tests.tables import make_table


def make_blob_table(size=60):
    rng, centroids = np.random.default_rng(0), np.repeat([[0, 0], [10, 0], [0, 10]], size, axis=0)
    x, y = (centroids + rng.normal(0, 0.5, centroids.shape)).T
    return make_table(x=x, y=y)


@pytest.mark.parametrize(
    ("node_type", "params"),
    [
        ("kmeans", {"k": 3}),
        ("choose-k", {"k_max": 4}),
        ("hierarchical", {"k": 3, "link": "ward"}),
        ("em", {"k": 3}),
        ("farthest-first", {"k": 3}),
        ("kmedoids", {"k": 3}),
        ("fuzzy-cmeans", {"k": 3}),
        ("incremental-kmeans", {"k": 3}),
        ("constrained-kmeans", {"k": 3, "min_size": 50, "max_size": 70}),
        ("dbscan", {"radius": 0.3, "min_points": 50}),
        ("hdbscan", {"min_cluster_size": 40}),
        ("grid", {"bins": 3}),
    ],
)
def test_separated_clusters_are_stable_for_every_clusterer(node_type, params):
    clustered = node(node_type, **params)(data=node("standardize")(data=make_blob_table()).data)
    result = node("stability", runs=3)(data=clustered.data)
    assert [segment.reading for segment in result.chart.segments] == ["very stable"] * 3
    assert np.mean(result.data.cells("stability")) > 0.95
    assert result.data.schema.names == [*clustered.data.schema.names, "stability"]
    assert result.chart.text().startswith("Every segment is stable")


def test_arbitrarily_split_cluster_is_unstable():
    angles = np.random.default_rng(1).uniform(0, 2 * np.pi, 300)
    table = make_table(x=[*np.cos(angles), *[100] * 60], y=[*np.sin(angles), *[100] * 60])
    params = {"method": "classic", "start": "farthest-first", "names": ["a_$_b_$", "<b>x</b>", "c", "d"]}
    clustered = node("kmeans", k=4, **params)(data=table).data
    result = node("stability", percent=30)(data=clustered)
    isolated_label, row_stability = clustered.cells("cluster")[-1], result.data.cells("stability")
    isolated, *arcs = sorted(result.chart.segments, key=lambda segment: segment.original_code != isolated_label)
    assert (isolated.overlap, isolated.stable_run_count, isolated.mixes_with) == (1, 20, None)
    assert all(arc.overlap < 0.85 and arc.mixes_with not in (None, isolated.name) for arc in arcs)
    assert (row_stability[300:] == 1).all() and row_stability[:300].min() < 0.7
    assert (node("stability", percent=30)(data=clustered).data.cells("stability") == row_stability).all()
    for width in 500, 1000:
        assert any(
            "<b>x</b>" in region.tooltip
            for region in charts.render_chart_to_pixels(result.chart, width, 450).hit_regions
        )


def test_large_table_is_sampled_and_all_rows_are_scored():
    table = make_blob_table(10_000)
    model = node("kmeans", k=3, method="classic", start="farthest-first")(data=table).model
    result = node("stability", runs=2, sample_size=500)(data=table, model=model)
    assert "each time on 500 of the 30,000 rows" in result.notes[0]
    assert (result.data.cells("stability") == 1).all()


def test_explicit_start_rows_are_not_reused_in_refits():
    clustered = node("kmeans-steps", k=3, start="rows", start_rows=[0, 60, 179])(data=make_blob_table())
    assert len(node("stability", runs=2)(data=clustered.data).chart.segments) == 3


def test_clusters_without_model_raise_error():
    with pytest.raises(FlowtoolError, match="does not say how they were made"):
        node("stability")(data=make_table(x=range(6), cluster=list("aaabbb")))


def test_renamed_cluster_column_is_found():
    clustered = node("kmeans", k=3)(data=make_blob_table()).data
    renamed = node("edit-columns", rename={"cluster": "segment"})(data=clustered).data
    assert [segment.overlap for segment in node("stability", runs=2)(data=renamed).chart.segments] == [1, 1, 1]
    assert node("evaluate")(data=renamed).scores.sse == node("evaluate")(data=clustered).scores.sse


def test_single_cluster_raises_error():
    with pytest.raises(FlowtoolError, match="All rows are in one cluster"):
        node("stability")(data=node("kmeans", k=1)(data=make_blob_table()).data)


def test_reduced_search_budget_is_used_only_for_low_seed_variance(monkeypatch):
    budgets, search = [], cluster.fit_kmeans_by_global_search

    def record_budget(points, k, seed, iterations, progress_callback, search_budget=1):
        budgets.append(search_budget)
        return search(points, k, seed, iterations, progress_callback, min(search_budget, 0.01))

    monkeypatch.setattr(cluster, "fit_kmeans_by_global_search", record_budget)
    rng = np.random.default_rng(0)
    unstructured = make_table(**{f"c{j}": rng.choice(list("abc"), 300).tolist() for j in range(8)})
    for table, budget in (make_blob_table(), 0.01), (unstructured, 1):
        node("stability", runs=2)(data=node("kmeans", k=3)(data=table).data)
        assert budgets[-2:] == [budget] * 2


def test_each_refit_imputes_missing_values_independently():
    x = np.repeat([0.0, 10.0, np.nan], [50, 50, 20])
    result = node("stability")(data=node("kmeans", k=2)(data=make_table(x=x)).data)
    row_stability = result.data.cells("stability")
    assert (
        (row_stability[:100] == 1).all()
        and 0.1 < row_stability[100] < 0.9
        and (row_stability[100:] == row_stability[100]).all()
    )
