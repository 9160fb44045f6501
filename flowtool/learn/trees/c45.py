"""C4.5 as in Weka's J48, and ID3 as a special case of it."""

from dataclasses import dataclass, replace
from functools import reduce
from statistics import NormalDist

import numpy as np

from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.learn.cancellation import run_with_cancellation_flag
from flowtool.learn.training_set import TrainingSet
from flowtool.learn.trees.sorted_rows import SortedRows
from flowtool.learn.trees.tree import (
    ALL_BRANCHES,
    LABEL_SET_SPLIT,
    MAX_THRESHOLD,
    MULTIWAY_SPLIT,
    THRESHOLD_SPLIT,
    WEKA_EPSILON,
    Tree,
)
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback, map_parallel
from flowtool.utils.typing import FloatArray
lazy from flowtool.learn.trees import c45_growing, c45_pruning, c45_splits

_MIN_PARALLEL_ROW_COUNT = 20_000
_MAX_GROWING_BYTES = 4 * 10**9
_MAX_LABEL_FRACTION = 0.3
"""A column with this many labels for each row is left out of the average gain."""


@dataclass(frozen=True)
class C45Options:
    confidence: float = 0.25
    min_leaf_weight: float = 2
    prunes: bool = True
    collapses: bool = True
    raises_subtrees: bool = True
    has_binary_splits: bool = False
    uses_mdl_correction: bool = True
    uses_gain_ratio: bool = True
    has_observed_thresholds: bool = True
    """Whether a threshold is lowered from the midpoint to the nearest value in the training set."""


def fit_id3_tree(training_set: TrainingSet, progress_callback: ProgressCallback) -> Tree:
    """Split by information gain until no split has any. Numbers and missing values are handled as in C4.5."""
    options = C45Options(
        min_leaf_weight=float(training_set.weights.min(initial=1, where=training_set.weights > 0)),
        prunes=False,
        collapses=False,
        uses_mdl_correction=False,
        uses_gain_ratio=False,
    )
    return fit_c45_tree(training_set, options, progress_callback)


def fit_c45_tree(
    training_set: TrainingSet,
    options: C45Options,
    progress_callback: ProgressCallback,
    sorted_rows: SortedRows | None = None,
) -> Tree:
    """Grow and prune a tree. A caller that fits the same features many times passes their `sorted_rows`."""
    values, class_count = np.require(training_set.features.values, requirements=["C", "W"]), training_set.class_count
    label_counts = training_set.features.label_counts.astype(np.int64)
    classes, weights = training_set.targets.astype(np.int32), training_set.weights.copy()
    rows, is_numeric = np.arange(len(classes), dtype=np.int32), label_counts == 0
    sorted_rows = sorted_rows or SortedRows.from_features(training_set.features, progress_callback)
    split_kinds = np.where(
        is_numeric, THRESHOLD_SPLIT, LABEL_SET_SPLIT if options.has_binary_splits else MULTIWAY_SPLIT
    )
    unlabeled = training_set.unlabeled_features
    total_row_count = len(rows) + (unlabeled.row_count if unlabeled else 0)
    is_averaged = is_numeric | (_MAX_LABEL_FRACTION * total_row_count - label_counts >= WEKA_EPSILON)
    entropy_table = c45_splits.create_entropy_table(len(rows))
    # Weka holds the confidence, and its complement, as 32-bit floats.
    confidence, z = (
        float(np.float32(options.confidence)),
        NormalDist().inv_cdf(float(1 - np.float32(options.confidence))),
    )

    def grow_subtree(
        root: c45_growing.Subtree, max_deferred_row_count: int = 0
    ) -> tuple[FloatArray, list[c45_growing.Subtree]]:
        records, deferred, refused_feature = run_with_cancellation_flag(
            lambda cancellation_flag: c45_growing.grow_nodes(
                values,
                split_kinds,
                np.where(split_kinds == MULTIWAY_SPLIT, label_counts, 2),
                is_averaged | ~is_averaged.any(),
                classes,
                root,
                max_deferred_row_count,
                float(options.min_leaf_weight),
                options.uses_gain_ratio,
                options.uses_mdl_correction,
                confidence if options.prunes else 0.0,
                z,
                _MAX_GROWING_BYTES,
                sorted_rows.separating_rank_gaps,
                entropy_table,
                np.empty((label_counts.max(initial=0) + 2, class_count)),
                cancellation_flag,
            ),
            make_cancellation_only_callback(progress_callback),
        )
        if refused_feature >= 0:
            message = tr(
                "A branch for each of a column's {count:,} categories would take over {size} GB. Leave out the "
                "columns with the most categories, or use binary splits.",
                count=int(label_counts[refused_feature]),
                size=_MAX_GROWING_BYTES // 10**9,
            )
            raise FlowtoolError(message, fixes=[Fix(tr("Choose columns"), focus="columns")])
        nodes = np.zeros((1 + int(records[:, c45_growing.CHILD_COUNT].sum()), c45_growing.RECORD_SIZE))
        nodes[records[:, c45_growing.NODE].astype(np.int64)] = records
        return nodes, deferred

    max_deferred_row_count = len(rows) // 3 if len(rows) >= _MIN_PARALLEL_ROW_COUNT else 0
    root = 0, rows, weights, sorted_rows.entries, 0, sorted_rows.known_counts.copy(), 0
    nodes, deferred = grow_subtree(root, max_deferred_row_count)
    deferred.sort(key=lambda subtree: -len(subtree[1]))  # largest first, so that the threads end together
    for subtree, (subtree_nodes, _) in zip(
        deferred, map_parallel(grow_subtree, deferred, progress_callback), strict=True
    ):
        subtree_nodes[:, c45_growing.FIRST_CHILD] += len(nodes) - 1
        nodes[subtree[0]] = subtree_nodes[0]
        nodes = np.concatenate([nodes, subtree_nodes[1:]])
    if options.has_observed_thresholds:
        for feature in np.flatnonzero(is_numeric).tolist():
            progress_callback()
            sorted_values = values[feature, sorted_rows.get_rows(feature)]
            if unlabeled:
                sorted_values = np.sort(np.append(sorted_values, unlabeled.values[feature]), kind="stable")
            _lower_thresholds_to_observed_values(nodes, feature, sorted_values)

    class_weights = np.zeros((len(nodes) + 1, class_count))
    run_with_cancellation_flag(
        lambda cancellation_flag: c45_pruning.prune_nodes(
            nodes,
            values,
            split_kinds,
            classes,
            rows,
            weights,
            options.collapses,
            options.prunes,
            options.raises_subtrees,
            confidence,
            z,
            class_weights,
            cancellation_flag,
        ),
        progress_callback,
    )
    features = nodes[:, c45_growing.FEATURE].astype(np.int64)
    node_kinds, operands = np.append(split_kinds, 0)[features], nodes[:, c45_growing.OPERAND]
    has_label_set = node_kinds == LABEL_SET_SPLIT
    tree = Tree.from_linked_nodes(
        first_children=nodes[:, c45_growing.FIRST_CHILD].astype(np.int64),
        child_counts=nodes[:, c45_growing.CHILD_COUNT].astype(np.int64),
        split_kinds=node_kinds,
        features=features,
        thresholds=operands.clip(-MAX_THRESHOLD, MAX_THRESHOLD),
        missing_branches=np.full(len(nodes), ALL_BRANCHES),
        label_set_sizes=has_label_set.astype(np.int64),
        label_codes=operands[has_label_set],
        weights=class_weights[:-1].sum(axis=1),
        values=class_weights[:-1],
    )
    return normalize_class_weights(tree)


