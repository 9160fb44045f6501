"""Convert calamine's cell values to the strings and numbers that type inference reads."""

import re
from collections.abc import Sequence
from datetime import datetime
from types import NoneType
from typing import Any

import numpy as np

from flowtool.data import arrow
from flowtool.parsing.amounts import is_amount, needs_decimal_comma
from flowtool.parsing.dictionary_array import ESCAPED_FORMULA_PATTERN, DictionaryArray, trim_and_nullify_missing
from flowtool.parsing.numbers import DECIMAL_SEPARATORS, MISSING_TOKENS, ParsedNumbers
from flowtool.utils.typing import FloatArray

_AMBIGUOUS_DECIMAL = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def convert_cells(cells: Sequence[Any], decimal: str, as_text: bool) -> DictionaryArray | ParsedNumbers:
    """Read one column of a batch. Numeric cells keep their value, whatever the decimal separator of text cells."""
    cell_types = set(map(type, cells))
    if cell_types <= {str, NoneType}:
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        strings = DictionaryArray(
            trim_and_nullify_missing(arrow.from_strings(list(map(format_cell, codes)))),
            np.fromiter(map(codes.get, cells), np.int32),
        )
        return strings.encode()
    if not as_text and cell_types <= {float, int, NoneType}:
        return to_parsed_numbers(cells)
    separator = ""
    if cell_types & {float, int}:
        text_values = {cell.strip().lower() for cell in cells if type(cell) is str} - {"", "?", *MISSING_TOKENS}
        if not as_text and not text_values and cell_types <= {float, int, str, NoneType}:
            return to_parsed_numbers([None if type(cell) is str else cell for cell in cells])
        if any(map(is_amount, text_values)):
            uses_comma = decimal == "comma" or (decimal == "auto" and any(map(needs_decimal_comma, text_values)))
            separator = "," if uses_comma else "."
    return DictionaryArray(
        trim_and_nullify_missing(arrow.from_strings([format_cell(cell, separator) for cell in cells]))
    )


def to_parsed_numbers(cells: Sequence[float | None] | FloatArray) -> ParsedNumbers:
    values = np.array(cells, np.float64)
    return ParsedNumbers(
        dict.fromkeys(DECIMAL_SEPARATORS, values), all_integers=np.array_equal(values, np.floor(values), equal_nan=True)
    )


def format_cells(cells: Sequence[Any]) -> list[str]:
    """Apply `format_cell`, without the cost of a call for plain text."""
    return [cell if type(cell) is str and "'" not in cell else format_cell(cell) for cell in cells]


def format_cell(cell: Any, separator: str = "") -> str:
    """Convert `cell` to text. With a decimal `separator`, a number is formatted so that it parses unambiguously."""
    if type(cell) is str:
        # The parser strips one apostrophe from '=1+1, but in a workbook that apostrophe is part of the value.
        return f"'{cell}" if cell[:1] == "'" and re.match(ESCAPED_FORMULA_PATTERN, cell) else cell
    if type(cell) is float:
        text = repr(cell).removesuffix(".0")
        return (text + "0" * bool(_AMBIGUOUS_DECIMAL.fullmatch(text))).replace(".", separator) if separator else text
    if type(cell) is datetime:
        return cell.isoformat(" ")
    return "" if cell is None else str(cell).upper() if isinstance(cell, bool) else str(cell)
