"""The kernel that grows a tree of one output best-first on binned features, for gradient boosting."""

import numpy as np

from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.simd_float32 import prefetch_element
from flowtool.learn.trees.binning import BIN_COUNT, MISSING_BIN, SparseBins
from flowtool.learn.trees.histogram_nodes import (
    DEPTH,
    END,
    HISTOGRAM,
    MIN_RELATIVE_GAIN,
    PADDED_BIN_COUNT,
    START,
    add_pair,
    compute_min_hessian,
    evaluate_feature,
    initialize_node,
    split_node,
)
from flowtool.utils.typing import ByteArray, FloatArray, IndexArray, LabelArray, Mask

_PREFETCH_DISTANCE = 16


@disable_refcounting
@compile_inline
def _add_dense_rows(
    histograms: FloatArray, bin_words: IndexArray, rows: LabelArray, row_statistics: FloatArray
) -> None:
    """Add `rows` to `histograms` [feature, bin, 2]."""
    for index in range(len(rows)):
        later_row = np.int64(rows[np.uint64(min(index + _PREFETCH_DISTANCE, len(rows) - 1))])
        prefetch_element(row_statistics, 2 * later_row)
        prefetch_element(bin_words, bin_words.shape[1] * later_row)
        row = np.uint32(rows[index])
        hessian, gradient = row_statistics[row, 0], row_statistics[row, 1]
        # One load gives eight bins, so no address has to wait for a load that follows a store.
        for word_index in range(bin_words.shape[1]):
            word = bin_words[row, word_index]
            for byte in range(8):
                feature = 8 * word_index + byte
                if feature < len(histograms):
                    value_bin = (word >> (8 * byte)) & 255
                    add_pair(histograms, 2 * (feature * PADDED_BIN_COUNT + value_bin), hessian, gradient)


