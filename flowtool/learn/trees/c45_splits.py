"""C4.5's choice of a split, with the tolerances and tie-breaking of Weka's J48.

Entropies are in bits and multiplied by the weight of their rows. `classes` and `weights` have an item for each row of
the node, and entries are as in `SortedRows`, with indices into those.
"""

import math
from typing import NamedTuple

import numpy as np

from flowtool.jit.decorators import compile_inline, disable_refcounting
from flowtool.learn.trees.sorted_rows import MIN_VALUE_GAP, RANK_SHIFT
from flowtool.learn.trees.tree import WEKA_EPSILON
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray, Mask

_MAX_MIN_BRANCH_WEIGHT = 25.0
_LOG2_E = 1 / math.log(2)
_LEFT, _INVERSE_PROPORTION = range(2)
"""The lines of `scratch` for a numeric feature, which have a column for each class."""

type Offer = tuple[float, float, float]
"""A column's best split: its gain, its gain ratio, and its threshold or label code. The gain is NaN if it has none."""


def create_entropy_table(max_weight: int) -> FloatArray:
    """Return `w * log2(w)` for each integer weight up to `max_weight`."""
    weights = np.arange(max_weight + 1.0)
    return np.asarray(weights * np.log2(weights.clip(1)))


@disable_refcounting
@compile_inline
def _compute_entropy_term(weight: float, entropy_table: FloatArray) -> float:
    if weight < WEKA_EPSILON:
        return 0.0
    if weight < len(entropy_table) and int(weight) == weight:
        return entropy_table[np.uint64(int(weight))]  # type: ignore[no-any-return]
    return weight * math.log(weight) * _LOG2_E


@compile_inline
def _compute_gain(entropy_reduction: float, known_weight: float, node_weight: float) -> float:
    weighted_gain = entropy_reduction * (known_weight / node_weight)
    return 0.0 if abs(weighted_gain) < WEKA_EPSILON else weighted_gain / known_weight


@disable_refcounting
@compile_inline
def _compute_gain_ratio(
    gain: float, branch_terms: float, known_weight: float, node_weight: float, entropy_table: FloatArray
) -> float:
    """`branch_terms` is the sum of the entropy terms of the branches' weights. Missing values are one more branch."""
    missing_term = _compute_entropy_term(node_weight - known_weight, entropy_table)
    split_entropy = _compute_entropy_term(node_weight, entropy_table) - branch_terms - missing_term
    return 0.0 if abs(split_entropy) < WEKA_EPSILON else gain / (split_entropy / node_weight)


class NumericFeature(NamedTuple):
    """A numeric feature at one node."""

    entries: IndexArray
    """As in `SortedRows`, with indices into `rows`."""
    separating_rank_gap: int
    rows: LabelArray
    values: FloatArray
    """The values of all training rows."""


@disable_refcounting
@compile_inline
def _get_value(feature: NumericFeature, position: int) -> float:
    return feature.values[feature.rows[np.uint32(feature.entries[position])]]  # type: ignore[no-any-return]


@disable_refcounting
@compile_inline
def _add_to_left_class_weight(scratch: FloatArray, row_class: int, weight: float) -> float:
    """Return the increase in the class's squared weight on the left, divided by the class's proportion."""
    column = np.uint32(row_class)
    increase: float = weight * (2 * scratch[_LEFT, column] + weight) * scratch[_INVERSE_PROPORTION, column]
    scratch[_LEFT, column] += weight
    return increase


@disable_refcounting
@compile_inline
def _has_gap_after(feature: NumericFeature, position: int) -> bool:
    """Return whether a threshold may follow the entry at `position`."""
    rank_gap = (feature.entries[np.uint64(position + 1)] >> RANK_SHIFT) - (feature.entries[position] >> RANK_SHIFT)
    if np.uint64(rank_gap - 1) < np.uint64(feature.separating_rank_gap - 1):
        return _get_value(feature, position) + MIN_VALUE_GAP < _get_value(feature, position + 1)
    return rank_gap > 0  # type: ignore[no-any-return]


@disable_refcounting
@compile_inline
def sum_known_weights(
    entries: IndexArray, classes: LabelArray, weights: FloatArray, class_weights: FloatArray
) -> float:
    """Fill `class_weights` for the rows of `entries`, and return their total."""
    for label in range(len(class_weights)):
        class_weights[label] = 0.0
    known_weight = 0.0
    for position in range(len(entries)):
        row = np.uint32(entries[position])
        class_weights[np.uint32(classes[row])] += weights[row]
        known_weight += weights[row]
    return known_weight


@compile_inline
def can_split_numbers(known_weight: float, min_leaf_weight: float) -> bool:
    """Return False if a numeric feature has too little `known_weight` to split a node or any node below it."""
    return known_weight > 2 * min(min_leaf_weight, _MAX_MIN_BRANCH_WEIGHT) - 4 * WEKA_EPSILON


