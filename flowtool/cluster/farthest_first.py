"""Farthest-first traversal (Hochbaum and Shmoys 1985), with Weka's first row and tie-breaking."""

import numpy as np

from flowtool.cluster.distance import compute_costs_to_centroid
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.cluster.points import Points, get_row_weights
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, ignore_progress


def choose_farthest_rows(
    points: Points, k: int, seed: int, progress_callback: ProgressCallback = ignore_progress
) -> list[int]:
    """Return up to `k` rows, each the farthest from those before it. A row of weight 0 is never chosen."""
    eligible_rows = np.flatnonzero(get_row_weights(points))
    rows = [int(eligible_rows[JavaRandom(seed).draw_int(len(eligible_rows))])]
    min_costs = np.zeros(len(points))
    min_costs[eligible_rows] = np.inf
    while len(rows) < k:
        progress_callback(len(rows) / k, tr("Choosing the centroids"))
        new_costs = compute_costs_to_centroid(points, points.take(rows[-1:])[0], progress_callback)
        # A row with a missing value has a nonzero cost to itself and its duplicates, so zero those.
        candidates = np.flatnonzero(new_costs == new_costs[rows[-1]])
        values, centroid = points.take(candidates), points.take(rows[-1:])
        new_costs[candidates[((values == centroid) | np.isnan(values) & np.isnan(centroid)).all(axis=1)]] = 0
        np.minimum(min_costs, new_costs, out=min_costs)
        if not min_costs.any():
            break
        # The square root can round two costs to the same value; the earlier row then wins, as in Weka.
        rows.append(int(np.sqrt(min_costs / points.column_count).argmax()))
    return rows
