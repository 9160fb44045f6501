"""The drawing of a tree diagram with matplotlib, for files and reports."""

from itertools import count
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import FancyBboxPatch

from flowtool.charts.rendering.figure import ChartFigure, elide_text, measure_max_text_width
from flowtool.charts.trees.drawing import MARGIN, TreeViewport, draw_tree
from flowtool.utils.typing import FloatArray
lazy from flowtool.charts.trees.chart import TreeChart

_POINTS_PER_PIXEL = 0.75
_HEADER_HEIGHT = 28
_BOLD_WIDTH_RATIO = 1.12


class _FigureSurface:
    def __init__(self, figure: ChartFigure) -> None:
        self._figure, self._z_orders = figure, count()

    def _add_artist(self, artist: Any) -> None:
        artist.set(transform=self._figure.pixel_transform, zorder=next(self._z_orders))
        self._figure.mpl_figure.add_artist(artist)

    def draw_segments(self, segments: FloatArray, color: str, line_width: float) -> None:
        lines = list(segments.reshape(-1, 2, 2))
        self._add_artist(LineCollection(lines, colors=color, linewidths=line_width * _POINTS_PER_PIXEL))

    def fill_boxes(self, boxes: FloatArray, color: str) -> None:
        corners = boxes[:, None, :2] + boxes[:, None, 2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        self._add_artist(PolyCollection(list(corners), facecolors=color, linewidths=0))

    def draw_rounded_box(
        self, box: tuple[float, float, float, float], radius: float, fill: str, border: str, line_width: float
    ) -> None:
        shape = f"round,pad=0,rounding_size={radius:f}"  # not translated
        self._add_artist(
            FancyBboxPatch(box[:2], *box[2:], shape, fc=fill, ec=border, lw=line_width * _POINTS_PER_PIXEL)
        )

    def draw_text(
        self, x: float, y: float, text: str, max_width: float, scale: float, color: str, is_bold: bool = False
    ) -> None:
        text = elide_text(text, max_width / scale, _BOLD_WIDTH_RATIO if is_bold else 1)
        properties = {"size": 9 * scale, "weight": "bold" if is_bold else "normal", "zorder": next(self._z_orders)}
        self._figure.draw_text(x, y, text, ha="center", va="center_baseline", color=color, **properties)


def draw_tree_chart(chart: TreeChart, figure: ChartFigure) -> None:
    surface, style = _FigureSurface(figure), figure.style
    caption = elide_text(chart.caption, figure.width / 2)
    figure.draw_text(figure.width - MARGIN, 16, caption, ha="right", color=style.muted_text)
    left, right = float(MARGIN), figure.width - measure_max_text_width([caption]) - 2 * MARGIN
    for color, label in chart.labeler.get_legend():
        width = 14 + measure_max_text_width([text := elide_text(label, 160)])
        if left + width > right:
            figure.draw_text(left, 16, "…")
            break
        surface.draw_rounded_box((left, 11, 10, 10), 2, color, color, 0)
        figure.draw_text(left + 14, 16, text)
        left += width + 14
    viewport = TreeViewport.fit(chart.layout, figure.width, figure.height - _HEADER_HEIGHT).pan(0, _HEADER_HEIGHT)
    draw_tree(surface, chart, viewport, (figure.width, figure.height), style, style.text)
