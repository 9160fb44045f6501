"""Drawing of the segment cards and heatmap for export. The GUI paints its own editable version."""

import textwrap

from flowtool.charts.rendering.figure import (
    Box,
    ChartFigure,
    elide_text,
    measure_max_text_width,
    truncate_and_escape_mathtext,
)
from flowtool.charts.segments.chart import (
    CARD_LINE_HEIGHT,
    CARD_SPACING,
    HEATMAP_HEADER_HEIGHT,
    HEATMAP_ROW_HEIGHT,
    MARGIN,
    NOTE_LINE_HEIGHT,
    SegmentProfileChart,
)
from flowtool.charts.segments.colors import get_heatmap_color, get_segment_color
from flowtool.charts.style import blend_colors
from flowtool.language import tr
from flowtool.model.profile import Profile, SegmentSummary
from flowtool.utils.elision import DistinctElider

_CHARACTER_WIDTH = 6.7  # an upper estimate of the mean, in pixels
_MAX_FEATURES = 5
_NAME_SCALE = 1.3  # the width of a card's bold name relative to the default font
_INFLUENCE_COLUMN_WIDTH = 130


def _draw_elided_text(
    figure: ChartFigure, x: float, y: float, text: str, max_width: float, **properties: object
) -> None:
    figure.draw_text(x, y, elide_text(text, max_width), **properties)


def _elide_distinctly(text: str, max_width: float, elider: DistinctElider, font_scale: float = 1) -> str:
    """Like `elide_text`, but keep `text` distinct from the other texts of `elider`."""
    elided = elider.elide_to_width(text, max_width, lambda candidate: measure_max_text_width([candidate]) * font_scale)
    return truncate_and_escape_mathtext(elided, len(elided))


def draw_segment_profile(chart: SegmentProfileChart, figure: ChartFigure) -> None:
    for index, line in enumerate(chart.wrap_headline(figure.width)):
        figure.draw_text(
            MARGIN, MARGIN + NOTE_LINE_HEIGHT * (index + 0.5), truncate_and_escape_mathtext(line, len(line))
        )
    column_count, row_count = chart.get_card_grid_shape(figure.width)
    width = (figure.width - 2 * MARGIN + CARD_SPACING) / column_count - CARD_SPACING
    top: float = chart.get_cards_top(figure.width)
    row_height = chart.card_height + CARD_SPACING
    for index, segment in enumerate(chart.profile.displayed_segments):
        row, column = divmod(index, column_count)
        box = Box(MARGIN + column * (width + CARD_SPACING), top + row * row_height, width, chart.card_height)
        _draw_card(figure, box, chart, segment)
        figure.add_hit_region(box, segment.sentence, segments=(segment.index,))
    top = _draw_heatmap(figure, chart.profile, top + row_count * row_height) + NOTE_LINE_HEIGHT
    for note in chart.profile.heatmap_notes:
        for line in textwrap.wrap(note, max(20, int((figure.width - 2 * MARGIN) / _CHARACTER_WIDTH))):
            figure.draw_text(
                MARGIN, top, truncate_and_escape_mathtext(line, len(line)), size=8.5, color=figure.style.muted_text
            )
            top += NOTE_LINE_HEIGHT


def _draw_card(figure: ChartFigure, box: Box, chart: SegmentProfileChart, segment: SegmentSummary) -> None:
    color, style, profile = get_segment_color(segment), figure.style, chart.profile
    left, right, max_width, muted_color = box.left + 14, box.left + box.width - 10, box.width - 24, style.muted_text
    figure.queue_box_fill(
        box._replace(left=box.left + 4, width=box.width - 4),
        blend_colors(color, style.background, 0.2 if segment.index in chart.selected else 0.07),
    )
    figure.queue_box_fill(Box(box.left, box.top, 4, box.height), color)
    y = box.top + 17
    size_y = y if segment.suggested_name_if_unnamed or not chart.has_card_subtitles else y + CARD_LINE_HEIGHT
    figure.draw_text(right, size_y, segment.size_text, ha="right", color=muted_color)
    name_width = max_width - (measure_max_text_width([segment.size_text]) + 10) * (size_y == y)
    font_size = 10 if measure_max_text_width([segment.name]) * _NAME_SCALE <= name_width else 8.5
    name = _elide_distinctly(segment.name, name_width, profile.name_elider, _NAME_SCALE * font_size / 10)
    figure.draw_text(left, y, name, size=font_size, weight="bold")
    y += CARD_LINE_HEIGHT * chart.has_card_subtitles
    if segment.suggested_name_if_unnamed:
        name = _elide_distinctly(segment.suggested_name_if_unnamed, max_width - 12, profile.name_elider)
        figure.draw_text(left, y, f"“{name}”", style="italic")
    lines = textwrap.wrap(segment.sentence, max(12, int(max_width / _CHARACTER_WIDTH)), max_lines=4, placeholder="…")
    for index, line in enumerate(lines):
        _draw_elided_text(figure, left, y + 23 + 15 * index, line, max_width)
    y += 89
    features = segment.card_features[:_MAX_FEATURES]
    comparisons = [line.segment_vs_overall_text for line in (*segment.measures, *features)]
    comparison_left = right - measure_max_text_width(comparisons) * 8 / 9

    def draw_line(y: float, title: str, value: str, comparison: str, title_style: str) -> None:
        title_width = comparison_left - left - measure_max_text_width([value]) * 1.15 - 16
        figure.draw_text(left, y, _elide_distinctly(title, title_width, profile.title_elider), style=title_style)
        figure.draw_text(comparison_left - 8, y, value, ha="right", weight="bold")
        figure.draw_text(comparison_left, y, comparison, size=8, color=muted_color)

    for measure in segment.measures:
        band = Box(left - 5, y - CARD_LINE_HEIGHT / 2 - 1, max_width + 10, CARD_LINE_HEIGHT)
        figure.queue_box_fill(band, blend_colors(color, style.background, 0.26))
        draw_line(y, measure.title, measure.value_text, measure.segment_vs_overall_text, "normal")
        y += CARD_LINE_HEIGHT
    for feature in features:
        title_style = "normal" if feature.is_clustered else "italic"
        draw_line(y, feature.title, feature.texts[0], feature.segment_vs_overall_text, title_style)
        y += CARD_LINE_HEIGHT
    if segment.representative:
        _draw_elided_text(
            figure,
            left,
            box.top + box.height - 14,
            segment.representative.caption,
            max_width,
            size=8,
            color=muted_color,
        )


