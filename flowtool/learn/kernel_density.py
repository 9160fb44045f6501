"""Gaussian kernel densities of a numeric column by class, with the bandwidth of Weka's NaiveBayes -K."""

import numpy as np
from scipy.special import ndtr

from flowtool.learn.training_set import TrainingSet
from flowtool.utils.parallel import ProgressCallback, split_range
from flowtool.utils.typing import FloatArray

_MAX_KERNEL_COUNT = 2000
_CHUNK_SIZE = 500


def fit_kernels(training_set: TrainingSet, column: int, precision: float) -> FloatArray:
    """Return the kernels' centers in row 0, followed by their weights for each class.

    Values are rounded to `precision`, or to a coarser grid of `_MAX_KERNEL_COUNT` points.
    """
    rows = np.flatnonzero(~np.isnan(training_set.features.values[column]))
    if not len(rows):
        return np.zeros((training_set.class_count + 1, 1))
    values, class_count = training_set.features.values[column, rows], training_set.class_count
    step = max(precision, np.ptp(values) / _MAX_KERNEL_COUNT)
    centers, indices = np.unique(np.rint(values / step) * step, return_inverse=True)
    cells = training_set.targets[rows].astype(np.intp) * len(centers) + indices
    weights = np.bincount(cells, training_set.weights[rows], class_count * len(centers))
    return np.vstack([centers, weights.reshape(class_count, -1)])


def _compute_bandwidths(kernels: FloatArray, precision: float) -> FloatArray:
    """Return each class's range of values divided by the square root of its weight."""
    centers, weights = kernels[0], kernels[1:]
    ranges = [np.ptp(centers[row > 0]) / np.sqrt(row.sum()) if row.any() else 0 for row in weights]
    return np.maximum(ranges, precision / 6)


def compute_kernel_likelihoods(
    values: FloatArray, kernels: FloatArray, precision: float, progress_callback: ProgressCallback
) -> FloatArray:
    """Return [class, row]: the probability of the interval of width `precision` around each value."""
    unique_values, indices = np.unique(values, return_inverse=True)
    centers, bandwidths = kernels[0], _compute_bandwidths(kernels, precision)
    likelihoods = np.empty((len(bandwidths), len(unique_values)))
    for code, (weights, bandwidth) in enumerate(zip(kernels[1:], bandwidths, strict=True)):
        # A class without values has one kernel at 0.
        class_centers, weights = (centers[weights > 0], weights[weights > 0]) if weights.any() else np.array([[0], [1]])
        for chunk in split_range(len(unique_values), _CHUNK_SIZE):
            progress_callback()
            differences = class_centers - unique_values[chunk, None]
            masses = ndtr((differences + precision / 2) / bandwidth) - ndtr((differences - precision / 2) / bandwidth)
            likelihoods[code, chunk] = (masses * weights).sum(axis=1) / weights.sum()
    return likelihoods[:, indices]
