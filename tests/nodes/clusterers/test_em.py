import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from flowtool import FlowtoolError, FlowtoolWarning, cluster, node
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.nodes.clusterers.test_centroid_clusterers import make_mixed_blobs, run_clusterer
from tests.tables import make_table


def get_probabilities(table):
    return table.to_pandas().filter(like="probability_").to_numpy()


def make_correlated_blobs(rows=600, k=3, columns=3):
    rng = np.random.default_rng(5)
    group = np.arange(rows) % k
    transforms = rng.normal(size=(k, columns, columns))
    return np.einsum("rij,rj->ri", transforms[group], rng.normal(size=(rows, columns))) + 7 * group[:, None], group


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("columns", [1, 4, 5])
def test_iterations_match_sklearn_from_same_initialization(full, columns):
    values = make_blobs(700, columns, 3)
    covariances = np.tile(np.eye(columns), (3, 1, 1)) if full else np.ones((3, columns))
    start = cluster.Mixture(np.full(3, 1 / 3), values[:3], covariances, np.empty((3, 0)))
    points = cluster.Points(cluster.Space.create_unscaled(columns), [values])
    actual = cluster.refit_mixture(points, start, cluster.EmSettings(max_iterations=15, tolerance=0))
    initial_params = {"weights_init": start.priors, "means_init": start.means, "precisions_init": covariances}
    reference = GaussianMixture(
        3,
        covariance_type="full" if full else "diag",
        tol=0,
        reg_covar=0,
        max_iter=15,
        init_params="random",
        **initial_params,
    )
    reference.fit(values)
    np.testing.assert_allclose(actual.mixture.means, reference.means_, atol=1e-7)
    np.testing.assert_allclose(actual.mixture.covariances, reference.covariances_, atol=1e-7)
    np.testing.assert_allclose(
        cluster.predict_probabilities(points, actual.mixture), reference.predict_proba(values), atol=1e-7
    )
    assert actual.labels.tolist() == reference.predict(values).tolist()
    assert (actual.log_likelihood, actual.bic) == pytest.approx((reference.score(values), reference.bic(values)))


def test_full_covariance_matches_sklearn_on_correlated_blobs():
    values, group = make_correlated_blobs()
    result = run_clusterer("em", make_numeric_table(values), covariance="full", scale="range")
    reference = GaussianMixture(3, tol=1e-6, n_init=3, random_state=0).fit(values)
    assert result.model.figures["log_likelihood"] == pytest.approx(reference.score(values), abs=1e-5)
    assert adjusted_rand_score(group, result.data.cells("cluster")) > 0.98
    np.testing.assert_allclose(get_probabilities(result.data).sum(axis=1), 1)
    assert get_probabilities(result.data).argmax(axis=1).tolist() == result.data.cells("cluster").tolist()


@pytest.mark.parametrize("k", [1, 2, 4])
def test_bic_chooses_k(k):
    table = make_numeric_table(make_correlated_blobs(400, k)[0])
    result = run_clusterer("em", table, k="auto", k_max=6, covariance="full")
    assert len(result.model.sizes) == k
    assert any("no clusters" in warning for warning in result.warnings) == (k == 1)
    assert result.model.figures == run_clusterer("em", table, k=k, covariance="full").model.figures


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_bic_does_not_split_on_integer_values(covariance):
    rng = np.random.default_rng(0)
    income = np.repeat([0, 10], 200) + rng.normal(size=400)
    table = make_table(income=income, children=rng.binomial(4, 0.5, 400))
    assert len(run_clusterer("em", table, k="auto", k_max=7, covariance=covariance).model.sizes) == 2


def test_weights_equal_repeated_rows():
    table, _ = make_mixed_blobs(weights=True)
    copies = table.to_pandas().loc[lambda frame: frame.index.repeat(table.weights.astype(int))]
    weighted, repeated = (
        run_clusterer("em", t, k=2, min_gain=1e-12).model for t in (table, type(table).from_pandas(copies))
    )
    assert weighted.figures["log_likelihood"] == pytest.approx(repeated.figures["log_likelihood"])


def test_missing_value_is_marginalized():
    model = run_clusterer("em", make_mixed_blobs()[0], replace_missing=False, scale="range").model
    predictor, row = model.predictor, make_table(x=[np.nan, 0], y=[-15.0, 0], colour=[None, "red"])
    expected = predictor.priors * stats.norm.pdf(-15, predictor.means[:, 1], np.sqrt(predictor.covariances[:, 1]))
    np.testing.assert_allclose(get_probabilities(model.apply(row))[0], expected / expected.sum(), atol=1e-12)


def test_full_covariance_handles_collinear_and_constant_columns():
    x = make_blobs(200, 1, 2, separation=9)[:, 0] * 1e6
    result = run_clusterer("em", make_table(x=x, twice=2 * x, one=np.ones(200)), k=2, covariance="full")
    assert np.isfinite(result.model.figures["log_likelihood"])
    assert min(result.model.sizes) > 50


def test_full_covariance_rejects_wide_table():
    with pytest.raises(FlowtoolError, match=r"900 columns.*PCA"):
        run_clusterer("em", make_numeric_table(make_blobs(5, 900, 2)), covariance="full")


def test_best_initialization_recovers_many_clusters():
    group = np.arange(750) % 25
    table = make_numeric_table(np.c_[group % 5, group // 5] * 12 + np.random.default_rng(0).normal(size=(750, 2)))
    for params in {"start": "best"}, {"covariance": "full"}:
        assert run_clusterer("em", table, k=25, **params).model.sizes == [30] * 25


def test_column_near_min_deviation_warns():
    values = np.repeat([0, 10], 50) + np.random.default_rng(0).normal(size=100)
    with pytest.warns(FlowtoolWarning, match='The values of "x" differ by little more than the minimum'):
        node("em", k=2, scale="range")(data=make_table(x=values * 1e-9, y=values))


def test_bic_ignores_unused_labels_and_constant_columns():
    labels = pd.Categorical(list("abc") * 8, categories=[*"abc", *map(str, range(1000))])
    table = make_table(x=np.sqrt(np.arange(24)), c=labels, constant=7.0, empty=np.nan)
    metrics = run_clusterer("em", table, k=1).model.figures
    assert metrics["bic"] + 2 * 24 * metrics["log_likelihood"] == pytest.approx(4 * np.log(24))
