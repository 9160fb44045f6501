"""The graphics item of a node."""

import math
import re
from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsSceneHoverEvent

from flowtool.data import Table
from flowtool.engine import Node, Placeholder, Port, get_node_types
from flowtool.language import tr
from flowtool.ui.canvas.cached_item import PixmapCachedItem, get_canvas_font
from flowtool.ui.document.node_status import NodeState, NodeStatus
from flowtool.ui.style.icons import paint_icon, paint_icon_on_rounded_square
from flowtool.ui.style.theme import get_category_color, get_theme, with_opacity
from flowtool.ui.widgets import format_tooltip
lazy from flowtool.model import Model

NODE_RECT = QRectF(0, 0, 172, 54)
PORT_HIT_RADIUS = 13
_PORT_RADIUS = 5.5
_PORT_SPACING = 18
_MIN_TEXT_ZOOM = 0.3
MIN_LEGIBLE_ZOOM = 0.45
_MIN_DETAIL_ZOOM = 0.72
"""Below this zoom a node shows only its title, in a font that grows to stay legible."""
_MIN_TITLE_PIXELS = 9
_ALIGN_VCENTER = Qt.AlignmentFlag.AlignVCenter


class PortRef(NamedTuple):
    """A reference to one port of one node."""

    node_id: str
    port: str
    is_output: bool


@cache
def _can_any_node_type_accept(output: Port) -> bool:
    return any(
        output.can_link_to(input_port)
        for node_class in get_node_types().values()
        for input_port in node_class.inputs.values()
        if input_port.value_type is not object  # the Output of a sub-flow accepts anything
    )


