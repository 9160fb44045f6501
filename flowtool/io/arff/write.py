"""Write ARFF with liac-arff, working around the cases in which it loses data.

liac-arff has no dates or weights, writes an empty string or "?" as a missing value, does not quote braces, and
does not escape quotes in names. Its encoder formats the header and escapes all text; rows are joined in bulk.
"""

import re
from typing import BinaryIO

import arff
import numpy as np

from flowtool.data import Block, Column, ColumnType, Table, arrow
from flowtool.io.arff.roles import format_roles_comment
from flowtool.io.text.row_writer import ColumnFormatter, add_prefix_and_suffix, infer_date_units, write_rows
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.to_text import serialize_dates, serialize_numbers, serialize_numeric_column
from flowtool.utils.parallel import ProgressCallback, ignore_progress

_NEEDS_QUOTES = r"""^\??$|[\x00-\x20"'\\%,{}]"""
_QUOTED_NEEDS_ESCAPES = r"""(?s).[\x00-\x1f"'\\%]."""
_DATE_FORMATS = {"D": "yyyy-MM-dd", "s": "yyyy-MM-dd HH:mm:ss", "ms": "yyyy-MM-dd HH:mm:ss.SSS"}


def _quote_if_needed(text: str) -> str:
    encoded: str = arff.encode_string(text)
    return f"'{text}'" if encoded == text and re.search(_NEEDS_QUOTES, text) else encoded


def _quote_strings_if_needed(strings: arrow.StringArray) -> arrow.StringArray:
    def quote_strings(matches: arrow.StringArray) -> arrow.StringArray:
        return arrow.transform_strings_matching_regex(
            add_prefix_and_suffix(matches, "'", "'"),
            _QUOTED_NEEDS_ESCAPES,
            lambda quoted: arrow.map_strings(quoted, lambda text: _quote_if_needed(text[1:-1])),
        )

    return arrow.transform_strings_matching_regex(strings, _NEEDS_QUOTES, quote_strings)


class _HeaderEncoder(arff.ArffEncoder):  # type: ignore[misc]
    def __init__(self, types: dict[str, str]) -> None:
        self._attribute_types = types

    def _encode_relation(self, name: str) -> str:
        return f"@relation {_quote_if_needed(name)}"  # not translated

    def _encode_attribute(self, name: str, type_: str) -> str:
        return f"@attribute {_quote_if_needed(name)} {self._attribute_types[name]}"  # not translated


def write_arff(table: Table, file: BinaryIO, progress_callback: ProgressCallback = ignore_progress) -> None:
    units = infer_date_units(table)
    types, formatters = map(
        list, zip(*(_make_declaration_and_formatter(column, units) for column in table.schema), strict=True)
    )
    names = table.schema.names
    header = {"relation": table.name or "data", "attributes": [(name, "STRING") for name in names]}
    file.write(format_roles_comment(table.schema))
    file.write(_HeaderEncoder(dict(zip(names, types, strict=True))).encode(header).encode())
    if table.is_weighted:
        formatters.append(_format_weights)
    write_rows(table, file, formatters, "?", "\n", progress_callback)


def _make_declaration_and_formatter(column: Column, units: dict[str, str]) -> tuple[str, ColumnFormatter]:
    name = column.name
    match column.type:
        case ColumnType.NUMERIC:
            return "numeric", lambda block: serialize_numeric_column(column, block.cells[name], len(block.cells))
        case ColumnType.NOMINAL:
            labels = _quote_strings_if_needed(arrow.from_strings(column.labels))
            return f"{{{','.join(labels.to_pylist())}}}", lambda block: DictionaryArray(labels, block.cells[name])
        case ColumnType.DATE:
            unit = units[name]
            pattern = _DATE_FORMATS[unit]
            pattern = f'"{pattern.replace(" ", "'T'")}XXX"' if column.time_zone else f"'{pattern}'"
            declaration = f"date {pattern}"  # not translated
            return declaration, lambda b: add_prefix_and_suffix(
                serialize_dates(column, b.cells[name], unit, len(b.cells)), "'", "'"
            )
        case ColumnType.STRING:
            return "string", lambda block: _quote_strings_if_needed(block.cells[name])


def _format_weights(block: Block) -> arrow.StringArray:
    return add_prefix_and_suffix(
        serialize_numbers(np.ones(len(block)) if block.weights is None else block.weights), "{", "}"
    )
