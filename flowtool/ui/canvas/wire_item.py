"""The graphics item of a link."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPainterPathStroker, QPen
from PySide6.QtWidgets import QGraphicsPathItem

from flowtool.ui.canvas.cached_item import PixmapCachedItem, get_canvas_font
from flowtool.ui.canvas.wire_routing import create_wire_path
from flowtool.ui.style.theme import get_theme

_HIT_TOLERANCE = 14


class _WireLabel(PixmapCachedItem):
    def __init__(self) -> None:
        super().__init__()
        self.text, self.highlighted = "", False
        self.setZValue(-1)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)

    def set_text(self, text: str) -> None:
        self.text, lines = text, text.split("\n")
        width = max(map(QFontMetricsF(get_canvas_font(10)).horizontalAdvance, lines)) + 12
        height = 4 + 14 * len(lines)
        self.setRect(-width / 2, -height / 2, width, height)
        self.redraw()

    def draw(self, painter: QPainter, zoom: float) -> None:
        theme, rect = get_theme(), self.rect().adjusted(1, 1, -1, -1)
        painter.setPen(QPen(QColor(theme.accent if self.highlighted else theme.border), 1))
        painter.setBrush(QColor(theme.canvas))
        painter.drawRoundedRect(rect, 8, 8)
        painter.setFont(get_canvas_font(10))
        painter.setPen(QColor(theme.muted))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, self.text)


class WireItem(QGraphicsPathItem):
    """A link, painted by Qt, which is several times faster than painting in Python.

    Selection uses `highlighted`, because Qt would draw a rectangle around a selected item.
    """

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        """A summary of the source's output. While it is empty there is no output, and the wire is dashed."""
        self.highlighted = False
        self.label = _WireLabel()
        """A separate item, so that it is drawn above all wires."""
        self._text_width, self._length, self._low_detail = 0.0, 0.0, False
        self.setZValue(-2)
        self.redraw()

    def set_endpoints(self, start: QPointF, end: QPointF, lane: QRectF | None = None) -> None:
        self.setPath(create_wire_path(start, end, lane))
        self.label.setPos((start + end) / 2 if lane is None else lane.center())
        self._length = QLineF(start, end).length()
        self._wrap_label_if_wire_is_short()

    def set_text(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self._text_width = QFontMetricsF(get_canvas_font(10)).horizontalAdvance(text)
            self._wrap_label_if_wire_is_short()
            self.redraw()

    def set_highlighted(self, highlighted: bool) -> None:
        if highlighted != self.highlighted:
            self.highlighted = self.label.highlighted = highlighted
            self.redraw()

    def set_low_detail(self, low_detail: bool) -> None:
        """In low detail, hide the label and use a one-pixel pen, which is much faster to draw."""
        if low_detail != self._low_detail:
            self._low_detail = low_detail
            self.redraw()

    def is_near(self, point: QPointF, tolerance: float = _HIT_TOLERANCE) -> bool:
        if not self.boundingRect().adjusted(-tolerance, -tolerance, tolerance, tolerance).contains(point):
            return False
        return QPainterPathStroker(QPen(Qt.GlobalColor.black, tolerance)).createStroke(self.path()).contains(point)

    def redraw(self) -> None:
        pen_style = Qt.PenStyle.SolidLine if self.text else Qt.PenStyle.DashLine
        pen = QPen(
            QColor(get_theme().accent if self.highlighted else get_theme().wire),
            2.8 if self.highlighted else 1.8,
            pen_style,
        )
        if self._low_detail and not self.highlighted:
            pen.setWidth(0)
        self.setPen(pen)
        self.label.setVisible(bool(self.text) and not self._low_detail)
        self.label.redraw()

    def _wrap_label_if_wire_is_short(self) -> None:
        # Wrap the label of a short wire, or the ports would cover its ends.
        text = self.text.replace(" ×", "\n×") if self._text_width + 14 > self._length else self.text
        if text != self.label.text:
            self.label.set_text(text)
