"""Drawing of one K-Means step: its table on the left, and the rows and centroid trajectories on the right."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from flowtool.charts.clustering.kmeans_iterations import KMeansStepsChart, StepDescription
from flowtool.charts.rendering.figure import Box, ChartFigure, measure_max_text_width, truncate_and_escape_mathtext
from flowtool.charts.scatter_drawing import get_centroid_marker_properties, set_axis_title_and_ticks
from flowtool.charts.style import ChartStyle, get_group_color, get_group_marker
from flowtool.data import ColumnType
from flowtool.language import format_number, tr, tr_plural
from flowtool.model import IterationHistory
from flowtool.utils.typing import FloatArray, LabelArray

_LINE_HEIGHT = 19
_COLUMN_SPACING = 16
_MIN_TABLE_HEIGHT = 105


def draw_kmeans_step(chart: KMeansStepsChart, figure: ChartFigure) -> None:
    description, history, half_width = chart.describe_step(chart.step), chart.history, figure.width * 0.5
    figure.draw_text(12, 15, description.title, weight="bold", size=10)
    top = figure.draw_paragraph(description.explanation, 26, half_width - 20)
    top = _draw_example_formulas(chart, description, figure, top, half_width - 8)
    _draw_step_table(chart, description, figure, top + 16, half_width - 8)

    x_column, y_column = (history.encoder.columns[j] for j in history.axis_columns)
    left = half_width + 30 + max(40, measure_max_text_width(map(truncate_and_escape_mathtext, y_column.labels[:200])))
    axes = figure.add_axes(left, 12, figure.width - left - 16, figure.height - 56)
    points = history.values[:, history.axis_columns]
    for axis, column in enumerate((x_column, y_column)):
        if column.type == ColumnType.NOMINAL:
            points[:, axis] += np.random.default_rng(axis).uniform(-0.25, 0.25, len(points))
    axes.update_datalim(
        np.concatenate(
            [points, *(iteration.old_centroids[:, history.axis_columns] for iteration in history.iterations)]
        )
    )
    axes.margins(0.12)
    axes.autoscale_view()
    axes.set_autoscale_on(False)
    set_axis_title_and_ticks(
        axes.xaxis, x_column, axes.get_xlim(), figure.plot_boxes[-1].width, figure.style, vertical=False
    )
    set_axis_title_and_ticks(
        axes.yaxis, y_column, axes.get_ylim(), figure.plot_boxes[-1].height, figure.style, vertical=True
    )
    _draw_points_and_centroid_paths(history, description, axes, points, figure.style)
    if len(points) < history.row_count:
        note = tr(
            "{count} of {total} rows plotted", count=format_number(len(points)), total=format_number(history.row_count)
        )
        figure.draw_text(figure.width - 8, figure.height - 9, note, ha="right", size=8, color=figure.style.muted_text)


def _draw_example_formulas(
    chart: KMeansStepsChart, description: StepDescription, figure: ChartFigure, top: float, right: float
) -> float:
    """Draw the calculation of one row's distances, with as many terms as fit. Return the y of its bottom edge."""
    line_count = max(1, int(figure.height - top - _MIN_TABLE_HEIGHT) // _LINE_HEIGHT)
    for row in chart.select_example_rows(description)[:1]:
        for max_terms in range(6, 0, -1):
            formulas = chart.format_distance_formulas(description, row, max_terms)[: min(line_count, 3)]
            lines = [truncate_and_escape_mathtext(formula, 200) for formula in formulas]
            if measure_max_text_width(lines) < right - 12:
                break
        for line in lines:
            figure.draw_text(12, top + 11, line)
            top += _LINE_HEIGHT
    return top


def _draw_step_table(
    chart: KMeansStepsChart, description: StepDescription, figure: ChartFigure, top: float, right: float
) -> None:
    """Draw as many rows and columns as fit. The chart's text form contains all of them."""
    max_lines = max(2, int((figure.height - top + 6) // _LINE_HEIGHT))
    is_truncated = len(description.table) > max_lines or description.omitted_row_count
    rows = description.table[: max_lines - 1] if is_truncated else description.table
    x, style = 28.0, figure.style
    for line, cluster in enumerate(description.row_clusters[: len(rows) - 1], 1):
        figure.draw_text(12, top + line * _LINE_HEIGHT, "●", color=get_group_color(cluster))
        if description.stage == "distances":
            tooltip = "\n".join(chart.format_distance_formulas(description, line - 1)[:12])
            figure.add_hit_region(Box(0, top + (line - 0.5) * _LINE_HEIGHT, right, _LINE_HEIGHT), tooltip)
    for j, column in enumerate(zip(*rows, strict=True)):
        is_member_list = description.stage == "assignment" and j == 2
        cells = [
            truncate_and_escape_mathtext(cell, max(8, int((right - x) / 7)) if is_member_list else 16)
            for cell in column
        ]
        width = measure_max_text_width(cells)
        if x + width > right and not is_member_list:
            figure.draw_text(x - _COLUMN_SPACING / 2, top, "…", color=style.muted_text)
            break
        for line, cell in enumerate(cells):
            is_nearest = description.stage == "distances" and line > 0 and j == description.row_clusters[line - 1] + 1
            properties = {
                "color": style.text if line else style.muted_text,
                "weight": "bold" if is_nearest else "normal",
            }
            is_left_aligned = j == 0 or is_member_list
            figure.draw_text(
                x if is_left_aligned else x + width,
                top + line * _LINE_HEIGHT,
                cell,
                ha="left" if is_left_aligned else "right",
                **properties,
            )
        x += width + _COLUMN_SPACING
    if is_truncated:
        omitted_text = tr_plural(
            "… and {count:,} more row",
            "… and {count:,} more rows",
            len(description.table) - len(rows) + description.omitted_row_count,
        )
        figure.draw_text(28, top + len(rows) * _LINE_HEIGHT, omitted_text, color=style.muted_text)


def _draw_points_and_centroid_paths(
    history: IterationHistory, description: StepDescription, axes: Axes, points: FloatArray, style: ChartStyle
) -> None:
    update_count = (
        description.iteration_number if description.stage == "update" else max(0, description.iteration_number - 1)
    )
    trajectories = [[centroid] for centroid in history.iterations[0].old_centroids[:, history.axis_columns]]
    for iteration in history.iterations[:update_count]:
        trajectories = [
            [*trajectories[index], new_position]
            for index, new_position in zip(
                iteration.nonempty_clusters, iteration.new_centroids[:, history.axis_columns], strict=True
            )
        ]
    labels = _get_row_clusters_at_step(history, description)
    marker_size = float(np.interp(len(points), [20, 300, 2000], [8, 4.5, 3]))
    for cluster in np.unique(labels).tolist():
        x, y = points[labels == cluster].T
        axes.plot(
            x,
            y,
            get_group_marker(cluster),
            color=get_group_color(cluster),
            ms=marker_size,
            mew=0,
            alpha=0.8 if marker_size > 6 else 0.5,
        )
    if len(history.row_names) == history.row_count:
        for name, (x, y) in zip(history.row_names, points, strict=True):
            unit = "offset points"  # not translated
            axes.annotate(
                truncate_and_escape_mathtext(name, 12), (x, y), (6, 6), textcoords=unit, size=9, color=style.text
            )
        for cluster, trajectory in enumerate(trajectories):
            linked_points = (
                points
                if description.stage == "distances"
                else points[labels == cluster]
                if description.stage == "assignment"
                else []
            )
            lines = LineCollection(
                [[point, trajectory[-1]] for point in linked_points], color=get_group_color(cluster), lw=1, ls=":"
            )
            axes.add_collection(lines, autolim=False)
    for cluster, trajectory in enumerate(trajectories):
        x, y = np.array(trajectory).T
        axes.plot(x, y, "x-", color=get_group_color(cluster), lw=1.6, ms=6, zorder=3)
        axes.plot(x[-1], y[-1], zorder=4, **get_centroid_marker_properties(get_group_color(cluster), style))


def _get_row_clusters_at_step(history: IterationHistory, description: StepDescription) -> LabelArray:
    """Return the cluster that colors each row: its latest assignment, under the current cluster numbering."""
    if description.stage == "assignment":
        return history.iterations[description.iteration_number - 1].labels
    iteration_index = description.iteration_number - (1 if description.stage == "update" else 2)
    if iteration_index < 0:
        return np.full(len(history.values), -1, np.int32)
    iteration = history.iterations[iteration_index]
    new_indices = np.full(len(iteration.old_centroids), -1, np.int32)
    new_indices[iteration.nonempty_clusters] = np.arange(len(iteration.nonempty_clusters))
    return new_indices[iteration.labels]
