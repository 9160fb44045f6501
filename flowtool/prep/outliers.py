"""Outlier thresholds for a numeric column, and the step that caps values at them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import Field
lazy import numpy as np

from flowtool.data import Column, ColumnValues
from flowtool.prep.columnwise import ColumnwiseStep

type OutlierRule = Literal["gap", "iqr", "z-score"]

_MAX_OUTLIER_FRACTION = 0.05
_MIN_ROWS_PER_COLUMN = 20


class Bounds(NamedTuple):
    low: Annotated[float, Field(alias="low")]
    high: Annotated[float, Field(alias="high")]


@dataclass(frozen=True)
class CapStep(ColumnwiseStep):
    """Replaces each value outside its column's bounds with the nearer bound."""

    bounds: Annotated[dict[str, Bounds], Field(alias="bounds")]

    @property
    def column_names(self) -> Collection[str]:
        return self.bounds

    def transform_values(self, column: Column, values: ColumnValues) -> ColumnValues:
        return np.clip(values, *self.bounds[column.name])


def compute_outlier_bounds(
    column_values: ColumnValues, rule: OutlierRule, factor: float, column_count: int
) -> Bounds | None:
    """Return the bounds outside which a value is an outlier under `rule`, in one of `column_count` tested columns.

    Return None if the finite values have no spread, such as the IQR of a flag that is almost always 0.
    """
    is_finite = np.isfinite(column_values)
    values = column_values.copy() if is_finite.all() else column_values[is_finite]
    if len(values) < 2:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        if rule == "gap":
            # In a tail of finite variance, a gap of f times the deviation has a probability below about 1 / f².
            # Each column is another chance of one, so this bounds the expected fraction of rows lost by chance.
            correction = math.sqrt(max(1, _MIN_ROWS_PER_COLUMN * column_count / len(column_values)))
            return _compute_gap_bounds(values, factor * correction)
        if rule == "iqr":
            values.sort()
            low = _interpolate_quantile(values, 0.25)
            high = _interpolate_quantile(values, 0.75)
            spread = high - low
        else:
            low = high = float(values.mean())
            spread = float(values.std(ddof=1)) if values.min() < values.max() else 0
    return Bounds(low - factor * spread, high + factor * spread) if 0 < spread < math.inf else None


def _compute_gap_bounds(values: ColumnValues, factor: float) -> Bounds | None:
    """Return the range of the values before the first gap of more than `factor` times their deviation from the median.

    A long tail is continuous, whereas an error is detached from the other values, so the test needs no assumption
    about the distribution. Only the largest deviations are tested: the ratios of small ones are arbitrary, as is
    the gap between the zeros and the amounts of a zero-heavy column. `values` is sorted in place.
    """
    values.sort()
    median = values[(len(values) - 1) // 2]
    median_count = int(np.searchsorted(values, median, "right") - np.searchsorted(values, median, "left"))
    max_outliers = min(math.ceil(_MAX_OUTLIER_FRACTION * len(values)), (len(values) - median_count) // 3)
    if not max_outliers:
        return None
    tails = np.concatenate([values[: max_outliers + 1], values[-max_outliers - 1 :]])
    deviations = np.abs(tails - median)
    largest = np.sort(deviations)[-max_outliers - 1 :]
    gap_indices = np.flatnonzero(np.diff(largest) > factor * largest[:-1])
    inliers = tails[deviations <= largest[gap_indices[0] if len(gap_indices) else -1]]
    return Bounds(float(inliers.min()), float(inliers.max()))


def _interpolate_quantile(sorted_values: ColumnValues, quantile: float) -> float:
    index, fraction = divmod((len(sorted_values) - 1) * quantile, 1)
    low, high = sorted_values[int(index) : int(index) + 2]
    return float(low + (high - low) * fraction)
