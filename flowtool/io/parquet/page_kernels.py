"""Decode the encodings of a Parquet text page. Every read is checked against the page, which has at least 8 bytes."""

import numpy as np
from numpy.typing import NDArray

from flowtool.data.string_encoding import load_last_word
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.unaligned_access import load_uint64, store_uint64
from flowtool.utils.typing import ByteArray

_ONE = np.uint64(1)


@compile_kernel
def try_decode_integers(page: ByteArray, position: int, stop: int, bit_width: int, output: NDArray[np.int32]) -> bool:
    """Fill `output` from `page[position:stop]`, which holds runs of one repeated integer and of bit-packed integers.

    Return False unless the runs end at `stop`. Only a bit-packed run may have padding beyond `output`.
    """
    count, mask = 0, (_ONE << np.uint64(bit_width)) - _ONE
    while count < len(output):
        header = shift = 0
        while True:
            if position >= stop or shift > 28:
                return False
            header |= (page[position] & 0x7F) << shift
            position, shift = position + 1, shift + 7
            if page[position - 1] < 0x80:
                break
        is_packed, size = header & 1, header >> 1
        run_length = min(8 * size, len(output) - count) if is_packed else size
        run_stop = position + (size * bit_width if is_packed else (bit_width + 7) // 8)
        if run_stop > stop or not 0 < run_length <= len(output) - count:
            return False
        if is_packed:
            for index in range(run_length):
                bit = 8 * position + index * bit_width
                offset = min(bit >> 3, len(page) - 8)
                output[np.uint64(count + index)] = load_uint64(page, offset) >> np.uint64(bit - 8 * offset & 63) & mask
        else:
            value = load_last_word(page, position, run_stop)
            if value > mask:
                return False
            for index in range(run_length):
                output[np.uint64(count + index)] = value
        position, count = run_stop, count + run_length
    return position == stop


@compile_kernel
def append_plain_strings(
    page: ByteArray,
    position: int,
    stop: int,
    entry_count: int,
    entry_offsets: NDArray[np.int64],
    entry_bytes: ByteArray,
    codes: NDArray[np.int32],
) -> int:
    """Append the first string of each run to the entries. Return their count, or -1 unless the strings end at `stop`.

    Each string follows its 4-byte length. A repeat is copied too and then overwritten, which avoids a branch.
    """
    target = entry_offsets[entry_count]
    previous_start, previous_length, previous_last_word = position, -1, np.uint64(0)
    for row in range(len(codes)):
        start = position + 4
        if start > stop:
            return -1
        length = int(np.int64(load_last_word(page, position, start)))
        position = start + length
        if position > stop:
            return -1
        last_word = load_last_word(page, start, position)
        difference = last_word ^ previous_last_word | np.uint64(length ^ previous_length)
        if length > 8:  # outside the loop, which most ids then skip
            store_uint64(entry_bytes, target, load_uint64(page, start))
            difference |= load_uint64(page, start) ^ load_uint64(page, previous_start)
            for offset in range(8, length - 8, 8):
                store_uint64(entry_bytes, target + offset, load_uint64(page, start + offset))
                difference |= load_uint64(page, start + offset) ^ load_uint64(page, previous_start + offset)
        store_uint64(entry_bytes, target + max(0, length - 8), last_word)
        is_new = 1 if difference else 0
        entry_count, target = entry_count + is_new, target + (length & -is_new)
        entry_offsets[np.uint64(entry_count)], codes[row] = target, entry_count - 1
        previous_start, previous_length, previous_last_word = start, length, last_word
    return entry_count if position == stop else -1


@compile_kernel
def count_codes_in_order(codes: NDArray[np.int32]) -> int:
    """Return the number of distinct `codes` if they first appear as 0, 1, 2 and so on, and otherwise -1."""
    count = 0
    for code in codes:
        if code > count:
            return -1
        count += code == count
    return count
