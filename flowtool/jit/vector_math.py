"""Polynomial approximations of exp and log, so that loops that call them vectorize."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from flowtool.jit.decorators import compile_inline
from flowtool.jit.intrinsics import define_intrinsic

_LN2 = math.log(2)
_EXP_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LOG_COEFFICIENTS = tuple(2 / power for power in range(19, 0, -2))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MIN_EXP_ARGUMENT = -400.0  # lower arguments give subnormal products, which are slow


@define_intrinsic(types.float64)
def _from_bits(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.DoubleType())


@define_intrinsic(types.int64)
def _to_bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, ir.IntType(64))


@compile_inline
def compute_exp(x: float) -> float:
    """Return exp(x) to about 14 significant digits, for x up to 700."""
    clamped = x if x > _MIN_EXP_ARGUMENT else _MIN_EXP_ARGUMENT
    exponent = np.floor(clamped * (1 / _LN2) + 0.5)
    remainder, polynomial = clamped - exponent * _LN2, 0.0
    for coefficient in _EXP_COEFFICIENTS:
        polynomial = polynomial * remainder + coefficient
    power_of_two: float = _from_bits((np.int64(np.int32(exponent)) + 1023) << 52)
    return polynomial * power_of_two if x > _MIN_EXP_ARGUMENT else 0.0


@compile_inline
def compute_log(x: float) -> float:
    """Return log(x) for a finite, non-negative `x`. For 0 the result is about −709."""
    bits = _to_bits(x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa: float = _from_bits(bits - (exponent << 52))
    ratio, polynomial = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _LOG_COEFFICIENTS:
        polynomial = polynomial * (ratio * ratio) + coefficient
    return polynomial * ratio + float(np.int32(exponent)) * _LN2
