"""Weka's choice of the number of mixture components, by the cross-validated log-likelihood."""

from dataclasses import replace

import numpy as np

from flowtool.cluster.distance_tiles import RowTiles
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.cluster.mixture.e_step import compute_log_likelihood
from flowtool.cluster.mixture.em import EmSettings, fit_mixture
from flowtool.cluster.neighbors.tiles import find_nonzero_weight_rows
from flowtool.cluster.points import Points, get_row_weights
from flowtool.cluster.shuffle import shuffle_rows
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback


def select_k_by_cross_validation(
    points: Points,
    k_range: range,
    settings: EmSettings,
    fold_count: int,
    min_gain: float,
    progress_callback: ProgressCallback,
) -> tuple[int, dict[int, float]]:
    """Return the last K in `k_range` that raises the log-likelihood by over `min_gain`, and that of each K tried."""
    order, rng = find_nonzero_weight_rows(points), JavaRandom(settings.seed)
    if len(order) < 2:
        return k_range[0], {}
    shuffle_rows(order, rng)
    folds, start = [], 0
    for test_rows in np.array_split(order, min(fold_count, len(order))):
        train_rows = np.concatenate([order[:start], order[start + len(test_rows) :]])
        shuffle_rows(train_rows, rng)
        folds.append((train_rows, test_rows))
        start += len(test_rows)
    best_k, log_likelihoods = k_range[0], dict[int, float]()
    cancellation_callback = make_cancellation_only_callback(progress_callback)
    for k in range(k_range[0], min(k_range[-1], len(folds[0][0])) + 1):
        total = 0.0
        for index, (train_rows, test_rows) in enumerate(folds):
            progress_callback(index / len(folds), tr("Trying K = {k}", k=k))
            training, test = _refit_ranges(points.select_rows(train_rows)), points.select_rows(test_rows)
            mixture = fit_mixture(training, k, settings, cancellation_callback).mixture
            tiles = RowTiles.from_points(test, cancellation_callback)
            total += compute_log_likelihood(tiles, mixture, cancellation_callback) / get_row_weights(test).sum()
        log_likelihoods[k] = float(total / len(folds))
        if k > best_k and not log_likelihoods[k] - log_likelihoods[best_k] > min_gain:
            break
        best_k = k
    return best_k, log_likelihoods


def _refit_ranges(fold: Points) -> Points:
    """Scale by the range in `fold` the columns that are scaled to [0, 1], as Weka's K-Means does."""
    space = fold.space
    low, high = np.fmin.reduce(fold.blocks[0]), np.fmax.reduce(fold.blocks[0])
    is_range_scaled = (space.category_counts == 0) & (space.low == 0) & (space.high == 1) & (high > low)
    offset, scale = np.where(is_range_scaled, low, space.offset), np.where(is_range_scaled, high - low, space.scale)
    return replace(fold, space=space._replace(offset=offset, scale=scale))
