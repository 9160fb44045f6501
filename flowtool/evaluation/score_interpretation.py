"""Text that interprets clustering scores and recommends a K."""

from dataclasses import dataclass

from flowtool import cluster
from flowtool.language import format_number, mark_translatable, tr

_MIN_ROWS_FOR_STRUCTURE = 30
# The thresholds are from Kaufman and Rousseeuw (1990).
_SILHOUETTE_BANDS = (
    (0.7, mark_translatable("the clusters stand well apart")),
    (0.5, mark_translatable("the clusters are reasonably distinct")),
    (0.25, mark_translatable("the clusters are weak, and partly overlap")),
)
_SELECTION_EXPLANATIONS = {
    "elbow": mark_translatable("It is the elbow, after which the gain from another cluster falls most."),
    "unimodal_split": mark_translatable(
        "It is the next elbow after K = 2, which would split the rows where the numeric columns show no gap."
    ),
    "larger_margin": mark_translatable(
        "It is the next elbow after K = 2, and stands out more than K = 2 from data without clusters."
    ),
}


def describe_silhouette(mean_silhouette: float) -> str:
    return tr(
        next(
            (description for threshold, description in _SILHOUETTE_BANDS if mean_silhouette > threshold),
            mark_translatable("the clusters overlap heavily"),
        )
    )


@dataclass(frozen=True)
class KRecommendation:
    """The result of scoring a range of K. `str()` gives the recommendation as text."""

    k_sweep: cluster.KSweep
    row_count: int
    k_max: int
    manhattan: bool
    used_global_search: bool

    @property
    def k(self) -> int:
        return self.k_sweep.best.k

    @property
    def has_clear_structure(self) -> bool:
        return self.k_sweep.is_significant

    @property
    def approximation_note(self) -> str:
        """A note if the scores come from a sample or a shorter search instead of the output clustering, else ""."""
        if sample_size := self.k_sweep.sample_rows:
            format_args = {"sample": format_number(sample_size), "all": format_number(self.row_count)}
            return tr("Scores and sizes are estimated from a sample of {sample} of the {all} rows.", **format_args)
        search_was_shortened = self.k_sweep.is_budget_reduced and self.used_global_search
        return tr("Over so wide a range, each K was scored after a shorter search.") if search_was_shortened else ""

    @property
    def is_selected_by_elbow(self) -> bool:
        return self.k_sweep.reason != "score"

    def __str__(self) -> str:
        score, trials = self.k_sweep.best.silhouette, self.k_sweep.trials
        score_text = tr(
            "silhouette {score}, against {baseline} for similar data without clusters",
            score=format_number(score, ".2f"),
            baseline=format_number(self.k_sweep.null_silhouette, ".2f"),
        )
        format_args = {"k": self.k, "scores": score_text, "low": trials[0].k, "high": trials[-1].k}
        explanation = [tr(_SELECTION_EXPLANATIONS[self.k_sweep.reason])] if self.is_selected_by_elbow else []
        if self.has_clear_structure:
            recommendation = tr(
                "K = {k} is recommended: {description} ({scores}).",
                description=describe_silhouette(score),
                **format_args,
            )
            range_hint = [tr("It is the largest K tried, so widen the range.")] if self.k == self.k_max else []
            return " ".join([recommendation, *explanation, *range_hint])
        if self.row_count < _MIN_ROWS_FOR_STRUCTURE:
            conclusion = tr("So few rows show no clear cluster structure.")
        else:
            conclusion = tr("The data has no clear cluster structure for K from {low} to {high}.", **format_args)
        if self.is_selected_by_elbow:
            suggestion = tr(
                "K = {k} is a starting point ({scores}), but choose K by what is useful to you.", **format_args
            )
        else:
            suggestion = tr("K = {k} scores best ({scores}), but choose K by what is useful to you.", **format_args)
        return " ".join([conclusion, suggestion, *explanation])
