"""A table of each model's scores with their spread over the folds, beside the ROC curves."""

from dataclasses import dataclass

from flowtool.charts.chart import Chart
from flowtool.evaluation.supervised.scores import SupervisedEvaluation
from flowtool.language import mark_translatable
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.supervised.comparison_drawing import draw_model_comparison

MIN_ROW_HEIGHT = 22


@dataclass(frozen=True, eq=False)
class ModelComparisonChart(Chart):
    title = mark_translatable("Comparison")

    evaluation: SupervisedEvaluation

    def draw(self, figure: ChartFigure) -> None:
        draw_model_comparison(self, figure)

    def get_min_height(self, width: int) -> int:
        return (120 if width >= 700 else 155) + MIN_ROW_HEIGHT * (len(self.evaluation.models) + 1)
