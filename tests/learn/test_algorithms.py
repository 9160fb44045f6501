"""The algorithms' fast paths, compared with plain implementations and scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from flowtool import node
from flowtool.engine import Cancelled, Context
from flowtool.learn import nearest_neighbors, svm, svm_worker
from flowtool.learn.linear import softmax_solver
from flowtool.learn.linear.logistic import fit_logistic_regression
from flowtool.learn.sparse_rbf import SupportVectorTiles
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.utils import worker_process
from flowtool.utils.parallel import ignore_progress
from tests.tables import make_table


def make_training_set(row_count, missing_fraction=0.0):
    """Return two numeric columns, one of them with ties, a nominal column and three classes."""
    rng = np.random.default_rng(0)
    values = np.array([rng.random(row_count), rng.integers(0, 5, row_count) / 4, rng.integers(0, 4, row_count)])
    targets = np.digitize(values[0] + values[1] + (values[2] == 1) + rng.normal(0, 0.5, row_count), [1, 1.6])
    values[rng.random(values.shape) < missing_fraction] = np.nan
    return TrainingSet(Features(values, np.array([0, 0, 4])), targets.astype(float), 3, np.ones(row_count))


@pytest.mark.parametrize("missing_fraction", [0, 0.2, 0.9])
def test_neighbor_votes_equal_brute_force(missing_fraction):
    rows = make_training_set(3000, missing_fraction)
    scaling, queries = nearest_neighbors.ColumnScaling(np.zeros(3), np.ones(3)), rows.features.take_rows(slice(200))
    index = nearest_neighbors.build_neighbor_index(rows, scaling, ignore_progress)
    actual = nearest_neighbors.predict_by_votes(index, queries, scaling, 7, "equal", ignore_progress)

    first, second = queries.values[:, :, None], rows.features.values[:, None]
    known = np.fmax(first, second)
    gaps = np.where(np.isnan(first - second), np.nan_to_num(np.maximum(known, 1 - known), nan=1), first - second)
    costs = gaps[0] ** 2 + gaps[1] ** 2 + (first[2] != second[2])
    votes = (costs <= np.sort(costs)[:, [6]]) @ np.eye(3)[rows.targets.astype(int)] + 1 / 3000
    assert len(index.nodes) > 7 or missing_fraction > 0.5
    np.testing.assert_allclose(actual, votes / votes.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("weight", [1, 0.3])
def test_classes_with_equal_neighbor_votes_have_equal_probabilities(weight):
    for count in range(2, 20):
        # The rows of class 1 are all at the last distance, where they vote as one sum.
        values, targets = np.repeat([0.0, 1], [count - 1, count + 1])[None], np.repeat([0.0, 1], count)
        rows = TrainingSet(Features(values, np.zeros(1, int)), targets, 2, np.full(2 * count, float(weight)))
        scaling, query = nearest_neighbors.ColumnScaling(np.zeros(1), np.ones(1)), rows.features.take_rows(slice(1))
        index = nearest_neighbors.build_neighbor_index(rows, scaling, ignore_progress)
        ((first, second),) = nearest_neighbors.predict_by_votes(index, query, scaling, count, "equal", ignore_progress)
        assert first == second


@pytest.mark.parametrize(("constant", "value"), [("_MAX_NEWTON_OUTPUT_COUNT", 0), ("_WARM_START_ROW_COUNT", 100)])
def test_logistic_solvers_agree(constant, value, monkeypatch):
    def fit_coefficients():
        terms, intercepts = fit_logistic_regression(make_training_set(600, 0.1), 0.5, 1, False, ignore_progress)
        return [*(term.coefficients for term in terms), intercepts]

    expected = fit_coefficients()
    monkeypatch.setattr(softmax_solver, constant, value)
    np.testing.assert_allclose(fit_coefficients(), expected, atol=1e-3)


def test_logistic_regression_matches_scikit_learn():
    rows = make_training_set(300)
    x, plan, y = rows.features.values[0], rows.features.values[2].astype(int), rows.targets == 2
    table = make_table(x=x, plan=np.array(list("abcd"))[plan], y=y.astype(int))
    result = node("logistic-regression", class_column="y")(data=table)
    matrix = np.column_stack([(x - x.mean()) / x.std(ddof=1), np.eye(4)[plan]])
    expected = LogisticRegression(tol=1e-10).fit(matrix, y).predict_proba(matrix)[:, 1]
    np.testing.assert_allclose(result.data.cells("probability_1"), expected, atol=1e-5)


@pytest.mark.parametrize("ridge", [0, 1e-8, 0.5])
def test_logistic_regression_converges_on_separable_data(ridge):
    table = make_table(x=np.arange(20.0), twin=np.arange(20.0), y=[0] * 10 + [1] * 10)
    result = node("logistic-regression", class_column="y", ridge=ridge)(data=table)
    assert result.data.cells("prediction").tolist() == [0] * 10 + [1] * 10


def test_linear_regression_reports_effects_in_original_units():
    visits, plan = np.arange(40) % 5, np.array(list("aaab") * 10)
    table = make_table(visits=visits, plan=plan, spend=7 + 3 * visits - 20 * (plan == "b"))
    report = node("linear-regression", class_column="spend").fit_model(Context(), table).format_report()
    effects = [" ".join(line.split()) for line in report.splitlines()[-2:]]
    assert effects == ['plan b instead of "a" -20.0', "visits +1 +3.00"]


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_uncalibrated_svm_matches_scikit_learn(kernel):
    rows = make_training_set(80)
    matrix, y = rows.features.values.T, rows.targets > 0
    table = make_table(a=matrix[:, 0], b=matrix[:, 1], c=matrix[:, 2], y=y.astype(int))
    learner = node("svm", class_column="y", kernel=kernel, scale="none", calibrate=False, gamma=0.3)
    expected = SVC(kernel=kernel, gamma=0.3, coef0=1).fit(matrix, y).decision_function(matrix)
    np.testing.assert_allclose(learner(data=table).data.cells("probability_1"), 1 / (1 + np.exp(-2 * expected)))


def test_rbf_kernel_is_exact_far_from_the_origin():
    vectors = 1e10 + np.array([[0.0], [1], [3]])
    values = svm.KernelFunction("rbf", 0.5, 1, 0).evaluate(vectors[1:2], vectors)
    np.testing.assert_allclose(values, np.exp([[-0.5, 0, -2]]))


def test_sparse_rbf_sums_equal_the_dense_product():
    rng = np.random.default_rng(0)
    matrix, vectors = (np.where(rng.random((count, 9)) < 0.7, 0.25, rng.normal(size=(count, 9))) for count in (20, 70))
    coefficients = rng.normal(size=(70, 3))
    expected = svm.KernelFunction("rbf", 0.3, 1, 0).evaluate(matrix, vectors) @ coefficients
    actual = SupportVectorTiles.from_vectors(vectors, coefficients).sum_kernel_values(matrix, 0.3)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("class_name", ["SVC", "SVR"])
def test_svm_fit_on_sparse_inputs_equals_the_dense_fit(class_name, monkeypatch):
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((80, 40)) < 0.93, 0.25, rng.normal(size=(80, 40)))
    arguments = class_name, {"kernel": "rbf", "gamma": 0.1, "tol": 1e-7}, matrix, np.arange(80.0) % 2, np.ones(80)
    assert svm_worker._convert_to_sparse_if_faster(matrix) is not matrix
    actual = svm_worker.fit_estimator(*arguments)
    monkeypatch.setattr(svm_worker, "_MAX_SPARSE_FRACTION", 0)
    for actual_array, expected_array in zip(actual, svm_worker.fit_estimator(*arguments), strict=True):
        np.testing.assert_allclose(actual_array, expected_array, atol=1e-4)


def test_svm_worker_process_gives_the_same_model_and_is_killed_on_cancellation(monkeypatch):
    rows = make_training_set(80)
    table = make_table(a=rows.features.values[0], y=(rows.targets > 0).astype(int))
    learner, processes, start_worker = node("svm", class_column="y"), [], worker_process._get_or_start_worker
    expected = learner(data=table).data.cells("probability_1")
    monkeypatch.setattr(svm, "_MAX_IN_PROCESS_WORK", 0)
    np.testing.assert_array_equal(learner(data=table).data.cells("probability_1"), expected)
    monkeypatch.setattr(
        worker_process, "_get_or_start_worker", lambda script: processes.append(start_worker(script)) or processes[-1]
    )

    def cancel_if_started(fraction=None, text=""):
        if processes:
            raise Cancelled

    with pytest.raises(Cancelled):
        learner.execute(Context(cancel_if_started), {"data": table})
    assert processes[0].poll() is not None


def test_sample_keeps_rare_class_and_its_share():
    rows = make_training_set(20_000)
    rows.targets[:] = np.arange(20_000) < 10
    sample = svm.sample_rows_by_class(rows, 1000)
    assert sample.targets.sum() == 10
    assert np.average(sample.targets, weights=sample.weights) == pytest.approx(10 / 20_000, rel=0.1)
