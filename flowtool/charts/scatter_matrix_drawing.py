"""Drawing of the scatter matrix. Each diagonal cell shows a column's name and its histogram by color."""

from functools import partial

import numpy as np

from flowtool.charts.coordinates import Viewport, apply_nominal_jitter, compute_axis_limits, to_coordinates
from flowtool.charts.legend import draw_wrapped_legend
from flowtool.charts.points.artist import PointsArtist
from flowtool.charts.points.marker_style import compute_row_marker_style_keys
from flowtool.charts.rendering.figure import Box, ChartFigure, PlotArea, elide_text
from flowtool.charts.rendering.ticks import compute_ticks
from flowtool.charts.scatter_drawing import draw_grid, draw_tick_labels
from flowtool.charts.scatter_matrix import MAX_LEGEND_ENTRIES, ScatterMatrix
from flowtool.charts.selection.predicates import LassoPredicate
from flowtool.charts.style import get_label_color
from flowtool.charts.table_preview_cache import format_sample_note
from flowtool.data import Column, ColumnType
from flowtool.language import tr
from flowtool.utils.formatting import escape_control_characters
from flowtool.utils.typing import FloatArray

_LEFT_MARGIN = 78
_CELL_SPACING = 6
_BIN_COUNT = 16


def draw_scatter_matrix(chart: ScatterMatrix, figure: ChartFigure) -> None:
    table, columns, top = chart.table, chart.columns, chart.get_grid_top(figure.width)
    if chart.color:
        draw_wrapped_legend(
            figure,
            Box(12, 7, chart.get_legend_width(figure.width), 0),
            chart.color,
            MAX_LEGEND_ENTRIES,
            chart.highlight,
        )
    note = format_sample_note(table) if len(table) else tr("The table has no rows.")
    figure.draw_text(12, top - 11, note, size=8, color=figure.style.muted_text)
    width = max(20 + _CELL_SPACING, (figure.width - _LEFT_MARGIN - 8) / len(columns))
    height = max(20 + _CELL_SPACING, (figure.height - top - 20) / len(columns))
    coordinates = [to_coordinates(table, column) for column in columns]
    axis_limits = [
        compute_axis_limits(column, values[np.isfinite(values)])
        for column, values in zip(columns, coordinates, strict=True)
    ]
    xs, ys = (
        [
            apply_nominal_jitter(values, table, column, chart.jitter, vertical)
            for column, values in zip(columns, coordinates, strict=True)
        ]
        for vertical in (False, True)
    )
    x_ticks = [
        compute_ticks(column, *bounds, width - _CELL_SPACING, False)
        for column, bounds in zip(columns, axis_limits, strict=True)
    ]
    style_keys = compute_row_marker_style_keys(table, chart.color, chart.highlight)
    for i, y in enumerate(columns):
        y_ticks = compute_ticks(y, *axis_limits[i], height - _CELL_SPACING, True, max_label_length=9)
        for j, x in enumerate(columns):
            box = Box(
                round(_LEFT_MARGIN + j * width),
                round(top + i * height),
                int(width - _CELL_SPACING),
                int(height - _CELL_SPACING),
            )
            area = PlotArea(
                box,
                Viewport(*axis_limits[j], *axis_limits[i]),
                partial(LassoPredicate.from_columns, x, y, chart.jitter),
            )
            draw_tick_labels(figure, area, x_ticks[j] * (i == len(columns) - 1), y_ticks * (j == 0), font_size=8)
            if i == j:
                draw_grid(figure, area, [], [])
                _draw_diagonal_histogram(chart, figure, area, x, coordinates[j])
                continue
            draw_grid(figure, area, x_ticks[j], y_ticks)
            figure.mpl_figure.add_artist(PointsArtist(figure, box, area.viewport, xs[j], ys[i], style_keys))
            names = {"y": escape_control_characters(y.name[:60]), "x": escape_control_characters(x.name[:60])}
            figure.register_lasso_plot_area(
                area, tr("{y} by {x}\nDrag a lasso to select rows, with Ctrl to add them.", **names)
            )


def _draw_diagonal_histogram(
    chart: ScatterMatrix, figure: ChartFigure, area: PlotArea, column: Column, coordinates: FloatArray
) -> None:
    box, (low, high, _, _), color_column = area.box, area.viewport, chart.color
    figure.draw_text(box.left + 6, box.top + 11, elide_text(column.name, box.width - 12, 1.15), weight="bold")
    figure.add_hit_region(box, escape_control_characters(column.name[:200]))
    is_visible = (low <= coordinates) & (coordinates <= high)
    group_column = color_column if color_column and len(color_column.labels) <= MAX_LEGEND_ENTRIES else None
    codes = (
        chart.table.cells(group_column.name)[is_visible] + 1
        if group_column
        else np.ones(np.count_nonzero(is_visible), np.intp)
    )
    has_bar_per_label = column.type == ColumnType.NOMINAL and len(column.labels) <= 2 * _BIN_COUNT
    bar_count, start, end = (
        (len(column.labels), -0.5, len(column.labels) - 0.5) if has_bar_per_label else (_BIN_COUNT, low, high)
    )
    if not is_visible.any():
        return
    bar_indices = np.minimum(
        ((coordinates[is_visible] - start) / (end - start) * bar_count).astype(np.intp), bar_count - 1
    )
    group_count = len(group_column.labels) + 1 if group_column else 2
    counts = np.bincount(bar_indices * group_count + codes, minlength=bar_count * group_count).reshape(
        bar_count, group_count
    )
    left, right = (area.to_pixels(edge, area.viewport.top)[0] for edge in (start, end))
    bar_step, pixels_per_row = (right - left) / bar_count, max(1, box.height - 26) / counts.sum(axis=1).max()
    spacing = bar_step * 0.3 if has_bar_per_label else float(bar_step > 3)
    for bar, group_counts in enumerate(counts.tolist()):
        y = box.top + box.height
        for group, count in enumerate(group_counts):
            if count:
                y -= count * pixels_per_row
                color = get_label_color(group_column.labels if group_column else (), group - 1)
                figure.queue_box_fill(
                    Box(left + bar * bar_step + spacing / 2, y, bar_step - spacing, count * pixels_per_row), color
                )
