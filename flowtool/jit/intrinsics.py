"""Helpers that define LLVM intrinsics for numba kernels."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

INT32 = ir.IntType(32)


class VectorType(types.Type):
    """The numba type of an LLVM vector, so that a kernel can hold one in a variable."""

    def __init__(self, vector: Any) -> None:
        self.vector = vector
        super().__init__(str(vector))


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.vector)  # type: ignore[no-untyped-call]


def define_intrinsic(return_type: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that makes an LLVM code emitter callable from kernels. Arrays arrive as pointers."""

    def decorate(emit_code: Callable[..., Any]) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, packed_arguments: Any) -> Any:
            arguments = [
                context.make_array(argument_type)(context, builder, value).data
                if isinstance(argument_type, types.Array)
                else value
                for argument_type, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, packed_arguments[0]), strict=True
                )
            ]
            result = emit_code(builder, *arguments)
            return context.get_dummy_value() if return_type is types.none else result

        def infer_signature(context: Any, *argument_types: Any) -> Any:
            return return_type(types.StarArgTuple.from_types(argument_types)), generate_code

        return intrinsic(infer_signature)

    return decorate


def get_element_pointer(builder: Any, llvm_type: Any, array: Any, index: Any) -> Any:
    """Return a pointer to a value of `llvm_type` that starts at `array[index]`."""
    return builder.bitcast(builder.gep(array, [index]), llvm_type.as_pointer())


def build_splat(builder: Any, vector_type: Any, value: Any) -> Any:
    first = builder.insert_element(vector_type(None), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, vector_type.count)(None))


@define_intrinsic(types.int64)
def count_trailing_zeros(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@define_intrinsic(types.int64)
def count_leading_zeros(builder: Any, bits: Any) -> Any:
    return builder.ctlz(bits, ir.IntType(1)(0))


@define_intrinsic(types.uint64)
def swap_bytes(builder: Any, word: Any) -> Any:
    return builder.bswap(word)


@define_intrinsic(types.int64)
def count_set_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)
