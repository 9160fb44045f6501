"""The base class of canvas items that are painted in Python and cached as pixmaps."""

import math
from functools import cache

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QFont, QPainter, QPixmap
from PySide6.QtWidgets import QApplication, QGraphicsItem, QGraphicsRectItem, QStyleOptionGraphicsItem, QWidget

_MAX_CACHED_PIXELS = 400_000


@cache
def get_canvas_font(pixel_size: int, bold: bool = False) -> QFont:
    # Sized in pixels, because nodes have a fixed size and zoom as a whole.
    font = QApplication.font()
    font.setPixelSize(pixel_size)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return font


class PixmapCachedItem(QGraphicsRectItem):
    """An item that scales its cached pixmap until `redraw`. Qt's own cache repaints at every zoom step."""

    def __init__(self, parent: QGraphicsItem | None = None) -> None:
        super().__init__(parent)
        self.setPen(Qt.PenStyle.NoPen)
        self._pixmap: QPixmap | None = None
        self._pixmap_origin = QPointF()
        self._cached_as_selected = False

    def draw(self, painter: QPainter, zoom: float) -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        self._pixmap = None
        self.update()

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        if widget is None:  # an export, which may be a vector format
            self.draw(painter, 1)
            return
        if self._pixmap is None or self._cached_as_selected != self.isSelected():
            zoom, rect = painter.worldTransform().m11(), self.rect()
            scale = zoom * widget.devicePixelRatioF()
            if rect.width() * rect.height() * scale**2 > _MAX_CACHED_PIXELS:  # few such items fit on screen
                self.draw(painter, zoom)
                return
            self._pixmap = QPixmap(math.ceil(rect.width() * scale), math.ceil(rect.height() * scale))
            self._pixmap.fill(Qt.GlobalColor.transparent)
            self._pixmap_origin, self._cached_as_selected = rect.topLeft(), self.isSelected()
            with QPainter(self._pixmap) as pixmap_painter:
                pixmap_painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                pixmap_painter.scale(scale, scale)
                pixmap_painter.translate(-self._pixmap_origin)
                self.draw(pixmap_painter, zoom)
            self._pixmap.setDevicePixelRatio(scale)
        painter.drawPixmap(self._pixmap_origin, self._pixmap)
