"""A matplotlib figure that is laid out in pixels and uses the theme's colors.

Charts position their own axes, because matplotlib's layout engine draws everything twice.
"""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from flowtool.charts.coordinates import Viewport
from flowtool.charts.rendering.ticks import TICK_STEPS, format_numeric_tick_label
from flowtool.charts.selection.predicates import SelectionPredicate
from flowtool.charts.style import ChartStyle
from flowtool.data.value_formatting import truncate_text
from flowtool.language import localize_number

FONT = FontProperties(size=9)
_DPI = 96


class Box(NamedTuple):
    """A rectangle in pixels, with the origin at the top left."""

    left: float
    top: float
    width: float
    height: float


class PlotArea(NamedTuple):
    """A box in which rows are plotted, with its mapping between pixels and data units."""

    box: Box
    viewport: Viewport
    lasso_factory: Callable[[Sequence[tuple[float, float]]], SelectionPredicate]
    """Creates the predicate for an outline in data units."""

    def to_data(self, x: float, y: float) -> tuple[float, float]:
        box, (left, right, bottom, top) = self.box, self.viewport
        return left + (x - box.left) / box.width * (right - left), top - (y - box.top) / box.height * (top - bottom)

    def to_pixels(self, x: float, y: float) -> tuple[float, float]:
        box, (left, right, bottom, top) = self.box, self.viewport
        return box.left + (x - left) / (right - left) * box.width, box.top + (top - y) / (top - bottom) * box.height


class HitRegion(NamedTuple):
    """A region of a chart that shows a tooltip on hover, and sets `params` on the chart's node when clicked."""

    box: Box
    tooltip: str
    params: Mapping[str, object]
    draggable: bool = False
    """True for one of a stack of strips. A guide line follows a drag over them, and the release sets `params`."""
    predicate: SelectionPredicate | None = None
    """The rows that a click selects."""
    plot_area: PlotArea | None = None
    """The area in which a lasso can be drawn."""
    vertical_offsets: tuple[float, ...] = ()
    """For a curved band, the vertical shifts of `box` at evenly spaced points from its left edge to its right."""

    def contains(self, x: float, y: float) -> bool:
        left, top, width, height = self.box
        if self.vertical_offsets:
            top += np.interp(x, np.linspace(left, left + width, len(self.vertical_offsets)), self.vertical_offsets)
        return bool(left <= x <= left + width and top <= y <= top + height)


def truncate_and_escape_mathtext(text: str, max_length: int = 24) -> str:
    """Truncate user `text` to `max_length` and escape its dollar signs, which matplotlib parses as mathtext."""
    return truncate_text(text, max_length).replace("$", r"\$")


def measure_max_text_width(texts: Iterable[str]) -> float:
    """Return the width in pixels of the widest of `texts` in the default font."""
    widths = (text_to_path.get_text_width_height_descent(text, FONT, ismath=False)[0] for text in texts)
    return max(widths, default=0) * _DPI / 72


def elide_text(text: str, max_width: float, font_scale: float = 1) -> str:
    """Truncate user `text` to `max_width` pixels and escape it. `font_scale` is relative to the default font."""
    length = max(2, min(len(text), int(max_width / 3)))
    # Measuring is slow, so skip it for text that is certain to fit.
    while (
        length > 2
        and length * 12 * font_scale > max_width
        and (width := measure_max_text_width([truncate_and_escape_mathtext(text, length)]) * font_scale) > max_width
    ):
        length = max(2, min(length - 1, int(length * max_width / width)))
    return truncate_and_escape_mathtext(text, length)


def set_numeric_ticks(axis: Axis, max_intervals: int) -> None:
    axis.set_major_locator(ticker.MaxNLocator(max(2, max_intervals), steps=TICK_STEPS))
    axis.set_major_formatter(lambda value, _: format_numeric_tick_label(value, abs(np.ptp(axis.get_view_interval()))))


