"""The growing of a C4.5 tree. Each column is sorted once, and its order is kept through the splits."""

import numpy as np

from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.learn.trees.c45_error_estimates import find_raisable_branch
from flowtool.learn.trees.c45_partition import partition_entries, partition_rows, sum_class_weights
from flowtool.learn.trees.c45_splits import (
    NumericFeature,
    can_split_numbers,
    find_nominal_offer,
    find_numeric_offer,
    select_offer,
    sum_known_weights,
    sum_weights_by_label,
)
from flowtool.learn.trees.tree import LABEL_SET_SPLIT, MULTIWAY_SPLIT, THRESHOLD_SPLIT, WEKA_EPSILON
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray, Mask

NODE, FEATURE, OPERAND, FIRST_CHILD, CHILD_COUNT, ERROR_WEIGHT, IS_PARTIAL = range(7)
"""The columns of a node record.

A partial node is a multiway split that pruning will remove. Its first child is the branch of the label OPERAND, and
its second child is a leaf for all other labels.
"""
RECORD_SIZE = 7
_MIN_BRANCH_COUNT_FOR_PARTIAL_NODE = 16
_BYTES_PER_ROW_COPY = 40
"""Each branch gets a copy of the rows with a missing value. Counting all copies as memory also limits the time."""
_MAX_DEFERRED_COUNT = 32
"""Each deferred subtree keeps its parent's arrays in memory."""

type Subtree = tuple[int, LabelArray, FloatArray, IndexArray, int, IndexArray, int]
"""A node to grow: its index, rows and weights; `SortedRows.entries` of it and its siblings, and its start in those;
its `SortedRows.known_counts`; and the first branch that is not yet created.

A known count is 0 for a feature that cannot split any node below. If the first branch is not 0, the node
already has its split, and the index is that of its record.
"""


