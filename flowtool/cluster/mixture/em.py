"""Expectation–maximization (Dempster, Laird and Rubin 1977) with Weka's initialization and stopping rule."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_assigned_costs
from flowtool.cluster.distance_tiles import RowTiles
from flowtool.cluster.kmeans.global_search import fit_kmeans_by_global_search
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.cluster.kmeans.lloyd import ClusterFit
from flowtool.cluster.kmeans.shard import MAX_ROWS_FOR_ORDERED_SUMS
from flowtool.cluster.kmeans.small_runs import compute_weka_run_sse
from flowtool.cluster.kmeans.weka import choose_weka_initial_rows, fit_weka_kmeans
from flowtool.cluster.mixture.e_step import Mixture, compute_log_likelihood, run_e_step
from flowtool.cluster.mixture.m_step import MixtureEstimator
from flowtool.cluster.points import Points, get_row_weights
from flowtool.language import format_number, tr
from flowtool.utils.parallel import ProgressCallback, ignore_progress, make_cancellation_only_callback
from flowtool.utils.typing import FloatArray, LabelArray

_KMEANS_MAX_ITERATIONS = 500
_SSE_TOLERANCE = 1e-10  # rounding depends on the partitioning, so it must not break ties
_INITIALIZATION_SAMPLE_ROWS = 5000
_MAX_BIC_ROWS = 20_000
_MAX_SMALL_RUN_SIZE = 150_000  # rows × columns × K; above it `run_lloyd` is as fast


class EmSettings(NamedTuple):
    full_covariance: bool = False
    """Whether numeric columns may be correlated within a cluster. If so, they must have no missing values."""
    seed: int = 100
    max_iterations: int = 100
    tolerance: float = 1e-6
    min_std: float = 1e-6
    kmeans_run_count: int = 10
    use_global_search: bool = False
    """Whether `fit_kmeans_by_global_search` competes with Weka's random K-Means runs for the initialization."""


class MixtureFit(NamedTuple):
    mixture: Mixture
    centroids: FloatArray
    """Each component's means and most probable categories."""
    labels: LabelArray
    log_likelihood: float
    """The weighted mean over the rows."""
    bic: float
    iteration_count: int
    converged: bool


def fit_mixture(
    points: Points, k: int, settings: EmSettings, progress_callback: ProgressCallback = ignore_progress
) -> MixtureFit:
    """Fit a mixture of up to `k` components, initialized by K-Means."""
    if settings.full_covariance:
        return refit_mixture(
            points, _choose_initial_mixture(points, k, settings, progress_callback), settings, progress_callback
        )
    kmeans_fit = _run_kmeans_restarts(points, k, settings, progress_callback)[0]
    estimator = MixtureEstimator(
        RowTiles.from_points(points, progress_callback),
        kmeans_fit.overall_centroid,
        settings.min_std,
        False,
        progress_callback,
    )
    return run_em_and_score_fit(
        points, estimator, estimator.initialize(kmeans_fit.centroids, kmeans_fit.labels), settings, progress_callback
    )


def refit_mixture(
    points: Points,
    initial_mixture: Mixture,
    settings: EmSettings,
    progress_callback: ProgressCallback = ignore_progress,
) -> MixtureFit:
    """Run EM starting from `initial_mixture`."""
    overall_centroid = np.zeros(points.column_count)
    overall_centroid[points.space.category_counts == 0] = initial_mixture.priors @ initial_mixture.means
    estimator = MixtureEstimator(
        RowTiles.from_points(points, progress_callback),
        overall_centroid,
        settings.min_std,
        initial_mixture.has_full_covariance,
        progress_callback,
    )
    return run_em_and_score_fit(points, estimator, initial_mixture, settings, progress_callback)


def sample_rows(points: Points, max_rows: int, seed: int) -> Points:
    """Return a uniform sample of `max_rows` rows of nonzero weight, or `points` if it has no more."""
    rows = np.flatnonzero(get_row_weights(points))
    if len(rows) <= max_rows:
        return points
    return points.select_rows(np.sort(np.random.default_rng(seed % 2**64).choice(rows, max_rows, replace=False)))


