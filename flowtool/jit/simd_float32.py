"""float32 SIMD intrinsics and raw memory access, which numba does not provide.

The compiler auto-vectorizes only innermost loops, so it would spill every accumulator to memory. These
intrinsics are portable: LLVM splits each vector to fit the processor's registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen

from flowtool.jit.intrinsics import INT32, VectorType, build_splat, define_intrinsic, get_element_pointer

FLOAT32_LANES = 32 if "+avx512f" in codegen.get_host_cpu_features() else 16
"""Two registers wide, so that four centroids give the eight independent sums that saturate a core."""

_CACHE_LINE_BYTES = 64
_LLVM_VECTOR_TYPE = ir.VectorType(ir.FloatType(), FLOAT32_LANES)
FLOAT32_VECTOR = VectorType(_LLVM_VECTOR_TYPE)


@define_intrinsic(FLOAT32_VECTOR)
def load_vector(builder: Any, array: Any, index: Any) -> Any:
    # LLVM spills vectors to an unaligned stack, and reloading one that spans two cache lines stalls the core.
    builder.function.attributes.alignstack = 32
    return builder.load(get_element_pointer(builder, _LLVM_VECTOR_TYPE, array, index), align=4)


def build_scaled_vector(builder: Any, float64_vector: Any, shift: Any, factor: Any) -> Any:
    shifts, factors = (build_splat(builder, float64_vector.type, scalar) for scalar in (shift, factor))
    return builder.fptrunc(builder.fmul(builder.fsub(float64_vector, shifts), factors), _LLVM_VECTOR_TYPE)


def _build_gather(builder: Any, vector_type: Any, array: Any, indices: Any) -> Any:
    vector = vector_type(None)
    for lane in map(INT32, range(FLOAT32_LANES)):
        value = builder.load(builder.gep(array, [builder.load(builder.gep(indices, [lane]))]))
        vector = builder.insert_element(vector, value, lane)
    return vector


@define_intrinsic(FLOAT32_VECTOR)
def gather_vector(builder: Any, array: Any, indices: Any, start: Any) -> Any:
    """Return `array[indices[start + lane]]` in each lane."""
    return _build_gather(builder, _LLVM_VECTOR_TYPE, array, builder.gep(indices, [start]))


@define_intrinsic(FLOAT32_VECTOR)
def gather_scaled(builder: Any, array: Any, offsets: Any, index: Any, shift: Any, factor: Any) -> Any:
    """Return `(array[index + offsets[lane]] - shift) * factor` in each lane, computed in float64."""
    float64_type = ir.VectorType(ir.DoubleType(), FLOAT32_LANES)
    vector = _build_gather(builder, float64_type, builder.gep(array, [index]), offsets)
    return build_scaled_vector(builder, vector, shift, factor)


@define_intrinsic(types.none)
def store_vector(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, get_element_pointer(builder, _LLVM_VECTOR_TYPE, array, index), align=4)


@define_intrinsic(FLOAT32_VECTOR)
def broadcast_scalar(builder: Any, scalar: Any) -> Any:
    """Return a vector with the float32 `scalar` in every lane."""
    return build_splat(builder, _LLVM_VECTOR_TYPE, scalar)


@define_intrinsic(FLOAT32_VECTOR)
def add_product(builder: Any, accumulator: Any, a: Any, b: Any) -> Any:
    """Return `accumulator + a * b`, as a fused multiply-add where available."""
    return builder.fadd(accumulator, builder.fmul(a, b, flags=["contract"]), flags=["contract"])


@define_intrinsic(FLOAT32_VECTOR)
def negate_vector(builder: Any, vector: Any) -> Any:
    return builder.fneg(vector)


@define_intrinsic(FLOAT32_VECTOR)
def add_abs_difference(builder: Any, accumulator: Any, a: Any, b: Any) -> Any:
    """Return `accumulator + abs(a - b)`."""
    function_type = ir.FunctionType(_LLVM_VECTOR_TYPE, [_LLVM_VECTOR_TYPE])
    fabs = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fabs.v{FLOAT32_LANES}f32")
    return builder.fadd(accumulator, builder.call(fabs, [builder.fsub(a, b)]))


@define_intrinsic(FLOAT32_VECTOR)
def add_cost_where_unequal(builder: Any, accumulator: Any, a: Any, b: Any, cost: Any) -> Any:
    """Add the vector `cost` to each lane of `accumulator` where `a != b` or either is NaN."""
    return builder.fadd(accumulator, builder.select(builder.fcmp_unordered("!=", a, b), cost, _LLVM_VECTOR_TYPE(None)))


@define_intrinsic(FLOAT32_VECTOR)
def select_if_less(builder: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), if_true, if_false)


def _convert_to_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(FLOAT32_LANES)), ir.IntType(64))


@define_intrinsic(types.int64)
def mask_nan(builder: Any, vector: Any) -> Any:
    """Return one bit for each lane, set if the lane is NaN."""
    return _convert_to_bits(builder, builder.fcmp_unordered("uno", vector, vector))


@define_intrinsic(types.int64)
def mask_not_positive(builder: Any, vector: Any) -> Any:
    """Return one bit for each lane, set if the lane is at most 0 or is NaN."""
    return _convert_to_bits(builder, builder.fcmp_unordered("<=", vector, _LLVM_VECTOR_TYPE(None)))


def build_prefetch(builder: Any, array: Any, index: Any) -> None:
    address = get_element_pointer(builder, ir.IntType(8), array, index)
    function_type = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(function, [address, INT32(0), INT32(3), INT32(1)])


def _build_range_prefetch(builder: Any, first: Any, end: Any) -> None:
    line_size = first.type(_CACHE_LINE_BYTES)
    with cgutils.for_range_slice(builder, builder.and_(first, builder.neg(line_size)), end, line_size) as (address, _):
        build_prefetch(builder, builder.inttoptr(address, ir.IntType(8).as_pointer()), INT32(0))


@define_intrinsic(types.none)
def prefetch_element(builder: Any, array: Any, index: Any) -> None:
    """Start loading `array[index]` into the CPU cache."""
    build_prefetch(builder, array, index)


@define_intrinsic(types.none)
def prefetch_range(builder: Any, array: Any, start: Any, length: Any) -> None:
    """Start loading `array[start : start + length]` into the CPU cache."""
    first, end = (builder.ptrtoint(builder.gep(array, [i]), start.type) for i in (start, builder.add(start, length)))
    _build_range_prefetch(builder, first, end)


@define_intrinsic(types.none)
def prefetch_at_address(builder: Any, address: Any, byte_count: Any) -> None:
    _build_range_prefetch(builder, address, builder.add(address, byte_count))


@define_intrinsic(types.float64)
def load_float64_at_address(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(builder.gep(builder.inttoptr(address, ir.DoubleType().as_pointer()), [index]), align=1)


@define_intrinsic(types.uint8)
def load_uint8_at_address(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(builder.gep(builder.inttoptr(address, ir.IntType(8).as_pointer()), [index]))


@define_intrinsic(types.int32)
def load_int32_at_address(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(builder.gep(builder.inttoptr(address, INT32.as_pointer()), [index]), align=1)
