"""Drawing of the column ranking as horizontal bars."""

from itertools import islice

from flowtool.charts.attribute_ranking import BAR_PITCH, MAX_BAR_COUNT, AttributeRankingChart
from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width
from flowtool.charts.style import NO_GROUP_COLOR, blend_colors, get_group_color
from flowtool.data import truncate_text
from flowtool.language import format_number, tr, tr_plural

_SCORE_LABEL_WIDTH = 76


def draw_attribute_ranking(chart: AttributeRankingChart, figure: ChartFigure) -> None:
    is_clickable = figure.interactive and not chart.is_subset_search
    hint = f" {tr('Click a bar to keep the columns down to it.')}" * is_clickable
    top = figure.draw_paragraph(chart.summary + hint) + 8
    scores, selected = dict(islice(chart.scores.items(), MAX_BAR_COUNT)), set(chart.selected)
    name_width = min(figure.width / 3, measure_max_text_width(truncate_text(name, 60) for name in scores) + 4)
    left = name_width + 20
    pixels_per_unit = (figure.width - left - _SCORE_LABEL_WIDTH) / (max(map(abs, scores.values())) or 1)
    unselected_color = blend_colors(NO_GROUP_COLOR, figure.style.background, 0.5)
    for rank, (name, score) in enumerate(scores.items(), 1):
        width, middle = max(1, abs(score) * pixels_per_unit), top + BAR_PITCH / 2
        text_color = figure.style.text if name in selected else figure.style.muted_text
        figure.draw_text(left - 8, middle, elide_text(name, name_width), ha="right", color=text_color)
        bar_color = get_group_color(0 if score >= 0 else 1) if name in selected else unselected_color
        figure.queue_box_fill(Box(left, top + 3, width, BAR_PITCH - 6), bar_color)
        figure.draw_text(left + width + 6, middle, format_number(score, ".4f"), color=text_color)
        box, tooltip = Box(0, top, figure.width, BAR_PITCH), f"{rank}. {name}: {format_number(score, '.5f')}"
        if is_clickable:
            figure.add_hit_region(box, tooltip, count=rank, min_score=None)
        else:
            figure.add_hit_region(box, tooltip)
        top += BAR_PITCH
    if hidden_count := len(chart.scores) - len(scores):
        remainder = tr_plural("{count:,} more column", "{count:,} more columns", hidden_count)
        figure.draw_text(left, top + 12, tr("… and {columns}", columns=remainder), color=figure.style.muted_text)
