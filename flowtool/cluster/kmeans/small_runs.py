"""The SSE of one run of Weka's K-Means on a small table, without the overhead of `run_lloyd`, to rank restarts."""

import math

import numpy as np

from flowtool.cluster.distance import compute_cost
from flowtool.cluster.points import Space
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.typing import FloatArray


@compile_kernel
def compute_weka_run_sse(
    values: FloatArray, scaled: FloatArray, weights: FloatArray, centroids: FloatArray, space: Space, limit: int
) -> float:
    """Run up to `limit` iterations from the scaled `centroids`, overwriting them. Return the SSE as Weka rounds it.

    The rows must be in Weka's working order, with no missing values, and `space` must be Euclidean.
    """
    k, column_count = centroids.shape
    slot_count, labels = max(1, int(space.category_counts.max())), np.zeros(len(values), np.int64)
    is_final, iteration = False, 0
    while True:
        sums, sizes, errors = np.zeros((k, column_count, slot_count)), np.zeros(k), np.zeros(k)
        has_changed = False
        for row in range(len(values)):
            nearest, min_cost = 0, np.inf
            for index in range(k):
                cost = compute_cost(scaled[row], centroids[index], space)
                if cost < min_cost:
                    nearest, min_cost = index, cost
            has_changed |= nearest != labels[row]
            labels[row] = nearest
            sizes[nearest] += weights[row]
            errors[nearest] += math.sqrt(min_cost) * math.sqrt(min_cost) * weights[row]
            for j in range(column_count):
                if space.category_counts[j]:
                    sums[nearest, j, int(values[row, j])] += weights[row]
                else:
                    sums[nearest, j, 0] += weights[row] * values[row, j]
        if is_final:
            return errors.sum()
        k, iteration = 0, iteration + 1
        for index in range(len(sizes)):
            if sizes[index] > 0:  # an empty cluster is dropped
                for j in range(column_count):
                    mean = (sums[index, j, 0] / sizes[index] - space.offset[j]) / space.scale[j]
                    centroids[k, j] = sums[index, j].argmax() if space.category_counts[j] else mean
                k += 1
        is_final = not has_changed or iteration >= limit
