"""Drawing of the score table, with the contingency tables below it."""

import numpy as np

from flowtool.charts.clustering.comparison import (
    SCORE_ROW_HEIGHT,
    TABLE_HEADER_HEIGHT,
    TABLE_ROW_HEIGHT,
    ComparisonChart,
)
from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width
from flowtool.charts.style import SERIES_COLOR, blend_colors, get_group_color
from flowtool.data import NOISE_LABEL
from flowtool.evaluation import ClusteringScores, PairwiseAgreement
from flowtool.language import format_number, tr
from flowtool.utils.formatting import format_count, format_display_number

_BEST_COLOR = get_group_color(2)
_MAX_BAR_SECTIONS = 60


def draw_comparison(chart: ComparisonChart, figure: ChartFigure) -> None:
    top = _draw_score_table(chart, figure, figure.draw_paragraph(str(chart.comparison), 6) + 8) + 8
    tables_per_row, width, height = chart.compute_contingency_grid_layout(figure.width)
    for index, pair in enumerate(chart.contingency_table_pairs):
        box = Box(12 + index % tables_per_row * width, top + index // tables_per_row * height, width - 24, height)
        _draw_contingency_table(pair, chart.format_pair_caption(pair), figure, box)
    bottom = top + height * -(-len(chart.contingency_table_pairs) // tables_per_row)
    figure.draw_paragraph(chart.comparison.method_note, bottom - 6, muted=True)


def _draw_score_table(chart: ComparisonChart, figure: ChartFigure, top: float) -> float:
    """Draw the score table from `top`, and return the y of its bottom edge."""
    titles_width = max(measure_max_text_width(clustering.title[:60] for clustering in chart.clusterings) + 36, 110)
    # The compact table omits two scores, which leaves space for the size bars.
    compact = figure.width - min(titles_width, 260) < (780 if chart.against_classes else 640)
    columns, muted_color, rows_top = chart.format_score_columns(compact), figure.style.muted_text, top + 32
    widths = [
        max(measure_max_text_width([heading]) * 1.15, measure_max_text_width([hint, *cells])) + 16
        for heading, hint, cells, _ in columns
    ]
    shrink_factor = min(1, (figure.width - 130) / sum(widths))
    widths = [width * shrink_factor for width in widths]
    free_width = figure.width - 24 - sum(widths)
    left = 12 + min(free_width, titles_width)
    sizes_width = min(320, figure.width - 28 - left - sum(widths))
    for row, clustering in enumerate(chart.clusterings):
        y = rows_top + row * SCORE_ROW_HEIGHT
        figure.queue_box_fill(Box(12, y, figure.width - 24, 1), figure.style.grid)
        figure.draw_text(12, y + SCORE_ROW_HEIGHT / 2, clustering.letter, weight="bold")
        figure.draw_text(32, y + SCORE_ROW_HEIGHT / 2, elide_text(clustering.title, left - 34))
        figure.add_hit_region(Box(12, y, left - 12, SCORE_ROW_HEIGHT), clustering.title)
        if sizes_width > 60:
            _draw_stacked_cluster_size_bar(
                clustering, figure, Box(left + sum(widths) + 16, y + 5, sizes_width, SCORE_ROW_HEIGHT - 9)
            )
    if sizes_width > 60:
        figure.draw_text(left + sum(widths) + 16, top + 8, tr("Sizes"), weight="bold", size=8.5)
    for (heading, hint, cells, best_row), width in zip(columns, widths, strict=True):
        left += width
        figure.draw_text(left - 4, top + 8, elide_text(heading, width / 1.12), weight="bold", size=8.5, ha="right")
        figure.draw_text(left - 4, top + 22, elide_text(hint, width), size=8, color=muted_color, ha="right")
        for row, cell in enumerate(cells):
            figure.draw_text(left - 4, rows_top + (row + 0.5) * SCORE_ROW_HEIGHT, cell, ha="right")
            if row == best_row:
                highlight_width = measure_max_text_width([cell]) + 10
                figure.queue_box_fill(
                    Box(
                        left + 1 - highlight_width,
                        rows_top + row * SCORE_ROW_HEIGHT + 3,
                        highlight_width,
                        SCORE_ROW_HEIGHT - 6,
                    ),
                    blend_colors(_BEST_COLOR, figure.style.background, 0.3),
                )
    return rows_top + SCORE_ROW_HEIGHT * len(chart.clusterings)


def _draw_stacked_cluster_size_bar(clustering: ClusteringScores, figure: ChartFigure, box: Box) -> None:
    sections = list(zip(clustering.clusters, clustering.original_codes, clustering.sizes, strict=True))
    if overflow := sections[_MAX_BAR_SECTIONS:]:
        sections[_MAX_BAR_SECTIONS:] = [
            (tr("{count} others", count=len(overflow)), _MAX_BAR_SECTIONS, sum(section[2] for section in overflow))
        ]
    left, total = box.left, sum(clustering.sizes) + clustering.noise_weight
    for name, code, size in [*sections, (NOISE_LABEL, -1, clustering.noise_weight)]:
        section = box._replace(left=left, width=box.width * size / total)
        figure.queue_box_fill(section, get_group_color(code))
        figure.add_hit_region(section, f"{name}: {format_display_number(size)} ({size / total:.0%})")
        left += section.width


def _draw_contingency_table(pair: PairwiseAgreement, caption: str, figure: ChartFigure, box: Box) -> None:
    rand_text, muted_color = format_number(pair.adjusted_rand, ".2f"), figure.style.muted_text
    interpretation = tr("{interpretation}, adjusted Rand {rand}", interpretation=pair.interpretation, rand=rand_text)
    figure.draw_text(box.left, box.top + 10, elide_text(caption, box.width / 1.12), weight="bold", size=8.5)
    figure.draw_text(box.left, box.top + 25, elide_text(interpretation, box.width), size=8, color=muted_color)
    label_width = min(110, measure_max_text_width(name[:24] for name in pair.row_labels) + 18)
    width = min(96, (box.width - label_width) / len(pair.column_labels))
    left, top = box.left + label_width, box.top + TABLE_HEADER_HEIGHT
    # Shade by Jaccard index: a cell is darkest when it contains its entire row and column.
    union_counts = pair.counts.sum(axis=1, keepdims=True) + pair.counts.sum(axis=0) - pair.counts
    intensities = np.sqrt(pair.counts / np.maximum(union_counts, 1))
    for j, (name, color) in enumerate(zip(pair.column_labels, pair.color_indices[1], strict=True)):
        label = name.removeprefix("cluster") if measure_max_text_width([name]) * 0.9 > width - 2 else name
        figure.draw_text(left + (j + 0.5) * width, top - 14, elide_text(label, (width - 2) / 0.9), size=8, ha="center")
        figure.queue_box_fill(Box(left + j * width + 1, top - 5, width - 2, 3), get_group_color(color))
    for i, (name, color) in enumerate(zip(pair.row_labels, pair.color_indices[0], strict=True)):
        y = top + i * TABLE_ROW_HEIGHT
        figure.draw_text(left - 9, y + TABLE_ROW_HEIGHT / 2, elide_text(name, label_width - 9), size=8, ha="right")
        figure.queue_box_fill(Box(left - 5, y + 1, 3, TABLE_ROW_HEIGHT - 2), get_group_color(color))
        for j, count in enumerate(pair.counts[i].tolist()):
            cell = Box(left + j * width + 1, y + 1, width - 2, TABLE_ROW_HEIGHT - 2)
            figure.queue_box_fill(
                cell, blend_colors(SERIES_COLOR, figure.style.background, 0.06 + 0.56 * intensities[i, j])
            )
            figure.add_hit_region(
                cell, f"{pair.first}: {name}\n{pair.second}: {pair.column_labels[j]}\n{format_count(count, 'row')}"
            )
            if count and 7.5 * len(text := format_number(count)) < width + 8:
                figure.draw_text(left + (j + 0.5) * width, y + TABLE_ROW_HEIGHT / 2, text, size=8, ha="center")
