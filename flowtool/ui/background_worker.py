"""Run jobs off the GUI thread and deliver their results on it."""

import threading
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from PySide6.QtCore import QCoreApplication, QObject, Qt, Signal
from shiboken6 import isValid

from flowtool.engine import Cancelled
from flowtool.errors import FlowtoolError

_THREAD_NAME = "flowtool-background"


class _CallbackDispatcher(QObject):
    """Invokes callbacks on the GUI thread. It outlives every sender, so a tab can be deleted during a job."""

    callback_posted = Signal(object, object)

    def __init__(self) -> None:
        super().__init__(QCoreApplication.instance())
        self.callback_posted.connect(self._invoke_callback, Qt.ConnectionType.QueuedConnection)

    def _invoke_callback(self, sender: QObject, callback: Callable[[], object]) -> None:
        if isValid(sender):
            callback()


_get_dispatcher = cache(_CallbackDispatcher)


class BackgroundWorker(QObject):
    """A daemon thread that exists only while it has jobs. A new job replaces the pending one."""

    def __init__(self, parent: QObject, writes_files: bool = False) -> None:
        super().__init__(parent)
        self.writes_files = writes_files
        """Whether shutdown waits for the running job, which would otherwise leave a partial file."""
        self._lock, self._dispatcher = threading.Lock(), _get_dispatcher()
        self._pending_job: tuple[Callable[[], Any], Callable[[Any], object]] | None = None
        self._thread: threading.Thread | None = None

    def submit[Output](
        self, function: Callable[[], Output], on_result: Callable[[Output], object] = lambda _: None
    ) -> None:
        """Run `function` on the worker thread, then call `on_result` with its result on the GUI thread."""
        with self._lock:
            self._pending_job = function, on_result
            if self._thread is None:
                self._thread = threading.Thread(target=self._run_jobs, name=_THREAD_NAME, daemon=True)
                self._thread.start()

    def submit_catching_errors[Output](
        self, function: Callable[[], Output], on_result: Callable[[Output | FlowtoolError], object]
    ) -> None:
        """Like `submit`, but pass a raised FlowtoolError to `on_result` instead of a result."""

        def call_catching_errors() -> Output | FlowtoolError:
            try:
                return function()
            except FlowtoolError as error:
                return error

        self.submit(call_catching_errors, on_result)

    def invoke_on_gui_thread(self, callback: Callable[[], object]) -> None:
        """Queue `callback` to run on the GUI thread. Any thread may call this."""
        self._dispatcher.callback_posted.emit(self, callback)

    def shutdown(self, timeout: float) -> None:
        """Discard the pending job and wait up to `timeout` seconds for the running one."""
        with self._lock:
            self._pending_job, thread = None, self._thread
        if thread:
            thread.join(timeout)

    def _run_jobs(self) -> None:
        while True:
            with self._lock:
                job, self._pending_job = self._pending_job, None
                if job is None:
                    self._thread = None
                    return
            try:
                self.invoke_on_gui_thread(partial(job[1], job[0]()))
            except Cancelled:
                pass
            except Exception as error:
                self.invoke_on_gui_thread(partial(_raise_error, error))


def wait_for_workers(timeout: float = 0) -> bool:
    """Return whether all worker threads, including those of closed tabs, end within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    threads = [thread for thread in threading.enumerate() if thread.name == _THREAD_NAME]
    for thread in threads:
        thread.join(deadline - time.monotonic())
    return not any(thread.is_alive() for thread in threads)


def _raise_error(error: Exception) -> None:
    raise error
