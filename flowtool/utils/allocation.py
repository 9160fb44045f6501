"""Allocation of large arrays from Arrow's memory pool."""

import math
from collections.abc import Sequence
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy from numpy.typing import DTypeLike, NDArray

from flowtool.utils import parallel

_MIN_POOLED_BYTES = 1 << 15
_CHUNK_LENGTH = 1 << 14
_CACHE_LINE_BYTES = 64


def allocate_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`. The pool reuses freed memory, whose page faults can cost more than filling it."""
    byte_count = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    if byte_count < _MIN_POOLED_BYTES:
        return np.empty(shape, dtype)
    return np.frombuffer(pa.allocate_buffer(byte_count), dtype).reshape(shape)


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that are aligned to a cache line. Loads that straddle two lines are half as fast."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE_BYTES :][:byte_count].view(dtype).reshape(shape)


def concatenate_vectors(vectors: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Like `np.concatenate`, for one-dimensional arrays of one dtype."""
    return np.concatenate(vectors, out=allocate_array(sum(map(len, vectors)), vectors[0].dtype))


def make_index_range(length: int, start: int = 0) -> NDArray[np.int64]:
    """Return the `length` consecutive integers from `start`."""
    indices, offsets = allocate_array(length, np.int64), np.arange(min(length, _CHUNK_LENGTH))
    for chunk in parallel.split_range(length, _CHUNK_LENGTH):
        np.add(offsets[: chunk.stop - chunk.start], start + chunk.start, out=indices[chunk])
    return indices