class _LocalizedTickFormatter(ticker.ScalarFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return localize_number(super().__call__(x, pos))


class ChartFigure:
    """The drawing surface of a chart. It records the plot boxes and hit regions that the GUI needs."""

    def __init__(
        self, width: int, height: int, pixel_ratio: float, style: ChartStyle, interactive: bool = False
    ) -> None:
        self.width, self.height, self.style = width, height, style
        self.interactive = interactive
        """True in the GUI. An exported file has no buttons and no hints about what to click."""
        self.mpl_figure = Figure((width / _DPI, height / _DPI), _DPI * pixel_ratio, facecolor=style.background)
        self.plot_boxes: list[Box] = []
        self.hit_regions: list[HitRegion] = []
        self.pixel_transform = Affine2D().scale(1 / width, -1 / height).translate(0, 1) + self.mpl_figure.transFigure
        self._boxes_by_color: dict[str, list[Box]] = defaultdict(list)

    def add_axes(self, left: float, top: float, width: float, height: float) -> Axes:
        box = Box(left, top, max(width, 20), max(height, 20))
        self.plot_boxes.append(box)
        bottom = self.height - box.top - box.height
        axes = self.mpl_figure.add_axes(
            (left / self.width, bottom / self.height, box.width / self.width, box.height / self.height)
        )
        axes.set_facecolor(self.style.background)
        axes.set_axisbelow(True)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(_LocalizedTickFormatter())
        axes.spines[:].set_color(self.style.grid)
        axes.tick_params(length=0, pad=5, labelsize=9, labelcolor=self.style.muted_text)
        axes.grid(color=self.style.grid)
        return axes

    def draw_text(self, x: float, y: float, text: str, **properties: Any) -> None:
        """Draw `text` at a pixel position. User text must first be passed through `truncate_and_escape_mathtext`."""
        properties = {"color": self.style.text, "size": 9, "va": "center", **properties}
        self.mpl_figure.text(x / self.width, 1 - y / self.height, text, **properties)

    def queue_box_fill(self, box: Box, color: str) -> None:
        """Queue `box` for `finish`, which draws one path per color, because each matplotlib artist is slow to draw."""
        self._boxes_by_color[color].append(box)

    def draw_line(self, xs: Sequence[float], ys: Sequence[float], **properties: Any) -> Line2D:
        """Draw a polyline in pixel coordinates, or only its markers if `marker` and `ls=""` are given."""
        line = Line2D(xs, ys, transform=self.pixel_transform, **properties)
        self.mpl_figure.add_artist(line)
        return line

    def replace_texts(self, function: Callable[[str], str]) -> None:
        """Apply `function` to all text that has been drawn, including the tick labels."""

        def replace_text(text: str) -> str:
            plain_text = text.replace(r"\$", "$")
            return text if (result := function(plain_text)) == plain_text else result.replace("$", r"\$")

        for artist in self.mpl_figure.findobj(Text):
            artist.set_text(replace_text(artist.get_text()))
        for axis in (axis for axes in self.mpl_figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(formatter := axis.get_major_formatter(), ticker.FuncFormatter | ticker.FixedFormatter):
                axis.set_major_formatter(lambda *tick, formatter=formatter: replace_text(formatter(*tick)))

    def finish(self) -> None:
        """Draw the boxes queued by `queue_box_fill`, those in the grid color first."""
        for color, boxes in sorted(self._boxes_by_color.items(), key=lambda item: item[0] != self.style.grid):
            corners = np.array([[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h in boxes])
            path = Path.make_compound_path_from_polys(corners)
            self.mpl_figure.add_artist(PathPatch(path, fc=color, lw=0, transform=self.pixel_transform, snap=True))

    def draw_paragraph(
        self, text: str, top: float = 6, width: float | None = None, muted: bool = False, left: float = 12
    ) -> float:
        """Draw left-aligned plain `text`, wrapped to avoid the GUI's Save button. Return the y of its bottom edge."""
        line_length = len(text) * (width or self.width - 90) / max(1, 1.06 * measure_max_text_width([text]))
        for line in textwrap.wrap(text, max(20, int(line_length))):
            self.draw_text(
                left,
                top + 9,
                truncate_and_escape_mathtext(line, len(line)),
                color=self.style.muted_text if muted else self.style.text,
            )
            top += 17
        return top

    def add_hit_region(
        self,
        box: Box,
        tooltip: str,
        *,
        draggable: bool = False,
        predicate: SelectionPredicate | None = None,
        vertical_offsets: tuple[float, ...] = (),
        **params: object,
    ) -> None:
        self.hit_regions.append(HitRegion(box, tooltip, params, draggable, predicate, None, vertical_offsets))

    def draw_button(self, left: float, y: float, text: str, **params: str) -> None:
        """Draw a button that sets `params` on the chart's node. Do nothing unless the figure is interactive."""
        if self.interactive:
            self.draw_text(left, y, text, bbox={"boxstyle": "round,pad=0.3", "fc": self.style.grid, "lw": 0})
            self.hit_regions.append(
                HitRegion(Box(left - 4, y - 10, measure_max_text_width([text]) + 8, 20), text, params)
            )

    def register_lasso_plot_area(self, area: PlotArea, tooltip: str) -> None:
        self.plot_boxes.append(area.box)
        self.hit_regions.append(HitRegion(area.box, tooltip, {}, plot_area=area))


def draw_threshold_line(figure: ChartFigure, axes: Axes, threshold: float, label: str) -> None:
    """Draw a dashed horizontal line at `threshold`, with `label` at its left end."""
    style = figure.style
    axes.axhline(threshold, color=style.text, lw=1.2, ls=(0, (5, 3)), zorder=3)
    label_box = {"boxstyle": "round,pad=0.25", "fc": style.text, "lw": 0}
    transform = axes.get_yaxis_transform()
    axes.text(
        0.008,
        threshold,
        label,
        transform=transform,
        va="center",
        size=8.5,
        color=style.background,
        bbox=label_box,
        zorder=4,
    )
