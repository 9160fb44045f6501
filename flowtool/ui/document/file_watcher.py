"""Detect changes to the files that a flow reads."""

from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from flowtool.utils.files import get_file_change_token

_DEBOUNCE_MS = 400


class FileWatcher(QObject):
    files_changed = Signal(object)
    """Emitted with the changed paths, once writes to them have stopped."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._signatures: dict[Path, tuple[int, ...]] = {}
        self._watcher = QFileSystemWatcher(self)
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self.poll_for_changes)
        for signal in self._watcher.fileChanged, self._watcher.directoryChanged:
            signal.connect(self._on_path_changed)

    def set_paths(self, paths: Iterable[Path]) -> None:
        signatures = {
            path: self._signatures[path] if path in self._signatures else get_file_change_token(path) for path in paths
        }
        if signatures != self._signatures:
            self._signatures = signatures
            self._register_paths()

    def poll_for_changes(self) -> None:
        old_signatures = self._signatures
        self._signatures = {path: get_file_change_token(path) for path in self._signatures}
        self._register_paths()  # a file that was replaced is no longer watched
        if changed_paths := [path for path in old_signatures if old_signatures[path] != self._signatures[path]]:
            self.files_changed.emit(changed_paths)

    def _on_path_changed(self) -> None:
        self._debounce_timer.start()

    def _register_paths(self) -> None:
        """Watch each path, or its parent directory if the file is missing, to detect its creation."""
        if watched := [*self._watcher.files(), *self._watcher.directories()]:
            self._watcher.removePaths(watched)
        for path in self._signatures:
            if not self._watcher.addPath(str(path)):
                self._watcher.addPath(str(path.parent))
