"""Convert class scores to probabilities."""

import numpy as np

from flowtool.utils.typing import FloatArray


def compute_softmax(scores: FloatArray) -> FloatArray:
    """Map `scores` of shape (classes, rows) to probabilities of shape (rows, classes)."""
    exponentials: FloatArray = np.exp(scores - scores.max(axis=0))
    exponentials /= exponentials.sum(axis=0)
    return exponentials.T
