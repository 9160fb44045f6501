"""Preserve ids that an ARFF file declares numeric but that float64 would round."""

from collections.abc import Callable

import numpy as np

from flowtool.corrections import Correction
from flowtool.data import ColumnType, Table
from flowtool.errors import Fix
from flowtool.language import tr
from flowtool.parsing.numbers import LONG_INTEGER_PATTERN, has_match
from flowtool.parsing.options import LoadResult, ParseOptions
from flowtool.parsing.to_text import EXACT_INTEGER_LIMIT
from flowtool.utils.formatting import quote_value


def read_with_long_ids_as_strings(read: Callable[[list[str]], LoadResult], parse_options: ParseOptions) -> LoadResult:
    """Load the file, and reload it with long integer ids as strings if it has any.

    `read` takes the names of the columns to read as strings.
    """
    result = read([])
    text_types = ColumnType.NOMINAL, ColumnType.STRING
    candidates = [
        column.name
        for column in result.table.schema
        if column.type == ColumnType.NUMERIC
        and (parse_options.is_id_column(column.name) or parse_options.types.get(column.name) in text_types)
        and _exceeds_exact_float_integers(result.table, column.name)
    ]
    if not candidates:
        return result
    result = read(candidates)
    names = [name for name in candidates if _has_long_integer(result.table, name)]
    if names != candidates:
        result = read(names)
    result.corrections += [
        Correction(
            tr(
                "Column {name} is declared numeric but was read as text, to keep all digits of its ids.",
                name=quote_value(name),
            ),
            overrides=(Fix(tr("Read as numbers"), {"types": {name: "numeric"}}),),
        )
        for name in names
        if name not in parse_options.types
    ]
    return result


def _exceeds_exact_float_integers(table: Table, name: str) -> bool:
    return any(table.map(lambda block: bool((np.abs(block.cells[name]) >= EXACT_INTEGER_LIMIT).any())))


def _has_long_integer(table: Table, name: str) -> bool:
    return any(table.map(lambda block: has_match(block.cells[name], LONG_INTEGER_PATTERN)))
