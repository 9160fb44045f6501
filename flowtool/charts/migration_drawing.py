"""Drawing of the migration chart: bands from the earlier segments to the later ones, beside the from-to table."""

from typing import NamedTuple

import numpy as np
from matplotlib.patches import Polygon

from flowtool.charts.migration import MigrationChart
from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width
from flowtool.charts.selection.predicates import LabelPredicate
from flowtool.charts.style import NO_GROUP_COLOR, blend_colors, get_label_color
from flowtool.data import format_percent
from flowtool.evaluation.migration import MOVE
from flowtool.language import format_number, tr
from flowtool.utils.typing import FloatArray

_BAR_WIDTH, _BAR_GAP, _HEADER_HEIGHT = 12, 16, 22
_MAX_LABEL_WIDTH = 130
_MIN_CELL_WIDTH, _MAX_CELL_WIDTH, _MAX_CELL_HEIGHT = 44, 84, 48
_MIN_DIAGRAM_WIDTH = 340
_MIN_HIT_HEIGHT = 5


class _Move(NamedTuple):
    before: int
    after: int
    size: int
    color: str
    tooltip: str
    predicate: LabelPredicate
    is_selected: bool


def draw_migration(chart: MigrationChart, figure: ChartFigure) -> None:
    migration = chart.migration
    top = figure.draw_paragraph(migration.format_summary())
    hint = tr("Click a band or a cell to select its rows.") if figure.interactive else ""
    top = figure.draw_paragraph(f"{chart.describe_percentages()} {hint}", top, muted=True) + 6
    if not len(chart.table):
        return
    moves, height = _list_moves(chart), max(60, figure.height - top - 10)
    names = (name[:40] for name in (*migration.before_names, *migration.after_names))
    label_width = min(_MAX_LABEL_WIDTH, measure_max_text_width(names) + 14)
    column_count = len(migration.counts)
    cell_width = min(_MAX_CELL_WIDTH, (figure.width - 48 - label_width - _MIN_DIAGRAM_WIDTH) / column_count)
    table_width = label_width + cell_width * column_count if cell_width >= _MIN_CELL_WIDTH else -24
    _draw_diagram(chart, figure, moves, Box(12, top, figure.width - 48 - table_width, height), label_width)
    if table_width > 0:
        _draw_table(chart, figure, moves, Box(figure.width - 12 - table_width, top, table_width, height), label_width)


def _get_color(chart: MigrationChart, index: int) -> str:
    segments = chart.migration.segments
    return get_label_color(segments, index) if index < len(segments) else NO_GROUP_COLOR


def _list_moves(chart: MigrationChart) -> list[_Move]:
    migration, column = chart.migration, chart.table.schema[MOVE]
    selected_codes = np.unique(chart.table.cells(MOVE)[chart.highlight.to_mask(chart.table)]) if chart.highlight else ()
    moves = []
    for code, (before, after) in enumerate(np.argwhere(migration.counts).tolist()):
        size, percent = int(migration.counts[before, after]), format_percent(migration.fractions[before, after])
        tooltip = (
            f"{migration.before_names[before]} → {migration.after_names[after]}: {format_number(size)} ({percent})"
        )
        predicate = LabelPredicate.from_codes(column, [code])
        moves.append(_Move(before, after, size, _get_color(chart, before), tooltip, predicate, code in selected_codes))
    return moves


