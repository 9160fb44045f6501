"""The subprocess that compiles the global search."""

import pytest

from flowtool.cluster.kmeans import search_compilation
from flowtool.utils.subprocesses import start_python_subprocess, stop_subprocess


def test_subprocess_completes_and_the_wait_is_cancellable(monkeypatch):
    monkeypatch.setenv("FLOWTOOL_THREADS", "2")
    monkeypatch.setattr(search_compilation, "_processes", processes := [])
    search_compilation.compile_search_kernels()
    search_compilation.start_search_compilation()
    search_compilation.wait_for_search_compilation(lambda *_: None)
    assert processes[0].returncode == 0

    def cancel():
        raise InterruptedError

    processes.append(start_python_subprocess("-c", "input()"))
    with pytest.raises(InterruptedError):
        search_compilation.wait_for_search_compilation(cancel)
    for process in processes:
        stop_subprocess(process)


def test_no_subprocess_starts_on_one_core(monkeypatch):
    monkeypatch.setenv("FLOWTOOL_THREADS", "1")
    monkeypatch.setattr(search_compilation, "_processes", processes := [])
    search_compilation.start_search_compilation()
    assert processes == []
