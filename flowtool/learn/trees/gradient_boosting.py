"""Gradient boosting with Newton steps, on the log loss for classes and the squared error for numbers."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from flowtool.learn.probabilities import compute_softmax
from flowtool.learn.training_set import TrainingSet
from flowtool.learn.trees.binning import BinnedFeatures
from flowtool.learn.trees.histogram_tree import (
    BestFirstOptions,
    convert_to_tree,
    find_offset_and_scale,
    grow_nodes_best_first,
)
from flowtool.learn.trees.tree import Tree
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback, map_parallel
from flowtool.utils.typing import FloatArray
lazy from flowtool.learn.trees import boosting_kernels


@dataclass(frozen=True)
class BoostingOptions:
    round_count: int = 100
    learning_rate: float = 0.1
    max_leaf_count: int | None = None
    max_depth: int | None = None
    min_leaf_row_count: int | None = None
    l2_penalty: float = 1


def count_score_columns(class_count: int) -> int:
    """Return the number of trees in each round. Two classes share one score, the log odds of the second."""
    return class_count if class_count > 2 else 1


def convert_scores_to_predictions(scores: FloatArray, class_count: int) -> FloatArray:
    """Return [output, row] for `scores` [score column, row]: class probabilities, or the numbers themselves."""
    if not class_count:
        return scores
    if class_count == 2:
        probabilities = _compute_sigmoid(scores[0])
        return np.array([1 - probabilities, probabilities])
    return compute_softmax(scores).T


def fit_gradient_boosting(
    training_set: TrainingSet, options: BoostingOptions, progress_callback: ProgressCallback
) -> tuple[FloatArray, list[Tree]]:
    """Return the initial scores and the trees. Tree `i` adds to score column `i % count_score_columns(...)`."""
    features = BinnedFeatures.from_features(training_set.features, progress_callback)
    class_count, rows = training_set.class_count, np.flatnonzero(training_set.weights > 0)
    row_weights = training_set.weights.copy()
    weights = row_weights / row_weights[rows].mean()
    # Small tables get small trees, which overfit less.
    growth_options = BestFirstOptions(
        max_depth=options.max_depth,
        max_leaf_count=options.max_leaf_count or min(31, max(6, math.isqrt(len(rows)) // 10)),
        min_leaf_row_count=options.min_leaf_row_count or min(20, max(1, len(rows) // 50)),
        l2_penalty=options.l2_penalty,
    )
    baseline, scale = training_set.compute_baseline_prediction(), 1.0
    if class_count:
        initial_scores = np.log(baseline[1:] / baseline[0] if class_count == 2 else baseline)
        targets = 1.0 * (training_set.targets == np.arange(class_count)[-len(initial_scores) :, None])
    else:
        initial_scores, scale = baseline, find_offset_and_scale(training_set.targets)[1]
        targets = training_set.targets[None] / scale
    scores = (initial_scores / scale)[:, None].repeat(len(weights), axis=1)
    check_cancellation = make_cancellation_only_callback(progress_callback)

    def fit_tree(predictions: FloatArray, column: int) -> Tree:
        statistics = np.empty((len(weights), 2))
        boosting_kernels.fill_row_statistics(targets[column], predictions[column], weights, class_count > 0, statistics)
        grown = grow_nodes_best_first(features, rows, statistics, growth_options, check_cancellation)
        steps, (leaves, starts, ends) = grown.values * options.learning_rate, grown.find_leaves()
        node_weights = np.zeros(len(steps))
        node_weights[leaves] = boosting_kernels.add_leaf_steps(
            grown.rows, starts, ends, steps[leaves, 0], row_weights, scores[column]
        )
        tree = convert_to_tree(features, grown, node_weights, steps * scale)
        return tree.with_aggregated_leaves()

    trees = []
    for round_index in range(options.round_count):
        progress_callback(round_index / options.round_count)
        predictions = (
            _compute_sigmoid(scores) if class_count == 2 else convert_scores_to_predictions(scores, class_count)
        )
        trees += map_parallel(partial(fit_tree, predictions), range(len(scores)), progress_callback)
    return initial_scores, trees


def _compute_sigmoid(scores: FloatArray) -> FloatArray:
    probabilities = np.empty(scores.shape)
    boosting_kernels.apply_sigmoid(scores.ravel(), probabilities.ravel())
    return probabilities
