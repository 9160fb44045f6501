"""Binning of a column's values into histogram bars."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.charts.selection.predicates import LabelPredicate, RangePredicate, SelectionPredicate
from flowtool.data import Column, ColumnType, ColumnValues, factorize_rows, format_cell, get_missing_mask
from flowtool.data.value_formatting import MILLISECONDS_PER_DAY
from flowtool.language import format_number, localize_number, tr, tr_plural
from flowtool.utils.formatting import format_count, format_display_number

_MAX_LABEL_BARS = 10
_TOP_VALUE_COUNT = 5
_DATE_UNITS = "s", "m", "h", "D", "M", "Y"


class Histogram(NamedTuple):
    column: Column
    missing_count: int
    summary: str
    bar_labels: list[str]
    """The value or range that each bar represents."""
    counts: NDArray[np.intp]
    """Row counts, indexed by bar and group."""
    axis_end_labels: tuple[str, str] | None = None
    """The labels of both ends of the axis. None for nominal and string columns, where each bar is labeled."""
    predicates: Sequence[SelectionPredicate] = ()
    """The predicate that selects each bar's rows. Trailing bars may have none."""
    means: Sequence[str] = ()
    """The formatted mean of each group, for a numeric column."""


class _Binning(NamedTuple):
    summary: str
    bar_labels: list[str]
    bar_indices: NDArray[np.integer]
    axis_end_labels: tuple[str, str] | None = None
    predicates: Sequence[SelectionPredicate] = ()


def compute_histogram(
    column: Column, values: ColumnValues, groups: NDArray[np.intp], group_count: int, max_bins: int
) -> Histogram:
    """Count `values` by bar and group. `groups` contains each row's group index, from 0."""
    is_missing = get_missing_mask(values)
    is_valid = np.isfinite(values) if column.type == ColumnType.NUMERIC else ~is_missing
    missing_count, valid_count = int(np.count_nonzero(is_missing)), int(np.count_nonzero(is_valid))
    infinite_count = len(values) - missing_count - valid_count
    infinite_note = tr("{count} infinite", count=f"{infinite_count:,}") if infinite_count else ""
    if not valid_count:
        summary = infinite_note or tr("No values")
        return Histogram(column, missing_count, summary, [], np.zeros((0, group_count), np.intp))
    if column.type == ColumnType.STRING:
        binning = _bin_strings(column, values.drop_null())
    elif column.type == ColumnType.NOMINAL:
        binning = _bin_labels(column, values[is_valid])
    else:
        binning = (_bin_dates if column.type == ColumnType.DATE else _bin_numbers)(column, values[is_valid], max_bins)
    counts = np.bincount(
        binning.bar_indices * group_count + groups[is_valid], minlength=len(binning.bar_labels) * group_count
    )
    summary = f"{binning.summary}, {infinite_note}" if infinite_count else binning.summary
    bar_counts, means = counts.reshape(-1, group_count), []
    if column.type == ColumnType.NUMERIC:
        totals = zip(
            np.bincount(groups[is_valid], values[is_valid], group_count).tolist(), bar_counts.sum(axis=0), strict=True
        )
        means = [_format_statistic(total / int(size)) if size else "" for total, size in totals]
    return Histogram(
        column,
        missing_count,
        summary,
        binning.bar_labels,
        bar_counts,
        binning.axis_end_labels,
        binning.predicates,
        means,
    )


def _bin_numbers(column: Column, values: ColumnValues, max_bins: int) -> _Binning:
    low, high = float(values.min()), float(values.max())
    with np.errstate(over="ignore", invalid="ignore"):
        deviation = values.std(ddof=1) if low < high else 0
        summary = tr(
            "mean {mean}, SD {deviation}", mean=_format_statistic(values.mean()), deviation=_format_statistic(deviation)
        )
    min_width = high / max_bins - low / max_bins
    if not 1e-300 < min_width < 1e300 or min_width < 1e-14 * max(-low, high):
        label = _format_statistic(low) if low == high else _format_range(low, high)
        return _Binning(
            summary, [label], np.zeros(len(values), np.intp), (_format_statistic(low), _format_statistic(high))
        )
    is_integral = bool((values == np.floor(values)).all())
    power = 10.0 ** math.floor(math.log10(max(min_width, is_integral)))
    width = next(
        power * multiplier
        for multiplier in (1, 2, 5, 10, 20, 50)
        if high // (power * multiplier) - low // (power * multiplier) < max_bins
    )
    # The epsilon keeps 0.3 out of the bar that ends at 0.3, although 0.3 / 0.1 is slightly less than 3.
    bin_indices = np.floor(values / width + 1e-9).astype(np.intp)
    first, last = int(bin_indices.min()), int(bin_indices.max())
    edges = [f"{index * width:,.15g}" for index in range(first, last + 2)]
    predicates = _make_range_predicates(column, [float(edge.replace(",", "")) for edge in edges])
    edges = [*map(localize_number, edges)]
    if is_integral and width == 1:
        return _Binning(summary, edges[:-1], bin_indices - first, (edges[0], edges[-2]), predicates)
    bar_labels = [tr("{start} to under {end}", start=start, end=end) for start, end in pairwise(edges)]
    return _Binning(summary, bar_labels, bin_indices - first, (edges[0], edges[-1]), predicates)


