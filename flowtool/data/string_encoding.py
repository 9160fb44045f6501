"""Dictionary-encode a long string array.

Ids often repeat in consecutive rows, and are often sorted. Only the first string of each run is hashed, and none if the
runs are sorted, since they are then distinct.

Arrow's hash table waits for one cache miss at a time. This one hashes a batch of rows and prefetches their slots first.
"""

import numpy as np
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.data.block import take_values
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.intrinsics import swap_bytes
from flowtool.jit.simd_float32 import prefetch_element
from flowtool.jit.unaligned_access import load_uint64, store_uint64
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import ByteArray

_BATCH_ROWS = 32
_PROBE_ROWS = 1024
_MIN_PREFETCHED_ENTRIES = 1 << 13
_INITIAL_SLOT_COUNT = 1 << 14
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ONE, _HALF_BITS, _LOW_HALF = np.uint64(1), np.uint64(32), np.uint64(2**32 - 1)
_LOW_BYTE_MASKS = arrow.LOW_BYTE_MASKS


def encode_strings(strings: arrow.StringArray) -> tuple[arrow.StringArray, NDArray[np.int32]]:
    """Return the distinct `strings` in order of first appearance, and each row's index among them, or -1 for null."""
    if strings.null_count:
        codes = np.full(len(strings), -1, np.int32)
        dictionary, codes[arrow.to_numpy(strings.is_valid())] = encode_strings(strings.drop_null())
        return dictionary, codes
    head = strings[:_PROBE_ROWS]
    runs, _, is_sorted = _encode_runs(head)
    if not is_sorted and len(runs) > 0.8 * len(head):
        return _encode_by_hashing(strings)
    runs, run_indices, is_sorted = _encode_runs(strings)
    if is_sorted:
        return runs, run_indices
    dictionary, codes = _encode_by_hashing(runs)
    return dictionary, take_values(codes, run_indices)


def _encode_runs(strings: arrow.StringArray) -> tuple[arrow.StringArray, NDArray[np.int32], bool]:
    """Return the first string of each run of equal ones, each row's run, and whether the runs ascend or descend."""
    offsets, buffer = get_kernel_buffers(strings)
    run_offsets, run_bytes, run_indices = allocate_encoding(len(strings), offsets[-1] - offsets[0])
    run_count, ascent_count = _copy_runs(offsets, buffer, run_offsets, run_bytes, run_indices)
    return _to_dictionary(run_offsets, run_bytes, run_count), run_indices, ascent_count in (1, run_count)


def allocate_encoding(row_count: int, byte_count: int) -> tuple[NDArray[np.int64], ByteArray, NDArray[np.int32]]:
    """Return the offsets and the padded bytes of an empty dictionary with this capacity, and an array for the codes."""
    offsets = allocate_array(row_count + 1, np.int64)
    offsets[0] = 0
    return offsets, allocate_array(byte_count + 8, np.uint8), allocate_array(row_count, np.int32)


def _to_dictionary(offsets: NDArray[np.int64], buffer: ByteArray, count: int) -> arrow.StringArray:
    """Return the first `count` strings, as a copy if that frees much unused capacity."""
    strings = arrow.from_string_buffers(offsets[: count + 1], buffer[: offsets[count]])
    return strings if count > 0.9 * len(offsets) else arrow.concatenate_arrays([strings])


def _allocate_slots(count: int) -> NDArray[np.uint64]:
    slots = allocate_array(count, np.uint64)
    slots.fill(0)
    return slots


def _encode_by_hashing(strings: arrow.StringArray) -> tuple[arrow.StringArray, NDArray[np.int32]]:
    offsets, buffer = get_kernel_buffers(strings)
    entry_offsets, entry_bytes, codes = allocate_encoding(len(strings), offsets[-1] - offsets[0])
    slots, row, entry_count = _allocate_slots(_INITIAL_SLOT_COUNT), 0, 0
    while True:
        row, entry_count = _encode_rows(offsets, buffer, row, slots, entry_count, entry_offsets, entry_bytes, codes)
        if row == len(strings):
            break
        previous_slots, slots = slots, _allocate_slots(4 * len(slots))
        _reinsert_slots(previous_slots, slots)
    return _to_dictionary(entry_offsets, entry_bytes, entry_count), codes


def get_kernel_buffers(strings: arrow.StringArray) -> tuple[NDArray[np.int64], ByteArray]:
    """Return the read-only offsets and bytes of `strings`, with the 8 bytes or more that `load_last_word` needs."""
    offsets, buffer = arrow.get_string_buffers(strings)
    padded = buffer if len(buffer) >= 8 else np.append(buffer, np.zeros(8, np.uint8))
    return arrow.to_read_only(offsets), arrow.to_read_only(padded)


@disable_refcounting
@compile_inline
def load_last_word(buffer: ByteArray, start: int, stop: int) -> np.uint64:
    """Return the last 8 bytes of a string, or a shorter one zero-extended, without reading past `buffer`."""
    if stop - start >= 8:
        return np.uint64(load_uint64(buffer, stop - 8))
    offset = min(start, len(buffer) - 8)
    word = load_uint64(buffer, offset) >> np.uint64(8 * (start - offset) & 63)
    return np.uint64(word & _LOW_BYTE_MASKS[np.uint64(stop - start)])


