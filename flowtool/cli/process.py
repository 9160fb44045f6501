"""The entry point: standard streams and Ctrl-C. It has few imports, so that it handles signals at once."""

import _thread
import atexit
import errno
import io
import os
import signal
import sys
import time
from typing import Any

lazy from flowtool.cli import dispatch

_RETRY_INTERVAL_SECONDS = 0.1
_CLEANUP_TIMEOUT_SECONDS = 5
_INTERRUPTED_STATUS = 128 + signal.SIGINT


def main() -> None:
    handler = _RepeatingInterruptHandler()
    # a background job starts with it ignored
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, handler)
    try:
        sys.stdout, sys.stderr = _wrap_output_stream_as_utf8(sys.stdout), _wrap_output_stream_as_utf8(sys.stderr)
        dispatch.main()
    finally:
        handler.should_raise = False
        if handler.is_interrupted:
            _exit_interrupted()
        elif signal.getsignal(signal.SIGINT) is handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)


class _RepeatingInterruptHandler:
    """Raises KeyboardInterrupt repeatedly, since a library that is importing or compiling may swallow one."""

    is_interrupted, should_raise = False, True

    def __call__(self, *_: object) -> None:
        if not self.is_interrupted:
            self.is_interrupted = True
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # hides that library's complaints
            # `threading` takes locks that the interrupted code may hold.
            _thread.start_new_thread(self._repeat_interrupt, ())
        if self.should_raise and not _is_handling_interrupt():
            raise KeyboardInterrupt

    def _repeat_interrupt(self) -> None:
        for _ in range(round(_CLEANUP_TIMEOUT_SECONDS / _RETRY_INTERVAL_SECONDS)):
            time.sleep(_RETRY_INTERVAL_SECONDS)
            _thread.interrupt_main()
        os._exit(_INTERRUPTED_STATUS)


def _is_handling_interrupt() -> bool:
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def _exit_interrupted() -> None:
    """Exit without waiting for pool threads, which may be compiling. Exiting by signal also stops a shell loop."""
    atexit._run_exitfuncs()
    if sys.platform == "win32":  # where a raised signal gives the status 3
        os._exit(_INTERRUPTED_STATUS)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)


class _BrokenPipeTolerantFile(io.FileIO):
    """Discards output once the reader closes the pipe, as `head` does, so that the savers still run."""

    failed = False

    def write(self, content: Any, /) -> int:
        try:
            return len(content) if self.failed else super().write(content)
        except OSError as error:
            self.failed = True
            if error.errno in (errno.EPIPE, errno.EINVAL):  # Windows reports a broken pipe as EINVAL
                return len(content)
            raise


def _wrap_output_stream_as_utf8(stream: Any) -> Any:
    """Return `stream` as UTF-8, since on Windows a pipe would get a code page that lacks Vietnamese."""
    if stream is None:  # flowtool-gui has no console on Windows
        return open(os.devnull, "w", encoding="utf-8", errors="backslashreplace")  # noqa: PTH123
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    buffer = (
        stream.buffer
        if stream.isatty()
        else io.BufferedWriter(_BrokenPipeTolerantFile(stream.fileno(), "w", closefd=False))
    )
    return io.TextIOWrapper(buffer, "utf-8", "backslashreplace", line_buffering=True)
