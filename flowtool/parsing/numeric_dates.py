"""Recognize dates that are written as numbers: Unix times, 20240314 and Excel serial dates.

Amounts lie in the same ranges, so the column's name must say that it holds dates. Only numbers such as 20240314 are
evidence enough by themselves, since few numbers of eight digits are dates.
"""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from flowtool.corrections import Correction
from flowtool.data import Block, Column, ColumnType, Schema, Table, compute_numeric_column_stats
from flowtool.data.roles import get_leading_cells, is_id_name, normalize_to_ascii_words
from flowtool.data.time_zone import DateArray, TimeZone
from flowtool.language import tr
from flowtool.parsing.options import ParseOptions
from flowtool.parsing.stray_cells import MIN_QUANTITY_VALUES
from flowtool.parsing.text_column import make_type_correction
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray

_DATE_NAME = re.compile(
    r"(?!.*\b(?:to date|(?:all|over|life|total|elapsed|cpu|run|response|watch) time)\b)"
    r"(?:.*\b(?:\w*timestamp|datetime|epoch|unix\w*|(?:birth|order|start|end)?date|dob|birthday)\b.*"
    r"|(?:.* )?(?:time|ts|dt|created|updated|modified|joined|last (?:login|seen))(?: (?:utc|ms|s))?"
    r"|.*(?:ed|seen|sent|paid|login|due|start|end|expires) (?:at|on)(?: (?:utc|ms|s))?"
    r"|(?:ngay|(?:dau )?thoi (?:gian|diem))\b.*)"  # not translated
)
_SERIAL_DATE_NAME = re.compile(r"(?i)date|birth|dob|joined|created|ng[aà]y")
_MIN_SERIAL_DATE, _MAX_SERIAL_DATE = 10_000, 70_000
_MIN_UNIX_SECONDS, _MAX_UNIX_SECONDS = 631_152_000, 2_524_608_000  # 1990 and 2050
_MIN_COMPACT_DATE, _MAX_COMPACT_DATE = 1900_01_01, 2100_01_01
_PROBE_ROWS = 200
_NAT = np.datetime64("NaT", "ms")


def _is_date_name(name: str) -> bool:
    return _DATE_NAME.fullmatch(normalize_to_ascii_words(name)) is not None and not is_id_name(name)


def _has_varied_compact_dates(values: FloatArray) -> bool:
    """Whether `values` are dates such as 20240314, too many and in too many months to be amounts or a sequence."""
    dates = _convert_compact_dates(np.unique(values[~np.isnan(values)]))
    return len(dates) >= MIN_QUANTITY_VALUES and not np.isnat(dates).any() and len(np.unique(dates.astype("M8[M]"))) > 2


def _convert_unix_times(values: FloatArray, units_per_second: int) -> DateArray:
    milliseconds = np.rint(np.nan_to_num(values) * (1000 / units_per_second)).astype(np.int64)
    return np.where(np.isnan(values), _NAT, milliseconds.view("M8[ms]"))


def _convert_compact_dates(values: FloatArray) -> DateArray:
    """Convert numbers such as 20240314. One that is not a date becomes NaT."""
    digits = np.nan_to_num(values).astype(np.int64)
    month, day = digits // 100 % 100, digits % 100
    months = ((digits // 10_000 - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    return np.where((digits == values) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months), days, _NAT)


def _are_compact_dates(name: str, block: Block) -> bool:
    return np.array_equal(np.isnat(_convert_compact_dates(block.cells[name])), np.isnan(block.cells[name]))


def convert_numeric_dates(
    table: Table, options: ParseOptions, progress_callback: ProgressCallback
) -> tuple[Table, list[Correction]]:
    """Convert Unix times and compact dates. Serial dates stay numeric, since amounts in their range are common."""
    names = [c.name for c in table.schema if c.type == ColumnType.NUMERIC and c.name not in options.types]
    if not names or not len(table):
        return table, []
    head = {name: values[:_PROBE_ROWS] for name, values in get_leading_cells(table).items()}
    # The first value rules out most columns of a wide table. NaN rules out none.
    names = [name for name in names if not head[name].item(0) < _MIN_SERIAL_DATE and not options.is_id_column(name)]
    date_names = set(filter(_is_date_name, names))
    compact_names = {
        name
        for name in names
        if _MIN_COMPACT_DATE <= np.fmax.reduce(head[name]) < _MAX_COMPACT_DATE and _has_varied_compact_dates(head[name])
    }
    names = [name for name in names if name in date_names or name in compact_names or _SERIAL_DATE_NAME.search(name)]
    converters, columns, corrections = {}, {}, []
    for name, stats in (compute_numeric_column_stats(table, names) if names else {}).items():
        low, high, fields = stats.minimum, stats.maximum, {"name": quote_value(name), "number": stats.minimum}
        if _MIN_SERIAL_DATE <= low <= high < _MAX_SERIAL_DATE and _SERIAL_DATE_NAME.search(name):
            message = tr("Column {name} holds numbers such as {number:.0f}, which may be Excel serial dates.", **fields)
            corrections.append(make_type_correction(name, message, name in date_names, ColumnType.DATE))
        if name not in date_names and name not in compact_names:
            continue
        if units := [n for n in (1, 1000) if _MIN_UNIX_SECONDS * n <= low <= high < _MAX_UNIX_SECONDS * n]:
            converters[name] = partial(_convert_unix_times, units_per_second=units[0])
            message = tr("Column {name}: numbers such as {number:.0f} were read as Unix times, in UTC.", **fields)
        elif _MIN_COMPACT_DATE <= low <= high < _MAX_COMPACT_DATE and all(table.map(partial(_are_compact_dates, name))):
            converters[name] = partial(_convert_compact_dates)
            message = tr("Column {name}: numbers such as {number:.0f} were read as year, month and day.", **fields)
        else:
            continue
        columns[name] = Column(name, ColumnType.DATE, time_zone=TimeZone() if units else None)
        corrections.append(make_type_correction(name, message, True, ColumnType.NUMERIC))
    if not converters:
        return table, corrections

    def convert_block(block: Block) -> Block:
        return block.with_cells({**block.cells, **{name: f(block.cells[name]) for name, f in converters.items()}})

    blocks = table.changed(convert_block, progress_callback=progress_callback).blocks
    return replace(table, schema=Schema(columns.get(c.name, c) for c in table.schema), blocks=blocks), corrections
