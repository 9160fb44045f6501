"""HDBSCAN's selection of clusters from a spanning tree, by excess of mass, with scikit-learn's numbering."""

import numpy as np

from flowtool.cluster.spanning_tree.merges import Merges, find_root
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MIN_HEIGHT = 1e-200
"""Replaces a distance of 0, so that densities and their sums stay finite."""


def select_clusters(merges: Merges, min_size: int) -> LabelArray:
    """Return each row's cluster, or -1 for noise. `merges` is sorted by height. The numbers may have gaps."""
    row_count = len(merges.heights) + 1
    node_count = 2 * row_count - 1
    children, sizes = np.empty((node_count, 2), np.int64), np.ones(node_count, np.int64)
    _build_hierarchy(merges, np.arange(node_count), children, sizes)
    node_clusters, parents = np.zeros((2, node_count), np.int64)
    stabilities = np.zeros(node_count)
    densities = 1 / np.maximum(merges.heights, _MIN_HEIGHT)
    cluster_count = _condense_hierarchy(children, sizes, densities, min_size, node_clusters, parents, stabilities)
    labels = np.full(cluster_count, -1, np.int32)
    _label_most_stable(parents, stabilities, labels)
    return labels[node_clusters[:row_count]]


@compile_kernel
def _build_hierarchy(merges: Merges, roots: IndexArray, children: IndexArray, sizes: IndexArray) -> None:
    """Fill `children` and `sizes` for the node of each merge. Those nodes follow the rows."""
    for merge in range(len(merges.heights)):
        node = len(merges.heights) + 1 + merge
        left, right = find_root(roots, merges.first_rows[merge]), find_root(roots, merges.second_rows[merge])
        children[node, 0], children[node, 1], sizes[node] = left, right, sizes[left] + sizes[right]
        roots[left] = roots[right] = node


@compile_kernel
def _condense_hierarchy(
    children: IndexArray,
    sizes: IndexArray,
    densities: FloatArray,
    min_size: int,
    node_clusters: IndexArray,
    parents: IndexArray,
    stabilities: FloatArray,
) -> int:
    """Number the clusters breadth first from the root, which is 0, and return their count.

    A cluster splits into two only if both have `min_size` rows. Fill `node_clusters` with the last cluster that
    contains each node, and `parents` and `stabilities` for each cluster.
    """
    row_count = len(densities) + 1
    queue, birth_densities = np.empty(len(sizes), np.int64), np.empty(len(sizes))
    queue[0], birth_densities[0], queue_size, cluster_count = len(sizes) - 1, 0.0, 1, 1
    for index in range(row_count - 1):
        node = queue[index]
        cluster, density = node_clusters[node], densities[node - row_count]
        is_split = min(sizes[children[node, 0]], sizes[children[node, 1]]) >= min_size
        for side in range(2):
            child = children[node, side]
            node_clusters[child] = cluster
            if sizes[node] >= min_size and (is_split or sizes[child] < min_size):
                stabilities[cluster] += (density - birth_densities[cluster]) * sizes[child]
            if is_split:
                node_clusters[child], parents[cluster_count] = cluster_count, cluster
                birth_densities[cluster_count] = density
                cluster_count += 1
            queue[queue_size] = child
            queue_size += child >= row_count
    return cluster_count


@compile_kernel
def _label_most_stable(parents: IndexArray, stabilities: FloatArray, labels: LabelArray) -> None:
    """Give each cluster the number of its highest ancestor that is at least as stable as any selection below it.

    The root is never selected. Two siblings have consecutive numbers, of which the first is odd.
    """
    for cluster in range(len(labels) - 1, 0, -1):
        labels[cluster] = cluster
    for first in range(len(labels) - 2, 0, -2):
        parent, child_stability = parents[first], stabilities[first] + stabilities[first + 1]
        if child_stability > stabilities[parent]:
            labels[parent], stabilities[parent] = -1, child_stability
    for cluster in range(1, len(labels)):
        if labels[parents[cluster]] >= 0:
            labels[cluster] = labels[parents[cluster]]
