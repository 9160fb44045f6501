"""SIMD intrinsics on vectors of 32 float64 values, the counterpart of `simd_float32`.

Operations are neither fused nor reordered, so each lane is bit-identical to scalar arithmetic. A comparison
returns an integer mask with one bit per lane. An index is a flat element offset, whatever the array's shape.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from flowtool.jit.intrinsics import VectorType, build_splat, define_intrinsic, get_element_pointer

LANES = 32
ALL_LANES_MASK = (1 << LANES) - 1

_LLVM_VECTOR_TYPE = ir.VectorType(ir.DoubleType(), LANES)
_LLVM_MASK_TYPE = ir.IntType(LANES)
_NUMBA_VECTOR_TYPE = VectorType(_LLVM_VECTOR_TYPE)


def _as_vector(builder: Any, value: Any) -> Any:
    """Broadcast a float64 `value` to all lanes. A vector is returned unchanged."""
    return value if value.type == _LLVM_VECTOR_TYPE else build_splat(builder, _LLVM_VECTOR_TYPE, value)


def _define_arithmetic(emit: Any) -> Any:
    return define_intrinsic(_NUMBA_VECTOR_TYPE)(
        lambda builder, *operands: emit(builder, *(_as_vector(builder, operand) for operand in operands))
    )


def _define_lane_comparison(operator: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        mask = builder.fcmp_ordered(operator, _as_vector(builder, a), _as_vector(builder, b))
        return builder.zext(builder.bitcast(mask, _LLVM_MASK_TYPE), ir.IntType(64))

    return define_intrinsic(types.int64)(emit)


def _call_unary_llvm_intrinsic(builder: Any, name: str, vector: Any) -> Any:
    function_type = ir.FunctionType(_LLVM_VECTOR_TYPE, [_LLVM_VECTOR_TYPE])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{LANES}f64"), [vector]
    )


broadcast_scalar = _define_arithmetic(lambda builder, a: a)
add = _define_arithmetic(lambda builder, a, b: builder.fadd(a, b))
subtract = _define_arithmetic(lambda builder, a, b: builder.fsub(a, b))
multiply = _define_arithmetic(lambda builder, a, b: builder.fmul(a, b))
divide = _define_arithmetic(lambda builder, a, b: builder.fdiv(a, b))
absolute = _define_arithmetic(lambda builder, a: _call_unary_llvm_intrinsic(builder, "fabs", a))
sqrt = _define_arithmetic(lambda builder, a: _call_unary_llvm_intrinsic(builder, "sqrt", a))
# `maximum` and `minimum` return `b` in lanes where either operand is NaN.
maximum = _define_arithmetic(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _define_arithmetic(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))

less, less_equal, equal = map(_define_lane_comparison, ("<", "<=", "=="))


@define_intrinsic(_NUMBA_VECTOR_TYPE)
def select_by_mask(builder: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    lane_mask = builder.bitcast(builder.trunc(mask, _LLVM_MASK_TYPE), ir.VectorType(ir.IntType(1), LANES))
    return builder.select(lane_mask, _as_vector(builder, if_true), _as_vector(builder, if_false))


@define_intrinsic(_NUMBA_VECTOR_TYPE)
def load_vector(builder: Any, array: Any, index: Any) -> Any:
    return builder.load(get_element_pointer(builder, _LLVM_VECTOR_TYPE, array, index), align=8)


@define_intrinsic(_NUMBA_VECTOR_TYPE)
def load_float32_vector(builder: Any, array: Any) -> Any:
    """Load the first 32 values of a float32 `array` and widen them to float64."""
    float32_vector_type = ir.VectorType(ir.FloatType(), LANES)
    return builder.fpext(
        builder.load(builder.bitcast(array, float32_vector_type.as_pointer()), align=4), _LLVM_VECTOR_TYPE
    )


@define_intrinsic(types.none)
def store_vector(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, get_element_pointer(builder, _LLVM_VECTOR_TYPE, array, index), align=8)