def _run_kmeans_restarts(
    points: Points, k: int, settings: EmSettings, progress_callback: ProgressCallback
) -> list[ClusterFit]:
    """Return the K-Means run of lowest SSE, followed, for full covariance, by the other distinct runs."""
    rng = JavaRandom(settings.seed)
    for _ in range(10):
        rng.draw_double()
    runs: list[ClusterFit] = []
    match_weka = len(points) <= MAX_ROWS_FOR_ORDERED_SUMS and not (
        settings.full_covariance or settings.use_global_search
    )
    if settings.full_covariance or settings.use_global_search:
        runs.append(
            fit_kmeans_by_global_search(
                points,
                k,
                settings.seed,
                _KMEANS_MAX_ITERATIONS,
                make_cancellation_only_callback(progress_callback),
                search_budget=0.3,
            )
        )
    seeds = [rng.draw_int32() for _ in range(settings.kmeans_run_count)]
    if match_weka and _can_rank_with_small_runs(points, k):
        seeds = [min(seeds, key=lambda seed: _compute_small_run_sse(points, k, seed, progress_callback))]
    for run_index, seed in enumerate(seeds):
        progress_callback(run_index / len(seeds), tr("Starting from K-Means"))
        initial_rows, swaps = choose_weka_initial_rows(
            points, k, "random", seed, make_cancellation_only_callback(progress_callback)
        )
        fit = fit_weka_kmeans(
            points,
            points.take(initial_rows),
            _KMEANS_MAX_ITERATIONS,
            swaps,
            make_cancellation_only_callback(progress_callback),
        )
        if match_weka:
            fit = replace(fit, sse=_compute_weka_sse(points, fit, swaps))
        if not any(math.isclose(fit.sse, run.sse, rel_tol=0 if match_weka else _SSE_TOLERANCE) for run in runs):
            runs = sorted([*runs, fit], key=lambda run: run.sse)[: None if settings.full_covariance else 1]
    return runs


def _can_rank_with_small_runs(points: Points, k: int) -> bool:
    size = k * points.column_count * max(len(points), int(points.space.category_counts.max()))
    is_complete = not any(np.isnan(block).any() for block in points.blocks)
    has_positive_weights = bool(get_row_weights(points).all())
    return size <= _MAX_SMALL_RUN_SIZE and is_complete and not points.space.manhattan and has_positive_weights


def _compute_small_run_sse(points: Points, k: int, seed: int, progress_callback: ProgressCallback) -> float:
    rows, swaps = choose_weka_initial_rows(
        points, k, "random", seed, make_cancellation_only_callback(progress_callback)
    )
    order, space = np.arange(len(points)), points.space
    order[list(swaps)] = list(swaps.values())
    values, centroids = points.take(order), space.scale_values(points.take(rows))
    return compute_weka_run_sse(
        values, space.scale_values(values), get_row_weights(points)[order], centroids, space, _KMEANS_MAX_ITERATIONS
    )


def _compute_weka_sse(points: Points, fit: ClusterFit, swaps: dict[int, int]) -> float:
    """Return the SSE with Weka's exact rounding.

    The rounding selects among runs that reach the same clusters, and so determines the cluster numbering.
    """
    order = [swaps.get(row, row) for row in range(len(points))]
    errors = np.sqrt(compute_assigned_costs(points, fit.centroids, fit.labels)) ** 2 * get_row_weights(points)
    return float(np.bincount(fit.labels[order], errors[order]).cumsum()[-1])


def _choose_initial_mixture(
    points: Points, k: int, settings: EmSettings, progress_callback: ProgressCallback
) -> Mixture:
    """Run EM on a sample from each distinct K-Means result, and return the most likely mixture.

    The spherical clusters of lowest SSE need not lead to the best full-covariance components.
    """
    sample = sample_rows(points, max(_INITIALIZATION_SAMPLE_ROWS, 10 * k * points.column_count), settings.seed)
    runs = _run_kmeans_restarts(sample, k, settings, progress_callback)
    estimator = MixtureEstimator(
        RowTiles.from_points(sample, progress_callback),
        runs[0].overall_centroid,
        settings.min_std,
        True,
        progress_callback,
    )
    initial_mixtures = (estimator.initialize(run.centroids, run.labels) for run in runs)
    if len(runs) == 1:
        return next(initial_mixtures)
    loose_settings = settings._replace(tolerance=max(settings.tolerance, 1e-4))

    def rank_mixture(mixture: Mixture) -> tuple[int, bool, float]:
        # A component with no more rows than columns is singular, so its likelihood is unbounded.
        is_nondegenerate = mixture.priors.min() * len(sample) > mixture.means.shape[1] + 1
        return (
            len(mixture.priors),
            bool(is_nondegenerate),
            round(compute_log_likelihood(estimator.tiles, mixture, progress_callback), 6),
        )

    return max(
        (
            _run_em_iterations(estimator, initial_mixture, loose_settings, progress_callback)[0]
            for initial_mixture in initial_mixtures
        ),
        key=rank_mixture,
    )


