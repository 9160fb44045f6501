"""The fast tokenizer for chunks in which every line is a simple row, as in most large CSV and ARFF files.

Separators are found 64 bytes at a time, so that no branch depends on a cell's length. Other chunks fall back
to their format's full scanner.
"""

import numpy as np
from numpy.typing import NDArray

from flowtool.io.text.cell_matrix import CellMatrix
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.jit.intrinsics import count_set_bits, count_trailing_zeros
from flowtool.jit.unaligned_access import mask_equal_bytes, mask_lower_bytes
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import ByteArray

PADDING = 64
_PADDING_BYTES = b"x" * PADDING
_CARRIAGE_RETURN, _LINE_FEED, _SPACE = b"\r\n "
_BACKSLASH, _PERCENT = b"\\%"
_OPEN_BRACE, _CLOSE_BRACE = b"{}"
_SINGLE_QUOTE, _DOUBLE_QUOTE = b"'\""
_ZERO, _ONE = np.uint64(0), np.uint64(1)


def pad_buffer(*parts: bytes | ByteArray) -> ByteArray:
    """Concatenate `parts` with trailing padding, so that 64-byte loads stay in bounds."""
    return np.concatenate([np.frombuffer(part, np.uint8) for part in (*parts, _PADDING_BYTES)])


def pad_in_place(buffer: ByteArray, size: int) -> ByteArray:
    """Return the first `size` bytes of `buffer` and the padding, which overwrites the bytes that follow them."""
    buffer[size : size + PADDING] = _PADDING_BYTES[0]
    return buffer[: size + PADDING]


def strip_padding(buffer: ByteArray) -> ByteArray:
    return buffer[:-PADDING]


def try_split_simple_rows(
    buffer: ByteArray, line_count: int, column_count: int, separator: str, quote: str, is_arff: bool
) -> CellMatrix | None:
    """Return None unless every line is a simple row. In `buffer`, a line feed must follow each carriage return."""
    if (cell_count := line_count * column_count) > len(buffer):
        return None
    starts = allocate_array((cell_count + 1 + PADDING,), np.uint32)
    if not _find_cell_starts(buffer, ord(separator), ord(quote), is_arff, column_count, starts):
        return None
    shape = line_count, column_count
    return CellMatrix(
        buffer, starts[:cell_count].reshape(shape), starts[1 : cell_count + 1].reshape(shape), ord(quote), is_arff
    )


@compile_inline
def _shift_mask(mask: np.uint64, previous_mask: np.uint64) -> np.uint64:
    """Mark each byte that follows a byte of `mask`. `previous_mask` is that of the previous 64 bytes."""
    return mask << _ONE | previous_mask >> np.uint64(63)


@compile_kernel
def _find_cell_starts(
    buffer: ByteArray, separator: int, quote: int, is_arff: bool, column_count: int, starts: NDArray[np.uint32]
) -> bool:
    """Fill `starts` with 0 and the offset after each delimiter. Return whether the fast path applies.

    Each mask has one bit for each of 64 bytes, and keeps its value for `_shift_mask` until the next iteration sets it.
    """
    starts[0], count = 0, 1
    in_quotes = unsupported = returns = openings = closings = content_starts = space_leads = spaces = _ZERO
    delimiters = ~_ZERO
    for offset in range(0, len(buffer) - PADDING, 64):
        quotes = parity = mask_equal_bytes(buffer, offset, quote)
        for shift in (1, 2, 4, 8, 16, 32):  # each bit becomes the parity of the quotes up to it
            parity ^= parity << np.uint64(shift)
        in_quotes = parity ^ (_ZERO - (in_quotes >> np.uint64(63)))
        line_feeds = mask_equal_bytes(buffer, offset, _LINE_FEED)
        previous_delimiters, previous_returns, previous_starts = delimiters, returns, content_starts
        delimiters = mask_equal_bytes(buffer, offset, separator) & ~in_quotes | line_feeds
        returns = mask_equal_bytes(buffer, offset, _CARRIAGE_RETURN)
        after_openings = _shift_mask(quotes & in_quotes, openings)
        after_closings = _shift_mask(quotes & ~in_quotes, closings)
        openings, closings = quotes & in_quotes, quotes & ~in_quotes
        cell_starts = _shift_mask(delimiters, previous_delimiters)
        cell_stops = delimiters & ~_shift_mask(returns, previous_returns) | returns
        unsupported |= line_feeds & in_quotes | openings & ~cell_starts | after_closings & ~cell_stops
        content_starts = cell_starts & ~openings | after_openings
        content_stops = cell_stops & ~after_closings | closings
        whitespace = mask_lower_bytes(buffer, offset, _SPACE + 1)
        if is_arff:
            special = (
                whitespace & ~line_feeds & ~returns
                | mask_equal_bytes(buffer, offset, _SINGLE_QUOTE + _DOUBLE_QUOTE - quote)
                | mask_equal_bytes(buffer, offset, _PERCENT)
                | mask_equal_bytes(buffer, offset, _OPEN_BRACE)
                | mask_equal_bytes(buffer, offset, _CLOSE_BRACE)
            )
            unsupported |= special & ~in_quotes | mask_equal_bytes(buffer, offset, _BACKSLASH)
            unsupported |= content_starts & content_stops
        else:  # a cell must not be padded with whitespace or a no-break space, which is C2 A0 in UTF-8
            previous_leads, previous_spaces = space_leads, spaces
            space_leads = mask_equal_bytes(buffer, offset, 0xC2)
            no_break_spaces = mask_equal_bytes(buffer, offset, 0xA0) & _shift_mask(space_leads, previous_leads)
            spaces = whitespace | no_break_spaces
            unsupported |= content_starts & ~content_stops & whitespace
            unsupported |= no_break_spaces & _shift_mask(content_starts, previous_starts)
            unsupported |= content_stops & ~content_starts & _shift_mask(spaces, previous_spaces)
        remaining, delimiter_count = delimiters, count_set_bits(delimiters)
        if unsupported or count + delimiter_count > len(starts) - PADDING:
            return False
        # unrolled by 12, overrunning the last, to avoid a branch
        for first in range(count, count + delimiter_count, 12):
            for step in range(12):
                starts[np.uint64(first + step)] = offset + 1 + count_trailing_zeros(remaining)
                remaining &= remaining - _ONE
        count += delimiter_count
    if count != len(starts) - PADDING:
        return False
    for first in range(0, count - 1, column_count):
        position, end = np.uint64(starts[np.uint64(first)]), starts[np.uint64(first + column_count)] - _ONE
        if buffer[end] != _LINE_FEED:
            return False
        while position < end and not _is_content(buffer[position], separator, quote):
            position += _ONE
        if position == end:  # the full scanner skips a row without content
            return False
    return True


@compile_inline
def _is_content(byte: int, separator: int, quote: int) -> bool:
    return (byte != separator) & (byte != quote) & (byte != _CARRIAGE_RETURN)
