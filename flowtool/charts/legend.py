"""A chart's legend: the choice of its color column, its layout and its drawing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flowtool.charts.coordinates import resolve_column
from flowtool.charts.style import blend_colors, get_group_marker, get_label_color, get_label_style_index
from flowtool.data import CLUSTER_COLUMN, Column, ColumnType, Table
from flowtool.language import tr
from flowtool.utils.formatting import escape_control_characters
lazy from flowtool.charts.rendering.figure import Box, ChartFigure, truncate_and_escape_mathtext
lazy from flowtool.charts.selection.predicates import Highlight, LabelPredicate

MAX_LABEL_LENGTH = 28
LEGEND_LINE_HEIGHT = 19


def resolve_color_column(table: Table, name: str | None) -> Column | None:
    """Return the nominal column `name`. If `name` is None, return the cluster column, or None if there is none."""
    if name is None and table.schema.has_column(CLUSTER_COLUMN, ColumnType.NOMINAL):
        name = CLUSTER_COLUMN
    return None if name is None else resolve_column(table, name, ColumnType.NOMINAL)


def count_group_sizes(codes: NDArray[np.int32]) -> dict[int, int]:
    """Return the row count of each code that occurs, in code order, with missing values (-1) last."""
    missing_count, *sizes = np.bincount(codes + 1, minlength=1).tolist()
    return {code: size for code, size in (*enumerate(sizes), (-1, missing_count)) if size}


def layout_legend(labels: Sequence[str], width: float) -> list[tuple[int, int, int]]:
    """Return the left, top and width of each legend entry, wrapped into lines of `width` pixels.

    Text widths are estimated, because measuring them requires matplotlib.
    """
    entries, x, y = [], 0, 0
    for label in labels:
        entry_width = 30 + sum(9 if character.isupper() else 7 for character in label[:MAX_LABEL_LENGTH])
        if x and x + entry_width > width:
            x, y = 0, y + LEGEND_LINE_HEIGHT
        entries.append((x, y, entry_width))
        x += entry_width
    return entries


def compute_legend_height(labels: Sequence[str], width: float) -> int:
    return max((top + LEGEND_LINE_HEIGHT for _, top, _ in layout_legend(labels, width)), default=0)


def draw_legend_entry(
    figure: ChartFigure, box: Box, column: Column, code: int, text: str, highlight: Highlight | None
) -> None:
    """Draw the legend entry for `code`. `text` must already be escaped with `truncate_and_escape_mathtext`."""
    style, center_y = figure.style, box.top + box.height / 2
    predicates = [
        predicate for predicate in (highlight.predicates if highlight else ()) if isinstance(predicate, LabelPredicate)
    ]
    if any(predicate.column == column.name and code in predicate.resolve_codes(column, []) for predicate in predicates):
        figure.queue_box_fill(box, blend_colors(get_label_color(column.labels, code), style.background, 0.22))
    marker, color = get_group_marker(get_label_style_index(column.labels, code)), get_label_color(column.labels, code)
    figure.draw_line([box.left + 9], [center_y], marker=marker, color=color, ms=7, mew=0)
    figure.draw_text(box.left + 20, center_y, text)
    if code >= 0:
        hint = tr("Click to select its rows, with Ctrl to add them.")
        figure.add_hit_region(
            box,
            f"{escape_control_characters(column.labels[code][:200])}\n{hint}",
            predicate=LabelPredicate.from_codes(column, [code]),
        )


def draw_wrapped_legend(
    figure: ChartFigure, area: Box, column: Column, max_entries: int, highlight: Highlight | None
) -> None:
    """Draw the first `max_entries` labels of `column` from left to right, wrapped to the width of `area`."""
    labels = column.labels[:max_entries]
    for code, (label, (x, y, entry_width)) in enumerate(zip(labels, layout_legend(labels, area.width), strict=True)):
        box = Box(area.left + x, area.top + y, entry_width - 4, LEGEND_LINE_HEIGHT)
        draw_legend_entry(figure, box, column, code, truncate_and_escape_mathtext(label, MAX_LABEL_LENGTH), highlight)
