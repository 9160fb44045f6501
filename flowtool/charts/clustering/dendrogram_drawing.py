"""Drawing of the top of a merge tree, with a draggable cut line."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from flowtool.charts.clustering.dendrogram import Dendrogram, DendrogramLayout
from flowtool.charts.rendering.figure import (
    Box,
    ChartFigure,
    draw_threshold_line,
    measure_max_text_width,
    set_numeric_ticks,
    truncate_and_escape_mathtext,
)
from flowtool.charts.style import get_group_color
from flowtool.language import format_number, tr
from flowtool.utils.formatting import escape_control_characters, format_count, format_display_number

_MIN_LEAF_WIDTH = 5
_MIN_LABELED_LEAF_WIDTH = 13
_LEFT_MARGIN = 64


def draw_dendrogram(chart: Dendrogram, figure: ChartFigure) -> None:
    width, row_count = figure.width - _LEFT_MARGIN - 16, len(chart.tree.rows)
    layout = chart.compute_layout(max(2, width // _MIN_LEAF_WIDTH))
    leaf_count = len(layout.leaf_starts)
    sentences = [
        tr("{clusters}. Drag the dashed line up or down to cut elsewhere.", clusters=format_count(chart.k, "cluster"))
    ]
    if not figure.interactive:
        sentences = [f"{format_count(chart.k, 'cluster')}."]
    if leaf_count < row_count:
        sentences.append(
            tr("The {rows} are grouped into {leaves} leaves.", rows=format_count(row_count, "row"), leaves=leaf_count)
        )
    top = figure.draw_paragraph(" ".join(sentences)) + 10
    has_leaf_labels = chart.row_names and leaf_count == row_count and width / leaf_count >= _MIN_LABELED_LEAF_WIDTH
    leaf_labels = (
        [truncate_and_escape_mathtext(chart.row_names[row], 12) for row in chart.tree.order] if has_leaf_labels else []
    )
    is_rotated = measure_max_text_width(leaf_labels) + 4 > width / leaf_count
    label_height = 0 if not leaf_labels else measure_max_text_width(leaf_labels) + 6 if is_rotated else 18
    axes = figure.add_axes(
        _LEFT_MARGIN, top, width, figure.height - top - label_height - 34 - 22 * (chart.fitted_k is not None)
    )
    box, y_max = figure.plot_boxes[-1], 1.1 * (float(chart.tree.heights.max(initial=0)) or 1)
    axes.set(xlim=(-0.5, leaf_count - 0.5), ylim=(0, y_max), xticks=[])
    set_numeric_ticks(axes.yaxis, int(box.height / 40))
    axis_title = tr("Scaled distance") if chart.units_note else tr("Distance")
    figure.draw_text(12, top + box.height / 2, axis_title, rotation=90, ha="center", color=figure.style.muted_text)
    _draw_links(layout, axes, figure)
    low, high = chart.get_cut_height_range(chart.k)
    draw_threshold_line(figure, axes, (low + min(high, y_max)) / 2, f"K = {chart.k}")
    for leaf, label in enumerate(leaf_labels):
        x, y = box.left + (leaf + 0.5) * box.width / leaf_count, box.top + box.height + 4
        figure.draw_text(
            x, y, label, size=8, ha="center", va="top", rotation=90 * is_rotated, color=figure.style.muted_text
        )
    _draw_cluster_bars_under_leaves(chart, layout, figure, box._replace(top=box.top + box.height + label_height + 4))
    _add_cut_drag_regions(chart, figure, box, y_max)
    if chart.fitted_k is not None:
        text = tr("Back to the model's own cut (K = {k})", k=chart.fitted_k)
        figure.draw_button(_LEFT_MARGIN + 4, figure.height - 13, text, k="auto")


def _draw_links(layout: DendrogramLayout, axes: Axes, figure: ChartFigure) -> None:
    colors = [figure.style.muted_text if cluster < 0 else get_group_color(cluster) for cluster in layout.link_clusters]
    line_width = 1.6 if len(layout.leaf_starts) < 80 else 1.1
    axes.add_collection(LineCollection(list(layout.links), colors=colors, lw=line_width, zorder=2), autolim=False)


def _draw_cluster_bars_under_leaves(chart: Dendrogram, layout: DendrogramLayout, figure: ChartFigure, box: Box) -> None:
    """Draw a bar under the leaves of each cluster, with as much of its name and size as fits."""
    leaf_count = len(layout.leaf_starts)
    if chart.k > leaf_count:
        return
    first_leaves = np.flatnonzero(np.diff(layout.leaf_clusters, prepend=-1))
    leaf_counts = np.diff(first_leaves, append=leaf_count)
    sizes = np.add.reduceat(layout.leaf_sizes, first_leaves)
    bars = []
    for first_leaf, cluster_leaf_count, size in zip(
        first_leaves.tolist(), leaf_counts.tolist(), sizes.tolist(), strict=True
    ):
        name = chart.cluster_names[layout.leaf_clusters[first_leaf]]
        left, width = box.left + first_leaf * box.width / leaf_count, cluster_leaf_count * box.width / leaf_count
        y = 1 - (box.top + 3) / figure.height
        bars.append([((left + 0.7) / figure.width, y), ((left + width - 0.7) / figure.width, y)])
        texts = (
            (f"{truncate_and_escape_mathtext(name)} ({format_number(size)})", format_number(size)) if width > 12 else ()
        )
        if text := next((text for text in texts if measure_max_text_width([text]) + 6 < width), ""):
            figure.draw_text(left + width / 2, box.top + 17, text, ha="center")
        figure.add_hit_region(
            Box(left, box.top, width, 26), f"{escape_control_characters(name)}: {format_count(size, 'row')}"
        )
    colors = [get_group_color(cluster) for cluster in layout.leaf_clusters[first_leaves]]
    figure.mpl_figure.add_artist(LineCollection(bars, colors=colors, lw=4.5, transform=figure.mpl_figure.transFigure))


def _add_cut_drag_regions(chart: Dendrogram, figure: ChartFigure, box: Box, y_max: float) -> None:
    """Add a draggable hit region for each K that a row of pixels maps to, down to the lowest drawn merge."""
    pixel_count, tree = int(box.height), chart.tree
    cut_heights = y_max * (1 - (np.arange(pixel_count) + 0.5) / pixel_count)
    max_k = min(tree.max_cluster_count, int(box.width) // _MIN_LEAF_WIDTH)
    k_values = np.minimum(len(tree.rows) - np.searchsorted(tree.heights, cut_heights, "right"), max_k)
    tops = np.flatnonzero(np.diff(k_values, prepend=0))
    for top, height in zip(tops.tolist(), np.diff(tops, append=pixel_count).tolist(), strict=True):
        k = int(k_values[top])
        tooltip = tr(
            "K = {k}, from a distance of {height}\nSizes: {sizes}",
            k=k,
            height=format_display_number(chart.get_cut_height_range(k)[0]),
            sizes=chart.format_cluster_sizes(k),
        )
        figure.add_hit_region(Box(box.left, box.top + top, box.width, height), tooltip, draggable=True, k=k)
