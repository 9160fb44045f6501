from dataclasses import fields
from itertools import product
from statistics import NormalDist

import numpy as np
import pytest

from flowtool import FlowtoolError
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.learn.trees import c45, c45_growing
from flowtool.learn.trees.c45_error_estimates import LOWER_BOUND_FACTOR, estimate_leaf_errors
from flowtool.utils.parallel import ignore_progress


def generate_training_set(seed, row_count=400):
    """The class depends on a number and weakly on the first of two columns with many labels and missing values."""
    rng = np.random.default_rng(seed)
    label_counts = np.array([0, rng.integers(16, 120), rng.integers(16, 110), 3])
    values = np.floor(rng.random((4, row_count)) ** rng.choice([1, 3, 12]) * label_counts[:, None])
    values[0] = rng.normal(size=row_count)
    scores = values[0] + rng.random() * (values[1] % 2) + rng.normal(0, rng.random(), row_count)
    values[rng.random(values.shape) < 0.05] = np.nan
    weights = rng.uniform(0.2, 2, row_count) if seed % 3 == 0 else np.ones(row_count)
    return TrainingSet(Features(values, label_counts), np.digitize(scores, [0, 1.5]).astype(float), 3, weights)


def test_skipping_branches_that_pruning_removes_gives_the_same_tree(monkeypatch):
    grow_nodes, partial_counts = c45_growing.grow_nodes, []

    def grow_and_count_partial_nodes(*arguments):
        result = grow_nodes(*arguments)
        partial_counts.append(result[0][:, c45_growing.IS_PARTIAL].sum())
        return result

    def grow_all_branches(*arguments):
        return grow_nodes(*arguments[:10], 0.0, *arguments[11:])

    for seed in range(120):
        options = c45.C45Options(confidence=(0.25, 0.5, 0.01, 0.25)[seed % 4], raises_subtrees=seed % 5 > 0)
        trees = []
        for grow in grow_and_count_partial_nodes, grow_all_branches:
            monkeypatch.setattr(c45_growing, "grow_nodes", grow)
            trees.append(c45.fit_c45_tree(generate_training_set(seed), options, ignore_progress))
        for field in fields(trees[0]):
            np.testing.assert_array_equal(*(getattr(tree, field.name) for tree in trees), f"{seed} {field.name}")
    assert np.count_nonzero(partial_counts) > 60


def test_a_pure_leaf_bounds_the_error_estimate_from_below():
    grid = product([1e-6, 1e-3, 0.05, 0.25, 0.5], np.geomspace(0.01, 1000, 60), np.geomspace(1e-4, 0.999, 20))
    for confidence, weight, error_rate in grid:
        z = NormalDist().inv_cdf(1 - confidence)
        pure, impure = (estimate_leaf_errors.py_func(weight, rate * weight, confidence, z) for rate in (0, error_rate))
        assert impure >= LOWER_BOUND_FACTOR * pure


def test_a_split_that_exceeds_the_memory_limit_is_refused(monkeypatch):
    monkeypatch.setattr(c45, "_MAX_GROWING_BYTES", 1000)
    with pytest.raises(FlowtoolError, match=r"A branch for each of a column's \d+ categories"):
        c45.fit_c45_tree(generate_training_set(1), c45.C45Options(prunes=False), ignore_progress)
