"""Drawing of the performance curves, the cost by threshold, and the table of scores at the threshold."""

import numpy as np

from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width
from flowtool.charts.style import get_group_color
from flowtool.charts.supervised.curves import (
    CURVE_TITLES,
    MIN_SINGLE_ROW_WIDTH,
    TABLE_ROW_HEIGHT,
    THRESHOLDS,
    CurveType,
    ModelCurve,
    PerformanceCurvesChart,
)
from flowtool.charts.supervised.panels import add_titled_axes, draw_swatch
from flowtool.evaluation.supervised.metrics import divide_or_nan
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.typing import FloatArray

AXIS_TITLES = {
    "roc": (mark_translatable("False positive rate"), mark_translatable("True positive rate")),
    "precision-recall": (mark_translatable("Recall"), mark_translatable("Precision")),
    "lift": (mark_translatable("Fraction of rows, most probable first"), mark_translatable("Lift")),
    "calibration": (mark_translatable("Predicted probability"), mark_translatable("Observed fraction")),
}
_MAX_POINT_COUNT = 2000
_CALIBRATION_BIN_COUNT = 10
_DASHES = (0, (4, 3))


def draw_performance_curves(chart: PerformanceCurvesChart, figure: ChartFigure) -> None:
    table_height = 86 + TABLE_ROW_HEIGHT * len(chart.model_curves)
    if figure.width >= MIN_SINGLE_ROW_WIDTH and (figure.interactive or figure.height < 400):
        table_width = min(430, figure.width * 0.42)
        plots = Box(8, 4, figure.width - table_width - 28, min(figure.height - 6, 420))
        table = Box(plots.width + 14, 4, table_width, table_height)
    else:
        plots = Box(8, 4, figure.width - 16, min(figure.height - table_height - 6, figure.width / 2))
        table = Box(12, plots.height + 8, min(figure.width - 24, 560), table_height)
    half = plots._replace(width=plots.width / 2)
    draw_curve_panel(chart, figure, half, marks_threshold=True)
    _draw_cost_panel(chart, figure, half._replace(left=half.left + half.width))
    _draw_table(chart, figure, table)


def _convert_to_coordinates(
    curve_type: CurveType, model: ModelCurve, true_positives: FloatArray, false_positives: FloatArray
) -> tuple[FloatArray, FloatArray]:
    positives, negatives = model.curve.true_positives[-1], model.curve.false_positives[-1]
    with np.errstate(invalid="ignore", divide="ignore"):
        recall, precision = true_positives / positives, true_positives / (true_positives + false_positives)
        if curve_type == "roc":
            return false_positives / negatives, recall
        if curve_type == "precision-recall":
            return recall, precision
        return (true_positives + false_positives) / (positives + negatives), precision * (1 + negatives / positives)


def compute_curve_points(curve_type: CurveType, model: ModelCurve) -> tuple[FloatArray, FloatArray]:
    """Return the vertices of the curve. Rows with equal probabilities are interpolated, as if in random order."""
    if curve_type == "calibration":
        return _compute_calibration_points(model)
    _, true_positives, false_positives = model.curve
    totals = true_positives + false_positives
    grid = np.linspace(0, totals[-1], _MAX_POINT_COUNT)
    grid = np.union1d(grid, totals) if len(totals) <= _MAX_POINT_COUNT else grid
    if curve_type != "roc":
        grid = grid[grid >= totals[-1] / 200]  # the precision of the first few rows is noise
    hits = np.interp(grid, totals, true_positives)
    return _convert_to_coordinates(curve_type, model, hits, grid - hits)


def _compute_calibration_points(model: ModelCurve) -> tuple[FloatArray, FloatArray]:
    """Return the mean probability and the positive fraction of bins of about equally many rows."""
    metrics = model.metrics
    probabilities = metrics.predictions[:, model.class_code]
    edges = np.quantile(probabilities, np.linspace(0, 1, _CALIBRATION_BIN_COUNT + 1)[1:-1])
    # A probability that equals an edge has its own bin, so that a model with few distinct values keeps them apart.
    is_tied = np.isin(probabilities, edges[1:][edges[1:] == edges[:-1]])
    bins = np.searchsorted(edges, probabilities) + is_tied
    totals, predicted, observed = (
        np.bincount(bins, metrics.weights * values)
        for values in (1, probabilities, metrics.targets == model.class_code)
    )
    return predicted[totals > 0] / totals[totals > 0], observed[totals > 0] / totals[totals > 0]


