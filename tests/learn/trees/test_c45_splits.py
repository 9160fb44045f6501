import numpy as np
import pytest

from flowtool.learn.training_set import Features, TrainingSet
from flowtool.learn.trees import c45
from flowtool.utils.parallel import ignore_progress


def compute_entropy(class_weights):
    class_weights = class_weights.clip(1e-300)
    return (class_weights * np.log2(class_weights.sum(axis=-1, keepdims=True) / class_weights)).sum(axis=-1)


def find_best_threshold(values, classes, weights):
    """Return the value before the best of all thresholds, or None if the MDL correction exceeds its gain."""
    rows = np.argsort(values, kind="stable")[: np.isfinite(values).sum()]
    values, left = values[rows], (np.eye(3)[classes[rows]] * weights[rows, None]).cumsum(axis=0)
    total, left = left[-1], left[:-1]
    lighter_weights = np.minimum(left.sum(axis=1), (total - left).sum(axis=1))
    cuts = np.flatnonzero((values[:-1] + 1e-5 < values[1:]) & (lighter_weights >= max(2, total.sum() / 30)))
    reductions = compute_entropy(total) - compute_entropy(left[cuts]) - compute_entropy(total - left[cuts])
    return values[cuts[reductions.argmax()]] if reductions.max() > np.log2(len(cuts)) else None


@pytest.mark.parametrize("scale", [1, 1e-4])
def test_the_root_threshold_equals_that_of_an_exhaustive_search(scale):
    options, has_splits = c45.C45Options(prunes=False, collapses=False), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        values, weights = rng.normal(size=80), rng.uniform(0, 2, 80) * (rng.random(80) < 0.7)
        classes = np.digitize(0.25 * values + rng.normal(size=80), [-0.5, 0.7])
        values = np.where(rng.random(80) < 0.2, np.nan, scale * values)
        training_set = TrainingSet(Features(values[None], np.zeros(1, int)), classes.astype(float), 3, weights)
        tree = c45.fit_c45_tree(training_set, options, ignore_progress)
        has_splits.append(len(tree.weights) > 1)
        assert (tree.thresholds[0] if has_splits[-1] else None) == find_best_threshold(values, classes, weights), seed
    assert 10 < sum(has_splits) < 50
