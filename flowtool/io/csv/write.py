"""Write CSV that spreadsheet applications interpret correctly."""

import codecs
import operator
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from flowtool.data import Block, Column, ColumnType, ColumnValues, Table, arrow, reduce_blocks
from flowtool.data.column_values import get_missing_mask
from flowtool.io.text.row_writer import ColumnFormatter, add_prefix_and_suffix, infer_date_units, wrap_cells, write_rows
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.to_text import serialize_dates, serialize_durations, serialize_numbers, serialize_numeric_column
from flowtool.utils.parallel import ProgressCallback, ignore_progress, split_range

_SAMPLE_ROWS, _SCAN_ROWS = 100, 1 << 15
_FORMULA_PATTERN = r"^'*\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER_PATTERN = r"^[+\-]?[\d.]*$"
# Semicolons and tabs are quoted too, since a spreadsheet may treat them as separators.
_NEEDS_QUOTES = r'[",;|\t\r\n]|^\s|\s$'


def write_csv(
    table: Table, file: BinaryIO, progress_callback: ProgressCallback = ignore_progress, separator: str = ","
) -> None:
    # Without the byte-order mark, Excel garbles accents.
    names = _escape_formulas_and_quote(arrow.from_strings(table.schema.names)).to_pylist()
    file.write(codecs.BOM_UTF8 + separator.join(names).encode() + b"\r\n")
    numeric_names = [column.name for column in table.schema if column.type == ColumnType.NUMERIC]
    ambiguities = reduce_blocks(
        table,
        numeric_names,
        lambda name, block, start: _detect_decimal_ambiguity(block.cells[name]),
        operator.or_,
        progress_callback,
    )
    zero_padded_names = {name for name, flags in zip(numeric_names, ambiguities, strict=True) if flags == {True}}
    units = infer_date_units(table)
    first_formatter, *other_formatters = (
        _make_column_formatter(column, zero_padded_names, units) for column in table.schema
    )
    other_names = table.schema.names[1:]

    def format_first_column(block: Block) -> arrow.StringArray | DictionaryArray:
        """Format the first column, with "?" in rows that have no value at all, since readers skip empty rows."""
        cells = wrap_cells(first_formatter(block))
        is_empty_row = ~arrow.to_numpy(cells.dictionary.is_valid()) if cells.codes is None else cells.codes < 0
        for name in other_names:
            if is_empty_row.any():
                is_empty_row &= get_missing_mask(block.cells[name])
        return (
            pc.if_else(arrow.from_numpy(is_empty_row), arrow.make_string_scalar("?"), cells.decode())
            if is_empty_row.any()
            else cells
        )

    write_rows(table, file, [format_first_column, *other_formatters], "", "\r\n", progress_callback, separator)


def _detect_decimal_ambiguity(values: ColumnValues) -> set[bool]:
    """Return {True} if `values` would also parse with a decimal comma, as 1.125 and 40 do, and else {False}.

    Return an empty set if they are all integers.
    """
    has_fractions = False
    for rows in slice(_SAMPLE_ROWS), *split_range(len(values), _SCAN_ROWS):
        sample = values[rows]
        if not (is_fraction := sample > np.floor(sample)).any():
            continue
        # smaller values may have no point, as in 1e-7
        fractions = sample[(np.abs(sample) >= 1e-6) & is_fraction]
        has_fractions = has_fractions or len(fractions) > 0
        magnitudes = np.abs(fractions)
        if not (
            (magnitudes > 1)
            & (magnitudes < 1000)
            & (fractions.round(3) == fractions)
            & (fractions.round(2) != fractions)
        ).all():
            return {False}
    return {True} if has_fractions else set()


def _make_column_formatter(column: Column, zero_padded_names: set[str], units: dict[str, str]) -> ColumnFormatter:
    name = column.name
    match column.type:
        case ColumnType.NUMERIC if column.is_duration:
            return lambda block: serialize_durations(block.cells[name])
        case ColumnType.NUMERIC if name in zero_padded_names:
            return lambda block: pc.replace_substring_regex(serialize_numbers(block.cells[name]), r"(\.\d+)", r"\10")
        case ColumnType.NUMERIC:
            return lambda block: serialize_numeric_column(column, block.cells[name], len(block.cells))
        case ColumnType.NOMINAL:
            labels = _escape_formulas_and_quote(arrow.from_strings(column.labels))
            return lambda block: DictionaryArray(labels, block.cells[name])
        case ColumnType.DATE:
            unit = units[name]
            return lambda block: serialize_dates(column, block.cells[name], unit, len(block.cells))
        case ColumnType.STRING:
            return lambda block: _escape_formulas_and_quote(block.cells[name])


def _escape_formulas_and_quote(strings: arrow.StringArray) -> arrow.StringArray:
    if arrow.contains_any_byte(strings, b"=+-@\t\r"):
        strings = arrow.transform_strings_matching_regex(strings, _FORMULA_PATTERN, _escape_formulas)
    if not arrow.contains_any_byte(strings, b' ",;|\t\r\n\f'):
        return strings
    return arrow.transform_strings_matching_regex(
        strings,
        _NEEDS_QUOTES,
        lambda matches: add_prefix_and_suffix(pc.replace_substring(matches, '"', '""'), '"', '"'),
    )


def _escape_formulas(strings: arrow.StringArray) -> arrow.StringArray:
    """Prefix an apostrophe, so that a spreadsheet treats a formula as text. Signed numbers are left as they are."""
    return pc.if_else(
        pc.match_substring_regex(strings, _SIGNED_NUMBER_PATTERN), strings, add_prefix_and_suffix(strings, "'", "")
    )
