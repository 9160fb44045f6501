"""Cross-validation gives the figures that Weka recorded."""

import numpy as np
import pytest

from flowtool import node
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.engine import Context, get_node_types
from flowtool.evaluation.supervised.folds import iter_folds
from tests.cluster.test_shuffle import shuffle_in_python
from tests.learn.weka_cases import load_cases

# The other learners are not Weka's algorithms, and their own tests bound their accuracy.
EXACT_CASES = [case for case in load_cases() if "cv_mae" in case.expected and case.algorithm in get_node_types()]


@pytest.mark.parametrize("case", EXACT_CASES, ids=lambda case: case.id)
def test_scores_match_weka(case):
    table, expected = case.load_table(), case.expected
    model = case.create_node().fit_model(Context(), table)
    scores = node("cross-validate", folds=10, seed=1)(data=table, model=[model]).scores.models[0]
    tolerance = 1e-4 if case.algorithm == "logistic-regression" else 1e-6
    for name in "accuracy", "kappa", "mae", "rmse", "correlation":
        if f"cv_{name}" in expected:
            assert getattr(scores, name) == pytest.approx(expected[f"cv_{name}"], rel=tolerance, abs=tolerance), name
    if "cv_confusion" in expected:
        np.testing.assert_allclose(scores.confusion, expected["cv_confusion"], rtol=1e-12)
        # With missing values, rounding in J48's fractional weights decides which probabilities tie.
        has_rounding_ties = case.tie_sensitive and case.algorithm == "decision-tree"
        assert scores.auc == pytest.approx(expected["cv_auc"], abs=5e-3 if has_rounding_ties else 1e-3)


@pytest.mark.parametrize("seed", [1, -7, 2**40])
def test_folds_are_shuffled_by_javas_generator(seed):
    generator, folds = JavaRandom(seed), list(iter_folds(130, None, 4, seed))
    order = shuffle_in_python(130, 129, generator)
    assert np.concatenate([fold.test_rows for fold in folds]).tolist() == order.tolist()
    assert [len(fold.test_rows) for fold in folds] == [33, 33, 32, 32]
    expected_train_rows = order[33:][shuffle_in_python(97, 96, generator)]
    assert folds[0].train_rows.tolist() == expected_train_rows.tolist()
