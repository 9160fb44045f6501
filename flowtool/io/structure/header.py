"""Detect the title rows and the header of a CSV file or worksheet."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from flowtool.corrections import Correction
from flowtool.errors import Fix, FlowtoolError
from flowtool.io.structure.header_rows import YEAR, combine_header_rows, count_header_rows, is_group_row
from flowtool.io.structure.raw_row import SAMPLE_COLUMN_COUNT, SAMPLE_ROW_COUNT, RawRow
from flowtool.language import tr, tr_plural
from flowtool.parsing.numbers import is_number
from flowtool.parsing.options import FileOptions, LoadResult, format_loader_setting_name
from flowtool.parsing.table_builder import clean_column_names
from flowtool.utils.formatting import format_name_list, quote_value

_MISSING_TOKENS = ("?", "NA", "N/A", "#N/A", "NULL")


class DetectedHeader(NamedTuple):
    names: Sequence[str]
    rows: Sequence[RawRow]
    """The rows that `names` come from. There are none if the table has no header."""
    first_data_row: int
    first_data_rows: Sequence[RawRow]
    """A sample of the rows below the header."""
    corrections: Sequence[Correction]

    @property
    def header_row(self) -> int:
        """The header's first row number, or 0 if there is no header."""
        return self.rows[0].number if self.rows else 0

    @property
    def repeatable_rows(self) -> Sequence[RawRow]:
        """The header rows, if they have enough names that a copy among the data is no coincidence."""
        return self.rows if any(row.nonempty_count > 1 for row in self.rows) else ()

    def add_header_info_to_result(self, result: LoadResult) -> None:
        result.inferred_options["header_row"] = self.header_row
        if len(self.rows) > 1:
            result.inferred_options["header_row_count"] = len(self.rows)
        result.corrections[:0] = self.corrections


