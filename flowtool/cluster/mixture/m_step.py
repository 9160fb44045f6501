"""The M-step: mixture parameters from sufficient statistics."""

from functools import cached_property

import numpy as np

from flowtool.cluster.distance_tiles import TILE_ROWS, RowTiles, compute_non_missing_weights
from flowtool.cluster.kmeans.centroid_sums import WEIGHT_INDEX
from flowtool.cluster.mixture.e_step import (
    Mixture,
    SufficientStatistics,
    compute_nominal_likelihood_weights,
    run_e_step,
)
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray

_RIDGE = 1e-9  # fraction of a column's variance; keeps the matrix invertible if columns are collinear
_RESOLUTION_SAMPLE_TILES = 8


class MixtureEstimator:
    def __init__(
        self,
        tiles: RowTiles,
        overall_centroid: FloatArray,
        min_std: float,
        full_covariance: bool,
        progress_callback: ProgressCallback,
    ) -> None:
        """`overall_centroid` is the centroid of all rows."""
        self.tiles = tiles
        self._min_variance = min_std**2
        self._full_covariance = full_covariance
        self._progress_callback = progress_callback
        self._category_counts = tiles.space.category_counts[tiles.nominal_columns]
        single_component = self._create_unit_mixture(overall_centroid[None], full_covariance=False)
        statistics = run_e_step(tiles, single_component, progress_callback)
        (weights, _, biased_variances) = self._compute_moments(statistics)
        self._overall_sums = statistics.centroid_sums[0]
        variances = biased_variances[0] * weights[0] / np.where(weights[0] > 1, weights[0] - 1, np.inf)
        self._column_variances = np.maximum(variances, self._min_variance)

    @cached_property
    def _variance_floors(self) -> FloatArray:
        """For each numeric column, the variance at which one median spacing of its values holds all the probability.

        Below it, the density of integer or rounded values grows without fitting the rows any better.
        """
        tiles = self.tiles
        sampled_tiles = np.unique(np.linspace(0, len(tiles.weights) - 1, _RESOLUTION_SAMPLE_TILES).astype(np.int64))
        has_weight, variances = tiles.weights[sampled_tiles] > 0, np.zeros(len(tiles.numeric_columns))
        for slot in range(len(variances)):
            if slot % TILE_ROWS == 0:
                self._progress_callback()
            spacings = np.diff(np.sort(tiles.numeric_values[sampled_tiles, slot][has_weight]))
            spacings = np.sort(spacings[spacings > 0])
            variances[slot] = spacings[(len(spacings) - 1) // 2] ** 2 / (2 * np.pi) if len(spacings) else 0.0
        return variances

    def apply_variance_floor(self, mixture: Mixture) -> Mixture:
        """Return `mixture` with no variance below `_variance_floors`."""
        covariances = mixture.covariances.copy()
        variances = np.einsum("cjj->cj", covariances) if mixture.has_full_covariance else covariances
        np.maximum(variances, self._variance_floors, out=variances)
        return mixture._replace(covariances=covariances)

    def count_parameters(self, k: int) -> float:
        """Count the free parameters of `k` components, excluding constant columns and unobserved categories.

        Those of a nominal column are multiplied by its likelihood weight, as its log-probability is.
        """
        tiles, mean_count = self.tiles, np.count_nonzero(self._column_variances > self._min_variance)
        covariance_count = mean_count * (mean_count + 1) // 2 if self._full_covariance else mean_count
        observed_categories = np.add.reduceat(self._overall_sums[:-2] > 0, tiles.category_offsets, dtype=np.int64)
        likelihood_weights = compute_nominal_likelihood_weights(tiles.space)[tiles.nominal_columns]
        probability_count = np.maximum(observed_categories - 1, 0) @ likelihood_weights
        return float(k * (1 + mean_count + covariance_count + probability_count) - 1)

    def initialize(self, centroids: FloatArray, labels: LabelArray, is_unbiased: bool = True) -> Mixture:
        """Estimate a mixture from hard `labels`, with the variance divisor weight − 1 if `is_unbiased`."""
        unit_mixture = self._create_unit_mixture(centroids, self._full_covariance)
        return self.run_m_step(
            unit_mixture, run_e_step(self.tiles, unit_mixture, self._progress_callback, labels), is_initial=is_unbiased
        )

    def run_m_step(self, previous: Mixture, statistics: SufficientStatistics, *, is_initial: bool = False) -> Mixture:
        """Return the mixture estimated from `statistics`, which are relative to the means of `previous`."""
        weights, mean_shifts, covariances = self._compute_moments(statistics)
        if self._full_covariance:
            covariances += np.diag(_RIDGE * self._column_variances + self._min_variance)
        else:
            if is_initial:
                covariances *= weights / np.where(weights > 1, weights - 1, np.inf)
            covariances = np.where(covariances > self._min_variance, covariances, self._column_variances)
            covariances[is_initial & (weights == 1)] = self._min_variance
        sizes, category_counts = statistics.centroid_sums[:, WEIGHT_INDEX], self._category_counts
        smoothed_counts = statistics.centroid_sums[:, 2 * len(self.tiles.space.offset) : -2] + 1
        probabilities = smoothed_counts / np.add.reduceat(
            smoothed_counts, np.cumsum(category_counts) - category_counts, axis=1
        ).repeat(category_counts, axis=1)
        mixture = Mixture(sizes / sizes.sum(), previous.means + mean_shifts, covariances, probabilities)
        return self.apply_variance_floor(mixture) if self._full_covariance else mixture

    def _compute_moments(self, statistics: SufficientStatistics) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each numeric column's non-missing weight and mean shift, and the covariances about the new means."""
        weights = compute_non_missing_weights(self.tiles, statistics.centroid_sums)
        divisors = np.where(weights > 0, weights, np.inf)
        mean_shifts = statistics.centroid_sums[:, self.tiles.numeric_columns] / divisors
        if statistics.scatter.ndim == 2:
            return weights, mean_shifts, np.maximum(statistics.scatter / divisors - mean_shifts**2, 0)
        second_moments = (statistics.scatter + np.tril(statistics.scatter, -1).mT) / divisors[:, :, None]
        return weights, mean_shifts, second_moments - mean_shifts[:, :, None] * mean_shifts[:, None, :]

    def _create_unit_mixture(self, centroids: FloatArray, full_covariance: bool) -> Mixture:
        """Return a mixture with means at `centroids`, unit variances and uniform weights."""
        means = np.nan_to_num(centroids[:, self.tiles.numeric_columns])
        covariances = np.tile(np.eye(means.shape[1]), (len(means), 1, 1)) if full_covariance else np.ones(means.shape)
        return Mixture(np.ones(len(means)), means, covariances, np.ones((len(means), self._category_counts.sum())))
