"""Route the Undo and Redo shortcuts to the flow, unless the focused text field has uncommitted input."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QComboBox, QLineEdit, QPlainTextEdit, QSpinBox, QWidget

_UNDO_REDO_KEYS = QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo


def _has_uncommitted_input(widget: QObject | None) -> bool:
    match widget:
        case QSpinBox():
            return widget.cleanText() != widget.textFromValue(widget.value())
        case QComboBox():
            return _has_uncommitted_input(widget.lineEdit())
        case QLineEdit():
            return widget.isModified()
        case QPlainTextEdit():
            return widget.document().isModified()
    return False


class UndoShortcutFilter(QObject):
    """An event filter for text fields that gain the focus. An application-wide filter would slow every event."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusChanged.connect(self._on_focus_changed)

    def _on_focus_changed(self, old_widget: QWidget | None, new_widget: QWidget | None) -> None:
        if isinstance(new_widget, QSpinBox | QComboBox | QLineEdit | QPlainTextEdit):
            new_widget.installEventFilter(self)  # Qt installs a filter only once per widget

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_override = event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent)
        return (
            is_override
            and isinstance(event, QKeyEvent)
            and any(map(event.matches, _UNDO_REDO_KEYS))
            and not _has_uncommitted_input(watched)
        )
