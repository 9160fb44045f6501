"""Compilation of the global search's kernels in a subprocess, since numba compiles one kernel at a time.

They are half of what a first run compiles. The subprocess leaves them in the disk cache.
"""

import subprocess
from contextlib import suppress

import numpy as np

from flowtool.cluster.kmeans.lloyd import run_lloyd
from flowtool.cluster.points import Points, Space
from flowtool.utils.parallel import ProgressCallback, get_thread_count
from flowtool.utils.subprocesses import exit_when_stdin_closes, start_python_subprocess
lazy from flowtool.cluster.kmeans import global_search

_processes: list[subprocess.Popen[bytes]] = []


def _generate_points() -> Points:
    return Points(Space.create_unscaled(1), [np.arange(3.0).reshape(3, 1)], np.ones(3))


def compile_search_kernels() -> None:
    global_search.compile_annealing_kernel(_generate_points())


def start_search_compilation() -> None:
    """Start the subprocess, if there is a second core for it."""
    if get_thread_count() > 1:
        with suppress(OSError):  # this process then compiles the kernels itself
            _processes.append(start_python_subprocess("-m", __name__))


def wait_for_search_compilation(progress_callback: ProgressCallback) -> None:
    """If the subprocess is running, compile the kernels that follow the search, then wait for it."""
    for process in _processes:
        if process.poll() is None:
            run_lloyd(points := _generate_points(), points.take([0]), 1)
        while process.poll() is None:
            progress_callback()
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.04)


if __name__ == "__main__":
    exit_when_stdin_closes()
    compile_search_kernels()
