"""Drawing of the learning curve."""

from flowtool.charts.rendering.figure import Box, ChartFigure
from flowtool.charts.style import get_group_color
from flowtool.charts.supervised.learning_curve import LearningCurveChart
from flowtool.charts.supervised.panels import add_titled_axes, draw_model_legend
from flowtool.language import tr


def draw_learning_curve(chart: LearningCurveChart, figure: ChartFigure) -> None:
    top = draw_model_legend(figure, list(chart.scores), 4)
    box = Box(8, top, figure.width - 16, figure.height - top - 4)
    score_title = tr("Accuracy") if chart.is_classification else "RMSE"  # not translated
    axes = add_titled_axes(figure, box, chart.summary, tr("Rows"), score_title, tick_width=44)
    for index, scores in enumerate(chart.scores.values()):
        axes.plot(chart.row_counts, scores, color=get_group_color(index), lw=1.5, zorder=3 - index / 10)
    axes.set_xlim(0, chart.row_counts[-1])
    axes.set_ylim(0, 1.02 if chart.is_classification else None)
