"""Read the rows below the header, validate them against it, and yield them as batches for parsing."""

from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from flowtool.errors import LineError
from flowtool.io.csv import scan
from flowtool.io.csv.layout import CsvLayout
from flowtool.io.csv.split import (
    CELL_COUNT,
    LINE_NUMBER,
    MAX_LINE_NUMBER,
    USED_WIDTH,
    FastTokenizerRows,
    ScannedRows,
    split_rows,
)
from flowtool.io.limits import TableSizeGuard
from flowtool.io.structure.raw_row import SAMPLE_COLUMN_COUNT, SAMPLE_ROW_COUNT, RawRow
from flowtool.io.text.cell_matrix import CellMatrix
from flowtool.io.text.chunk_reader import TextChunk
from flowtool.io.text.number_kernels import parse_numeric_columns
from flowtool.io.text.string_kernels import read_string_column
from flowtool.language import tr
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.number_matrix import NumberMatrix, NumberMatrixReader
from flowtool.parsing.numbers import ParsedNumbers
from flowtool.parsing.options import format_loader_setting_name
from flowtool.utils.formatting import format_count, quote_value


@dataclass
class _SpanBatchReader(NumberMatrixReader):
    """A `BatchReader` over cell spans. Numbers are parsed on first use, which happens on a pool thread."""

    cells: CellMatrix
    line_numbers: range | scan.UInt32Array
    numbers: NumberMatrix | None = None

    def __call__(self, column_index: int, as_text: bool) -> DictionaryArray | ParsedNumbers:
        if not as_text and (numbers := self.read_number_matrix().get_column(column_index)):
            return numbers
        return read_string_column(self.cells.buffer, self.cells.get_column_spans(column_index))

    def read_number_matrix(self) -> NumberMatrix:
        self.numbers = self.numbers or parse_numeric_columns(self.cells)
        return self.numbers

    def get_last_rows(self, count: int) -> list[RawRow]:
        buffer = self.cells.buffer.data
        spans = self.cells.get_spans(slice(SAMPLE_COLUMN_COUNT), slice(-count, None)).transpose(1, 0, 2).tolist()
        return [
            RawRow(int(line), [str(buffer[start:stop], "utf-8") for start, stop in row_spans])
            for line, row_spans in zip(self.line_numbers[-count:], spans, strict=True)
        ]

    def find_lines_equal_to(self, row: RawRow) -> list[int]:
        """Return the line numbers of the rows whose first cells are those of `row`."""
        cells, selections = self.cells, []
        for index, cell in enumerate(row.cells[: min(SAMPLE_COLUMN_COUNT, cells.starts.shape[1])]):
            text, spans = np.frombuffer(cell.encode(), np.uint8), cells.get_column_spans(index)
            matches = np.flatnonzero(spans[:, 1] - spans[:, 0] == len(text))
            for offset, byte in enumerate(text):
                if len(matches):
                    matches = matches[cells.buffer[spans[matches, 0] + offset] == byte]
            if not len(matches):
                return []
            cells = cells.take_rows(matches)
            selections.append(matches)
        return list(reduce(np.take, selections, np.asarray(self.line_numbers)).tolist())