def normalize_class_weights(tree: Tree) -> Tree:
    """Turn the class weights in `tree.values` into probabilities. An empty leaf takes its parent's."""
    probabilities = tree.values / np.where(tree.weights > 0, tree.weights, 1)[:, None]
    for node in np.flatnonzero(tree.weights[1:] == 0) + 1:
        probabilities[node] = probabilities[tree.parents[node]]
    return replace(tree, values=probabilities).with_aggregated_leaves()


def find_majority_class(tree: Tree, node: int) -> int:
    """Return the heaviest class at `node`, or at the parent of an empty leaf. The first wins a near tie."""
    class_weights = tree.values[node] * (tree.weights[node] or tree.weights[tree.parents[node]])
    majority_class, majority_weight = 0, 0.0
    for label, weight in enumerate(class_weights.tolist()):
        if weight - majority_weight > WEKA_EPSILON:
            majority_class, majority_weight = label, weight
    return majority_class


def equalize_near_ties(probabilities: FloatArray, tolerance: float = 1e-12) -> FloatArray:
    """Raise the values within `tolerance` of their row's maximum to it, so that rounding errors decide no tie."""
    maximums = reduce(np.maximum, probabilities.T)[:, None]
    return np.where(probabilities >= maximums - tolerance, maximums, probabilities)


def apply_laplace_smoothing(tree: Tree) -> Tree:
    """Add 1 to the weight of each class at each node. An empty leaf takes its parent's probabilities."""
    weights = np.where(tree.weights > 0, tree.weights, tree.weights[tree.parents])[:, None]
    return replace(tree, values=(tree.values * weights + 1) / (weights + tree.values.shape[1]))


def _lower_thresholds_to_observed_values(nodes: FloatArray, feature: int, sorted_values: FloatArray) -> None:
    is_split = (nodes[:, c45_growing.FEATURE] == feature) & (nodes[:, c45_growing.CHILD_COUNT] > 0)
    thresholds = sorted_values[np.searchsorted(sorted_values, nodes[is_split, c45_growing.OPERAND], "right") - 1]
    # Weka takes the first of equal values, which decides between 0 and -0 in its text.
    nodes[is_split, c45_growing.OPERAND] = sorted_values[np.searchsorted(sorted_values, thresholds)]
