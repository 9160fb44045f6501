"""The columns ranked by how well they predict the class."""

from dataclasses import dataclass, field

from flowtool.charts.chart import Chart
from flowtool.data.redaction import PrivateLabels
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters, format_text_table
lazy from flowtool.charts.attribute_ranking_drawing import draw_attribute_ranking
lazy from flowtool.charts.rendering.figure import ChartFigure

MAX_BAR_COUNT = 60
BAR_PITCH = 20


@dataclass(frozen=True, eq=False)
class AttributeRankingChart(Chart):
    title = mark_translatable("Ranking")

    scores: dict[str, float]
    """The score of each column by name, from the best to the worst."""
    selected: list[str]
    """In rank order, or in table order if a subset search chose them."""
    score_name: str
    """The untranslated name of the score."""
    class_name: str
    is_subset_search: bool
    private_labels: PrivateLabels = field(default_factory=dict, kw_only=True)
    """Those after which one-hot columns are named, for `IndicatorMask`."""
    aggregations: tuple[object, ...] = field(default=(), kw_only=True)
    """Those of the table, which name the columns of a pivot, for `IndicatorMask`."""

    @property
    def summary(self) -> str:
        return tr(
            "{score} with respect to {column}. Columns kept: {count:,} of {total:,}.",
            score=tr(self.score_name),
            column=escape_control_characters(self.class_name),
            count=len(self.selected),
            total=len(self.scores),
        )

    def draw(self, figure: ChartFigure) -> None:
        draw_attribute_ranking(self, figure)

    def get_min_height(self, width: int) -> int:
        return 76 + BAR_PITCH * min(len(self.scores), MAX_BAR_COUNT)

    def text(self) -> str:
        selected = set(self.selected)
        rows = [
            [str(rank), escape_control_characters(name), format_number(score, ".5f"), tr("yes") * (name in selected)]
            for rank, (name, score) in enumerate(self.scores.items(), 1)
        ]
        header = [tr("Rank"), tr("Column"), tr(self.score_name), tr("Kept")]
        return "\n".join([self.summary, "", *format_text_table([header, *rows], left_aligned=(1, 3))])
