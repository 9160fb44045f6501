"""Drawing of the comparison of models."""

import numpy as np

from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width, set_numeric_ticks
from flowtool.charts.style import NO_GROUP_COLOR, get_group_color
from flowtool.charts.supervised.comparison import MIN_ROW_HEIGHT, ModelComparisonChart
from flowtool.charts.supervised.curves import PerformanceCurvesChart
from flowtool.charts.supervised.curves_drawing import draw_curve_panel
from flowtool.charts.supervised.panels import draw_swatch
from flowtool.evaluation.supervised.scores import SupervisedEvaluation
from flowtool.evaluation.supervised.summary import describe_best_model, describe_method, format_metric_and_deviation
from flowtool.language import tr

_MAX_ROW_HEIGHT = 34
_MIN_WIDTH_WITH_CURVE = 780
_MIN_SPREAD_WIDTH = 90


def draw_model_comparison(chart: ModelComparisonChart, figure: ChartFigure) -> None:
    evaluation, width = chart.evaluation, figure.width - 24.0
    if evaluation.class_column.labels and figure.width >= _MIN_WIDTH_WITH_CURVE:
        curve_width = min(figure.width * 0.3, max(figure.height + 30, 240))
        width -= curve_width + 8
        box = Box(width + 26, 6, curve_width, min(figure.height - 8, curve_width + 10))
        draw_curve_panel(PerformanceCurvesChart((evaluation,)), figure, box, marks_threshold=False)
    text_width = min(width, figure.width - 90)
    top = figure.draw_paragraph(describe_best_model(evaluation), 6, text_width) + 8
    row_count = len(evaluation.models) + 1
    row_height = min(max((figure.height - top - 80) / row_count, MIN_ROW_HEIGHT), _MAX_ROW_HEIGHT)
    _draw_table(evaluation, figure, Box(12, top + 22, width, row_height * row_count))
    figure.draw_paragraph(describe_method(evaluation), top + 42 + row_height * row_count, width, muted=True)


def _draw_table(evaluation: SupervisedEvaluation, figure: ChartFigure, box: Box) -> None:
    """Draw a row for each model and the baseline in `box`, and the headings above it."""
    models, style = [*evaluation.models, evaluation.baseline], figure.style
    colors = [*map(get_group_color, range(len(evaluation.models))), NO_GROUP_COLOR]
    row_height = box.height / len(models)
    centers = [box.top + (index + 0.5) * row_height for index in range(len(models))]
    columns = [[format_metric_and_deviation(evaluation, s, metric) for s in models] for metric in evaluation.metrics]
    value_widths = [1.12 * measure_max_text_width(value for value, _ in cells) + 4 for cells in columns]
    widths = [
        max(value_width + 0.9 * measure_max_text_width(deviation for _, deviation in cells), heading_width) + 16
        for cells, value_width, heading_width in zip(
            columns, value_widths, (measure_max_text_width([tr(m.title)]) for m in evaluation.metrics), strict=True
        )
    ]
    names_width = 1.1 * measure_max_text_width(scores.name[:60] for scores in models) + 30
    names_width = max(80, min(names_width, box.width - sum(widths)))
    figure.draw_text(box.left, box.top - 11, tr("Model"), size=8, color=style.muted_text)
    for index, (scores, y) in enumerate(zip(models, centers, strict=True)):
        figure.queue_box_fill(Box(box.left, round(y - row_height / 2), box.width, 1), style.grid)
        draw_swatch(figure, box.left, y, colors[index])
        color = style.muted_text if scores is evaluation.baseline else style.text
        figure.draw_text(box.left + 16, y, elide_text(scores.name, names_width - 22), color=color)
        lines = (
            f"{tr(m.title)}: {' '.join(cells[index])}" for m, cells in zip(evaluation.metrics, columns, strict=True)
        )
        figure.add_hit_region(
            Box(box.left, y - row_height / 2, box.width, row_height), "\n".join([scores.name, *lines])
        )
    x = box.left + names_width
    for metric, cells, value_width, width in zip(evaluation.metrics, columns, value_widths, widths, strict=True):
        figure.draw_text(x, box.top - 11, tr(metric.title), size=8, color=style.muted_text)
        values = [getattr(scores, metric.attribute) for scores in models]
        best = (max if metric.is_higher_better else min)((value for value in values if value is not None), default=0)
        for value, (text, deviation), y in zip(values, cells, centers, strict=True):
            figure.draw_text(x + value_width - 4, y, text, ha="right", weight="bold" if value == best else "normal")
            figure.draw_text(x + value_width, y, deviation, size=8, color=style.muted_text)
        x += width
    if (spread_width := box.left + box.width - x - 10) >= _MIN_SPREAD_WIDTH:
        _draw_fold_spread(evaluation, figure, box._replace(left=x, width=spread_width), colors)


def _draw_fold_spread(evaluation: SupervisedEvaluation, figure: ChartFigure, box: Box, colors: list[str]) -> None:
    metric, style = evaluation.metrics[0], figure.style
    title = tr("{metric} by fold", metric=tr(metric.title)) if evaluation.fold_count > 1 else tr(metric.title)
    figure.draw_text(box.left, box.top - 11, elide_text(title, box.width), size=8, color=style.muted_text)
    axes = figure.add_axes(*box)
    for index, scores in enumerate([*evaluation.models, evaluation.baseline]):
        values = scores.get_fold_values(metric)
        offsets = np.linspace(-0.2, 0.2, len(values)) * (len(values) > 1)
        axes.plot(values, index + offsets, "o", ms=4, color=colors[index], alpha=0.75, mew=0)
        if evaluation.fold_count > 1 and (pooled := getattr(scores, metric.attribute)) is not None:
            axes.plot([pooled, pooled], [index - 0.32, index + 0.32], color=style.text, lw=1.1)
    axes.set(ylim=(len(colors) - 0.5, -0.5), yticks=[])
    axes.spines[:].set_visible(False)
    axes.tick_params(labelsize=8, pad=3)
    set_numeric_ticks(axes.xaxis, int(box.width / 60))