class NodeItem(PixmapCachedItem):
    def __init__(self, node_id: str, node: Node | Placeholder) -> None:
        super().__init__()
        self.node_id, self.node, self.title = node_id, node, ""
        self.status = NodeStatus(NodeState.NOT_RUN)
        self.bypassed = self._hovered = False
        self._highlighted_ports: Collection[PortRef] | None = None
        self.ports = {PortRef(node_id, name, False): port for name, port in node.inputs.items()}
        self.ports |= {
            PortRef(node_id, name, True): port for name, port in node.outputs.items() if _can_any_node_type_accept(port)
        }
        sides = [[ref for ref in self.ports if ref.is_output == is_output] for is_output in (False, True)]
        # With many ports the item grows both up and down, to stay aligned with its neighbors.
        overhang = max(0, _PORT_SPACING * max(map(len, sides)) - NODE_RECT.height()) / 2
        self.body_rect = NODE_RECT.adjusted(0, -overhang, 0, overhang)
        self._port_offsets = {
            ref: QPointF(
                NODE_RECT.width() * ref.is_output, self.body_rect.height() * (index + 0.5) / len(refs) - overhang
            )
            for refs in sides
            for index, ref in enumerate(refs)
        }
        self._labeled_ports = {ref for refs in sides if len(refs) > 1 for ref in refs}
        self._update_bounds()
        self.setFlags(QGraphicsItem.GraphicsItemFlag.ItemIsMovable | QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setAcceptHoverEvents(True)

    def has_same_type_and_ports(self, node: Node | Placeholder) -> bool:
        """Return whether `node` has the same type and ports as this item's node."""
        return (node.info, node.inputs, node.outputs) == (self.node.info, self.node.inputs, self.node.outputs)

    def set_state(self, node: Node | Placeholder, title: str, bypassed: bool, status: NodeStatus) -> None:
        if node is not self.node or (title, bypassed, status) != (self.title, self.bypassed, self.status):
            self.node, self.title, self.bypassed, self.status = node, title, bypassed, status
            self.setToolTip(format_tooltip(self.format_description("\n")))
            self.redraw()

    def format_description(self, separator: str) -> str:
        parts = [self.title, tr(self.node.info.title), self.node.get_caption(), self.status.text]
        return separator.join(dict.fromkeys(filter(None, parts)))

    def highlight_ports(self, port_refs: Collection[PortRef] | None) -> None:
        """Highlight the ports that accept the wire being dragged. None ends the highlighting."""
        self._highlighted_ports = port_refs
        self._update_bounds()

    def get_port_position(self, port_ref: PortRef) -> QPointF:
        return self.pos() + (
            self._port_offsets[port_ref]
            if port_ref in self._port_offsets
            else QPointF(NODE_RECT.width(), NODE_RECT.height() / 2)
        )

    def measure_port_distance(self, port_ref: PortRef, point: QPointF) -> float:
        offset = self.get_port_position(port_ref) - point
        return float((offset.x() ** 2 + offset.y() ** 2) ** 0.5)

    def get_scene_rect(self) -> QRectF:
        return self.body_rect.translated(self.pos())

    def shape(self) -> QPainterPath:
        path = QPainterPath()
        path.addRect(self.body_rect.adjusted(-PORT_HIT_RADIUS, 0, PORT_HIT_RADIUS, 0))
        return path

    def hoverEnterEvent(self, event: QGraphicsSceneHoverEvent) -> None:
        self._hovered = True
        self._update_bounds()

    def hoverLeaveEvent(self, event: QGraphicsSceneHoverEvent) -> None:
        self._hovered = False
        self._update_bounds()

    def _update_bounds(self) -> None:
        margin = 76 if self._labeled_ports and (self._hovered or self._highlighted_ports) else 16
        self.setRect(self.body_rect.adjusted(-margin, -10, margin, 22))
        self.redraw()

    def draw(self, painter: QPainter, zoom: float) -> None:
        self._draw_body(painter)
        painter.setOpacity(0.45 if self.bypassed else 1)
        category_color = get_category_color(self.node.info.category)
        if _MIN_TEXT_ZOOM < zoom < _MIN_DETAIL_ZOOM:
            self._draw_large_title(painter, zoom, category_color)
        else:
            paint_icon_on_rounded_square(painter, QRectF(11, 11, 32, 32), self.node.info.icon, category_color)
        if zoom >= _MIN_DETAIL_ZOOM:
            self._draw_title_and_caption(painter)
        painter.setOpacity(1)
        self._draw_status_badge_and_progress(painter, zoom >= _MIN_DETAIL_ZOOM)
        for port_ref in self.ports:
            self._draw_port(painter, port_ref)

    def _draw_body(self, painter: QPainter) -> None:
        theme, state, selected = get_theme(), self.status.state, self.isSelected()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(with_opacity(theme.accent, 0.2) if selected else with_opacity("#000000", 0.07))
        painter.drawRoundedRect(self.body_rect.adjusted(*((-4, -4, 4, 4) if selected else (-1, 1, 1, 3))), 12, 12)
        border_color = theme.error if state is NodeState.FAILED else theme.accent if selected else theme.border
        pen = QPen(QColor(border_color), 1 if border_color == theme.border else 1.6)
        if self.bypassed or isinstance(self.node, Placeholder):
            pen = QPen(QColor(theme.accent if selected else theme.wire), 1.4, Qt.PenStyle.DashLine)
        painter.setPen(pen)
        painter.setBrush(QColor(theme.canvas if self.bypassed else theme.raised))
        painter.drawRoundedRect(self.body_rect, 9, 9)

    def _draw_large_title(self, painter: QPainter, zoom: float, category_color: str) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(with_opacity(category_color, 0.22))
        painter.drawRoundedRect(self.body_rect, 9, 9)
        width, min_size = NODE_RECT.width() - 14, math.ceil(_MIN_TITLE_PIXELS / max(zoom, MIN_LEGIBLE_ZOOM))
        font, lines = _fit_title_font_and_lines(
            self.title, width, ((min_size + 4, 1), (min_size + 2, 2), (min_size, 2))
        )
        line_height = font.pixelSize() + 3
        for index, line in enumerate(lines):
            top = NODE_RECT.center().y() + (index - len(lines) / 2) * line_height
            rect = QRectF(7, top - 4, width, line_height + 8)
            _draw_elided_text(painter, rect, line, font, get_theme().text, Qt.AlignmentFlag.AlignHCenter)

    def _draw_title_and_caption(self, painter: QPainter) -> None:
        type_title = tr(self.node.info.title)
        caption = self.node.get_caption() or (type_title if type_title != self.title else "")
        rect = QRectF(50, 10 if caption else 18, NODE_RECT.width() - 60, 18)
        font, lines = _fit_title_font_and_lines(self.title, rect.width())
        rect.translate(0, -6 * (len(lines) - 1))
        for index, line in enumerate(lines):
            _draw_elided_text(painter, rect.translated(0, 13 * index), line, font, get_theme().text)
        _draw_elided_text(
            painter, rect.translated(0, 17 if len(lines) == 1 else 27), caption, get_canvas_font(11), get_theme().muted
        )

    def _draw_status_badge_and_progress(self, painter: QPainter, show_text: bool) -> None:
        state, badge_rect = self.status.state, QRectF(NODE_RECT.width() - 31, self.body_rect.top() - 9, 18, 18)
        color = getattr(get_theme(), state.severity)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(get_theme().raised))
        painter.drawEllipse(badge_rect)
        paint_icon(painter, badge_rect, state.icon_name, color)
        if state is NodeState.RUNNING:
            progress_rect = QRectF(11, self.body_rect.bottom() - 7, NODE_RECT.width() - 22, 3)
            painter.setBrush(with_opacity(get_theme().accent, 0.3))
            painter.drawRoundedRect(progress_rect, 1.5, 1.5)
            progress_rect.setWidth(progress_rect.width() * min(1, self.status.progress or 0))
            painter.setBrush(QColor(get_theme().accent))
            painter.drawRoundedRect(progress_rect, 1.5, 1.5)
        if show_text and state is not NodeState.DONE:
            text_rect = QRectF(-14, self.body_rect.bottom() + 4, NODE_RECT.width() + 28, 16)
            text = state.text if state in (NodeState.WAITING, NodeState.BYPASSED) else self.status.text
            _draw_elided_text(painter, text_rect, text, get_canvas_font(11), color, Qt.AlignmentFlag.AlignHCenter)

    def _draw_port(self, painter: QPainter, port_ref: PortRef) -> None:
        theme, center, port_type = get_theme(), self._port_offsets[port_ref], self.ports[port_ref].value_type
        highlighted = self._highlighted_ports is not None and port_ref in self._highlighted_ports
        if highlighted:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(with_opacity(theme.success, 0.3))
            painter.drawEllipse(center, 10, 10)
        painter.setPen(
            QPen(
                QColor(
                    theme.success if highlighted else theme.wire if self._highlighted_ports is None else theme.border
                ),
                1.8,
            )
        )
        painter.setBrush(QColor(theme.success if highlighted else theme.raised))
        if issubclass(port_type, Model):
            directions = (1, 0), (0, 1), (-1, 0), (0, -1)
            painter.drawPolygon([center + QPointF(*direction) * (_PORT_RADIUS + 1) for direction in directions])
        elif port_type in (Table, object):
            painter.drawEllipse(center, _PORT_RADIUS, _PORT_RADIUS)
        else:
            painter.drawRoundedRect(QRectF(center.x() - 4.5, center.y() - 4.5, 9, 9), 1.5, 1.5)
        if port_ref in self._labeled_ports and (highlighted or self._hovered):
            font = get_canvas_font(10)
            width = min(QFontMetricsF(font).horizontalAdvance(tr(port_ref.port)) + 10, 64)
            label_rect = QRectF(center.x() + (10 if port_ref.is_output else -10 - width), center.y() - 7.5, width, 15)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.text))
            painter.drawRoundedRect(label_rect, 4, 4)
            _draw_elided_text(
                painter, label_rect, tr(port_ref.port), font, theme.surface, Qt.AlignmentFlag.AlignHCenter
            )


