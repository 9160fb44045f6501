"""The byte offsets of the cells of a chunk, by row and column."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import ByteArray

SpanArray = NDArray[np.uint32]
"""The start and stop offsets of each row's cell in the buffer. An empty span is a missing value."""

_CARRIAGE_RETURN, _QUESTION_MARK = b"\r?"
_ALL = slice(None)


@dataclass(frozen=True)
class CellMatrix:
    """Cell (row, column) is `buffer[starts[row, column] : limits[row, column] - 1]`.

    Each limit is past the cell's delimiter, so the fast tokenizer's `starts` and `limits` are views of one array.
    """

    buffer: ByteArray
    starts: NDArray[np.uint32]
    limits: NDArray[np.uint32]
    quote: int = 0
    """If it is not 0, the cells are raw: they include this quote character, a line's carriage return, and "?"."""
    is_arff: bool = False
    """In ARFF, a quoted "?" is not a missing value."""

    def get_spans(self, columns: slice = _ALL, rows: slice = _ALL) -> SpanArray:
        """Return the spans of the cells' content, by column and row. The slices must have a step of 1."""
        starts, limits = self.starts[rows], self.limits[rows]
        indices = range(starts.shape[1])[columns]
        spans = allocate_array((len(indices), len(starts), 2), np.uint32)
        if self.quote:
            _trim_raw_cells(self.buffer, starts, limits, self.quote, self.is_arff, indices.start, spans)
        else:
            spans[..., 0], spans[..., 1] = starts[:, columns].T, limits[:, columns].T - 1
        return spans

    def get_column_spans(self, column_index: int, rows: slice = _ALL) -> SpanArray:
        spans: SpanArray = self.get_spans(slice(column_index, column_index + 1), rows)[0]
        return spans

    def take_rows(self, indices: NDArray[np.intp]) -> CellMatrix:
        return replace(self, starts=self.starts[indices], limits=self.limits[indices])


@disable_refcounting
@compile_inline
def trim_raw_cell(
    buffer: ByteArray, start: np.int64, stop: np.int64, quote: int, is_arff: bool
) -> tuple[np.int64, np.int64]:
    """Return the span of a raw cell's content. The fast tokenizer has verified that its quotes enclose it."""
    quote_length = np.int64(buffer[np.uint64(start)] == quote)
    start += quote_length
    stop -= quote_length + np.int64(buffer[np.uint64(max(stop - 1, np.int64(0)))] == _CARRIAGE_RETURN)
    if buffer[np.uint64(start)] == _QUESTION_MARK and stop - start == 1 and not (is_arff and quote_length):
        stop = start
    return start, stop


@compile_kernel
def _trim_raw_cells(
    buffer: ByteArray,
    starts: NDArray[np.uint32],
    limits: NDArray[np.uint32],
    quote: int,
    is_arff: bool,
    first_column: int,
    spans: SpanArray,
) -> None:
    for index in range(len(spans)):
        column = np.uint64(first_column + index)
        for row in range(len(starts)):
            start, stop = np.int64(starts[row, column]), np.int64(limits[row, column]) - 1
            spans[index, row, 0], spans[index, row, 1] = trim_raw_cell(buffer, start, stop, quote, is_arff)
