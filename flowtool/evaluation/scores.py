"""Internal and external scores of one clustering."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flowtool import cluster
from flowtool.data import Column
from flowtool.evaluation.labeled_points import LabeledPoints
from flowtool.language import tr
from flowtool.model import profile
from flowtool.model.clustering.label_columns import factorize_class_column
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import LabelArray

MAX_MATCHED_CLUSTERS = 1000
MAX_MATCHED_CLASSES = 200
_MIN_CLUSTER_ROWS = 10
_BASE_Z_THRESHOLD = 3


class ClassesToClusters(NamedTuple):
    """Weka's classes-to-clusters evaluation. It counts rows, not weights."""

    classes: list[str]
    counts: list[list[int]]
    """The contingency table, indexed by cluster and then by class."""
    assigned_classes: list[str | None]
    incorrect: int
    incorrect_percent: float

    @property
    def class_fractions(self) -> list[list[float]]:
        """`counts` divided by each cluster's total. NaN for a cluster in which no row has a class."""
        return [[count / sum(row) if any(row) else math.nan for count in row] for row in self.counts]

    def describe_largest_class_difference(self, cluster_names: Sequence[str]) -> str:
        """Describe the class whose fraction differs most between clusters. Return "" if none differs significantly."""
        counts = np.array(self.counts)
        sizes, overall_fractions = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
        large_clusters = np.flatnonzero(sizes >= _MIN_CLUSTER_ROWS)
        if len(large_clusters) < 2:
            return ""
        fractions = counts[large_clusters] / sizes[large_clusters, None]
        lowest = large_clusters[fractions.argmin(axis=0)]
        highest = large_clusters[fractions.argmax(axis=0)]
        differences = np.ptp(fractions, axis=0)
        # Correct for multiple comparisons: the extremes of many clusters differ more by chance alone.
        z_threshold = _BASE_Z_THRESHOLD + math.sqrt(math.log(len(large_clusters) / 2))
        is_significant = differences > z_threshold * np.sqrt(
            overall_fractions * (1 - overall_fractions) * (1 / sizes[lowest] + 1 / sizes[highest])
        )
        # A small cluster at an extreme must not hide a clear difference between a large one and the other rows.
        variances = np.outer(1 / sizes[large_clusters] - 1 / sizes.sum(), overall_fractions * (1 - overall_fractions))
        is_significant |= (np.abs(fractions - overall_fractions) > (z_threshold + 1) * np.sqrt(variances)).any(axis=0)
        if not (is_significant & (differences > 0)).any():
            return ""
        class_index = profile.choose_class_label(self.classes, overall_fractions, differences * is_significant)
        overall = overall_fractions[class_index]
        low, high = fractions[:, class_index].min(), fractions[:, class_index].max()
        range_text = tr(
            "The share of {label} runs from {low} in {first} to {high} in {second}, against {overall} in all clusters.",
            label=quote_value(self.classes[class_index]),
            low=profile.format_rate(low, overall),
            first=quote_value(cluster_names[lowest[class_index]]),
            high=profile.format_rate(high, overall),
            second=quote_value(cluster_names[highest[class_index]]),
            overall=profile.format_rate(overall, overall),
        )
        low_lift, high_lift = profile.format_lift(low / overall), profile.format_lift(high / overall)
        return f"{range_text} " + tr("Its lift runs from {low} to {high}.", low=low_lift, high=high_lift)


@dataclass(frozen=True)
class EvaluationScores:
    """With one cluster, the silhouette, Calinski-Harabasz and Davies-Bouldin scores are NaN.

    Without a class column, `class_name`, `adjusted_rand`, `nmi` and `classes_to_clusters` are None.
    """

    cluster_names: tuple[str, ...]
    sizes: tuple[float, ...]
    sse: float
    silhouette: float
    cluster_silhouettes: tuple[float, ...]
    sample_size: int | None
    """The number of rows sampled for the silhouette, or None if all rows were used."""
    sample_note: str
    calinski_harabasz: float
    davies_bouldin: float
    class_name: str | None = None
    unlabeled_count: int = 0
    """The number of clustered rows without a class."""
    adjusted_rand: float | None = None
    nmi: float | None = None
    classes_to_clusters: ClassesToClusters | None = None


def compute_scores(
    labeled_points: LabeledPoints,
    class_column: Column | None,
    max_sample_size: int | None,
    seed: int,
    progress_callback: ProgressCallback,
) -> EvaluationScores:
    class_rows = _get_cluster_and_class_codes(labeled_points, class_column) if class_column else None
    dispersion = cluster.compute_dispersion_scores(labeled_points.points, labeled_points.labels, progress_callback)
    silhouette = None
    if len(labeled_points.names) > 1:
        silhouette = labeled_points.compute_silhouette(max_sample_size, seed, progress_callback)
    scores = EvaluationScores(
        cluster_names=labeled_points.names,
        sizes=tuple(dispersion.sizes.tolist()),
        sse=dispersion.sse,
        silhouette=silhouette.mean if silhouette else math.nan,
        cluster_silhouettes=tuple(silhouette.cluster_means.tolist()) if silhouette else (math.nan,),
        sample_size=len(silhouette.rows) if silhouette and silhouette.is_sampled else None,
        sample_note=labeled_points.format_sample_note(silhouette) if silhouette else "",
        calinski_harabasz=dispersion.calinski_harabasz,
        davies_bouldin=dispersion.davies_bouldin,
    )
    if not (class_column and class_rows):
        return scores
    adjusted_rand, nmi = cluster.compute_adjusted_rand_and_nmi(*class_rows[:2])
    return replace(
        scores,
        class_name=class_column.name,
        unlabeled_count=len(labeled_points.row_indices) - len(class_rows[0]),
        adjusted_rand=adjusted_rand,
        nmi=nmi,
        classes_to_clusters=_match_classes_to_clusters(labeled_points, *class_rows, progress_callback),
    )


def _get_cluster_and_class_codes(
    labeled_points: LabeledPoints, column: Column
) -> tuple[LabelArray, LabelArray, list[str]]:
    """Return the cluster and class codes of the rows that have both, and the class names."""
    codes, class_names = factorize_class_column(labeled_points.table, column, labeled_points.row_indices)
    has_class = codes >= 0
    return labeled_points.labels[has_class], codes[has_class], list(class_names)


def _match_classes_to_clusters(
    labeled_points: LabeledPoints,
    cluster_codes: LabelArray,
    class_codes: LabelArray,
    class_names: list[str],
    progress_callback: ProgressCallback,
) -> ClassesToClusters | None:
    k = len(labeled_points.names)
    if k > MAX_MATCHED_CLUSTERS or len(class_names) > MAX_MATCHED_CLASSES:
        return None
    counts = np.bincount(cluster_codes * len(class_names) + class_codes, minlength=k * len(class_names)).reshape(k, -1)
    assigned_codes = cluster.match_clusters_to_classes(counts, progress_callback)
    incorrect_count = len(class_codes) - sum(
        int(counts[row, label]) for row, label in enumerate(assigned_codes) if label is not None
    )
    assigned_classes = [None if label is None else class_names[label] for label in assigned_codes]
    return ClassesToClusters(
        class_names,
        counts.tolist(),
        assigned_classes,
        incorrect_count,
        100 * incorrect_count / len(labeled_points.row_indices),
    )
