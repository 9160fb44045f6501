"""Drawing of a scatter plot.

The GUI draws it in two parts. The frame is unchanged while the user pans and zooms. The layer of points and
ticks needs no figure, so it can be rendered again on each mouse move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray

from flowtool.charts.chart import Chart
from flowtool.charts.legend import LEGEND_LINE_HEIGHT, draw_legend_entry
from flowtool.charts.points.artist import PointsArtist
from flowtool.charts.points.marker_style import get_membership_columns
from flowtool.charts.rendering.figure import (
    Box,
    ChartFigure,
    PlotArea,
    elide_text,
    measure_max_text_width,
    truncate_and_escape_mathtext,
)
from flowtool.charts.rendering.ticks import Ticks, compute_ticks
from flowtool.charts.scatter import ScatterChart
from flowtool.charts.style import ChartStyle, blend_colors, get_group_color
from flowtool.charts.table_preview_cache import format_sample_note
from flowtool.data import Column, ColumnType
from flowtool.language import format_number, tr
from flowtool.utils.formatting import format_count
lazy from flowtool.charts.points.rasterizer import rasterize_points

_TITLE_FONT_SIZE = 9.5
_MIN_WIDTH_FOR_LEGEND_TEXT = 300
_CHARACTER_WIDTH = 7.5  # pixels allowed per character of a tick label


@dataclass(frozen=True, eq=False)
class ScatterTitlesAndLegend(Chart):
    """The axis titles and legend of a scatter plot."""

    title = ScatterChart.title

    chart: ScatterChart

    def draw(self, figure: ChartFigure) -> None:
        _draw_titles_and_legend(self.chart, figure)


class ScatterViewportLayer(NamedTuple):
    """The part of a scatter plot that depends on the viewport."""

    pixels: NDArray[np.uint32]
    """The output of `rasterize_points` for the plot box."""
    x_ticks: Ticks
    y_ticks: Ticks


def render_scatter_layer(chart: ScatterChart, box: Box, pixel_ratio: float, style: ChartStyle) -> ScatterViewportLayer:
    size = round(box.width * pixel_ratio), round(box.height * pixel_ratio)
    pixels = rasterize_points(
        chart.points.x, chart.points.y, chart.style_keys, chart.viewport, *size, pixel_ratio, style
    )
    return ScatterViewportLayer(pixels, *_compute_xy_ticks(chart, box))


def draw_scatter(chart: ScatterChart, figure: ChartFigure) -> None:
    area, style = _draw_titles_and_legend(chart, figure), figure.style
    (x_ticks, y_ticks), box = _compute_xy_ticks(chart, area.box), area.box
    draw_grid(figure, area, x_ticks, y_ticks)
    draw_tick_labels(figure, area, x_ticks, y_ticks)
    figure.mpl_figure.add_artist(
        PointsArtist(figure, box, area.viewport, chart.points.x, chart.points.y, chart.style_keys)
    )
    clip_box = TransformedBbox(
        Bbox.from_bounds(box.left, box.top + box.height, box.width, -box.height), figure.pixel_transform
    )
    for outline in chart.lasso_outlines:
        xs, ys = zip(*(area.to_pixels(*vertex) for vertex in (*outline, outline[0])), strict=True)
        figure.draw_line(xs, ys, color=style.muted_text, lw=1, ls="--").set_clip_box(clip_box)
    for group, centroid in chart.points.centroids.items():
        x, y = area.to_pixels(*centroid)
        figure.draw_line([x], [y], **get_centroid_marker_properties(get_group_color(group), style)).set_clip_box(
            clip_box
        )


def draw_grid(figure: ChartFigure, area: PlotArea, x_ticks: Ticks, y_ticks: Ticks) -> None:
    (left, top, width, height), viewport = area.box, area.viewport
    for position in viewport.left, viewport.right, *(position for position, _ in x_ticks):
        figure.queue_box_fill(Box(area.to_pixels(position, viewport.top)[0] - 0.5, top, 1, height), figure.style.grid)
    for position in viewport.bottom, viewport.top, *(position for position, _ in y_ticks):
        figure.queue_box_fill(Box(left, area.to_pixels(viewport.left, position)[1] - 0.5, width, 1), figure.style.grid)


def draw_tick_labels(figure: ChartFigure, area: PlotArea, x_ticks: Ticks, y_ticks: Ticks, font_size: float = 9) -> None:
    properties = {"color": figure.style.muted_text, "size": font_size}
    for position, text in x_ticks:
        x, y = area.to_pixels(position, area.viewport.bottom)
        figure.draw_text(x, y + 12, text.replace("$", r"\$"), ha="center", **properties)
    for position, text in y_ticks:
        x, y = area.to_pixels(area.viewport.left, position)
        figure.draw_text(x - 6, y, text.replace("$", r"\$"), ha="right", **properties)


def set_axis_title_and_ticks(
    axis: Axis, column: Column, limits: tuple[float, float], axis_length: float, style: ChartStyle, vertical: bool
) -> None:
    axis.set_label_text(
        elide_text(column.name, axis_length, _TITLE_FONT_SIZE / 9), color=style.text, size=_TITLE_FONT_SIZE
    )
    ticks = compute_ticks(column, *limits, axis_length, vertical)
    axis.set_ticks([position for position, _ in ticks], [text.replace("$", r"\$") for _, text in ticks])


def get_centroid_marker_properties(color: str, style: ChartStyle) -> dict[str, Any]:
    return {"marker": "X", "ls": "", "markersize": 13, "color": color, "mec": style.text, "mew": 1.3}


def _compute_xy_ticks(chart: ScatterChart, box: Box) -> tuple[Ticks, Ticks]:
    if chart.embedding:  # its coordinates have no unit
        return [], []
    (x, y), viewport = chart.axis_columns, chart.viewport
    max_label_length = int((box.left - 38) / _CHARACTER_WIDTH)
    x_ticks = compute_ticks(x, viewport.left, viewport.right, box.width, False)
    y_ticks = compute_ticks(y, viewport.bottom, viewport.top, box.height, True, max_label_length)
    return x_ticks, y_ticks


def _draw_titles_and_legend(chart: ScatterChart, figure: ChartFigure) -> PlotArea:
    style, y_column = figure.style, chart.axis_columns[1]
    label_length = max(
        (len(label) for label in y_column.labels[:1000]), default=10 if y_column.type == ColumnType.DATE else 7
    )
    left = 38 + int(_CHARACTER_WIDTH * max(6, min(label_length, 24, figure.width / 40)) + 1)
    right_margin = _draw_legend(chart, chart.color, figure) if chart.color else 20
    footnote = _format_omitted_rows_footnote(chart)
    box = Box(left, 12, max(20, figure.width - left - right_margin), max(20, figure.height - 56))
    area = PlotArea(box, chart.viewport, chart.make_predicate_from_lasso)
    figure.register_lasso_plot_area(area, "")
    if footnote:
        figure.draw_text(figure.width - 8, figure.height - 11, footnote, ha="right", size=8, color=style.muted_text)
    # Shorten and shift the title to avoid the footnote.
    title_right = min(box.left + box.width, figure.width - 20 - measure_max_text_width([footnote]) * 8 / 9)
    x_title = _choose_title_that_fits(chart.format_axis_title_candidates(0), title_right - 10)
    half_width = measure_max_text_width([x_title]) * _TITLE_FONT_SIZE / 18
    figure.draw_text(
        min(box.left + box.width / 2, title_right - half_width),
        figure.height - 12,
        x_title,
        ha="center",
        size=_TITLE_FONT_SIZE,
    )
    y_title = _choose_title_that_fits(chart.format_axis_title_candidates(1), box.height + 16)
    figure.draw_text(16, box.top + box.height / 2, y_title, ha="center", rotation=90, size=_TITLE_FONT_SIZE)
    return area


def _choose_title_that_fits(candidates: Sequence[str], max_width: float) -> str:
    fitting_titles = (
        text
        for text in candidates
        if measure_max_text_width([truncate_and_escape_mathtext(text, 200)]) * _TITLE_FONT_SIZE / 9 <= max_width
    )
    return elide_text(next(fitting_titles, candidates[-1]), max(max_width, 30), _TITLE_FONT_SIZE / 9)


def _format_omitted_rows_footnote(chart: ScatterChart) -> str:
    if chart.embedding:
        return format_sample_note(chart.table, len(chart.embedding.rows))
    hidden_count = len(chart.table) - len(chart.points.rows)
    missing_note = (
        tr("{rows} with missing values not shown", rows=format_count(hidden_count, "row")) if hidden_count else ""
    )
    return (format_sample_note(chart.table) or missing_note) if len(chart.table) else tr("The table has no rows.")


def _draw_legend(chart: ScatterChart, color_column: Column, figure: ChartFigure) -> int:
    """Draw the legend along the right edge, and return its width."""
    style, points = figure.style, chart.points
    extra_entries: list[tuple[dict[str, Any], str]] = []
    if len(get_membership_columns(chart.table, color_column)) > 1 and not chart.highlight:
        pale_color = blend_colors(get_group_color(0), style.background, 0.4)
        extra_entries.append(({"marker": "o", "ms": 7, "mew": 0, "color": pale_color}, tr("less certain")))
    if points.centroids:
        extra_entries.append(
            (get_centroid_marker_properties(style.background, style) | {"markersize": 9}, tr("centroid"))
        )
    max_lines = max(2, (figure.height - 50) // LEGEND_LINE_HEIGHT)
    extra_entries = (
        extra_entries[: max(0, max_lines - len(points.group_sizes))] if len(points.group_sizes) <= max_lines else []
    )
    visible_groups = list(points.group_sizes)[: max_lines if len(points.group_sizes) <= max_lines else max_lines - 1]
    if len(visible_groups) < len(points.group_sizes):
        extra_entries.append(
            ({}, tr("{count} more", count=format_number(len(points.group_sizes) - len(visible_groups))))
        )
    max_label_length = max(8, min(24, figure.width // 40))
    names = (
        tr("missing") if group < 0 else truncate_and_escape_mathtext(color_column.labels[group], max_label_length)
        for group in visible_groups
    )
    texts = [
        f"{name} ({format_number(points.group_sizes[group])})"
        for group, name in zip(visible_groups, names, strict=True)
    ]
    title = truncate_and_escape_mathtext(color_column.name, max_label_length)
    if figure.width < _MIN_WIDTH_FOR_LEGEND_TEXT:  # the tooltips still show the labels
        title, texts, extra_entries = "", [""] * len(visible_groups), []
    width = int(26 + measure_max_text_width([title, *texts, *(text for _, text in extra_entries)]))
    left, top = figure.width - width - 6, 8 + LEGEND_LINE_HEIGHT
    figure.draw_text(left + 4, top - LEGEND_LINE_HEIGHT / 2, title, color=style.muted_text)
    for group, text in zip(visible_groups, texts, strict=True):
        draw_legend_entry(figure, Box(left, top, width, LEGEND_LINE_HEIGHT), color_column, group, text, chart.highlight)
        top += LEGEND_LINE_HEIGHT
    for properties, text in extra_entries:
        figure.draw_line([left + 9], [top + LEGEND_LINE_HEIGHT / 2], **properties)
        figure.draw_text(left + 20, top + LEGEND_LINE_HEIGHT / 2, text, color=style.muted_text)
        top += LEGEND_LINE_HEIGHT
    return width + 16
