"""A shallow one-versus-rest decision tree that separates one segment from all other rows."""

import math
from collections.abc import Sequence

import numpy as np

from flowtool.data import Column, ColumnType, ColumnValues
from flowtool.data.value_formatting import MILLISECONDS_PER_DAY, convert_dates_to_milliseconds
from flowtool.learn.trees.tree import BranchCondition, Tree
from flowtool.model.profile.column_statistics import NominalStatistics, NumericStatistics
from flowtool.model.profile.rule_conditions import RuleCondition, encode_rule_values
from flowtool.utils.typing import FloatArray, IndexArray, Mask

_MAX_DEPTH = 4
_BIN_COUNT = 64
_OTHER_BIN = _BIN_COUNT - 2
_MISSING_BIN = _BIN_COUNT - 1
_MIN_RELATIVE_GAIN = 0.015
_MIN_BRANCH_FRACTION = 0.05
"""The fraction of the segment that a branch needs, and of a branch that its missing values need to be named."""
_NEAR_OPTIMAL_GAIN_RATIO = 0.99
type DecisionPath = tuple[RuleCondition, ...]
type _BranchPath = tuple[BranchCondition, ...]


class DecisionTreeBuilder:
    """A histogram-based tree builder. Binned values select the column to split, and exact values the threshold."""

    def __init__(
        self,
        statistics: Sequence[NumericStatistics | NominalStatistics],
        column_values: Sequence[ColumnValues],
        weights: FloatArray,
    ) -> None:
        columns = [stats.column for stats in statistics]
        self._statistics, self._weights = statistics, weights
        self._values = [
            encode_rule_values(column, values) for column, values in zip(columns, column_values, strict=True)
        ]
        self._is_ordered = np.array([column.type != ColumnType.NOMINAL for column in columns])
        bins = [_bin_values(column, values) for column, values in zip(columns, column_values, strict=True)]
        self._bins = np.column_stack(bins) + _BIN_COUNT * np.arange(len(columns))
        self._rows_by_path: dict[_BranchPath, IndexArray] = {(): np.arange(len(weights))}
        self._histograms_by_path: dict[_BranchPath, FloatArray] = {}
        """Cached, like `_rows_by_path`, because the trees of many segments start with the same splits."""

    def fit_tree(self, in_segment: Mask) -> Tree:
        """Grow a tree whose features are the columns of `statistics`, and whose values are the segment's share."""
        segment_weight = self._weights[in_segment].sum()
        min_gain = _MIN_RELATIVE_GAIN * float(
            _compute_weighted_entropy(np.array([segment_weight, self._weights.sum() - segment_weight]))
        )
        nodes: list[tuple[_BranchPath, IndexArray]] = [((), np.flatnonzero(in_segment))]
        splits: list[list[BranchCondition]] = []
        for path, segment_rows in nodes:  # appending to `nodes` makes this a breadth-first traversal
            if path not in self._rows_by_path:
                self._rows_by_path[path] = self._filter_rows(path[-1], self._rows_by_path[path[:-1]])
            may_split = (
                len(path) < _MAX_DEPTH and self._weights[segment_rows].sum() >= _MIN_BRANCH_FRACTION * segment_weight
            )
            branches = self._find_best_split(path, segment_rows, in_segment, min_gain) if may_split else []
            nodes += [((*path, branch), self._filter_rows(branch, segment_rows)) for branch in branches]
            splits.append(branches)
        weights = np.array([self._weights[self._rows_by_path[path]].sum() for path, _ in nodes])
        segment_weights = np.array([self._weights[segment_rows].sum() for _, segment_rows in nodes])
        return Tree.from_binary_splits(splits, weights, (segment_weights / weights.clip(1e-300))[:, None])

    def find_leaf_paths(self, in_segment: Mask) -> list[DecisionPath]:
        """Return the path to each leaf that holds at least `_MIN_BRANCH_FRACTION` of the rows in `in_segment`."""
        tree = self.fit_tree(in_segment)
        segment_weights = tree.weights * tree.values[:, 0]
        is_large_leaf = (tree.child_counts == 0) & (
            segment_weights >= (_MIN_BRANCH_FRACTION - 1e-14) * segment_weights[0]
        )
        return [
            tuple(RuleCondition.from_branch(tree.get_condition(n), self._statistics) for n in tree.get_path(node))
            for node, _ in tree.iter_depth_first()
            if node and is_large_leaf[node]
        ]

    def _filter_rows(self, condition: BranchCondition, rows: IndexArray) -> IndexArray:
        return rows.compress(condition.evaluate(self._values[condition.feature].take(rows)))

    def _compute_histogram(self, rows: IndexArray) -> FloatArray:
        """Return the total weight of `rows` in each bin, of shape (columns, bins)."""
        column_count = len(self._statistics)
        counts = np.bincount(
            self._bins.take(rows, axis=0).ravel(), self._weights[rows].repeat(column_count), column_count * _BIN_COUNT
        )
        return counts.astype(np.float64).reshape(column_count, _BIN_COUNT)

    def _find_best_split(
        self, path: _BranchPath, segment_rows: IndexArray, in_segment: Mask, min_gain: float
    ) -> list[BranchCondition]:
        """Return the two conditions of the best split at `path`, or none if no gain exceeds `min_gain`."""
        if len(rows := self._rows_by_path[path]) == len(segment_rows):
            return []
        if path not in self._histograms_by_path:
            self._histograms_by_path[path] = self._compute_histogram(rows)
        weights = self._weights[rows]
        segment_histogram = self._compute_histogram(segment_rows)
        histogram = np.array([(self._histograms_by_path[path] - segment_histogram).clip(0), segment_histogram])
        left_weights = np.where(self._is_ordered[:, None], histogram.cumsum(axis=2), histogram)[..., :_OTHER_BIN]
        gains = _compute_information_gains(
            left_weights, histogram[..., _MISSING_BIN:], histogram.sum(axis=2, keepdims=True)
        )
        missing_left, column_index, best_bin = map(int, np.unravel_index(gains.argmax(), gains.shape))
        if not gains.max() > max(min_gain, 1e-9 * weights.sum()):
            return []

        column, column_values = self._statistics[column_index].column, self._values[column_index][rows]
        if column.type == ColumnType.NOMINAL:
            code = int(column_values[(self._bins[rows, column_index] % _BIN_COUNT == best_bin).argmax()])
            conditions = [BranchCondition(column_index, operator, 0.0, (code,)) for operator in ("=", "≠")]
        elif (
            threshold := _find_round_split_threshold(
                column, column_values, in_segment[rows], weights, bool(missing_left)
            )
        ) is None:
            return []
        else:
            conditions = [BranchCondition(column_index, operator, threshold) for operator in ("≤", ">")]
        if weights[np.isnan(column_values)].sum() >= _MIN_BRANCH_FRACTION * weights.sum():
            conditions[1 - missing_left] = conditions[1 - missing_left]._replace(includes_missing=True)
        return conditions


