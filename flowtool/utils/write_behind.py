"""Disk work that overlaps with the writing of a large file, instead of following it."""

import io
import os
import sys
import threading
from collections.abc import Buffer, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

MIN_SYNC_BYTES = 1 << 22


class WriteBehindFile(io.FileIO):
    """A new file whose content is synced in a thread as it grows, so that little is left for the last `fsync`."""

    def __init__(self, path: Path) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._sync: Future[None] | None = None
        self._submitted_size = 0
        super().__init__(path, "x")

    def write(self, content: Buffer, /) -> int:
        count = super().write(content)
        if (new_size := self.tell() - self._submitted_size) >= MIN_SYNC_BYTES:
            if sys.platform == "linux":
                with suppress(OSError):  # this starts the writeback, even while an fsync is waiting
                    os.posix_fadvise(self.fileno(), self._submitted_size, new_size, os.POSIX_FADV_DONTNEED)
            self._submitted_size += new_size
            if self._sync is None or self._sync.done():
                self._wait_for_sync()
                self._sync = self._executor.submit(os.fsync, self.fileno())
        return count

    def close(self) -> None:
        try:
            self._wait_for_sync()
        finally:
            self._executor.shutdown()
            super().close()

    def _wait_for_sync(self) -> None:
        """Raise the error of the background `fsync`, which the system reports only once."""
        sync, self._sync = self._sync, None
        if sync:
            sync.result()


@contextmanager
def defer_block_release(path: Path) -> Iterator[None]:
    """If `path` is replaced during the `with` block, let a thread wait while its blocks are freed. Only on Linux."""
    descriptor = None
    with suppress(OSError):
        if hasattr(os, "O_PATH") and path.stat().st_size >= MIN_SYNC_BYTES:
            descriptor = os.open(path, os.O_PATH)  # unlike an open file, it does not block a rename on a network share
    try:
        yield
    finally:
        if descriptor is not None:
            threading.Thread(target=os.close, args=[descriptor], daemon=True).start()
