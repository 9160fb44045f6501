"""File identity, read-error handling and atomic writes."""

import errno
import io
import os
import re
import shutil
import sys
import time
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from flowtool.errors import FlowtoolError, LineError
from flowtool.language import tr
from flowtool.utils.file_patterns import expand_path
from flowtool.utils.write_behind import WriteBehindFile, defer_block_release

if sys.platform != "win32":
    import fcntl

StrPath = str | os.PathLike[str]

_TEMPORARY_NAME_PATTERN = re.compile(r"\.flowtool-[0-9a-f]{12}\.tmp")
_MIN_ABANDONED_SECONDS = 10
"""A writer holds no lock just after it creates its file, and just before it renames it."""


def make_absolute(path: StrPath, directory: StrPath = "") -> Path:
    """Return the absolute path relative to `directory`, without resolving symbolic links."""
    return Path(os.path.abspath(Path(directory, os.path.expanduser(path))))  # noqa: PTH100, PTH111


def is_same_file(first: Path, second: Path) -> bool:
    try:
        statuses = first.stat(), second.stat()
    except OSError:
        return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))
    if all(status.st_ino for status in statuses):
        return os.path.samestat(*statuses)
    # WebDAV and sshfs drives can report inode 0 for every file, and may or may not ignore case.
    first_path, second_path = os.path.realpath(first), os.path.realpath(second)
    return first_path == second_path or (
        _fold_case(first_path) == _fold_case(second_path)
        and len({(status.st_size, status.st_mtime_ns) for status in statuses}) == 1
    )


def _fold_case(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def get_file_change_token(path: Path) -> tuple[int, ...]:
    """Return a value that changes whenever the file, or any file of a directory or pattern, changes."""
    try:
        if (matching_files := expand_path(path)) is not None:
            return tuple(
                number
                for file in matching_files
                for number in (*get_file_change_token(file), zlib.crc32(os.fsencode(file.name)))
            )
        status = path.stat()
    except OSError, ValueError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ino


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Convert errors raised while `path` is read into a FlowtoolError that names the file."""
    try:
        yield
    except LineError as error:
        raise FlowtoolError(f"{path.name}, {error}", fixes=error.fixes) from None
    except FileNotFoundError:
        raise FlowtoolError(tr("There is no file {path}. Has it been moved or renamed?", path=path)) from None
    except OSError as error:
        message = tr("Cannot read {path}: {reason}.", path=path, reason=error.strerror or error)
        raise FlowtoolError(message + _get_open_in_other_program_hint(path, error)) from None


@contextmanager
def require_unchanged(paths: Sequence[Path]) -> Iterator[None]:
    """Raise FlowtoolError, in place of any other outcome, if one of `paths` changes during the block."""
    signatures = {path: get_file_change_token(path) for path in paths}

    def check_signatures() -> None:
        for path, signature in signatures.items():
            if get_file_change_token(path) != signature:
                message = tr(
                    "{file} was changed or removed while it was being read. Run again once it is complete.",
                    file=path.name,
                )
                raise FlowtoolError(message) from None

    try:
        yield
    except Exception:
        check_signatures()
        raise
    check_signatures()


def _get_open_in_other_program_hint(path: Path, error: OSError) -> str:
    """Windows denies access to a file that Excel has open, although its permissions allow it."""
    is_locked = isinstance(error, PermissionError) and os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113
    return " " + tr("If it is open in another program, close it there.") if is_locked else ""


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` on success, so that a failure leaves the old file intact."""
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".flowtool-{os.urandom(6).hex()}.tmp")
    is_written = False
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_files(target.parent)
        with io.BufferedWriter(WriteBehindFile(temporary_path)) as file:
            with suppress(OSError):  # some file systems have no locks
                _lock_file(file)
            if target.is_file():
                if not os.access(target, os.W_OK):
                    raise FlowtoolError(tr("Cannot write {path}: the file is read-only.", path=path))
                # Windows has no other mode bits, and chmod there can persist a dotfile's hidden attribute.
                if os.name != "nt":
                    with suppress(PermissionError):  # USB sticks and some network drives have no modes
                        shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
            with suppress(OSError):  # a slow fsync must not make the file look abandoned
                os.utime(temporary_path)
        is_written = True
        with defer_block_release(target):
            temporary_path.replace(target)
    except OSError as error:
        hint = _get_open_in_other_program_hint(target, error) if is_written else _get_write_error_hint(error)
        raise FlowtoolError(
            tr("Cannot write {path}: {reason}.{hint}", path=path, reason=error.strerror or error, hint=hint)
        ) from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _lock_file(file: BinaryIO) -> None:
    """Raise OSError if another process holds the lock. Windows needs none, since it cannot delete an open file."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_abandoned_files(directory: Path) -> None:
    """Delete the temporary files of `write_atomically` that killed processes have left in `directory`."""
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if _TEMPORARY_NAME_PATTERN.fullmatch(entry.name):
                with suppress(OSError):
                    if entry.is_file() and time.time() - entry.stat().st_mtime > _MIN_ABANDONED_SECONDS:
                        with Path(entry).open("r+b") as file:
                            _lock_file(file)
                        Path(entry).unlink()


def _get_write_error_hint(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return " " + tr("Free some space on the disk, or save to another one.")
    return " " + tr("Save to another directory.") if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) else ""
