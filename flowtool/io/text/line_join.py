"""Join columns of cells into lines, copying each label straight from its dictionary."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.unaligned_access import copy_32_bytes, load_byte_at, store_uint64
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import ByteArray

_COPY_BYTES = 32
_MIN_PAGE_BYTES = 4096
_TILE_ROWS = 28
"""The cells are stored by tile and column, so that those of one line are close together."""
_TILE_SIZE = np.uint64(_TILE_ROWS)


def join_lines(
    columns: Sequence[DictionaryArray], row_count: int, separator: bytes, line_end: bytes, missing_token: bytes
) -> ByteArray:
    """Return the lines. `separator` must be one byte, and `line_end` at most 8."""
    missing_cell = np.frombuffer(missing_token + b"\0", np.uint8)  # never empty, so that its address is readable
    cells = allocate_array((-(-row_count // _TILE_ROWS), len(columns), _TILE_ROWS, 2), np.int64)
    row_indices = np.arange(row_count, dtype=np.int32)
    size = row_count * (len(columns) - 1 + len(line_end))
    for column_index, column in enumerate(columns):
        codes, strings = column.codes, column.dictionary
        validity = strings.buffers()[0] if codes is None and strings.null_count else b""
        size += _locate_cells(
            arrow.to_read_only(row_indices if codes is None else codes.astype(np.int32, copy=False)),
            arrow.to_read_only(np.frombuffer(validity, np.uint8)),
            strings.offset,
            arrow.to_read_only(arrow.get_string_buffers(strings)[0]),
            strings.buffers()[2].address,
            missing_cell.ctypes.data,
            len(missing_token),
            column_index,
            cells,
        )
    output = allocate_array((size + _COPY_BYTES,), np.uint8)
    _copy_cells(cells, row_count, ord(separator), int.from_bytes(line_end, "little"), len(line_end), output)
    return output[:size]


@compile_kernel
def _locate_cells(
    codes: NDArray[np.int32],
    validity: ByteArray,
    validity_offset: int,
    offsets: NDArray[np.int64],
    text_address: int,
    missing_address: int,
    missing_length: int,
    column: int,
    cells: NDArray[np.int64],
) -> int:
    """Fill `cells` with each cell's address, which is readable even if it is empty, and length. Return their total.

    A cell is missing if its code is negative, or if `validity` is not empty and its bit there is 0.
    """
    total_length = 0
    for row in range(len(codes)):
        is_present = np.uint64(codes[row] >= 0)
        if len(validity):
            bit = np.uint64(validity_offset + row)
            is_present = validity[bit >> np.uint64(3)] >> (bit & np.uint64(7)) & np.uint64(1)
        code = np.uint64(max(codes[row], 0))
        start = offsets[code]
        length = offsets[code + is_present] - start
        tile, tile_row = np.uint64(row) // _TILE_SIZE, np.uint64(row) % _TILE_SIZE
        cells[tile, np.uint64(column), tile_row, 0] = text_address + start if length else missing_address
        cells[tile, np.uint64(column), tile_row, 1] = length = length if is_present else missing_length
        total_length += length
    return total_length


@compile_kernel
def _copy_cells(
    cells: NDArray[np.int64], row_count: int, separator: int, line_end: int, line_end_length: int, output: ByteArray
) -> None:
    """Write the lines in order. Each copy may overrun its cell, and the next overwrites the excess."""
    position = 0
    for row in range(row_count):
        tile, tile_row = np.uint64(row) // _TILE_SIZE, np.uint64(row) % _TILE_SIZE
        for column in range(cells.shape[1]):
            address, length = cells[tile, column, tile_row, 0], cells[tile, column, tile_row, 1]
            if length > _COPY_BYTES:
                for offset in range(0, length - _COPY_BYTES, _COPY_BYTES):
                    copy_32_bytes(output, position + offset, address + offset)
                copy_32_bytes(output, position + length - _COPY_BYTES, address + length - _COPY_BYTES)
            elif address & _MIN_PAGE_BYTES - 1 <= _MIN_PAGE_BYTES - _COPY_BYTES:
                copy_32_bytes(output, position, address)
            else:  # the next page may not be mapped
                for offset in range(length):
                    output[np.uint64(position + offset)] = load_byte_at(address + offset)
            output[np.uint64(position + length)] = separator
            position += length + 1
        store_uint64(output, position - 1, line_end)
        position += line_end_length - 1
