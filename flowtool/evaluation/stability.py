"""Measure the stability of each cluster and row by refitting on random subsamples."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from flowtool import cluster
from flowtool.data import Table
from flowtool.errors import FlowtoolError
from flowtool.evaluation.stability_result import SegmentStability, StabilityResult
from flowtool.language import format_number, tr, tr_plural
from flowtool.model.clustering.label_columns import ClusterLabels
from flowtool.model.clustering.model import ClusteringModel
from flowtool.model.clustering.predictors import NearestCentroidPredictor, Predictor
from flowtool.model.encoder import FeatureEncoder
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MAX_CLUSTER_COUNT = 200
_MIN_ROW_COUNT = 5
_MAX_DISTANCE_TERMS = 3_000_000_000
"""The limit on differences between a value and a centroid that are computed over all runs."""
_MAX_NEIGHBOR_QUERY_ROWS = 20_000
"""The number of rows to evaluate if each prediction needs a search among the training rows."""
_MIN_CONFUSION_FRACTION = 0.05


class Subsample(NamedTuple):
    row_indices: IndexArray
    table: Table
    seed: int


class RefitResult(NamedTuple):
    row_indices: IndexArray
    labels: LabelArray
    """The label of each row in `row_indices`, or -1 for noise."""
    encoder: FeatureEncoder
    predictor: Predictor
    centroids: FloatArray


RefitFunction = Callable[
    [Iterable[Subsample], Iterable[Subsample], ProgressCallback], Iterable[RefitResult | FlowtoolError]
]
"""Takes the subsamples to fit, and an infinite iterable of other subsamples for pilot runs."""


def measure_stability(
    prepared: Table,
    cluster_labels: ClusterLabels,
    model: ClusteringModel,
    refit: RefitFunction,
    run_count: int,
    subsample_size: int,
    seed: int,
    progress_callback: ProgressCallback,
) -> StabilityResult:
    """Refit `run_count` times, and compare each result with `cluster_labels`.

    Each run fits on `subsample_size` rows of `prepared`, and predicts the other rows with the refitted model.
    """
    _validate_row_and_cluster_counts(len(prepared), cluster_labels)
    rng, k = np.random.default_rng(seed % 2**64), len(cluster_labels.names)
    evaluated_rows = _sample_evaluated_rows(
        cluster_labels.labels, max(subsample_size, _get_max_evaluated_rows(model, run_count)), rng
    )
    table = prepared if len(evaluated_rows) == len(prepared) else prepared.take(evaluated_rows, progress_callback)
    labels, weights = cluster_labels.labels[evaluated_rows], table.weights
    overlaps = np.zeros((k, run_count))
    co_assignment = np.zeros((k, k))
    retained_counts = np.zeros(len(evaluated_rows), np.int32)
    adjusted_rand_scores = []
    failures: list[str] = []
    check_canceled = make_cancellation_only_callback(progress_callback)
    shifted_labels = labels + np.intp(1)
    rand_sample = _sample_evaluated_rows(labels, _MAX_NEIGHBOR_QUERY_ROWS, rng)
    pilot_subsamples = _generate_subsamples(prepared, subsample_size, rng.spawn(1)[0])
    for run, refit_result in enumerate(
        refit(islice(_generate_subsamples(prepared, subsample_size, rng), run_count), pilot_subsamples, check_canceled)
    ):
        progress_callback((run + 1) / run_count, tr("Run {number} of {count}", number=run + 1, count=run_count))
        if isinstance(refit_result, FlowtoolError):
            failures.append(str(refit_result))
            run_labels = np.full(len(evaluated_rows), -1, np.int32)
        else:
            run_labels = _predict_with_refitted_model(refit_result, table, evaluated_rows, check_canceled)
        if len(failures) == run_count:
            row_count_text = format_count(subsample_size, "row")
            raise FlowtoolError(
                tr("No run on {rows} found clusters. {reason}", rows=row_count_text, reason=failures[0])
            )
        contingency = _compute_contingency_table(shifted_labels, run_labels, weights, k)
        best_matches, overlaps[:, run] = _match_original_to_refitted_clusters(contingency)
        retained_counts += run_labels == best_matches.astype(np.int32).take(shifted_labels)
        co_assignment += (
            contingency[1:, 1:] / np.maximum(contingency[:, 1:].sum(axis=0), 1e-300) @ contingency[1:, 1:].T
        )
        adjusted_rand_scores.append(
            cluster.compute_adjusted_rand_and_nmi(labels[rand_sample] + 1, run_labels[rand_sample] + 1).adjusted_rand
        )

    row_stability = np.full(len(prepared), np.nan)
    row_stability[evaluated_rows] = retained_counts / run_count
    retention_histogram = np.bincount(
        shifted_labels * (run_count + 1) + retained_counts, None, (k + 1) * (run_count + 1)
    ).reshape(k + 1, -1)
    sizes = np.bincount(cluster_labels.labels + 1, prepared.weights, k + 1)[1:].tolist()
    segments = (
        SegmentStability(
            name,
            original_code,
            sizes[j],
            tuple(overlaps[j].tolist()),
            _find_most_confused_cluster(co_assignment, j, cluster_labels.names),
        )
        for j, (name, original_code) in enumerate(zip(cluster_labels.names, cluster_labels.original_codes, strict=True))
    )
    method_note = _format_subsampling_note(len(prepared), len(evaluated_rows), subsample_size, run_count, len(failures))
    return StabilityResult(
        tuple(segments), tuple(adjusted_rand_scores), retention_histogram[1:], row_stability, method_note
    )


def _validate_row_and_cluster_counts(row_count: int, cluster_labels: ClusterLabels) -> None:
    cluster_count = len(cluster_labels.names)
    if row_count < _MIN_ROW_COUNT:
        raise FlowtoolError(tr("Stability needs at least {minimum} rows, to leave some out.", minimum=_MIN_ROW_COUNT))
    if cluster_count == 1 and cluster_labels.labels.min() >= 0:
        raise FlowtoolError(tr("All rows are in one cluster, which every subsample reproduces. Raise K."))
    if cluster_count > _MAX_CLUSTER_COUNT:
        message = tr(
            "There are {count}, but Stability supports at most {maximum}. Use fewer clusters.",
            count=format_count(cluster_count, "cluster"),
            maximum=_MAX_CLUSTER_COUNT,
        )
        raise FlowtoolError(message)


def _get_max_evaluated_rows(model: ClusteringModel, run_count: int) -> int:
    uses_centroids = isinstance(model.predictor, NearestCentroidPredictor) or bool(model.predictor.membership_prefix)
    return max(
        _MAX_NEIGHBOR_QUERY_ROWS,
        _MAX_DISTANCE_TERMS // (run_count * model.centroid_matrix.size) if uses_centroids else 0,
    )


def _sample_evaluated_rows(labels: LabelArray, max_rows: int, rng: np.random.Generator) -> IndexArray:
    """Return the indices of all rows, or of a sample of `max_rows` plus one row of every cluster."""
    if len(labels) <= max_rows:
        return np.arange(len(labels))
    last_rows = np.full(int(labels.max()) + 2, len(labels) - 1)
    last_rows[labels] = np.arange(len(labels))
    return np.union1d(rng.choice(len(labels), max_rows, replace=False), last_rows)


def _generate_subsamples(table: Table, subsample_size: int, rng: np.random.Generator) -> Iterator[Subsample]:
    while True:
        row_indices = np.sort(rng.choice(len(table), subsample_size, replace=False, shuffle=False))
        yield Subsample(row_indices, table.take(row_indices), int(rng.integers(2**31)))


def _predict_with_refitted_model(
    refit_result: RefitResult, table: Table, evaluated_rows: IndexArray, progress_callback: ProgressCallback
) -> LabelArray:
    """Return one run's label for each row of `table`, which holds `evaluated_rows`, or -1 for noise."""
    points = refit_result.encoder.encode(table, progress_callback)  # each run has its own transforms and coordinates
    labels = refit_result.predictor.predict(points, refit_result.centroids, progress_callback)
    # With constraints, the predictor alone would not reproduce the labels of the training rows.
    indices = np.minimum(np.searchsorted(evaluated_rows, refit_result.row_indices), len(evaluated_rows) - 1)
    is_evaluated = evaluated_rows[indices] == refit_result.row_indices
    labels[indices[is_evaluated]] = refit_result.labels[is_evaluated]
    return labels


