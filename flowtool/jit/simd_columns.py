"""SIMD intrinsics that read FLOAT32_LANES consecutive rows of float64 or uint8 columns, given by their addresses."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from flowtool.jit.intrinsics import INT32, build_splat, define_intrinsic, get_element_pointer
from flowtool.jit.simd_float32 import FLOAT32_LANES, FLOAT32_VECTOR, build_prefetch, build_scaled_vector

GROUP_SIZE = 4

_PREFETCH_ROW_COUNT = 128
_BYTE = ir.IntType(8)
_BYTE_VECTOR, _GROUP_VECTOR = ir.VectorType(_BYTE, FLOAT32_LANES), ir.VectorType(_BYTE, GROUP_SIZE * FLOAT32_LANES)


def _load_rows(builder: Any, element_type: Any, address: Any, start: Any) -> Any:
    column = builder.inttoptr(address, element_type.as_pointer())
    # The processor's own prefetcher falls behind on many columns.
    for offset in range(0, FLOAT32_LANES, 64 if element_type == _BYTE else 8):
        build_prefetch(builder, column, builder.add(start, start.type(_PREFETCH_ROW_COUNT + offset)))
    return builder.load(
        get_element_pointer(builder, ir.VectorType(element_type, FLOAT32_LANES), column, start), align=1
    )


@define_intrinsic(FLOAT32_VECTOR)
def load_scaled_vector(builder: Any, address: Any, start: Any, shift: Any, factor: Any) -> Any:
    """Return `(column[start + lane] - shift) * factor` in each lane, computed in float64."""
    return build_scaled_vector(builder, _load_rows(builder, ir.DoubleType(), address, start), shift, factor)


@define_intrinsic(FLOAT32_VECTOR)
def load_bytes_as_vector(builder: Any, array: Any, index: Any) -> Any:
    values = builder.load(get_element_pointer(builder, _BYTE_VECTOR, array, index), align=1)
    return builder.uitofp(values, FLOAT32_VECTOR.vector)


@define_intrinsic(types.none)
def count_mismatches(
    builder: Any, addresses: Any, column_count: Any, start: Any, codes: Any, group_count: Any, counts: Any
) -> None:
    """Set `counts[group, member, lane]` to the number of columns j where row `start + lane` differs from `codes`.

    `codes` has the shape (groups, columns, GROUP_SIZE, FLOAT32_LANES).
    """
    repeated_lanes = ir.VectorType(INT32, _GROUP_VECTOR.count)([*range(FLOAT32_LANES)] * GROUP_SIZE)
    code_vectors, count_vectors = (builder.bitcast(array, _GROUP_VECTOR.as_pointer()) for array in (codes, counts))
    with cgutils.for_range(builder, group_count) as group:
        group_codes = builder.gep(code_vectors, [builder.mul(group.index, column_count)])
        total = cgutils.alloca_once_value(
            builder, build_splat(builder, _GROUP_VECTOR, builder.trunc(column_count, _BYTE))
        )
        with cgutils.for_range(builder, column_count) as column:
            rows = _load_rows(builder, _BYTE, builder.load(builder.gep(addresses, [column.index])), start)
            is_equal = builder.icmp_unsigned(
                "==",
                builder.shuffle_vector(rows, rows, repeated_lanes),
                builder.load(builder.gep(group_codes, [column.index]), align=1),
            )
            builder.store(builder.add(builder.load(total), builder.sext(is_equal, _GROUP_VECTOR)), total)
        builder.store(builder.load(total), builder.gep(count_vectors, [group.index]), align=1)
