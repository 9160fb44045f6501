"""The node records and the steps that the depth-first and the best-first grower share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from flowtool.jit.decorators import compile_inline, disable_refcounting
from flowtool.jit.intrinsics import INT32, define_intrinsic, get_element_pointer
from flowtool.learn.trees.binning import BIN_COUNT, MISSING_BIN
from flowtool.learn.trees.histogram_splits import (
    compute_label_penalty,
    find_best_prefix,
    set_left_bins,
    sort_label_bins,
)
from flowtool.utils.typing import ByteArray, FloatArray, IndexArray, LabelArray

START, END, DEPTH, FEATURE, LEFT_BIN, RIGHT_BIN, FIRST_CHILD, HISTOGRAM = range(8)
"""The columns of a node record. A threshold lies between the left and right bin. A leaf's first child is 0."""
RECORD_SIZE = 8
PADDED_BIN_COUNT = BIN_COUNT + 20
"""Histograms that are exactly 4,096 bytes apart would compete for the same sets of the processor's cache."""
MIN_RELATIVE_GAIN = 1e-13
_PAIR_TYPE = ir.VectorType(ir.DoubleType(), 2)


@define_intrinsic(types.none)
def add_pair(builder: Any, target: Any, index: Any, first: Any, second: Any) -> None:
    """Add `first` and `second` to the two values of `target` at the flat `index`, in one instruction."""
    pointer = get_element_pointer(builder, _PAIR_TYPE, target, index)
    pair = builder.insert_element(builder.insert_element(_PAIR_TYPE(None), first, INT32(0)), second, INT32(1))
    builder.store(builder.fadd(builder.load(pointer, align=8), pair), pointer, align=8)


@disable_refcounting
@compile_inline
def _partition_rows(rows: LabelArray, bins: ByteArray, left_bins: IndexArray, right_rows: LabelArray) -> int:
    """Move the rows whose bin is in `left_bins` to the front, keeping their order. Return their count."""
    left_count = 0
    for start in range(0, len(rows), 64):
        # Collecting the branches first keeps their chains of loads out of the addresses of the stores.
        count, branch_bits = min(64, len(rows) - start), 0
        for offset in range(count):
            value_bin = np.int64(bins[np.uint32(rows[np.uint64(start + offset)])])
            branch_bits |= ((left_bins[value_bin >> 6] >> (value_bin & 63)) & 1) << offset
        for offset in range(count):
            row = rows[np.uint64(start + offset)]
            rows[np.uint64(left_count)] = right_rows[np.uint64(start + offset - left_count)] = row
            left_count += (branch_bits >> offset) & 1
    for index in range(len(rows) - left_count):
        rows[np.uint64(left_count + index)] = right_rows[index]
    return left_count


@disable_refcounting
@compile_inline
def initialize_node(nodes: IndexArray, node: int, start: int, end: int, depth: int) -> None:
    nodes[node, START], nodes[node, END], nodes[node, DEPTH] = start, end, depth
    nodes[node, FIRST_CHILD] = nodes[node, FEATURE] = nodes[node, LEFT_BIN] = nodes[node, RIGHT_BIN] = 0


@disable_refcounting
@compile_inline
def split_node(
    nodes: IndexArray,
    parent: int,
    first_child: int,
    bins: ByteArray,
    left_bins: IndexArray,
    rows: LabelArray,
    scratch: LabelArray,
) -> None:
    """Partition the `rows` of `parent` by its `left_bins` of `bins` [feature, row], and initialize its two children."""
    start, end, depth = nodes[parent, START], nodes[parent, END], nodes[parent, DEPTH] + 1
    middle = start + _partition_rows(rows[start:end], bins[nodes[parent, FEATURE]], left_bins[parent], scratch)
    nodes[parent, FIRST_CHILD] = first_child
    initialize_node(nodes, first_child, start, middle, depth)
    initialize_node(nodes, first_child + 1, middle, end, depth)


@compile_inline
def compute_min_hessian(min_leaf_hessian: float, node_hessian: float) -> float:
    """Return the smallest hessian of a branch, with a tolerance for rounding."""
    return max(min_leaf_hessian * (1 - 1e-9), 1e-9 * node_hessian)


@disable_refcounting
@compile_inline
def evaluate_feature(
    feature: int,
    is_nominal: bool,
    histogram: FloatArray,
    occupied_bins: IndexArray,
    bin_count: int,
    totals: FloatArray,
    node_score: float,
    noise_variance: float,
    min_hessian: float,
    l2_penalty: float,
    best_gain: float,
    record: IndexArray,
    left_bins: IndexArray,
    scratch: FloatArray,
) -> float:
    """Store the split of `feature` in `record` and `left_bins` if it exceeds `best_gain`. Return the larger gain."""
    penalty = 0.0
    if is_nominal:
        sort_label_bins(histogram, occupied_bins, bin_count, totals, scratch)
        penalty = compute_label_penalty(bin_count, noise_variance)
    score, prefix_count, is_missing_left, is_left_heavier = find_best_prefix(
        histogram, occupied_bins, bin_count, totals, min_hessian, l2_penalty, scratch
    )
    # The penalty leaves a little of the gain, so that it cannot rule out the only possible split.
    gain = max(score - node_score - penalty, 0.01 * (score - node_score))
    if not gain > best_gain:
        return best_gain
    record[FEATURE], record[LEFT_BIN] = feature, occupied_bins[prefix_count - 1]
    record[RIGHT_BIN] = occupied_bins[prefix_count] if prefix_count < bin_count else MISSING_BIN
    set_left_bins(left_bins, occupied_bins, bin_count, prefix_count, is_nominal, is_missing_left, is_left_heavier)
    return gain
