"""Serialize rows as the XML of a worksheet, one column at a time."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter.utility import xl_col_to_name

from flowtool.data import Column, ColumnType, ColumnValues
from flowtool.parsing.dates import EXCEL_EPOCH
from flowtool.parsing.to_text import serialize_dates
from flowtool.utils.parallel import ProgressCallback

# Earlier serial dates are unreliable, since Excel counts the nonexistent 29 February 1900.
_MIN_DATE = np.datetime64("1900-03-01", "ms")
_INVALID_CHARACTERS = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_ESCAPE_PATTERN = re.compile(_INVALID_CHARACTERS + "|_(?=x[0-9A-Fa-f]{4}_)")  # not translated
"""What Excel stores as `_xHHHH_`: a character that XML lacks, and the underscore of text that looks like an escape."""
_TEXT_START, _TEXT_END = '" t="inlineStr"><is><t xml:space="preserve">', "</t></is></c>"  # not translated


def serialize_rows(
    columns: Sequence[Column],
    column_values: Sequence[ColumnValues],
    date_units: Sequence[str],
    style_indices: Sequence[int],
    first_row_number: int,
    progress_callback: ProgressCallback,
) -> bytes:
    """Return one `row` element for each row of `column_values`. Text is always an inline string, never a formula."""
    row_numbers = pa.array(np.arange(len(column_values[0])) + first_row_number).cast(pa.large_string())
    cells = []
    for index, (column, values) in enumerate(zip(columns, column_values, strict=True)):
        progress_callback()
        tails = _serialize_cell_tails(column, values, date_units[index], style_indices[index])
        cells.append(_concatenate(f'<c r="{xl_col_to_name(index)}', row_numbers, tails).fill_null(""))  # not translated
    contents = _concatenate(*cells)
    # Readers skip an empty row.
    placeholders = _concatenate('<c r="A', row_numbers, f"{_TEXT_START}?{_TEXT_END}")  # not translated
    contents = pc.if_else(pc.equal(contents, ""), placeholders, contents)
    rows = _concatenate('<row r="', row_numbers, '">', contents, "</row>")  # not translated
    return b"".join(rows.cast(pa.large_binary()).to_pylist())


def _serialize_cell_tails(column: Column, values: ColumnValues, date_unit: str, style_index: int) -> pa.Array:
    """Return what follows the reference in each cell's element, or null for a missing value."""
    match column.type:
        case ColumnType.NUMERIC:
            tails = _serialize_numbers(values, style_index)
            if not (is_infinite := np.isinf(values)).any():
                return tails
            texts = pa.array(np.where(values > 0, "Infinity", "-Infinity"))  # not translated
            return pc.if_else(is_infinite, _serialize_texts(texts), tails)
        case ColumnType.NOMINAL:
            codes, indices = np.unique(values, return_inverse=True)
            labels = pa.array([None if code < 0 else column.labels[code] for code in codes.tolist()], pa.large_string())
            return _serialize_texts(labels).take(indices)
        case ColumnType.DATE if column.time_zone:
            return _serialize_texts(serialize_dates(column, values, date_unit))  # a date cell has no offset
        case ColumnType.DATE:
            tails = _serialize_numbers((values - EXCEL_EPOCH) / np.timedelta64(1, "D"), style_index)
            if not (is_early := values < _MIN_DATE).any():
                return tails
            return pc.if_else(is_early, _serialize_texts(serialize_dates(column, values, date_unit)), tails)
        case ColumnType.STRING:
            return _serialize_texts(values)


def _serialize_numbers(values: ColumnValues, style_index: int) -> pa.Array:
    start = f'" s="{style_index}"><v>' if style_index else '"><v>'  # not translated
    return _concatenate(start, pa.array(values, mask=np.isnan(values)).cast(pa.large_string()), "</v></c>")


def _serialize_texts(texts: pa.Array) -> pa.Array:
    texts = texts.cast(pa.large_string())
    if pc.any(pc.match_substring_regex(texts, _INVALID_CHARACTERS + "|_x")).as_py():
        escaped = [text and _ESCAPE_PATTERN.sub(_escape_character, text) for text in texts.to_pylist()]
        texts = pa.array(escaped, pa.large_string())
    for character, entity in ("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"):  # not translated
        texts = pc.replace_substring(texts, character, entity)
    return _concatenate(_TEXT_START, texts, _TEXT_END)


def _escape_character(match: re.Match[str]) -> str:
    return f"_x{ord(match[0]):04X}_"


def _concatenate(*parts: str | pa.Array) -> pa.Array:
    """Concatenate `parts` element by element. The result is null where any part is."""
    arguments = (pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*arguments)
