"""C4.5's collapsing, and its pruning by pessimistic error estimates with subtree raising."""

import math
from typing import Any

import numpy as np

from flowtool.jit.decorators import compile_kernel
from flowtool.learn.trees.c45_error_estimates import estimate_leaf_errors
from flowtool.learn.trees.c45_growing import (
    CHILD_COUNT,
    ERROR_WEIGHT,
    FEATURE,
    FIRST_CHILD,
    IS_PARTIAL,
    OPERAND,
    RECORD_SIZE,
)
from flowtool.learn.trees.c45_partition import partition_rows, sum_class_weights
from flowtool.learn.trees.tree import LABEL_SET_SPLIT, WEKA_EPSILON
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_PRUNING_MARGIN = 0.1 + WEKA_EPSILON
_ENTER, _TRY_RAISING, _ESTIMATE_RAISED, _DECIDE = range(4)
"""The steps of the traversal."""


@compile_kernel
def prune_nodes(
    nodes: FloatArray,
    values: FloatArray,
    split_kinds: IndexArray,
    classes: LabelArray,
    root_rows: LabelArray,
    root_weights: FloatArray,
    collapses: bool,
    prunes: bool,
    raises_subtrees: bool,
    confidence: float,
    z: float,
    class_weights: FloatArray,
    cancellation_flag: IndexArray,
) -> None:
    """Prune the records `nodes` in place, and fill `class_weights` [node, class], which has one spare line."""
    node_count = len(nodes)
    subtree_errors, node_weights = np.empty(node_count), np.empty(node_count)
    for node in range(node_count - 1, -1, -1):
        first_child, child_count = int(nodes[node, FIRST_CHILD]), int(nodes[node, CHILD_COUNT])
        subtree_errors[node] = 0.0 if child_count else nodes[node, ERROR_WEIGHT]
        for child in range(first_child, first_child + child_count):
            subtree_errors[node] += subtree_errors[child]
        if collapses and subtree_errors[node] >= nodes[node, ERROR_WEIGHT] - 1e-3:
            nodes[node, CHILD_COUNT] = 0

    # From here on, `subtree_errors` holds estimates. Only one raising is tried at a time.
    destinations, raised_weights = np.empty(len(classes), np.int64), class_weights[node_count]
    tree_errors, raised_errors, heaviest_child = 0.0, 0.0, 0
    # An item's last field is the first branch that it has not yet visited.
    stack: list[tuple[Any, int, LabelArray, FloatArray, int]] = [(np.int64(_ENTER), 0, root_rows, root_weights, 0)]
    while len(stack) and not cancellation_flag[0]:
        step, node, rows, weights, first_branch = stack.pop()
        first_child, child_count = int(nodes[node, FIRST_CHILD]), int(nodes[node, CHILD_COUNT])
        is_partial = nodes[node, IS_PARTIAL] != 0
        if step == _TRY_RAISING:
            tree_errors, heaviest_child = math.inf if is_partial else 0.0, first_child
            for child in range(first_child, first_child + (0 if is_partial else child_count)):
                tree_errors += subtree_errors[child]
                if node_weights[heaviest_child] - node_weights[child] < WEKA_EPSILON:
                    heaviest_child = child
            stack.append((_DECIDE, node, rows, weights, 0))
            raised_errors = subtree_errors[node] if raises_subtrees else math.inf  # if the child is a leaf
            if raises_subtrees and nodes[heaviest_child, CHILD_COUNT]:
                raised_errors = 0.0
                stack.append((_ESTIMATE_RAISED, heaviest_child, rows, weights, 0))
            continue
        if step == _DECIDE:
            if subtree_errors[node] - min(tree_errors, raised_errors) < _PRUNING_MARGIN:
                nodes[node, CHILD_COUNT] = 0
            elif raised_errors - tree_errors < _PRUNING_MARGIN:
                for field in range(RECORD_SIZE):
                    nodes[node, field] = nodes[heaviest_child, field]
                stack.append((_ENTER, node, rows, weights, 0))
            else:
                subtree_errors[node] = tree_errors
            continue
        if step == _ESTIMATE_RAISED and raised_errors - tree_errors >= _PRUNING_MARGIN:
            continue  # the remaining leaves cannot change the decision

        if step == _ENTER and first_branch == 0:
            node_weights[node], error_weight = sum_class_weights(rows, weights, classes, class_weights[node])
            subtree_errors[node] = estimate_leaf_errors(node_weights[node], error_weight, confidence, z)
            if child_count == 0:
                continue
            if prunes:
                stack.append((_TRY_RAISING, node, rows, weights, 0))
        feature, operand = int(nodes[node, FEATURE]), nodes[node, OPERAND]
        split_kind = LABEL_SET_SPLIT if is_partial else split_kinds[feature]
        child_rows, child_weights, offsets, fractions = partition_rows(
            values[feature], split_kind, operand, child_count, first_branch, rows, weights, False, destinations
        )
        if first_branch + len(fractions) < child_count:
            stack.append((step, node, rows, weights, first_branch + len(fractions)))
        for branch in range(len(fractions)):
            start, end, child = offsets[branch], offsets[branch + 1], first_child + first_branch + branch
            if step == _ENTER or (start < end and nodes[child, CHILD_COUNT]):
                stack.append((step, child, child_rows[start:end], child_weights[start:end], 0))
            elif start < end:
                leaf_rows, leaf_weights = child_rows[start:end], child_weights[start:end]
                weight, error_weight = sum_class_weights(leaf_rows, leaf_weights, classes, raised_weights)
                raised_errors += estimate_leaf_errors(weight, error_weight, confidence, z)
