"""Autosaves of unsaved flows, for recovery after a crash.

Each running instance holds a lock file with the same prefix as its autosaves. Autosaves whose lock can be
acquired are orphaned: their instance has exited.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QLockFile, QObject, QTimer, Signal

from flowtool.engine import Flow, flow_file
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.document.document import Document
from flowtool.ui.preferences import settings
from flowtool.utils.files import write_atomically
from flowtool.utils.json_validation import StrictSchema, prefix_errors, read_json

_AUTOSAVE_DELAY_MS = 250


class Autosave(NamedTuple):
    flow: Flow
    path: Path | None
    suggested_path: Path | None
    file_signature: tuple[int, ...]
    """The signature of the flow's file when it was opened, to detect later external changes."""


class _AutosaveSchema(StrictSchema):
    flow: dict[str, Any]
    path: Path | None
    proposed: Path | None
    stamp: tuple[int, ...]


class AutosaveManager(QObject):
    write_failed = Signal(object)

    def __init__(self, parent: QObject, get_documents: Callable[[], Sequence[Document]]) -> None:
        super().__init__(parent)
        self._get_documents = get_documents
        self._directory = settings.get_settings_directory() / "drafts"
        self._instance_id = os.urandom(8).hex()
        self._locks: dict[str, QLockFile] = {}
        self._requested: dict[Path, Autosave] = {}
        self._written: dict[Path, Autosave] = {}
        self._worker = BackgroundWorker(self)
        self._delay_timer = QTimer(self, singleShot=True, interval=_AUTOSAVE_DELAY_MS)
        self._delay_timer.timeout.connect(self._write_in_background)
        self.orphaned_files = self._lock_orphaned_autosaves()
        """The autosaves of instances that have exited. They stay on disk until recovered or discarded."""

    def schedule_autosave(self) -> None:
        if not self._delay_timer.isActive():
            self._delay_timer.start()

    def recover_orphans(self, restore: Callable[[Autosave], object]) -> list[str]:
        """Call `restore` with each orphaned autosave and return error messages. Unreadable files stay on disk."""
        error_messages, restored_files = [], []
        for file in self.orphaned_files:
            try:
                restore(_read_autosave(file))
                restored_files.append(file)
            except FlowtoolError as error:
                error_messages.append(str(error))
        # Delete the orphaned files only after this instance has written its own autosaves.
        self.orphaned_files = []
        if error_message := self._write_now():
            return [*error_messages, error_message]
        _remove_files(restored_files)
        return error_messages

    def discard_orphans(self) -> None:
        _remove_files(self.orphaned_files)
        self.orphaned_files = []

    def get_orphan_titles(self) -> list[str]:
        return [_read_autosaved_flow_file_name(file) for file in self.orphaned_files]

    def close(self) -> None:
        """Delete this instance's autosaves on a normal exit, when every flow has been saved or discarded."""
        self._worker.shutdown(3)
        _remove_files([*self._written])
        self._release_locks()

    def close_keeping_autosaves(self) -> str:
        """Write the autosaves for an exit without confirmation. Return a message about the unsaved flows."""
        error_message = self._write_now()
        self._release_locks()
        return error_message or (tr("The unsaved changes can be recovered at the next start.") if self._written else "")

    def _write_now(self) -> str:
        self._worker.shutdown(3)
        self._requested = self._snapshot_unsaved_documents()
        return self._write_autosaves(self._requested)

    def _release_locks(self) -> None:
        self._delay_timer.blockSignals(True)
        for lock in self._locks.values():
            lock.unlock()

    def _try_acquire_instance_lock(self, instance_id: str) -> bool:
        if instance_id not in self._locks:
            lock = QLockFile(str(self._directory / f"{instance_id}.lock"))
            lock.setStaleLockTime(0)  # never stale while its process is alive
            if lock.tryLock(0):
                self._locks[instance_id] = lock
        return instance_id in self._locks

    def _lock_orphaned_autosaves(self) -> list[Path]:
        for lock_path in self._directory.glob("*.lock"):
            self._try_acquire_instance_lock(lock_path.stem)  # also removes stale locks that have no autosaves
        files = sorted(self._directory.glob("*-*.json"))
        claimed = [file for file in files if self._try_acquire_instance_lock(file.name.partition("-")[0])]
        return [file for file in claimed if file.exists()]  # its instance may have just exited

    def _snapshot_unsaved_documents(self) -> dict[Path, Autosave]:
        unsaved = [document for document in self._get_documents() if document.is_modified and not document.is_empty]
        if unsaved:
            with suppress(OSError):  # the write reports the error
                self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._try_acquire_instance_lock(self._instance_id)
        return {
            self._directory / f"{self._instance_id}-{document.document_id:04}.json": Autosave(
                document.root_flow, document.path, document.suggested_path, document.file_signature
            )
            for document in unsaved
        }

    def _write_in_background(self) -> None:
        if (autosaves := self._snapshot_unsaved_documents()) != self._requested:
            self._requested = autosaves
            self._worker.submit(partial(self._write_autosaves, autosaves), self._report_error)

    def _report_error(self, error_message: str) -> None:
        if error_message:
            self.write_failed.emit(error_message)

    def _write_autosaves(self, autosaves: Mapping[Path, Autosave]) -> str:
        """Write the changed `autosaves` and delete obsolete ones. Return an error message, or "" on success."""
        obsolete = [file for file in self._written if file not in autosaves]
        _remove_files(obsolete)
        self._written = {file: autosave for file, autosave in self._written.items() if file in autosaves}
        try:
            for file, autosave in autosaves.items():
                if self._written.get(file) != autosave:
                    paths = {
                        "path": autosave.path and str(autosave.path),
                        "proposed": autosave.suggested_path and str(autosave.suggested_path),
                    }
                    entry = paths | {
                        "stamp": autosave.file_signature,
                        "flow": flow_file.serialize_flow(autosave.flow, None),
                    }
                    with write_atomically(file) as stream:
                        stream.write(flow_file.encode_json(entry, indent=None))  # much faster
                    self._written[file] = autosave
        except FlowtoolError as error:
            return tr("Autosave failed, so a crash would lose unsaved changes. {error}", error=error)
        return ""


def _read_and_validate_autosave_json(file: Path) -> _AutosaveSchema:
    document = read_json(file, 2 * flow_file.MAX_FILE_BYTES)
    with prefix_errors(str(file)):
        return _AutosaveSchema.model_validate(document)


def _read_autosave(file: Path) -> Autosave:
    entry = _read_and_validate_autosave_json(file)
    with prefix_errors(str(file)):
        flow = replace(Flow.from_document(entry.flow, file.parent), path=entry.path)
    return Autosave(flow, entry.path, entry.proposed, entry.stamp)


def _read_autosaved_flow_file_name(file: Path) -> str:
    with suppress(FlowtoolError):
        entry = _read_and_validate_autosave_json(file)
        if path := entry.path or entry.proposed:
            return path.name
    return tr("Untitled")


def _remove_files(files: Sequence[Path]) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()
