"""Drawing of a silhouette plot."""

import numpy as np
from matplotlib.collections import PolyCollection

from flowtool.charts.clustering.silhouette import SilhouetteChart
from flowtool.charts.rendering.figure import (
    Box,
    ChartFigure,
    measure_max_text_width,
    set_numeric_ticks,
    truncate_and_escape_mathtext,
)
from flowtool.charts.selection.predicates import LabelPredicate
from flowtool.charts.style import get_group_color
from flowtool.language import format_number, tr
from flowtool.utils.formatting import escape_control_characters, format_display_number

_LABEL_HEIGHT = 15  # pixels
_SAMPLES_PER_PIXEL = 3


def draw_silhouettes(chart: SilhouetteChart, figure: ChartFigure) -> None:
    style, clusters = figure.style, chart.clusters
    top = figure.draw_paragraph(chart.interpretation) + 8
    names = [
        f"{truncate_and_escape_mathtext(cluster.name)} ({format_display_number(cluster.size)})" for cluster in clusters
    ]
    left = 24 + measure_max_text_width(names[:200])
    axes = figure.add_axes(left, top, figure.width - left - 56, figure.height - top - 44)
    box = figure.plot_boxes[-1]
    x_min = min(-0.1, *(float(cluster.values[-1]) - 0.03 for cluster in clusters))
    axes.set(xlim=(x_min, 1), ylim=(box.height, 0), yticks=[])
    set_numeric_ticks(axes.xaxis, int(box.width / 70))
    title = tr("Each row's silhouette. Below 0, it is nearer to another cluster.")
    axes.set_xlabel(title, color=style.muted_text, size=9)

    # A band's thickness is proportional to the cluster size, and the spacing reserves the height of its label.
    spacing = min(_LABEL_HEIGHT, 0.6 * box.height / len(clusters))
    pixels_per_row = (box.height - spacing * len(clusters)) / sum(cluster.size for cluster in clusters)
    y, next_label_y, polygons = 0.0, 0.0, []
    for cluster, name in zip(clusters, names, strict=True):
        height = spacing + cluster.size * pixels_per_row
        thickness = height - min(spacing / 2, 5)
        edges = np.linspace(0, 1, 2 + int(thickness * _SAMPLES_PER_PIXEL))
        values = cluster.values[np.searchsorted(cluster.cumulative_fractions, (edges[:-1] + edges[1:]) / 2)]
        ys = y + (height - thickness) / 2 + edges.repeat(2) * thickness
        polygons.append(np.column_stack([np.concatenate([[0], values.repeat(2), [0]]), ys]))
        if (center_y := box.top + y + height / 2) >= next_label_y:
            figure.draw_text(left - 8, center_y, name, ha="right")
            figure.draw_text(left + box.width + 8, center_y, format_number(cluster.mean, ".2f"))
            next_label_y = center_y + _LABEL_HEIGHT - 2
        statistics = tr(
            "Silhouette {mean}\n{percentage} nearer to another cluster",
            mean=format_number(cluster.mean, ".3f"),
            percentage=f"{cluster.negative_fraction:.0%}",
        )
        tooltip = f"{escape_control_characters(cluster.name)}\n{statistics}"
        figure.add_hit_region(
            Box(0, box.top + y, figure.width, height),
            tooltip,
            predicate=LabelPredicate.from_codes(chart.column, [cluster.code]) if chart.column else None,
        )
        y += height
    axes.add_collection(
        PolyCollection(polygons, facecolors=[get_group_color(cluster.code) for cluster in clusters], lw=0)
    )
    axes.axvline(0, color=style.muted_text, lw=0.8)
    axes.axvline(chart.mean, color=style.text, lw=1, ls="--")
