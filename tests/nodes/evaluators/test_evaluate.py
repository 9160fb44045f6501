import math

import numpy as np
import pytest
from sklearn import metrics

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, charts, node
from tests.nodes.weka_cases import get_kmeans_params, load_case_table, select_cases
from tests.tables import make_table

VALUES = np.random.default_rng(0).normal(size=(150, 3)) * [1, 5, 50]
TABLE = make_table(x=VALUES[:, 0], y=VALUES[:, 1], z=VALUES[:, 2], kind=np.where(VALUES[:, 1] > 0, "up", "down"))


def compute_scores(data, model=None, **params):
    return node("evaluate", **params)(data=data, **{"model": model} if model else {}).scores


@pytest.fixture(scope="module")
def kmeans_result():
    return node("kmeans", method="classic", columns=["x", "y"], distance="manhattan", scale="none")(data=TABLE)


@pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")
@select_cases(lambda case: case["algorithm"] == "kmeans" and case["expected"]["classes_to_clusters"])
def test_classes_to_clusters_matches_weka(shared_directory, case):
    data = node("kmeans", **get_kmeans_params(case))(data=load_case_table(case)).data
    result = compute_scores(data, class_column=case["class_column"]).classes_to_clusters
    actual = result._asdict()
    actual["mapping"], actual["percent"] = actual.pop("assigned_classes"), round(actual.pop("incorrect_percent"), 4)
    assert actual == case["expected"]["classes_to_clusters"]


def test_scores_use_clustering_distance_without_model_input(kmeans_result):
    expected = metrics.silhouette_score(VALUES[:, :2], kmeans_result.data.cells("cluster"), metric="manhattan")
    rescaled = node("standardize")(data=kmeans_result.data).data
    for result in (
        compute_scores(kmeans_result.data),
        compute_scores(rescaled),
        compute_scores(TABLE, kmeans_result.model),
    ):
        assert (result.silhouette, result.sse) == pytest.approx((expected, kmeans_result.model.sse))
        assert '"x", "y" with Manhattan' in str(result)


def test_append_discards_clustering_metadata(kmeans_result):
    rescaled = node("standardize")(data=kmeans_result.data).data
    assert "as they were clustered" not in str(compute_scores(node("append")(data=[rescaled, rescaled]).data))


def test_distance_can_be_overridden(kmeans_result):
    expected = metrics.silhouette_score(VALUES[:, :2], kmeans_result.data.cells("cluster"))
    assert compute_scores(kmeans_result.data, distance="euclidean").silhouette == pytest.approx(expected)


def test_clusters_loaded_from_file_are_scored(kmeans_result, tmp_path):
    flowtool.save(kmeans_result.data, tmp_path / "out.arff")
    result = compute_scores(flowtool.load(tmp_path / "out.arff"), class_column="kind", scale="none")
    labels = kmeans_result.data.cells("cluster")
    assert result.silhouette == pytest.approx(metrics.silhouette_score(VALUES, labels))
    assert result.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(TABLE.cells("kind"), labels))


def test_numeric_cluster_column_with_missing_values_is_scored():
    result = compute_scores(make_table(x=[0, 1, 5, 9, 10], segment=[7, 7, np.nan, 2, 2]), cluster_column="segment")
    assert (result.cluster_names, result.sizes) == (("2", "7"), (2, 2))
    assert "1 row without a cluster" in str(result)


def test_class_column_used_as_feature_warns():
    with pytest.warns(FlowtoolWarning, match="itself clustered"):
        compute_scores(node("kmeans", method="classic")(data=TABLE).data, class_column="kind")


def test_sampling_is_reported(kmeans_result):
    assert compute_scores(kmeans_result.data).sample_size is None
    plot = node("silhouette-plot", sample_size=100)(data=kmeans_result.data).chart
    for text in str(compute_scores(kmeans_result.data, sample_size=100)), plot.text():
        assert "a sample of" in text


def test_single_cluster_gives_nan_and_no_cluster_column_raises():
    assert math.isnan(compute_scores(node("kmeans", k=1)(data=TABLE).data).silhouette)
    with pytest.raises(FlowtoolError, match='no column "cluster"'):
        compute_scores(TABLE)


def test_text_viewer_displays_scores(kmeans_result):
    assert "Davies-Bouldin" in str(node("text-viewer")(scores=compute_scores(kmeans_result.data)).text)


def test_silhouette_plot_has_one_band_per_cluster(kmeans_result):
    chart = node("silhouette-plot")(data=kmeans_result.data).chart
    assert [band.mean for band in chart.clusters] == list(compute_scores(kmeans_result.data).cluster_silhouettes)
    assert len(charts.render_chart_to_pixels(chart, 700, 300).hit_regions) == 3


def test_class_enrichment_is_reported_without_class_match():
    def format_scores(bad_rows):
        outcome = [word for bad in bad_rows for word in ["bad"] * bad + ["good"] * (200 - bad)]
        table = make_table(x=range(600), outcome=outcome, cluster=np.repeat(list("abc"), 200))
        return str(compute_scores(table, class_column="outcome"))

    assert 'The share of "bad" runs from 15% in "b" to 45% in "c", against 30% in all clusters.' in format_scores(
        [60, 30, 90]
    )
    assert "The share of" not in format_scores([60, 52, 68])
    assert 'The clusters show no clear relation to the classes in "outcome".' in format_scores([60, 52, 68])


@pytest.mark.parametrize("small_cluster", [[], ["Yes"] * 5 + ["No"] * 5])
def test_churn_range_is_reported_instead_of_a_mismatch(small_cluster):
    churn = [label for count in (80, 480, 250) for label in ["Yes"] * count + ["No"] * (1000 - count)] + small_cluster
    clusters = np.repeat(list("abcd"), [1000, 1000, 1000, len(small_cluster)])
    scores = compute_scores(make_table(x=range(len(churn)), churn=churn, cluster=clusters), class_column="churn")
    assert scores.adjusted_rand < 0.1
    assert 'The clusters differ in "churn" by more than chance.\nThe share of "Yes" runs from 8% in "a"' in str(scores)
    assert "Its lift runs from 0.3× to 1.8×." in str(scores)
    assert "relation" not in str(scores)
