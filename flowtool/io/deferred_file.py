"""A file whose partitions are read later, possibly on a worker, and again if that worker fails."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.files import make_absolute


@dataclass(frozen=True)
class LazilyOpenedFile:
    path: Path
    size: int
    max_mtime: float
    """The latest valid modification time. A worker's copy has its own, which must not be later."""

    @classmethod
    def from_path(cls, path: Path) -> LazilyOpenedFile:
        status = path.stat()
        return cls(make_absolute(path), status.st_size, max(time.time(), status.st_mtime))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                status = self.path.stat()
                if status.st_size != self.size:
                    raise self._make_read_error(tr("its size has changed"))
                if status.st_mtime > self.max_mtime:
                    raise self._make_read_error(tr("it has been modified"))
                yield file
        except OSError as error:
            raise self._make_read_error(error.strerror or str(error)) from None

    def _make_read_error(self, reason: str) -> FlowtoolError:
        return FlowtoolError(
            tr(
                "Cannot read a block of {path}: {reason}. The file must stay as it is while a flow runs, and on a "
                "cluster every worker must see it under this same path.",
                path=self.path,
                reason=reason,
            )
        )
