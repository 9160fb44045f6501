"""A chart of the clustering scores for each evaluated K."""

import math
from dataclasses import dataclass

from flowtool import cluster
from flowtool.charts.chart import Chart
from flowtool.evaluation import KRecommendation
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_display_number, format_text_table
lazy from flowtool.charts.clustering.k_scores_drawing import draw_k_scores
lazy from flowtool.charts.rendering.figure import ChartFigure

_MAX_LISTED_SIZES = 12


@dataclass(frozen=True, eq=False)
class KScoresChart(Chart):
    title = mark_translatable("Choose K")

    recommendation: KRecommendation
    selected_k: int | None
    """The K that the user selected instead of the recommended one."""

    @property
    def trials(self) -> tuple[cluster.KTrial, ...]:
        return self.recommendation.k_sweep.trials

    @property
    def recommended(self) -> int:
        return self.recommendation.k

    @property
    def elbow(self) -> int | None:
        return self.recommendation.k_sweep.elbow

    @property
    def clear(self) -> bool:
        return self.recommendation.has_clear_structure

    @property
    def headings(self) -> tuple[str, ...]:
        error_heading = tr("Sum of distances") if self.recommendation.manhattan else tr("SSE")
        return error_heading, tr("Silhouette"), "Calinski-Harabasz", "Davies-Bouldin", tr("Sizes")

    def format_scores(self, trial: cluster.KTrial) -> list[str]:
        """Return the formatted value of `trial` for each of `headings`."""
        scores = trial.sse, trial.silhouette, trial.calinski_harabasz, trial.davies_bouldin
        sizes = [
            format_display_number(round(size) if self.recommendation.k_sweep.sample_rows else size)
            for size in trial.sizes
        ]
        if len(sizes) > _MAX_LISTED_SIZES:
            sizes[_MAX_LISTED_SIZES - 2 : -1] = ["…"]
        return [*("-" if math.isnan(score) else format_display_number(score) for score in scores), ", ".join(sizes)]

    @property
    def disagreement_note(self) -> str:
        """An explanation if the silhouette is highest at another K than the recommended one, else ""."""
        scored_trials = [trial for trial in self.trials if not math.isnan(trial.silhouette)]
        best_k = max(scored_trials, key=lambda trial: trial.silhouette).k if scored_trials else self.recommended
        if best_k == self.recommended or not self.recommendation.is_selected_by_elbow:
            return ""
        return tr(
            "The silhouette is highest at K = {k}, but the elbow decides: the other scores are only a cross-check.",
            k=best_k,
        )

    def draw(self, figure: ChartFigure) -> None:
        draw_k_scores(self, figure)

    def get_min_height(self, width: int) -> int:
        return 220 if width >= 700 else 400

    def text(self) -> str:
        tentative_tag = tr("suggested") if self.recommendation.is_selected_by_elbow else tr("best")
        k_by_tag = {
            tr("recommended") if self.clear else tentative_tag: self.recommended,
            tr("elbow"): self.elbow,
            tr("chosen"): self.selected_k,
        }
        rows = [
            [str(trial.k), ", ".join(tag for tag, k in k_by_tag.items() if k == trial.k), *self.format_scores(trial)]
            for trial in self.trials
        ]
        table = format_text_table([["K", "", *self.headings], *rows], left_aligned=(1, 6))
        footer = tr("The output uses K = {k}.", k=self.selected_k or self.recommended)
        return "\n".join(
            [
                *filter(
                    None, [str(self.recommendation), self.disagreement_note, self.recommendation.approximation_note]
                ),
                "",
                *table,
                "",
                footer,
            ]
        )
