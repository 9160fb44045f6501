"""A sweep over K: the scores of each K, the recommended K, and a test against data without clusters."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from flowtool import store
from flowtool.cluster.points import Points, get_row_weights
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import IndexArray, LabelArray
lazy from flowtool.cluster.kmeans.global_search import fit_kmeans_by_global_search
lazy from flowtool.cluster.kmeans.lloyd import ClusterFit
lazy from flowtool.cluster.kmeans.sampling import sample_distinct_rows
lazy from flowtool.cluster.metrics.dispersion import compute_dispersion_scores
lazy from flowtool.cluster.metrics.silhouette import compute_mean_silhouettes, compute_silhouette
lazy from flowtool.cluster.selection.elbow import find_elbow, find_secondary_elbow, is_unimodal_split
lazy from flowtool.cluster.selection.null_reference import generate_null_references

type FitFunction = Callable[[Points, int, float, ProgressCallback], ClusterFit]
"""Called with the points, K, the search budget and a progress callback."""

SelectionReason = Literal["score", "elbow", "unimodal_split", "larger_margin"]
"""Why a K was selected. The last two mean that it is the secondary elbow, and say why K = 2 was rejected."""

_SAMPLE_ROWS = 5000
_SAMPLE_ROWS_PER_CLUSTER = 50
_MAX_K_COUNT_AT_FULL_BUDGET = 12
_REDUCED_SEARCH_BUDGET = 0.25
_NULL_REFERENCE_ROWS = 1500
_NULL_REFERENCE_SEARCH_BUDGET = 0.05
_MIN_SILHOUETTE_MARGIN = 0.05


class KTrial(NamedTuple):
    """The scores of the clustering for one value of K."""

    k: int
    sse: float
    silhouette: float
    calinski_harabasz: float
    davies_bouldin: float
    sizes: tuple[float, ...]


class KSweep(NamedTuple):
    trials: tuple[KTrial, ...]
    best: KTrial
    reason: SelectionReason
    elbow: int | None
    null_silhouette: float
    """The mean silhouette at the best K on reference data that has no clusters."""
    is_significant: bool
    """Whether the best silhouette clearly exceeds `null_silhouette`."""
    sample_rows: int | None
    """The sample size, or None. With a sample, SSE and sizes are scaled up to the whole table."""
    is_budget_reduced: bool


class _NullComparison(NamedTuple):
    null_silhouette: float
    margin: float
    """The silhouette minus `null_silhouette`."""
    is_significant: bool


def get_sweep_sample_size(k_max: int) -> int:
    return max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * k_max)


def run_k_sweep(
    points: Points,
    source_indices: IndexArray,
    k_range: range,
    fit_function: FitFunction,
    seed: int,
    progress_callback: ProgressCallback,
    *,
    select_by_elbow: bool,
) -> KSweep:
    """Fit and score each K in `k_range`, and select one by the elbow of the SSE or by its ranking score.

    `source_indices` gives the source column of each coordinate.
    A table of up to `get_sweep_sample_size` rows is scored without sampling, so it must be in memory.
    """
    max_rows = get_sweep_sample_size(k_range[-1])
    distinct_rows = sample_distinct_rows(points, max_rows, seed)
    is_sampled = len(points) > max_rows
    weight_scale = float(get_row_weights(distinct_rows).sum()) / max_rows if is_sampled else 1.0
    sample = (
        Points(points.space, distinct_rows.blocks, get_row_weights(distinct_rows) / weight_scale)
        if is_sampled
        else points
    )
    row_count = min(
        max_rows,
        sum(
            store.each(
                lambda partition: int(np.count_nonzero(get_row_weights(partition))),
                points.partitions,
                progress_callback=progress_callback,
            )
        ),
    )
    k_range = _clip_k_range(k_range, row_count, len(distinct_rows))
    is_budget_reduced = is_sampled or len(k_range) > _MAX_K_COUNT_AT_FULL_BUDGET
    check_canceled = make_cancellation_only_callback(progress_callback)

    def evaluate_k(k: int) -> tuple[KTrial, LabelArray]:
        search_budget = _REDUCED_SEARCH_BUDGET if is_budget_reduced or k > k_range[-1] else 1
        labels = _relabel_consecutively(sample, fit_function(sample, k, search_budget, check_canceled).labels)
        sse, calinski_harabasz, davies_bouldin, sizes = compute_dispersion_scores(sample, labels, check_canceled)
        return KTrial(
            k, sse * weight_scale, np.nan, calinski_harabasz, davies_bouldin, tuple((sizes * weight_scale).tolist())
        ), labels

    # An elbow needs a K on each side, so the sweep extends beyond `k_range`.
    first_k = max(1, k_range[0] - 1)
    last_k = k_range[-1] + int(select_by_elbow and k_range[-1] + 1 < min(row_count, len(distinct_rows)))
    sse_by_k, results = {}, {}
    for trial, labels in parallel.imap_parallel(evaluate_k, range(first_k, last_k + 1), progress_callback):
        progress_callback(trial.k / (last_k + 1), tr("Trying K = {k}", k=min(trial.k, k_range[-1])))
        sse_by_k[trial.k] = trial.sse
        if trial.k in k_range:
            results[trial.k] = trial, labels
    progress_callback(None, tr("Measuring the silhouette"))
    scores = compute_mean_silhouettes(sample, [labels for _, labels in results.values()], check_canceled).tolist()
    trials = {k: results[k][0]._replace(silhouette=score) for k, score in zip(results, scores, strict=True)}

    @cache
    def compare_with_null(k: int) -> _NullComparison:
        references = generate_null_references(
            distinct_rows, source_indices, min(row_count, _NULL_REFERENCE_ROWS), seed, progress_callback
        )
        return _compare_silhouette_with_null(
            trials[k], islice(references, 4 if row_count > 300 else 10), seed, progress_callback
        )

    progress_callback(1, tr("Comparing with data that has no clusters"))
    if select_by_elbow:
        # The SSE approaches 0 in any data as K approaches the number of distinct rows, which would hide the elbow.
        max_k = min(max(4, row_count // 2), len(distinct_rows) - 1)
        sse_by_k = {k: sse for k, sse in sse_by_k.items() if k <= max_k}
    elbow = find_elbow(sse_by_k)

    def select_k() -> tuple[int, SelectionReason]:
        if not select_by_elbow or elbow is None:
            return max(trials.values(), key=_compute_trial_ranking_score).k, "score"
        # One cluster per distinct row is structure only if independent columns would give more combinations.
        if len(distinct_rows) in trials and compare_with_null(len(distinct_rows)).is_significant:
            return len(distinct_rows), "score"
        # Correlated columns give an elbow at K = 2 even without clusters, so that elbow needs more evidence.
        if elbow == 2 and (secondary_elbow := find_secondary_elbow(sse_by_k)):
            if is_unimodal_split(sample, results[2][1], source_indices):
                return secondary_elbow, "unimodal_split"
            if compare_with_null(secondary_elbow).margin > compare_with_null(2).margin:
                return secondary_elbow, "larger_margin"
        return elbow, "elbow"

    best_k, reason = select_k()
    comparison = compare_with_null(best_k)
    return KSweep(
        tuple(trials.values()),
        trials[best_k],
        reason,
        elbow,
        comparison.null_silhouette,
        comparison.is_significant,
        max_rows if is_sampled else None,
        is_budget_reduced,
    )


def _compare_silhouette_with_null(
    trial: KTrial, references: Iterable[Points], seed: int, progress_callback: ProgressCallback
) -> _NullComparison:
    """Compare the silhouette of `trial` with those of `references`, each clustered with the same K."""
    check_canceled = make_cancellation_only_callback(progress_callback)

    def score_reference(reference: Points) -> float:
        fit = fit_kmeans_by_global_search(
            reference, trial.k, seed, 100, check_canceled, search_budget=_NULL_REFERENCE_SEARCH_BUDGET
        )
        labels = _relabel_consecutively(reference, fit.labels)
        return compute_silhouette(reference, labels, len(reference), seed, check_canceled).mean if labels.any() else 0.0

    null_silhouettes = np.array(parallel.map_parallel(score_reference, references, progress_callback))
    null_silhouette = float(null_silhouettes.mean())
    margin = trial.silhouette - null_silhouette
    is_significant = bool(margin > max(_MIN_SILHOUETTE_MARGIN, 3 * null_silhouettes.std(ddof=1)))
    return _NullComparison(null_silhouette, margin, is_significant)


def _clip_k_range(k_range: range, row_count: int, distinct_count: int) -> range:
    """Limit `k_range` to the K that can be scored: a silhouette needs at least one cluster of two rows."""
    max_k = min(row_count - 1, distinct_count)
    if max_k < 2:
        raise FlowtoolError(tr("There are too few different rows to choose K from. Give K as a number."))
    if max_k < k_range[0]:
        raise FlowtoolError(
            tr(
                "These rows can be scored in at most {maximum} clusters. Lower {setting}.",
                setting=format_setting("k_min", mark_translatable("Try K from")),
                maximum=max_k,
            )
        )
    return range(k_range[0], min(k_range[-1], max_k) + 1)


def _relabel_consecutively(points: Points, labels: LabelArray) -> LabelArray:
    """Renumber `labels` without gaps. A Weka-compatible run that stopped early can leave a cluster empty."""
    new_labels = np.cumsum(np.bincount(labels, points.weights) > 0) - 1
    return new_labels.clip(0).astype(np.int32)[labels]


def _compute_trial_ranking_score(trial: KTrial) -> float:
    """Return the ranking score: the silhouette, corrected by Calinski-Harabasz for its bias toward merging."""
    score = trial.silhouette * trial.calinski_harabasz ** (1 / 3)
    return -np.inf if np.isnan(score) else float(score)
