"""Unaligned multi-byte loads and stores for kernels. They do no bounds checks, so the caller pads the array."""

from typing import Any

from llvmlite import ir
from numba import types

from flowtool.jit.intrinsics import build_splat, define_intrinsic, get_element_pointer

_INT64, _BYTE_VECTOR = ir.IntType(64), ir.VectorType(ir.IntType(8), 64)


@define_intrinsic(types.uint64)
def load_uint64(builder: Any, buffer: Any, offset: Any) -> Any:
    """Load 8 bytes at `offset`, little-endian."""
    return builder.load(get_element_pointer(builder, _INT64, buffer, offset), align=1)


@define_intrinsic(types.none)
def store_uint64(builder: Any, buffer: Any, offset: Any, word: Any) -> None:
    builder.store(word, get_element_pointer(builder, _INT64, buffer, offset), align=1)


@define_intrinsic(types.uint8)
def load_byte_at(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, ir.IntType(8).as_pointer()))


@define_intrinsic(types.none)
def copy_32_bytes(builder: Any, buffer: Any, offset: Any, source_address: Any) -> None:
    vector_type = ir.VectorType(ir.IntType(8), 32)
    vector = builder.load(builder.inttoptr(source_address, vector_type.as_pointer()), align=1)
    builder.store(vector, get_element_pointer(builder, vector_type, buffer, offset), align=1)


@define_intrinsic(types.uint64)
def mask_equal_strings(builder: Any, buffer: Any, first_offset: Any, second_offset: Any) -> Any:
    """Compare the 64 bytes at one offset with those at the other, and return one bit for each."""
    first, second = (
        builder.load(get_element_pointer(builder, _BYTE_VECTOR, buffer, offset), align=1)
        for offset in (first_offset, second_offset)
    )
    return builder.bitcast(builder.icmp_unsigned("==", first, second), _INT64)


def _make_byte_comparison(operator: str) -> Any:
    @define_intrinsic(types.uint64)
    def compare(builder: Any, buffer: Any, offset: Any, byte: Any) -> Any:
        """Compare the 64 bytes at `offset` with `byte`, and return one bit for each."""
        vector = builder.load(get_element_pointer(builder, _BYTE_VECTOR, buffer, offset), align=1)
        broadcast = build_splat(builder, _BYTE_VECTOR, builder.trunc(byte, _BYTE_VECTOR.element))
        return builder.bitcast(builder.icmp_unsigned(operator, vector, broadcast), _INT64)

    return compare


mask_equal_bytes, mask_lower_bytes = _make_byte_comparison("=="), _make_byte_comparison("<")
