"""Fit the transforms of numeric columns with three or more values, vectorized over the columns.

A transform is a standardized blend of two parts. The linear part keeps the gaps between values, and becomes
logarithmic beyond the core range. The rank part spreads out skewed and tied values.
"""

from collections.abc import Sequence

import numpy as np

from flowtool.model.encoding.transforms import MAX_TAIL_EXCESS, MIN_SCALE, NumericTransform
from flowtool.utils.typing import FloatArray, IndexArray

_TAIL_FRACTION = 0.01
_MIN_TAIL_ROW_COUNT = 2
_MAX_TAIL_FRACTION = 0.2
_KNOT_LEVELS = np.arange(1, 16) / 16
_MAX_RANK_FRACTION = 0.8
_TAIL_VARIANCE_RANGE = 0.05, 0.12  # a Gaussian column has 0.04 of its variance beyond the core range
_MODE_FRACTION_RANGE = 0.05, 0.15
_MIN_SENTINEL_GAP = 5
_LEVEL_TOLERANCE = 1e-9
_MAX_NORMALIZED_VALUE = 1e100  # sums of squares stay finite


def fit_numeric_transforms(
    values: FloatArray,
    weights: FloatArray,
    ranges: Sequence[tuple[float, float]],
    min_rank_fraction: float,
    *,
    rank_ties: bool,
) -> tuple[list[NumericTransform], FloatArray]:
    """Return each column's transform, which has mean 0 and variance 1, and the proportion of its most frequent value.

    `values` and `weights` have shape (columns, rows), and NaN is a missing value. `ranges` holds each column's
    minimum and maximum in the whole table. Heavy tails, and with `rank_ties` frequent ties, raise the rank fraction.
    """
    is_present = ~np.isnan(values)
    values = np.where(is_present, values, np.fmax.reduce(values, axis=1, keepdims=True))
    order = values.argsort(axis=1, kind="stable")
    values, weights = _take_along_rows(values, order), _take_along_rows(weights * is_present, order)
    total_weights = weights.sum(axis=1, keepdims=True)
    row_counts = np.maximum(total_weights, is_present.sum(axis=1, keepdims=True))
    proportions = weights / total_weights
    cumulative = proportions.cumsum(axis=1)
    # The proportions of the rows below each value, and up to and including it.
    is_step = values[:, 1:] != values[:, :-1]
    below, through = np.zeros(values.shape), np.ones(values.shape)
    below[:, 1:] = np.maximum.accumulate(cumulative[:, :-1] * is_step, axis=1)
    through[:, :-1] = np.minimum.accumulate(np.where(is_step, cumulative[:, :-1], 1)[:, ::-1], axis=1)[:, ::-1]
    mode_fractions = (through - below).max(axis=1, keepdims=True)

    low_indices, high_indices = _find_tail_quantile_indices(values, cumulative, row_counts)
    quantile_indices = _find_quantile_indices(cumulative, _KNOT_LEVELS).clip(low_indices, high_indices)
    quantile_indices = np.hstack([low_indices, quantile_indices, high_indices])
    quantiles = _take_along_rows(values, quantile_indices)
    midranks = (_take_along_rows(below, quantile_indices) + _take_along_rows(through, quantile_indices)) / 2
    low, high = quantiles[:, :1], quantiles[:, -1:]
    with np.errstate(over="ignore"):
        normalized = (values - low) / (high - low)
    core_deviations = _compute_weighted_mean_and_std(normalized.clip(0, 1), proportions)[1]
    full_deviations = _compute_weighted_mean_and_std(
        normalized.clip(-_MAX_NORMALIZED_VALUE, _MAX_NORMALIZED_VALUE), proportions
    )[1]
    tail_variances = 1 - (core_deviations / full_deviations) ** 2
    # 0 if the column is continuous and light-tailed; 1 if it is heavy-tailed or has many ties.
    irregularities = np.maximum(
        np.interp(tail_variances, _TAIL_VARIANCE_RANGE, (0, 1)),
        np.interp(mode_fractions - 1 / row_counts, _MODE_FRACTION_RANGE, (0, 1)) * rank_ties,
    )
    rank_fractions = min_rank_fraction + irregularities * (_MAX_RANK_FRACTION - min_rank_fraction)

    with np.errstate(over="ignore"):
        linear = (normalized / core_deviations).clip(-MAX_TAIL_EXCESS, MAX_TAIL_EXCESS)
    clipped = linear.clip(-1, 1 / core_deviations + 1)
    linear = clipped + np.copysign(np.log1p(np.abs(linear - clipped)), linear)
    ranks = np.array(list(map(np.interp, values, quantiles, midranks, strict=True)))
    linear_factors = (1 - rank_fractions) / _compute_weighted_mean_and_std(linear, proportions)[1]
    rank_factors = rank_fractions / _compute_weighted_mean_and_std(ranks, proportions)[1]
    means, deviations = _compute_weighted_mean_and_std(linear_factors * linear + rank_factors * ranks, proportions)

    tail_scales = np.maximum(core_deviations * (high - low), MIN_SCALE)
    knots = np.hstack([low - tail_scales, quantiles, high + tail_scales])
    knot_ranks = np.pad(midranks, ((0, 0), (1, 1)), "edge")
    outputs = (linear_factors * ((knots - low) / tail_scales) + rank_factors * knot_ranks - means) / deviations
    is_distinct = np.diff(outputs, prepend=-np.inf) > 0
    scalars = np.hstack([tail_scales, linear_factors / deviations, rank_fractions]).tolist()
    transforms = [
        NumericTransform(
            tuple(knots[j, is_distinct[j]].tolist()),
            tuple(outputs[j, is_distinct[j]].tolist()),
            tail_scale,
            tail_slope,
            *ranges[j],
            rank_fraction,
        )
        for j, (tail_scale, tail_slope, rank_fraction) in enumerate(scalars)
    ]
    return transforms, mode_fractions[:, 0]