@compile_kernel
def _copy_runs(
    offsets: NDArray[np.int64],
    buffer: ByteArray,
    run_offsets: NDArray[np.int64],
    run_bytes: ByteArray,
    run_indices: NDArray[np.int32],
) -> tuple[int, int]:
    """Return the number of runs, and of those that ascend by length and then by bytes. The first run counts as one.

    Every string is copied, and a repeat is then overwritten, so that no branch depends on the length of a run.
    """
    run_count = ascent_count = target = 0
    previous_start, previous_length, previous_last_word = offsets[0], -1, np.uint64(0)
    for row in range(len(run_indices)):
        start, stop = offsets[row], offsets[row + 1]
        length, last_word = stop - start, load_last_word(buffer, start, stop)
        word, previous_word = last_word, previous_last_word  # these become the first words that differ
        offset = (length - 9) & -8
        while offset >= 0:
            current, previous = load_uint64(buffer, start + offset), load_uint64(buffer, previous_start + offset)
            store_uint64(run_bytes, target + offset, current)
            word, previous_word = (word, previous_word) if current == previous else (current, previous)
            offset -= 8
        store_uint64(run_bytes, target + max(0, length - 8), last_word)
        is_new = (length != previous_length) | (word != previous_word)
        is_greater = swap_bytes(word) > swap_bytes(previous_word)
        ascent_count += (length > previous_length) | ((length == previous_length) & is_greater)
        run_count += is_new
        target += length & -np.int64(is_new)
        run_offsets[np.uint64(run_count)], run_indices[row] = target, run_count - 1
        previous_start, previous_length, previous_last_word = start, length, last_word
    return run_count, ascent_count


@compile_kernel
def _encode_rows(
    offsets: NDArray[np.int64],
    buffer: ByteArray,
    first_row: int,
    slots: NDArray[np.uint64],
    entry_count: int,
    entry_offsets: NDArray[np.int64],
    entry_bytes: ByteArray,
    codes: NDArray[np.int32],
) -> tuple[int, int]:
    """Encode from `first_row` until `slots` is half full. Return the next row and the dictionary size.

    A used slot holds 32 bits of the hash, which also determine its index, and then the code plus one.
    """
    hashes, slot_count = np.empty(_BATCH_ROWS, np.uint64), np.uint64(len(slots))
    for batch_start in range(first_row, len(codes), _BATCH_ROWS):
        if 2 * entry_count > len(slots):
            return batch_start, entry_count
        batch_size = min(_BATCH_ROWS, len(codes) - batch_start)
        for index in range(batch_size):
            row = np.uint64(batch_start + index)
            start, stop = offsets[row], offsets[row + _ONE]
            hash_value = np.uint64(stop - start) * _HASH_MULTIPLIER
            for offset in range(start, stop - 8, 8):
                hash_value = (hash_value ^ load_uint64(buffer, offset)) * _HASH_MULTIPLIER
                hash_value ^= hash_value >> _HALF_BITS
            hash_value = (hash_value ^ load_last_word(buffer, start, stop)) * _HASH_MULTIPLIER
            hashes[index] = (hash_value ^ hash_value >> _HALF_BITS) * _HASH_MULTIPLIER >> _HALF_BITS
            prefetch_element(slots, np.int64(hashes[index] * slot_count >> _HALF_BITS))
        for index in range(batch_size if entry_count >= _MIN_PREFETCHED_ENTRIES else 0):
            code = max(slots[hashes[index] * slot_count >> _HALF_BITS] & _LOW_HALF, _ONE) - _ONE
            prefetch_element(entry_bytes, entry_offsets[code])
        for index in range(batch_size):
            row, hash_value = np.uint64(batch_start + index), hashes[index]
            start, stop = offsets[row], offsets[row + _ONE]
            slot = hash_value * slot_count >> _HALF_BITS
            while slots[slot]:
                if slots[slot] >> _HALF_BITS == hash_value:
                    code = (slots[slot] & _LOW_HALF) - _ONE
                    entry_start, entry_stop = entry_offsets[code], entry_offsets[code + _ONE]
                    if entry_stop - entry_start == stop - start:
                        difference = load_last_word(buffer, start, stop)
                        difference ^= load_last_word(entry_bytes, entry_start, entry_stop)
                        for offset in range(0, stop - start - 8, 8):
                            word = load_uint64(buffer, start + offset)
                            difference |= word ^ load_uint64(entry_bytes, entry_start + offset)
                        if not difference:
                            break
                slot = (slot + _ONE) & (slot_count - _ONE)
            if not slots[slot]:
                entry_start = entry_offsets[entry_count]
                for offset in range(0, stop - start - 8, 8):
                    store_uint64(entry_bytes, entry_start + offset, load_uint64(buffer, start + offset))
                store_uint64(entry_bytes, entry_start + max(0, stop - start - 8), load_last_word(buffer, start, stop))
                entry_count += 1
                entry_offsets[entry_count] = entry_start + stop - start
                slots[slot] = hash_value << _HALF_BITS | np.uint64(entry_count)
            codes[row] = (slots[slot] & _LOW_HALF) - _ONE
    return len(codes), entry_count


@compile_kernel
def _reinsert_slots(previous_slots: NDArray[np.uint64], slots: NDArray[np.uint64]) -> None:
    slot_count = np.uint64(len(slots))
    for value in previous_slots:
        if value:
            slot = (value >> _HALF_BITS) * slot_count >> _HALF_BITS
            while slots[slot]:
                slot = (slot + _ONE) & (slot_count - _ONE)
            slots[slot] = value
