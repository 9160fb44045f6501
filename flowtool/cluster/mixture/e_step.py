"""The mixture parameters, and the E-step that computes responsibilities and sufficient statistics."""

import math
from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance_tiles import TILE_ROWS, RowTiles, accumulate_membership_weighted_sums
from flowtool.cluster.points import Points, Space
from flowtool.jit.decorators import compile_fastmath_kernel
from flowtool.jit.vector_math import compute_exp, compute_log
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, LabelArray

_EMPTY_LABELS, _EMPTY_MATRIX = np.empty(0, np.int32), np.empty((0, 0))


class Mixture(NamedTuple):
    """Mixture parameters, in unscaled units. The first axis of each array is the component."""

    priors: FloatArray
    means: FloatArray
    """The means of the numeric columns."""
    covariances: FloatArray
    """A covariance matrix for each component, or only its diagonal."""
    category_probabilities: FloatArray
    """The probability of each category, concatenated over the nominal columns."""

    @property
    def has_full_covariance(self) -> bool:
        return self.covariances.ndim == 3


class SufficientStatistics(NamedTuple):
    """Responsibility-weighted sums over the rows, of their deviations from each component's means."""

    log_likelihood: float
    """The weighted sum over the rows."""
    centroid_sums: FloatArray
    scatter: FloatArray
    """Sums of products of deviations, shaped like the covariances. Only the lower triangle is filled."""


def compute_nominal_likelihood_weights(space: Space) -> FloatArray:
    """Return the factor on each nominal column's log-probability: its mismatch cost, limited to 1.

    A factor of 0 omits the column. A factor above 1 would act as a duplicate column, and reward a split by its
    categories even if they are independent of all other columns. A higher cost therefore affects only the K-Means
    initialization, as does the `scale` of a numeric column.
    """
    return np.minimum(space.mismatch_costs, 1)


class _DensityParameters(NamedTuple):
    """A mixture in the precomputed form that the kernels read."""

    log_priors: FloatArray
    means: FloatArray
    whitening: FloatArray
    """For each component, the inverse Cholesky factor, or one column of inverse standard deviations."""
    log_normalizers: FloatArray
    """Each numeric column's contribution to the log density at the mean."""
    log_category_probabilities: FloatArray
    """Indexed like a row of centroid sums. A missing value is uninformative, so its entry is 0."""

    @classmethod
    def from_mixture(cls, mixture: Mixture, tiles: RowTiles) -> _DensityParameters:
        if mixture.has_full_covariance:
            whitening = np.tril(np.linalg.inv(np.linalg.cholesky(mixture.covariances)))
            inverse_stds = 1 / np.linalg.cholesky(mixture.covariances).diagonal(axis1=1, axis2=2)
        else:
            inverse_stds = 1 / np.sqrt(mixture.covariances)
            whitening = inverse_stds[:, :, None]
        log_probabilities = tiles.allocate_centroid_sums(len(mixture.priors))
        category_weights = compute_nominal_likelihood_weights(tiles.space).repeat(tiles.space.category_counts)
        log_probabilities[:, 2 * len(tiles.space.offset) : -2] = (
            np.log(mixture.category_probabilities) * category_weights
        )
        log_normalizers = np.log(inverse_stds) - math.log(2 * math.pi) / 2
        log_priors = np.log(np.maximum(mixture.priors, 1e-300))
        return cls(
            *(
                np.array(a, order="C")
                for a in (log_priors, mixture.means, whitening, log_normalizers, log_probabilities)
            )
        )


