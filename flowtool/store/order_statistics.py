"""Exact medians and quantiles of values in many blocks, by iterative selection.

Each block sorts its values once. An iteration asks every block for the cumulative weight at a set of probe
values, which narrows the answer to the interval between two probes. Only probes and weights are transferred.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowtool.store.partitions import imap_partitions
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray

_PROBES_PER_ITERATION = 4096
_SIGN_BIT = np.uint64(1 << 63)


class ValueRank(NamedTuple):
    """The position of a probe value in a distribution."""

    weight: float
    """The total weight of the values that are at most the probe."""
    floor_value: float
    """The greatest value that is at most the probe, or minus infinity."""
    next_value: float
    """The least value above the probe, or infinity."""


class CumulativeDistribution:
    """Distinct finite values in ascending order, with their cumulative weights."""

    def __init__(self, column_values: FloatArray, weights: FloatArray | None) -> None:
        is_finite = np.isfinite(column_values)
        value_weights: NDArray[np.intp] | FloatArray
        if weights is None:
            values, value_weights = np.unique(column_values[is_finite], return_counts=True)
        else:
            values, inverse = np.unique(column_values[is_finite], return_inverse=True)
            value_weights = np.bincount(inverse, weights[is_finite])
        self._values = np.concatenate([[-np.inf], values, [np.inf]])
        self._cumulative_weights = np.concatenate([[0.0], value_weights.cumsum(dtype=np.float64)])

    def rank_values(self, probes: ArrayLike) -> FloatArray:
        """Return the three fields of `ValueRank`, each in the shape of `probes`."""
        counts = self._values[1:-1].searchsorted(probes, "right")
        return np.array([self._cumulative_weights[counts], self._values[counts], self._values[counts + 1]])

    def rank_value(self, value: float) -> ValueRank:
        return ValueRank(*self.rank_values(value).tolist())

    def find_value_at_weight(self, weight: float) -> float:
        """Return the least value whose cumulative weight reaches `weight`, or else the greatest value."""
        return float(
            self._values[min(max(1, int(self._cumulative_weights.searchsorted(weight))), len(self._values) - 2)]
        )


class OrderStatistics:
    """Order statistics of several groups. Each block has a `CumulativeDistribution` for each group."""

    def __init__(
        self,
        distributions: Sequence[Sequence[CumulativeDistribution]],
        group_count: int,
        progress_callback: ProgressCallback,
    ) -> None:
        self._distributions, self._progress_callback = distributions, progress_callback
        extremes = self._rank_values(np.arange(group_count), np.tile([-np.inf, np.inf], (group_count, 1)))
        self.weights, self._low, self._high = extremes[0, :, 1], extremes[2, :, 0], extremes[1, :, 1]

    def _rank_values(self, groups: NDArray[np.intp], probes: FloatArray) -> FloatArray:
        block_ranks = imap_partitions(
            partial(_rank_in_block, groups, probes),
            self._distributions,
            progress_callback=self._progress_callback,
            large_results=False,
        )
        weights, floors, next_values = next(block_ranks)
        for ranks in block_ranks:
            weights = weights + ranks[0]
            floors = np.maximum(floors, ranks[1])
            next_values = np.minimum(next_values, ranks[2])
        return np.array([weights, floors, next_values])

    def rank_value(self, value: float, group: int = 0) -> ValueRank:
        return ValueRank(*self._rank_values(np.array([group]), np.array([[value]])).ravel().tolist())

    def find_value_at_weight(self, weight: float, group: int = 0) -> float:
        return float(self.find_values_at_weights(np.array([weight]), np.array([group]))[0])

    def find_values_at_weights(self, weights: FloatArray, groups: NDArray[np.intp]) -> FloatArray:
        """Like `find_value_at_weight`, for each of `weights` in its group. The result is NaN for an empty group."""
        low, high = self._low[groups], self._high[groups]
        while len(unresolved := np.flatnonzero(low < high)):
            probes = _generate_search_pivots(
                low[unresolved], high[unresolved], max(16, _PROBES_PER_ITERATION // len(unresolved))
            )
            cumulative, floors, next_values = self._rank_values(groups[unresolved], probes)
            below_counts = np.count_nonzero(cumulative < weights[unresolved, None], axis=1)
            rows = np.arange(len(unresolved))
            last = probes.shape[1] - 1
            low[unresolved] = np.where(below_counts > 0, next_values[rows, below_counts - 1], low[unresolved])
            high[unresolved] = np.where(
                below_counts <= last, floors[rows, np.minimum(below_counts, last)], high[unresolved]
            )
        return np.where(low == high, low, np.nan)

    def compute_medians(self) -> FloatArray:
        """Return the median of each group. Two middle values are averaged."""
        # Sums of fractional weights depend on their order, so a near tie counts as a tie.
        halves = np.concatenate([self.weights / 2 * (1 - 1e-12), self.weights / 2 * (1 + 1e-12)])
        low, high = np.split(self.find_values_at_weights(halves, np.tile(np.arange(len(self.weights)), 2)), 2)
        return np.where(self.weights > 0, (low + high) / 2, np.nan)


def _rank_in_block(
    groups: NDArray[np.intp], probes: FloatArray, distributions: Sequence[CumulativeDistribution]
) -> FloatArray:
    return np.stack(
        [distributions[group].rank_values(group_probes) for group, group_probes in zip(groups, probes, strict=True)],
        axis=1,
    )


def _generate_search_pivots(low: FloatArray, high: FloatArray, count: int) -> FloatArray:
    """Return `count` probes in [low, high), evenly spaced in float bit patterns so that outliers cost no iterations."""
    first, last = (
        np.where(bounds < 0, ~(bits := (bounds + 0.0).view(np.uint64)), bits | _SIGN_BIT) for bounds in (low, high)
    )
    steps = np.maximum((last - first) // np.uint64(count), np.uint64(1))
    keys = np.minimum(first[:, None] + steps[:, None] * np.arange(count, dtype=np.uint64), last[:, None] - np.uint64(1))
    probes: FloatArray = np.where(keys & _SIGN_BIT, keys ^ _SIGN_BIT, ~keys).view(np.float64)
    return np.minimum(probes, np.nextafter(high, -np.inf)[:, None])  # minus zero is not below zero
