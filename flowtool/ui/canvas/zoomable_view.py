"""A graphics view with zooming, panning, a dot grid and toast messages."""

from functools import lru_cache

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QBrush, QColor, QInputDevice, QPainter, QPixmap, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QGraphicsView

from flowtool.language import tr
from flowtool.ui.canvas.node_item import MIN_LEGIBLE_ZOOM
from flowtool.ui.canvas.scene import FlowScene
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import create_label, notify_screen_reader

_ZOOM_RANGE = 0.05, 2.5
_GRID_SPACING = 30
_FIT_MARGINS = -22, -16, 22, 26


@lru_cache(maxsize=8)
def _render_grid_tile(spacing: int, pixel_ratio: float, background_color: str, dot_color: str) -> QPixmap:
    tile = QPixmap(round(spacing * pixel_ratio), round(spacing * pixel_ratio))
    tile.setDevicePixelRatio(pixel_ratio)
    tile.fill(QColor(background_color))
    with QPainter(tile) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(dot_color))
        painter.drawEllipse(QPointF(1, 1), 0.9, 0.9)
    return tile


class ZoomableView(QGraphicsView):
    viewport_changed = Signal()
    """Emitted after zooming or panning."""

    def __init__(self, scene: FlowScene) -> None:
        super().__init__(scene)
        self._scene = scene
        self.auto_fit = False
        """Whether a resize fits the flow into view again. Zooming, panning or editing turns it off."""
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.BoundingRectViewportUpdate)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(320, 140)
        self.toast = create_label(style="toast")
        self.toast.setParent(self)
        self.toast.hide()
        self._toast_timer = QTimer(self, singleShot=True, interval=6000)
        self._toast_timer.timeout.connect(self.toast.hide)
        self._rerender_timer = QTimer(self, singleShot=True, interval=140)
        self._rerender_timer.timeout.connect(self._render_at_current_zoom)

    @property
    def zoom_factor(self) -> float:
        return self.transform().m11()

    def show_toast(self, message: str) -> None:
        self.toast.setText(message)
        self._layout_toast()
        self.toast.show()
        self._toast_timer.start()
        notify_screen_reader(self, message)

    def _layout_toast(self) -> None:
        width = min(self.toast.fontMetrics().horizontalAdvance(self.toast.text()) + 40, self.width() - 40)
        height = self.toast.heightForWidth(width)
        self.toast.setGeometry((self.width() - width) // 2, self.height() - height - 14, width, height)

    def get_visible_rect(self) -> QRectF:
        return self.mapToScene(self.viewport().rect()).boundingRect()

    def set_center_and_zoom(self, center: QPointF, zoom: float) -> None:
        self.setTransform(QTransform.fromScale(zoom, zoom))
        self.centerOn(center)
        self._render_at_current_zoom()
        self.viewport_changed.emit()

    def copy_zoom_and_pan_from(self, other: ZoomableView) -> None:
        # Align the scene origins, since a view that has not been shown does not know its size.
        self.set_center_and_zoom(QPointF(), other.zoom_factor)
        self.pan_by(other.mapFromScene(0, 0) - self.mapFromScene(0, 0))
        self.auto_fit = other.auto_fit

    def zoom_to_fit(self) -> None:
        """Show the whole flow. If its titles would be illegible, show the part around the selection or the start."""
        bounds = self._scene.compute_bounds().adjusted(*_FIT_MARGINS)
        if self._compute_fitting_zoom(bounds) >= MIN_LEGIBLE_ZOOM:
            self._zoom_to_rect(bounds)
        else:
            items = [*self._scene.node_items.values()] or self._scene.movable_items  # nodes matter more than notes
            bounds = self._scene.compute_bounds(items).adjusted(*_FIT_MARGINS)
            focus = next((item for item in items if item.isSelected()), min(items, key=lambda item: item.x()))
            center = focus.get_scene_rect().center()
            x_slack = max(0, bounds.width() - self.width() / MIN_LEGIBLE_ZOOM) / 2
            y_slack = max(0, bounds.height() - self.height() / MIN_LEGIBLE_ZOOM) / 2
            offset = center - bounds.center()
            offset = QPointF(max(-x_slack, min(offset.x(), x_slack)), max(-y_slack, min(offset.y(), y_slack)))
            self.set_center_and_zoom(bounds.center() + offset, MIN_LEGIBLE_ZOOM)
        self.auto_fit = True

    def toggle_fit(self) -> None:
        """Fit the flow. If it is too large to be legible as a whole, a second call shows all of it."""
        bounds = self._scene.compute_bounds().adjusted(*_FIT_MARGINS)
        is_too_large = self._compute_fitting_zoom(bounds) < MIN_LEGIBLE_ZOOM
        if is_too_large and self.auto_fit:
            self._zoom_to_rect(bounds)
            self.auto_fit = False
            self.toast.hide()
            return
        self.zoom_to_fit()
        if is_too_large:
            self.show_toast(tr("Press Fit again to see the whole flow."))

    def _compute_fitting_zoom(self, rect: QRectF) -> float:
        return min(1.0, self.width() / rect.width(), self.height() / rect.height())

    def _zoom_to_rect(self, rect: QRectF) -> None:
        self.set_center_and_zoom(rect.center(), max(_ZOOM_RANGE[0], self._compute_fitting_zoom(rect)))

    def scroll_into_view(self, rect: QRectF) -> None:
        """Make `rect` visible: fit the whole flow if it stays legible, or else pan as little as possible."""
        rect, bounds = rect.adjusted(*_FIT_MARGINS), (self._scene.compute_bounds() | rect).adjusted(*_FIT_MARGINS)
        if self.get_visible_rect().adjusted(-2, -2, 2, 2).contains(rect):
            return
        if self._compute_fitting_zoom(bounds) >= min(0.6, self.zoom_factor):
            self._zoom_to_rect(bounds)
        else:
            self.ensureVisible(rect, 0, 0)
            self.viewport_changed.emit()

    def zoom_by(self, factor: float, position: QPoint | None = None) -> None:
        position = position or self.viewport().rect().center()
        anchor, old_zoom = self.mapToScene(position), self.zoom_factor
        zoom = min(max(old_zoom * factor, _ZOOM_RANGE[0]), _ZOOM_RANGE[1])
        self.setTransform(QTransform.fromScale(zoom, zoom))
        self.pan_by(position - self.mapFromScene(anchor))
        self._scene.set_zoom(zoom)
        self._rerender_timer.start()

    def pan_by(self, offset: QPoint) -> None:
        self.auto_fit = False
        for scroll_bar, delta in (self.horizontalScrollBar(), offset.x()), (self.verticalScrollBar(), offset.y()):
            scroll_bar.setValue(scroll_bar.value() - delta)
        self.viewport_changed.emit()

    def _render_at_current_zoom(self) -> None:
        self._rerender_timer.stop()
        self._scene.set_zoom(self.zoom_factor)
        self._scene.invalidate_pixmaps()

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        theme = get_theme()
        if self.zoom_factor < 0.6:
            painter.fillRect(rect, QColor(theme.canvas))
            return
        tile = _render_grid_tile(
            round(_GRID_SPACING * self.zoom_factor), self.devicePixelRatioF(), theme.canvas, theme.border
        )
        device_rect, origin = painter.transform().mapRect(QRectF(rect)), self.mapFromScene(0, 0)
        painter.save()
        painter.resetTransform()
        painter.setBrushOrigin(origin)
        painter.fillRect(device_rect.toAlignedRect(), QBrush(tile))
        painter.restore()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._layout_toast()
        if self.auto_fit:
            self.zoom_to_fit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        on_touchpad = event.device().type() == QInputDevice.DeviceType.TouchPad and not event.pixelDelta().isNull()
        if on_touchpad and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.pan_by(event.pixelDelta())
        else:
            self.zoom_by(1.0012 ** event.angleDelta().y(), event.position().toPoint())
