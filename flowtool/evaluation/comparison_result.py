"""The scores and the text summary of a comparison of clusterings of the same rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_count, quote_value
from flowtool.utils.typing import IndexArray

_SILHOUETTE_TOLERANCE = 0.02
"""Silhouettes that differ by less than this are reported as equally good."""
CHANCE_ADJUSTED_RAND = 0.05
"""Clusterings whose adjusted Rand index is at most this are reported as unrelated."""
_AGREEMENT_BANDS = (
    (1 - 1e-12, mark_translatable("the same groups")),
    (0.8, mark_translatable("nearly the same")),
    (0.4, mark_translatable("partly alike")),
    (CHANCE_ADJUSTED_RAND, mark_translatable("loosely related")),
    (-math.inf, mark_translatable("unrelated")),
)


class ClusteringScores(NamedTuple):
    """The cluster sizes and internal scores of one clustering. With one cluster, all scores but `sse` are NaN."""

    letter: str
    title: str
    clusters: tuple[str, ...]
    original_codes: tuple[int, ...]
    """Each cluster's code in the cluster column, which determines its color."""
    sizes: tuple[float, ...]
    noise_weight: float
    """The total weight of the rows without a cluster."""
    sse: float
    silhouette: float
    calinski_harabasz: float
    davies_bouldin: float

    @property
    def noise_fraction(self) -> float:
        return self.noise_weight / (self.noise_weight + sum(self.sizes))


class PairwiseAgreement(NamedTuple):
    """The agreement of two clusterings, or of one with the classes. Weights are ignored, and noise is a group."""

    first: str
    second: str
    adjusted_rand: float
    nmi: float
    agreeing: float | None
    """The fraction of rows in matched groups under the best one-to-one matching. None for too many groups."""
    row_labels: tuple[str, ...]
    column_labels: tuple[str, ...]
    counts: IndexArray
    """The contingency table. A clustering's columns are ordered to match the rows.

    If there are too many groups to display, the smallest are merged.
    """
    color_indices: tuple[tuple[int, ...], tuple[int, ...]]
    """The color index of each row and of each column, or -1 for no color."""

    @property
    def interpretation(self) -> str:
        return tr(next(description for threshold, description in _AGREEMENT_BANDS if self.adjusted_rand > threshold))


@dataclass(frozen=True, eq=False)
class ComparisonResult:
    row_count: int
    clusterings: tuple[ClusteringScores, ...]
    pairs: tuple[PairwiseAgreement, ...]
    class_column: str | None
    against_classes: tuple[PairwiseAgreement, ...]
    """The agreement of each clustering with the class column. Empty if there is no class column."""
    manhattan: bool
    has_shared_points: bool
    """Whether all clusterings were scored on the same values with the same distance."""
    method_note: str
    """A description of the distance metric and of the excluded rows."""
    warnings: tuple[str, ...]
    has_nonconvex_method: bool
    """Whether any of the algorithms can find clusters of arbitrary shape."""

    @property
    def clusterings_by_silhouette(self) -> list[ClusteringScores]:
        """The clusterings that have a silhouette, in descending order of it."""
        scored = (clustering for clustering in self.clusterings if not math.isnan(clustering.silhouette))
        return sorted(scored, key=lambda clustering: -clustering.silhouette)

    def __str__(self) -> str:
        return " ".join(
            filter(
                None,
                [
                    self._describe_best_silhouette(),
                    self._describe_most_similar_pair(),
                    self._describe_best_class_match(),
                ],
            )
        )

    def _describe_best_silhouette(self) -> str:
        if len(self.clusterings_by_silhouette) < 2:
            return ""
        best, second = self.clusterings_by_silhouette[:2]
        format_args = {"best": best.letter, "next": second.letter}
        format_args |= {"high": format_number(best.silhouette, ".2f"), "low": format_number(second.silhouette, ".2f")}
        if best.silhouette - second.silhouette < _SILHOUETTE_TOLERANCE:
            text = tr(
                "{best} and {next} separate the rows about equally well (silhouette {high} and {low}).", **format_args
            )
        else:
            text = tr("{best} separates the rows best (silhouette {high}, against {low} for {next}).", **format_args)
        if best.noise_fraction > second.noise_fraction + 0.01:
            noise_percent = f"{best.noise_fraction:.0%}"
            text += " " + tr(
                "But {best} leaves out {percent} of the rows, which inflates its score.",
                percent=noise_percent,
                **format_args,
            )
        return f"{text} " + tr("These scores favor round clusters.") if self.has_nonconvex_method else text

    def _describe_most_similar_pair(self) -> str:
        pair = max(self.pairs, key=lambda pair: pair.adjusted_rand)
        format_args = {"first": pair.first, "second": pair.second, "description": pair.interpretation}
        if len(self.pairs) > 1:
            text = tr("The most alike are {first} and {second}: {description}.", **format_args)
        else:
            text = tr("{first} and {second} are {description}.", **format_args)
        if pair.agreeing is None:
            return text
        agreement_percent = f"{math.floor(pair.agreeing * 100 + 1e-9)}%"
        row_count_text = format_count(self.row_count, "row")
        return text + " " + tr("They agree on {percent} of the {rows}.", percent=agreement_percent, rows=row_count_text)

    def _describe_best_class_match(self) -> str:
        if self.class_column is None:
            return ""
        pair = max(self.against_classes, key=lambda pair: pair.adjusted_rand)
        if pair.adjusted_rand <= CHANCE_ADJUSTED_RAND:
            return tr("None of them matches the classes in {column}.", column=quote_value(self.class_column))
        return tr(
            "{best} is closest to the classes in {column}: {description}.",
            best=pair.first,
            column=quote_value(self.class_column),
            description=pair.interpretation,
        )
