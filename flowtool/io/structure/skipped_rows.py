"""Decide which rows below the header are not data, and describe them.

Totals, headings and footers reach the first or the last rows, so a table whose edges look like data is not scanned.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from flowtool.corrections import Correction
from flowtool.errors import Fix
from flowtool.io.structure import totals
from flowtool.io.structure.footer import find_footer_start, find_sparse_suffix_start
from flowtool.io.structure.header import DetectedHeader
from flowtool.io.structure.heading_rows import HeadingRule, find_balance_rows
from flowtool.io.structure.raw_row import SAMPLE_COLUMN_COUNT, RawRow, get_column_cells, is_value
from flowtool.io.structure.total_rows import Label, classify_label, is_possible_sum, is_statistic_row
from flowtool.io.structure.total_scan import NumberedBatch, scan_rows
from flowtool.language import tr, tr_plural
from flowtool.parsing.options import FileOptions
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback

_MIN_LONG_TABLE_ROWS = 10_000


@dataclass
class SkippedRows:
    format_location: Callable[[int], str]
    """Formats a row number."""
    numbers: set[int] = field(default_factory=set)
    corrections: list[Correction] = field(default_factory=list)

    def add_text_rows(self, numbers: Iterable[int], message: str) -> None:
        self.numbers.update(numbers)
        self.corrections.append(Correction(message, overrides=(Fix(tr("Read as data"), {"text_rows": "keep"}),)))

    def add_totals(self, numbers: Iterable[int], message: str, is_warning: bool = False) -> None:
        self.numbers.update(numbers)
        self.corrections.append(Correction(message, is_warning, (Fix(tr("Read as data"), {"totals": "keep"}),)))


def find_skipped_rows(
    header: DetectedHeader,
    last_rows: Sequence[RawRow],
    repeated_header_numbers: Sequence[int],
    options: FileOptions,
    read_batches: Callable[[set[int]], Iterable[NumberedBatch]],
    format_location: Callable[[int], str],
    progress_callback: ProgressCallback,
) -> SkippedRows:
    """Find the repeated headers, the footer and the totals. `read_batches` takes the row numbers to leave out."""
    skipped = SkippedRows(format_location)
    column_count = min(len(header.names), SAMPLE_COLUMN_COUNT)
    if repeated_header_numbers and options.text_rows == "skip":
        message = tr_plural(
            "Skipped {count:,} row that repeats the header, in {location}.",
            "Skipped {count:,} rows that repeat the header, the first in {location}.",
            len(repeated_header_numbers),
            location=format_location(repeated_header_numbers[0]),
        )
        skipped.add_text_rows(repeated_header_numbers, message)
    last_rows = [row for row in last_rows if row.number not in skipped.numbers]
    if last_rows and options.text_rows == "skip":
        _add_headings(skipped, header.first_data_rows, last_rows, column_count, read_batches, progress_callback)
        last_rows = [row for row in last_rows if row.number not in skipped.numbers]
    footer_start = _find_end_of_data(last_rows, column_count)
    footer, last_rows = last_rows[footer_start:], last_rows[:footer_start]
    excluded_numbers = skipped.numbers | {row.number for row in footer}
    first_rows = [row for row in header.first_data_rows if row.number not in excluded_numbers]
    if options.text_rows == "skip" and (balance_numbers := find_balance_rows(first_rows, last_rows)):
        message = tr(
            "Skipped the opening or closing balance, in {locations}.",
            locations=", ".join(map(format_location, sorted(balance_numbers))),
        )
        skipped.add_text_rows(balance_numbers, message)
        excluded_numbers |= balance_numbers
        first_rows, last_rows = (
            [r for r in rows if r.number not in balance_numbers] for rows in (first_rows, last_rows)
        )
    if last_rows and options.totals != "keep":
        _add_totals(
            skipped,
            first_rows,
            last_rows,
            column_count,
            options.totals == "skip",
            lambda: read_batches(excluded_numbers),
            progress_callback,
        )
    if footer and options.text_rows == "skip":
        message = tr_plural(
            "Skipped {count:,} footer row in {location}: {text}.",
            "Skipped {count:,} footer rows from {location} on, starting with {text}.",
            len(footer),
            location=format_location(footer[0].number),
            text=quote_value(footer[0].first_text),
        )
        skipped.add_text_rows((row.number for row in footer), message)
    return skipped


def _add_headings(
    skipped: SkippedRows,
    first_rows: Sequence[RawRow],
    last_rows: Sequence[RawRow],
    column_count: int,
    read_batches: Callable[[set[int]], Iterable[NumberedBatch]],
    progress_callback: ProgressCallback,
) -> None:
    """Skip the headings and page numbers above the last row with values. Those below it belong to the footer."""
    if all(row.nonempty_count > 1 for row in (*first_rows, *last_rows)):
        return
    end = next(
        (row.number for row in reversed(last_rows) if row.nonempty_count > 1 and any(map(is_value, row.cells))), 0
    )
    first_rows, last_rows = (
        [row for row in rows if row.number <= end and row.number not in skipped.numbers]
        for rows in (first_rows, last_rows)
    )
    rule = HeadingRule(first_rows, last_rows, column_count)
    if not rule.has_match_in_sample():
        return
    if rows := [row for row in rule.find_rows(read_batches(skipped.numbers), progress_callback) if row.number < end]:
        message = tr_plural(
            "Skipped {count:,} heading among the data, in {location}: {text}.",
            "Skipped {count:,} headings among the data, the first in {location}: {text}.",
            len(rows),
            location=skipped.format_location(rows[0].number),
            text=quote_value(rows[0].first_text),
        )
        skipped.add_text_rows((row.number for row in rows), message)


def _find_end_of_data(last_rows: Sequence[RawRow], column_count: int) -> int:
    """Return the index of the first footer row. Below a total, text in a column of values starts the footer."""
    start = footer_start = find_footer_start(last_rows, column_count)
    sparse_start = find_sparse_suffix_start(last_rows[:footer_start], column_count)
    while start > 1 and (start > sparse_start or not any(map(is_value, last_rows[start - 1].cells))):
        start -= 1
    if start == footer_start or classify_label(last_rows[start - 1]) is not Label.TOTAL:
        return footer_start
    has_text = any(_has_text_among_values(row, last_rows[: start - 1]) for row in last_rows[start:footer_start])
    return start if has_text else footer_start


def _has_text_among_values(row: RawRow, data_rows: Sequence[RawRow]) -> bool:
    columns = (
        get_column_cells(data_rows, index) for index, cell in enumerate(row.cells) if cell and not is_value(cell)
    )
    return any(column and all(map(is_value, column)) for column in columns)


def _add_totals(
    skipped: SkippedRows,
    first_rows: Sequence[RawRow],
    last_rows: Sequence[RawRow],
    column_count: int,
    trusts_labels: bool,
    read_batches: Callable[[], Iterable[NumberedBatch]],
    progress_callback: ProgressCallback,
) -> None:
    # Rows such as Average or Max, and rows without numbers, may follow the total.
    statistics = _find_statistic_rows(last_rows)
    last_rows = [row for row in last_rows if row not in statistics]
    end = find_sparse_suffix_start(last_rows, column_count)
    trailing_rows, last_rows = last_rows[end:], last_rows[:end]
    is_long_table = bool(last_rows) and last_rows[-1].number > _MIN_LONG_TABLE_ROWS
    edge_rows = [row for row in trailing_rows if classify_label(row) is Label.TOTAL] + [
        rows[0]
        for rows in (first_rows, last_rows[::-1])
        if len(rows) > 2
        if classify_label(rows[0]) is not Label.NONE or is_possible_sum(rows[0], rows[1:], is_long_table)
    ]
    if not edge_rows and not statistics:
        return
    scan = scan_rows(read_batches, column_count, edge_rows + statistics, progress_callback)
    statistic_numbers = {row.number for row in statistics}
    total_by_statistic = totals.match_statistics_to_totals(scan)
    other_candidates = [
        row for row in scan.candidates if row.number not in statistic_numbers and row.number not in total_by_statistic
    ]
    numbers = totals.find_totals(scan._replace(candidates=other_candidates), progress_callback)
    numbers |= {number for number, total_number in total_by_statistic.items() if total_number in numbers}
    if (numbers and max(numbers) >= last_rows[-1].number) or any(
        is_statistic_row(row, only_mean=True) and totals.is_mean_row(scan, row.number, numbers | statistic_numbers)
        for row in statistics
    ):
        numbers |= statistic_numbers
    if numbers:
        message = tr_plural(
            "Skipped {count:,} row that holds totals of the other rows, in {location}.",
            "Skipped {count:,} rows that hold totals of the other rows, the first in {location}.",
            len(numbers),
            location=skipped.format_location(min(numbers)),
        )
        skipped.add_totals(numbers, message)
    # A label that other rows share is a category.
    is_label_rare = sum(row.label is Label.TOTAL and row.number not in numbers for row in scan.candidates) <= 2
    for row in edge_rows:
        if row.number not in numbers and classify_label(row) is Label.TOTAL and (is_label_rare or trusts_labels):
            _add_unverified_total(skipped, row, trusts_labels or _is_unlike_records(row, last_rows))


def _find_statistic_rows(last_rows: Sequence[RawRow]) -> list[RawRow]:
    """Return the rows such as Average or Max at the end of the table, before or after the total."""
    if not any(map(is_statistic_row, last_rows)):
        return []
    # Each subtotal may have the same statistics below it.
    labels, follows_total = [], False
    for row in last_rows:
        if not (follows_total and is_statistic_row(row)):
            follows_total = classify_label(row) is Label.TOTAL
            labels.append(row.first_text)

    def is_statistic(row: RawRow) -> bool:
        return is_statistic_row(row) and labels.count(row.first_text) <= 1

    rows = [*takewhile(lambda row: is_statistic(row) or classify_label(row) is Label.TOTAL, last_rows[:0:-1])][::-1]
    if rows and not is_statistic_row(rows[0], only_mean=True) and not any(map(is_statistic, rows[1:2])):
        rows = rows[1:]  # the last customer may be named Max
    return list(filter(is_statistic, rows))


def _is_unlike_records(row: RawRow, sample_rows: Sequence[RawRow]) -> bool:
    """Whether `row`, which is labeled as a total, cannot be a record that happens to have this name."""
    records = [other for other in sample_rows if classify_label(other) is Label.NONE]
    label_cells = [cell if classify_label(RawRow(0, [cell])) is Label.TOTAL else "" for cell in row.cells]
    lacks_key = any(
        not cell and all(other.get_cell(index) for other in records) for index, cell in enumerate(row.cells)
    )
    # A formula that was saved without its result is empty or 0.
    has_no_number = all(cell in ("", "0") or label for cell, label in zip(row.cells, label_cells, strict=True))
    return len(records) > 1 and (
        _has_text_among_values(RawRow(row.number, label_cells), records)
        or (has_no_number and any(map(is_value, records[-1].cells)))
        or (lacks_key and is_possible_sum(row, records))
    )


def _add_unverified_total(skipped: SkippedRows, row: RawRow, is_skipped: bool) -> None:
    """Report `row`, which is labeled as a total but is not the sum of the others."""
    location = skipped.format_location(row.number)
    if is_skipped:
        message = tr(
            "Skipped {location}, which is named like a total but is not the sum of the other rows.", location=location
        )
        skipped.add_totals([row.number], message, is_warning=True)
    else:
        message = tr(
            "Kept {location}, which is named like a total but is not the sum of the other rows.", location=location
        )
        skipped.corrections.append(Correction(message, True, (Fix(tr("Skip it"), {"totals": "skip"}),)))
