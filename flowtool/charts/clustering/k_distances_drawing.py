"""Drawing of the k-distance plot, with a draggable radius line."""

import numpy as np
from matplotlib import ticker

from flowtool.charts.clustering.k_distances import KDistanceChart
from flowtool.charts.rendering.figure import Box, ChartFigure, draw_threshold_line, set_numeric_ticks
from flowtool.charts.style import NO_GROUP_COLOR, SERIES_COLOR, get_group_color
from flowtool.language import tr
from flowtool.utils.formatting import format_display_number

_STABLE_RANGE_COLOR = get_group_color(2)
_LEFT_MARGIN = 72
_DRAG_REGION_HEIGHT = 2


def draw_k_distances(chart: KDistanceChart, figure: ChartFigure) -> None:
    hint = tr("Rows under the dashed line are core rows.") + f" {tr('Drag it to set the radius.')}" * figure.interactive
    top = figure.draw_paragraph(f"{chart.summary} {hint}") + 10
    axes = figure.add_axes(_LEFT_MARGIN, top, figure.width - _LEFT_MARGIN - 24, figure.height - top - 46)
    box, distances = figure.plot_boxes[-1], chart.distances
    # Limit the axis, or a few outliers would flatten the rest of the curve.
    y_max = max(min(1.08 * distances[-1], 2 * distances[int(0.97 * len(distances))]), 1.4 * chart.radius) or 1.0
    quantiles = (np.arange(len(distances)) + 0.5) / len(distances)
    core_count = np.searchsorted(distances, chart.radius, "right")
    marker = "o" if len(distances) < 80 else ""
    axes.plot(
        quantiles[max(0, core_count - 1) :],
        distances[max(0, core_count - 1) :],
        color=NO_GROUP_COLOR,
        lw=2,
        marker=marker,
        ms=4,
    )
    axes.plot(quantiles[:core_count], distances[:core_count], color=SERIES_COLOR, lw=2, marker=marker, ms=4)
    axes.fill_between(quantiles[:core_count], distances[:core_count], color=SERIES_COLOR, alpha=0.15, lw=0)
    if chart.stable_range:
        axes.axhspan(*chart.stable_range, color=_STABLE_RANGE_COLOR, alpha=0.14, lw=0)
    axes.set(xlim=(0, 1), ylim=(0, y_max))
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    set_numeric_ticks(axes.yaxis, int(box.height / 36))
    draw_threshold_line(figure, axes, chart.radius, tr("Radius {radius}", radius=format_display_number(chart.radius)))
    muted_color = figure.style.muted_text
    figure.draw_text(12, top + box.height / 2, tr("Distance"), rotation=90, ha="center", color=muted_color)
    x_title = tr("Rows, sorted by the radius that contains {count} rows", count=format_display_number(chart.min_points))
    figure.draw_text(box.left + box.width, figure.height - 13, x_title, ha="right", color=muted_color)
    if not chart.is_automatic:
        figure.draw_button(16, figure.height - 13, tr("Back to automatic"), radius="auto")
    elif chart.stable_range and figure.width > 640:
        figure.draw_text(12, figure.height - 13, tr("Green: radii that give similar clusters"), color=muted_color)
    _add_radius_drag_regions(chart, figure, box, float(y_max))


def _add_radius_drag_regions(chart: KDistanceChart, figure: ChartFigure, box: Box, y_max: float) -> None:
    """Add a draggable hit region for each radius above the minimum distance. Smaller radii give no cluster."""
    for top in range(0, int(box.height), _DRAG_REGION_HEIGHT):
        radius = float(f"{y_max * (1 - (top + _DRAG_REGION_HEIGHT / 2) / (box.height + 1)):.3g}")
        if core_fraction := np.searchsorted(chart.distances, radius, "left") / len(chart.distances):
            tooltip = tr(
                "Radius {radius}: {percentage} are core rows",
                radius=format_display_number(radius),
                percentage=f"{core_fraction:.0%}",
            )
            figure.add_hit_region(
                Box(box.left, box.top + top, box.width, _DRAG_REGION_HEIGHT), tooltip, draggable=True, radius=radius
            )
