"""The score of a prequential evaluation by the number of rows seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flowtool.charts.chart import Chart
from flowtool.evaluation.supervised import SupervisedEvaluation
from flowtool.evaluation.supervised.scores import ModelScores
from flowtool.language import mark_translatable, tr
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.supervised.learning_curve_drawing import draw_learning_curve

_MAX_POINT_COUNT = 1000


@dataclass(frozen=True, eq=False)
class LearningCurveChart(Chart):
    title = mark_translatable("Learning Curve")

    row_counts: IndexArray
    scores: dict[str, FloatArray]
    """By model name: the accuracy, or the RMSE of a regression, at each of `row_counts`."""
    is_classification: bool
    window: int | None

    @classmethod
    def from_evaluation(cls, evaluation: SupervisedEvaluation, window: int | None) -> Self:
        row_count = len(evaluation.baseline.targets)
        ends = np.unique(np.linspace(1, row_count, _MAX_POINT_COUNT).round().astype(np.intp))
        starts = np.maximum(ends - min(window or row_count, row_count), 0)
        scores = {
            model.name: _score_row_ranges(model, starts, ends) for model in (*evaluation.models, evaluation.baseline)
        }
        return cls(ends, scores, bool(evaluation.class_column.labels), window)

    @property
    def summary(self) -> str:
        if self.window:
            return tr("The score of the latest {count:,} rows", count=self.window)
        return tr("The score of all rows so far")

    def draw(self, figure: ChartFigure) -> None:
        draw_learning_curve(self, figure)


def _score_row_ranges(model: ModelScores, starts: IndexArray, ends: IndexArray) -> FloatArray:
    weights = np.where(np.isnan(model.targets), 0, model.weights)
    if model.class_count:
        terms = model.predictions.argmax(axis=1) == model.targets
    else:
        terms = np.nan_to_num(model.predictions[:, 0] - model.targets) ** 2
    sums, total_weights = (np.concatenate([[0], values.cumsum()]) for values in (weights * terms, weights))
    with np.errstate(invalid="ignore"):
        means = (sums[ends] - sums[starts]) / (total_weights[ends] - total_weights[starts])
    return np.asarray(means if model.class_count else np.sqrt(means))
