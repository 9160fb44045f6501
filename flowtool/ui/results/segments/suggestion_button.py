"""The button on a card that accepts the segment's suggested name."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QWidget

from flowtool.charts.style import blend_colors
from flowtool.language import tr
from flowtool.ui.results.segments.painting import TextStyle
from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import format_tooltip
from flowtool.utils.elision import DistinctElider

_ICON_SIZE = 13
_PADDING = 5
_TEXT_LEFT = _PADDING + _ICON_SIZE + 3


class SuggestionButton(QAbstractButton):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.name = ""
        self._elider = DistinctElider(())
        self._font = TextStyle(0.92)
        self.setFixedHeight(round(self._font.line_height) + 4)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def set_name(self, name: str, elider: DistinctElider) -> None:
        """Offer `name`, or hide the button if it is empty."""
        self.name, self._elider = name, elider
        self.setAccessibleName(tr("Use the suggested name: {name}", name=name))
        self.setToolTip(format_tooltip(self.accessibleName()))
        self.setVisible(bool(name))
        self.update()

    @property
    def preferred_width(self) -> float:
        return _TEXT_LEFT + self._font.measure_width(self.name) + _PADDING + 1

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, rect = get_theme(), QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            border = theme.text if self.hasFocus() else blend_colors(theme.accent, theme.surface, 0.5)
            painter.setPen(QPen(QColor(border), 1))
            painter.setBrush(QColor(blend_colors(theme.accent, theme.surface, 0.15 * self.underMouse())))
            painter.drawRoundedRect(rect, 5, 5)
            icon_rect = QRectF(_PADDING, rect.center().y() - _ICON_SIZE / 2, _ICON_SIZE, _ICON_SIZE)
            get_icon("lightbulb-outline", theme.accent).paint(painter, icon_rect.toRect())
            text_rect = rect.adjusted(_TEXT_LEFT, 0, 1 - _PADDING, 0)
            self._font.draw_line(painter, text_rect, self.name, theme.accent, elider=self._elider)
