"""Drawing of actual values and residuals against predictions, and of the residuals' histogram."""

from typing import Any

import numpy as np

from flowtool.charts.rendering.figure import Box, ChartFigure
from flowtool.charts.style import get_group_color
from flowtool.charts.supervised.panels import add_titled_axes, draw_model_legend
from flowtool.charts.supervised.residuals import MIN_SINGLE_ROW_WIDTH, ResidualsChart
from flowtool.evaluation.supervised.scores import list_named_models
from flowtool.language import tr

_MAX_POINT_COUNT = 3000
_BIN_COUNT = 30
_TICK_WIDTH = 48


def draw_residuals(chart: ResidualsChart, figure: ChartFigure) -> None:
    names, models, _ = zip(*list_named_models(chart.evaluations), strict=True)
    top = draw_model_legend(figure, names, 6) + 2
    if any(len(scores.labeled.targets) > _MAX_POINT_COUNT for scores in models):
        top = figure.draw_paragraph(
            tr("The points are a random sample of {count:,} rows.", count=_MAX_POINT_COUNT), top, muted=True
        )
    if figure.width >= MIN_SINGLE_ROW_WIDTH:
        width = (figure.width - 16) / 3
        boxes = [Box(8 + index * width, top, width, min(figure.height - top - 2, width + 30)) for index in range(3)]
    else:
        height = (figure.height - top) / 3
        boxes = [Box(8, top + index * height, figure.width - 16, height - 4) for index in range(3)]
    class_name, residual_title = chart.evaluations[0].class_column.name, tr("Actual − predicted")
    fit_axes = add_titled_axes(figure, boxes[0], class_name, tr("Predicted"), tr("Actual"), _TICK_WIDTH)
    residual_axes = add_titled_axes(figure, boxes[1], tr("Residuals"), tr("Predicted"), residual_title, _TICK_WIDTH)
    histogram_axes = add_titled_axes(
        figure, boxes[2], tr("Distribution of residuals"), residual_title, tr("Rows"), _TICK_WIDTH
    )
    residuals = [scores.labeled.targets - scores.labeled.predictions[:, 0] for scores in models]
    edges = np.histogram_bin_edges(np.concatenate(residuals), _BIN_COUNT)
    for index, (scores, errors) in enumerate(zip(models, residuals, strict=True)):
        labeled, color = scores.labeled, get_group_color(index)
        rows = np.random.default_rng(0).choice(len(errors), min(len(errors), _MAX_POINT_COUNT), replace=False)
        is_dense = len(rows) * len(models) > 1000
        marker_style: dict[str, Any] = {
            "ms": 2.5 if is_dense else 4,
            "alpha": 0.35 if is_dense else 0.65,
            "mew": 0,
            "color": color,
        }
        fit_axes.plot(labeled.predictions[rows, 0], labeled.targets[rows], "o", **marker_style)
        residual_axes.plot(labeled.predictions[rows, 0], errors[rows], "o", **marker_style)
        counts = np.histogram(errors, edges, weights=labeled.weights)[0]
        histogram_axes.stairs(counts, edges, color=color, fill=True, alpha=0.18)
        histogram_axes.stairs(counts, edges, color=color, lw=1.3)
    line_style: dict[str, Any] = {"color": figure.style.muted_text, "lw": 0.9, "ls": (0, (4, 3))}
    fit_axes.axline((float(models[0].labeled.targets.mean()),) * 2, slope=1, **line_style)
    residual_axes.axhline(0, **line_style)
    histogram_axes.axvline(0, **line_style)
