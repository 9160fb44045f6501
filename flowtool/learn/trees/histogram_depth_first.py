"""The kernel that grows a tree depth-first on binned features, for forests and regression trees."""

import numpy as np

from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.intrinsics import count_trailing_zeros
from flowtool.jit.simd_float32 import prefetch_element
from flowtool.jit.unaligned_access import mask_equal_bytes
from flowtool.learn.trees.binning import BIN_COUNT, MISSING_BIN
from flowtool.learn.trees.histogram_nodes import (
    DEPTH,
    END,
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

_BATCH_SIZE = 4
"""The number of features whose histograms one pass over the rows fills. Their additions are independent."""


@disable_refcounting
@compile_inline
def _fill_totals(
    rows: LabelArray, row_outputs: LabelArray, row_statistics: FloatArray, row_bins: ByteArray, totals: FloatArray
) -> float:
    """Sum the statistics of `rows` into `totals`, and prefetch their bins. Return the sum of gradient² / hessian."""
    hessian_sum, gradient_sum, square_sum = 0.0, 0.0, 0.0
    for statistic in range(len(totals)):
        totals[statistic] = 0.0
    for index in range(len(rows)):
        row = np.uint32(rows[index])
        hessian, gradient = row_statistics[row, 0], row_statistics[row, 1]
        prefetch_element(row_bins, rows[index] * row_bins.shape[1])
        hessian_sum += hessian
        gradient_sum += gradient
        square_sum += gradient * gradient / hessian
        if len(totals) > 2:
            totals[np.uint32(1 + row_outputs[row])] += gradient
    totals[0] = hessian_sum
    if len(totals) == 2:
        totals[1] = gradient_sum
    return square_sum


@disable_refcounting
@compile_inline
def _gather_bins(rows: LabelArray, row_bins: ByteArray, features: IndexArray, bin_words: LabelArray) -> None:
    """Set the four bytes of `bin_words[i]` to the bins of `rows[i]` in the first four `features`."""
    a, b, c, d = np.uint64(features[0]), np.uint64(features[1]), np.uint64(features[2]), np.uint64(features[3])
    for index in range(len(rows)):
        bins = row_bins[np.uint32(rows[index])]
        bin_words[index] = bins[a] | bins[b] << 8 | bins[c] << 16 | bins[d] << 24


@disable_refcounting
@compile_inline
def _fill_histograms(
    rows: LabelArray,
    row_outputs: LabelArray,
    row_statistics: FloatArray,
    bin_words: LabelArray,
    histograms: FloatArray,
    is_occupied: ByteArray,
) -> None:
    """Add `rows` to `histograms[slot]` and flag their bins in `is_occupied`, for each byte of `bin_words`."""
    next_word = bin_words[0]
    for index in range(len(rows)):
        # Loads may wait for the addresses of all earlier stores, so those are loaded one row ahead.
        word, next_word, row = next_word, bin_words[index + 1], np.uint32(rows[index])
        hessian, gradient = row_statistics[row, 0], row_statistics[row, 1]
        if histograms.shape[2] == 2:
            for slot in range(_BATCH_SIZE):
                value_bin = word >> 8 * slot & 255
                add_pair(histograms, 2 * (slot * PADDED_BIN_COUNT + value_bin), hessian, gradient)
                is_occupied[slot * BIN_COUNT + value_bin] = 1
        else:
            statistic = np.uint32(1 + row_outputs[row])
            for slot in range(_BATCH_SIZE):
                value_bin = word >> 8 * slot & 255
                histograms[slot, value_bin, 0] += hessian
                histograms[slot, value_bin, statistic] += gradient
                is_occupied[slot * BIN_COUNT + value_bin] = 1


@disable_refcounting
@compile_inline
def _list_occupied_bins(is_occupied: ByteArray, slot: int, occupied_bins: IndexArray) -> int:
    """Fill `occupied_bins` with the slot's bins, in ascending order. Return their count without the missing bin."""
    bin_count = 0
    for first_bin in range(0, BIN_COUNT, 64):
        bits = mask_equal_bytes(is_occupied, slot * BIN_COUNT + first_bin, 1)
        while bits:
            occupied_bins[np.uint64(bin_count)] = first_bin + count_trailing_zeros(bits)
            bin_count += 1
            bits &= bits - np.uint64(1)
    return bin_count - is_occupied[slot * BIN_COUNT + MISSING_BIN]  # type: ignore[no-any-return]


@disable_refcounting
@compile_inline
def _clear_histogram(histogram: FloatArray, occupied_bins: IndexArray, bin_count: int) -> None:
    occupied_bins[bin_count] = MISSING_BIN
    for index in range(bin_count + 1):
        value_bin = np.uint64(occupied_bins[index])
        histogram[value_bin, 0] = histogram[value_bin, 1] = 0.0
    for statistic in range(2, histogram.shape[1]):
        for index in range(bin_count + 1):
            histogram[np.uint64(occupied_bins[index]), statistic] = 0.0


@compile_kernel
def grow_depth_first(
    row_bins: ByteArray,
    is_nominal: Mask,
    row_outputs: LabelArray,
    row_statistics: FloatArray,
    sampled_feature_count: int,
    random_state: int,
    max_depth: int,
    min_leaf_hessian: float,
    rows: LabelArray,
    nodes: IndexArray,
    node_totals: FloatArray,
    left_bins: IndexArray,
    cancellation_flag: IndexArray,
) -> int:
    """Fill `nodes`, `node_totals` and `left_bins`, group `rows` by leaf, and return the node count.

    `row_statistics` is [row, (hessian, gradient)], and `row_outputs` names the output that each gradient belongs to.
    Each node tries `sampled_feature_count` random features, and then further ones until one gives a split.
    """
    feature_count, statistic_count = len(is_nominal), node_totals.shape[1]
    features = np.zeros(feature_count + _BATCH_SIZE, np.int64)  # feature 0 pads the last batch
    for feature in range(feature_count):
        features[feature] = feature
    histograms = np.zeros((_BATCH_SIZE, PADDED_BIN_COUNT, statistic_count))
    is_occupied, occupied_bins = np.zeros(_BATCH_SIZE * BIN_COUNT, np.uint8), np.empty(BIN_COUNT, np.int64)
    scratch, right_rows = np.empty(max(BIN_COUNT, statistic_count)), np.empty(len(rows), np.int32)
    open_nodes, bin_words = np.empty(len(nodes), np.int64), np.zeros(len(rows) + 1, np.int32)
    initialize_node(nodes, np.int64(0), np.int64(0), len(rows), np.int64(0))  # type: ignore[arg-type]
    open_nodes[0], open_count, node_count = 0, 1, 1
    while open_count and not cancellation_flag[0]:
        open_count -= 1
        node = open_nodes[open_count]
        node_rows, totals = rows[nodes[node, START] : nodes[node, END]], node_totals[node]
        square_sum, node_score = _fill_totals(node_rows, row_outputs, row_statistics, row_bins, totals), 0.0
        for statistic in range(1, statistic_count):
            node_score += totals[statistic] * totals[statistic] / totals[0]
        min_hessian, is_pure = (
            compute_min_hessian(min_leaf_hessian, totals[0]),
            square_sum - node_score <= 1e-12 * square_sum,
        )
        if is_pure or nodes[node, DEPTH] >= max_depth or len(node_rows) < 2 or totals[0] < 2 * min_hessian:
            continue
        noise_variance = (square_sum - node_score) / len(node_rows)
        best_gain = min_gain = MIN_RELATIVE_GAIN * node_score
        for first in range(0, feature_count, _BATCH_SIZE):
            if first >= sampled_feature_count and best_gain > min_gain:
                break
            for draw in range(
                first, min(first + _BATCH_SIZE, feature_count) if sampled_feature_count < feature_count else 0
            ):
                random_state = random_state * 6364136223846793005 + 1442695040888963407
                other = draw + (((random_state >> 33) & 0x7FFFFFFF) * (feature_count - draw) >> 31)
                features[draw], features[other] = features[other], features[draw]
            _gather_bins(node_rows, row_bins, features[first:], bin_words)
            _fill_histograms(node_rows, row_outputs, row_statistics, bin_words, histograms, is_occupied)
            for slot in range(_BATCH_SIZE):
                draw, bin_count = first + slot, _list_occupied_bins(is_occupied, slot, occupied_bins)
                if draw < feature_count and (draw < sampled_feature_count or not best_gain > min_gain):
                    best_gain = evaluate_feature(
                        features[draw],
                        is_nominal[features[draw]],
                        histograms[slot],
                        occupied_bins,
                        bin_count,
                        totals,
                        node_score,
                        noise_variance,
                        min_hessian,
                        0.0,
                        best_gain,
                        nodes[node],
                        left_bins[node],
                        scratch,
                    )
                _clear_histogram(histograms[slot], occupied_bins, bin_count)
            for index in range(_BATCH_SIZE * BIN_COUNT):
                is_occupied[index] = 0
        if best_gain > min_gain:
            split_node(nodes, node, node_count, row_bins.T, left_bins, rows, right_rows)
            open_nodes[open_count], open_nodes[open_count + 1] = node_count, node_count + 1
            open_count, node_count = open_count + 2, node_count + 2
    return node_count
