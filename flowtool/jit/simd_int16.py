"""AVX2 intrinsics for dot products of int16 values, which take half the instructions of float32 ones.

A lane is an int32: either a sum, or a pair of int16 factors. Arrays of factors are passed as int32 views. A *tile*
holds FLOAT32_LANES rows of pairs in column-major order.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config

from flowtool.jit.intrinsics import INT32, build_splat, define_intrinsic, get_element_pointer
from flowtool.jit.simd_float32 import FLOAT32_LANES

IS_INT16_SUPPORTED = "+avx2" in codegen.get_host_cpu_features() and config.CPU_NAME is None  # type: ignore[attr-defined]
REGISTER_LANES = 8
TRANSPOSED_COLUMN_COUNT = 4

_INT64 = ir.IntType(64)
_REGISTER_TYPE = ir.VectorType(INT32, REGISTER_LANES)
_FIRST_LANES = range(0, FLOAT32_LANES, REGISTER_LANES)


def _build_shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, _REGISTER_TYPE(lanes))


def _get_tile_pointer(builder: Any, llvm_type: Any, tile: Any, column: Any, lane: int) -> Any:
    index = builder.add(builder.mul(column, _INT64(FLOAT32_LANES)), _INT64(lane))
    return get_element_pointer(builder, llvm_type, tile, index)


@define_intrinsic(types.none)
def transpose_into_tile(builder: Any, pairs: Any, offsets: Any, first_column: Any, tile: Any) -> None:
    """Set `tile[j, lane]` to the flat `pairs[offsets[lane] + j]`, for `TRANSPOSED_COLUMN_COUNT` columns j."""
    half_type, source = ir.VectorType(INT32, TRANSPOSED_COLUMN_COUNT), builder.gep(pairs, [first_column])
    for first_lane in _FIRST_LANES:
        row_offsets = [builder.load(builder.gep(offsets, [INT32(first_lane + i)])) for i in range(REGISTER_LANES)]
        rows = [builder.load(get_element_pointer(builder, half_type, source, row), align=4) for row in row_offsets]
        a, b, c, d = (_build_shuffle(builder, rows[i], rows[i + 4], list(range(8))) for i in range(4))
        # Each half of the registers is a 4 × 4 matrix.
        for column in range(TRANSPOSED_COLUMN_COUNT):
            interleaved = [lane + column // 2 * 2 for lane in (0, 8, 1, 9, 4, 12, 5, 13)]
            vector = _build_shuffle(
                builder,
                _build_shuffle(builder, a, b, interleaved),
                _build_shuffle(builder, c, d, interleaved),
                [lane + column % 2 * 2 for lane in (0, 1, 8, 9, 4, 5, 12, 13)],
            )
            tile_column = builder.add(first_column, _INT64(column))
            builder.store(vector, _get_tile_pointer(builder, _REGISTER_TYPE, tile, tile_column, first_lane), align=4)


def _build_pair_products(builder: Any, a: Any, b: Any) -> Any:
    """Return in each lane the dot product of that lane's pairs in `a` and `b`."""
    factors_type = ir.VectorType(ir.IntType(16), 2 * REGISTER_LANES)
    function_type = ir.FunctionType(_REGISTER_TYPE, [factors_type, factors_type])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.avx2.pmadd.wd")
    return builder.call(function, [builder.bitcast(pairs, factors_type) for pairs in (a, b)])


def _define_tile_product(row_count: int) -> Any:
    @define_intrinsic(types.none)
    def multiply_tile(builder: Any, tile: Any, width: Any, pairs: Any, stride: Any, first: Any, products: Any) -> None:
        """Set the float32 `products[i, lane]` to the dot product of `pairs[i, :width]` and `tile[:width, lane]`.

        i takes `row_count` values from `first`, and `stride` is the row length of `pairs`.
        """
        indices = [builder.add(first, _INT64(offset)) for offset in range(row_count)]
        rows = [builder.gep(pairs, [builder.mul(index, stride)]) for index in indices]
        sums = [[cgutils.alloca_once_value(builder, _REGISTER_TYPE(None)) for _ in _FIRST_LANES] for _ in rows]
        with cgutils.for_range(builder, width) as loop:
            pointers = [_get_tile_pointer(builder, _REGISTER_TYPE, tile, loop.index, lane) for lane in _FIRST_LANES]
            vectors = [builder.load(pointer, align=4) for pointer in pointers]
            for row, row_sums in zip(rows, sums, strict=True):
                pair = build_splat(builder, _REGISTER_TYPE, builder.load(builder.gep(row, [loop.index])))
                for vector, total in zip(vectors, row_sums, strict=True):
                    builder.store(builder.add(builder.load(total), _build_pair_products(builder, vector, pair)), total)
        float_type = ir.VectorType(ir.FloatType(), REGISTER_LANES)
        for index, row_sums in zip(indices, sums, strict=True):
            for lane, total in zip(_FIRST_LANES, row_sums, strict=True):
                target = _get_tile_pointer(builder, float_type, products, index, lane)
                builder.store(builder.sitofp(builder.load(total), float_type), target, align=4)

    return multiply_tile


# The sums of six rows take 12 of the 16 registers.
multiply_tile_by_four_rows, multiply_tile_by_six_rows = _define_tile_product(4), _define_tile_product(6)