@disable_refcounting
@compile_inline
def _can_exceed_mdl_cost(
    feature: NumericFeature,
    classes: LabelArray,
    weights: FloatArray,
    known_weight: float,
    min_weight: float,
    scratch: FloatArray,
) -> bool:
    """Return False if no threshold reduces the entropy by more than the MDL correction. It takes no logarithms.

    The reduction in nats is at most Pearson's chi-squared statistic, `(square_sum - left²) · known / (left · right)`.
    `square_sum` adds each class's squared weight on the left, divided by the class's proportion.
    """
    margin, square_factor = _compute_bound_margins(scratch.shape[1], len(feature.entries))
    max_ratio = (math.log(len(feature.entries)) - margin) / known_weight
    best_ratio, square_sum, left_weight, candidate_count = 0.0, 0.0, 0.0, 0
    for index in range(len(feature.entries) - 1):
        row = np.uint32(feature.entries[index])
        square_sum += _add_to_left_class_weight(scratch, classes[row], weights[row])
        left_weight += weights[row]
        right_weight = known_weight - left_weight
        is_candidate = _has_gap_after(feature, index) & (min_weight - min(left_weight, right_weight) < WEKA_EPSILON)
        candidate_count += is_candidate
        excess = square_sum * square_factor - left_weight * left_weight
        if is_candidate & (not excess <= best_ratio * left_weight * right_weight):
            best_ratio = excess / (left_weight * right_weight)
            if not best_ratio < max_ratio:
                return True
    return candidate_count > 0 and best_ratio * known_weight + margin > math.log(candidate_count)


@compile_inline
def _compute_bound_margins(class_count: int, row_count: int) -> tuple[float, float]:
    """Return what covers the entropy terms that count as 0, in nats, and a factor that covers `square_sum`'s error."""
    return 1e-4 * (class_count + 1), 1 + 2e-15 * row_count


@disable_refcounting
@compile_inline
def find_numeric_offer(
    feature: NumericFeature,
    classes: LabelArray,
    weights: FloatArray,
    class_weights: FloatArray,
    known_weight: float,
    node_weight: float,
    min_leaf_weight: float,
    uses_mdl_correction: bool,
    entropy_table: FloatArray,
    scratch: FloatArray,
) -> Offer:
    """Find the best threshold. `class_weights` and `known_weight` cover the rows that have a value."""
    class_count, known_count = len(class_weights), len(feature.entries)
    min_weight = 0.1 * known_weight / class_count
    if min_weight - min_leaf_weight < WEKA_EPSILON:
        min_weight = min_leaf_weight
    elif min_weight > _MAX_MIN_BRANCH_WEIGHT:
        min_weight = _MAX_MIN_BRANCH_WEIGHT
    if known_count < 2 or 2 * min_weight - known_count > WEKA_EPSILON:
        return math.nan, 0.0, 0.0
    for label in range(class_count):
        scratch[_LEFT, label] = 0.0
        scratch[_INVERSE_PROPORTION, label] = known_weight / class_weights[label] if class_weights[label] > 0 else 0.0
    if uses_mdl_correction and not _can_exceed_mdl_cost(feature, classes, weights, known_weight, min_weight, scratch):
        return math.nan, 0.0, 0.0
    node_entropy = _compute_entropy_term(known_weight, entropy_table)
    for label in range(class_count):
        scratch[_LEFT, label] = 0.0
        node_entropy -= _compute_entropy_term(class_weights[label], entropy_table)

    margin, square_factor = _compute_bound_margins(class_count, known_count)
    best_gain, best_index, best_left_weight, left_weight, candidate_count = 0.0, 0, 0.0, 0.0, 0
    square_sum, min_ratio = 0.0, -1.0
    for index in range(known_count - 1):
        row = np.uint32(feature.entries[index])
        square_sum += _add_to_left_class_weight(scratch, classes[row], weights[row])
        left_weight += weights[row]
        right_weight = known_weight - left_weight
        if _has_gap_after(feature, index) and min_weight - min(left_weight, right_weight) < WEKA_EPSILON:
            candidate_count += 1
            if square_sum * square_factor - left_weight * left_weight < min_ratio * left_weight * right_weight:
                continue  # the chi-squared statistic shows that it cannot beat `best_gain`
            reduction = node_entropy - _compute_entropy_term(left_weight, entropy_table)
            reduction -= _compute_entropy_term(right_weight, entropy_table)
            for label in range(class_count):
                reduction += _compute_entropy_term(scratch[_LEFT, label], entropy_table)
                reduction += _compute_entropy_term(class_weights[label] - scratch[_LEFT, label], entropy_table)
            if reduction > best_gain * node_weight:
                gain = _compute_gain(reduction, known_weight, node_weight)
                if gain - best_gain > WEKA_EPSILON:
                    best_gain, best_index, best_left_weight = gain, index, left_weight
                    min_ratio = (gain * node_weight / _LOG2_E - margin) / known_weight
    if uses_mdl_correction and candidate_count:
        best_gain -= math.log(candidate_count) * _LOG2_E / node_weight
    if best_gain < WEKA_EPSILON:
        return math.nan, 0.0, 0.0
    low, high = _get_value(feature, best_index), _get_value(feature, best_index + 1)
    midpoint = (low + high) / 2
    branch_terms = _compute_entropy_term(best_left_weight, entropy_table)
    branch_terms += _compute_entropy_term(known_weight - best_left_weight, entropy_table)
    ratio = _compute_gain_ratio(best_gain, branch_terms, known_weight, node_weight, entropy_table)
    return best_gain, ratio, midpoint if low <= midpoint < high else low


