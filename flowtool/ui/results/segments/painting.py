"""Painting helpers for the Segments tab. Its widgets paint text directly, so none is interpreted as HTML."""

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QHelpEvent, QPainter
from PySide6.QtWidgets import QToolTip, QWidget

from flowtool.ui.widgets import create_scaled_font, format_tooltip
from flowtool.utils.elision import DistinctElider

ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight
ALIGN_CENTER = Qt.AlignmentFlag.AlignHCenter
_WORD_WRAP = Qt.TextFlag.TextWordWrap.value


class TextStyle:
    """A font with methods to measure and draw text."""

    def __init__(self, scale: float = 1, bold: bool = False, italic: bool = False) -> None:
        self.font: QFont = create_scaled_font(scale, bold)
        self.font.setItalic(italic)
        self._metrics = QFontMetricsF(self.font)
        self.line_height = self._metrics.lineSpacing()

    def measure_width(self, *texts: str) -> float:
        return max(map(self._metrics.horizontalAdvance, texts), default=0) + 1

    def measure_height(self, text: str, width: float) -> float:
        return self._metrics.boundingRect(QRectF(0, 0, width, 1e4), _WORD_WRAP, text).height()

    def draw_line(
        self,
        painter: QPainter,
        rect: QRectF,
        text: str,
        color: str,
        alignment: Qt.AlignmentFlag = ALIGN_LEFT,
        elider: DistinctElider | None = None,
    ) -> None:
        """Draw `text` on one line, elided in the middle, or by `elider` so that it differs from related texts."""
        painter.setFont(self.font)
        painter.setPen(QColor(color))
        if elider:
            elided = elider.elide_to_width(text, rect.width(), self._metrics.horizontalAdvance)
        else:
            elided = self._metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, rect.width())
        painter.drawText(rect, alignment | Qt.AlignmentFlag.AlignVCenter, elided)

    def draw_wrapped(self, painter: QPainter, rect: QRectF, text: str, color: str) -> None:
        painter.setFont(self.font)
        painter.setPen(QColor(color))
        painter.drawText(rect, _WORD_WRAP, text)


def fill_rounded_rect(painter: QPainter, rect: QRectF, color: str, radius: float = 2) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(color))
    painter.drawRoundedRect(rect, radius, radius)


class PositionalTooltipWidget(QWidget):
    """A custom-painted widget whose tooltip depends on the mouse position."""

    def get_tooltip_at(self, point: QPointF) -> str:
        """Return the tooltip text for `point`."""
        return ""

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            QToolTip.showText(event.globalPos(), format_tooltip(self.get_tooltip_at(QPointF(event.pos()))), self)
            return True
        return super().event(event)
