import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

import flowtool
from flowtool import FlowtoolError, charts, node
from flowtool.cluster import hierarchy
from flowtool.engine import FlowRunner, ResultCache
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.flows import build_flow
from tests.nodes.clusterers.helpers import (
    compute_pairwise_distances,
    get_labels,
    make_mixed_table,
    run_ignoring_warnings,
)
from tests.nodes.weka_cases import load_case_table, select_cases
from tests.tables import make_table

PARAMETRIZE_LINKAGES = pytest.mark.parametrize("link", ["single", "complete", "average", "ward"])


@select_cases(lambda case: case["algorithm"] == "hierarchical")
def test_clusters_match_weka(case, shared_directory):
    result = node("hierarchical", columns=case["expected"]["columns"], **{"scale": "range"} | case["options"])(
        data=load_case_table(case)
    )
    assert get_labels(result.data).tolist() == case["expected"]["assignments"]
    assert result.model.sizes == case["expected"]["sizes"]


@PARAMETRIZE_LINKAGES
@pytest.mark.parametrize(("rows", "columns"), [(2, 1), (65, 1), (700, 2), (900, 7), (150, 70)])
def test_tree_matches_scipy(link, rows, columns):
    values = np.random.default_rng(rows).normal(size=(rows, columns))
    expected = linkage(values, link)
    result = node("hierarchical", k=min(rows, 9), link=link, scale="none")(data=make_numeric_table(values))
    np.testing.assert_allclose(result.model.predictor.heights, expected[:, 2], rtol=1e-9)
    assert adjusted_rand_score(get_labels(result.data), fcluster(expected, 9, "maxclust")) == 1


@pytest.mark.parametrize(
    ("link", "settings", "labels"),
    [
        ("single", {}, 4),
        ("single", {"scale": "auto"}, 4),
        ("ward", {"scale": "auto"}, 4),
        ("average", {"distance": "manhattan"}, 4),
        ("complete", {"replace_missing": True}, 4),
        ("ward", {}, 4),
        ("ward", {}, 2000),
    ],
)
def test_heights_match_scipy_with_nominal_and_missing_values(link, settings, labels):
    table = make_mixed_table(400, labels=labels)
    model = run_ignoring_warnings("hierarchical", table, link=link, **{"scale": "range"} | settings).model
    expected = linkage(squareform(compute_pairwise_distances(model, table), checks=False), link)
    if link == "single":  # other linkages depend on tie-breaking
        np.testing.assert_allclose(model.predictor.heights, expected[:, 2], rtol=1e-9)
    np.testing.assert_allclose(model.predictor.heights[:100], expected[:100, 2], rtol=1e-9)
    assert model.predictor.heights[-1] == pytest.approx(expected[-1, 2], rel=0.05)


def test_row_with_missing_values_joins_nearest_row_like_weka():
    table = make_table(x=[0, 0.1, 0.2, 0.3, 0.4], y=[0, 0.5, 1, 0.5, np.nan], z=[0, 0, 0.5, 1, np.nan])
    result = run_ignoring_warnings("hierarchical", table, k=5, scale="range")
    assert get_labels(result.data).tolist() == compute_pairwise_distances(result.model, table).argmin(axis=1).tolist()
    assert "Left empty: 1 cluster" in result.warnings[0]


@PARAMETRIZE_LINKAGES
def test_weights_equal_repeated_rows(link):
    rng = np.random.default_rng(1)
    x, y, weights = *rng.normal(size=(2, 150)), rng.integers(0, 4, 150)
    fit = node("hierarchical", k=6, link=link, scale="none")
    weighted = fit(data=make_table(weights, x=x, y=y))
    copied = fit(data=make_table(x=x.repeat(weights), y=y.repeat(weights)))
    assert get_labels(weighted.data).repeat(weights).tolist() == get_labels(copied.data).tolist()
    assert weighted.model.sse == pytest.approx(copied.model.sse)


@PARAMETRIZE_LINKAGES
def test_duplicate_rows_reduce_cluster_count(link):
    table = make_numeric_table(np.random.default_rng(2).integers(0, 4, (500, 2)).astype(float))
    result = run_ignoring_warnings("hierarchical", table, k=20, link=link)
    assert "16 clusters instead of 20" in result.warnings[0]
    assert result.model.sse == pytest.approx(0, abs=1e-20)


def test_oversized_distance_matrix_raises_error():
    with pytest.raises(FlowtoolError, match=r"50,000 rows takes 10\.0 GB.*Ward"):
        node("hierarchical", link="average")(data=make_table(x=np.arange(50_000.0)))


