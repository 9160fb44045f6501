"""The search for a split in one feature's histogram.

A histogram is [bin, statistic]. Statistic 0 sums the rows' hessians, and the others sum each output's gradients. A
split maximizes the sum of gradient² / hessian over its branches. With row weights as hessians, that is the Gini
criterion for classes and the squared error for numbers.
"""

import numpy as np

from flowtool.jit.decorators import compile_inline, disable_refcounting
from flowtool.learn.trees.binning import MISSING_BIN, OTHER_LABELS_BIN
from flowtool.utils.typing import FloatArray, IndexArray

_FREE_LABEL_COUNT = 6
_CHANCE_GAIN_PER_LABEL = 0.64
"""The best partition of k labels gains about 2/π × k times the noise variance by chance alone."""


@disable_refcounting
@compile_inline
def sort_label_bins(
    histogram: FloatArray, occupied_bins: IndexArray, bin_count: int, totals: FloatArray, keys: FloatArray
) -> None:
    """Order the first `bin_count` of `occupied_bins` by mean gradient, so that the best label set is a prefix.

    With several outputs, the one with the largest total decides.
    """
    output = 1
    for statistic in range(2, len(totals)):
        if totals[statistic] > totals[output]:
            output = statistic
    for index in range(bin_count):
        label_bin = occupied_bins[index]
        key = histogram[label_bin, output] / histogram[label_bin, 0]
        while index > 0 and keys[index - 1] > key:
            keys[index], occupied_bins[index] = keys[index - 1], occupied_bins[index - 1]
            index -= 1
        keys[index], occupied_bins[index] = key, label_bin


@compile_inline
def compute_label_penalty(label_count: int, noise_variance: float) -> float:
    """Return the gain to subtract from a split of many labels, which would otherwise win by overfitting."""
    return _CHANCE_GAIN_PER_LABEL * max(0, label_count - _FREE_LABEL_COUNT) * noise_variance


@disable_refcounting
@compile_inline
def find_best_prefix(
    histogram: FloatArray,
    occupied_bins: IndexArray,
    bin_count: int,
    totals: FloatArray,
    min_hessian: float,
    l2_penalty: float,
    left: FloatArray,
) -> tuple[float, int, bool, bool]:
    """Find how many of the first `bin_count` of `occupied_bins` to send left.

    Return the score, that count, whether missing values go left, and whether the left side is the heavier.
    """
    has_missing = histogram[MISSING_BIN, 0] > 1e-9 * totals[0]
    best_score, best_choice = -1.0, 0
    for is_missing_left in range(1 + has_missing):
        for statistic in range(len(totals)):
            left[statistic] = histogram[MISSING_BIN, statistic] if is_missing_left else 0.0
        left_hessian, first_gradient = left[0], left[1]
        for index in range(bin_count):
            value_bin = np.uint64(occupied_bins[index])
            left_hessian += histogram[value_bin, 0]
            right_hessian = totals[0] - left_hessian
            if right_hessian < min_hessian:
                break
            first_gradient += histogram[value_bin, 1]  # in a register, since most trees have only this output
            left_square = first_gradient * first_gradient
            right_square = (totals[1] - first_gradient) * (totals[1] - first_gradient)
            for statistic in range(2, len(totals)):
                gradient = left[statistic] + histogram[value_bin, statistic]
                left[statistic] = gradient
                left_square += gradient * gradient
                right_square += (totals[statistic] - gradient) * (totals[statistic] - gradient)
            score = left_square / (left_hessian + l2_penalty) + right_square / (right_hessian + l2_penalty)
            score = score if left_hessian >= min_hessian else -1.0
            # One integer holds the choice, so that the update needs no unpredictable branch.
            choice = 4 * (index + 1) + 2 * is_missing_left + (left_hessian > right_hessian)
            best_choice ^= (best_choice ^ choice) & -np.int64(score > best_score)
            best_score = score if score > best_score else best_score
    is_left_heavier = best_choice & 1 > 0
    # If no training value was missing, a missing value takes the heavier branch.
    return best_score, best_choice >> 2, best_choice & 2 > 0 if has_missing else is_left_heavier, is_left_heavier


@disable_refcounting
@compile_inline
def set_left_bins(
    left_bins: IndexArray,
    occupied_bins: IndexArray,
    bin_count: int,
    prefix_count: int,
    is_nominal: bool,
    is_missing_left: bool,
    is_left_heavier: bool,
) -> None:
    """Store the bins that go left in the 256-bit set `left_bins`."""
    last_bin = -1
    if not is_nominal:
        last_bin = occupied_bins[prefix_count - 1] if prefix_count < bin_count else OTHER_LABELS_BIN
    for word in range(4):
        bit_count = last_bin + 1 - 64 * word
        left_bins[word] = -1 if bit_count >= 64 else (1 << max(bit_count, 0)) - 1
    if is_nominal:
        # The label set is the lighter side, so that a label which the node has not seen follows the majority.
        is_swapped = is_left_heavier and prefix_count < bin_count
        for index in range(bin_count):
            if occupied_bins[index] == OTHER_LABELS_BIN:
                is_swapped = index < prefix_count
        for index in range(bin_count):
            if (index < prefix_count) != is_swapped:
                left_bins[occupied_bins[index] >> 6] |= 1 << (occupied_bins[index] & 63)
        is_missing_left = is_missing_left != is_swapped
    if is_missing_left:
        left_bins[MISSING_BIN >> 6] |= 1 << (MISSING_BIN & 63)