def _find_tail_quantile_indices(
    values: FloatArray, cumulative: FloatArray, row_counts: FloatArray
) -> tuple[IndexArray, IndexArray]:
    """Return the indices of the tail quantiles in the sorted `values`.

    A sentinel such as 999999, an extreme value far from all others, is outside the range even if it is frequent.
    """
    tail_fractions = (_MIN_TAIL_ROW_COUNT / row_counts).clip(_TAIL_FRACTION, _MAX_TAIL_FRACTION)
    low = _find_quantile_indices(cumulative, tail_fractions + 10 * _LEVEL_TOLERANCE)
    high = _find_quantile_indices(cumulative, 1 - tail_fractions)
    minimum, maximum = values[:, :1], values[:, -1:]
    inner_low = (values == minimum).sum(axis=1, keepdims=True)
    inner_high = (values < maximum).sum(axis=1, keepdims=True) - 1
    inner_minimum, inner_maximum = _take_along_rows(values, inner_low), _take_along_rows(values, inner_high)
    low_gap, high_gap = inner_minimum - minimum, maximum - inner_maximum
    inner_range = inner_maximum - inner_minimum
    max_gap = _MIN_SENTINEL_GAP * np.where(inner_range > 0, inner_range, np.minimum(low_gap, high_gap))
    low = np.where(
        (low_gap > max_gap) & (_take_along_rows(cumulative, inner_low - 1) < 0.5), np.maximum(low, inner_low), low
    )
    high = np.where(
        (high_gap > max_gap) & (_take_along_rows(cumulative, inner_high) > 0.5), np.minimum(high, inner_high), high
    )
    has_range = _take_along_rows(values, high) - _take_along_rows(values, low) >= MIN_SCALE
    return np.where(has_range, low, 0), np.where(has_range, high, values.shape[1] - 1)


def _find_quantile_indices(cumulative: FloatArray, levels: FloatArray) -> IndexArray:
    """Return the first index at which each row of `cumulative` reaches each of `levels`."""
    column_count, row_count = cumulative.shape
    offsets = np.arange(column_count)[:, None]  # shifted apart, all columns form one sorted array
    indices = (cumulative + 2 * offsets).ravel().searchsorted(levels - _LEVEL_TOLERANCE + 2 * offsets)
    quantile_indices: IndexArray = indices - offsets * row_count
    return quantile_indices


def _compute_weighted_mean_and_std(values: FloatArray, proportions: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean and standard deviation of each row of `values`."""
    means = (values * proportions).sum(axis=1, keepdims=True)
    return means, np.sqrt((np.square(values - means) * proportions).sum(axis=1, keepdims=True))


def _take_along_rows(values: FloatArray, indices: IndexArray) -> FloatArray:
    return np.take_along_axis(values, indices, axis=1)