def _make_range_predicates(column: Column, edges: list[float]) -> list[SelectionPredicate]:
    is_finite = all(map(math.isfinite, edges))
    return (
        [RangePredicate(column=column.name, low=low, high=high) for low, high in pairwise(edges)] if is_finite else []
    )


def _format_range(low: object, high: object) -> str:
    return tr("{low} to {high}", low=low, high=high)


def _format_statistic(value: float) -> str:
    return format_number(value, ",.0f") if 1000 <= abs(value) < 1e12 else format_display_number(float(f"{value:.4g}"))


def _bin_dates(column: Column, timestamps: ColumnValues, max_bins: int) -> _Binning:
    """Bin `timestamps` into bars of a whole number of seconds, minutes, hours, days, months or years."""
    bounds = np.array([timestamps.min(), timestamps.max()])
    period_counts = {unit: int(np.ptp(bounds.astype(f"datetime64[{unit}]").view(np.int64))) + 1 for unit in _DATE_UNITS}
    unit = next((unit for unit in _DATE_UNITS if period_counts[unit] <= 5 * max_bins), "Y")
    step, periods = -(-period_counts[unit] // max_bins), timestamps.astype(f"datetime64[{unit}]")
    first = periods.min()

    def format_period(timestamp: np.datetime64) -> str:
        return str(timestamp).replace("T", " ") + (":00" if unit == "h" else "")

    period = np.array(1, f"timedelta64[{unit}]")
    starts = [first + offset * period for offset in range(0, period_counts[unit], step)]
    last_periods = [start + (step - 1) * period for start in starts]
    bar_labels = [
        format_period(a) if step == 1 else _format_range(format_period(a), format_period(b))
        for a, b in zip(starts, last_periods, strict=True)
    ]
    days = bounds.astype("datetime64[D]")
    summary = str(days[0]) if days[0] == days[1] else _format_range(*days)
    edges = (
        np.array([*starts, last_periods[-1] + period]).astype("datetime64[ms]").view(np.int64) / MILLISECONDS_PER_DAY
    )
    bar_indices = (periods - first).view(np.int64) // step
    end_labels = (format_period(first), format_period(last_periods[-1]))
    return _Binning(summary, bar_labels, bar_indices, end_labels, _make_range_predicates(column, edges.tolist()))


def _bin_labels(column: Column, codes: ColumnValues) -> _Binning:
    counts = np.bincount(codes, minlength=len(column.labels))
    if len(counts) <= _MAX_LABEL_BARS:
        predicates = [LabelPredicate.from_codes(column, [code]) for code in range(len(counts))]
        return _Binning(
            format_count(len(counts), "label"), list(column.labels), codes.astype(np.intp), None, predicates
        )
    top_codes, bar_indices = _bin_most_frequent(counts, codes)
    bar_labels = [
        *(column.labels[code] for code in top_codes),
        tr_plural("{count:,} other", "{count:,} others", len(counts) - len(top_codes)),
    ]
    return _Binning(
        format_count(len(counts), "label"),
        bar_labels,
        bar_indices,
        None,
        [LabelPredicate.from_codes(column, [code]) for code in top_codes.tolist()],
    )


def _bin_strings(column: Column, strings: ColumnValues) -> _Binning:
    codes, first_rows = factorize_rows([strings])
    top_codes, bar_indices = _bin_most_frequent(np.bincount(codes), codes)
    bar_labels = [format_cell(column, strings, int(row)) or "" for row in first_rows[top_codes]]
    other_count = len(first_rows) - len(top_codes)
    return _Binning(
        tr_plural("{count:,} distinct value", "{count:,} distinct values", len(first_rows)),
        bar_labels + [tr_plural("{count:,} other", "{count:,} others", other_count)] * (other_count > 0),
        bar_indices,
    )


def _bin_most_frequent(counts: NDArray[np.intp], codes: ColumnValues) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the most frequent codes, which get a bar each, and each row's bar. Other codes share the last bar."""
    top_codes = np.argsort(-counts, kind="stable")[:_TOP_VALUE_COUNT]
    bar_by_code = np.full(len(counts), len(top_codes))
    bar_by_code[top_codes] = np.arange(len(top_codes))
    return top_codes, bar_by_code[codes]
