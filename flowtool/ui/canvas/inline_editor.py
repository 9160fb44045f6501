"""In-place editing of a node's title or a note's text."""

from collections.abc import Callable

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFocusEvent, QFont, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget


class InlineEditor(QPlainTextEdit):
    """Enter or focus loss commits the text, and Escape cancels. In a note, Shift+Enter inserts a line break."""

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas, tabChangesFocus=True)
        self.setObjectName("inlineEditor")
        self._canvas = canvas
        self._on_commit: Callable[[str], object] | None = None
        self._single_line = False
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hide()

    def start_editing(
        self, rect: QRect, text: str, font: QFont, single_line: bool, on_commit: Callable[[str], object]
    ) -> None:
        self._on_commit, self._single_line = on_commit, single_line
        self.setFont(font)
        self.setLineWrapMode(self.LineWrapMode.NoWrap if single_line else self.LineWrapMode.WidgetWidth)
        self.setPlainText(text)
        self.selectAll() if single_line else self.moveCursor(QTextCursor.MoveOperation.End)
        text_height = self.fontMetrics().lineSpacing() * (1 if single_line else 4) + 14
        canvas_rect = self._canvas.rect()
        width = min(max(rect.width(), 130 if single_line else 200), canvas_rect.width())
        height = min(text_height if single_line else max(rect.height() + 20, text_height), canvas_rect.height())
        top = rect.center().y() - height // 2 if single_line else rect.top()
        left = max(0, min(rect.left(), canvas_rect.width() - width))
        top = max(0, min(top, canvas_rect.height() - height))
        self.setGeometry(left, top, width, height)
        self.show()
        self.setFocus()

    def commit(self) -> None:
        on_commit = self._on_commit
        self.cancel()
        if on_commit:
            on_commit(self.toPlainText())

    def cancel(self) -> None:
        self._on_commit = None
        if self.hasFocus():
            self._canvas.setFocus()
        self.hide()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_line_break = event.modifiers() & Qt.KeyboardModifier.ShiftModifier and not self._single_line
        if event.key() == Qt.Key.Key_Escape:
            self.cancel()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not is_line_break:
            self.commit()
        else:
            super().keyPressEvent(event)
        event.accept()  # keep unhandled keys from propagating to the canvas

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.commit()
