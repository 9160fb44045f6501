"""Dictionary-encode a column from the byte spans of its cells. The buffer must be padded by 64 bytes."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from flowtool.data.arrow import LOW_BYTE_MASKS
from flowtool.io.text.cell_matrix import SpanArray
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.intrinsics import count_trailing_zeros
from flowtool.jit.unaligned_access import load_uint64, mask_equal_strings, store_uint64
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import ByteArray

_MAX_DICTIONARY_SIZE = 1 << 14
_PROBE_ENTRIES, _MIN_PROBE_ROWS = 1024, 1060
"""If the first `_PROBE_ENTRIES` distinct strings take fewer rows than this, a chunk's dictionary does not repay."""
_MIN_RUN_SEARCH_ROWS = 8192
"""Fewer rows do not repay loading the kernel."""
_ONE, _HALF_BITS = np.uint64(1), np.uint64(32)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def read_string_column(buffer: ByteArray, spans: SpanArray) -> DictionaryArray:
    """Return the cells at `spans`, dictionary-encoded unless few repeat. The dictionary may have duplicates."""
    if len(spans) < _MIN_RUN_SEARCH_ROWS or 3 * len(_find_runs(buffer, spans[:_PROBE_ENTRIES])[0]) > 2 * _PROBE_ENTRIES:
        return _encode_spans(buffer, spans)
    run_spans, run_indices = _find_runs(buffer, spans)
    runs = _encode_spans(buffer, run_spans)
    return DictionaryArray(runs.dictionary, run_indices if runs.codes is None else runs.codes.take(run_indices))


def _find_runs(buffer: ByteArray, spans: SpanArray) -> tuple[SpanArray, NDArray[np.int32]]:
    """Return the first span of each run of equal cells, and each row's run."""
    run_spans, run_indices = allocate_array(spans.shape, np.uint32), allocate_array(len(spans), np.int32)
    return run_spans[: _copy_first_span_of_runs(buffer, spans, run_spans, run_indices)], run_indices


def _encode_spans(buffer: ByteArray, spans: SpanArray) -> DictionaryArray:
    capacity = min(1 << len(spans).bit_length(), _MAX_DICTIONARY_SIZE)
    codes, entry_spans = allocate_array(len(spans), np.int16), allocate_array((capacity, 2), np.uint32)
    slots, keys = allocate_array(8 * capacity, np.int16), allocate_array((capacity, 3), np.uint64)
    entry_count = _dictionary_encode_spans(buffer, spans, codes, entry_spans, slots, keys)
    copied_spans = spans if entry_count < 0 else entry_spans[:entry_count]
    offsets = allocate_array(len(copied_spans) + 1, np.int64)
    output = allocate_array(int((copied_spans[:, 1] - copied_spans[:, 0]).sum()) + 8, np.uint8)
    missing_count = _gather_strings(buffer, copied_spans, offsets, output)
    validity = pa.py_buffer(np.packbits(offsets[1:] > offsets[:-1], bitorder="little")) if missing_count else None
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(output[: offsets[-1]])]
    strings = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
    return (
        DictionaryArray(strings)
        if entry_count < 0
        else DictionaryArray(strings, codes.astype(np.int8) if entry_count < 128 else codes)
    )


@compile_kernel
def _copy_first_span_of_runs(
    buffer: ByteArray, spans: SpanArray, run_spans: SpanArray, run_indices: NDArray[np.int32]
) -> int:
    """Return the number of runs. No branch depends on the cells, and one of over 64 bytes is a run of its own."""
    run_count, previous_start, previous_length = 0, 0, -1
    for row in range(len(spans)):
        start, stop = int(np.int64(spans[row, 0])), int(np.int64(spans[row, 1]))
        length = stop - start
        equal_count = count_trailing_zeros(~mask_equal_strings(buffer, start, previous_start))
        run_spans[np.uint64(run_count), 0], run_spans[np.uint64(run_count), 1] = start, stop
        run_count += (equal_count < length) | (length != previous_length)
        run_indices[row], previous_start, previous_length = run_count - 1, start, length
    return run_count


@compile_kernel
def _dictionary_encode_spans(
    buffer: ByteArray,
    spans: SpanArray,
    codes: NDArray[np.int16],
    entry_spans: SpanArray,
    slots: NDArray[np.int16],
    keys: NDArray[np.uint64],
) -> int:
    """Assign `codes` in order of first appearance. Return the dictionary size, or -1 if it overflows.

    `slots` is an open-addressing hash table of codes. `keys` holds each entry's first 8 bytes, last 8 bytes and
    length.
    """
    entry_count, slot_count = 0, np.uint64(len(slots))
    slots.fill(-1)
    for row in range(len(spans)):
        start, length = np.int64(spans[row, 0]), np.uint64(spans[row, 1] - spans[row, 0])
        word_length = min(length, np.uint64(8))
        head = load_uint64(buffer, start) & LOW_BYTE_MASKS[word_length]
        tail = load_uint64(buffer, start + np.int64(length - word_length)) & LOW_BYTE_MASKS[word_length]
        hash_value = head * _HASH_MULTIPLIER ^ tail
        for offset in range(8, np.int64(length) - 8, 8):
            hash_value = (hash_value ^ hash_value >> _HALF_BITS) * _HASH_MULTIPLIER ^ load_uint64(
                buffer, start + offset
            )
        slot = ((hash_value ^ hash_value >> _HALF_BITS) * _HASH_MULTIPLIER >> _HALF_BITS) * slot_count >> _HALF_BITS
        while slots[slot] >= 0:
            code = np.uint64(slots[slot])
            difference = keys[code, 0] ^ head | keys[code, 1] ^ tail | keys[code, 2] ^ length
            if length > np.uint64(16) and not difference:
                for offset in range(8, np.int64(length) - 8, 8):
                    difference |= load_uint64(buffer, start + offset) ^ load_uint64(
                        buffer, np.int64(entry_spans[code, 0]) + offset
                    )
            if not difference:
                break
            slot = (slot + _ONE) & (slot_count - _ONE)
        if slots[slot] < 0:
            if entry_count == len(keys) or (entry_count == _PROBE_ENTRIES and row < _MIN_PROBE_ROWS):
                return -1
            keys[entry_count, 0], keys[entry_count, 1], keys[entry_count, 2] = head, tail, length
            entry_spans[entry_count, 0], entry_spans[entry_count, 1] = spans[row, 0], spans[row, 1]
            if not length:
                codes[row] = -1
                continue
            slots[slot] = entry_count
            entry_count += 1
        codes[row] = slots[slot]
    return entry_count


@compile_kernel
def _gather_strings(buffer: ByteArray, spans: SpanArray, offsets: NDArray[np.int64], output: ByteArray) -> int:
    """Copy the cells into `output`, which has 8 spare bytes, and fill `offsets`. Return the number of empty cells."""
    offsets[0] = missing_count = 0
    for row in range(len(spans)):
        source, target = np.int64(spans[row, 0]), offsets[row]
        offsets[row + 1] = stop = target + np.int64(spans[row, 1]) - source
        missing_count += stop == target
        while target < stop:
            store_uint64(output, target, load_uint64(buffer, source))
            source, target = source + 8, target + 8
    return missing_count
