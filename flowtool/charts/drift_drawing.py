"""Drawing of the drift chart: for each column, a bar of its PSI and its histograms in training and now."""

from flowtool.charts.drift import ROW_HEIGHT, DriftChart
from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width
from flowtool.charts.style import NO_GROUP_COLOR, get_group_color
from flowtool.language import format_number, tr
from flowtool.model.population_stability import MAJOR_PSI, MODERATE_PSI, DistributionShift

_NEW_COLOR, _MODERATE_COLOR, _STABLE_COLOR, _MAJOR_COLOR = map(get_group_color, (0, 1, 2, 5))
_MAX_PSI = 1.0
_LEVEL_WIDTH = 190
_MAX_BIN_WIDTH = 28


def draw_drift(chart: DriftChart, figure: ChartFigure) -> None:
    top = figure.draw_paragraph(chart.drift.format_summary())
    if not chart.shifts:
        return
    top = figure.draw_paragraph(chart.describe_index(), top, muted=True) + 28
    shifts = chart.shifts[: max(1, int((figure.height - top) // ROW_HEIGHT))]
    name_width = min(measure_max_text_width(shift.name[:60] for shift in shifts) + 8, figure.width / 4)
    bar_left = name_width + 24
    plot_width = max(80, figure.width - bar_left - _LEVEL_WIDTH - 16)
    bar_width = 0.45 * plot_width
    histogram_left = bar_left + bar_width + _LEVEL_WIDTH
    muted_color = figure.style.muted_text
    for threshold in MODERATE_PSI, MAJOR_PSI:
        x = bar_left + bar_width * threshold / _MAX_PSI
        figure.draw_text(x, top - 10, f"{threshold:g}", ha="center", color=muted_color, size=8)
        figure.draw_line([x, x], [top, top + ROW_HEIGHT * len(shifts)], color=muted_color, lw=0.8, ls=(0, (3, 3)))
    figure.draw_text(bar_left + bar_width + 8, top - 10, "PSI", color=muted_color)
    legend_left = histogram_left
    for label, color in (tr("Training rows"), NO_GROUP_COLOR), (tr("New rows"), _NEW_COLOR):
        figure.queue_box_fill(Box(legend_left, top - 15, 9, 9), color)
        figure.draw_text(legend_left + 13, top - 10, label, color=muted_color)
        legend_left += measure_max_text_width([label]) + 28
    for index, shift in enumerate(shifts):
        row_top = top + index * ROW_HEIGHT
        y = row_top + ROW_HEIGHT / 2
        weight = "bold" if shift is chart.drift.prediction else "normal"
        figure.draw_text(12, y, elide_text(shift.name, name_width), weight=weight)
        color = _MAJOR_COLOR if shift.is_major else _MODERATE_COLOR if shift.is_moderate else _STABLE_COLOR
        figure.queue_box_fill(Box(bar_left, y - 7, bar_width, 14), figure.style.grid)
        figure.queue_box_fill(Box(bar_left, y - 7, max(2, bar_width * min(1, shift.psi / _MAX_PSI)), 14), color)
        figure.draw_text(bar_left + bar_width + 8, y, f"{format_number(shift.psi, '.2f')}  {shift.describe_level()}")
        _draw_histograms(figure, shift, Box(histogram_left, row_top + 3, plot_width - bar_width, ROW_HEIGHT - 6))


def _draw_histograms(figure: ChartFigure, shift: DistributionShift, box: Box) -> None:
    bins = list(zip(shift.bin_names, shift.training_fractions, shift.new_fractions, strict=True))
    bin_width = min(_MAX_BIN_WIDTH, box.width / max(1, len(bins)))
    max_fraction = max((*shift.training_fractions, *shift.new_fractions), default=1)
    for index, (name, training_fraction, new_fraction) in enumerate(bins):
        left = box.left + index * bin_width
        for offset, fraction, color in (0, training_fraction, NO_GROUP_COLOR), (0.4, new_fraction, _NEW_COLOR):
            height = box.height * fraction / max_fraction
            bar = Box(left + offset * bin_width, box.top + box.height - height, 0.4 * bin_width, height)
            figure.queue_box_fill(bar, color)
        tooltip = (
            f"{shift.name} {name}: {format_number(training_fraction, '.1%')} → {format_number(new_fraction, '.1%')}"
        )
        figure.add_hit_region(Box(left, box.top, bin_width, box.height), tooltip)
