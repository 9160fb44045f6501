"""The prediction kernel of all trees."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.learn.trees.tree import ALL_BRANCHES, LABEL_SET_SPLIT, LEAF, MASK_LABEL_COUNT, THRESHOLD_SPLIT, Tree
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback, map_parallel, split_range
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_CHUNK_ROW_COUNT = 16_384
_BATCH_ROW_COUNT = 64
_MAX_NODE_VISITS_PER_CALL = 2**23


def sum_tree_predictions(trees: Sequence[Tree], values: FloatArray, progress_callback: ProgressCallback) -> FloatArray:
    """Return [row, output]: the sum of the predictions of `trees` for the feature `values` [feature, row]."""
    sums = np.zeros((values.shape[1], trees[0].values.shape[1]))
    check_cancellation = make_cancellation_only_callback(progress_callback)

    def predict_chunk(rows: slice) -> None:
        chunk_values = values[:, rows].T.copy()
        for tree in trees:
            start = 0
            while start < len(chunk_values):
                check_cancellation()
                start = _add_predictions(
                    tree.split_kinds,
                    tree.features,
                    tree.thresholds,
                    tree.missing_branches,
                    tree.child_offsets,
                    tree.label_offsets,
                    tree.label_codes,
                    tree.label_masks,
                    tree.weights,
                    tree.values,
                    chunk_values,
                    start,
                    sums[rows],
                )

    map_parallel(predict_chunk, split_range(len(sums), _CHUNK_ROW_COUNT), progress_callback)
    return sums


@disable_refcounting
@compile_inline
def _descend_in_lockstep(
    split_kinds: NDArray[np.int8],
    features: LabelArray,
    thresholds: FloatArray,
    missing_branches: NDArray[np.int8],
    child_offsets: LabelArray,
    label_masks: IndexArray,
    row_values: FloatArray,
    nodes: IndexArray,
    active_rows: IndexArray,
) -> int:
    """Move each row down to the first node that is a leaf or a special case, in `nodes`. Return the steps taken.

    All rows take one step at a time without a conditional jump, so that their memory accesses overlap. The special
    cases are a missing value without a branch of its own, a multiway split, and a label set without a mask.
    """
    active_count, step_count = len(row_values) if split_kinds[0] != LEAF else 0, 0
    for row in range(len(row_values)):
        nodes[row], active_rows[row] = 0, row
    while active_count:
        step_count += active_count
        remaining_count = 0
        for index in range(active_count):
            row = np.uint64(active_rows[index])  # type: ignore[assignment]
            node = np.uint64(nodes[row])
            value, label_mask = row_values[row, np.uint32(features[node])], label_masks[node]
            is_threshold = split_kinds[node] == THRESHOLD_SPLIT
            clamped_value = np.fmax(0.0, np.fmin(value, float(MASK_LABEL_COUNT)))
            is_in_set = (label_mask >> int(clamped_value)) & 1
            branch = (is_threshold & (value > thresholds[node])) | ((1 - is_threshold) & (1 - is_in_set))
            missing_branch, is_known = np.int64(missing_branches[node]), value == value
            branch = missing_branch + is_known * (branch - missing_branch)
            is_ordinary = (branch >= 0) & (is_threshold | (label_mask != 0))
            child = np.int64(node) + is_ordinary * (child_offsets[node] + branch - np.int64(node))
            nodes[row], active_rows[np.uint64(remaining_count)] = child, row
            remaining_count += is_ordinary & (split_kinds[np.uint64(child)] != LEAF)
        active_count = remaining_count
    return step_count


@compile_kernel
def _add_predictions(
    split_kinds: NDArray[np.int8],
    features: LabelArray,
    thresholds: FloatArray,
    missing_branches: NDArray[np.int8],
    child_offsets: LabelArray,
    label_offsets: LabelArray,
    label_codes: LabelArray,
    label_masks: IndexArray,
    weights: FloatArray,
    node_values: FloatArray,
    row_values: FloatArray,
    start: int,
    sums: FloatArray,
) -> int:
    """Add the predictions for the rows from `start` to `sums`. Return the row at which to resume.

    A row visits each node at most once, so the stack of pending branches never exceeds the node count.
    """
    pending_nodes, pending_fractions = np.empty(len(weights), np.int64), np.empty(len(weights))
    batch_nodes, active_rows = np.empty(_BATCH_ROW_COUNT, np.int64), np.empty(_BATCH_ROW_COUNT, np.int64)
    visit_count = 0
    for row in range(start, len(row_values)):
        if (row - start) % _BATCH_ROW_COUNT == 0:
            if visit_count > _MAX_NODE_VISITS_PER_CALL:
                return row
            batch = row_values[row : row + _BATCH_ROW_COUNT]
            visit_count += _descend_in_lockstep(
                split_kinds,
                features,
                thresholds,
                missing_branches,
                child_offsets,
                label_masks,
                batch,
                batch_nodes,
                active_rows,
            )
        node, fraction, pending_count = batch_nodes[(row - start) % _BATCH_ROW_COUNT], 1.0, 0
        while True:
            visit_count += 1
            kind = split_kinds[node]
            if kind == LEAF:
                for output in range(sums.shape[1]):
                    sums[row, output] += fraction * node_values[node, output]
            else:
                value, first_child = row_values[row, features[node]], child_offsets[node]
                branch = int(missing_branches[node])
                if value == value:
                    if kind == THRESHOLD_SPLIT:
                        branch = int(value > thresholds[node])
                    elif kind == LABEL_SET_SPLIT:
                        branch = 1
                        for index in range(label_offsets[node], label_offsets[node + 1]):
                            branch &= int(label_codes[index] != value)
                    elif 0 <= value < child_offsets[node + 1] - first_child:
                        branch = int(value)
                if branch >= 0:
                    node = first_child + branch
                    continue
                for child in range(child_offsets[node + 1] - 1, first_child - 1, -1):
                    if branch == ALL_BRANCHES and weights[child] > 0:
                        pending_nodes[pending_count] = child
                        pending_fractions[pending_count] = fraction * (weights[child] / weights[node])
                        pending_count += 1
            if pending_count == 0:
                break
            pending_count -= 1
            node, fraction = pending_nodes[pending_count], pending_fractions[pending_count]
    return len(row_values)
