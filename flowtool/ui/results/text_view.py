"""Plain text in a fixed-width font."""

import textwrap
from collections import deque
from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QFontDatabase, QTextCursor, QTextDocument
from PySide6.QtWidgets import QPlainTextDocumentLayout, QPlainTextEdit

from flowtool.ui.background_worker import BackgroundWorker
from flowtool.utils.parallel import split_range

_CHUNK_SIZE = 50_000
"""The number of characters inserted at a time, so that a long report does not block the GUI."""
_MAX_CLEARED_CHARACTER_COUNT = 1_000_000
_WRAP_WIDTH = 100
_MAX_PROSE_LENGTH = 1000


def _wrap_prose(text: str) -> str:
    """Wrap long lines except table rows, which have two consecutive spaces."""
    return "\n".join(
        textwrap.fill(line, _WRAP_WIDTH, break_long_words=False, break_on_hyphens=False)
        if _WRAP_WIDTH < len(line) <= _MAX_PROSE_LENGTH and "  " not in line
        else line
        for line in text.split("\n")
    )


def _split_into_wrapped_chunks(text: str) -> deque[str]:
    """Split `text` after line breaks. One operation on all of a long text would hold the GIL for too long."""
    chunks, start = deque[str](), 0
    while start < len(text):
        end = text.find("\n", start + _CHUNK_SIZE) + 1 or len(text)
        wrapped = _wrap_prose(text[start:end])
        chunks += (wrapped[part] for part in split_range(len(wrapped), 2 * _CHUNK_SIZE))  # a line may be very long
        start = end
    return chunks


def _delete_in_chunks(document: QTextDocument) -> None:
    """Delete `document` over several iterations of the event loop."""
    cursor = QTextCursor(document)
    cursor.setPosition(max(0, document.characterCount() - _CHUNK_SIZE))
    cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
    cursor.removeSelectedText()
    if document.isEmpty():
        document.deleteLater()
    else:
        QTimer.singleShot(1, document, lambda: _delete_in_chunks(document))


class TextView(QPlainTextEdit):
    def __init__(self, accessible_name: str) -> None:
        super().__init__(readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.setAccessibleName(accessible_name)
        self.setTabChangesFocus(True)
        # By default, read-only text cannot be selected with the keyboard.
        self.setTextInteractionFlags(self.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(self.font().pointSizeF())
        self.setFont(font)
        self._set_empty_document()
        self._worker = BackgroundWorker(self)
        self._pending_chunks = deque[str]()
        self._append_timer = QTimer(self, interval=1)
        self._append_timer.timeout.connect(self._append_chunk)

    def generate_text_in_background(self, generate_text: Callable[[], str]) -> None:
        """Call `generate_text` in the background and display its result or its error."""
        self._set_chunks(deque())
        self._worker.submit_catching_errors(
            lambda: _split_into_wrapped_chunks(generate_text()),
            lambda result: self._set_chunks(result if isinstance(result, deque) else deque([str(result)])),
        )

    def _set_empty_document(self) -> None:
        document = QTextDocument(self)
        document.setDocumentLayout(QPlainTextDocumentLayout(document))
        document.setDefaultFont(self.font())
        document.setDocumentMargin(10)
        document.setUndoRedoEnabled(False)
        self.setDocument(document)

    def _set_chunks(self, chunks: deque[str]) -> None:
        if (document := self.document()).characterCount() > _MAX_CLEARED_CHARACTER_COUNT:
            self._set_empty_document()
            _delete_in_chunks(document)
        self.setPlainText(chunks.popleft() if chunks else "")
        self._pending_chunks = chunks
        self._append_timer.start()

    def _append_chunk(self) -> None:
        if not self._pending_chunks:
            self._append_timer.stop()
            return
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(self._pending_chunks.popleft())