def _bin_values(column: Column, column_values: ColumnValues) -> IndexArray:
    if column.type == ColumnType.NOMINAL:
        frequent_codes = np.argsort(-np.bincount(column_values[column_values >= 0]), kind="stable")[:_OTHER_BIN]
        bins = np.full(len(column.labels) + 1, _OTHER_BIN)
        bins[frequent_codes] = np.arange(len(frequent_codes))
        bins[-1] = _MISSING_BIN
        return np.asarray(bins[column_values])
    values = convert_dates_to_milliseconds(column, column_values)
    sorted_values = np.sort(values[~np.isnan(values)])
    edges = np.unique(sorted_values)
    if len(edges) > _OTHER_BIN:
        edges = np.unique(sorted_values[np.linspace(0, len(sorted_values) - 1, _OTHER_BIN + 2).astype(int)[1:-1]])
    return np.where(np.isnan(values), _MISSING_BIN, np.searchsorted(edges, values))


def _compute_weighted_entropy(weights: FloatArray) -> FloatArray:
    """Return the entropy times the total weight. Axis 0 holds the other rows' weight and the segment's."""
    weights = weights.clip(1e-300)
    return np.asarray((weights * (np.log(weights.sum(axis=0)) - np.log(weights))).sum(axis=0))


def _compute_information_gains(left_weights: FloatArray, missing_weights: FloatArray, totals: FloatArray) -> FloatArray:
    """Return each split's gain with the missing values on the right, then on the left.

    A split without non-missing values on both sides has gain 0.
    """
    left_variants = np.stack(
        [left_weights, left_weights + missing_weights] if missing_weights.any() else [left_weights], axis=1
    )
    gains = np.broadcast_to(
        _compute_weighted_entropy(totals)
        - _compute_weighted_entropy(left_variants)
        - _compute_weighted_entropy(totals[:, None] - left_variants),
        left_weights.shape,
    )
    min_weight = 1e-12 * totals.sum(axis=0)
    return np.where(
        (left_weights.sum(axis=0) > min_weight) & ((totals - missing_weights - left_weights).sum(axis=0) > min_weight),
        gains,
        0,
    )


def _find_round_split_threshold(
    column: Column, values: FloatArray, in_segment: Mask, weights: FloatArray, missing_left: bool
) -> float | None:
    """Return the roundest threshold whose gain is nearly the best, or None if no split has a gain."""
    unique_values, value_indices = np.unique(values, return_inverse=True)
    bin_indices = value_indices + in_segment * len(unique_values)
    histogram = np.bincount(bin_indices, weights, 2 * len(unique_values)).reshape(2, -1)
    missing_weights = histogram[:, -1:] * np.isnan(unique_values[-1])
    totals = histogram.sum(axis=1, keepdims=True)
    gains = _compute_information_gains(histogram.cumsum(axis=1), missing_weights, totals)[int(missing_left)]
    if not gains.max() > 0:
        return None
    suboptimal_indices = np.flatnonzero(gains < _NEAR_OPTIMAL_GAIN_RATIO * gains.max())
    best_index = gains.argmax()
    low = unique_values[suboptimal_indices[suboptimal_indices < best_index].max(initial=-1) + 1]
    high = unique_values[suboptimal_indices[suboptimal_indices > best_index].min()]
    if column.type == ColumnType.DATE:
        midnight = (low + high) / 2 // MILLISECONDS_PER_DAY * MILLISECONDS_PER_DAY
        return float(midnight if low <= midnight else low)
    return _find_roundest_number(float(low), float(high))


def _find_roundest_number(low: float, high: float) -> float:
    """Return a number in [`low`, `high`) with as few significant digits as possible."""
    if not math.isfinite(high - low):
        return low if math.isfinite(low) else math.nextafter(high, -math.inf)
    if low <= 0 < high:
        return 0.0
    min_decimal_places = -math.floor(math.log10(max(-low, high)))
    candidates = (
        round(value, decimal_places)
        for decimal_places in range(min_decimal_places, min_decimal_places + 17)
        for value in (low / 2 + high / 2, low)
    )
    return next((value for value in candidates if low <= value < high), low)