def draw_curve_panel(chart: PerformanceCurvesChart, figure: ChartFigure, box: Box, marks_threshold: bool) -> None:
    curve_type, style = chart.settings.curve, figure.style
    title = f"{tr(CURVE_TITLES[curve_type])}: {chart.positive_label}"
    x_title, y_title = AXIS_TITLES[curve_type]
    axes = add_titled_axes(figure, box, title, tr(x_title), tr(y_title))
    counts = chart.model_curves[0].curve.get_counts(0)
    prevalence = divide_or_nan(counts.true_positives, sum(counts))
    chance = {"precision-recall": [prevalence] * 2, "lift": [1.0, 1.0]}.get(curve_type, [0.0, 1.0])
    axes.plot([0, 1], chance, color=style.muted_text, lw=0.9, ls=_DASHES)
    for index, model in enumerate(chart.model_curves):
        color, marker = get_group_color(index), "o" if curve_type == "calibration" else ""
        axes.plot(*compute_curve_points(curve_type, model), color=color, lw=1.5, marker=marker, ms=3.5)
        if marks_threshold and curve_type != "calibration":
            point = _convert_to_coordinates(
                curve_type, model, *np.array(model.curve.get_counts(chart.threshold))[:2, None]
            )
            axes.plot(*point, "o", ms=7, mfc=color, mec=style.background, mew=1.2, zorder=4, clip_on=False)
    axes.set(xlim=(-0.01, 1.01), ylim=(0, None) if curve_type == "lift" else (-0.01, 1.02))


def _draw_cost_panel(chart: PerformanceCurvesChart, figure: ChartFigure, box: Box) -> None:
    style = figure.style
    x_title = tr("Threshold (drag to change)") if figure.interactive else tr("Threshold")
    axes = add_titled_axes(figure, box, tr("Cost of errors"), x_title, tr("Total cost"), tick_width=46)
    plot = figure.plot_boxes[-1]
    for index, model in enumerate(chart.model_curves):
        costs = [chart.compute_cost(model.curve.get_counts(threshold)) for threshold in THRESHOLDS]
        axes.plot(THRESHOLDS, costs, color=get_group_color(index), lw=1.5)
    axes.set(xlim=(0, 1), ylim=(0, None))
    axes.axvline(chart.threshold, color=style.text, lw=1.2, ls=_DASHES)
    label_box = {"boxstyle": "round,pad=0.25", "fc": style.text, "lw": 0}
    x, text = plot.left + chart.threshold * plot.width, format_number(chart.threshold, ".2f")
    figure.draw_text(x, plot.top + 10, text, ha="center", size=8.5, color=style.background, bbox=label_box)
    strip_width = plot.width / (len(THRESHOLDS) - 1)
    for threshold in THRESHOLDS if figure.interactive else ():
        header, *rows = chart.build_rows(threshold)
        lines = (f"{row[0]}: {', '.join(map('{} {}'.format, header[2:], row[2:], strict=True))}" for row in rows)
        strip = plot._replace(left=plot.left + threshold * plot.width - strip_width / 2, width=strip_width)
        tooltip = "\n".join([chart.describe_threshold(threshold), *lines])
        figure.add_hit_region(strip, tooltip, draggable=True, threshold=threshold)


def _draw_table(chart: PerformanceCurvesChart, figure: ChartFigure, box: Box) -> None:
    style, rows = figure.style, chart.build_rows(chart.threshold)
    title = elide_text(chart.describe_threshold(chart.threshold), box.width, 1.1)
    figure.draw_text(box.left, box.top + 9, title, weight="bold", size=8.5)
    widths = [measure_max_text_width(column) + 11 for column in list(zip(*rows, strict=True))[1:]]
    rights = box.left + box.width - sum(widths) + np.cumsum(widths)
    y = box.top + 30
    for index, (name, *cells) in enumerate(rows, -1):
        properties = {"size": 8, "color": style.muted_text} if index < 0 else {}
        if index >= 0:
            draw_swatch(figure, box.left, y, get_group_color(index))
        figure.draw_text(box.left + 15 * (index >= 0), y, elide_text(name, box.width - sum(widths) - 15), **properties)
        for cell, right in zip(cells, rights, strict=True):
            figure.draw_text(right, y, cell, ha="right", **properties)
        figure.queue_box_fill(Box(box.left, round(y + TABLE_ROW_HEIGHT / 2), box.width, 1), style.grid)
        y += TABLE_ROW_HEIGHT
    figure.draw_paragraph(chart.describe_lowest_cost(), y - 4, box.width - 20, muted=True, left=box.left)
