"""Null reference data: rows that resemble the input but have no clusters, as a baseline for K-Means scores.

Numeric columns keep their range, skew and correlations but are made unimodal (a Gaussian copula over unimodal
marginals). Nominal columns, and numeric ones with few distinct values, are permuted independently.
"""

import math
from collections.abc import Iterator

import numpy as np

from flowtool.cluster.points import Points, get_row_weights
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_MAX_DISCRETE_VALUES = 10
_QUANTILE_COUNT = 40


def generate_null_references(
    sample: Points, source_indices: IndexArray, row_count: int, seed: int, progress_callback: ProgressCallback
) -> Iterator[Points]:
    """Yield an endless sequence of reference tables of `row_count` rows each.

    Coordinates with equal `source_indices` are the indicators of one nominal column. They share a permutation, so that
    each generated row still has exactly one label.
    """
    rng, cumulative_weights = np.random.default_rng(seed % 2**64), np.cumsum(get_row_weights(sample))
    columns = sample.take(
        np.searchsorted(cumulative_weights, (np.arange(row_count) + 0.5) * (cumulative_weights[-1] / row_count))
    ).T.copy()
    coordinate_counts = np.bincount(source_indices)
    is_numeric = (sample.space.category_counts == 0) & (coordinate_counts[source_indices] == 1)
    marginals = {}
    for j in np.flatnonzero(is_numeric).tolist():
        progress_callback()
        present_values = columns[j, ~np.isnan(columns[j])]
        if len(np.unique(present_values)) > max(1, min(_MAX_DISCRETE_VALUES, row_count // 5)):
            marginals[j] = _make_unimodal(present_values)
    standardized = columns[list(marginals)].T
    standardized = np.nan_to_num(standardized - np.nanmean(standardized, axis=0))
    standardized /= np.abs(standardized).max(axis=0)  # first, so that the squares below cannot overflow
    standardized /= np.linalg.norm(standardized, axis=0)
    # Random linear combinations of these rows have the columns' correlations, as do those of the smaller QR factor R.
    correlation_factor = (
        np.asarray(np.linalg.qr(standardized, mode="r")) if len(marginals) < row_count else standardized
    )
    row_indices = np.tile(np.arange(row_count), (len(coordinate_counts), 1))
    while True:
        generated = np.take_along_axis(columns, rng.permuted(row_indices, axis=1)[source_indices], axis=1)
        progress_callback()
        for (j, quantiles), normal_draws in zip(
            marginals.items(), correlation_factor.T @ rng.normal(size=(len(correlation_factor), row_count)), strict=True
        ):
            _apply_inverse_cdf(quantiles, normal_draws, generated[j])
        yield Points(sample.space, [generated.T.copy()])


@compile_kernel
def _apply_inverse_cdf(quantiles: FloatArray, normal_draws: FloatArray, values: FloatArray) -> None:
    """Replace each non-missing entry of `values` by interpolating `quantiles` at the CDF of its normal draw."""
    for row in range(len(values)):
        position = (0.5 + 0.5 * math.erf(normal_draws[row] / math.sqrt(2))) * len(quantiles) - 0.5
        index = min(max(int(position), 0), len(quantiles) - 2)
        value = quantiles[index] + min(max(position - index, 0), 1) * (quantiles[index + 1] - quantiles[index])
        values[row] = np.nan if np.isnan(values[row]) else value


def _make_unimodal(values: FloatArray) -> FloatArray:
    """Return the sorted `values`, adjusted so that their spacings decrease up to the mode and then increase."""
    sorted_values = np.sort(values)
    spacings = np.diff(sorted_values)
    knots = np.unique(np.linspace(0, len(spacings), _QUANTILE_COUNT + 1).astype(int))
    mode_index = knots[(np.diff(sorted_values[knots]) / np.diff(knots)).argmin()]
    smoothed = np.concatenate(
        [
            [sorted_values[0]],
            _fit_isotonic(spacings[:mode_index][::-1].copy())[::-1],
            _fit_isotonic(spacings[mode_index:]),
        ]
    )
    return smoothed.cumsum()


@compile_kernel
def _fit_isotonic(spacings: FloatArray) -> FloatArray:
    """Return the nondecreasing isotonic regression of `spacings` (pool adjacent violators algorithm)."""
    totals, counts, pool_count = np.empty(len(spacings)), np.empty(len(spacings), np.int64), 0
    for total in spacings:
        count = 1
        while pool_count and totals[pool_count - 1] * count > total * counts[pool_count - 1]:
            pool_count -= 1
            total, count = total + totals[pool_count], count + counts[pool_count]
        totals[pool_count], counts[pool_count], pool_count = total, count, pool_count + 1
    smoothed, index = np.empty(len(spacings)), 0
    for pool in range(pool_count):
        for _ in range(counts[pool]):
            smoothed[index], index = totals[pool] / counts[pool], index + 1
    return smoothed
