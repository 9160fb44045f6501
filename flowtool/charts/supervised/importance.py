"""The permutation importance of the input columns, for each model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from flowtool.charts.chart import Chart
from flowtool.data import truncate_text
from flowtool.evaluation.supervised.scores import SupervisedEvaluation
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_display_number, format_text_table
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.supervised.importance_drawing import draw_importances
lazy from flowtool.evaluation.supervised.importance import ColumnImportance

MAX_DRAWN_COLUMNS = 15


@dataclass(frozen=True, eq=False)
class ImportanceChart(Chart):
    title = mark_translatable("Importance")

    model_names: tuple[str, ...]
    importances: tuple[dict[str, ColumnImportance], ...]
    """For each model, by column name."""
    is_classification: bool

    @classmethod
    def from_evaluation(
        cls, evaluation: SupervisedEvaluation, progress_callback: ProgressCallback = ignore_progress
    ) -> Self:
        return cls(
            tuple(scores.name for scores in evaluation.models),
            tuple({item.name: item for item in s.get_importances(progress_callback)} for s in evaluation.models),
            bool(evaluation.class_column.labels),
        )

    @cached_property
    def column_names(self) -> list[str]:
        """The columns that any model uses, in descending order of their total importance."""
        names = dict.fromkeys(name for by_name in self.importances for name in by_name)
        return sorted(
            names, key=lambda name: -sum(by_name[name].value for by_name in self.importances if name in by_name)
        )

    @property
    def row_height(self) -> int:
        return max(18, 6 * len(self.model_names) + 6)

    @property
    def description(self) -> str:
        if not self.column_names:
            return tr("The predictions depend on no column.")
        if self.is_classification:
            return tr(
                "How much the AUC on test rows falls when a column is shuffled. Related columns share the credit."
            )
        return tr("How much the RMSE on test rows rises when a column is shuffled. Related columns share the credit.")

    def format_row(self, name: str) -> list[str]:
        cells = (
            format_display_number(round(by_name[name].value, 12)) if name in by_name else ""
            for by_name in self.importances
        )
        return [truncate_text(name), *cells]

    def draw(self, figure: ChartFigure) -> None:
        draw_importances(self, figure)

    def get_min_height(self, width: int) -> int:
        legend_height = 18 * (1 + len(self.model_names) * 170 // width)
        return 70 + legend_height + self.row_height * min(len(self.column_names), MAX_DRAWN_COLUMNS)

    def text(self) -> str:
        rows = [[tr("Column"), *map(truncate_text, self.model_names)], *map(self.format_row, self.column_names)]
        return "\n".join([self.description, "", *format_text_table(rows)])
