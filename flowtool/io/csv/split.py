"""Split delimited text into rows and cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from flowtool.errors import LineError
from flowtool.io.csv import scan
from flowtool.io.csv.separator import SEPARATOR_DECLARATION
from flowtool.io.limits import check_column_count
from flowtool.io.structure.raw_row import RawRow
from flowtool.io.text.cell_matrix import CellMatrix
from flowtool.io.text.chunk_reader import TextChunk
from flowtool.io.text.fast_tokenizer import pad_buffer, strip_padding, try_split_simple_rows
from flowtool.language import tr
from flowtool.parsing.options import QuoteStyle
from flowtool.utils.formatting import quote_value
from flowtool.utils.typing import ByteArray

MAX_QUOTED_ROW_BYTES = 1 << 25
MAX_LINE_NUMBER = 2**32 - 1
_QUOTE_CHARACTERS = {"double": ('"', '"'), "single": ("'", "'"), "both": ('"', "'")}
CELL_COUNT, USED_WIDTH, LINE_NUMBER = 1, 2, 3
"""Columns of `ScannedRows.row_info`. Column 0 is the index of the row's first cell."""


class UnclosedQuoteError(LineError):
    """The text ends inside a quoted cell. `partial_row` is the row so far, which further text may complete."""

    partial_row = b""


@dataclass(frozen=True)
class ScannedRows:
    """The rows of a chunk, as split by the full scanner."""

    buffer: ByteArray
    cell_bounds: scan.UInt32Array
    row_info: scan.UInt32Array
    fraction_read: float

    def get_row(self, index: int) -> RawRow:
        first_cell, cell_count, used_width, line = self.row_info[index].tolist()
        check_column_count(line, cell_count)
        bounds = self.cell_bounds[first_cell : first_cell + cell_count]
        content = self.buffer[bounds[0, 0] : bounds[-1, 1]].tobytes()
        cells = [content[start:stop].decode() for start, stop in (bounds - bounds[0, 0]).tolist()]
        return RawRow(line, cells if any(cells) else ["?"] * used_width)

    def select_lines(self, first_line: int, end_line: int) -> ScannedRows:
        start, stop = np.searchsorted(self.row_info[:, LINE_NUMBER], [first_line, end_line])
        return replace(self, row_info=self.row_info[start:stop])

    def to_cell_matrix(self, column_count: int) -> CellMatrix:
        """Short rows are padded with missing values."""
        column_indices = np.arange(column_count)
        pairs = self.cell_bounds.view(np.uint64).take(self.row_info[:, :1] + column_indices, mode="clip")
        pairs *= column_indices < self.row_info[:, CELL_COUNT, None]
        spans = pairs[..., None].view(np.uint32)
        return CellMatrix(self.buffer, spans[..., 0].copy(), spans[..., 1] + np.uint32(1))


@dataclass(frozen=True)
class FastTokenizerRows:
    """The rows of a chunk, as split by the fast tokenizer."""

    cells: CellMatrix
    line_numbers: range
    fraction_read: float


def split_rows(
    stream: Iterator[TextChunk],
    separator: str,
    quotes: QuoteStyle,
    column_count: int = 0,
    fast_path_lines: range = range(0),
) -> Iterator[ScannedRows | FastTokenizerRows]:
    """Yield the rows of each chunk. Chunks within `fast_path_lines` are first tried with the fast tokenizer."""
    partial_row, line, is_recoverable = b"", 0, True
    quote, other_quote = _QUOTE_CHARACTERS[quotes]
    for chunk in stream:
        line = line or chunk.first_line
        if (
            not partial_row
            and line in fast_path_lines
            and line + chunk.line_count in fast_path_lines
            and separator != " "
            and (quote == other_quote or not chunk.count_byte(other_quote))
        ):
            cells = try_split_simple_rows(chunk.buffer, chunk.line_count, column_count, separator, quote, is_arff=False)
            if cells is not None:
                yield FastTokenizerRows(cells, range(line, line + chunk.line_count), chunk.fraction_read)
                line += chunk.line_count
                continue
        content = partial_row + chunk.content
        if chunk.first_line == 1 and (declaration := SEPARATOR_DECLARATION.match(content)):
            content = content[declaration.end() - 1 :]
        buffer = pad_buffer(content)
        cell_bounds = np.empty((np.count_nonzero(buffer == ord(separator)) + chunk.line_count + 1, 2), np.uint32)
        row_info = np.empty((chunk.line_count, 4), np.uint32)
        row_count, status, partial_offset, line_count = scan.scan_rows(
            strip_padding(buffer), ord(separator), ord(quote), ord(other_quote), cell_bounds, row_info
        )
        row_info[:row_count, LINE_NUMBER] += np.uint32(line)
        yield ScannedRows(buffer, cell_bounds, row_info[:row_count], chunk.fraction_read)
        partial_row, line = content[partial_offset:], line + line_count
        if status == scan.MALFORMED_QUOTES or len(partial_row) > MAX_QUOTED_ROW_BYTES:
            is_recoverable = False
            break
    if partial_row:
        excerpt = partial_row.partition(b"\n")[0][:200].decode(errors="ignore")
        error = UnclosedQuoteError(
            line,
            tr(
                'a quote is not closed in the row {start}. Close it; a quote inside a cell is written "".',
                start=quote_value(excerpt),
            ),
        )
        error.partial_row = partial_row if is_recoverable else b""
        raise error