@compile_fastmath_kernel
def _fill_log_joint_densities(
    tiles: RowTiles, tile: int, parameters: _DensityParameters, deviations: FloatArray, out: FloatArray
) -> None:
    """Fill `out[component, row]` with log(prior × density) for one tile. `deviations` is scratch space."""
    numeric_values, category_indices, means, whitening, log_probabilities = (
        tiles.numeric_values,
        tiles.category_indices,
        *parameters[1:3],
        parameters.log_category_probabilities,
    )
    for c in range(len(means)):
        for r in range(TILE_ROWS):
            out[c, r] = parameters.log_priors[c]
        for j in range(means.shape[1]):
            mean, log_normalizer, factor = means[c, j], parameters.log_normalizers[c, j], whitening[c, j, 0]
            if whitening.shape[2] == 1:
                for r in range(TILE_ROWS):
                    z = (numeric_values[tile, j, r] - mean) * factor
                    out[c, r] += 0.0 if np.isnan(z) else log_normalizer - 0.5 * z * z
                continue
            scratch, factor = len(deviations) - 1, whitening[c, j, j]
            for r in range(TILE_ROWS):
                deviations[j, r] = numeric_values[tile, j, r] - mean
                deviations[scratch, r] = factor * deviations[j, r]
            for i in range(0, j - 1, 2):
                factor, next_factor = whitening[c, j, i], whitening[c, j, i + 1]
                for r in range(TILE_ROWS):
                    deviations[scratch, r] += (
                        factor * deviations[np.uint64(i), r] + next_factor * deviations[np.uint64(i + 1), r]
                    )
            unpaired = max(j - 1, 0)
            factor = whitening[c, j, unpaired] if j % 2 else 0.0
            for r in range(TILE_ROWS):
                z = deviations[scratch, r] + factor * deviations[unpaired, r]
                out[c, r] += log_normalizer - 0.5 * z * z
        for j in range(category_indices.shape[1]):
            for r in range(TILE_ROWS):
                out[c, r] += log_probabilities[c, np.uint32(category_indices[tile, j, r])]
        for r in range(TILE_ROWS):
            out[c, r] = out[c, r] if out[c, r] > -1e300 else -1e300


@compile_fastmath_kernel
def _accumulate_scatter(
    numeric_values: FloatArray,
    responsibilities: FloatArray,
    means: FloatArray,
    deviations: FloatArray,
    scatter: FloatArray,
) -> None:
    """Add one tile's weighted products of deviations to the diagonal or lower triangle of `scatter`."""
    scratch = len(deviations) - 1
    for c in range(len(means)):
        for j in range(means.shape[1]):
            mean, total = means[c, j], 0.0
            if scatter.shape[2] == 1:
                for r in range(TILE_ROWS):
                    deviation = numeric_values[j, r] - mean
                    total += responsibilities[c, r] * (0.0 if np.isnan(deviation) else deviation * deviation)
                scatter[c, j, 0] += total
                continue
            for r in range(TILE_ROWS):
                deviations[j, r] = numeric_values[j, r] - mean
                deviations[scratch, r] = deviations[j, r] * responsibilities[c, r]
            for i in range(0, j + 1, 2):
                other, total, other_total = min(i + 1, j), 0.0, 0.0
                for r in range(TILE_ROWS):
                    total += deviations[scratch, r] * deviations[np.uint64(i), r]
                    other_total += deviations[scratch, r] * deviations[np.uint64(other), r]
                scatter[c, j, i] += total
                scatter[c, j, other] += other_total if other > i else 0.0


@compile_fastmath_kernel
def _run_e_step_on_tiles(
    tiles: RowTiles,
    tile_slice: slice,
    parameters: _DensityParameters,
    fixed_labels: LabelArray,
    sums: FloatArray,
    scatter: FloatArray,
    labels: LabelArray,
    out: FloatArray,
) -> float:
    """Run the E-step on `tile_slice`, with log-sum-exp normalization. Return the weighted log-likelihood.

    The outputs `sums`, `scatter`, `labels` and `out` are skipped if empty. Nonempty `fixed_labels` replace the
    responsibilities with hard assignments.
    """
    k, weights = len(parameters.means), tiles.weights
    responsibilities, deviations = np.empty((k, TILE_ROWS)), np.empty((parameters.whitening.shape[2] + 1, TILE_ROWS))
    max_log, total, log_likelihood = np.empty(TILE_ROWS), np.empty(TILE_ROWS), 0.0
    for tile in range(tile_slice.start, tile_slice.stop):
        first_row = tile * TILE_ROWS
        row_count = min(TILE_ROWS, tiles.row_count - first_row)
        _fill_log_joint_densities(tiles, tile, parameters, deviations, responsibilities)
        for r in range(row_count if len(fixed_labels) else 0):
            for c in range(k):
                responsibilities[c, r] = 0.0 if c == fixed_labels[first_row + r] else -1e300
        for r in range(TILE_ROWS):
            max_log[r], total[r] = responsibilities[0, r], 0.0
        for c in range(1, k):
            for r in range(TILE_ROWS):
                max_log[r] = responsibilities[c, r] if responsibilities[c, r] > max_log[r] else max_log[r]
        for c in range(k - 1 if len(labels) else -1, -1, -1):
            for r in range(row_count):
                row = np.uint64(first_row + r)
                labels[row] = c if responsibilities[c, r] == max_log[r] else labels[row]
        for c in range(k):
            for r in range(TILE_ROWS):
                responsibilities[c, r] = compute_exp(responsibilities[c, r] - max_log[r])
                total[r] += responsibilities[c, r]
        for c in range(len(out)):
            for r in range(row_count):
                out[c, np.uint64(first_row + r)] = responsibilities[c, r] / total[r]
        for r in range(TILE_ROWS):
            log_likelihood += weights[tile, r] * (max_log[r] + compute_log(total[r]))
            total[r] = weights[tile, r] / total[r]
        if len(sums):
            for c in range(k):
                for r in range(TILE_ROWS):
                    responsibilities[c, r] *= total[r]
            accumulate_membership_weighted_sums(tiles, tile, responsibilities, parameters.means, sums)
            _accumulate_scatter(tiles.numeric_values[tile], responsibilities, parameters.means, deviations, scatter)
    return log_likelihood


