"""The confusion matrix of each model. A click on a cell selects its rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from flowtool.charts.chart import Chart
from flowtool.data import Table
from flowtool.evaluation.supervised.scores import SupervisedEvaluation
from flowtool.language import mark_translatable
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.selection.predicates import Highlight
lazy from flowtool.charts.supervised.confusion_drawing import draw_confusion_matrices

MAX_CLASS_COUNT = 20
MIN_CELL_HEIGHT = 22
HEADER_HEIGHT = 58
LABELS_WIDTH = 110


@dataclass(frozen=True, eq=False)
class ConfusionChart(Chart):
    title = mark_translatable("Confusion")

    evaluation: SupervisedEvaluation
    highlight: Highlight | None = None

    @property
    def table(self) -> Table:
        return self.evaluation.table

    @cached_property
    def class_codes(self) -> list[int]:
        """The classes that are drawn: all, or else the most frequent."""
        weights = self.evaluation.baseline.confusion_matrix.sum(axis=1)
        return sorted(np.argsort(-weights, kind="stable")[:MAX_CLASS_COUNT].tolist())

    def compute_grid_shape(self, width: int) -> tuple[int, int]:
        """Return the number of rows and of columns in which the matrices are arranged."""
        model_count = len(self.evaluation.models)
        column_count = max(1, min(model_count, width // (LABELS_WIDTH + 30 + 52 * len(self.class_codes))))
        return math.ceil(model_count / column_count), column_count

    def with_highlight(self, highlight: Highlight | None) -> Self:
        return self if highlight is self.highlight else replace(self, highlight=highlight)

    def redact(self, show_ids: bool) -> Self:
        return replace(self, evaluation=self.evaluation.mask_rare_classes())

    def draw(self, figure: ChartFigure) -> None:
        draw_confusion_matrices(self, figure)

    def get_min_height(self, width: int) -> int:
        matrix_height = max(70, MIN_CELL_HEIGHT * len(self.class_codes))
        return 48 + self.compute_grid_shape(width)[0] * (HEADER_HEIGHT + matrix_height + 10)
