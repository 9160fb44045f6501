"""Give each row of a vertically merged range the value that a workbook stores only in its first cell."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from python_calamine import MergedCellsNotLoaded, MergedCellsNotSupported

from flowtool.io.excel.encoded_sheet import Sheet

type NumberedRow = tuple[int, Sequence[Any]]


class MergedRange(NamedTuple):
    first_row: int
    last_row: int
    """Both are row numbers, counted from 1."""
    column_index: int
    """The index among the cells that `iter_rows` yields."""


def list_vertical_ranges(sheet: Sheet, first_data_row: int) -> list[MergedRange]:
    """Return the merged ranges of several rows that start among the data."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotLoaded, MergedCellsNotSupported:
        return []
    first_column = sheet.start[1] if sheet.start else 0
    return [
        MergedRange(top + 1, bottom + 1, left - first_column)
        for (top, left), (bottom, _) in ranges
        if bottom > top >= first_data_row - 1 and 0 <= left - first_column < sheet.width
    ]


def fill_merged_cells(
    rows: Iterator[NumberedRow], ranges: Sequence[MergedRange], filled_rows: set[int]
) -> Iterator[NumberedRow]:
    """Yield `rows` with the merged cells filled in, and add the numbers of the changed rows to `filled_rows`."""
    ranges_by_first_row: dict[int, list[MergedRange]] = {}
    for merged_range in ranges:
        ranges_by_first_row.setdefault(merged_range.first_row, []).append(merged_range)
    open_ranges: dict[int, tuple[int, Any]] = {}
    for number, cells in rows:
        open_ranges = {index: entry for index, entry in open_ranges.items() if entry[0] >= number}
        if open_ranges:
            cells = list(cells)
            for index, (_, value) in open_ranges.items():
                if cells[index] is None:
                    cells[index] = value
                    filled_rows.add(number)
        for _, last_row, index in ranges_by_first_row.get(number, ()):
            if cells[index] is not None:
                open_ranges[index] = last_row, cells[index]
        yield number, cells