@lru_cache(maxsize=1024)
def _fit_title_font_and_lines(
    title: str, width: float, options: tuple[tuple[int, int], ...] = ((13, 1), (12, 2), (11, 2), (10, 2))
) -> tuple[QFont, list[str]]:
    """Return the font of the first (pixel size, line count) in `options` that fits, else the last, and the lines."""
    for pixel_size, max_lines in options:
        font = get_canvas_font(pixel_size, bold=True)
        lines = _wrap_title(title, font, width)
        if len(lines) <= max_lines and all(QFontMetricsF(font).horizontalAdvance(line) <= width for line in lines):
            break
    return font, lines


def _wrap_title(title: str, font: QFont, width: float) -> list[str]:
    """Split `title` into at most two lines, at a space or, for Weka's CamelCase names, before a capital."""
    title, text_width = " ".join(title[:200].split()), QFontMetricsF(font).horizontalAdvance
    breaks = [match.start() for match in re.finditer(r" |(?<=[a-z])[A-Z]|$", title)]
    balanced = min(breaks, key=lambda index: max(text_width(title[:index]), text_width(title[index:].strip())))
    fitting = [index for index in breaks if text_width(title[:index]) <= width]
    index = balanced if balanced in fitting and len(title) not in fitting else max(fitting, default=breaks[0])
    return [*filter(None, [title[:index], title[index:].strip()])]


def _draw_elided_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    font: QFont,
    color: str,
    alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
) -> None:
    painter.setFont(font)
    painter.setPen(QColor(color))
    elided = QFontMetricsF(font).elidedText(" ".join(text[:200].split()), Qt.TextElideMode.ElideRight, rect.width())
    painter.drawText(rect, alignment | _ALIGN_VCENTER, elided)