def get_header_sample_row_count(column_count: int) -> int:
    """Return how many leading rows header detection examines."""
    return min(100, 12 + 5000 // max(1, column_count))


def detect_header(rows: Sequence[RawRow], options: FileOptions) -> DetectedHeader:
    """Find the header among the leading non-empty `rows`, which start at `options.header_row` if that is set."""
    if options.header_row and (not rows or rows[0].number != options.header_row):
        raise FlowtoolError(
            tr(
                "Row {header_row} is empty, so it cannot be the header. Select another with {setting}.",
                header_row=options.header_row,
                setting=format_loader_setting_name("header_row"),
            )
        )
    corrections: list[Correction] = []
    title_count = _count_title_rows(rows, options)
    start = 0 if options.header_row else title_count
    if start:
        message = tr(
            "Skipped {rows} above the table, starting with {title}.",
            rows=tr_plural("{count:,} title row", "{count:,} title rows", start),
            title=quote_value(rows[0].first_text),
        )
        override = Fix(tr("Use it as the header"), {"header_row": rows[0].number, "header_row_count": 1})
        corrections.append(Correction(message, overrides=(override,)))
    rows = rows[start:]
    row_count = 0 if options.header_row == 0 else options.header_row_count or count_header_rows(rows)
    if options.header_row is None and not options.header_row_count:
        row_count = _check_first_row(rows, row_count, corrections)
    header_rows = rows[:row_count]
    names = combine_header_rows(header_rows) if header_rows else []
    if options.header_row == 0 or start < title_count:  # a title has fewer cells than the table
        names += [""] * (max(len(row.cells) for row in rows) - len(names))
    names = deduplicate_names(names or [""] * len(rows[0].cells), corrections)
    if len(header_rows) > 1 and not options.header_row_count:
        message = tr(
            "Combined {count} header rows into names such as {name}.",
            count=row_count,
            name=quote_value(next(filter(None, reversed(names)))),
        )
        corrections.append(Correction(message, overrides=(Fix(tr("Use one header row"), {"header_row_count": 1}),)))
    return DetectedHeader(
        names,
        header_rows,
        header_rows[-1].number + 1 if header_rows else rows[0].number,
        [RawRow(row.number, row.cells[:SAMPLE_COLUMN_COUNT]) for row in rows[row_count:][:SAMPLE_ROW_COUNT]],
        corrections,
    )


def _count_title_rows(rows: Sequence[RawRow], options: FileOptions) -> int:
    """Return the number of rows above the table. The text before a Markdown code fence is a title too."""
    fence_indices = [index for index, row in enumerate(rows) if row.is_code_fence]
    start, stop = 0, len(rows)
    if fence_indices and (len(fence_indices) > 1 or fence_indices[0] < (len(rows) - 1) / 2):
        start, stop = fence_indices[0] + 1, [*fence_indices, stop][1]
    if start == stop:
        return 0
    index = rows.index(_find_first_non_title_row(rows[start:stop]))
    has_group_row = index > start and options.header_row != 0 and options.header_row_count != 1
    if has_group_row and is_group_row(rows[index - 1], rows[index]) and count_header_rows(rows[index - 1 :]) > 1:
        return index - 1
    return index


def _check_first_row(rows: Sequence[RawRow], header_row_count: int, corrections: list[Correction]) -> int:
    """Return `header_row_count`, or 0 if the first of `rows` is data."""
    first_row, later_rows = rows[0], rows[1:]
    numeric_indices = first_row.numeric_indices
    has_only_years = all(YEAR.fullmatch(first_row.cells[index]) for index in numeric_indices)
    if not numeric_indices or (has_only_years and header_row_count > 1):
        return header_row_count
    text_cells = [
        (index, cell)
        for index, cell in enumerate(first_row.cells)
        if cell and cell.upper() not in _MISSING_TOKENS and not is_number(cell)
    ]
    resembles_data = bool(later_rows) and numeric_indices == later_rows[0].numeric_indices and not has_only_years
    text_recurs = all(any(cell == row.get_cell(index) for row in later_rows) for index, cell in text_cells)
    if not text_cells or (resembles_data and text_recurs):
        message = tr(
            "Row {number} holds numbers, so it was read as data and not as the header.", number=first_row.number
        )
        override = Fix(tr("Use it as the header"), {"header_row": first_row.number})
        corrections.append(Correction(message, overrides=(override,)))
        return 0
    if resembles_data:
        message = tr(
            "Row {number} was read as the header, but holds numbers such as {cells}.",
            number=first_row.number,
            cells=quote_value(first_row.cells[numeric_indices[0]]),
        )
        corrections.append(Correction(message, True, (Fix(tr("Read as data"), {"header_row": 0}),)))
    return header_row_count


def deduplicate_names(names: Sequence[str], corrections: list[Correction]) -> list[str]:
    """Return `names`, in which the second "Why?" is "Why? (2)"."""
    cleaned_names, names = clean_column_names(names), list(names)
    used_names, counts, new_names = set(cleaned_names), Counter[str](), []
    for index, name in enumerate(cleaned_names):
        counts[name] += 1
        if name and counts[name] > 1:
            while (new_name := f"{name} ({counts[name]})") in used_names:
                counts[name] += 1
            names[index] = new_name
            new_names.append(new_name)
    if new_names:
        message = tr("Numbered the repeated column names: {names}.", names=format_name_list(new_names, 4))
        override = Fix(tr("Ignore these columns"), {"roles": dict.fromkeys(new_names, "ignored")})
        corrections.append(Correction(message, overrides=(override,)))
    return names


def _find_first_non_title_row(rows: Sequence[RawRow]) -> RawRow:
    """Return the first row that is not a title. A title row is narrower than the table."""
    typical_count = sorted(row.nonempty_count for row in rows)[len(rows) * 3 // 4]
    typical_width = sorted(row.used_width for row in rows)[len(rows) * 3 // 4]
    # A single name at the right is a header only on line 1, where pandas leaves its index unnamed.
    is_full_width = (row.used_width >= typical_width and (row.nonempty_count > 1 or row.number == 1) for row in rows)
    index = next(
        index
        for index, is_wide in enumerate(is_full_width)
        if is_wide or rows[index].nonempty_count > typical_count / 2
    )
    if rows[index].nonempty_count >= typical_count:
        return rows[0 if 0 < index == len(rows) - 1 and rows[index].numeric_indices else index]
    # Distinguish a wide title from a header with an empty name: a title is followed by a row of names.
    for above, row, below in zip(rows[index : index + 10], rows[index + 1 :], rows[index + 2 :], strict=False):
        if row.nonempty_count >= typical_count:
            follows_blank_row = row.number > above.number + 1
            return row if not row.numeric_indices and (follows_blank_row or below.numeric_indices) else rows[index]
    return rows[index]
