"""External metrics, which compare clusters with known classes. Row weights are ignored, as in Weka."""

from typing import NamedTuple

import numpy as np

from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import IndexArray, LabelArray


class AgreementScores(NamedTuple):
    adjusted_rand: float
    nmi: float
    """Mutual information, normalized by the arithmetic mean of the two entropies."""


def compute_adjusted_rand_and_nmi(clusters: LabelArray, classes: LabelArray) -> AgreementScores:
    """Return the adjusted Rand index and the normalized mutual information of two labelings."""
    joint_codes = clusters.astype(np.int64) * (int(classes.max()) + 1) + classes
    joint_sizes, cluster_sizes, class_sizes = (
        np.unique(codes, return_counts=True)[1] for codes in (joint_codes, clusters, classes)
    )
    if len(joint_sizes) == len(cluster_sizes) == len(class_sizes):
        return AgreementScores(1.0, 1.0)
    joint_pairs, cluster_pairs, class_pairs = (
        int((sizes * (sizes - 1) // 2).sum()) for sizes in (joint_sizes, cluster_sizes, class_sizes)
    )
    expected_pairs = cluster_pairs * class_pairs / (len(joint_codes) * (len(joint_codes) - 1) // 2)
    entropy_sum = _compute_entropy(cluster_sizes) + _compute_entropy(class_sizes)
    return AgreementScores(
        (joint_pairs - expected_pairs) / ((cluster_pairs + class_pairs) / 2 - expected_pairs),
        max(0.0, 2 * (entropy_sum - _compute_entropy(joint_sizes)) / entropy_sum),
    )


def _compute_entropy(sizes: IndexArray) -> float:
    proportions = sizes / sizes.sum()
    return float(-(proportions * np.log(proportions)).sum())


def match_clusters_to_classes(
    counts: IndexArray, progress_callback: ProgressCallback = ignore_progress
) -> list[int | None]:
    """Return Weka's class for each cluster, or None, from the contingency table `counts[cluster, class]`.

    The mapping is one-to-one and maximizes the correctly classified rows. Ties go to the lexicographically first
    mapping, with None before the first class. A mapping read as digits in base (classes + 1) is its rank in that
    order. Each correct row gains more than any rank and each digit is subtracted, so a single assignment problem
    optimizes both criteria.
    """
    cluster_count, class_count = counts.shape
    digit_weights = [(class_count + 1) ** power for power in range(cluster_count, -1, -1)]
    gains = np.zeros(counts.shape, object)  # Python integers, which cannot overflow
    for cluster, class_index in np.argwhere(counts).tolist():
        gains[cluster, class_index] = (
            int(counts[cluster, class_index]) * digit_weights[0] - (class_index + 1) * digit_weights[cluster + 1]
        )
    if cluster_count <= class_count:
        pairs = list(enumerate(_solve_linear_assignment(-gains, progress_callback)))
    else:
        pairs = [
            (cluster, class_index)
            for class_index, cluster in enumerate(_solve_linear_assignment(-gains.T, progress_callback))
        ]
    class_by_cluster = {cluster: class_index for cluster, class_index in pairs if counts[cluster, class_index]}
    return [class_by_cluster.get(cluster) for cluster in range(cluster_count)]


def _solve_linear_assignment(costs: np.ndarray, progress_callback: ProgressCallback) -> list[int]:
    """Assign a distinct column to each row at minimum total cost (Hungarian method, shortest augmenting paths)."""
    row_count, column_count = costs.shape
    potentials = np.zeros(column_count, object)
    row_by_column = np.full(column_count, -1)
    column_by_row = [-1] * row_count
    for new_row in range(row_count):
        distances = costs[new_row] - potentials
        predecessors = np.full(column_count, new_row)
        unvisited = np.ones(column_count, bool)
        while True:
            progress_callback()
            column = int(np.flatnonzero(unvisited)[distances[unvisited].argmin()])
            unvisited[column] = False
            if (row := row_by_column[column]) < 0:
                break
            new_distances = costs[row] - potentials + (distances[column] - costs[row, column] + potentials[column])
            is_shorter = unvisited & (new_distances < distances)
            distances[is_shorter], predecessors[is_shorter] = new_distances[is_shorter], row
        potentials[~unvisited] += distances[~unvisited] - distances[column]
        while column >= 0:
            row = row_by_column[column] = predecessors[column]
            column_by_row[row], column = column, column_by_row[row]
    return column_by_row
