"""The graphics item of a note."""

import re
import unicodedata

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsSceneHoverEvent, QGraphicsSceneMouseEvent

from flowtool.engine import Note
from flowtool.engine.flow_schema import NOTE_WIDTH_RANGE
from flowtool.examples import translate_example_text
from flowtool.ui.canvas.cached_item import PixmapCachedItem, get_canvas_font
from flowtool.ui.style.theme import get_theme

NOTE_FONT_SIZE = 13
_PADDING = 10, 7
_RESIZE_GRIP_WIDTH = 9
_WORD_WRAP = Qt.TextFlag.TextWordWrap


def _insert_zero_width_spaces(text: str) -> str:
    """Insert zero-width spaces into long words, such as paths and URLs, so that they can wrap."""
    return re.sub(r"\S{20,}", lambda word: "\u200b".join(word[0]), unicodedata.normalize("NFC", text))


class NoteItem(PixmapCachedItem):
    """A note whose height follows its text. Dragging its right edge sets the width."""

    def __init__(self) -> None:
        super().__init__()
        self.note, self._resizing = Note(""), False
        self.setFlags(QGraphicsItem.GraphicsItemFlag.ItemIsMovable | QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setAcceptHoverEvents(True)
        self.setZValue(-3)

    @property
    def text(self) -> str:
        return translate_example_text(self.note.text)

    def set_note(self, note: Note) -> None:
        if note != self.note or self.to_note() != note or self.rect().isEmpty():
            self.note = note
            self.setPos(*note.position)
            self._resize_to_width(note.width)

    def to_note(self) -> Note:
        """Return the note with this item's current position and width."""
        moved = self.pos().toTuple() != self.note.position
        position = (round(self.x()), round(self.y())) if moved else self.note.position
        return Note(self.note.text, position, round(self.rect().width()))

    def get_scene_rect(self) -> QRectF:
        return self.rect().translated(self.pos())

    def _resize_to_width(self, width: float) -> None:
        available_rect = QRectF(0, 0, width - 2 * _PADDING[0], 0)
        text_rect = QFontMetricsF(get_canvas_font(NOTE_FONT_SIZE)).boundingRect(
            available_rect, _WORD_WRAP, _insert_zero_width_spaces(self.text) or " "
        )
        self.setRect(0, 0, width, round(text_rect.height()) + 2 * _PADDING[1])
        self.redraw()

    def draw(self, painter: QPainter, zoom: float) -> None:
        theme, (x_padding, y_padding) = get_theme(), _PADDING
        painter.setPen(QPen(QColor(theme.accent), 1.6) if self.isSelected() else QPen(QColor(theme.note_border), 1))
        painter.setBrush(QColor(theme.note))
        painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 6, 6)
        painter.setFont(get_canvas_font(NOTE_FONT_SIZE))
        painter.setPen(QColor(theme.text))
        painter.drawText(
            self.rect().adjusted(x_padding, y_padding, -x_padding, 0), _WORD_WRAP, _insert_zero_width_spaces(self.text)
        )

    def _is_on_resize_grip(self, x: float) -> bool:
        return x > self.rect().right() - _RESIZE_GRIP_WIDTH

    def hoverMoveEvent(self, event: QGraphicsSceneHoverEvent) -> None:
        self.setCursor(
            Qt.CursorShape.SizeHorCursor if self._is_on_resize_grip(event.pos().x()) else Qt.CursorShape.ArrowCursor
        )

    def mousePressEvent(self, event: QGraphicsSceneMouseEvent) -> None:
        self._resizing = self._is_on_resize_grip(event.pos().x())
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QGraphicsSceneMouseEvent) -> None:
        if self._resizing:
            self._resize_to_width(min(max(round(event.pos().x()), NOTE_WIDTH_RANGE[0]), NOTE_WIDTH_RANGE[1]))
        else:
            super().mouseMoveEvent(event)
