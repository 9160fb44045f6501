"""C4.5's division of a node's rows among its branches. A row with a missing value takes every branch in part."""

import numpy as np

from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.learn.trees.sorted_rows import RANK_SHIFT
from flowtool.learn.trees.tree import ALL_BRANCHES, LABEL_SET_SPLIT, THRESHOLD_SPLIT, WEKA_EPSILON
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MAX_BATCH_GROWTH = 6
"""A batch of branches ends once it has this many times the rows of their parent."""


@compile_kernel
def partition_rows(
    column_values: FloatArray,
    split_kind: int,
    operand: float,
    branch_count: int,
    first_branch: int,
    rows: LabelArray,
    weights: FloatArray,
    has_copies_first: bool,
    destinations: IndexArray,
) -> tuple[LabelArray, FloatArray, IndexArray, FloatArray]:
    """Return the rows and weights grouped by branch, the bounds of the groups, and each branch's fraction.

    The results cover a batch of branches from `first_branch`, so that the copies of the rows with a missing value
    take linear memory. `operand` is the threshold or the label code.

    `destinations` receives each row's branch from `RANK_SHIFT`, and in the low bits its index in that branch. If
    `has_copies_first`, a copy has the same index in every branch. Otherwise the rows keep their order, as Weka sums.
    """
    offsets, fractions = np.empty(branch_count + 1, np.int64), np.empty(branch_count)
    ends = np.empty(branch_count, np.int64)
    for branch in range(branch_count):
        ends[branch], fractions[branch] = 0, 0.0
    missing_count, known_weight = 0, 0.0
    for index in range(len(rows)):
        value = column_values[np.uint32(rows[index])]
        if value != value:
            destinations[index] = ALL_BRANCHES << RANK_SHIFT | missing_count
            missing_count += 1
            continue
        if split_kind == THRESHOLD_SPLIT:
            branch = int(value > operand)
        else:
            branch = int(value != operand) if split_kind == LABEL_SET_SPLIT else int(value)
        destinations[index] = branch << RANK_SHIFT
        ends[np.uint64(branch)] += 1
        fractions[np.uint64(branch)] += weights[index]
        known_weight += weights[index]
    end_branch, offsets[first_branch] = first_branch, 0
    while end_branch < branch_count and offsets[end_branch] <= _MAX_BATCH_GROWTH * len(rows) + branch_count:
        branch, end_branch = end_branch, end_branch + 1
        fraction = fractions[branch] / known_weight if known_weight >= WEKA_EPSILON else 1 / branch_count
        fractions[branch] = fraction if fraction > WEKA_EPSILON else 0.0
        copy_count = missing_count if fraction > WEKA_EPSILON else 0
        offsets[end_branch] = offsets[branch] + ends[branch] + copy_count
        ends[branch] = offsets[branch] + copy_count * has_copies_first
    child_rows, child_weights = np.empty(offsets[end_branch], np.int32), np.empty(offsets[end_branch])
    copy_count = 0
    for index in range(len(rows)):
        branch = destinations[index] >> RANK_SHIFT
        if first_branch <= branch < end_branch:
            target = ends[np.uint64(branch)]
            child_rows[np.uint64(target)], child_weights[np.uint64(target)] = rows[index], weights[index]
            destinations[index] |= target - offsets[np.uint64(branch)]
            ends[np.uint64(branch)] += 1
        elif branch == ALL_BRANCHES:
            for child in range(np.uint64(first_branch), np.uint64(end_branch)):
                if fractions[child] > 0:
                    target = offsets[child] + copy_count if has_copies_first else ends[child]
                    child_rows[np.uint64(target)] = rows[index]
                    child_weights[np.uint64(target)] = weights[index] * fractions[child]
                    ends[child] += not has_copies_first
            copy_count += 1
    return child_rows, child_weights, offsets[first_branch : end_branch + 1], fractions[first_branch:end_branch]


@disable_refcounting
@compile_inline
def partition_entries(
    entries: IndexArray,
    destinations: IndexArray,
    first_branch: int,
    copying_branches: IndexArray,
    cursors: IndexArray,
    child_entries: IndexArray,
) -> None:
    """Group the `entries` of one feature by the `destinations` of `partition_rows`, keeping their order.

    `cursors` holds the next free index in `child_entries` of each branch from `first_branch`. A row with a missing
    value is copied to `copying_branches`, which are indices into `cursors`.
    """
    for position in range(len(entries)):
        destination = destinations[np.uint32(entries[position])]
        entry = entries[position] >> RANK_SHIFT << RANK_SHIFT | np.int64(np.uint32(destination))
        child = np.uint64((destination >> RANK_SHIFT) - first_branch)
        if child < np.uint64(len(cursors)):
            child_entries[np.uint64(cursors[child])] = entry
            cursors[child] += 1
        elif destination < 0:
            for index in range(len(copying_branches)):
                child = np.uint64(copying_branches[index])
                child_entries[np.uint64(cursors[child])] = entry
                cursors[child] += 1


@disable_refcounting
@compile_inline
def sum_class_weights(
    rows: LabelArray, weights: FloatArray, classes: LabelArray, class_weights: FloatArray
) -> tuple[float, float]:
    """Fill `class_weights`. Return the total weight, and the weight outside the majority class."""
    for label in range(len(class_weights)):
        class_weights[label] = 0.0
    total_weight, majority_weight = 0.0, 0.0
    for index in range(len(rows)):
        class_weights[np.uint32(classes[np.uint32(rows[index])])] += weights[index]
        total_weight += weights[index]
    for label in range(len(class_weights)):
        if class_weights[label] - majority_weight > WEKA_EPSILON:
            majority_weight = class_weights[label]
    return total_weight, total_weight - majority_weight
