"""Decide whether a text column holds dates, with which day order, century and time zone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from flowtool.corrections import Correction
from flowtool.data import Column, ColumnType, arrow
from flowtool.data.time_zone import TimeZone
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.parsing.column_evidence import (
    InferredType,
    MatchCountAndFirstRow,
    ParseMode,
    ParseSummary,
    TextColumnBlock,
)
from flowtool.parsing.dates import DAY_ORDERS, SERIAL_DATE_PATTERN, convert_serial_dates, count_date_like
from flowtool.parsing.options import format_loader_setting_name
from flowtool.parsing.stray_cells import MIN_CONTINUOUS_VALUES, are_failures_stray
from flowtool.parsing.text_column import TextColumn, make_type_correction
from flowtool.utils.formatting import quote_value

_BIRTH_NAME = re.compile(r"(?i)birth|born|b-?day|d\.?o\.?b(?![a-z])|sinh")  # not translated
_HISTORIC_YEARS = 40
"""A column with dates this old does not also reach into the future."""


def infer_date_type_from_text(column: TextColumn, sample: Sequence[str]) -> InferredType | Correction | None:
    """Return a date type, or else the reason why a column that resembles dates stays text, or None."""
    if count_date_like(sample) <= len(sample) / 2:
        return None
    day_orders, summary = column.find_best_conventions(ParseMode.DATES)
    if (failures := summary.failures[day_orders[0]]).row_count:
        cells = column.summarize_cells(ParseMode.DATES, day_orders[0])
        if not are_failures_stray(cells):
            reason = tr("{first} is not a valid date.", first=column.format_first_match(failures))
            is_continuous = len(cells.distinct_values) >= MIN_CONTINUOUS_VALUES
            return column.make_text_correction(reason, is_continuous, ColumnType.DATE)
    if len(day_orders) > 1:
        example = summary.ambiguous_rows
        example = example if example.row_count else column.count_rows(TextColumnBlock.count_non_missing_rows)
        message = tr(
            "Column {name} stays text and is left out of models: dates such as {example} could have the day or "
            "the month first.",
            name=quote_value(column.name),
            example=column.format_first_match(example),
        )
        correction = Correction(message, True, _make_day_order_fixes())
        return InferredType(Column(column.name, ColumnType.STRING), corrections=(correction,))
    inferred = _make_date_type(column, ParseMode.DATES, day_orders[0], summary)
    if message := column.format_failure_warning(failures, tr("a date")):
        inferred.corrections += (column.make_type_correction(message, True, ColumnType.STRING),)
    return inferred


def infer_requested_date_type(column: TextColumn) -> InferredType:
    """Return the type for a column that the user has set to date. Cells that do not parse become missing."""
    day_orders, summary = column.find_best_conventions(ParseMode.LENIENT_DATES)
    if len(day_orders) > 1 and summary.ambiguous_rows.row_count:
        raise FlowtoolError(
            tr(
                "Column {name}: {example} could have the day or the month first. Set the day order with {setting}.",
                name=quote_value(column.name),
                example=column.format_first_match(summary.ambiguous_rows),
                setting=format_loader_setting_name("day_order"),
            ),
            fixes=list(_make_day_order_fixes()),
        )
    inferred = _make_date_type(column, ParseMode.LENIENT_DATES, day_orders[0], summary)
    inferred.warning = column.format_failure_warning(summary.failures[day_orders[0]], tr("a date"))
    serials = column.count_rows(
        lambda block: block.count_regex_matches(SERIAL_DATE_PATTERN) if block.is_raw else MatchCountAndFirstRow()
    )
    if serials.row_count:
        message = tr(
            "Column {name}: numbers such as {first} were read as Excel serial dates, giving {date}.",
            name=quote_value(column.name),
            first=column.format_first_match(serials),
            date=convert_serial_dates(arrow.from_strings([serials.first_text]))[0].as_py(),
        )
        inferred.corrections += (Correction(message),)
    return inferred


def _make_day_order_fixes() -> tuple[Fix, ...]:
    labels = tr("Day first"), tr("Month first")
    return tuple(Fix(label, {"day_order": order}) for label, order in zip(labels, DAY_ORDERS, strict=True))


def _make_date_type(column: TextColumn, mode: ParseMode, day_order: str, summary: ParseSummary) -> InferredType:
    inferred = InferredType(
        Column(column.name, ColumnType.DATE), mode, day_order, day_order=day_order * summary.depends_on_day_order
    )
    if summary.has_two_digit_years:
        inferred.is_past, inferred.corrections = _infer_century(column, mode, day_order)
    if summary.has_offsets:
        time_zone = TimeZone.fit(
            lambda function: column.map_blocks(lambda block: function(block.get_packed_dates(inferred)))
        )
        inferred.column = replace(inferred.column, time_zone=time_zone)
        inferred.corrections += describe_time_zone_conversion(inferred.column)
    return inferred


def describe_time_zone_conversion(column: Column) -> tuple[Correction, ...]:
    if not (column.time_zone and column.time_zone.is_lossy):
        return ()
    message = tr(
        "Column {name} changes its UTC offset too often to keep each one. Its times were converted to {offset}.",
        name=quote_value(column.name),
        offset=column.time_zone.arrow_name,
    )
    return (make_type_correction(column.name, message, True, ColumnType.STRING),)


def _infer_century(column: TextColumn, mode: ParseMode, day_order: str) -> tuple[bool, tuple[Correction, ...]]:
    """Return whether two-digit years that could lie in the future belong to the past, and the correction."""
    if column.options.two_digit_years != "auto":
        return column.options.two_digit_years == "past", ()
    future = column.count_rows(lambda block: block.count_future_two_digit_years(mode, day_order))
    if not future.row_count:
        return False, ()
    limit = np.datetime64(str(date.today().year - _HISTORIC_YEARS))
    is_past = bool(_BIRTH_NAME.search(column.name)) or any(
        column.map_blocks(lambda block: block.has_date_before(mode, day_order, limit))
    )
    if is_past:
        message = tr("Column {name}: two-digit years such as {first} were read as past years.")
        override = Fix(tr("Allow future years"), {"two_digit_years": "future"})
    else:
        message = tr("Column {name}: two-digit years such as {first} were read as future years.")
        override = Fix(tr("Read as past years"), {"two_digit_years": "past"})
    message = message.format(name=quote_value(column.name), first=column.format_first_match(future))
    return is_past, (Correction(message, False, (override,)),)
