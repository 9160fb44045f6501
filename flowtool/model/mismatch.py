"""Detect new rows that do not mean what the training rows meant, so that their predictions would be wrong.

Drift and a selection of customers move values within the training range. These rules look for what neither does.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flowtool.data import Column, ColumnType, Role, Table, factorize_rows, get_missing_mask, normalize_nfc
from flowtool.language import format_number, tr
from flowtool.model.histograms import Histogram, Sample, compute_magnitudes, select_nonzero_values
from flowtool.model.pipeline import Pipeline
from flowtool.utils.formatting import format_display_number, format_name_list, quote_value
from flowtool.utils.typing import FloatArray, LabelArray

_MIN_ROW_COUNT = 10
"""Fewer rows can be unusual by chance, so they are scored with a warning."""
_MIN_MISSING_FRACTION, _MIN_MISSING_INCREASE = 0.8, 0.5
_MIN_UNSEEN_FRACTION, _MAX_TRAINING_LABELS = 0.9, 20
_MIN_FACTOR_OUTSIDE_RANGE, _MIN_FACTOR_INSIDE_RANGE = 8, 80
_MAX_FACTOR_SPREAD = 2.5
_MIN_ROWS_PER_KEY = 1.2
_MAX_KEY_CHECK_ROWS = 100_000


class Mismatch(NamedTuple):
    column_name: str
    message: str
    is_conclusive: bool
    """Whether there are enough rows to refuse them."""


def detect_ungrouped_rows(model: Pipeline, raw_table: Table) -> Iterator[Mismatch]:
    """Yield a mismatch if the keys of the Group By before the model repeat in `raw_table`."""
    if not model.group_keys or raw_table.group_keys or not all(map(raw_table.schema.has_column, model.group_keys)):
        return
    rows = raw_table.slice_rows(range(min(len(raw_table), _MAX_KEY_CHECK_ROWS)))
    keys = [rows.cells(name) for name in model.group_keys]
    has_key = ~np.logical_and.reduce([get_missing_mask(values) for values in keys])
    key_count = len(np.unique(factorize_rows(keys).codes[has_key])) if has_key.any() else 0
    if key_count and (rows_per_key := has_key.sum() / key_count) >= _MIN_ROWS_PER_KEY:
        message = tr(
            "The model was trained after a Group By, on one row for each {columns}, but the new rows have {count} for "
            "each. Put them through the same Group By.",
            columns=format_name_list(model.group_keys),
            count=format_number(rows_per_key, ",.1f"),
        )
        yield Mismatch(model.group_keys[0], message, True)


def detect_column_mismatches(model: Pipeline, training_columns: Sequence[Column], sample: Sample) -> Iterator[Mismatch]:
    """Yield a mismatch for each of `training_columns` that is nearly empty, or has other labels or another unit."""
    for training_column in training_columns:
        name = training_column.name
        if name not in sample or training_column.role != Role.FEATURE:
            continue
        column, values = sample[name].schema[name], sample[name].cells(name)
        if message := _describe_missing_values(name, get_missing_mask(values).mean(), model.histograms.get(name)):
            if len(values) >= _MIN_ROW_COUNT:
                yield Mismatch(name, message, True)
        elif column.type == ColumnType.NOMINAL:
            yield from _detect_other_labels(training_column, column, values[values >= 0])
        elif message := _describe_nonpositive_values(name, values, model.ranges):
            yield Mismatch(name, message, True)
        elif message := _describe_other_scale(name, values, model.histograms, model.ranges):
            yield Mismatch(name, message, len(select_nonzero_values(values)) >= _MIN_ROW_COUNT)


def _describe_missing_values(name: str, missing_fraction: float, histogram: Histogram | None) -> str:
    training_fraction = histogram.counts[-1] / max(1, sum(histogram.counts)) if histogram else 0
    if missing_fraction < max(_MIN_MISSING_FRACTION, training_fraction + _MIN_MISSING_INCREASE):
        return ""
    return tr(
        "Column {column} is empty in {percent} of the new rows, but the model depends on it. Fill it in, or fit the "
        "model without it.",
        column=quote_value(name),
        percent=f"{missing_fraction:.0%}",
    )


def _describe_nonpositive_values(name: str, values: FloatArray, ranges: Mapping[str, tuple[float, float]]) -> str:
    """Describe zeros that stand for empty cells, or a reversed sign. A count that started at 1 may well be 0."""
    if name not in ranges or ranges[name][0] < _MIN_FACTOR_OUTSIDE_RANGE or len(values) < _MIN_ROW_COUNT:
        return ""
    if (fraction := (values <= 0).mean()) < _MIN_UNSEEN_FRACTION:
        return ""
    return tr(
        "Column {column} is zero or negative in {percent} of the new rows, but no training value was below {low}. "
        "Fill it in, or correct its sign.",
        column=quote_value(name),
        percent=f"{fraction:.0%}",
        low=format_display_number(ranges[name][0]),
    )


def _detect_other_labels(training_column: Column, column: Column, codes: LabelArray) -> Iterator[Mismatch]:
    """Yield a mismatch if nearly all labels are unseen. A single one, such as a new region, is only drift."""
    if len(codes) < _MIN_ROW_COUNT or not 1 < len(training_column.labels) <= _MAX_TRAINING_LABELS:
        return
    training_labels = set(map(normalize_nfc, training_column.labels))
    is_unseen = np.array([normalize_nfc(label) not in training_labels for label in column.labels])[codes]
    if is_unseen.mean() >= _MIN_UNSEEN_FRACTION and len(unseen_codes := np.unique(codes[is_unseen])) > 1:
        message = tr(
            "Column {column} has the labels {labels}, but the model knows {training_labels}. Rename them with Edit "
            "Columns.",
            column=quote_value(column.name),
            labels=format_name_list([column.labels[code] for code in unseen_codes], 3),
            training_labels=format_name_list(training_column.labels, 3),
        )
        yield Mismatch(column.name, message, True)


def _describe_other_scale(
    name: str, values: FloatArray, histograms: Mapping[str, Histogram], ranges: Mapping[str, tuple[float, float]]
) -> str:
    if name not in ranges or not (magnitudes := compute_magnitudes(values)):
        return ""
    values, (low, high) = values[np.isfinite(values)], ranges[name]
    if name in histograms and (training_magnitudes := histograms[name].magnitudes):
        has_other_unit = _has_other_unit(magnitudes, training_magnitudes, len(select_nonzero_values(values)))
        is_unscaled = training_magnitudes[2] > 2
    else:
        smallest, largest = max(low, -high, 0), max(-low, high)
        has_other_unit = largest > 0 and not (
            smallest / _MIN_FACTOR_OUTSIDE_RANGE < magnitudes[2] < largest * _MIN_FACTOR_OUTSIDE_RANGE
        )
        is_unscaled = high - low > 20
    format_args = {"column": quote_value(name), "low": format_display_number(low), "high": format_display_number(high)}
    if _is_normalized(values, low, is_unscaled):
        return tr(
            "Column {column} is already normalized or standardized, but the model takes raw values, which were from "
            "{low} to {high} in training. Give it the rows as they were before scaling.",
            **format_args,
        )
    if not has_other_unit:
        return ""
    return tr(
        "Column {column} seems to be in another unit or scale: its typical value is {value}, but the training values "
        "were from {low} to {high}. Convert it with a Formula, or correct the file.",
        value=format_display_number(float(np.median(select_nonzero_values(values)))),
        **format_args,
    )


def _has_other_unit(magnitudes: Sequence[float], training_magnitudes: Sequence[float], value_count: int) -> bool:
    """Compare two results of `compute_magnitudes`.

    A long-tailed column can stay inside its training range in another unit. Its quartiles then all change by one
    factor, whereas a selection of its smallest or largest values also changes their spread.
    """
    log_factors = np.log(magnitudes) - np.log(training_magnitudes)
    if not training_magnitudes[0] <= magnitudes[2] <= training_magnitudes[-1]:
        # Few values may be the extremes of the training distribution.
        min_factor = _MIN_FACTOR_OUTSIDE_RANGE if value_count >= _MIN_ROW_COUNT else _MIN_FACTOR_INSIDE_RANGE
        return bool(abs(log_factors[2]) >= np.log(min_factor))
    return bool(
        value_count >= _MIN_ROW_COUNT
        and np.abs(log_factors[1:4]).min() >= np.log(_MIN_FACTOR_INSIDE_RANGE)
        and np.ptp(log_factors[1:4]) <= np.log(_MAX_FACTOR_SPREAD)
        and (log_factors[2] > 0 or log_factors[4] - log_factors[2] > -np.log(_MIN_FACTOR_OUTSIDE_RANGE))
    )


def _is_normalized(values: FloatArray, training_minimum: float, is_unscaled: bool) -> bool:
    """Return whether `values` are min-max normalized or z-scores, rather than small integers.

    `is_unscaled` is whether most training values are well above 1.
    """
    if len(values) < _MIN_ROW_COUNT or (values % 1 == 0).mean() > 0.9 or np.abs(values).max() > 100:
        return False
    if values.min() == 0 and values.max() == 1:
        return is_unscaled
    is_standardized = abs(values.mean()) < 0.5 and 0.3 < values.std() < 2
    return bool(is_standardized and training_minimum >= 0 and (values < 0).mean() > 0.2)
