"""A digest of everything that numba compiles into a kernel, wherever it is defined.

The digest covers the kernel's bytecode and, transitively, the globals, module attributes, closure variables and
defaults that it names. It reads loaded objects, not files, so paths, line numbers and import style do not affect it.
"""

# not translated

import hashlib
import sys
import weakref
from collections.abc import Iterator, MutableMapping
from enum import Enum
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from llvmlite import ir
from numba.core.datamodel.registry import default_manager
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

# Objects of these packages are identified by name, and their code by `_VERSIONS`.
_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
_VERSIONS = sys.version, llvmlite.__version__, numba.__version__, np.__version__
_SCALAR_TYPES = {type(None), type(...), bool, int, float, complex, str, bytes, slice, range}
# The common numba types whose names are complete. A named tuple's name, for one, lacks its fields.
_SELF_DESCRIBING_TYPES = {numba.types.Array, numba.types.Boolean, numba.types.Float, numba.types.Integer}


class Fingerprint(NamedTuple):
    """The digest of one function or value, and the functions that it refers to, in order."""

    digest: bytes
    functions: list[FunctionType]


def compute_key(value: object, memo: MutableMapping[FunctionType, Fingerprint]) -> bytes:
    """Hash `value` and all that it depends on. Raise TypeError for a dependency that has no stable encoding."""
    fingerprints = [_compute_fingerprint((_VERSIONS, value))]
    indices: dict[FunctionType, int] = {}
    key = hashlib.sha256()
    for digest, functions in fingerprints:  # grows during the loop; `indices` ends recursion
        for function in functions:
            if function not in indices:
                indices[function] = len(indices)
                if function not in memo:
                    memo[function] = _compute_fingerprint(_collect_dependencies(function))
                fingerprints.append(memo[function])
        key.update(digest + repr([indices[function] for function in functions]).encode())
    return key.digest()


def _compute_fingerprint(value: object) -> Fingerprint:
    functions: list[FunctionType] = []
    return Fingerprint(hashlib.sha256(ascii(_to_stable_literals(value, functions)).encode()).digest(), functions)


def _is_stdlib_or_numba_stack_module(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _LIBRARIES


def _iter_referenced_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_referenced_names(constant)


def _collect_dependencies(function: FunctionType) -> object:
    # `co_names` mixes globals with attributes. Trying each name as both is faster than disassembling.
    names = list(dict.fromkeys(_iter_referenced_names(function.__code__)))
    namespace = function.__globals__
    variables = {name: _resolve_global(name, namespace) for name in names if name in namespace}
    variables |= {f"<cell {index}>": cell.cell_contents for index, cell in enumerate(function.__closure__ or ())}
    dependencies = list(variables.items())
    modules: list[ModuleType] = []
    for path, value in dependencies:  # grows during the loop, for package.module.attribute
        if (
            isinstance(value, ModuleType)
            and not _is_stdlib_or_numba_stack_module(value.__name__)
            and value not in modules
        ):
            modules.append(value)
            dependencies += [(f"{path}.{name}", getattr(value, name)) for name in names if hasattr(value, name)]
    return function.__qualname__, function.__code__, function.__defaults__, function.__kwdefaults__, dependencies


def _resolve_global(name: str, namespace: dict[str, Any]) -> object:
    value = namespace[name]
    # Evaluating the name also replaces a lazy import in `namespace`, where numba would not resolve it.
    return eval(name, namespace) if type(value).__name__ == "lazy_import" else value


def _to_stable_literals(value: Any, functions: list[FunctionType]) -> object:
    """Convert `value` to literals whose repr is the same in every process. Append its functions to `functions`."""
    if type(value) in _SCALAR_TYPES:
        return value
    if type(value) in (tuple, list):
        return [item if type(item) in _SCALAR_TYPES else _to_stable_literals(item, functions) for item in value]
    if type(value) in _SELF_DESCRIBING_TYPES:
        return ("numba type", value.name)
    if isinstance(value, FunctionType) and not _is_stdlib_or_numba_stack_module(value.__module__):
        functions.append(value)
        return ("function",)
    return type(value).__name__, _to_stable_literals(_get_codegen_relevant_state(value), functions)


def _get_codegen_relevant_state(value: Any) -> object:
    """The parts of `value` that can affect generated code."""
    match value:
        case CodeType():
            header = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames, value.co_names
            return repr(header), value.co_code.hex(), value.co_exceptiontable, value.co_consts
        case Dispatcher():
            return value.py_func, value.targetoptions, value.locals
        case _Intrinsic():
            return value._defn, value._prefer_literal
        case ModuleType():
            return value.__name__ if _is_stdlib_or_numba_stack_module(value.__name__) else None
        case np.ndarray() | np.generic() if not value.dtype.hasobject:
            return value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
        case np.dtype() | ir.Type():
            return str(value)
        case weakref.ref():
            return value()
        case Enum():
            return type(value), value.name
        case tuple():
            return type(value), tuple(value)
        case dict():
            return list(value.items())
        case set() | frozenset():
            return sorted(value, key=repr)
        case type() if not _is_stdlib_or_numba_stack_module(value.__module__):
            return value.__module__, value.__qualname__, value.__bases__, _get_class_members(value)
        case type() | FunctionType() | BuiltinFunctionType() | np.ufunc():
            return getattr(value, "__module__", None), value.__name__
        case numba.types.Type() if not _is_stdlib_or_numba_stack_module(type(value).__module__):
            return type(value), value.key, default_manager._handlers.get(type(value))
        case numba.types.Type():
            return value.key
    if _is_stdlib_or_numba_stack_module(getattr(value, "__module__", None)) and hasattr(value, "__wrapped__"):
        return value.__wrapped__
    raise TypeError(f"A kernel depends on {value!r}, and its type has no cache key encoding.")


def _get_class_members(cls: Any) -> object:
    if issubclass(cls, Enum):
        return [(name, member.value) for name, member in cls.__members__.items()]
    if issubclass(cls, tuple):  # numba compiles a named tuple's fields, never its methods
        return getattr(cls, "_fields", None), getattr(cls, "_field_defaults", None)
    return [
        (name, member)
        for name, member in vars(cls).items()
        if name == "__init__" or not name.startswith(("__", "_abc_"))
    ]