@disable_refcounting
@compile_inline
def sum_weights_by_label(
    entries: IndexArray, classes: LabelArray, weights: FloatArray, codes: IndexArray, scratch: FloatArray
) -> int:
    """Fill `codes` with the label codes of `entries`, ascending, and return their count.

    Fill `scratch` [code, class] for those codes, and its last line with their sum.
    """
    code_count, position = 0, 0
    for label in range(scratch.shape[1]):
        scratch[-1, label] = 0.0
    while position < len(entries):
        code = codes[code_count] = entries[position] >> RANK_SHIFT
        code_count += 1
        for label in range(scratch.shape[1]):
            scratch[code, label] = 0.0
        while position < len(entries) and entries[np.uint64(position)] >> RANK_SHIFT == code:
            row = np.uint32(entries[np.uint64(position)])
            scratch[np.uint64(code), np.uint32(classes[row])] += weights[row]
            position += 1
        for label in range(scratch.shape[1]):
            scratch[-1, label] += scratch[code, label]
    return code_count


@disable_refcounting
@compile_inline
def find_nominal_offer(
    codes: IndexArray,
    node_weight: float,
    min_leaf_weight: float,
    is_binary: bool,
    entropy_table: FloatArray,
    scratch: FloatArray,
) -> Offer:
    """Evaluate one branch for each label, or if `is_binary`, find the best split of one label from the rest.

    `scratch` is the result of `sum_weights_by_label` for `codes`.
    """
    class_count, known_weight, node_entropy, large_branch_count = scratch.shape[1], 0.0, 0.0, 0
    for index in range(0 if is_binary else len(codes)):
        branch_weight = 0.0
        for label in range(class_count):
            branch_weight += scratch[codes[index], label]
        large_branch_count += min_leaf_weight - branch_weight < WEKA_EPSILON
    if large_branch_count < 2 and not is_binary:
        return math.nan, 0.0, 0.0
    for label in range(class_count):
        known_weight += scratch[-1, label]
        node_entropy -= _compute_entropy_term(scratch[-1, label], entropy_table)
    node_entropy += _compute_entropy_term(known_weight, entropy_table)

    best_gain, best_ratio, best_code = math.nan, 0.0, 0
    branch_terms, class_terms, large_branch_count = 0.0, 0.0, 0
    for index in range(len(codes)):
        code = codes[index]
        if is_binary:
            branch_terms, class_terms, large_branch_count = 0.0, 0.0, 0
        for side in range(1 + is_binary):
            branch_weight = 0.0
            for label in range(class_count):
                weight = scratch[-1, label] - scratch[code, label] if side else scratch[code, label]
                branch_weight += weight
                class_terms += _compute_entropy_term(weight, entropy_table)
            branch_terms += _compute_entropy_term(branch_weight, entropy_table)
            large_branch_count += min_leaf_weight - branch_weight < WEKA_EPSILON
        if large_branch_count >= 2 and (is_binary or index == len(codes) - 1):
            gain = _compute_gain(node_entropy - branch_terms + class_terms, known_weight, node_weight)
            ratio = _compute_gain_ratio(gain, branch_terms, known_weight, node_weight, entropy_table)
            if math.isnan(best_gain) or ratio - best_ratio > WEKA_EPSILON:
                best_gain, best_ratio, best_code = gain, ratio, code
    return best_gain, best_ratio, float(best_code)


@disable_refcounting
@compile_inline
def select_offer(offers: FloatArray, is_averaged: Mask, uses_gain_ratio: bool) -> int:
    """Return the feature with the best ratio among those of at least average gain, or with the best gain, or -1."""
    gain_sum, averaged_count = 0.0, 0
    for feature in range(len(offers)):
        if is_averaged[feature] and not math.isnan(offers[feature, 0]):
            gain_sum += offers[feature, 0]
            averaged_count += 1
    # Without an offer to average, `min_gain` is NaN and no offer passes.
    min_gain = gain_sum / averaged_count - 1e-3 if uses_gain_ratio else 0.0
    best_feature, best_score = -1, 0.0
    for feature in range(len(offers)):
        score = offers[feature, int(uses_gain_ratio)]
        if offers[feature, 0] >= min_gain and score - best_score > WEKA_EPSILON:
            best_feature, best_score = feature, score
    return best_feature