@dataclass
class DataRowReader:
    """Reads the rows from `first_line` on, except `skipped_lines`. The other fields describe the latest read."""

    layout: CsvLayout
    first_line: int
    skipped_lines: Sequence[int] = ()
    """In ascending order."""
    checks_memory: bool = True
    """Whether to refuse rows that would not fit in memory together."""
    line_numbers: list[range | scan.UInt32Array] = field(default_factory=list)
    short_row_count: int = 0
    first_short_line: int = 0
    repeated_header_lines: list[int] = field(default_factory=list)
    last_rows: list[RawRow] = field(default_factory=list)

    def iter_batches(self, stream: Iterator[TextChunk]) -> Generator[_SpanBatchReader]:
        self.line_numbers, self.short_row_count, self.first_short_line = [], 0, 0
        self.repeated_header_lines, self.last_rows = [], []
        last_batches: list[_SpanBatchReader] = []
        try:
            for batch in self._iter_unrecorded_batches(stream):
                if len(batch.line_numbers):
                    self.line_numbers.append(batch.line_numbers)
                    for row in self.layout.header.repeatable_rows:
                        self.repeated_header_lines += batch.find_lines_equal_to(row)
                    is_long = len(batch.line_numbers) >= SAMPLE_ROW_COUNT
                    last_batches = [*([] if is_long else last_batches[-SAMPLE_ROW_COUNT:]), replace(batch)]
                yield batch
        finally:  # a partition may end inside a quoted cell
            rows = [row for batch in last_batches for row in batch.get_last_rows(SAMPLE_ROW_COUNT)]
            self.last_rows = rows[-SAMPLE_ROW_COUNT:]

    def _iter_unrecorded_batches(self, stream: Iterator[TextChunk]) -> Iterator[_SpanBatchReader]:
        column_count = len(self.layout.header.names)
        size_guard = TableSizeGuard(self.layout.path.name, column_count)
        for rows in split_rows(
            stream,
            self.layout.separator,
            self.layout.quotes,
            column_count,
            range(self.first_line + bool(self.first_line), MAX_LINE_NUMBER),
        ):
            if self.checks_memory:
                row_count = len(rows.line_numbers if isinstance(rows, FastTokenizerRows) else rows.row_info)
                size_guard.add_rows(row_count, rows.fraction_read)
            if isinstance(rows, FastTokenizerRows):
                if skipped_lines := self._get_skipped_lines(rows.line_numbers[0], rows.line_numbers[-1]):
                    indices = np.array(skipped_lines) - rows.line_numbers.start
                    lines = np.arange(rows.line_numbers.start, rows.line_numbers.stop, dtype=np.uint32)
                    kept_indices = np.delete(np.arange(len(lines)), indices)
                    yield _SpanBatchReader(rows.cells.take_rows(kept_indices), lines[kept_indices])
                else:
                    yield _SpanBatchReader(rows.cells, rows.line_numbers)
                continue
            rows = rows.select_lines(self.first_line, MAX_LINE_NUMBER)
            lines = rows.row_info[:, LINE_NUMBER]
            if len(lines) and (skipped_lines := self._get_skipped_lines(lines[0], lines[-1])):
                rows = replace(rows, row_info=rows.row_info[~np.isin(lines, skipped_lines)])
                lines = rows.row_info[:, LINE_NUMBER]
            self._validate_row_lengths(rows, column_count)
            line_range = range(int(lines[0]), int(lines[-1]) + 1) if len(lines) else range(0)
            yield _SpanBatchReader(
                rows.to_cell_matrix(column_count), line_range if len(line_range) == len(lines) else lines.copy()
            )

    def _get_skipped_lines(self, first_line: int, last_line: int) -> Sequence[int]:
        return self.skipped_lines[
            bisect_left(self.skipped_lines, first_line) : bisect_right(self.skipped_lines, last_line)
        ]

    def _validate_row_lengths(self, rows: ScannedRows, column_count: int) -> None:
        if (is_too_long := rows.row_info[:, USED_WIDTH] > column_count).any():
            row = rows.get_row(int(is_too_long.argmax()))
            reference = tr("the header") if self.layout.header.header_row else tr("the first row")
            raise LineError(
                row.number,
                tr(
                    "the row has {cells} cells but {reference} has {column_count}: {value} is left over. Put a cell "
                    "that holds {separator} in double quotes, or use {separator_setting} and {header_setting}.",
                    cells=rows.row_info[is_too_long.argmax(), USED_WIDTH],
                    reference=reference,
                    column_count=column_count,
                    value=quote_value(next(filter(None, row.cells[column_count:]), "?")),
                    separator=quote_value(self.layout.separator),
                    separator_setting=format_loader_setting_name("separator"),
                    header_setting=format_loader_setting_name("header_row"),
                ),
            )
        names = self.layout.header.names
        named_count = max((position for position, name in enumerate(names, 1) if name), default=len(names))
        if (is_too_short := rows.row_info[:, CELL_COUNT] < named_count).any():
            self.short_row_count += int(np.count_nonzero(is_too_short))
            self.first_short_line = self.first_short_line or int(rows.row_info[is_too_short.argmax(), LINE_NUMBER])

    def get_line_number(self, row: int) -> int:
        for line_numbers in self.line_numbers:
            if row < len(line_numbers):
                break
            row -= len(line_numbers)
        return int(line_numbers[row])


def format_short_row_warnings(row_count: int, location: str) -> Sequence[str]:
    return [
        tr(
            "{rows} had fewer cells than the header, the first in {location}. The remaining columns were read"
            " as missing values.",
            rows=format_count(row_count, "row"),
            location=location,
        )
    ] * bool(row_count)
