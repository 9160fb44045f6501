import warnings

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, charts, cluster, node
from flowtool.cluster.selection.null_reference import generate_null_references
from flowtool.model import FeatureEncoder
from flowtool.utils.parallel import ignore_progress
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.tables import make_table

RNG = np.random.default_rng(5)
FOUR_BLOBS = make_numeric_table(make_blobs(200, 6, 4, separation=9))
UNSTRUCTURED_TABLES = {
    "uniform": make_numeric_table(RNG.random((300, 2))),
    "one slanted blob": make_numeric_table(RNG.normal(size=(300, 3)) @ RNG.normal(size=(3, 3))),
    "skewed": make_numeric_table(RNG.lognormal(size=(300, 2))),
    "labels": make_table(**{name: RNG.choice(list("abc"), 300) for name in "wxyz"}),
    "flags and numbers": make_table(
        x=RNG.normal(size=300), y=RNG.lognormal(size=300), a=RNG.integers(2, size=300), b=RNG.integers(2, size=300)
    ),
    "one label and a number": make_table(x=RNG.normal(size=300), label=RNG.choice(list("abcd"), 300)),
}


def make_flagged_blobs(centroids):
    """Return Gaussian blobs of 60 rows around `centroids`, with two flags that are independent of the blobs."""
    rng = np.random.default_rng(3)
    values = np.repeat(centroids, 60, axis=0) + rng.normal(size=(60 * len(centroids), len(centroids[0])))
    flags = {name: rng.integers(2, size=len(values)) for name in ("online", "card")}
    return make_table(**{f"x{j}": column for j, column in enumerate(values.T)}, **flags)


def get_recommendation(table, **params):
    with warnings.catch_warnings(action="ignore", category=FlowtoolWarning):
        return node("choose-k", **params)(data=table).chart.recommendation


def test_recommended_k_output_matches_kmeans():
    result = node("choose-k", k_max=6)(data=FOUR_BLOBS)
    chart = result.chart
    assert (chart.recommended, chart.elbow, chart.clear) == (4, 4, True)
    assert chart.text().startswith("K = 4 is recommended")
    assert chart.trials[2].sse == pytest.approx(result.model.sse)
    for other in node("kmeans", k=4), node("kmeans", k="auto", k_max=6):
        np.testing.assert_array_equal(other(data=FOUR_BLOBS).data.cells("cluster"), result.data.cells("cluster"))


def test_selecting_k_does_not_repeat_sweep(monkeypatch):
    automatic = node("choose-k", k_max=6, method="classic")
    regions = charts.render_chart_to_pixels(automatic(data=FOUR_BLOBS).chart, 900, 260).hit_regions
    monkeypatch.setattr(cluster, "run_k_sweep", None)
    picked = automatic.with_params(regions[1].params)(data=FOUR_BLOBS)
    assert picked.model.sse == node("kmeans", k=3, method="classic")(data=FOUR_BLOBS).model.sse
    assert charts.render_chart_to_pixels(picked.chart, 500, 400).hit_regions[-1].params == {"k": "auto"}


@pytest.mark.parametrize("name", UNSTRUCTURED_TABLES)
def test_unstructured_data_warns(name):
    with pytest.warns(FlowtoolWarning, match="no clear cluster structure"):
        node("kmeans", k="auto", k_max=4)(data=UNSTRUCTURED_TABLES[name])


def test_auto_k_finds_nominal_clusters():
    rng = np.random.default_rng(1)
    codes = np.where(rng.random((8, 240)) < 0.25, rng.integers(3, size=(8, 240)), np.arange(240) % 3)
    table = make_table(**{f"q{j}": np.array(list("abc"))[column] for j, column in enumerate(codes)})
    assert len(node("kmeans", k="auto", k_max=5)(data=table).model.sizes) == 3


@pytest.mark.parametrize(("name", "k"), [("s-set1", 15), ("D31", 31)])
def test_auto_k_finds_true_k_on_benchmark_files(shared_directory, name, k):
    table = flowtool.load(shared_directory / "quality" / f"{name}.arff")
    model = node("kmeans", k="auto", k_min=k - 2, k_max=k + 2, columns=["x", "y"])(data=table).model
    assert len(model.sizes) == k


@pytest.mark.parametrize(
    ("name", "k", "explanation"), [("mall", 4, "It is the elbow"), ("wholesale", 3, "numeric columns show no gap")]
)
@pytest.mark.usefixtures("full_search")
def test_recommended_k_on_customer_files(shared_directory, name, k, explanation):
    recommendation = get_recommendation(flowtool.load(shared_directory / "segments" / "customers" / f"{name}.csv"))
    assert recommendation.k == k
    assert explanation in str(recommendation)


