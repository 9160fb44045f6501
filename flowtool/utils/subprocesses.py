"""Python subprocesses that do not outlive their parent."""

import atexit
import os
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

# Keyed by parent PID, because a forked child must not stop its parent's subprocesses.
_running_processes: defaultdict[int, set[subprocess.Popen[bytes]]] = defaultdict(set)


def start_python_subprocess(
    *arguments: str, captures_stderr: bool = False, pipe_bytes: int = -1
) -> subprocess.Popen[bytes]:
    """Start this interpreter with `arguments`, with pipes as its stdin and stdout. It is stopped at exit.

    `pipe_bytes` is the capacity of each pipe, where the system lets it be set.
    """
    # -P keeps the script's or the current directory off sys.path, because its files would shadow libraries.
    command = [sys.executable, "-P", *arguments]
    stderr = subprocess.PIPE if captures_stderr else subprocess.DEVNULL
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, pipesize=pipe_bytes
    )
    _running_processes[os.getpid()].add(process)
    return process


def stop_subprocess(process: subprocess.Popen[bytes]) -> None:
    """Kill `process` if it is running, close its pipes and wait for it."""
    _running_processes[os.getpid()].discard(process)
    with suppress(OSError), process:
        process.kill()


@atexit.register  # a daemon thread does not run `finally` at exit
def _stop_all_subprocesses() -> None:
    for process in list(_running_processes[os.getpid()]):
        stop_subprocess(process)


def exit_when_stdin_closes() -> None:
    """Make this process exit with status 1 once its stdin closes, as it does when the parent exits or crashes."""
    # On Windows, loading a DLL deadlocks while a thread reads descriptor 0, so the pipe moves to another descriptor.
    pipe_descriptor = os.dup(0)
    with Path(os.devnull).open("rb") as null_device:
        os.dup2(null_device.fileno(), 0)

    def wait_and_exit() -> None:
        os.read(pipe_descriptor, 1)
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()
