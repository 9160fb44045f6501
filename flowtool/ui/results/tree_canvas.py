"""A tree diagram that pans, zooms, collapses and selects. Only the nodes in view are painted."""

from functools import lru_cache
from itertools import starmap

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QHelpEvent,
    QInputDevice,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from flowtool.charts.trees.chart import TreeChart
from flowtool.charts.trees.drawing import MARGIN, TOGGLE_RADIUS, TreeViewport, draw_tree
from flowtool.language import tr
from flowtool.ui.results.chart_canvas import is_control_pressed
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import format_tooltip, notify_screen_reader
from flowtool.utils.typing import FloatArray

Key = Qt.Key

ZOOM_STEP = 1.25
_MAX_ZOOM = 2.5
_MIN_LEGIBLE_ZOOM = 0.75
_FONT_PIXEL_SIZE = 12
_HIT_TOLERANCE = 3


@lru_cache(maxsize=2)
def _create_font(is_bold: bool) -> QFont:
    font = QApplication.font()
    font.setPixelSize(_FONT_PIXEL_SIZE)
    font.setWeight(QFont.Weight.DemiBold if is_bold else QFont.Weight.Normal)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # hinted glyphs do not scale evenly
    return font


class _PainterSurface:
    def __init__(self, painter: QPainter) -> None:
        self._painter = painter

    def draw_segments(self, segments: FloatArray, color: str, line_width: float) -> None:
        self._painter.setPen(QPen(QColor(color), line_width))
        self._painter.drawLines(list(starmap(QLineF, (np.floor(segments) + line_width % 2 / 2).tolist())))

    def fill_boxes(self, boxes: FloatArray, color: str) -> None:
        fill_color = QColor(color)
        self._painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for box in boxes.tolist():
            self._painter.fillRect(QRectF(*box), fill_color)
        self._painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def draw_rounded_box(
        self, box: tuple[float, float, float, float], radius: float, fill: str, border: str, line_width: float
    ) -> None:
        left, top, width, height = box
        self._painter.setPen(QPen(QColor(border), line_width))
        self._painter.setBrush(QColor(fill))
        rect = QRectF(QPointF(left // 1, top // 1), QPointF((left + width) // 1, (top + height) // 1))
        self._painter.drawRoundedRect(rect.translated(0.5, 0.5), radius, radius)

    def draw_text(
        self, x: float, y: float, text: str, max_width: float, scale: float, color: str, is_bold: bool = False
    ) -> None:
        painter, font, width = self._painter, _create_font(is_bold), max_width / scale
        painter.setFont(font)
        painter.setPen(QColor(color))
        painter.translate(x, y)
        painter.scale(scale, scale)
        text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideRight, width)
        painter.drawText(QRectF(-width, -20, 2 * width, 40), Qt.AlignmentFlag.AlignCenter, text)
        painter.resetTransform()


class TreeCanvas(QWidget):
    selection_requested = Signal(object)
    """Emitted with (predicates, extend), where `extend` adds them to the current selection."""
    chart_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.chart: TreeChart | None = None
        self.viewport = TreeViewport(1, 0, 0)
        self.focused_node = 0
        self._shows_focus = False
        self._fit_min_zoom: float | None = _MIN_LEGIBLE_ZOOM
        """The argument with which a resize fits the tree again. None after the user has moved it."""
        self._drag_start: tuple[QPointF, TreeViewport] | None = None
        self._is_dragging = False
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(200, 80)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(tr("Tree"))
        self.setAccessibleDescription(
            tr("The arrow keys go through the nodes, Space selects a node's rows, and Enter expands or collapses it.")
        )

    def set_chart(self, chart: TreeChart) -> None:
        """Show `chart`. For the same tree, the focused node stays where it is on the screen."""
        previous_chart, self.chart = self.chart, chart
        self.chart_changed.emit()
        if previous_chart is None or previous_chart.tree is not chart.tree:
            self.focused_node = 0
            self.zoom_to_fit(_MIN_LEGIBLE_ZOOM)
            return
        while (index := chart.layout.find_index(self.focused_node)) is None:
            self.focused_node = int(chart.tree.parents[self.focused_node])
        if (previous_index := previous_chart.layout.find_index(self.focused_node)) is not None:
            shift = previous_chart.layout.xs[previous_index] - chart.layout.xs[index]
            self.viewport = self.viewport.pan(shift * self.viewport.zoom, 0)
        self.update()

    def zoom_to_fit(self, min_zoom: float = 0) -> None:
        if self.chart:
            self.viewport = TreeViewport.fit(self.chart.layout, self.width(), self.height(), min_zoom)
            self._fit_min_zoom = min_zoom
            self.update()

    def zoom_by(self, factor: float, position: QPointF | None = None) -> None:
        if self.chart:
            fitted = TreeViewport.fit(self.chart.layout, self.width(), self.height())
            position = position or QPointF(self.width() / 2, self.height() / 2)
            zoom = min(max(self.viewport.zoom * factor, min(fitted.zoom / 2, self.viewport.zoom)), _MAX_ZOOM)
            zoomed = self.viewport.zoom_at(zoom, position.x(), position.y())
            self._move_viewport(zoomed)

    def _move_viewport(self, viewport: TreeViewport) -> None:
        """Use `viewport`, panned back if the tree would be out of view."""
        if self.chart:
            layout, margin = self.chart.layout, 4 * MARGIN
            left = min(max(viewport.left, margin - layout.width * viewport.zoom), self.width() - margin)
            top = min(max(viewport.top, margin - layout.height * viewport.vertical_zoom), self.height() - margin)
            self.viewport, self._fit_min_zoom = viewport._replace(left=left, top=top), None
            self.update()

    def get_card_rect(self, node: int) -> QRectF:
        """Return the rectangle of `node`, or an empty one if it is hidden."""
        if self.chart is None or (index := self.chart.layout.find_index(node)) is None:
            return QRectF()
        (xs, ys), (width, height) = self.viewport.to_pixels(self.chart.layout), self.viewport.card_size
        return QRectF(xs[index] - width / 2, ys[index], width, height)

    def toggle_node(self, node: int) -> None:
        if self.chart:
            self.focused_node, self._fit_min_zoom = node, None
            self.set_chart(self.chart.with_toggled_node(node))
            if self.chart.is_expanded[node]:
                children = self.chart.tree.get_children(node)
                self._scroll_into_view(self.get_card_rect(children[0]) | self.get_card_rect(children[-1]))
                self._scroll_into_view(self.get_card_rect(node))

    def _scroll_into_view(self, rect: QRectF) -> None:
        dx = max(MARGIN - rect.left(), min(0, self.width() - MARGIN - rect.right()))
        dy = max(2 * MARGIN - rect.top(), min(0, self.height() - MARGIN - rect.bottom()))
        self._move_viewport(self.viewport.pan(dx, dy))

    def _find_node_at(self, position: QPointF) -> tuple[int | None, bool]:
        """Return the node at `position`, and whether that is on its expand button."""
        if self.chart is None:
            return None, False
        (xs, ys), (width, height) = self.viewport.to_pixels(self.chart.layout), self.viewport.card_size
        dx, dy = abs(xs - position.x()), position.y() - ys
        radius = (TOGGLE_RADIUS + _HIT_TOLERANCE) * self.viewport.zoom
        is_hit = (dx <= width / 2 + _HIT_TOLERANCE) & (dy >= -_HIT_TOLERANCE) & (dy <= height + _HIT_TOLERANCE + radius)
        if not is_hit.any():
            return None, False
        index = np.where(is_hit, dx, np.inf).argmin()
        node = int(self.chart.layout.nodes[index])
        has_button = self.viewport.shows_cards and bool(self.chart.tree.get_children(node))
        return node, has_button and bool(dx[index] <= radius and dy[index] >= height - radius)

    def _select_node(self, node: int | None, extend: bool) -> None:
        if self.chart and self.chart.table is not None and (node is not None or self.chart.selected_nodes):
            self.selection_requested.emit((() if node is None else (self.chart.create_predicate(node),), extend))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = get_theme()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.surface))
            if self.chart is None:
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            size = self.width(), self.height()
            draw_tree(_PainterSurface(painter), self.chart, self.viewport, size, theme.chart, theme.accent)
            if self._shows_focus and self.hasFocus():
                painter.setPen(QPen(QColor(theme.accent), 1.5, Qt.PenStyle.DotLine))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(self.get_card_rect(self.focused_node).adjusted(-3, -3, 4, 4), 8, 8)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._fit_min_zoom is not None:
            self.zoom_to_fit(self._fit_min_zoom)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.chart:
            node = self._find_node_at(QPointF(event.pos()))[0]
            text = "" if node is None else format_tooltip(self.chart.labeler.format_tooltip(node))
            QToolTip.showText(event.globalPos(), text, self, self.get_card_rect(node or 0).toAlignedRect())
            return True
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        on_touchpad = event.device().type() == QInputDevice.DeviceType.TouchPad and not event.pixelDelta().isNull()
        if on_touchpad and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._move_viewport(self.viewport.pan(event.pixelDelta().x(), event.pixelDelta().y()))
        else:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_start, self._is_dragging, self._shows_focus = (event.position(), self.viewport), False, False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_start is None:
            is_on_node = self._find_node_at(event.position())[0] is not None
            self.setCursor(Qt.CursorShape.PointingHandCursor if is_on_node else Qt.CursorShape.OpenHandCursor)
            return
        position, viewport = self._drag_start
        offset = event.position() - position
        self._is_dragging |= offset.manhattanLength() >= QApplication.startDragDistance()
        if self._is_dragging:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self._move_viewport(viewport.pan(offset.x(), offset.y()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = self._drag_start and not self._is_dragging and event.button() == Qt.MouseButton.LeftButton
        self._drag_start = None
        if is_click:
            node, is_on_button = self._find_node_at(event.position())
            if node is not None and is_on_button:
                self.toggle_node(node)
            else:
                self.focused_node = self.focused_node if node is None else node
                self._select_node(node, is_control_pressed(event))
        self.mouseMoveEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        node, is_on_button = self._find_node_at(event.position())
        if node is None:
            self.zoom_to_fit()
        elif not self.viewport.shows_cards:
            self.zoom_by(1 / self.viewport.zoom, self.get_card_rect(node).center())
        elif not is_on_button:
            self.toggle_node(node)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in (Key.Key_Left, Key.Key_Right, Key.Key_Up, Key.Key_Down):
            self._move_focus(key)
        elif key == Key.Key_Space:
            self._select_node(self.focused_node, is_control_pressed(event))
        elif key in (Key.Key_Return, Key.Key_Enter):
            self.toggle_node(self.focused_node)
        elif key in (Key.Key_Plus, Key.Key_Equal, Key.Key_Minus):
            self.zoom_by(1 / ZOOM_STEP if key == Key.Key_Minus else ZOOM_STEP)
        elif key == Key.Key_Home:
            self.zoom_to_fit()
        else:
            super().keyPressEvent(event)

    def _move_focus(self, key: int) -> None:
        if self.chart is None:
            return
        node, tree, layout = self.focused_node, self.chart.tree, self.chart.layout
        if key == Key.Key_Up:
            node = max(0, int(tree.parents[node]))
        elif key == Key.Key_Down and (children := tree.get_children(node)):
            if not self.chart.is_expanded[node]:
                self.toggle_node(node)
            node = children[0]
        elif key != Key.Key_Down:
            index = layout.find_index(node) or 0
            neighbor = min(max(0, index + (1 if key == Key.Key_Right else -1)), len(layout.nodes) - 1)
            node = int(layout.nodes[neighbor]) if layout.ys[neighbor] == layout.ys[index] else node
        self.focused_node, self._shows_focus = node, True
        self._scroll_into_view(self.get_card_rect(node))
        notify_screen_reader(self, self.chart.labeler.format_tooltip(node))
