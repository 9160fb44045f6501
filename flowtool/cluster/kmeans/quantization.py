"""Rows and centroids rounded to int16, and their dot products, for `assignment_int16`.

Each vector has its own unit, in which its norm is `_QUANTIZED_NORM`, so no dot product overflows int32. It is stored as
a *record* of int32 words: its pairs of int16 values, zeros as padding, and two float32 values at `UNIT` and `NORM`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_fastmath_kernel, compile_inline, disable_refcounting
from flowtool.jit.simd_float32 import prefetch_range
from flowtool.jit.simd_int16 import TRANSPOSED_COLUMN_COUNT, multiply_tile_by_four_rows, multiply_tile_by_six_rows
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray

RecordArray = NDArray[np.int32]

UNIT, NORM = -2, -1
"""The norm is that before rounding, or NaN for a vector that is incomplete or too large."""
CENTROID_PADDING = 3
"""The number of rows past the last centroid that `fill_products` may read and write."""

_QUANTIZED_NORM = 32_000
_MIN_NORM, _MAX_NORM = 1e-12, 1e18  # within these, float32 holds products of norms and units


def allocate_records(count: int, column_count: int) -> RecordArray:
    word_count = (column_count + 1) // 2 + 2
    return np.zeros((count, word_count + -word_count % TRANSPOSED_COLUMN_COUNT), np.int32)


def fill_records(values: FloatArray, origin: FloatArray, factor: FloatArray, records: RecordArray) -> float:
    """Quantize `(values - origin) * factor` into the leading `records`.

    Return the *residual*: the largest norm of a vector's rounding errors, in its unit.
    """
    return 1.001 * math.sqrt(_quantize(values, origin, factor, records.view(np.int16), records.view(np.float32)))


@compile_inline
def compute_product_error_factor(row_residual: float, centroid_residual: float) -> float:
    """Return e such that a dot product is off by at most e times the product of its vectors' units."""
    return _QUANTIZED_NORM * (row_residual + centroid_residual) + row_residual * centroid_residual


@compile_fastmath_kernel
def _quantize(
    values: FloatArray, origin: FloatArray, factor: FloatArray, quantized: NDArray[np.int16], floats: Float32Array
) -> float:
    scaled, max_squared_residual = np.empty(values.shape[1]), 0.0
    for row in range(len(values)):
        squared_norm = 0.0
        for j in range(len(scaled)):
            scaled[j] = (values[row, j] - origin[j]) * factor[j]
            squared_norm += scaled[j] * scaled[j]
        norm = np.sqrt(squared_norm)
        unit = np.float32((norm if norm > _MIN_NORM else _MIN_NORM) / _QUANTIZED_NORM)
        floats[row, UNIT], floats[row, NORM] = unit, norm if norm < _MAX_NORM else np.nan
        inverse_unit, squared_residual = 1 / np.float64(unit), 0.0
        for j in range(len(scaled) if norm < _MAX_NORM else 0):
            exact = scaled[j] * inverse_unit
            rounded = np.rint(exact)
            quantized[row, j] = np.int32(rounded)
            squared_residual += (exact - rounded) * (exact - rounded)
        max_squared_residual = max(max_squared_residual, squared_residual)
    return max_squared_residual


@disable_refcounting
@compile_inline
def fill_products(
    tile: RecordArray,
    pair_count: int,
    centroids: RecordArray,
    k: int,
    products: Float32Array,
    records: RecordArray,
    next_offsets: IndexArray,
) -> None:
    """Set `products[centroid, lane]` to the dot product of each of `k` centroids with each row of `tile`.

    Meanwhile, prefetch the `records` at the flat `next_offsets`, a few at a time so that none is dropped.
    """
    first, lane, width = 0, 0, records.shape[1]
    while first < k:
        block_size = 4 if k - first <= 4 or 6 < k - first <= 8 else 6
        while lane * k < min(first + block_size, k) * len(next_offsets):
            prefetch_range(records, next_offsets[np.uint64(lane)], width)
            lane += 1
        if block_size == 4:
            multiply_tile_by_four_rows(tile, pair_count, centroids, width, first, products)
        else:
            multiply_tile_by_six_rows(tile, pair_count, centroids, width, first, products)
        first += block_size
