"""Functions that are compiled as callees stay callable from Python and from other libraries' code."""

import numba
import numpy as np
import pytest

from flowtool.jit import code_library, decorators
from flowtool.jit.decorators import compile_kernel


@pytest.fixture(autouse=True)
def disable_disk_cache(monkeypatch):
    monkeypatch.setattr(decorators._KernelCache, "load_overload", lambda *_: None)
    monkeypatch.setattr(decorators._KernelCache, "save_overload", lambda *_: None)


@pytest.mark.parametrize("max_line_count", [0, 10**6], ids=["linked", "inlined"])
def test_callee_returns_arrays_and_raises_errors(monkeypatch, max_line_count):
    monkeypatch.setattr(code_library, "_MAX_INLINABLE_LINE_COUNT", max_line_count)

    @compile_kernel
    def allocate(size):
        return np.zeros(size)

    @compile_kernel
    def allocate_twice(size):
        return allocate(2 * size)

    assert allocate_twice(2).tolist() == [0, 0, 0, 0]
    assert allocate(1).tolist() == [0]
    with pytest.raises(ValueError, match="negative dimensions"):
        allocate_twice(-1)


def test_kernels_and_plain_numba_functions_call_each_other():
    increment = numba.njit(lambda value: value + 1)
    kernel = compile_kernel(lambda value: 2 * increment(value))
    assert kernel(1) == 4
    assert increment(1) == 2
    assert numba.njit(lambda value: kernel(value) + 10)(1) == 14
