"""The predictions and residuals of regression models."""

from dataclasses import dataclass

from flowtool.charts.chart import Chart
from flowtool.evaluation.supervised.scores import SupervisedEvaluation
from flowtool.language import mark_translatable
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.supervised.residuals_drawing import draw_residuals

MIN_SINGLE_ROW_WIDTH = 700
"""From this width in pixels, the plots are drawn side by side."""


@dataclass(frozen=True, eq=False)
class ResidualsChart(Chart):
    title = mark_translatable("Residuals")

    evaluations: tuple[SupervisedEvaluation, ...]

    def draw(self, figure: ChartFigure) -> None:
        draw_residuals(self, figure)

    def get_min_height(self, width: int) -> int:
        return 190 if width >= MIN_SINGLE_ROW_WIDTH else 620
