"""Full disks, locks, interrupts and concurrent changes. Errors are mocked, since root bypasses permissions."""

import errno
import gc
import io
import itertools
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

import flowtool
from flowtool import FlowtoolError
from flowtool.datasets import generate_bank_customers
from flowtool.io.deferred_file import LazilyOpenedFile
from flowtool.io.text import chunk_reader
from flowtool.store import configure

FILE_NAMES = ["t.csv", "t.arff", "t.parquet", "t.xlsx", "t.csv.gz"]
TABLE = generate_bank_customers(40)


def make_failing_function(error_code):
    def fail(*_, **__):
        raise OSError(error_code, os.strerror(error_code))

    return fail


@pytest.fixture
def existing_path(tmp_path, monkeypatch, name):
    """A file that must be unchanged after the test and alone in its directory, which is also the temp directory."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / name).write_text("old")
    yield tmp_path / name
    monkeypatch.undo()
    gc.collect(1)  # an unclosed writer would emit a warning here
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.parametrize("name", FILE_NAMES)
def test_save_to_full_disk_keeps_existing_file(existing_path, monkeypatch):
    class SizeLimitedFile(io.FileIO):
        def write(self, content):
            return (make_failing_function(errno.ENOSPC) if self.tell() + len(content) > 200 else super().write)(content)

    monkeypatch.setattr("flowtool.utils.files.WriteBehindFile", lambda path: SizeLimitedFile(path, "x"))
    with pytest.raises(FlowtoolError, match=r"No space left on device\. Free some space"):
        flowtool.save(TABLE, existing_path)


@pytest.mark.parametrize("name", FILE_NAMES)
def test_interrupted_save_keeps_existing_file(existing_path, tmp_path_factory):
    progress_calls = []
    flowtool.save(
        TABLE,
        tmp_path_factory.mktemp("whole") / existing_path.name,
        progress_callback=lambda *_: progress_calls.append(1),
    )
    for interrupt_index in {0, len(progress_calls) // 2, len(progress_calls) - 1}:
        counter = itertools.count()

        def raise_interrupt(*_, interrupt_index=interrupt_index, counter=counter):
            if next(counter) >= interrupt_index:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            flowtool.save(TABLE, existing_path, progress_callback=raise_interrupt)


@pytest.mark.parametrize("name", ["t.csv"])
@pytest.mark.parametrize(
    ("target", "hint"),
    [
        ("flowtool.utils.files.WriteBehindFile", "Save to another directory"),
        ("pathlib.Path.replace", "If it is open in another program"),
    ],
)
def test_save_error_distinguishes_read_only_directory_from_locked_file(existing_path, monkeypatch, target, hint):
    monkeypatch.setattr(target, make_failing_function(errno.EACCES))
    with pytest.raises(FlowtoolError, match=f"Permission denied. {hint}"):
        flowtool.save(TABLE, existing_path)


@pytest.mark.parametrize("name", FILE_NAMES)
def test_load_reports_locked_file(existing_path, monkeypatch):
    monkeypatch.setattr(Path, "open", make_failing_function(errno.EACCES))
    with pytest.raises(FlowtoolError, match=r"Cannot read .*If it is open in another program"):
        flowtool.load(existing_path)


def test_save_succeeds_without_chmod_support(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("old")
    monkeypatch.setattr(os, "chmod", make_failing_function(errno.EPERM))
    flowtool.save(TABLE, tmp_path / "t.csv")
    assert len(flowtool.load(tmp_path / "t.csv")) == len(TABLE)


def rewrite_file(path):
    file_stat = path.stat()
    path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    os.utime(path, (file_stat.st_atime, file_stat.st_mtime + 60))


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def remove_file(path):
    with suppress(PermissionError):  # Windows cannot delete an open file
        path.unlink()
        return
    rewrite_file(path)


@pytest.mark.parametrize("name", FILE_NAMES)
@pytest.mark.parametrize("memory", ["1GB", "10kB"])
@pytest.mark.parametrize("change", [rewrite_file, truncate_file, remove_file])
def test_load_fails_if_file_changes_during_read(tmp_path, monkeypatch, name, memory, change):
    monkeypatch.setattr(chunk_reader, "CHUNK_SIZE", 1000)
    flowtool.save(TABLE, tmp_path / name)
    pending_changes = [change]

    def apply_change(*_):
        while pending_changes:
            pending_changes.pop()(tmp_path / name)

    with configure(memory=memory), pytest.raises(FlowtoolError, match=f"{name} was changed or removed while"):
        flowtool.load(tmp_path / name, progress_callback=apply_change)


def test_deferred_read_rejects_modified_file_of_same_size(tmp_path):
    (path := tmp_path / "t.csv").write_text("n\n1\n")
    deferred_file = LazilyOpenedFile.from_path(path)
    rewrite_file(path)
    with pytest.raises(FlowtoolError, match="has been modified"), deferred_file.open():
        pass
