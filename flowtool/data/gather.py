"""Select the rows of long arrays, in less than half the time of numpy's `take`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.simd_float32 import prefetch_element
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import Mask

_CHUNK_ROWS = 1 << 17
_PREFETCH_DISTANCE = 48
_MIN_PREFETCHED_VALUES = 1 << 16


def gather_values(values: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
    """Return `values.take(indices)` for one-dimensional arrays. The threads share `values` in the CPU cache."""
    values, output = np.ascontiguousarray(values), allocate_array(len(indices), values.dtype)
    chunks = parallel.split_range(len(indices), _CHUNK_ROWS)
    parallel.map_parallel(lambda chunk: gather_into(values, indices[chunk], output[chunk]), chunks)
    return output


def gather_into(values: NDArray[Any], indices: NDArray[Any], output: NDArray[Any]) -> None:
    """Store `values.take(indices)` in `output`, which must be contiguous and have the dtype of `values`."""
    words = _view_as_words(arrow.to_read_only(values))
    if not (len(values) and _try_gather(words, arrow.to_read_only(indices), _view_as_words(output))):
        values.take(indices, out=output)


def filter_values(values: NDArray[Any], mask: Mask) -> NDArray[Any]:
    """Return `values[mask]` for one-dimensional arrays of one length."""
    output = allocate_array(int(np.count_nonzero(mask[: len(values)])), values.dtype)
    _copy_selected(_view_as_words(arrow.to_read_only(values)), arrow.to_read_only(mask), _view_as_words(output))
    return output


def _view_as_words(values: NDArray[Any]) -> NDArray[Any]:
    """View `values` as unsigned integers, so that all dtypes of one size share a compiled kernel."""
    return values.view(f"u{values.itemsize}")


@compile_kernel
def _copy_selected(values: NDArray[Any], mask: Mask, output: NDArray[Any]) -> None:
    """Copy every value and overwrite the unselected ones, so that no branch depends on `mask`."""
    row = count = np.uint64(0)
    while count < np.uint64(len(output)):
        output[count] = values[row]
        count, row = count + np.uint64(mask[row]), row + np.uint64(1)


@compile_kernel
def _try_gather(values: NDArray[Any], indices: NDArray[Any], output: NDArray[Any]) -> bool:
    """Return whether every index is in bounds or is -1, which selects the last value. No branch depends on an index."""
    last_index, max_end = np.uint64(len(values) - 1), np.uint64(0)
    for position in range(len(output)):
        if len(values) >= _MIN_PREFETCHED_VALUES:
            prefetch_element(values, np.int64(indices[np.uint64(min(position + _PREFETCH_DISTANCE, len(output) - 1))]))
        index = np.int64(indices[position])
        output[position] = values[min(np.uint64(index), last_index)]
        max_end = max(max_end, np.uint64(index + 1))
    return bool(max_end <= np.uint64(len(values)))
