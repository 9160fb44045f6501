"""Apply the column transforms and write the row-major matrix of coordinates, in one pass over memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowtool.data import Column, ColumnType, ColumnValues
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.intrinsics import count_set_bits
from flowtool.jit.simd_float32 import load_float64_at_address, load_int32_at_address
from flowtool.jit.simd_float64 import LANES, less_equal, load_vector
from flowtool.model.encoding.transforms import (
    MAX_KNOT_COUNT,
    MAX_TAIL_EXCESS,
    ColumnTransform,
    LabelIndicators,
    NumericTransform,
    count_coordinates,
)
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import FloatArray, IndexArray

_VALUES_PER_CHUNK = 700_000
_TILE_ROW_COUNT = 64


class TransformTables(NamedTuple):
    """The transforms of all columns, as arrays that the kernel indexes by column."""

    coordinate_offsets: IndexArray
    """The index of each column's first coordinate, followed by the number of coordinates."""
    fill_values: FloatArray
    knot_counts: IndexArray
    """0 for a column without a `NumericTransform`."""
    knots: FloatArray
    """Of shape (columns, `LANES`), padded with infinity."""
    outputs: FloatArray
    tail_scales: FloatArray
    tail_slopes: FloatArray
    label_offsets: IndexArray
    """The index of each column's code 0 in `label_coordinates` and `label_values`, or -1 if it is not nominal."""
    label_coordinates: IndexArray
    label_values: FloatArray


def build_transform_tables(
    columns: Sequence[Column], transforms: Sequence[ColumnTransform], fill_values: Sequence[float] | None
) -> TransformTables:
    count = len(columns)
    coordinate_offsets = np.append(0, count_coordinates(transforms).cumsum())
    knot_counts, label_offsets = np.zeros(count, np.int64), np.full(count, -1, np.int64)
    knots, outputs = np.full((count, LANES), np.inf), np.zeros((count, MAX_KNOT_COUNT))
    tail_scales, tail_slopes = np.ones(count), np.ones(count)
    label_coordinates, label_values, label_count = [np.empty(0, np.int64)], [np.empty(0)], 0
    for j, (column, transform) in enumerate(zip(columns, transforms, strict=True)):
        if isinstance(transform, NumericTransform):
            knot_counts[j] = knot_count = len(transform.knots)
            knots[j, :knot_count], outputs[j, :knot_count] = transform.knots, transform.outputs
            tail_scales[j], tail_slopes[j] = transform.tail_scale, transform.tail_slope
        elif column.type == ColumnType.NOMINAL:
            if isinstance(transform, LabelIndicators):
                indices, values = transform.build_code_to_coordinate_lookup(column.labels)
            else:
                values = np.arange(max(1, len(column.labels)) + 1.0)
                indices = np.zeros(len(values), np.int64)
            label_offsets[j] = label_count
            label_count += len(values)
            label_coordinates.append(indices + coordinate_offsets[j])
            label_values.append(values)
    return TransformTables(
        coordinate_offsets,
        np.full(count, np.nan) if fill_values is None else np.array(fill_values, np.float64),
        knot_counts,
        knots,
        outputs,
        tail_scales,
        tail_slopes,
        label_offsets,
        np.concatenate(label_coordinates),
        np.concatenate(label_values),
    )


@compile_kernel
def _fill_coordinates(addresses: IndexArray, tables: TransformTables, first_row: int, out: FloatArray) -> None:
    """Fill `out` from the columns at `addresses`, starting at `first_row`. A tile stays in cache."""
    knots, outputs = tables.knots, tables.outputs
    label_coordinates, label_values = tables.label_coordinates, tables.label_values
    for start in range(0, len(out), _TILE_ROW_COUNT):
        stop = min(start + _TILE_ROW_COUNT, len(out))
        flat_out = out[start:stop].ravel()
        for index in range(len(flat_out)):
            flat_out[index] = 0
        for j in range(len(addresses)):
            address, fill_value, coordinate = addresses[j], tables.fill_values[j], tables.coordinate_offsets[j]
            label_offset, last_knot = tables.label_offsets[j], tables.knot_counts[j] - 1
            if label_offset >= 0:
                fill_code = -1 if np.isnan(fill_value) else int(fill_value)
                for row in range(start, stop):
                    code = load_int32_at_address(address, first_row + row)
                    code = fill_code if code < 0 else code
                    if code >= 0:
                        entry = np.uint64(label_offset + code)
                        out[np.uint64(row), np.uint64(label_coordinates[entry])] = label_values[entry]
                    else:
                        # A mismatch differs in two indicators. NaN in all would cost one mismatch per two labels.
                        out[row, coordinate] = np.nan
                        out[row, min(coordinate + 1, tables.coordinate_offsets[j + 1] - 1)] = np.nan
                continue
            tail_scale, tail_slope = tables.tail_scales[j], tables.tail_slopes[j]
            for row in range(start, stop):
                value = load_float64_at_address(address, first_row + row)
                value = value if np.isfinite(value) else fill_value
                if last_knot > 0 and not np.isnan(value):
                    if value < knots[j, 0]:
                        excess = min((knots[j, 0] - value) / tail_scale, MAX_TAIL_EXCESS)
                        value = outputs[j, 0] - tail_slope * np.log1p(excess)
                    elif value > knots[j, last_knot]:
                        excess = min((value - knots[j, last_knot]) / tail_scale, MAX_TAIL_EXCESS)
                        value = outputs[j, last_knot] + tail_slope * np.log1p(excess)
                    else:
                        # A count has no unpredictable branch, unlike a binary search. At the last knot, the next
                        # one is infinite, so `fraction` is 0.
                        knot_count = count_set_bits(less_equal(load_vector(knots, j * LANES), value))
                        left, right = np.uint64(knot_count - 1), np.uint64(knot_count)
                        fraction = (value - knots[j, left]) / (knots[j, right] - knots[j, left])
                        value = outputs[j, left] + fraction * (outputs[j, right] - outputs[j, left])
                out[np.uint64(row), np.uint64(coordinate)] = value


def encode_columns(
    column_values: Sequence[ColumnValues],
    tables: TransformTables,
    progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
) -> FloatArray:
    """Return the coordinates of `column_values`, which hold numbers, or codes of the training labels."""
    # Columns are passed by address, because numba would recompile for each number of arrays.
    arrays = [
        np.ascontiguousarray(values, np.float64 if label_offset < 0 else np.int32)
        for values, label_offset in zip(column_values, tables.label_offsets.tolist(), strict=True)
    ]
    (row_count,) = {len(array) for array in arrays}
    addresses = np.array([array.ctypes.data for array in arrays], np.int64)
    coordinates = allocate_array((row_count, int(tables.coordinate_offsets[-1])), np.float64)

    def fill_chunk(row_slice: slice, _keep_alive: object = arrays) -> None:
        _fill_coordinates(addresses, tables, row_slice.start, coordinates[row_slice])

    chunk_row_count = max(_TILE_ROW_COUNT, _VALUES_PER_CHUNK // coordinates.shape[1])
    parallel.map_parallel(fill_chunk, parallel.split_range(row_count, chunk_row_count), progress_callback)
    return coordinates
