"""Pruning by the errors on rows that the tree was not grown on."""

import numpy as np

from flowtool.learn.training_set import TrainingSet
from flowtool.learn.trees.c45 import find_majority_class
from flowtool.learn.trees.tree import WEKA_EPSILON, Tree
from flowtool.utils.parallel import ProgressCallback


def prune_by_holdout_errors(tree: Tree, holdout: TrainingSet, progress_callback: ProgressCallback) -> Tree:
    """Make a leaf of each node of a C4.5 `tree` that would misclassify no more of `holdout` than its subtree."""
    errors, stack = np.zeros(tree.node_count), [(0, np.arange(len(holdout.targets)), holdout.weights)]
    while stack:
        progress_callback()
        node, rows, weights = stack.pop()
        errors[node] = weights[holdout.targets[rows] != find_majority_class(tree, node)].sum()
        if children := tree.get_children(node):
            values = holdout.features.values[tree.features[node], rows]
            for child in children:
                if (mask := tree.get_condition(child).evaluate(values)).any():
                    fractions = np.where(np.isnan(values[mask]), tree.weights[child] / tree.weights[node], 1)
                    stack.append((child, rows[mask], weights[mask] * fractions))
    becomes_leaf = np.zeros(tree.node_count, bool)
    for node in np.flatnonzero(tree.child_counts)[::-1]:
        subtree_errors = errors[tree.child_offsets[node] : tree.child_offsets[node + 1]].sum()
        becomes_leaf[node] = errors[node] - subtree_errors < WEKA_EPSILON
        if not becomes_leaf[node]:
            errors[node] = subtree_errors
    return tree.prune(becomes_leaf).with_aggregated_leaves()
