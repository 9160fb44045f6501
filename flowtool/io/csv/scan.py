"""The full CSV scanner kernel, which handles any quoting and padding."""

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.utils.typing import ByteArray

UInt32Array = NDArray[np.uint32]

# Status codes of `scan_rows`.
DONE, IN_QUOTES, MALFORMED_QUOTES = range(3)

_LINE_FEED, _SPACE, _QUESTION_MARK = b"\n ?"
_ZERO, _ONE, _TWO = np.uint64(0), np.uint64(1), np.uint64(2)


@compile_inline
def _trim_span(buffer: ByteArray, start: np.uint64, stop: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return the span without leading and trailing whitespace and no-break spaces."""
    while start < stop:
        if buffer[start] <= _SPACE:
            start += _ONE
        elif buffer[stop - _ONE] <= _SPACE:
            stop -= _ONE
        elif buffer[start] == 0xC2 and buffer[start + _ONE] == 0xA0:
            start += _TWO
        elif buffer[stop - _ONE] == 0xA0 and buffer[stop - _TWO] == 0xC2:
            stop -= _TWO
        else:
            break
    return start, stop


@compile_kernel
def scan_rows(
    buffer: ByteArray, separator: int, quote: int, other_quote: int, cell_bounds: UInt32Array, row_info: UInt32Array
) -> tuple[int, int, int, int]:
    """Find the cells and rows of `buffer`, which must end in a line feed to terminate every inner loop.

    A cell may be enclosed in `quote` or in `other_quote`.
    Cell i is `buffer[cell_bounds[i, 0]:cell_bounds[i, 1]]`, trimmed and unescaped in place; "?" becomes empty.
    `row_info` receives each non-empty row's first cell, cell count, last non-empty position and line.
    Return the row count, the status, and the byte offset and line at which an incomplete row starts.
    """
    size = np.uint64(len(buffer))
    offset = cell = _ZERO
    row_count = line = 0
    while offset < size:
        row_start, row_line, first_cell, used_width = np.int64(offset), line, cell, _ZERO
        while True:
            while buffer[offset] == _SPACE:
                offset += _ONE
            start = stop = offset
            opening = buffer[offset]
            is_quoted = opening in (quote, other_quote)
            if is_quoted:
                offset += _ONE
                has_escapes, has_delimiter = False, False
                while offset < size and (buffer[offset] != opening or buffer[offset + _ONE] == opening):
                    if buffer[offset] == opening:
                        has_escapes = True
                        offset += _ONE
                    elif buffer[offset] == _LINE_FEED:
                        line += 1
                        has_delimiter = True
                    elif buffer[offset] == separator:
                        has_delimiter = True
                    offset += _ONE
                if offset == size:
                    return row_count, IN_QUOTES, int(row_start), row_line
                stop = offset
                offset += _ONE
                while buffer[offset] <= _SPACE and buffer[offset] != separator and buffer[offset] != _LINE_FEED:
                    offset += _ONE
                is_quoted = buffer[offset] == separator or buffer[offset] == _LINE_FEED
                if is_quoted:
                    start += _ONE
                    if has_escapes:
                        source, end, stop = start, stop, start
                        while source < end:
                            buffer[stop] = buffer[source]
                            source += _TWO if buffer[stop] == opening else _ONE
                            stop += _ONE
                elif has_delimiter:
                    return row_count, MALFORMED_QUOTES, int(row_start), row_line
            if not is_quoted:  # includes a cell that merely starts with a quote, as in: "Big" shop
                while buffer[offset] != separator and buffer[offset] != _LINE_FEED:
                    offset += _ONE
                stop = offset
            start, stop = _trim_span(buffer, start, stop)
            is_missing = stop - start == _ONE and buffer[start] == _QUESTION_MARK
            cell_bounds[cell, 0], cell_bounds[cell, 1] = start, start if is_missing else stop
            cell += _ONE
            if start < stop:
                used_width = cell - first_cell
            offset += _ONE
            if buffer[offset - _ONE] == _LINE_FEED:
                break
        line += 1
        if used_width:
            row_info[row_count, 0] = first_cell
            row_info[row_count, 1] = cell - first_cell
            row_info[row_count, 2] = used_width
            row_info[row_count, 3] = row_line
            row_count += 1
        else:
            cell = first_cell
    return row_count, DONE, len(buffer), line
