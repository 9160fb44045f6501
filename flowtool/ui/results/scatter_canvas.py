"""A scatter plot canvas with panning, zooming, lasso selection and row tooltips.

Each pan or zoom renders the points and ticks again, but not the frame around them. If that takes a frame, the
previous point layer is translated and scaled, so the plot tracks the mouse however slow rendering is.
"""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QPainter, QWheelEvent

from flowtool import charts
from flowtool.charts import ScatterChart, Viewport
from flowtool.language import tr
from flowtool.ui.results.chart_canvas import ChartCanvas, Key, is_control_pressed, to_qimage
from flowtool.ui.results.scatter_painting import paint_axes, paint_lassos_centroids_and_marker
from flowtool.ui.style.theme import get_theme

_HOVER_RADIUS = 8
_DRAG_THRESHOLD = 4
_PAN_DIRECTIONS: dict[int, tuple[int, int]] = {
    Key.Key_Left: (-1, 0),
    Key.Key_Right: (1, 0),
    Key.Key_Up: (0, -1),
    Key.Key_Down: (0, 1),
}
_ZOOM_FACTORS: dict[int, float] = {Key.Key_Plus: 0.8, Key.Key_Equal: 0.8, Key.Key_Minus: 1.25}


class ScatterCanvas(ChartCanvas):
    chart: ScatterChart | None
    rendered_chart: ScatterChart | None

    row_clicked = Signal(object)
    """Emitted with the row index of the clicked point, or None for a click on the background."""

    def __init__(self) -> None:
        super().__init__()
        self.lasso_mode = False
        """Whether a drag draws a lasso even without Shift."""
        self.marked_row: int | None = None
        self._press_position: QPointF | None = None
        self._last_pan_position: QPointF | None = None
        self._frame_key: object = None
        """The chart, highlight and render arguments for which the frame was rendered."""
        self._layer: charts.ScatterViewportLayer | None = None
        self.setAccessibleDescription(
            tr(
                "The arrow keys pan, plus and minus zoom, and Home shows everything. Enter selects the rows in view. "
                "Page Down goes through the legend, and Space selects an entry's rows."
            )
        )

    def set_chart_keeping_zoom(self, chart: ScatterChart) -> None:
        """Display `chart`, keeping the zoom if its axes are unchanged, as after a change of K."""

        def get_axes_key(scatter: ScatterChart) -> object:
            return scatter.axis_columns, scatter.table.steps, scatter.table.lineage_id, len(scatter.table)

        old_chart = self.chart
        self.set_chart(
            chart.with_viewport(old_chart.user_viewport)
            if old_chart and get_axes_key(old_chart) == get_axes_key(chart)
            else chart
        )

    def set_view_limits(self, limits: Viewport | None) -> None:
        if self.chart:
            self.set_chart(self.chart.with_viewport(limits), defers_repaint=True)

    def set_marked_row(self, row: int | None = None) -> None:
        self.marked_row = row
        self.update()

    def create_render_job(self, chart: ScatterChart) -> Callable[[], object]:
        pixel_ratio, style = self.devicePixelRatioF(), get_theme().chart
        render_args = self.width(), self.height(), pixel_ratio, style
        frame_key = chart.base_chart or chart, chart.highlight, render_args
        cached_frame = self.rendering if frame_key == self._frame_key else None

        def render() -> object:
            frame = cached_frame or charts.render_chart_to_pixels(charts.ScatterTitlesAndLegend(chart), *render_args)
            return frame_key, frame, charts.render_scatter_layer(chart, frame.plot_boxes[0], pixel_ratio, style)

        return render

    def store_rendering(self, result: Any) -> None:
        self._frame_key, frame, self._layer = result
        super().store_rendering(frame)

    @property
    def _are_current_points_rendered(self) -> bool:
        return bool(self.chart and self.rendered_chart and self.chart.has_same_base_chart(self.rendered_chart))

    @property
    def hit_regions(self) -> list[charts.HitRegion]:
        return self.rendering.hit_regions if self.rendering and self._are_current_points_rendered else []

    @property
    def plot_rect(self) -> QRectF:
        return QRectF(*self.rendering.plot_boxes[0]) if self.rendering else QRectF()

    @property
    def _transform(self) -> charts.PlotArea:
        chart = self.chart if self._are_current_points_rendered else self.rendered_chart
        assert chart and self.rendering
        return charts.PlotArea(self.rendering.plot_boxes[0], chart.viewport, chart.make_predicate_from_lasso)

    def _map_to_data(self, point: QPointF) -> tuple[float, float]:
        return self._transform.to_data(point.x(), point.y())

    def map_to_pixels(self, x: float, y: float) -> QPointF:
        return QPointF(*self._transform.to_pixels(x, y))

    def zoom_to_rect(self, rect: QRectF) -> None:
        (left, bottom), (right, top) = self._map_to_data(rect.bottomLeft()), self._map_to_data(rect.topRight())
        # Beyond these bounds the axis limits would not be distinct, finite numbers.
        ranges = (left, right), (bottom, top)
        if all(1e300 > high - low > 1e-13 * max(abs(low), abs(high), 1e-200) for low, high in ranges):
            self.set_view_limits(Viewport(left, right, bottom, top))

    def _zoom_by(self, factor: float, anchor: QPointF) -> None:
        self.zoom_to_rect(QRectF(anchor + (self.plot_rect.topLeft() - anchor) * factor, self.plot_rect.size() * factor))

    def paint_chart(self, painter: QPainter) -> None:
        assert self.rendered_chart and self._layer
        painter.setOpacity(1 if self._are_current_points_rendered else 0.5)
        super().paint_chart(painter)
        limits = self.rendered_chart.viewport
        paint_axes(painter, self._transform, self._layer)
        painter.setClipRect(self.plot_rect)
        painter.drawImage(
            QRectF(self.map_to_pixels(limits.left, limits.top), self.map_to_pixels(limits.right, limits.bottom)),
            to_qimage(self._layer.pixels, 1, QImage.Format.Format_ARGB32_Premultiplied),
        )
        paint_lassos_centroids_and_marker(
            painter,
            self._transform,
            self.rendered_chart,
            self.marked_row if self._are_current_points_rendered else None,
        )

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._are_current_points_rendered:
            self._zoom_by(0.9985 ** event.angleDelta().y(), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not (self._are_current_points_rendered and self.plot_rect.contains(event.position())):
            super().mousePressEvent(event)
            return
        is_left_button = event.button() == Qt.MouseButton.LeftButton
        self._press_position = event.position() if is_left_button else None
        if is_left_button and (
            self.lasso_mode or is_control_pressed(event) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        ):
            self.start_lasso(self._transform, event.position())
        else:
            self._last_pan_position = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        if self._press_position is not None and (point - self._press_position).manhattanLength() > _DRAG_THRESHOLD:
            self._press_position = None
        if self._last_pan_position is None:
            super().mouseMoveEvent(event)
        elif self._are_current_points_rendered and self._press_position is None:
            self.zoom_to_rect(self.plot_rect.translated(self._last_pan_position - point))
            self._last_pan_position = point

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if self._press_position is not None:
            self.row_clicked.emit(self._find_row_at(self._press_position))
        self._press_position = self._last_pan_position = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.plot_rect.contains(event.position()):
            self.set_view_limits(None)
        else:
            self.mousePressEvent(event)

    def get_cursor_shape(self, region: charts.HitRegion | None) -> Qt.CursorShape:
        return (
            Qt.CursorShape.ArrowCursor
            if region and region.plot_area and not self.lasso_mode
            else super().get_cursor_shape(region)
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, rect = event.key(), self.plot_rect
        if not self._are_current_points_rendered:
            event.ignore()
        elif key in _PAN_DIRECTIONS:
            dx, dy = _PAN_DIRECTIONS[key]
            self.zoom_to_rect(rect.translated(dx * rect.width() / 10, dy * rect.height() / 10))
        elif key in _ZOOM_FACTORS:
            self._zoom_by(_ZOOM_FACTORS[key], rect.center())
        elif key == Key.Key_Home:
            self.set_view_limits(None)
        elif key in (Key.Key_PageDown, Key.Key_PageUp):
            self.cycle_focus(1 if key == Key.Key_PageDown else -1)
        elif key in (Key.Key_Return, Key.Key_Enter):
            corners = [rect.topLeft(), rect.topRight(), rect.bottomRight(), rect.bottomLeft()]
            self.select_polygon(self._transform, corners, is_control_pressed(event))
        else:
            super().keyPressEvent(event)

    def _find_row_at(self, point: QPointF) -> int | None:
        if not (self.chart and self._are_current_points_rendered and self.plot_rect.contains(point)):
            return None
        x, y = self._map_to_data(point)
        edge_x, edge_y = self._map_to_data(point + QPointF(_HOVER_RADIUS, -_HOVER_RADIUS))
        return self.chart.find_nearest_row(x, y, edge_x - x, edge_y - y)

    def get_tooltip_at(self, point: QPointF) -> str:
        row = self._find_row_at(point)
        return self.chart.format_tooltip(row) if self.chart and row is not None else super().get_tooltip_at(point)
