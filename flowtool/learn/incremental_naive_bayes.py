"""The predictions of Weka's NaiveBayesUpdateable on a stream, computed from running sums."""

import numpy as np
from scipy.special import ndtr

from flowtool.learn.naive_bayes import DEFAULT_PRECISION, MIN_LIKELIHOOD
from flowtool.learn.probabilities import compute_softmax
from flowtool.learn.training_set import TrainingSet
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray


def predict_before_updating(rows: TrainingSet, priors: FloatArray, progress_callback: ProgressCallback) -> FloatArray:
    """Return each row's class probabilities given the rows before it. A target in `rows` may be NaN.

    `priors` has the class proportions before each row.
    """
    log_products = np.log(priors.T)
    for column, (values, label_count) in enumerate(zip(rows.features.values, rows.features.label_counts, strict=True)):
        present = np.flatnonzero(~np.isnan(values))
        if label_count:
            label_order = np.argsort(values[present], kind="stable")
            group_starts = np.searchsorted(values[present][label_order], values[present][label_order])
        for code in range(rows.class_count if len(present) else 0):
            progress_callback(column / rows.features.column_count)
            weights = np.where(rows.targets[present] == code, rows.weights[present], 0)
            if label_count:
                sums, counts = _sum_preceding(weights[label_order]), np.empty(len(present))
                counts[label_order] = sums - sums[group_starts]
                likelihoods = (counts + 1) / (_sum_preceding(weights) + label_count)
            else:
                likelihoods = _compute_normal_likelihoods(values[present], weights)
            log_products[code, present] += np.log(np.fmax(likelihoods, MIN_LIKELIHOOD))
    return compute_softmax(log_products)


def _sum_preceding(values: FloatArray) -> FloatArray:
    return np.concatenate([[0], values[:-1].cumsum()])


def _compute_normal_likelihoods(values: FloatArray, weights: FloatArray) -> FloatArray:
    """A stream has no gaps between values to derive the precision from, so it is the default."""
    values = np.rint(values / DEFAULT_PRECISION) * DEFAULT_PRECISION
    total_weights = _sum_preceding(weights)
    divisors = np.where(total_weights > 0, total_weights, 1)
    # The squares are taken about the first value, because they would cancel for numbers such as timestamps.
    offsets = values - values[0]
    mean_offsets = _sum_preceding(weights * offsets) / divisors
    variances = np.abs(_sum_preceding(weights * offsets**2) / divisors - mean_offsets**2)
    deviations = np.maximum(np.sqrt(variances), DEFAULT_PRECISION / 6)
    differences = np.where(total_weights > 0, offsets - mean_offsets, values)
    upper, lower = (ndtr((differences + sign * DEFAULT_PRECISION / 2) / deviations) for sign in (1, -1))
    return np.asarray((upper - lower) / DEFAULT_PRECISION)
