"""Drawing of a bar per segment with a point per run, and a histogram of the rows' stability."""

import numpy as np

from flowtool.charts.clustering.stability import MIN_TWO_COLUMN_WIDTH, StabilityChart
from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width, set_numeric_ticks
from flowtool.charts.style import get_group_color
from flowtool.evaluation.stability_result import STABLE_JACCARD
from flowtool.language import format_number, tr
from flowtool.utils.formatting import format_count

_MAX_ROW_HEIGHT = 44
_HEADER_HEIGHT = 32
_FOOTER_HEIGHT = 22
_BIN_COUNT = 10


def draw_stability(chart: StabilityChart, figure: ChartFigure) -> None:
    top = figure.draw_paragraph(str(chart.stability), 6) + 6
    note_height = (
        17 * (int(1.06 * measure_max_text_width([chart.stability.method_note]) // max(100, figure.width - 110)) + 1) + 8
    )
    is_two_column = figure.width >= MIN_TWO_COLUMN_WIDTH
    available_height = figure.height - top - note_height - (0 if is_two_column else 170)
    height = min(available_height, _HEADER_HEIGHT + _FOOTER_HEIGHT + max(3, len(chart.segments)) * _MAX_ROW_HEIGHT)
    width = figure.width * 0.64 if is_two_column else figure.width - 24
    _draw_segment_stability(chart, figure, Box(12, top, width, height))
    if is_two_column:
        _draw_row_stability_histogram(chart, figure, Box(width + 30, top, figure.width - width - 46, min(height, 360)))
    else:
        _draw_row_stability_histogram(chart, figure, Box(12, top + height + 6, width, 160))
    figure.draw_paragraph(chart.stability.method_note, top + height + (2 if is_two_column else 172), muted=True)


def _draw_title_and_subtitle(figure: ChartFigure, box: Box, title: str, subtitle: str) -> None:
    figure.draw_text(box.left, box.top + 8, elide_text(title, box.width / 1.1), weight="bold", size=8.5)
    figure.draw_text(
        box.left, box.top + 22, elide_text(subtitle, box.width / 0.92), size=8, color=figure.style.muted_text
    )


def _draw_segment_stability(chart: StabilityChart, figure: ChartFigure, box: Box) -> None:
    segments, style = chart.segments, figure.style
    subtitle = tr("Jaccard overlap with the most similar cluster; a dot is a run, recovered past the line")
    _draw_title_and_subtitle(figure, box, tr("Stability of each segment"), subtitle)
    ratings = [f"{format_number(segment.overlap, '.2f')}  {segment.reading}" for segment in segments]
    confusion_notes = [
        tr("mixes with {name}", name=segment.mixes_with) if segment.mixes_with else "" for segment in segments
    ]
    names_width = min(130, measure_max_text_width(segment.name[:30] for segment in segments) + 12)
    ratings_width = measure_max_text_width(ratings) + 22
    notes_width = min(160, measure_max_text_width(text[:50] for text in confusion_notes) + 4) if box.width > 480 else 0
    plot_width = box.width - names_width - ratings_width - notes_width
    axes = figure.add_axes(
        box.left + names_width, box.top + _HEADER_HEIGHT, plot_width, box.height - _HEADER_HEIGHT - _FOOTER_HEIGHT
    )
    plot_box, bar_positions = figure.plot_boxes[-1], np.arange(len(segments))
    colors = [get_group_color(segment.original_code) for segment in segments]
    axes.barh(bar_positions, [segment.overlap for segment in segments], 0.66, color=colors, alpha=0.85)
    overlaps = np.array([segment.overlaps for segment in segments])
    point_positions = bar_positions[:, None] + np.linspace(-0.24, 0.24, overlaps.shape[1])
    axes.plot(
        overlaps.ravel(),
        point_positions.ravel(),
        "o",
        ms=3,
        mfc=style.text,
        mec=style.background,
        mew=0.4,
        clip_on=False,
    )
    axes.axvline(STABLE_JACCARD, color=style.muted_text, lw=1, ls="--")
    axes.set(xlim=(0, 1), ylim=(len(segments) - 0.5, -0.5), yticks=[])
    axes.set_xticks([0, 0.25, 0.5, STABLE_JACCARD, 1], ["0", "0.25", "0.5", "0.75", "1"])
    axes.tick_params(labelsize=8, pad=3)
    row_height, right = plot_box.height / len(segments), plot_box.left + plot_box.width + 10
    for index, segment in enumerate(segments):
        y = plot_box.top + (index + 0.5) * row_height
        figure.draw_text(plot_box.left - 8, y, elide_text(segment.name, names_width - 8), ha="right")
        figure.draw_text(right, y, ratings[index])
        if notes_width and confusion_notes[index]:
            figure.draw_text(
                right + ratings_width - 10,
                y,
                elide_text(confusion_notes[index], notes_width),
                size=8,
                color=style.muted_text,
            )
        tooltip_lines = (
            f"{name}: {value}" for name, value in zip(chart.headings, chart.format_row(segment), strict=True) if value
        )
        figure.add_hit_region(Box(box.left, y - row_height / 2, box.width, row_height), "\n".join(tooltip_lines))


def _draw_row_stability_histogram(chart: StabilityChart, figure: ChartFigure, box: Box) -> None:
    stability = chart.stability
    _draw_title_and_subtitle(figure, box, tr("Stability of each row"), tr("rows, by % of runs in the same segment"))
    axes = figure.add_axes(
        box.left + 44, box.top + _HEADER_HEIGHT, box.width - 52, box.height - _HEADER_HEIGHT - _FOOTER_HEIGHT
    )
    plot_box = figure.plot_boxes[-1]
    bin_by_run_count = np.minimum(
        np.arange(stability.run_count + 1) * _BIN_COUNT // stability.run_count, _BIN_COUNT - 1
    )
    counts = np.array([np.bincount(bin_by_run_count, row, _BIN_COUNT) for row in stability.retention_histogram])
    bottoms, (segment_indices, bin_indices) = counts.cumsum(axis=0) - counts, np.nonzero(counts)
    colors = [get_group_color(chart.segments[j].original_code) for j in segment_indices]
    axes.bar(
        (bin_indices + 0.5) / _BIN_COUNT,
        counts[segment_indices, bin_indices],
        0.9 / _BIN_COUNT,
        bottoms[segment_indices, bin_indices],
        color=colors,
        lw=0,
    )
    axes.set(xlim=(0, 1), ylim=(0, counts.sum(axis=0).max() * 1.05))
    axes.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
    axes.tick_params(labelsize=8, pad=3)
    axes.grid(False, axis="x")
    set_numeric_ticks(axes.yaxis, int(plot_box.height / 30))
    for index, total in enumerate(counts.sum(axis=0).tolist()):
        values = {
            "rows": format_count(int(total), "row"),
            "low": index * 100 // _BIN_COUNT,
            "high": (index + 1) * 100 // _BIN_COUNT,
        }
        tooltip = tr("Staying in {low}% to {high}% of the runs: {rows}", **values)
        figure.add_hit_region(
            plot_box._replace(
                left=plot_box.left + index * plot_box.width / _BIN_COUNT, width=plot_box.width / _BIN_COUNT
            ),
            tooltip,
        )
