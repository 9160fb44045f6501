"""AdaBoostM1 and its default base learner, the decision stump, as in Weka."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowtool.learn.cancellation import run_with_cancellation_flag
from flowtool.learn.training_set import TrainingSet
from flowtool.learn.trees.c45 import (
    C45Options,
    equalize_near_ties,
    fit_c45_tree,
    normalize_class_weights,
)
from flowtool.learn.trees.random_forest import ForestOptions, fit_random_forest
from flowtool.learn.trees.sorted_rows import SortedRows
from flowtool.learn.trees.tree import LABEL_SET_SPLIT, MAX_THRESHOLD, THRESHOLD_SPLIT, WEKA_EPSILON, Tree
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback, map_columns
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn.trees.prediction import sum_tree_predictions


def fit_adaboost(
    training_set: TrainingSet,
    max_round_count: int,
    tree_options: C45Options | ForestOptions | None,
    progress_callback: ProgressCallback,
) -> tuple[list[Tree], list[float]]:
    """Return the trees and the weights of their votes. Without `tree_options`, the trees are stumps."""
    sorted_rows = SortedRows.from_features(training_set.features, progress_callback)
    training_set = replace(training_set, unlabeled_features=None)  # Weka drops them before J48 sees them
    trees: list[Tree] = []
    vote_weights: list[float] = []
    for round_index in range(max_round_count):
        progress_callback(round_index / max_round_count)
        if isinstance(tree_options, ForestOptions):
            round_options = replace(tree_options, seed=tree_options.seed * max_round_count + round_index)
            (tree,) = fit_random_forest(training_set, round_options, make_cancellation_only_callback(progress_callback))
        elif tree_options:
            tree = fit_c45_tree(training_set, tree_options, progress_callback, sorted_rows)
        else:
            tree = fit_decision_stump(training_set, sorted_rows, progress_callback)
        weights, targets = training_set.weights, training_set.targets
        probabilities = sum_tree_predictions([tree], training_set.features.values, progress_callback)
        # Weka measures the error with exact comparisons, but reweights and votes with a tolerance.
        error_rate = _sum_in_order(weights * (probabilities.argmax(axis=1) != targets)) / _sum_in_order(weights)
        is_wrong = _select_classes(probabilities) != targets
        if not WEKA_EPSILON <= error_rate <= 0.5 - WEKA_EPSILON:
            return (trees, vote_weights) if trees else ([tree], [0.0])
        odds = (1 - error_rate) / error_rate
        trees.append(tree)
        vote_weights.append(math.log(odds))
        new_weights = np.where(is_wrong, weights * odds, weights)
        training_set = replace(training_set, weights=new_weights * _sum_in_order(weights) / _sum_in_order(new_weights))
    return trees, vote_weights


def sum_votes(
    trees: Sequence[Tree], vote_weights: Sequence[float], values: FloatArray, progress_callback: ProgressCallback
) -> FloatArray:
    """Return [row, class]: the total vote weight of the trees that predict each class."""
    votes = np.zeros((values.shape[1], trees[0].values.shape[1]))
    for tree, vote_weight in zip(trees, vote_weights, strict=True):
        classes = _select_classes(sum_tree_predictions([tree], values, progress_callback))
        votes[np.arange(len(votes)), classes] += vote_weight
    return votes


def fit_decision_stump(training_set: TrainingSet, sorted_rows: SortedRows, progress_callback: ProgressCallback) -> Tree:
    """Return the split of least conditional entropy, with a third branch for missing values."""
    features, classes = training_set.features, training_set.targets.astype(np.int64)
    class_weights = np.zeros((training_set.class_count, len(classes)))
    class_weights[classes, np.arange(len(classes))] = training_set.weights
    total_weights = class_weights.cumsum(axis=1)[:, -1:]

    def find_split(feature: int) -> tuple[float, int, float, FloatArray]:
        """Return the entropy, `feature`, the threshold or label code, and the known weights [branch, class]."""
        label_count, rows = features.label_counts[feature], sorted_rows.get_rows(feature)
        known_weights, ranks = class_weights.take(rows, axis=1), sorted_rows.get_ranks(feature)
        if label_count:
            left = np.array([np.bincount(ranks, weights, label_count) for weights in known_weights], float)
            known_totals = left.cumsum(axis=1)[:, -1:]
        else:
            cuts = np.flatnonzero(ranks[:-1] < ranks[1:])
            if not len(cuts):
                return math.inf, feature, 0.0, total_weights
            cumulative_weights = known_weights.cumsum(axis=1)
            left, known_totals = cumulative_weights.take(cuts, axis=1), cumulative_weights[:, -1:]
        right = known_totals - left
        entropies = _compute_entropy(left) + _compute_entropy(right)
        if len(rows) < len(classes):
            entropies += _compute_entropy(total_weights - known_totals)
        operand: float
        operand = best = _find_first_minimum(entropies)
        if not label_count:
            low, high = features.values[feature, rows[cuts[best] : cuts[best] + 2]].clip(-MAX_THRESHOLD, MAX_THRESHOLD)
            operand = midpoint if (midpoint := low / 2 + high / 2) < high else low
        return entropies[best], feature, float(operand), np.array([left[:, best], right[:, best]])

    splits = map_columns(
        lambda feature: run_with_cancellation_flag(lambda _: find_split(feature), progress_callback),
        range(len(features.values)),
        len(classes),
        progress_callback,
    )
    splits = [split for split in splits if split[0] < math.inf]
    node_weights = np.zeros((4, training_set.class_count))
    node_weights[0], feature, operand = class_weights.sum(axis=1), 0, 0.0
    if splits:
        _, feature, operand, node_weights[1:3] = splits[_find_first_minimum(np.array([split[0] for split in splits]))]
        is_missing = np.isnan(features.values[feature])  # summed in row order, since the text shows every digit
        node_weights[3] = np.bincount(classes[is_missing], training_set.weights[is_missing], len(class_weights))
    is_nominal = bool(splits) and bool(features.label_counts[feature])
    is_root = np.array([1, 0, 0, 0])
    tree = Tree.from_linked_nodes(
        first_children=is_root,
        child_counts=is_root * (3 if splits else 0),
        split_kinds=is_root * (LABEL_SET_SPLIT if is_nominal else THRESHOLD_SPLIT),
        features=is_root * feature,
        thresholds=np.full(4, operand),
        missing_branches=is_root * 2,
        label_set_sizes=is_root * is_nominal,
        label_codes=np.array([operand]),
        weights=node_weights.sum(axis=1),
        values=node_weights,
    )
    return normalize_class_weights(tree)


def _select_classes(probabilities: FloatArray) -> IndexArray:
    """Return the most probable classes. As in J48, the first wins a near tie."""
    return np.asarray(equalize_near_ties(probabilities, WEKA_EPSILON).argmax(axis=1))


def _sum_in_order(values: FloatArray) -> float:
    return float(values.cumsum()[-1])


def _compute_entropy(class_weights: FloatArray) -> FloatArray:
    """Return the entropy of each column of `class_weights` [class, candidate], times its total weight."""
    class_weights = class_weights.clip(1e-300)
    return np.asarray((class_weights * np.log(class_weights.sum(axis=0) / class_weights)).sum(axis=0))


def _find_first_minimum(entropies: FloatArray) -> int:
    """Differences as small as rounding errors count as ties, so that every processor selects the same split."""
    return int((entropies <= entropies.min() * (1 + 1e-12) + 1e-200).argmax())
