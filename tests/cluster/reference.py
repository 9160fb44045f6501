"""Reference K-Means in float64 NumPy, for comparison with the compiled kernels."""

import numpy as np


def compute_costs(space, values, centroids):
    rows, others = space.scale_values(values)[:, None], space.scale_values(centroids)[None]
    total = np.zeros((len(values), len(centroids)))
    for j, label_count in enumerate(space.category_counts):
        a, b, low, high = rows[..., j], others[..., j], space.low[j], space.high[j]
        present = np.where(np.isnan(a), b, a)
        max_difference = np.where(np.isnan(present), high - low, np.maximum(high - present, present - low))
        difference = np.where(np.isnan(a - b), max_difference, np.abs(a - b))
        numeric_cost = difference if space.manhattan else difference * difference
        total += (a != b) * space.mismatch_costs[j] if label_count else numeric_cost
    return total


def compute_centroid(space, values, weights):
    centroid = []
    for column_values, label_count in zip(values.T, space.category_counts, strict=True):
        present = ~np.isnan(column_values)
        if label_count:
            votes = np.bincount(column_values[present].astype(int), weights[present], label_count)
            centroid.append(np.nan if weights[~present].sum() > votes.max() else votes.argmax())
        elif not present.any():
            centroid.append(np.nan)
        elif space.manhattan:
            centroid.append(np.median(column_values[present]))
        else:
            centroid.append((column_values * weights)[present].cumsum()[-1] / weights[present].sum())
    return centroid


def fit_kmeans(space, values, weights, centroids, max_iterations):
    """Return the final centroids, labels and iteration count."""
    labels, iterations = np.zeros(len(values), int), 0
    while True:
        previous_labels = labels
        labels = compute_costs(space, values, centroids).argmin(axis=1)
        iterations = iterations + 1
        centroids = np.array(
            [compute_centroid(space, values[labels == c], weights[labels == c]) for c in np.unique(labels)]
        )
        if iterations == max_iterations or (previous_labels == labels).all():
            return centroids, compute_costs(space, values, centroids).argmin(axis=1), iterations