def test_auto_k_ignores_flag_combinations_in_export_case(shared_directory):
    assert get_recommendation(flowtool.load(shared_directory / "export-cases/zero_one_flags/data.csv")).k == 4


@pytest.mark.parametrize("k", [2, 3, 5])
def test_auto_k_finds_blobs_despite_random_flags(k):
    recommendation = get_recommendation(make_flagged_blobs(np.tile(8 * np.eye(k), 2)), k_max=6)
    assert (recommendation.k, recommendation.has_clear_structure) == (k, True)
    assert "It is the elbow" in str(recommendation)


def test_k_max_can_be_the_elbow():
    recommendation = get_recommendation(FOUR_BLOBS, k_max=4)
    assert [trial.k for trial in recommendation.k_sweep.trials] == [2, 3, 4]
    assert (recommendation.k, recommendation.k_sweep.elbow) == (4, 4)
    assert str(recommendation).endswith("widen the range.")


def test_elbow_at_two_is_rejected_for_correlated_columns():
    rng = np.random.default_rng(0)
    table = make_numeric_table(rng.normal(size=(300, 1)) + 0.5 * rng.normal(size=(300, 6)))
    recommendation = get_recommendation(table, k_max=5)
    assert (recommendation.k_sweep.elbow, recommendation.k, recommendation.has_clear_structure) == (2, 3, False)
    assert "K = 3 is a starting point" in str(recommendation)
    assert "numeric columns show no gap" in str(recommendation)
    assert "highest at K = 2, but the elbow decides" in charts.KScoresChart(recommendation, None).text()
    assert get_recommendation(table, k_max=2).k == 2


def test_elbow_at_two_is_rejected_if_next_elbow_has_larger_margin(shared_directory):
    recommendation = get_recommendation(flowtool.load(shared_directory / "segments/customers/marketing.csv"), k_max=4)
    assert (recommendation.k_sweep.elbow, recommendation.k) == (2, 3)
    assert "stands out more than K = 2" in str(recommendation)


def test_repeated_rows_get_one_cluster_each():
    assert get_recommendation(make_table(x=[0, 1, 5, 9] * 20, y=[3, 9, 0, 7] * 20)).k == 4


def test_independent_flags_do_not_get_one_cluster_per_combination():
    flags = {name: np.arange(160) >> bit & 1 for bit, name in enumerate("abc")}
    recommendation = get_recommendation(make_table(**flags))
    assert recommendation.k < 8
    assert not recommendation.has_clear_structure


@pytest.mark.parametrize("params", [{"scale": "range"}, {"scale": "standard"}, {"method": "classic"}])
def test_other_scales_select_highest_score(params):
    recommendation = get_recommendation(UNSTRUCTURED_TABLES["flags and numbers"], k_max=5, **params)
    scores = {t.k: t.silhouette * t.calinski_harabasz ** (1 / 3) for t in recommendation.k_sweep.trials}
    assert recommendation.k == max(scores, key=scores.get)
    assert f"K = {recommendation.k} scores best" in str(recommendation)


def test_null_reference_rows_have_exactly_one_label():
    table = UNSTRUCTURED_TABLES["one label and a number"]
    encoder = FeatureEncoder.fit(table, [table.schema["x"], table.schema["label"]], scale="balanced")
    points, is_indicator = encoder.encode(table), encoder.source_indices == 1
    reference = next(generate_null_references(points, encoder.source_indices, 300, 0, ignore_progress))
    indicators = reference.blocks[0][:, is_indicator]
    np.testing.assert_array_equal(indicators.sum(axis=1), 1)
    np.testing.assert_array_equal(indicators.sum(axis=0), points.blocks[0][:, is_indicator].sum(axis=0))


def test_large_table_is_sampled_and_reported():
    result = node("choose-k", k_max=4)(data=make_numeric_table(make_blobs(30_000, 6, 3, separation=9)))
    assert "sample of 5,000 of the 30,000 rows" in result.chart.text()
    assert result.chart.trials[1].sse == pytest.approx(result.model.sse, rel=0.05)
    assert sum(result.model.sizes) == 30_000


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"k": 0}, "cannot be"),
        ({"k": "many"}, "cannot be"),
        ({"k": "auto", "k_min": 7, "k_max": 5}, "from 7 down to 5"),
        ({"k": "auto", "method": "classic", "start": "rows"}, "one K only"),
    ],
)
def test_invalid_params_raise_error(params, message):
    with pytest.raises(FlowtoolError, match=message):
        node("kmeans", **params)(data=FOUR_BLOBS)
