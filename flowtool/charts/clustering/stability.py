"""A chart of how often each segment is recovered in resampled runs, and how often each row stays in it."""

from dataclasses import dataclass

from flowtool.charts.chart import Chart
from flowtool.evaluation import SegmentStability, StabilityResult
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters, format_display_number, format_text_table
lazy from flowtool.charts.clustering.stability_drawing import draw_stability
lazy from flowtool.charts.rendering.figure import ChartFigure

MIN_TWO_COLUMN_WIDTH = 800
"""From this width in pixels, the row histogram is drawn beside the segments instead of below them."""
MIN_ROW_HEIGHT = 20


@dataclass(frozen=True, eq=False)
class StabilityChart(Chart):
    title = mark_translatable("Stability")

    stability: StabilityResult

    @property
    def segments(self) -> tuple[SegmentStability, ...]:
        return self.stability.segments

    @property
    def adjusted_rand(self) -> float:
        """The mean adjusted Rand index between each run and the original clustering."""
        return sum(self.stability.adjusted_rand) / self.stability.run_count

    @property
    def headings(self) -> list[str]:
        return [tr("Segment"), tr("Size"), tr("Overlap"), tr("Recovered"), tr("Interpretation"), tr("Mixes with")]

    def format_row(self, segment: SegmentStability) -> list[str]:
        """Return the formatted value of `segment` for each of `headings`."""
        recovered_text = tr("{count} of {runs}", count=segment.stable_run_count, runs=self.stability.run_count)
        cells = (
            format_display_number(segment.size),
            format_number(segment.overlap, ".2f"),
            recovered_text,
            segment.reading,
        )
        return [escape_control_characters(segment.name), *cells, escape_control_characters(segment.mixes_with or "")]

    def draw(self, figure: ChartFigure) -> None:
        draw_stability(self, figure)

    def get_min_height(self, width: int) -> int:
        line_count = sum(
            len(text) * 7 // max(100, width - 90) + 1 for text in (str(self.stability), self.stability.method_note)
        )
        return (
            17 * line_count
            + 74
            + max(80, MIN_ROW_HEIGHT * len(self.segments))
            + (0 if width >= MIN_TWO_COLUMN_WIDTH else 170)
        )

    def text(self) -> str:
        table = format_text_table([self.headings, *map(self.format_row, self.segments)], left_aligned=(0, 4, 5))
        explanation = tr(
            "Overlap compares a segment with the most similar cluster of a run: 1 is the same rows, and from 0.75 it "
            "counts as recovered. The runs agree with the whole clustering at an adjusted Rand index of {rand}.",
            rand=format_number(self.adjusted_rand, ".2f"),
        )
        return "\n".join([str(self.stability), "", *table, "", self.stability.method_note, explanation])
