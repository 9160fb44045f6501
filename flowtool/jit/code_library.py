"""Code generation that optimizes each function once, and emits machine code only for calls from Python.

numba gives every function a Python wrapper and machine code, and optimizes it again inside each of its callers.
Here a function is only optimized LLVM code until `add_python_wrapper` makes it callable.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding, ir
from numba.core import codegen
from numba.core.runtime.nrt import rtsys

_JitCodeLibrary: Any = codegen.JITCodeLibrary
_MAX_INLINABLE_LINE_COUNT = 600  # several times LLVM's inlining threshold


def _is_inlinable(function: Any) -> bool:
    return b"alwaysinline" in b" ".join(function.attributes) or str(function).count("\n") <= _MAX_INLINABLE_LINE_COUNT


class _LinkOnlyLibrary(_JitCodeLibrary):  # type: ignore[misc]
    """The optimized LLVM code of a function that only compiled code calls."""

    _final_module: Any
    _has_wrapper = False  # true for another library's function, which a plug-in's kernel calls

    def add_ir_module(self, ir_module: Any) -> None:
        self._has_wrapper |= ir_module.name in ("wrapper", "", "_gufunc_wrapper")  # a ufunc's is unnamed
        if self._has_wrapper or ir_module.name != "cfunc_wrapper":
            super().add_ir_module(ir_module)

    def finalize(self) -> None:
        if self._has_wrapper:
            super().finalize()
            return
        called_names = {function.name for function in self._final_module.functions if function.is_declaration}
        late_modules = []
        for library in dict.fromkeys(self._linking_libraries):
            module = library._get_module_for_linking()
            callees = [f for f in module.functions if not f.is_declaration and f.name in called_names]
            if callees and not any(map(_is_inlinable, callees)):
                late_modules.append(module)
            else:
                self._final_module.link_in(module, preserve=True)
        self._optimize_final_module()
        for module in late_modules:
            self._final_module.link_in(module, preserve=True)
        self._finalize_dynamic_globals()
        self._finalized = True
        self._get_module_for_linking()  # keeps the code in `_shared_module`
        self._final_module = self._create_environment_module()
        self._finalize_final_module()

    def _create_environment_module(self) -> Any:
        """Return a module with only the environment pointers, whose addresses numba assigns after compiling."""
        module = self._codegen._create_empty_module(self.name)
        for variable in self._final_module.global_variables:
            if variable.name.startswith("_ZN08NumbaEnv"):
                pointer = ir.GlobalVariable(module, ir.IntType(8).as_pointer(), variable.name)
                pointer.linkage, pointer.initializer = "common", pointer.value_type(None)
        return binding.parse_assembly(str(module))


class _WrapperLibrary(_JitCodeLibrary):  # type: ignore[misc]
    """The machine code of an optimized function and of its Python wrapper, which is left unoptimized."""

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass


@contextmanager
def skip_machine_code(target_context: Any) -> Iterator[None]:
    """Compile functions, numba's own included, to LLVM code only. The caller holds numba's compiler lock."""
    generator = target_context.codegen()
    previous_class, generator._library_class = generator._library_class, _LinkOnlyLibrary
    try:
        yield
    finally:
        generator._library_class = previous_class


def add_python_wrapper(compile_result: Any) -> Any:
    """Return a copy of a result of `skip_machine_code` that Python can call, with the GIL released."""
    # The context of a cached result lacks numba's runtime, without which a returned array becomes NULL.
    context = compile_result.target_context.subtarget(enable_nrt=True)
    descriptor, environment = compile_result.fndesc, compile_result.environment
    library = _WrapperLibrary(context.codegen(), descriptor.qualname)
    library.enable_object_caching()
    with context.push_code_library(library):
        context.create_cpython_wrapper(library, descriptor, environment, None, release_gil=True)
    library.add_linking_library(compile_result.library)
    library.add_linking_library(rtsys.library)
    entry_point = context.get_executable(library, descriptor, environment)
    return compile_result._replace(library=library, entry_point=entry_point, metadata=None)
