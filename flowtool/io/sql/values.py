"""Choose how to store a column in a database, and refuse a column type that would alter its values."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowtool import store
from flowtool.data import Block, Column, ColumnType, ColumnValues, Role, Table, to_string_array
from flowtool.errors import FlowtoolError
from flowtool.io.parquet.write import to_arrow_array
from flowtool.io.sql.session import Session, ValueKind
from flowtool.language import tr
from flowtool.parsing.to_text import EXACT_INTEGER_LIMIT, serialize_durations
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback

_INTEGER_TYPE_PATTERN = re.compile(r"(tiny|small|medium|big)?int(eger)?\b")
_WHOLE_DECIMAL_TYPE_PATTERN = re.compile(r"(numeric|decimal)\(\d+,0\)")
_DECIMAL_TYPE_PATTERN = re.compile(r"numeric|decimal")
_FLOAT_TYPE_PATTERN = re.compile(r"real|float|double")
_DURATION_TYPE_PATTERN = re.compile(r"(time|interval)\b")
_LOCAL_TIME_TYPE_PATTERN = re.compile(r"date|timestamp without")
# PostgreSQL casts text to boolean, but not a double. MySQL takes a number for the index of an enumeration's label.
_TEXT_TYPE_PATTERN = re.compile(r"char|text|bool|^(enum|set)\(")
_NUMERIC_CODE_PATTERN = r"^\s*(\+\d+|0\d+|\d+[eE]\d+)\s*$"
"""Text such as 007, +8490 or 12E4, which a numeric column would store as a different text."""


def choose_value_kind(session: Session, data: Table, column: Column, type_name: str = "") -> ValueKind:
    """Return how to store `column`, in a new column or in an existing one of the SQL type `type_name`."""
    if _TEXT_TYPE_PATTERN.search(type_name):
        return "text"
    if column.type == ColumnType.NUMERIC and column.is_duration and _DURATION_TYPE_PATTERN.match(type_name):
        return "duration"
    if any(
        store.each(partial(_is_altered_by_type, column, type_name, session.dialect), data.blocks) if type_name else ()
    ):
        message = tr(
            "The database column {column} has the type {type}, which would alter some of these values.",
            column=quote_value(column.name),
            type=quote_value(type_name),
        )
        raise FlowtoolError(message)
    if _INTEGER_TYPE_PATTERN.match(type_name):
        if not _holds_integers(data, column, session.progress_callback):  # the database would round them
            message = tr(
                "The database column {column} holds whole numbers, but these rows have other values in it.",
                column=quote_value(column.name),
            )
            raise FlowtoolError(message)
        return "integer"
    if column.type == ColumnType.DATE:
        kind: ValueKind = (
            "instant" if column.time_zone and not _LOCAL_TIME_TYPE_PATTERN.match(type_name) else "timestamp"
        )
        return kind if kind in session.type_names else "text"
    # Other numbers stay floating-point, so that next month's rows can be appended even if they have decimals.
    is_integer_id = column.role == Role.ID and _holds_integers(data, column, session.progress_callback)
    if column.type == ColumnType.NUMERIC:
        return "integer" if is_integer_id else "float"
    return "integer" if is_integer_id and any(store.each(partial(_has_long_integer, column), data.blocks)) else "text"


def _is_altered_by_type(column: Column, type_name: str, dialect: str, block: Block) -> bool:
    """Return whether a column of the SQL type `type_name` would drop a time, a fraction or a part of a code."""
    values: Any = block.cells[column.name]
    is_whole_decimal = bool(_WHOLE_DECIMAL_TYPE_PATTERN.match(type_name))
    if column.type == ColumnType.DATE:
        return type_name == "date" and bool((values > values.astype("datetime64[D]")).any())
    if column.type == ColumnType.NUMERIC:
        return is_whole_decimal and bool((values > np.floor(values)).any())
    is_float = bool(_FLOAT_TYPE_PATTERN.match(type_name))
    if not is_float and not _DECIMAL_TYPE_PATTERN.match(type_name):
        return False
    patterns = [_NUMERIC_CODE_PATTERN, *[r"\.\d*[1-9]"] * is_whole_decimal]
    # SQLite stores an integer beyond 64 bits as a double.
    if is_float or (dialect == "sqlite" and not _is_integral(column, block)):
        patterns.append(r"^-?\d{16,}$")
    return bool(pc.any(pc.match_substring_regex(convert_values(column, values, "text"), "|".join(patterns))).as_py())


def _holds_integers(data: Table, column: Column, progress_callback: ProgressCallback) -> bool:
    return all(store.each(partial(_is_integral, column), data.blocks, progress_callback=progress_callback))


def _is_integral(column: Column, block: Block) -> bool:
    values = block.cells[column.name]
    try:
        integers = convert_values(column, values, "integer")
    except pa.ArrowInvalid:
        return False
    # The text 007 is not the number 7.
    return column.type == ColumnType.NUMERIC or bool(
        integers.cast(pa.large_string()).equals(convert_values(column, values, "text"))
    )


def _has_long_integer(column: Column, block: Block) -> bool:
    """Return whether the text column holds an integer that was loaded as text because a double would round it."""
    extremes = pc.min_max(convert_values(column, block.cells[column.name], "integer")).as_py()
    return any(abs(value or 0) >= EXACT_INTEGER_LIMIT for value in extremes.values())


def convert_values(column: Column, values: ColumnValues, kind: ValueKind) -> Any:
    if kind == "text" or (kind == "integer" and column.type != ColumnType.NUMERIC):
        array = to_string_array(column, values).cast(pa.large_string())
    elif kind == "duration":
        array = serialize_durations(values).cast(pa.large_string())
    else:
        array = to_arrow_array(replace(column, time_zone=None) if kind == "timestamp" else column, values)
    return array.cast(pa.int64()) if kind == "integer" else array
