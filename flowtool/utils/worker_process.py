"""Runs a library call that cannot be interrupted in a subprocess, which is killed on cancellation.

A worker is a script that reads pickled argument tuples from stdin, and writes one pickled result for each. An idle
worker is reused, which avoids importing its libraries again. It is a plain subprocess, because the spawn method of
multiprocessing would run the user's script again.
"""

import os
import pickle
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation
from flowtool.utils.subprocesses import start_python_subprocess, stop_subprocess

# Keyed by parent PID, because a forked child must not use its parent's workers.
_idle_workers: defaultdict[tuple[int, Path], list[subprocess.Popen[bytes]]] = defaultdict(list)


class WorkerExited(Exception):
    """The worker process ended without a result."""


@contextmanager
def acquire_worker(script: Path, progress_callback: ProgressCallback) -> Iterator[Callable[..., Any]]:
    """Yield a function that sends its arguments to a process that runs `script`, and returns the result.

    The process starts on entry, so it imports its libraries while the `with` block prepares the arguments.
    """
    worker = _get_or_start_worker(script)

    def call_worker(*arguments: Any) -> Any:
        return run_in_thread_with_cancellation(lambda: _send_and_receive(worker, arguments), progress_callback)

    try:
        yield call_worker
    except BaseException:
        stop_subprocess(worker)
        raise
    _idle_workers[os.getpid(), script].append(worker)


def _send_and_receive(worker: subprocess.Popen[bytes], arguments: tuple[Any, ...]) -> Any:
    assert worker.stdin and worker.stdout
    try:
        pickle.dump(arguments, worker.stdin)
        worker.stdin.flush()
        return pickle.load(worker.stdout)
    except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
        raise WorkerExited from error


def _get_or_start_worker(script: Path) -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (worker := _idle_workers[os.getpid(), script].pop()).poll() is not None:
            stop_subprocess(worker)
        return worker
    return start_python_subprocess(str(script))