def _draw_heatmap(figure: ChartFigure, profile: Profile, top: float) -> float:
    """Draw the heatmap from `top`, and return the y of its bottom edge."""
    if not profile.heatmap_rows:
        return top
    muted_color, segment_count = figure.style.muted_text, len(profile.displayed_segments)
    title_width = (
        min(
            figure.width / 4,
            measure_max_text_width(truncate_and_escape_mathtext(row.title, 90) for row in profile.heatmap_rows),
        )
        + 12
    )
    overall_width = measure_max_text_width([tr("All"), *(row.overall_text for row in profile.heatmap_rows)]) + 16
    left = MARGIN + title_width
    width = min(130, max(2, (figure.width - left - overall_width - _INFLUENCE_COLUMN_WIDTH - MARGIN) / segment_count))
    right = left + width * segment_count
    has_cell_text = width > measure_max_text_width(max(row.texts, key=len) for row in profile.heatmap_rows) + 4
    _draw_elided_text(figure, MARGIN, top + 16, tr("How the segments differ"), figure.width, size=10, weight="bold")
    top += HEATMAP_HEADER_HEIGHT
    for index, segment in enumerate(profile.displayed_segments):
        figure.queue_box_fill(Box(left + index * width, top - 6, width - 2, 4), get_segment_color(segment))
        x = left + (index + 0.5) * width
        if has_cell_text:
            lines = profile.name_elider.wrap_to_width(
                segment.name, width - 4, lambda text: measure_max_text_width([text])
            )
            for line_index, line in enumerate(reversed(lines)):
                figure.draw_text(
                    x, top - 17 - 14 * line_index, truncate_and_escape_mathtext(line, len(line)), ha="center"
                )
        else:
            _draw_elided_text(figure, x, top - 17, str(segment.index), width - 2, ha="center", size=6)
    _draw_elided_text(
        figure, right + overall_width - 8, top - 17, tr("All"), overall_width, ha="right", color=muted_color
    )
    _draw_elided_text(
        figure, right + overall_width + 8, top - 17, tr("Influence"), _INFLUENCE_COLUMN_WIDTH, color=muted_color
    )
    max_influence = max(profile.drivers.values(), default=0) or 1
    for row in profile.heatmap_rows:
        y = top + HEATMAP_ROW_HEIGHT / 2 - 1
        title = _elide_distinctly(row.title, title_width - 10, profile.title_elider)
        figure.draw_text(MARGIN, y, title, style="normal" if row.is_clustered else "italic")
        for index, (text, z_score) in enumerate(zip(row.texts, row.z_scores, strict=True)):
            figure.queue_box_fill(
                Box(left + index * width, top, width - 2, HEATMAP_ROW_HEIGHT - 2),
                get_heatmap_color(z_score, figure.style),
            )
            if has_cell_text:
                figure.draw_text(left + (index + 0.5) * width, y, text, ha="center")
        figure.draw_text(right + overall_width - 8, y, row.overall_text, ha="right", color=muted_color)
        bar_width = 0 if row.importance is None else (_INFLUENCE_COLUMN_WIDTH - 50) * row.importance / max_influence + 4
        figure.queue_box_fill(
            Box(right + overall_width + 8, y - 4, max(0, bar_width - 4), 8),
            blend_colors(muted_color, figure.style.background, 0.6),
        )
        _draw_elided_text(
            figure,
            right + overall_width + 8 + bar_width,
            y,
            row.importance_text,
            _INFLUENCE_COLUMN_WIDTH,
            size=8,
            color=muted_color,
        )
        top += HEATMAP_ROW_HEIGHT
    return top