def compute_mean_best_match_jaccard(first: LabelArray, second: LabelArray) -> float:
    """Return the mean Jaccard index of each cluster in `first` with its most similar cluster in `second`."""
    return float(
        _match_original_to_refitted_clusters(
            _compute_contingency_table(first + np.intp(1), second, None, int(first.max()) + 1)
        )[1].mean()
    )


def _compute_contingency_table(
    shifted_labels: IndexArray, run_labels: LabelArray, weights: FloatArray | None, k: int
) -> FloatArray:
    """Return the weight in each pair of an original and a refitted cluster.

    `shifted_labels` are the original labels plus 1. Row 0 and column 0 are noise.
    """
    column_count = int(run_labels.max()) + 2
    return (
        np.bincount(shifted_labels * column_count + (run_labels + 1), weights, (k + 1) * column_count)
        .reshape(k + 1, -1)
        .astype(np.float64)
    )


def _match_original_to_refitted_clusters(contingency: FloatArray) -> tuple[IndexArray, FloatArray]:
    """Return the refitted label that best matches noise and then each cluster, and each cluster's Jaccard index.

    Noise matches -1. A cluster that overlaps no refitted cluster matches -2, which no row has.
    """
    union = contingency.sum(axis=1, keepdims=True) + contingency.sum(axis=0) - contingency
    jaccard = (contingency / np.maximum(union, 1e-300))[1:]
    jaccard[:, 0] = 0
    best_jaccard = jaccard.max(axis=1)
    return np.append(-1, np.where(best_jaccard > 0, jaccard.argmax(axis=1) - 1, -2)), best_jaccard


def _find_most_confused_cluster(co_assignment: FloatArray, cluster_index: int, names: tuple[str, ...]) -> str | None:
    other_weights = np.where(np.arange(len(names)) == cluster_index, 0, co_assignment[cluster_index])
    return (
        names[int(other_weights.argmax())]
        if other_weights.max() > _MIN_CONFUSION_FRACTION * co_assignment[cluster_index].sum()
        else None
    )


def _format_subsampling_note(
    row_count: int, evaluated_count: int, subsample_size: int, run_count: int, failure_count: int
) -> str:
    format_args = {
        "runs": run_count,
        "size": format_number(subsample_size),
        "rows": format_count(row_count, "row"),
        "evaluated": format_number(evaluated_count),
    }
    sentences = [tr("Fitted again {runs} times, each time on {size} of the {rows}, drawn at random.", **format_args)]
    if subsample_size < row_count / 4:
        sentences.append(tr("Such a small sample underestimates stability, especially for small segments."))
    if evaluated_count < row_count:
        sentences.append(
            tr(
                "The runs were evaluated on a sample of {evaluated} rows; the others get a missing value.",
                **format_args,
            )
        )
    if failure_count:
        sentences.append(
            tr(
                "No clusters were found in {failed}.",
                failed=tr_plural("{count:,} run", "{count:,} runs", failure_count),
            )
        )
    return " ".join(sentences)
