"""The kernel cache: what its key covers, and recovery from unusable files."""

import dis
import errno
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numba
import pytest
from numba.core.dispatcher import Dispatcher
from numba.core.environment import Environment
from numba.core.extending import _Intrinsic

import flowtool
from flowtool.jit import decorators
from flowtool.jit.cache_key import compute_key

PACKAGE_DIRECTORY = Path(flowtool.__file__).parent
SOURCES = {
    "constants/values.py": "import numpy as np\nTABLE = np.array([10, 20])\nOFFSET = 100\nUNUSED = 0\n",
    "helpers/functions.py": """
from typing import NamedTuple
from numba import types
from flowtool.jit.intrinsics import define_intrinsic
from flowtool.jit.decorators import compile_inline
from sample.constants.values import TABLE

class Pair(NamedTuple):
    first: int
    second: int

def define(operation):
    return define_intrinsic(types.int64)(lambda builder, a, b: getattr(builder, operation)(a, b))

combine = define("add")

@compile_inline
def look_up(index, factor=1):
    return combine(TABLE[index] * factor, 3)
""",
    "kernels/main.py": """
import sample.constants.values
from flowtool.jit.decorators import compile_kernel
from sample.helpers.functions import look_up

@compile_kernel
def compute(pair):
    return look_up(pair.first) + sample.constants.values.OFFSET
""",
}


class SamplePackage:
    """A kernel that depends on two sibling directories."""

    def __init__(self, directory):
        self.directory = directory
        for name, source in SOURCES.items():
            (directory / name).parent.mkdir(parents=True)
            (directory / name).write_text(source)

    def edit(self, name, old, new):
        assert old in SOURCES[name]
        (self.directory / name).write_text(SOURCES[name].replace(old, new))

    def unload(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
            del sys.modules[name]

    def load(self):
        self.unload()
        return importlib.import_module("sample.kernels.main").compute

    def run(self, compute=None):
        """Return the kernel's result, and whether it came from the cache."""
        compute = compute or self.load()
        result = compute(importlib.import_module("sample.helpers.functions").Pair(0, 1))
        return result, bool(compute._cache_hits)

    def list_cache_files(self):
        return list(self.directory.rglob("*.nbc"))


@pytest.fixture
def sample_package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    package = SamplePackage(tmp_path / "sample")
    yield package
    package.unload()


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("constants/values.py", "[10, 20]", "[11, 20]", (114, False)),
        ("constants/values.py", "OFFSET = 100", "OFFSET = 200", (213, False)),
        ("helpers/functions.py", "factor, 3", "factor, 4", (114, False)),
        ("helpers/functions.py", "factor=1", "factor=2", (123, False)),
        ("helpers/functions.py", '"add"', '"mul"', (130, False)),
        ("helpers/functions.py", "first: int\n    second: int", "second: int\n    first: int", (123, False)),
        ("constants/values.py", "UNUSED = 0", "UNUSED = 1", (113, True)),
        ("kernels/main.py", "@compile_kernel", "# A comment.\n@compile_kernel", (113, True)),
    ],
)
def test_only_dependency_edits_trigger_recompilation(sample_package, name, old, new, expected):
    assert sample_package.run() == (113, False)
    sample_package.edit(name, old, new)
    assert sample_package.run() == expected
    assert len(sample_package.list_cache_files()) == 2  # the function, with and without its Python wrapper


def test_lazy_import_compiles_with_same_cache_key(sample_package):
    sample_package.edit("kernels/main.py", "from sample.helpers", "lazy from sample.helpers")
    assert sample_package.run() == (113, False)
    sample_package.edit("kernels/main.py", "", "")
    assert sample_package.run() == (113, True)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:1000] + bytes(byte ^ 0xFF for byte in content[1000:1100]) + content[1100:],
    ],
    ids=["empty", "truncated", "overwritten"],
)
def test_corrupt_cache_file_is_a_miss_and_is_rewritten(sample_package, corrupt):
    sample_package.run()
    for path in sample_package.list_cache_files():
        path.write_bytes(corrupt(path.read_bytes()))
    assert [sample_package.run(), sample_package.run()] == [(113, False), (113, True)]


@pytest.mark.parametrize(
    ("function", "error_code"),
    [("os.fsync", errno.ENOSPC), ("tempfile.TemporaryFile", errno.EROFS)],
    ids=["full", "readonly"],
)
def test_kernel_runs_with_unwritable_cache(sample_package, monkeypatch, function, error_code):
    def raise_error(*args, **kwargs):
        raise OSError(error_code, os.strerror(error_code))

    monkeypatch.setattr(function, raise_error)
    monkeypatch.setenv("XDG_CACHE_HOME", str(sample_package.directory))
    assert sample_package.run() == (113, False)
    assert [path for path in sample_package.directory.rglob("*") if path.is_file() and path.suffix != ".py"] == []


