"""Decorators that compile kernels with the GIL released, and their disk cache."""

import hashlib
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from numba.core import event, serialize
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime.nrt import rtsys

from flowtool.jit.cache_key import Fingerprint, compute_key
from flowtool.jit.code_library import add_python_wrapper, skip_machine_code
from flowtool.language import tr
from flowtool.utils.files import write_atomically

_njit: Any = numba.njit
_CpuDispatcher: Any = CPUDispatcher
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_fingerprints: dict[FunctionType, Fingerprint] = {}


class _KernelCache(NullCache):
    """A disk cache with one file for each signature and processor: a checksum, then the pickled machine code.

    The checksum covers the kernel's key too, so a stale file and a corrupt file are both misses, and are overwritten.
    numba's own cache has no checksum, and ignores changes to the functions and constants of other modules.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._has_wrapper = not dispatcher.targetoptions.get("no_cpython_wrapper", False)

    @cached_property
    def _serializer(self) -> Any:
        """Raises RuntimeError if no cache directory is writable."""
        return CompileResultCacheImpl(self._dispatcher.py_func)

    def _get_cache_file_path(self, signature: Any, codegen: Any) -> Path:
        function = self._dispatcher.py_func
        target: tuple[object, ...]
        target = function.__qualname__, str(signature), codegen.magic_tuple(), sys.implementation.cache_tag
        target += ("body",) * (not self._has_wrapper)
        suffix = hashlib.sha256(ascii(target).encode()).hexdigest()[:16]
        name = f"{Path(function.__code__.co_filename).stem}.{function.__name__.strip('<>')}.{suffix}.nbc"
        return Path(self._serializer.locator.get_cache_path(), name)

    def _get_source_cache_directory(self) -> Path:
        return Path(self._dispatcher.py_func.__code__.co_filename).with_name("__pycache__")

    def _compute_key(self, signature: Any, codegen: Any, memo: dict[FunctionType, Fingerprint]) -> bytes:
        bounds_check = numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        return compute_key((self._dispatcher, signature, codegen.magic_tuple(), bounds_check), memo)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import its whole compiler, and SciPy if present. Finished code needs only the runtime.
        rtsys.initialize(target_context)
        for is_shared in False, True:
            with suppress(Exception):  # any failure is a cache miss
                key = self._compute_key(sig, target_context.codegen(), _fingerprints)
                path = self._get_cache_file_path(sig, target_context.codegen())
                # In a read-only installation, an administrator may have compiled the kernels for all users.
                content = (self._get_source_cache_directory() / path.name if is_shared else path).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(key + payload).digest():
                    return self._deserialize_result(payload, target_context)
        return None

    def _serialize_result(self, result: Any) -> bytes:
        state = self._serializer.reduce(result)
        return cast(bytes, serialize.dumps((state, result.environment.consts) if self._has_wrapper else state))

    def _deserialize_result(self, payload: bytes, target_context: Any) -> Any:
        if not self._has_wrapper:
            return self._serializer.rebuild(target_context, pickle.loads(payload))
        state, constants = pickle.loads(payload)
        result = self._serializer.rebuild(target_context, state)
        # numba reuses the environment that a cached caller has loaded, which lacks the wrapper's constants.
        result.environment.consts[:] = constants
        return result

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(Exception):  # with a full or read-only cache, the next process compiles again
            key = self._compute_key(sig, cres.codegen, _fingerprints)
            # If a global was reassigned since its first use, the code may mix both values and match neither key.
            if key == self._compute_key(sig, cres.codegen, {}) and self._serializer.check_cachable(cres):
                payload = self._serialize_result(cres)
                path = self._get_cache_file_path(sig, cres.codegen)
                path.unlink(missing_ok=True)  # `write_atomically` refuses a read-only file
                with write_atomically(path) as file:
                    file.write(hashlib.sha256(key + payload).digest() + payload)


class _Kernel(_CpuDispatcher):  # type: ignore[misc]
    """A function that Python calls through a wrapper, and that other kernels call as `_body`, which has none."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        super().__init__(function, targetoptions={**options, "nopython": True, "boundscheck": None})
        self._cache = _KernelCache(self)
        self._compiler.compile = self._compile_with_wrapper

    def __reduce__(self) -> str:
        """Pickle by name, so that a Dask worker imports the kernel and uses its disk cache."""
        return str(self.py_func.__qualname__)

    @cached_property
    def _body(self) -> Any:
        body = _CpuDispatcher(self.py_func, targetoptions={**self.targetoptions, "no_cpython_wrapper": True})
        body._cache = _KernelCache(body)
        return body

    @property
    def _numba_type_(self) -> Any:
        return self._body._numba_type_

    def _compile_with_wrapper(self, argument_types: Any, return_type: Any) -> Any:
        self.targetctx.refresh()
        with skip_machine_code(self.targetctx):
            self._body.compile(argument_types)
            return add_python_wrapper(self._body.overloads[tuple(argument_types)])


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with strict floating-point order, so that results are identical on every machine."""
    return cast(Function, _Kernel(function))


def compile_fastmath_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with fused and reordered sums. Infinities and NaN are still handled."""
    return cast(Function, _Kernel(function, fastmath={"contract", "reassoc"}))


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that is inlined into its callers and inherits their floating-point flags."""
    return cast(Function, _njit(forceinline=True, no_cpython_wrapper=True, error_model="numpy")(function))


def disable_refcounting[Function: Callable[..., Any]](helper: Function) -> Function:
    """Turn off reference counting in an inlined helper, which must neither allocate nor return an array.

    In a helper with many branches, counting the references to each array can cost more than the work.
    """
    helper.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return helper


class _FirstCompilationListener(event.Listener):
    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback, self._has_notified = callback, False

    def on_start(self, event: Any) -> None:
        if not self._has_notified and event.data["dispatcher"].py_func.__module__.startswith("flowtool."):
            self._has_notified = True
            self._callback()

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def call_on_first_compilation(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` when a kernel is first missing from the disk cache within the `with` block."""
    with event.install_listener("numba:compile", _FirstCompilationListener(callback)):
        yield


def _log_compilation() -> None:
    logging.getLogger("flowtool").info(
        tr("Compiling the fast routines for this computer. This takes up to 20 seconds, once for each method.")
    )


event.register("numba:compile", _FirstCompilationListener(_log_compilation))