def _draw_diagram(chart: MigrationChart, figure: ChartFigure, moves: list[_Move], box: Box, label_width: float) -> None:
    migration, counts = chart.migration, chart.migration.counts
    label_width = max(44, min(label_width, box.width / 4))
    left, right = box.left + label_width + _BAR_WIDTH, box.left + box.width - label_width - _BAR_WIDTH
    gap = min(_BAR_GAP, 0.5 * (box.height - _HEADER_HEIGHT) / len(counts))
    scale = (box.height - _HEADER_HEIGHT - gap * len(counts)) / counts.sum()
    bar_tops = []
    for title, names, sizes, x, text_x, alignment in (
        (tr("Before"), migration.before_names, counts.sum(axis=1), left - _BAR_WIDTH, left - _BAR_WIDTH - 5, "right"),
        (tr("After"), migration.after_names, counts.sum(axis=0), right, right + _BAR_WIDTH + 5, "left"),
    ):
        figure.draw_text(x + _BAR_WIDTH / 2, box.top + 8, title, ha="center", color=figure.style.muted_text)
        extents = sizes * scale + gap * (sizes > 0)
        bar_tops.append(box.top + _HEADER_HEIGHT + extents.cumsum() - extents)
        for index in np.flatnonzero(sizes).tolist():
            bar = Box(x, bar_tops[-1][index], _BAR_WIDTH, max(1, sizes[index] * scale))
            figure.queue_box_fill(bar, _get_color(chart, index))
            figure.add_hit_region(bar, f"{names[index]}: {format_number(sizes[index])}")
            y, has_size = bar.top + bar.height / 2, bar.height + gap >= 32
            figure.draw_text(text_x, y - 7 * has_size, elide_text(names[index], label_width - 5), ha=alignment)
            if has_size:
                figure.draw_text(
                    text_x, y + 8, format_number(sizes[index]), ha=alignment, color=figure.style.muted_text, size=8
                )
    progress = np.linspace(0, 1, 41)
    xs, easing = left + (right - left) * progress, progress**2 * (3 - 2 * progress)
    starts = bar_tops[0][:, None] + scale * (counts.cumsum(axis=1) - counts)
    ends = bar_tops[1] + scale * (counts.cumsum(axis=0) - counts)
    has_selection = any(move.is_selected for move in moves)
    # Thin bands come first, so that a click finds one where it crosses a thick one.
    for move in sorted(moves, key=lambda move: move.size):
        start, end = starts[move.before, move.after], ends[move.before, move.after]
        opacity = 0.85 if move.is_selected else 0.15 if has_selection else 0.45
        _draw_band(figure, move, xs, start + (end - start) * easing, max(0.8, move.size * scale), opacity)


def _draw_band(
    figure: ChartFigure, move: _Move, xs: FloatArray, tops: FloatArray, height: float, opacity: float
) -> None:
    outline = np.column_stack([np.append(xs, xs[::-1]), np.append(tops, tops[::-1] + height)])
    figure.mpl_figure.add_artist(Polygon(outline, fc=move.color, lw=0, alpha=opacity, transform=figure.pixel_transform))
    hit_height = max(height, _MIN_HIT_HEIGHT)
    figure.add_hit_region(
        Box(xs[0], tops[0] + (height - hit_height) / 2, xs[-1] - xs[0], hit_height),
        move.tooltip,
        predicate=move.predicate,
        vertical_offsets=tuple((tops - tops[0]).tolist()),
    )


def _draw_table(chart: MigrationChart, figure: ChartFigure, moves: list[_Move], box: Box, label_width: float) -> None:
    migration, style = chart.migration, figure.style
    width = (box.width - label_width) / len(migration.counts)
    height = min(_MAX_CELL_HEIGHT, (box.height - _HEADER_HEIGHT) / len(migration.counts))
    left, top = box.left + label_width, box.top + _HEADER_HEIGHT
    for index, (before, after) in enumerate(zip(migration.before_names, migration.after_names, strict=True)):
        figure.draw_text(left - 6, top + (index + 0.5) * height, elide_text(before, label_width - 6), ha="right")
        figure.draw_text(
            left + (index + 0.5) * width, box.top + 8, elide_text(after, width - 4, 0.9), ha="center", size=8
        )
    for row, column in np.argwhere(migration.counts == 0).tolist():
        cell = Box(left + column * width, top + row * height, width - 2, height - 2)
        figure.queue_box_fill(cell, blend_colors(style.grid, style.background, 0.5))
    for move in moves:
        cell = Box(left + move.after * width, top + move.before * height, width - 2, height - 2)
        fraction = migration.fractions[move.before, move.after]
        figure.queue_box_fill(cell, blend_colors(move.color, style.background, 0.12 + 0.46 * fraction))
        x, y, has_percent = cell.left + cell.width / 2, cell.top + cell.height / 2, cell.height >= 28
        figure.draw_text(x, y - 6 * has_percent, format_number(move.size), ha="center", weight="bold", size=8)
        if has_percent:
            figure.draw_text(x, y + 8, format_percent(fraction), ha="center", size=8)
        if move.is_selected:
            xs, ys = (cell.left + 1, cell.left + cell.width - 1), (cell.top + 1, cell.top + cell.height - 1)
            outline = [xs[i] for i in (0, 1, 1, 0, 0)], [ys[i] for i in (0, 0, 1, 1, 0)]
            figure.draw_line(*outline, color=style.text, lw=1.8, zorder=3)
        figure.add_hit_region(cell, move.tooltip, predicate=move.predicate)