def test_code_compiled_after_a_global_was_reassigned_is_not_saved(sample_package):
    compute = sample_package.load()
    compute_key(compute, decorators._fingerprints)
    sys.modules["sample.constants.values"].OFFSET = 200
    assert sample_package.run(compute) == (213, False)
    assert sample_package.run() == (113, False)


def find_kernels():
    kernels = {}
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        if re.search(r"^@.*kernel$", path.read_text(encoding="utf-8"), re.MULTILINE):
            module = importlib.import_module(".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts))
            for name, value in vars(module).items():
                if isinstance(value, Dispatcher) and value.__module__ == module.__name__:
                    kernels[f"{module.__name__}.{name}"] = value
    return kernels


def iterate_references(code, namespace):
    """Yield the namespace and name of each global and module attribute, by disassembly, unlike `compute_key`."""
    scope = None
    for instruction in dis.get_instructions(code):
        if instruction.opname == "EXTENDED_ARG":
            continue
        name = instruction.argval
        scope = {"LOAD_GLOBAL": namespace, "LOAD_ATTR": scope}.get(instruction.opname)
        if scope is None or name not in scope:
            scope = None
            continue
        yield scope, name
        is_own_module = isinstance(scope[name], ModuleType) and scope[name].__name__.startswith("flowtool")
        scope = vars(scope[name]) if is_own_module else None
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_references(constant, namespace)


def find_callees(function):
    values = [scope[name] for scope, name in iterate_references(function.__code__, function.__globals__)]
    for value in [*values, *(cell.cell_contents for cell in function.__closure__ or ())]:
        value = value.__wrapped__ if isinstance(value, Dispatcher | _Intrinsic) else value
        if isinstance(value, FunctionType) and value.__module__.startswith("flowtool"):
            yield value


def test_cache_key_covers_all_referenced_functions_and_constants(monkeypatch):
    memo, checked_functions, checked_names = {}, set(), set()
    for kernel in find_kernels().values():
        key = compute_key(kernel, memo)
        pending = [kernel.py_func]
        while pending:
            if (function := pending.pop()) in checked_functions:
                continue
            checked_functions.add(function)
            pending += find_callees(function)
            references = iterate_references(function.__code__, function.__globals__)
            for (_, name), scope in {(id(scope), name): scope for scope, name in references}.items():
                with monkeypatch.context() as patch:
                    patch.setitem(scope, name, "changed")
                    patch.delitem(memo, function)
                    assert compute_key(kernel, memo) != key, f"{name} is outside the key of {kernel}"
                checked_names.add(name)
    assert {"LOW_BYTE_MASKS", "FLOAT32_LANES", "get_element_pointer"} <= checked_names


def test_sources_use_no_untracked_numba_extensions():
    # These register an implementation that the kernel's code does not name.
    pattern = re.compile(r"numba.*\b(overload\w*|lower_\w+|jitclass|type_callable)\b")
    assert [path for path in PACKAGE_DIRECTORY.rglob("*.py") if pattern.search(path.read_text(encoding="utf-8"))] == []


def test_cache_keys_are_stable_across_processes():
    script = (
        "from tests.jit.test_kernel_cache import compute_key, find_kernels\n"
        "for kernel in find_kernels().values(): print(compute_key(kernel, {}).hex())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=PACKAGE_DIRECTORY.parent, env=environment, text=True
    )
    assert output.split() == [compute_key(kernel, {}).hex() for kernel in find_kernels().values()]


def test_kernels_beside_the_source_serve_a_user_with_another_cache_directory(sample_package, tmp_path, monkeypatch):
    assert sample_package.run() == (113, False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "user-cache"))
    assert sample_package.run() == (113, True)


ARRAY_KERNELS = """
import numpy as np
from flowtool.jit.decorators import compile_kernel

@compile_kernel
def allocate(size):
    return np.zeros(size)

@compile_kernel
def compute(size):
    return len(allocate(size))
"""


def test_cached_callee_returns_arrays_to_python(sample_package, monkeypatch):
    (sample_package.directory / "kernels" / "main.py").write_text(ARRAY_KERNELS)
    # As in three processes: the wrapper of `allocate` is absent, then compiled, then loaded after its caller.
    for calls_callee in False, True, True:
        monkeypatch.setattr(Environment, "_memo", {})
        assert sample_package.load()(2) == 2
        if calls_callee:
            assert sys.modules["sample.kernels.main"].allocate(1).tolist() == [0]