@compile_kernel
def grow_nodes(
    values: FloatArray,
    split_kinds: IndexArray,
    branch_counts: IndexArray,
    is_averaged: Mask,
    classes: LabelArray,
    root: Subtree,
    max_deferred_row_count: int,
    min_leaf_weight: float,
    uses_gain_ratio: bool,
    uses_mdl_correction: bool,
    confidence: float,
    z: float,
    max_bytes: int,
    separating_rank_gaps: IndexArray,
    entropy_table: FloatArray,
    scratch: FloatArray,
    cancellation_flag: IndexArray,
) -> tuple[FloatArray, list[Subtree], int]:
    """Return a record for each node that has rows, and the subtrees that are left to other calls.

    The root becomes node 0. A subtree is deferred if it has `max_deferred_row_count` rows, or down to an eighth.
    The third result is -1, or the feature whose split ended the growing because it needs over `max_bytes`.
    `confidence` and `z` are as in `estimate_leaf_errors`, or 0 if the tree will not be pruned.

    `split_kinds` and `branch_counts` describe the split of each feature. `separating_rank_gaps` is as in `SortedRows`.
    `scratch` has a column for each class, and two lines more than any feature has labels.
    """
    records, record_count, node_count = np.empty((64, RECORD_SIZE)), 0, 1
    offers = np.empty((len(values), 3))
    class_weights, known_weights = np.empty(scratch.shape[1]), np.empty(scratch.shape[1])
    node_classes, destinations = np.empty(len(classes), np.int32), np.empty(len(classes), np.int64)
    cursors, copying_branches = np.empty(len(scratch), np.int64), np.empty(len(scratch), np.int64)
    code_buffer = np.empty(len(scratch), np.int64)
    stack = [(0, root[1], root[2], root[3], root[4], root[5], root[6])]
    deferred = [root for _ in range(0)]
    while len(stack) and not cancellation_flag[0]:
        node, rows, weights, entries, start, known_counts, first_branch = subtree = stack.pop()
        record_index = node
        if first_branch == 0:
            if len(rows) <= max_deferred_row_count <= 8 * len(rows) and len(deferred) < _MAX_DEFERRED_COUNT:
                deferred.append(subtree)
                continue
            node_weight, error_weight = sum_class_weights(rows, weights, classes, class_weights)
            records = _append_record(records, record_count, node, error_weight)
            record_index, record_count = record_count, record_count + 1
            if _is_leaf(node_weight, error_weight, min_leaf_weight):
                continue

            for index in range(len(rows)):
                node_classes[index] = classes[np.uint32(rows[index])]
            for feature in range(len(values)):
                offers[feature, 0] = np.nan
                if not known_counts[feature] or cancellation_flag[0]:
                    continue
                feature_entries = entries[feature, start : start + known_counts[feature]]
                if split_kinds[feature] == THRESHOLD_SPLIT:
                    is_complete, known_weight = len(feature_entries) == len(rows), node_weight
                    if not is_complete:
                        known_weight = sum_known_weights(feature_entries, node_classes, weights, known_weights)
                    if not can_split_numbers(known_weight, min_leaf_weight):
                        known_counts[feature] = 0
                        continue
                    offer = find_numeric_offer(
                        NumericFeature(feature_entries, separating_rank_gaps[feature], rows, values[feature]),
                        node_classes,
                        weights,
                        class_weights if is_complete else known_weights,
                        known_weight,
                        node_weight,
                        min_leaf_weight,
                        uses_mdl_correction,
                        entropy_table,
                        scratch,
                    )
                else:
                    codes = code_buffer[
                        : sum_weights_by_label(feature_entries, node_classes, weights, code_buffer, scratch)
                    ]
                    is_binary = split_kinds[feature] == LABEL_SET_SPLIT
                    offer = find_nominal_offer(codes, node_weight, min_leaf_weight, is_binary, entropy_table, scratch)
                    if offer[0] != offer[0]:
                        known_counts[feature] = 0  # its branches are too small, and only get smaller below
                offers[feature, 0], offers[feature, 1], offers[feature, 2] = offer
            feature = select_offer(offers, is_averaged, uses_gain_ratio)
            if feature < 0:
                continue

            record = records[record_index]
            record[FEATURE], record[OPERAND] = feature, offers[feature, 2]
            branch_count = branch_counts[feature]
            if split_kinds[feature] == MULTIWAY_SPLIT and branch_count >= _MIN_BRANCH_COUNT_FOR_PARTIAL_NODE:
                feature_entries = entries[feature, start : start + known_counts[feature]]
                codes = code_buffer[
                    : sum_weights_by_label(feature_entries, node_classes, weights, code_buffer, scratch)
                ]
                code, missing_count = -1, len(rows) - len(feature_entries)
                node_bytes = (node_count + branch_count) * 16 * (RECORD_SIZE + len(class_weights))
                if confidence:
                    code = find_raisable_branch(
                        scratch, codes, scratch[-1], class_weights, node_weight, error_weight, confidence, z
                    )
                if code >= 0:
                    record[OPERAND], record[IS_PARTIAL], branch_count = code, 1, 2
                elif node_bytes + missing_count * len(codes) * _BYTES_PER_ROW_COPY > max_bytes:
                    return records[:record_count], deferred, feature
            record[FIRST_CHILD], record[CHILD_COUNT] = node_count, branch_count
            node_count += branch_count

        record = records[record_index]
        feature, branch_count, is_partial = int(record[FEATURE]), int(record[CHILD_COUNT]), record[IS_PARTIAL] != 0
        split_kind = LABEL_SET_SPLIT if is_partial else split_kinds[feature]
        child_rows, child_weights, offsets, fractions = partition_rows(
            values[feature], split_kind, record[OPERAND], branch_count, first_branch, rows, weights, True, destinations
        )
        first_child, batch_size = int(record[FIRST_CHILD]) + first_branch, len(fractions)
        if first_branch + batch_size < branch_count:
            stack.append((record_index, rows, weights, entries, start, known_counts, first_branch + batch_size))
        child_entries = np.empty((len(values), len(child_rows)), np.int64)
        child_known_counts = np.empty((batch_size, len(values)), np.int64)
        # The largest branch is grown last, so that the arrays of a long chain of splits are not all alive at once.
        largest_branch, copying_count, stack_size = 0, 0, len(stack)
        for branch in range(batch_size):
            if fractions[branch] > fractions[largest_branch]:
                largest_branch = branch
        for index in range(batch_size):
            branch = (largest_branch + index) % batch_size
            low, high, child = offsets[branch], offsets[branch + 1], first_child + branch
            if low == high or (is_partial and branch):
                continue
            branch_rows, branch_weights = child_rows[low:high], child_weights[low:high]
            node_weight, error_weight = sum_class_weights(branch_rows, branch_weights, classes, class_weights)
            if _is_leaf(node_weight, error_weight, min_leaf_weight):
                records = _append_record(records, record_count, child, error_weight)
                record_count += 1
                continue
            stack.append((child, branch_rows, branch_weights, child_entries, low, child_known_counts[branch], 0))
            if fractions[branch] > 0:
                copying_branches[copying_count] = branch
                copying_count += 1
        for feature in range(len(values) if len(stack) > stack_size else 0):
            for branch in range(batch_size):
                cursors[branch] = offsets[branch]
            partition_entries(
                entries[feature, start : start + known_counts[feature]],
                destinations,
                first_branch,
                copying_branches[:copying_count],
                cursors[:batch_size],
                child_entries[feature],
            )
            for branch in range(batch_size):
                child_known_counts[branch, feature] = cursors[branch] - offsets[branch]
    return records[:record_count], deferred, -1


@compile_inline
def _is_leaf(node_weight: float, error_weight: float, min_leaf_weight: float) -> bool:
    return 2 * min_leaf_weight - node_weight > WEKA_EPSILON or error_weight < WEKA_EPSILON


@compile_inline
def _append_record(records: FloatArray, record_count: int, node: int, error_weight: float) -> FloatArray:
    """Store a leaf's record after the first `record_count`. Return `records`, or a larger copy if it was full."""
    if record_count == len(records):
        full_records, records = records, np.empty((2 * record_count, RECORD_SIZE))
        for index in range(record_count):
            for field in range(RECORD_SIZE):
                records[index, field] = full_records[index, field]
    for field in range(RECORD_SIZE):
        records[record_count, field] = 0
    records[record_count, NODE], records[record_count, ERROR_WEIGHT] = node, error_weight
    return records
