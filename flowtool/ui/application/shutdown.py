"""Prompt and orderly process exit, including on SIGINT and SIGTERM."""

import atexit
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QCoreApplication, QSettings, QSocketNotifier

from flowtool.ui.background_worker import wait_for_workers

_SIGNALS = signal.SIGINT, signal.SIGTERM
_WORKER_TIMEOUT_SECONDS = 1


@contextmanager
def exit_event_loop_on_signal(cleanup: Callable[[], object]) -> Iterator[None]:
    """On the first SIGINT or SIGTERM, call `cleanup` and exit the event loop. A second one kills the process."""
    # Python handles signals only while it executes bytecode, so a socket wakes Qt's event loop.
    read_socket, write_socket = socket.socketpair()

    def restore_default_handlers(*_: object) -> None:
        for signal_number in _SIGNALS:
            signal.signal(signal_number, signal.SIG_DFL)

    def on_wakeup() -> None:
        if (signal_number := read_socket.recv(1)[0]) in _SIGNALS:
            cleanup()
            QCoreApplication.exit(128 + signal_number)

    with read_socket, write_socket:
        write_socket.setblocking(False)
        signal.set_wakeup_fd(write_socket.fileno())
        notifier = QSocketNotifier(read_socket.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(on_wakeup)
        for signal_number in _SIGNALS:
            signal.signal(signal_number, restore_default_handlers)
        try:
            yield
        finally:
            restore_default_handlers()
            signal.set_wakeup_fd(-1)
            notifier.setEnabled(False)


def force_exit_if_workers_remain(exit_status: int) -> None:
    """Exit immediately if a job cannot be stopped, such as a first JIT compilation.

    A normal interpreter shutdown would wait for the job or crash.
    """
    if not wait_for_workers(_WORKER_TIMEOUT_SECONDS):
        QSettings().sync()
        atexit._run_exitfuncs()  # they terminate our subprocesses
        sys.stderr.flush()
        os._exit(exit_status)
