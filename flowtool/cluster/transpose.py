"""Conversion of separate column arrays to a row-major matrix, in one pass over memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_kernel
from flowtool.jit.simd_float32 import load_float64_at_address, load_int32_at_address, prefetch_at_address
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import FloatArray, IndexArray

_VALUES_PER_CHUNK = 700_000


@compile_kernel
def _fill_row_major_from_columns(
    addresses: IndexArray, is_nominal: NDArray[np.bool_], fill_values: FloatArray, first_row: int, out: FloatArray
) -> None:
    """Fill `out` from the columns at `addresses`, starting at `first_row`. Tiles of 32 rows stay in cache."""
    for start in range(0, len(out), 32):
        for j in range(out.shape[1]):
            address, fill_value = addresses[j], fill_values[j]
            rows = range(np.uint64(start), np.uint64(min(start + 32, len(out))))
            if is_nominal[j]:
                for r in rows:
                    code = load_int32_at_address(address, first_row + np.int64(r))
                    out[r, j] = fill_value if code < 0 else code
            else:
                # The processor cannot prefetch this many columns by itself.
                prefetch_at_address(address + 8 * (first_row + start + 32), 8 * 32)
                for r in rows:
                    value = load_float64_at_address(address, first_row + np.int64(r))
                    out[r, j] = fill_value if np.isnan(value) else value


def stack_columns(
    columns: Sequence[NDArray[Any]], fill_values: Sequence[float], progress_callback: parallel.ProgressCallback
) -> FloatArray:
    """Stack equal-length `columns` of numbers or category indices into a row-major float64 matrix.

    Missing values of column j are replaced by `fill_values[j]`.
    """
    # Columns are passed by address, because numba would recompile for each number of arrays.
    is_nominal = np.array([column.dtype.kind in "iu" for column in columns])
    arrays = [
        np.ascontiguousarray(c, np.int32 if nominal else np.float64)
        for c, nominal in zip(columns, is_nominal, strict=True)
    ]
    (row_count,) = {len(column) for column in arrays}
    addresses = np.array([column.ctypes.data for column in arrays], np.int64)
    fill_array = np.array(fill_values, np.float64)
    values = allocate_array((row_count, len(arrays)), np.float64)

    def fill_chunk(row_slice: slice, _keep_alive: object = arrays) -> None:
        _fill_row_major_from_columns(addresses, is_nominal, fill_array, row_slice.start, values[row_slice])

    parallel.map_short_tasks(
        fill_chunk, parallel.split_range(row_count, max(32, _VALUES_PER_CHUNK // len(arrays))), progress_callback
    )
    return values
