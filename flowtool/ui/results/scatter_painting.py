"""Paint with Qt the parts of a scatter plot that move with its points, in the style of exported charts."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF, QTransform

from flowtool import charts
from flowtool.charts import ScatterChart, get_group_color
from flowtool.ui.style.theme import get_theme

Align = Qt.AlignmentFlag

_CROSS_ARM = [(0, -4.3), (4.3, -8.6), (8.6, -4.3)]
_CENTROID_MARKER = QPolygonF(
    [QTransform().rotate(turn).map(QPointF(*corner)) for turn in range(0, 360, 90) for corner in _CROSS_ARM]
)
_MAX_COORDINATE = 1e6  # in pixels; larger values overflow in Qt


def paint_axes(painter: QPainter, transform: charts.PlotArea, layer: charts.ScatterViewportLayer) -> None:
    rect, limits = QRectF(*transform.box), transform.viewport
    x_ticks = [
        (transform.to_pixels(x, limits.top)[0], text) for x, text in layer.x_ticks if limits.left <= x <= limits.right
    ]
    y_ticks = [
        (transform.to_pixels(limits.left, y)[1], text) for y, text in layer.y_ticks if limits.bottom <= y <= limits.top
    ]
    painter.setPen(QColor(get_theme().chart.grid))
    painter.drawRect(rect)
    for x, _ in x_ticks:
        painter.drawLine(QLineF(x, rect.top(), x, rect.bottom()))
    for y, _ in y_ticks:
        painter.drawLine(QLineF(rect.left(), y, rect.right(), y))
    font = painter.font()
    font.setPixelSize(12)
    painter.setFont(font)
    painter.setPen(QColor(get_theme().muted))
    for x, text in x_ticks:
        painter.drawText(QRectF(x - 200, rect.bottom() + 2, 400, 20), Align.AlignCenter, text)
    for y, text in y_ticks:
        painter.drawText(QRectF(0, y - 20, rect.left() - 6, 40), Align.AlignRight | Align.AlignVCenter, text)


def paint_lassos_centroids_and_marker(
    painter: QPainter, transform: charts.PlotArea, chart: ScatterChart, marked_row: int | None
) -> None:
    """Paint the lasso outlines, the centroids and a circle around `marked_row`."""

    def to_pixels(x: float, y: float) -> QPointF:
        return QPointF(*(min(_MAX_COORDINATE, max(-_MAX_COORDINATE, value)) for value in transform.to_pixels(x, y)))

    points, theme = chart.points, get_theme()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme.accent), 1.2))
    for outline in chart.lasso_outlines:
        painter.drawPolygon(QPolygonF([to_pixels(*vertex) for vertex in outline]))
    painter.setPen(QPen(QColor(theme.text), 1.7))
    if marked_row is not None and (index := np.searchsorted(points.rows, marked_row)) < len(points.rows):
        painter.drawEllipse(to_pixels(points.x[index], points.y[index]), 8, 8)
    for group, centroid in points.centroids.items():
        painter.setBrush(QColor(get_group_color(group)))
        painter.drawPolygon(_CENTROID_MARKER.translated(to_pixels(*centroid)))
