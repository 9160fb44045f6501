"""The drift of scored rows against a model's training data."""

from dataclasses import dataclass

from flowtool.charts.chart import Chart
from flowtool.language import format_number, mark_translatable, tr
from flowtool.model.population_stability import MAJOR_PSI, MIN_ROW_COUNT, MODERATE_PSI, DistributionShift, DriftResult
from flowtool.utils.formatting import escape_control_characters, format_text_table
lazy from flowtool.charts.drift_drawing import draw_drift
lazy from flowtool.charts.rendering.figure import ChartFigure

ROW_HEIGHT = 30
_MAX_ROW_COUNT = 40


@dataclass(frozen=True, eq=False)
class DriftChart(Chart):
    title = mark_translatable("Drift")

    drift: DriftResult

    @property
    def shifts(self) -> list[DistributionShift]:
        """The predictions, then the columns with the largest shifts."""
        return self.drift.shifts[:_MAX_ROW_COUNT] if self.drift.row_count >= MIN_ROW_COUNT else []

    def draw(self, figure: ChartFigure) -> None:
        draw_drift(self, figure)

    def get_min_height(self, width: int) -> int:
        return 130 + ROW_HEIGHT * len(self.shifts)

    def describe_index(self) -> str:
        return tr(
            "PSI is the population stability index: under {moderate} is stable, and over {major} is a major shift.",
            moderate=MODERATE_PSI,
            major=MAJOR_PSI,
        )

    def text(self) -> str:
        if not self.shifts:
            return self.drift.format_summary()
        rows = [
            [shift.name, format_number(shift.psi, ".2f"), shift.describe_level(), shift.describe_largest_change()]
            for shift in self.shifts
        ]
        header = [tr("Column"), "PSI", tr("Drift"), tr("Largest change")]
        table = format_text_table([header, *([*map(escape_control_characters, row)] for row in rows)], 1, (0, 2, 3))
        return "\n".join([self.drift.format_summary(), "", *table, "", self.describe_index()])