def _split_into_chunks(tiles: RowTiles, parameters: _DensityParameters) -> list[slice]:
    return tiles.split_into_chunks(
        parameters.whitening.size + len(parameters.means) * (8 + 4 * len(tiles.nominal_columns))
    )


def run_e_step(
    tiles: RowTiles, mixture: Mixture, progress_callback: ProgressCallback, fixed_labels: LabelArray = _EMPTY_LABELS
) -> SufficientStatistics:
    """Return the sufficient statistics under `mixture`, or under the hard assignment `fixed_labels`."""
    parameters = _DensityParameters.from_mixture(mixture, tiles)

    def process_chunk(tile_slice: slice) -> SufficientStatistics:
        sums, scatter = tiles.allocate_centroid_sums(len(parameters.means)), np.zeros(parameters.whitening.shape)
        return SufficientStatistics(
            _run_e_step_on_tiles(
                tiles, tile_slice, parameters, fixed_labels, sums, scatter, _EMPTY_LABELS, _EMPTY_MATRIX
            ),
            sums,
            scatter,
        )

    chunk_results = parallel.imap_parallel(process_chunk, _split_into_chunks(tiles, parameters), progress_callback)
    log_likelihood, sums, scatter = next(chunk_results)
    for chunk_result in chunk_results:
        log_likelihood = log_likelihood + chunk_result.log_likelihood
        sums = sums + chunk_result.centroid_sums
        scatter = scatter + chunk_result.scatter
    return SufficientStatistics(log_likelihood, sums, scatter.reshape(mixture.covariances.shape))


def compute_log_likelihood(
    tiles: RowTiles,
    mixture: Mixture,
    progress_callback: ProgressCallback,
    labels: LabelArray = _EMPTY_LABELS,
    out: FloatArray = _EMPTY_MATRIX,
) -> float:
    """Return the weighted sum of the rows' log densities. Fill `labels` and `out[component, row]` if given."""
    parameters = _DensityParameters.from_mixture(mixture, tiles)
    empty_arrays = (_EMPTY_LABELS, _EMPTY_MATRIX, np.empty((0, 0, 0)))
    return sum(
        parallel.imap_parallel(
            lambda tile_slice: _run_e_step_on_tiles(tiles, tile_slice, parameters, *empty_arrays, labels, out),
            _split_into_chunks(tiles, parameters),
            progress_callback,
        )
    )


def predict_components(
    points: Points, mixture: Mixture, progress_callback: ProgressCallback = ignore_progress
) -> LabelArray:
    """Return each row's most probable component, the lowest index on a tie."""
    labels = np.zeros(len(points), np.int32)
    compute_log_likelihood(RowTiles.from_points(points, progress_callback), mixture, progress_callback, labels)
    return labels


def predict_probabilities(
    points: Points, mixture: Mixture, progress_callback: ProgressCallback = ignore_progress
) -> FloatArray:
    """Return the posterior probabilities, of shape (rows, components)."""
    out = np.empty((len(mixture.priors), len(points)))
    compute_log_likelihood(RowTiles.from_points(points, progress_callback), mixture, progress_callback, out=out)
    return out.T
