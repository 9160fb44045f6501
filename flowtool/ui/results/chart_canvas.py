"""A widget that renders any chart in the background and handles tooltips, clicks, drags and lassos."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QToolTip, QWidget

from flowtool import charts
from flowtool.charts import EXPORT_SIZE, MAX_LASSO_VERTICES, Chart, SelectionPredicate
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.results.toolbar import ToolButton
from flowtool.ui.style.theme import get_theme, with_opacity
from flowtool.ui.widgets import choose_file, format_tooltip, show_error_dialog

Key = Qt.Key

_REDRAW_EVENTS = QEvent.Type.Show, QEvent.Type.Resize, QEvent.Type.StyleChange, QEvent.Type.DevicePixelRatioChange
_MIN_LASSO_STEP = 3
_FRAME_MS = 16


def is_control_pressed(event: QMouseEvent | QKeyEvent) -> bool:
    return bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)


def to_qimage(pixels: Any, pixel_ratio: float, format: QImage.Format = QImage.Format.Format_RGBX8888) -> QImage:
    """Wrap the array `pixels` in a QImage without copying. The caller must keep the array alive."""
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], format)
    image.setDevicePixelRatio(pixel_ratio)
    return image


def save_chart_with_dialog(
    parent: QWidget, chart: Chart, worker: BackgroundWorker, size: tuple[int, int] = EXPORT_SIZE
) -> None:
    file_types = {tr("PNG image"): [".png"], tr("SVG drawing"): [".svg"], tr("PDF document"): [".pdf"]}
    if path := choose_file(parent, tr("Save the chart"), {**file_types}, "chart", save=True):
        write = partial(charts.save_chart, chart, path, size)
        worker.submit_catching_errors(write, lambda error: show_error_dialog(parent, str(error)) if error else None)


class ChartCanvas(QWidget):
    params_requested = Signal(object)
    """Emitted with the parameter values that a click or a drag sets on the chart's node."""
    selection_requested = Signal(object)
    """Emitted with (predicates, extend), where `extend` adds them to the current selection."""
    focus_moved = Signal(object)
    """Emitted with the center of the region that gains the keyboard focus."""

    def __init__(self) -> None:
        super().__init__()
        self.chart: Chart | None = None
        self.rendered_chart: Chart | None = None
        self.rendering: charts.RenderedChart | None = None
        self.image = QImage()
        self.error_message = ""
        self._drag_state: tuple[charts.HitRegion, QPointF] | None = None
        self._lasso: tuple[charts.PlotArea, list[QPointF]] | None = None
        self._focused_index: int | None = None
        """The index of the hit region that has the keyboard focus."""
        self._render_worker = BackgroundWorker(self)
        self._save_worker = BackgroundWorker(self, writes_files=True)
        self._repaint_timer = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._repaint_timer.timeout.connect(self.update)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(200, 100)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(tr("Chart"))
        self.setAccessibleDescription(tr("The arrow keys go through the chart's parts, and Space clicks on one."))

    def set_chart(self, chart: Chart | None, error_message: str = "", *, defers_repaint: bool = False) -> None:
        """Display `chart`. With `defers_repaint`, a rendering that is ready within a frame is the only repaint."""
        if type(chart) is not type(self.chart):
            self._focused_index = None
        self.chart, self.error_message = chart, error_message
        self.setAccessibleName(tr(chart.title) if chart else tr("Chart"))
        if not defers_repaint:
            self.update()
        elif not self._repaint_timer.isActive():
            self._repaint_timer.start()
        self._request_render()

    def _request_render(self) -> None:
        if (chart := self.chart) and self.isVisible():
            self._render_worker.submit_catching_errors(self.create_render_job(chart), partial(self._on_rendered, chart))

    def create_render_job(self, chart: Any) -> Callable[[], object]:
        """Return a function that renders `chart` on the worker thread. Its result goes to `store_rendering`."""
        render_args = self.width(), self.height(), self.devicePixelRatioF(), get_theme().chart
        return lambda: charts.render_chart_to_pixels(chart, *render_args)

    def _on_rendered(self, chart: Chart, result: object) -> None:
        if not isinstance(result, FlowtoolError):
            self.rendered_chart = chart
            self.store_rendering(result)
        elif chart is self.chart:
            self.error_message = str(result)
        self._repaint_timer.stop()
        self.update()

    def store_rendering(self, result: Any) -> None:
        if result is not self.rendering:
            # Qt paints its native channel order several times faster.
            self.image = to_qimage(result.pixels, self.devicePixelRatioF()).convertToFormat(QImage.Format.Format_RGB32)
        self.rendering = result

    def event(self, event: QEvent) -> bool:
        if event.type() in _REDRAW_EVENTS:
            self.update()
            self._request_render()
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(get_theme().surface))
            if self.chart and type(self.rendered_chart) is type(self.chart) and not self.error_message:
                painter.save()
                self.paint_chart(painter)
                painter.restore()
                self._paint_drag_guide_focus_and_lasso(painter)
            else:
                painter.setPen(QColor(get_theme().muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.visibleRegion().boundingRect(), flags, self.error_message or tr("Drawing…"))

    def paint_chart(self, painter: QPainter) -> None:
        painter.drawImage(0, 0, self.image)

    def _paint_drag_guide_focus_and_lasso(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(get_theme().accent), 1.6))
        if guide := self.drag_guide_line:
            painter.drawLine(guide)
        if self.hasFocus() and (region := self._focused_region):
            painter.drawRoundedRect(QRectF(*region.box), 2, 2)
        if self._lasso:
            painter.setBrush(with_opacity(get_theme().accent, 0.12))
            painter.drawPolygon(QPolygonF(self._lasso[1]))

    @property
    def hit_regions(self) -> list[charts.HitRegion]:
        return self.rendering.hit_regions if self.rendering and self.rendered_chart is self.chart else []

    def find_region_at(self, point: QPointF) -> charts.HitRegion | None:
        return next((region for region in self.hit_regions if region.contains(point.x(), point.y())), None)

    def get_tooltip_at(self, point: QPointF) -> str:
        region = self.find_region_at(point)
        return region.tooltip if region else ""

    @property
    def drag_guide_line(self) -> QLineF | None:
        """The line that follows a drag, parallel to the draggable strips, or None."""
        if not (self._drag_state and self.rendering):
            return None
        region, point = self._drag_state
        strips = [other.box for other in self.rendering.hit_regions if other.draggable]
        rect = QRectF(*region.box)
        is_horizontal = len({strip.top for strip in strips}) > 1 if len(strips) > 1 else rect.width() > rect.height()
        if is_horizontal:
            return QLineF(rect.left(), point.y(), rect.right(), point.y())
        return QLineF(point.x(), rect.top(), point.x(), rect.bottom())

    def _move_guide_line_to(self, point: QPointF) -> None:
        """Move the guide line to `point`. Outside the draggable regions, it stays on the last one."""
        if region := next(
            (region for region in self.hit_regions if region.draggable and QRectF(*region.box).contains(point)), None
        ):
            self._drag_state = region, point
            self._show_tooltip(region.tooltip, point)

    def _show_tooltip(self, text: str, point: QPointF) -> None:
        QToolTip.showText(self.mapToGlobal(point).toPoint(), format_tooltip(text), self)

    def start_lasso(self, transform: charts.PlotArea, point: QPointF) -> None:
        self._lasso = transform, [point]

    def select_polygon(self, transform: charts.PlotArea, vertices: list[QPointF], extend: bool) -> None:
        outline = [
            transform.to_data(vertex.x(), vertex.y()) for vertex in vertices[:: 1 + len(vertices) // MAX_LASSO_VERTICES]
        ]
        self.selection_requested.emit(((transform.lasso_factory(outline),), extend))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._focused_index = None
        if event.button() == Qt.MouseButton.LeftButton and (region := self.find_region_at(event.position())):
            if region.plot_area:
                self.start_lasso(region.plot_area, event.position())
            elif region.draggable or not self._emit_region_selection_and_params(region, is_control_pressed(event)):
                self._move_guide_line_to(event.position())
        self.update()

    def _emit_region_selection_and_params(self, region: charts.HitRegion, extend: bool) -> bool:
        """Emit the selection and parameters of `region`. Return whether it has either."""
        predicate: SelectionPredicate | None = region.predicate
        if predicate is not None:
            self.selection_requested.emit(((predicate,), extend))
        if region.params:
            self.params_requested.emit(dict(region.params))
        return predicate is not None or bool(region.params)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        if self._lasso:
            if (point - self._lasso[1][-1]).manhattanLength() >= _MIN_LASSO_STEP:
                self._lasso[1].append(point)
            self.update()
        elif self._drag_state:
            self._move_guide_line_to(point)
            self.update()
        else:
            self.setCursor(self.get_cursor_shape(self.find_region_at(point)))
            self._show_tooltip(self.get_tooltip_at(point), point)

    def get_cursor_shape(self, region: charts.HitRegion | None) -> Qt.CursorShape:
        if region and region.plot_area:
            return Qt.CursorShape.CrossCursor
        return (
            Qt.CursorShape.PointingHandCursor
            if region and (region.params or region.predicate)
            else Qt.CursorShape.ArrowCursor
        )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag_state:
            self._move_guide_line_to(event.position())
        drag_state, lasso, self._drag_state, self._lasso = self._drag_state, self._lasso, None, None
        self.update()
        if drag_state:
            self.params_requested.emit(dict(drag_state[0].params))
        elif lasso and len(lasso[1]) >= 3:
            self.select_polygon(*lasso, is_control_pressed(event))

    @property
    def _focused_region(self) -> charts.HitRegion | None:
        return (
            self.hit_regions[self._focused_index]
            if self._focused_index is not None and self._focused_index < len(self.hit_regions)
            else None
        )

    def cycle_focus(self, offset: int) -> None:
        """Move the keyboard focus by `offset` among the regions that have a tooltip."""
        indices = [index for index, region in enumerate(self.hit_regions) if region.tooltip]
        if indices:
            self._focus_region(
                indices[
                    (indices.index(self._focused_index) + offset) % len(indices)
                    if self._focused_index in indices
                    else 0
                ]
            )

    def _move_focus_vertically(self, direction: int) -> None:
        """Focus the nearest region below if `direction` is 1, or above if it is -1."""
        if not (region := self._focused_region):
            self.cycle_focus(1)
            return
        offsets = [QRectF(*other.box).center() - QRectF(*region.box).center() for other in self.hit_regions]
        distances = {
            i: abs(offset.y()) + 3 * abs(offset.x()) for i, offset in enumerate(offsets) if offset.y() * direction > 0
        }
        if distances:
            self._focus_region(min(distances, key=distances.__getitem__))

    def _focus_region(self, index: int) -> None:
        self._focused_index, region = index, self.hit_regions[index]
        center = QRectF(*region.box).center()
        self.focus_moved.emit(center)
        self.setAccessibleDescription(region.tooltip)
        self._show_tooltip(region.tooltip, center)
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in (Key.Key_Left, Key.Key_Right):
            self.cycle_focus(1 if key == Key.Key_Right else -1)
        elif key in (Key.Key_Up, Key.Key_Down):
            self._move_focus_vertically(1 if key == Key.Key_Down else -1)
        elif key in (Key.Key_Space, Key.Key_Return, Key.Key_Enter) and (region := self._focused_region):
            self._emit_region_selection_and_params(region, is_control_pressed(event))
        elif key == Key.Key_Escape and (self._lasso or self._drag_state):
            self._lasso = self._drag_state = None
            self.update()
        else:
            super().keyPressEvent(event)

    def export_chart(self) -> None:
        if self.chart:
            save_chart_with_dialog(self, self.chart, self._save_worker)

    def create_save_button(self, icon_name: str = "") -> ToolButton:
        return ToolButton(tr("Save…"), tr("Save the chart as PNG, SVG or PDF."), self.export_chart, icon_name)
