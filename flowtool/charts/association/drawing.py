"""Drawing of the rules by support and confidence, colored by lift."""

import numpy as np
from matplotlib import colors, ticker

from flowtool.charts.association.chart import AssociationRulesChart
from flowtool.charts.rendering.figure import Box, ChartFigure
from flowtool.charts.style import get_group_color
from flowtool.data import format_percent
from flowtool.language import format_number, tr

_LEFT_MARGIN, _RIGHT_MARGIN = 64, 96
_MAX_CLICKABLE_RULES = 2000
_HIT_RADIUS = 6
_LEGEND_STEPS = 24
_LIFT_COLORS = colors.LinearSegmentedColormap.from_list("lift", [get_group_color(index) for index in (4, 1, 5)])


def draw_rules(chart: AssociationRulesChart, figure: ChartFigure) -> None:
    hint = f" {tr('Click a rule to select its rows.')}" * (figure.interactive and bool(chart.rules))
    top = figure.draw_paragraph(chart.summary + hint) + 12
    if not chart.rules:
        return
    supports, confidences, lifts = map(chart.rule_table.cells, ("support", "confidence", "lift"))
    axes = figure.add_axes(_LEFT_MARGIN, top, figure.width - _LEFT_MARGIN - _RIGHT_MARGIN, figure.height - top - 46)
    box, muted_color = figure.plot_boxes[-1], figure.style.muted_text
    x_max, y_min, y_max = 1.08 * supports.max(), max(0, confidences.min() - 0.06), min(1.03, confidences.max() + 0.06)
    axes.set(xlim=(0, x_max), ylim=(y_min, y_max))
    for axis, length in (axes.xaxis, box.width / 90), (axes.yaxis, box.height / 36):
        axis.set_major_locator(ticker.MaxNLocator(max(2, int(length)), steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    point_colors = _LIFT_COLORS((lifts - lifts.min()) / (np.ptp(lifts) or 1))
    # Reversed, so that the best rules are on top.
    axes.scatter(supports[::-1], confidences[::-1], 40, point_colors[::-1], edgecolors=figure.style.background, lw=0.6)
    figure.draw_text(12, top + box.height / 2, tr("Confidence"), rotation=90, ha="center", color=muted_color)
    figure.draw_text(box.left + box.width, figure.height - 13, tr("Support"), ha="right", color=muted_color)
    _draw_lift_legend(figure, box, lifts.min(), lifts.max())
    if not figure.interactive:
        return
    xs, ys = box.left + supports / x_max * box.width, box.top + (y_max - confidences) / (y_max - y_min) * box.height
    for index, rule in enumerate(chart.rules[:_MAX_CLICKABLE_RULES]):
        metrics = tr(
            "Support {support}, confidence {confidence}, lift {lift:.2f}",
            support=format_percent(supports[index]),
            confidence=format_percent(confidences[index]),
            lift=lifts[index],
        )
        region = Box(xs[index] - _HIT_RADIUS, ys[index] - _HIT_RADIUS, 2 * _HIT_RADIUS, 2 * _HIT_RADIUS)
        figure.add_hit_region(region, f"{chart.format_rule(rule)}\n{metrics}", predicate=chart.make_predicate(rule))
    if chart.selected_itemsets:
        is_selected = np.array([chart.get_itemset(rule) in chart.selected_itemsets for rule in chart.rules])
        axes.scatter(supports[is_selected], confidences[is_selected], 130, "none", edgecolors=figure.style.text, lw=1.6)


def _draw_lift_legend(figure: ChartFigure, plot_box: Box, min_lift: float, max_lift: float) -> None:
    left, top = plot_box.left + plot_box.width + 20, plot_box.top + 26
    step_height = max(1, min(6, (plot_box.height - 26) // _LEGEND_STEPS))
    figure.draw_text(left, plot_box.top + 10, tr("Lift"), color=figure.style.muted_text)
    for step, fraction in enumerate(np.linspace(float(max_lift > min_lift), 0, _LEGEND_STEPS)):
        figure.queue_box_fill(
            Box(left, top + step * step_height, 12, step_height), colors.to_hex(_LIFT_COLORS(fraction))
        )
    for y, lift in (top + 4, max_lift), (top + _LEGEND_STEPS * step_height - 4, min_lift):
        figure.draw_text(left + 18, y, format_number(lift, ",.2f"), color=figure.style.muted_text)
