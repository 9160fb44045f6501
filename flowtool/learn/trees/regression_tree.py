"""A regression tree with CART's cost-complexity pruning, whose penalty is chosen by cross-validation."""

from dataclasses import replace

import numpy as np

from flowtool.learn.training_set import TrainingSet
from flowtool.learn.trees.histogram_tree import BinnedTrainingSet, DepthFirstOptions
from flowtool.learn.trees.tree import LEAF, Tree
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback, map_parallel
from flowtool.utils.typing import FloatArray, Mask
lazy from flowtool.learn.trees.prediction import sum_tree_predictions

_FOLD_COUNT = 5
_RELATIVE_PENALTIES = np.geomspace(1, 1e-8, 33)
"""The candidate costs of a leaf, as fractions of the root's squared error. The simplest tree wins a tie."""


def fit_regression_tree(
    training_set: TrainingSet, min_leaf_weight: float, prunes: bool, progress_callback: ProgressCallback
) -> Tree:
    binned_set = BinnedTrainingSet.from_training_set(training_set, progress_callback)
    scaled_set = replace(binned_set, target_offset=0, target_scale=1)
    options, weights = DepthFirstOptions(min_leaf_hessian=min_leaf_weight), training_set.weights
    tree, targets = scaled_set.fit_tree(weights, options, 0, progress_callback), binned_set.centered_targets
    rows = np.flatnonzero(weights > 0)
    if prunes and len(rows) >= 2 * _FOLD_COUNT:
        penalties = _RELATIVE_PENALTIES * (weights * (targets - tree.values[0, 0]) ** 2).sum()
        shuffled_rows = np.random.default_rng(1).permutation(rows)
        check_cancellation = make_cancellation_only_callback(progress_callback)

        def compute_test_errors(fold: int) -> FloatArray:
            """Return the squared error of each penalty's tree, less a constant."""
            test_rows, fold_weights = shuffled_rows[fold::_FOLD_COUNT], weights.copy()
            fold_weights[test_rows] = 0
            fold_tree = scaled_set.fit_tree(fold_weights, options, 0, check_cancellation)
            index_tree = replace(fold_tree, values=np.arange(float(fold_tree.node_count))[:, None])
            test_values = training_set.features.values[:, test_rows]
            leaves = sum_tree_predictions([index_tree], test_values, check_cancellation)[:, 0].astype(np.int64)
            test_weights, test_sums = (
                fold_tree.sum_over_subtrees(np.bincount(leaves, row_values[test_rows], fold_tree.node_count) * 1.0)
                for row_values in (weights, weights * targets)
            )
            means = fold_tree.values[:, 0]
            errors = means * (means * test_weights - 2 * test_sums)
            return _prune_bottom_up(fold_tree, penalties, errors, check_cancellation)[1]

        test_errors = np.sum(map_parallel(compute_test_errors, range(_FOLD_COUNT), progress_callback), axis=0)
        best_penalty = penalties[[test_errors.argmin()]]
        tree = tree.prune(_prune_bottom_up(tree, best_penalty, tree.weights, progress_callback)[0][:, 0])
    values = tree.values * binned_set.target_scale + binned_set.target_offset
    return replace(tree, values=values).with_aggregated_leaves()


def _prune_bottom_up(
    tree: Tree, penalties: FloatArray, node_errors: FloatArray, progress_callback: ProgressCallback
) -> tuple[Mask, FloatArray]:
    """Return which nodes are leaves [node, penalty], and for each penalty the sum of its leaves' `node_errors`."""
    is_leaf = (tree.split_kinds == LEAF)[:, None].repeat(len(penalties), axis=1)
    child_costs = child_errors = np.empty((0, len(penalties)))
    for level in reversed(tree.levels):
        progress_callback()
        # A leaf's squared error is its rows' sum of squares, which pruning does not change, less weight × mean².
        costs = penalties - (tree.weights[level] * tree.values[level, 0] ** 2)[:, None]
        errors = node_errors[level, None].repeat(len(penalties), axis=1)
        is_split = tree.split_kinds[level] != LEAF
        subtree_costs = child_costs[::2] + child_costs[1::2]
        is_leaf[level][is_split] = is_pruned = costs[is_split] <= subtree_costs
        costs[is_split] = np.where(is_pruned, costs[is_split], subtree_costs)
        errors[is_split] = np.where(is_pruned, errors[is_split], child_errors[::2] + child_errors[1::2])
        child_costs, child_errors = costs, errors
    return is_leaf, child_errors[0]