def test_changing_k_reuses_cached_tree(monkeypatch):
    build_calls, build, cache = [], hierarchy.build_dendrogram, ResultCache()
    monkeypatch.setattr(hierarchy, "build_dendrogram", lambda *args: build_calls.append(1) or build(*args))
    flow = build_flow("make tree", make=node("generate-data", rows=90), tree=node("hierarchical", link="ward"))
    for k in 2, 5, 3:
        *_, (_, _, result) = FlowRunner(flow.with_params("tree", {"k": k}), cache=cache)
        assert len(result.model.sizes) == len(result.data.schema["cluster"].labels) == result.chart.k == k
        assert result.model.estimator_spec.params["k"] == k
    assert len(build_calls) == 1


@pytest.mark.parametrize("ports", [["data"], ["model"], ["data", "model"]])
def test_dendrogram_cut_matches_clusterer(ports, customers):
    scaled = node("standardize")(data=customers).data
    three, five = (node("hierarchical", k=k, link="ward", distances=True)(data=scaled) for k in (3, 5))
    inputs = {port: three.outputs[port] for port in ports}
    assert get_labels(node("dendrogram")(**inputs).data).tolist() == get_labels(three.data).tolist()
    recut = node("dendrogram", k=5)(**inputs)
    assert get_labels(recut.data).tolist() == get_labels(five.data).tolist()
    assert recut.model.sse == pytest.approx(five.model.sse)
    if "data" in ports:
        assert recut.data.to_pandas().equals(five.data.to_pandas())


def test_dendrogram_keeps_names_of_unchanged_clusters():
    names = [{"name": "low", "cluster": 0}, {"name": "high", "cluster": 1}]
    model = node("hierarchical", names=names)(data=make_table(x=[0, 3, 10, 10.5])).model
    assert node("dendrogram", k=3)(model=model).model.names == ("cluster0", "cluster1", "high")


def test_dendrogram_requires_hierarchical_model(customers):
    with pytest.raises(FlowtoolError, match="Hierarchical"):
        node("dendrogram")(data=customers)


@pytest.mark.parametrize("rows", [1, 12, 600])
def test_drag_regions_cover_plot_in_increasing_k(rows):
    table = make_table(id=[f"a_$_{n}_$" for n in range(rows)], x=np.random.default_rng(0).normal(size=rows))
    chart = node("hierarchical", k=min(rows, 3), link="average")(data=table).chart
    picture = charts.render_chart_to_pixels(chart, 700, 300)
    drag_regions = [region for region in picture.hit_regions if region.draggable]
    k_values = [region.params["k"] for region in drag_regions]
    assert k_values == sorted(set(k_values))
    assert (k_values[0], chart.k in k_values) == (1, True)
    assert sum(region.box.height for region in drag_regions) == int(picture.plot_boxes[0].height)


@pytest.mark.parametrize("link", ["complete", "average"])
def test_ties_break_like_scipy(link):
    values = np.random.default_rng(3).integers(0, 9, (300, 3)).astype(float)
    heights = node("hierarchical", link=link, scale="none")(data=make_numeric_table(values)).model.predictor.heights
    np.testing.assert_allclose(heights, linkage(values, link)[:, 2], rtol=1e-12)


@pytest.mark.parametrize(
    ("link", "sizes"), [("single", [54, 1, 1, 1, 0, 0]), ("average", [56, 1, 0]), ("complete", [26, 5, 6, 20])]
)
def test_sizes_match_weka_with_many_missing_values(link, sizes, shared_directory):
    """From Weka 3.9.7, which leaves the same clusters empty."""
    table = flowtool.load(shared_directory / "weka" / "data" / "labor.arff")
    assert (
        run_ignoring_warnings(
            "hierarchical", table, k=len(sizes), link=link, columns=table.schema.names, scale="range"
        ).model.sizes
        == sizes
    )


@pytest.mark.parametrize("step", ["standardize", "pca"])
def test_rows_stored_in_model_are_not_preprocessed_twice(step):
    table = node(step)(data=make_numeric_table(make_blobs(120, 3, 3, separation=5) * [1, 10, 100])).data
    tree = node("hierarchical", link="ward", k=3)(data=table)
    stored_rows = node("dendrogram")(model=tree.model).data
    expected = node("evaluate")(data=tree.data).scores.silhouette
    assert node("evaluate")(data=stored_rows).scores.silhouette == pytest.approx(expected)


def test_dendrogram_gives_no_drift_warnings_for_training_rows():
    data = run_ignoring_warnings("hierarchical", make_table(x=[np.nan] * 4, y=[1, 2, 8, 9])).data
    assert not run_ignoring_warnings("dendrogram", data).warnings


def test_default_leaves_no_cluster_empty_with_missing_values(customers):
    assert customers.to_pandas().isna().any(axis=None)
    assert min(run_ignoring_warnings("hierarchical", customers).model.sizes) > 0