@disable_refcounting
@compile_inline
def _add_sparse_rows(
    histograms: FloatArray, sparse_bins: SparseBins, rows: LabelArray, row_statistics: FloatArray
) -> None:
    """Fill the zeroed `histograms` from `rows`. A default bin gets what the other bins leave of the totals."""
    default_bins, row_offsets, entries = sparse_bins
    total_hessian, total_gradient = 0.0, 0.0
    for index in range(len(rows)):
        later_row = np.int64(rows[np.uint64(min(index + _PREFETCH_DISTANCE, len(rows) - 1))])
        prefetch_element(row_statistics, 2 * later_row)
        prefetch_element(row_offsets, later_row)
        next_row = np.uint32(rows[np.uint64(min(index + _PREFETCH_DISTANCE // 2, len(rows) - 1))])
        prefetch_element(entries, row_offsets[next_row])
        prefetch_element(entries, row_offsets[next_row + np.uint32(1)])
        row = np.uint32(rows[index])
        hessian, gradient = row_statistics[row, 0], row_statistics[row, 1]
        total_hessian, total_gradient = total_hessian + hessian, total_gradient + gradient
        for position in range(np.uint64(row_offsets[row]), np.uint64(row_offsets[row + np.uint32(1)])):
            entry = np.int64(entries[position])
            add_pair(histograms, 2 * (entry + entry // BIN_COUNT * (PADDED_BIN_COUNT - BIN_COUNT)), hessian, gradient)
    for feature in range(len(histograms)):
        hessian, gradient = total_hessian, total_gradient
        for value_bin in range(BIN_COUNT):
            hessian, gradient = (
                hessian - histograms[feature, value_bin, 0],
                gradient - histograms[feature, value_bin, 1],
            )
        add_pair(histograms, 2 * (feature * PADDED_BIN_COUNT + default_bins[feature]), hessian, gradient)


@compile_kernel
def grow_best_first(
    bins: ByteArray,
    bin_words: IndexArray,
    sparse_bins: SparseBins,
    is_nominal: Mask,
    row_statistics: FloatArray,
    max_depth: int,
    min_leaf_row_count: int,
    l2_penalty: float,
    histograms: FloatArray,
    rows: LabelArray,
    nodes: IndexArray,
    node_totals: FloatArray,
    left_bins: IndexArray,
    cancellation_flag: IndexArray,
) -> int:
    """Fill `nodes`, `node_totals` and `left_bins`, group `rows` by leaf, and return the node count.

    `row_statistics` is [row, (hessian, gradient)], and `histograms` is [leaf, feature, bin, statistic]. The larger
    child's histograms are the parent's minus the smaller child's.
    """
    open_nodes, gains = np.empty(len(nodes), np.int64), np.empty(len(nodes))
    right_rows, occupied_bins, scratch = (
        np.empty(len(rows), np.int32),
        np.empty(BIN_COUNT, np.int64),
        np.empty(BIN_COUNT),
    )
    initialize_node(nodes, np.int64(0), np.int64(0), len(rows), np.int64(0))  # type: ignore[arg-type]
    nodes[0, HISTOGRAM] = 0
    first_new_node, node_count, open_count, noise_variance = 0, 1, 0, 0.0
    parent, smaller_child = 0, 0
    while not cancellation_flag[0]:
        smaller_histograms = histograms[nodes[smaller_child, HISTOGRAM]]
        smaller_rows = rows[nodes[smaller_child, START] : nodes[smaller_child, END]]
        for feature in range(len(bins)):
            for value_bin in range(BIN_COUNT):
                smaller_histograms[feature, value_bin, 0] = smaller_histograms[feature, value_bin, 1] = 0.0
        if len(sparse_bins.row_offsets):
            _add_sparse_rows(smaller_histograms, sparse_bins, smaller_rows, row_statistics)
        else:
            _add_dense_rows(smaller_histograms, bin_words, smaller_rows, row_statistics)
        if first_new_node:
            larger_histograms = histograms[nodes[parent, HISTOGRAM]]
            for feature in range(len(bins)):
                for value_bin in range(BIN_COUNT):
                    larger_histograms[feature, value_bin, 0] -= smaller_histograms[feature, value_bin, 0]
                    larger_histograms[feature, value_bin, 1] -= smaller_histograms[feature, value_bin, 1]

        for node in range(first_new_node, node_count):
            row_count, totals = nodes[node, END] - nodes[node, START], node_totals[node]
            node_histograms = histograms[nodes[node, HISTOGRAM]]
            totals[0] = totals[1] = 0.0
            for value_bin in range(BIN_COUNT if len(bins) else 0):
                add_pair(totals, 0, node_histograms[0, value_bin, 0], node_histograms[0, value_bin, 1])
            if not node:
                square_sum = 0.0
                for index in range(len(rows)):
                    hessian, gradient = (
                        row_statistics[np.uint32(rows[index]), 0],
                        row_statistics[np.uint32(rows[index]), 1],
                    )
                    square_sum += gradient * gradient
                    if not len(bins):
                        add_pair(totals, 0, hessian, gradient)
                noise_variance = square_sum / totals[0]
            # As in LightGBM, the number of rows in a branch is estimated from its share of the hessians.
            min_hessian = compute_min_hessian((min_leaf_row_count - 0.5) * totals[0] / max(1, row_count), totals[0])
            if nodes[node, DEPTH] >= max_depth or row_count < 2 or totals[0] < 2 * min_hessian:
                continue
            node_score = totals[1] * totals[1] / (totals[0] + l2_penalty)
            gains[node] = min_gain = MIN_RELATIVE_GAIN * node_score
            for feature in range(len(bins)):
                histogram, bin_count = node_histograms[feature], 0
                for value_bin in range(MISSING_BIN):
                    occupied_bins[bin_count] = value_bin
                    bin_count += histogram[value_bin, 0] > 1e-10 * totals[0]
                gains[node] = evaluate_feature(
                    feature,
                    is_nominal[feature],
                    histogram,
                    occupied_bins,
                    bin_count,
                    totals,
                    node_score,
                    noise_variance,
                    min_hessian,
                    l2_penalty,
                    gains[node],
                    nodes[node],
                    left_bins[node],
                    scratch,
                )
            if gains[node] > min_gain:
                open_nodes[open_count] = node
                open_count += 1

        if not open_count or node_count + 2 > len(nodes):
            break
        open_count -= 1
        parent = open_nodes[open_count]
        for index in range(open_count):
            if gains[open_nodes[index]] > gains[parent]:
                parent, open_nodes[index] = open_nodes[index], parent
        first_new_node, node_count = node_count, node_count + 2
        split_node(nodes, parent, first_new_node, bins, left_bins, rows, right_rows)
        middle = nodes[first_new_node, END]
        smaller_child = first_new_node + (nodes[parent, END] - middle < middle - nodes[parent, START])
        nodes[first_new_node, HISTOGRAM] = nodes[first_new_node + 1, HISTOGRAM] = nodes[parent, HISTOGRAM]
        nodes[smaller_child, HISTOGRAM] = node_count // 2
    return node_count