def _run_em_iterations(
    estimator: MixtureEstimator, mixture: Mixture, settings: EmSettings, progress_callback: ProgressCallback
) -> tuple[Mixture, int, bool]:
    """Run EM iterations. Return the final mixture, the iteration count, and whether it converged."""
    total_weight, previous, log_likelihood = float(estimator.tiles.weights.sum()), mixture, -math.inf
    for iteration in range(settings.max_iterations):
        statistics = run_e_step(estimator.tiles, mixture, progress_callback)
        gain = statistics.log_likelihood / total_weight - log_likelihood
        log_likelihood = statistics.log_likelihood / total_weight
        progress_callback(
            None,
            tr(
                "Iteration {number}: log-likelihood {value}",
                number=iteration + 1,
                value=format_number(log_likelihood, ".6g"),
            ),
        )
        if gain < settings.tolerance:
            return (previous, iteration - 1, True) if gain < 0 else (mixture, iteration, True)
        previous, mixture = mixture, estimator.run_m_step(mixture, statistics)
    return mixture, settings.max_iterations, False


def run_em_and_score_fit(
    points: Points,
    estimator: MixtureEstimator,
    initial_mixture: Mixture,
    settings: EmSettings,
    progress_callback: ProgressCallback,
) -> MixtureFit:
    """Run EM from `initial_mixture`, then compute the labels, log-likelihood and BIC."""
    mixture, iteration_count, converged = _run_em_iterations(estimator, initial_mixture, settings, progress_callback)
    tiles, labels = estimator.tiles, np.zeros(len(points), np.int32)
    total_weight = float(tiles.weights.sum())
    log_likelihood = bic_log_likelihood = (
        compute_log_likelihood(tiles, mixture, progress_callback, labels) / total_weight
    )
    floored = estimator.apply_variance_floor(mixture)
    if not np.array_equal(floored.covariances, mixture.covariances):
        bic_log_likelihood = compute_log_likelihood(tiles, floored, progress_callback) / total_weight
    # a weight below 1 still counts as one row
    sample_size = float(np.maximum(tiles.weights[tiles.weights > 0], 1).sum())
    bic = estimator.count_parameters(len(mixture.priors)) * math.log(sample_size) - 2 * sample_size * bic_log_likelihood
    return MixtureFit(
        mixture, _compute_centroids(mixture, tiles), labels, log_likelihood, bic, iteration_count, converged
    )


def _compute_centroids(mixture: Mixture, tiles: RowTiles) -> FloatArray:
    centroids = np.empty((len(mixture.priors), len(tiles.space.offset)))
    centroids[:, tiles.numeric_columns] = mixture.means
    probability_tables = np.split(
        mixture.category_probabilities, np.cumsum(tiles.space.category_counts[tiles.nominal_columns]), axis=1
    )
    for column, probabilities in zip(tiles.nominal_columns, probability_tables, strict=False):
        centroids[:, column] = probabilities.argmax(axis=1)
    return centroids


def compute_bic_by_k(
    points: Points, k_range: range, settings: EmSettings, progress_callback: ProgressCallback = ignore_progress
) -> tuple[dict[int, float], int]:
    """Return the BIC (Schwarz 1978; lower is better) of each feasible K, and the number of rows used."""
    sample, bic_by_k = sample_rows(points, _MAX_BIC_ROWS, settings.seed), dict[int, float]()
    for index, k in enumerate(k_range):
        progress_callback(index / len(k_range), tr("Trying K = {k}", k=k))
        fit = fit_mixture(sample, k, settings, make_cancellation_only_callback(progress_callback))
        # A one-row component has no variance to estimate, so its density depends only on `min_std`.
        is_nondegenerate = k == 1 or fit.mixture.priors.min() * len(sample) > 1.5
        if (len(fit.centroids) == k and is_nondegenerate) or not bic_by_k:
            bic_by_k[k] = fit.bic
    return bic_by_k, len(sample)
