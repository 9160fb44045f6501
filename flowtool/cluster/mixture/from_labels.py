"""A mixture that is estimated once from hard labels, as in Weka's MakeDensityBasedClusterer."""

import numpy as np

from flowtool.cluster.distance_tiles import RowTiles
from flowtool.cluster.kmeans.centroids import compute_centroids, fit_single_cluster
from flowtool.cluster.mixture.em import EmSettings, MixtureFit, run_em_and_score_fit
from flowtool.cluster.mixture.m_step import MixtureEstimator
from flowtool.cluster.points import Points, get_row_weights
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import LabelArray

_EMPTY_CLUSTER_VARIANCE = 1e300


def fit_mixture_to_labels(
    points: Points, labels: LabelArray, k: int, min_std: float, progress_callback: ProgressCallback
) -> MixtureFit:
    """Fit independent normal and categorical distributions to each cluster, and assign the rows again by them.

    The priors and label probabilities are Laplace-smoothed.
    """
    tiles = RowTiles.from_points(points, progress_callback)
    overall_centroid = fit_single_cluster(points, progress_callback).centroids[0]
    estimator = MixtureEstimator(tiles, overall_centroid, min_std, False, progress_callback)
    centroids = compute_centroids(points, labels, np.tile(overall_centroid, (k, 1)), progress_callback)
    mixture = estimator.initialize(centroids, labels, is_unbiased=False)
    sizes = np.bincount(labels, get_row_weights(points), k)
    mixture.covariances[sizes == 0] = _EMPTY_CLUSTER_VARIANCE
    mixture = mixture._replace(priors=(sizes + 1) / (sizes + 1).sum())
    return run_em_and_score_fit(points, estimator, mixture, EmSettings(max_iterations=0), progress_callback)
