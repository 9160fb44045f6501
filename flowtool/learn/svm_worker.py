"""Fits one of scikit-learn's support vector machines. As a script, it is a worker of `utils.worker_process`.

It is started by file path and does not import flowtool.
"""

import pickle
import sys
import warnings
from typing import Any

import numpy as np
import sklearn.svm
from scipy.sparse import csr_matrix, issparse
from sklearn.exceptions import ConvergenceWarning

_MAX_SPARSE_FRACTION = 0.1


def _convert_to_sparse_if_faster(matrix: Any) -> Any:
    """Subtract each input's median, which changes no distance. Return `matrix` unless that leaves mostly zeros."""
    sample = matrix[:: len(matrix) // 256 + 1]
    center = np.sort(sample, axis=0)[len(sample) // 2]
    return csr_matrix(matrix - center) if (sample != center).mean() <= _MAX_SPARSE_FRACTION else matrix


def fit_estimator(class_name: str, options: dict[str, Any], matrix: Any, targets: Any, weights: Any) -> Any:
    """Return the vectors, their coefficients and the intercept, or None if the kernel overflows."""
    inputs = _convert_to_sparse_if_faster(matrix) if options.get("kernel") == "rbf" else matrix
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator = getattr(sklearn.svm, class_name)(**options).fit(inputs, targets, sample_weight=weights)
    except ValueError:
        return None
    intercept = float(np.ravel(estimator.intercept_)[0])
    if options.get("kernel", "linear") == "linear":
        return np.reshape(estimator.coef_, (1, -1)), np.ones(1), intercept
    if issparse(inputs):
        # With a weight of 0, `support_` would not index `matrix`. The callers drop those rows.
        return matrix[estimator.support_], estimator.dual_coef_.toarray()[0], intercept
    return estimator.support_vectors_, estimator.dual_coef_[0], intercept


if __name__ == "__main__":
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    while source.peek():  # type: ignore[union-attr]
        pickle.dump(fit_estimator(*pickle.load(source)), sink)
        sink.flush()
