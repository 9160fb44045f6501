"""Drawing of the distributions as a grid of cards, in pixel coordinates: each matplotlib Axes costs 10 ms."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from flowtool.charts.distributions import (
    COLUMNS_PER_PAGE,
    HEADER_HEIGHT,
    MARGIN,
    DistributionsChart,
    format_column_type_and_role,
)
from flowtool.charts.histogram import Histogram
from flowtool.charts.legend import draw_wrapped_legend
from flowtool.charts.rendering.figure import (
    Box,
    ChartFigure,
    elide_text,
    measure_max_text_width,
    truncate_and_escape_mathtext,
)
from flowtool.charts.selection.predicates import LabelPredicate
from flowtool.charts.style import blend_colors, get_label_color
from flowtool.charts.table_preview_cache import format_sample_note
from flowtool.language import format_number, tr
from flowtool.utils.formatting import escape_control_characters, format_count

_PADDING = 10
_SMALL_FONT_SIZE = 8


def draw_distributions(chart: DistributionsChart, figure: ChartFigure) -> None:
    _draw_summary_legend_and_pager(chart, figure)
    cards_per_row = chart.get_cards_per_row(figure.width)
    width, cards_top = (figure.width - 2 * MARGIN) / cards_per_row, chart.get_cards_top(figure.width)
    for index, (histogram, selected_counts) in enumerate(zip(chart.histograms, chart.selected_counts, strict=True)):
        row, column = divmod(index, cards_per_row)
        left, top = MARGIN + column * width + _PADDING, cards_top + row * chart.card_height
        _HistogramCard(chart, figure, histogram, selected_counts).draw(
            Box(left, top, width - 2 * _PADDING, chart.card_height - _PADDING)
        )


def _draw_summary_legend_and_pager(chart: DistributionsChart, figure: ChartFigure) -> None:
    def draw_item(x: float, text: str, color: str) -> float:
        """Draw `text` at `x`, and return the x of the next item."""
        figure.draw_text(x, HEADER_HEIGHT / 2, text, color=color)
        return x + measure_max_text_width([text]) + 16

    first_index = (chart.page - 1) * COLUMNS_PER_PAGE
    last = first_index + len(chart.histograms)
    page_text = tr(
        "columns {first}–{last} of {total}",
        first=format_number(first_index + 1),
        last=format_number(last),
        total=format_number(chart.column_count),
    )
    rows_text = format_sample_note(chart.table).rstrip(".") or format_count(chart.row_count, "row")
    parts = [rows_text, page_text if chart.column_count > COLUMNS_PER_PAGE else format_count(last, "column")]
    if chart.color:
        name = truncate_and_escape_mathtext(chart.color.name)
        parts.append(
            tr("as proportions of each {name}", name=name) if chart.split else tr("colored by {name}", name=name)
        )
        area = Box(MARGIN + _PADDING - 4, HEADER_HEIGHT, figure.width - 4 * MARGIN, 0)
        draw_wrapped_legend(figure, area, chart.color, len(chart.group_labels), chart.highlight)
    next_x = draw_item(MARGIN + _PADDING, ", ".join(parts), figure.style.muted_text)
    for text, page_step, is_enabled in (
        (tr("← Previous"), -1, first_index > 0),
        (tr("Next →"), 1, last < chart.column_count),
    ):
        if is_enabled and figure.interactive:
            start, next_x = next_x, draw_item(next_x, text, figure.style.text)
            figure.add_hit_region(
                Box(start, 0, next_x - start, HEADER_HEIGHT), tr("Show other columns."), page=chart.page + page_step
            )


class _HistogramCard:
    """The drawing of one column's title, summary and histogram."""

    def __init__(
        self, chart: DistributionsChart, figure: ChartFigure, histogram: Histogram, selected_counts: NDArray[np.intp]
    ) -> None:
        self._chart = chart
        self._figure = figure
        self._histogram = histogram
        self._selected_counts = selected_counts
        self._group_sizes = histogram.counts.sum(axis=0).tolist()
        self._groups = [group for group in (*range(1, len(self._group_sizes)), 0) if self._group_sizes[group]]

    def draw(self, box: Box) -> None:
        figure, histogram, (left, top, width, height) = self._figure, self._histogram, box
        type_text, missing_text = (
            format_column_type_and_role(histogram.column),
            self._chart.format_missing_count(histogram),
        )
        figure.queue_box_fill(Box(left, top, width, 1), figure.style.grid)
        figure.draw_text(
            left,
            top + 14,
            elide_text(histogram.column.name, width - _measure_small_text_width(type_text) - 8, 1.15),
            weight="bold",
        )
        self._draw_muted_text(left + width, top + 14, type_text, ha="right")
        if histogram.missing_count:
            figure.draw_text(left + width, top + 30, missing_text, size=_SMALL_FONT_SIZE, ha="right")
        self._draw_muted_text(
            left,
            top + 30,
            _elide_small_text(
                histogram.summary,
                width - (_measure_small_text_width(missing_text) + 18 if histogram.missing_count else 0),
            ),
        )
        figure.add_hit_region(
            Box(left, top, width, 40),
            f"{escape_control_characters(histogram.column.name)}\n{type_text}, {missing_text}\n{histogram.summary}",
        )
        area = Box(left, top + 43, width, height - 43)
        is_split = self._chart.split and histogram.column != self._chart.color
        if histogram.axis_end_labels:
            self._draw_axis_end_labels(
                self._draw_group_histograms(area) if is_split else self._draw_vertical_bars(area),
                *histogram.axis_end_labels,
            )
        elif histogram.bar_labels:
            label_width = min(width * 0.42, 8 * max(map(len, histogram.bar_labels)) + 18)
            step = min(30 if is_split else 26, area.height / len(histogram.bar_labels))
            for bar, label in enumerate(histogram.bar_labels):
                y = area.top + bar * step
                figure.draw_text(
                    left,
                    y + step / 2,
                    _elide_small_text(label, label_width - 10),
                    size=min(_SMALL_FONT_SIZE, step * 0.72),
                )
                bar_box = Box(left + label_width, y, width - label_width, step)
                if is_split:
                    self._draw_label_proportion_per_group(bar, bar_box)
                else:
                    self._draw_horizontal_bar_with_count(bar, bar_box)
                    self._add_bar_hit_region(bar, Box(left, y, width, step))

    def _draw_axis_end_labels(self, area: Box, low: str, high: str) -> None:
        y = area.top + area.height - 6
        self._draw_muted_text(area.left, y, _elide_small_text(low, area.width / 2))
        self._draw_muted_text(area.left + area.width, y, _elide_small_text(high, area.width / 2), ha="right")

    def _draw_vertical_bars(self, area: Box) -> Box:
        histogram = self._histogram
        baseline, step = area.top + area.height - 16, area.width / len(histogram.bar_labels)
        pixels_per_row = (baseline - area.top) / histogram.counts.sum(axis=1).max()
        for bar in range(len(histogram.bar_labels)):
            self._draw_stacked_vertical_bar(
                area.left + bar * step,
                baseline,
                step,
                self._compute_section_lengths_and_colors(bar, self._groups, pixels_per_row),
            )
            self._add_bar_hit_region(bar, Box(area.left + bar * step, area.top, step, area.height))
        self._figure.queue_box_fill(Box(area.left, baseline, area.width, 1), self._figure.style.grid)
        return area

    def _draw_group_histograms(self, area: Box) -> Box:
        """Draw one histogram per group, stacked vertically on a shared axis. Return the box of that axis."""
        histogram, figure = self._histogram, self._figure
        names = [self._get_group_label(group) for group in self._groups]
        name_width = min(area.width * 0.3, 6.5 * max(map(len, names)) + 8)
        mean_width = (
            max(_measure_small_text_width(tr("mean")), 6.5 * max(map(len, histogram.means))) + 10
            if histogram.means
            else 0
        )
        axis_box = Box(area.left + name_width, area.top, area.width - name_width - mean_width, area.height)
        height, step = (area.height - 16) / len(names), axis_box.width / len(histogram.bar_labels)
        if histogram.means:
            self._draw_muted_text(area.left + area.width, area.top + area.height - 6, tr("mean"), ha="right")
        for index, (group, name) in enumerate(zip(self._groups, names, strict=True)):
            baseline, pixels_per_row = area.top + (index + 1) * height, (height - 3) / histogram.counts[:, group].max()
            figure.draw_text(
                area.left, baseline - height / 2, _elide_small_text(name, name_width - 4), size=_SMALL_FONT_SIZE
            )
            if histogram.means:
                figure.draw_text(
                    area.left + area.width,
                    baseline - height / 2,
                    histogram.means[group],
                    size=_SMALL_FONT_SIZE,
                    ha="right",
                )
            figure.queue_box_fill(Box(axis_box.left, baseline, axis_box.width, 1), figure.style.grid)
            for bar in range(len(histogram.bar_labels)):
                self._draw_stacked_vertical_bar(
                    axis_box.left + bar * step,
                    baseline,
                    step,
                    self._compute_section_lengths_and_colors(bar, [group], pixels_per_row),
                )
                self._add_group_bar_hit_region(
                    bar, group, Box(axis_box.left + bar * step, baseline - height, step, height)
                )
        return axis_box

    def _draw_stacked_vertical_bar(self, x: float, y: float, step: float, sections: list[tuple[float, str]]) -> None:
        for length, color in sections:
            y -= length
            self._figure.queue_box_fill(Box(x, y, step - (step > 3), length), color)

    def _draw_horizontal_bar_with_count(self, bar: int, box: Box) -> None:
        totals = self._histogram.counts.sum(axis=1).tolist()
        pixels_per_row = (box.width - 7 * len(format_number(max(totals))) - 4) / max(totals)
        end = self._draw_stacked_horizontal_bar(
            box.left,
            box.top + box.height * 0.1,
            box.height * 0.8,
            self._compute_section_lengths_and_colors(bar, self._groups, pixels_per_row),
        )
        self._draw_muted_text(end + 4, box.top + box.height / 2, format_number(totals[bar]))

    def _draw_label_proportion_per_group(self, bar: int, box: Box) -> None:
        """Draw a bar for each group that shows the proportion of its rows with the label of `bar`."""
        figure, step = self._figure, box.width / len(self._groups)
        width, has_percentages = step - min(4, step / 4), box.height >= 22 and step >= 29
        top, height = (
            (box.top + box.height - 11, 8.0) if has_percentages else (box.top + box.height * 0.2, box.height * 0.6)
        )
        for index, group in enumerate(self._groups):
            x, group_size = box.left + index * step, self._group_sizes[group]
            figure.queue_box_fill(Box(x, top, width, height), figure.style.grid)
            self._draw_stacked_horizontal_bar(
                x, top, height, self._compute_section_lengths_and_colors(bar, [group], width / group_size)
            )
            if has_percentages:
                self._draw_muted_text(x, top - 6, f"{self._histogram.counts[bar, group] / group_size:.0%}", size=7)
            self._add_group_bar_hit_region(bar, group, Box(x, box.top, step, box.height))

    def _draw_stacked_horizontal_bar(
        self, x: float, top: float, height: float, sections: list[tuple[float, str]]
    ) -> float:
        for length, color in sections:
            self._figure.queue_box_fill(Box(x, top, length, height), color)
            x += length
        return x

    def _compute_section_lengths_and_colors(
        self, bar: int, groups: list[int], pixels_per_row: float
    ) -> list[tuple[float, str]]:
        """Return the length and color of each section of `bar`, selected rows first.

        A bar that is not empty is at least 1.5 pixels long, so that a single outlier is visible.
        """
        counts = self._histogram.counts[bar, groups].tolist()
        selected_counts = self._selected_counts[bar, groups].tolist()
        pixels_per_row = max(pixels_per_row, 1.5 / max(sum(counts), 1))
        colors = [get_label_color(self._chart.group_labels, group - 1) for group in groups]
        unselected = [
            (count - selected_count, blend_colors(color, self._figure.style.background, 0.3))
            for count, selected_count, color in zip(counts, selected_counts, colors, strict=True)
            if count > selected_count
        ]
        return [
            (count * pixels_per_row, color)
            for count, color in (*zip(selected_counts, colors, strict=True), *unselected)
            if count
        ]

    def _get_group_label(self, group: int) -> str:
        return self._chart.group_labels[group - 1] if group else tr("missing")

    def _add_bar_hit_region(self, bar: int, box: Box) -> None:
        chart, histogram = self._chart, self._histogram
        counts = histogram.counts[bar].tolist()
        lines = [
            histogram.bar_labels[bar],
            f"{format_count(sum(counts), 'row')} ({format_number(sum(counts) / chart.row_count, '.1%')})",
        ]
        if chart.color and chart.color != histogram.column:
            lines += [
                f"{self._get_group_label(group)}: {format_number(counts[group])}"
                for group in self._groups
                if counts[group]
            ]
        if chart.highlight:
            lines.append(tr("Selected: {count}", count=format_number(self._selected_counts[bar].sum())))
        predicate = histogram.predicates[bar] if bar < len(histogram.predicates) else None
        self._figure.add_hit_region(
            box, "\n".join(escape_control_characters(line[:80]) for line in lines), predicate=predicate
        )

    def _add_group_bar_hit_region(self, bar: int, group: int, box: Box) -> None:
        counts, color_column = self._histogram.counts, self._chart.color
        statistics = tr(
            "{rows}: {percentage} of the group, {overall} overall",
            rows=format_count(int(counts[bar, group]), "row"),
            percentage=f"{counts[bar, group] / self._group_sizes[group]:.0%}",
            overall=f"{counts[bar].sum() / sum(self._group_sizes):.0%}",
        )
        tooltip = "\n".join(
            escape_control_characters(line[:80])
            for line in (self._get_group_label(group), self._histogram.bar_labels[bar], statistics)
        )
        self._figure.add_hit_region(
            box,
            tooltip,
            predicate=LabelPredicate.from_codes(color_column, [group - 1]) if color_column and group else None,
        )

    def _draw_muted_text(self, x: float, y: float, text: str, ha: str = "left", size: float = _SMALL_FONT_SIZE) -> None:
        self._figure.draw_text(x, y, text, color=self._figure.style.muted_text, size=size, ha=ha)


@lru_cache(256)
def _measure_small_text_width(text: str) -> float:
    return measure_max_text_width([text]) * _SMALL_FONT_SIZE / 9


def _elide_small_text(text: str, max_width: float) -> str:
    return elide_text(text, max_width, _SMALL_FONT_SIZE / 9)
