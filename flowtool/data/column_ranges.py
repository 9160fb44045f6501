"""Weka-style column ranges, for a flow that was imported without access to its data.

In a list of column names, `#1-4,7` or `#first-last` selects columns by 1-based position. `#not 2` and
`#not class` exclude columns from the selection.
"""

import re
from collections.abc import Collection, Sequence

from flowtool.data.column import Column, ColumnType, Role, normalize_nfc
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_count, quote_value

ALL_COLUMNS = "#first-last"
EXCLUDE_CLASS = "#not class"  # not translated

_BOUND = r"(?:first|last|[1-9][0-9]{0,8})"
_RANGE_LIST = re.compile(rf"#(not )?({_BOUND}(?:-{_BOUND})?(?:,{_BOUND}(?:-{_BOUND})?)*)")


def is_column_range(name: str) -> bool:
    return name == EXCLUDE_CLASS or _RANGE_LIST.fullmatch(name) is not None


def resolve_column_ranges(
    columns: Sequence[Column], entries: Sequence[str], types: Collection[ColumnType]
) -> list[str]:
    """Expand the ranges in `entries` to column names. As in Weka, a range skips columns not of `types`."""
    included: list[str] = []
    excluded: set[str] = set()
    for entry in entries:
        if not is_column_range(entry) or any(normalize_nfc(column.name) == entry for column in columns):
            included.append(entry)
        elif entry.startswith("#not "):
            excluded.update(column.name for column in _expand_range(columns, entry))
        else:
            included += [column.name for column in _expand_range(columns, entry) if column.type in types]
    return [name for name in included if name not in excluded]


def _expand_range(columns: Sequence[Column], entry: str) -> list[Column]:
    if entry == EXCLUDE_CLASS:
        return [column for column in columns if column.role == Role.CLASS]
    indices: set[int] = set()
    for range_text in set(entry.removeprefix("#").removeprefix("not ").split(",")):
        bounds = [
            1 if bound == "first" else len(columns) if bound == "last" else int(bound)
            for bound in range_text.split("-")
        ]
        if max(bounds) > len(columns):
            message = tr(
                "There is no column at {location}: the table has {count}. Choose the columns again.",
                location=quote_value(range_text),
                count=format_count(len(columns), "column"),
            )
            raise FlowtoolError(message)
        indices.update(range(max(1, min(bounds)) - 1, max(bounds)))
    return [columns[index] for index in sorted(indices)]
