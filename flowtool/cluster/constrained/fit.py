"""Constrained K-Means: Lloyd iterations with a constrained assignment step, from several initializations."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowtool.cluster.constrained.assignment import ConstrainedAssigner, compute_total_cost
from flowtool.cluster.constrained.constraints import InfeasibleConstraintsError, LinkConstraints, SizeLimits
from flowtool.cluster.distance_tiles import TILE_ROWS, RowTiles, fill_tile_costs
from flowtool.cluster.kmeans.centroids import build_fit_from_labels, compute_centroids, initialize_with_kmeans
from flowtool.cluster.kmeans.lloyd import ClusterFit, assign_clusters
from flowtool.cluster.points import Points, get_row_weights
from flowtool.jit.decorators import compile_kernel
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress, make_cancellation_only_callback
from flowtool.utils.typing import FloatArray, LabelArray

_FIRST_RUN_BUDGET, _RESTART_BUDGET = 2e9, 2e7
_TOTAL_RESTART_WORK, _MAX_RUN_COUNT = 4e6, 40
_TOLERANCE = 1e-7


class _RunResult(NamedTuple):
    sse: float
    centroids: FloatArray
    labels: LabelArray
    iteration_count: int
    converged: bool


@compile_kernel
def _fill_weighted_costs(
    tiles: RowTiles, tile_slice: slice, centroids: FloatArray, weights: FloatArray, costs: FloatArray
) -> None:
    tile_costs = np.empty((len(centroids), TILE_ROWS))
    for tile in range(tile_slice.start, tile_slice.stop):
        fill_tile_costs(tiles, tile, centroids, tile_costs)
        for r in range(min(TILE_ROWS, tiles.row_count - tile * TILE_ROWS)):
            row = np.uint64(tile * TILE_ROWS + r)
            for c in range(len(centroids)):
                costs[row, c] = weights[row] * tile_costs[c, r]


class _ConstrainedKMeans:
    def __init__(
        self,
        points: Points,
        k: int,
        size_limits: SizeLimits,
        links: LinkConstraints | None,
        progress_callback: ProgressCallback,
    ) -> None:
        self._points = points
        self._k = k
        self._size_limits = size_limits
        self._links = links
        self._progress_callback = progress_callback
        self._tiles, self._costs = RowTiles.from_points(points, progress_callback), np.empty((len(points), k))
        # Give rows of weight 0 a tiny weight, so that they still prefer their nearest centroid.
        weights = get_row_weights(points)
        self._weights = np.where(weights > 0, weights, 1e-9 * weights[weights > 0].min())

    def _compute_weighted_cost_matrix(self, centroids: FloatArray) -> FloatArray:
        """Return the weighted costs, of shape (rows, clusters), in a buffer that the next call overwrites."""
        chunks = self._tiles.split_into_chunks(self._k * (self._points.column_count + 8))
        parallel.map_parallel(
            lambda chunk: _fill_weighted_costs(self._tiles, chunk, centroids, self._weights, self._costs),
            chunks,
            self._progress_callback,
        )
        return self._costs

    def run(self, centroids: FloatArray, budget: float, max_iterations: int) -> _RunResult:
        assigner = ConstrainedAssigner(self._k, self._size_limits, self._links, budget, self._progress_callback)
        labels, sse, iteration = None, math.inf, 0
        while True:
            costs, previous_labels, previous_sse, iteration = (
                self._compute_weighted_cost_matrix(centroids),
                labels,
                sse,
                iteration + 1,
            )
            labels = assigner.assign(costs, previous_labels)
            sse = compute_total_cost(costs, labels)
            converged = previous_labels is not None and (
                np.array_equal(labels, previous_labels) or sse >= previous_sse * (1 - _TOLERANCE)
            )
            if converged or iteration == max_iterations:
                return _RunResult(sse, centroids, labels, iteration, converged)
            centroids = compute_centroids(self._points, labels, centroids, self._progress_callback)

    def sort_clusters_by_size(self, run: _RunResult) -> _RunResult:
        """Relabel the clusters by decreasing size. Break ties as prediction will, where the constraints allow."""
        order = np.argsort(-np.bincount(run.labels, self._points.weights, self._k), kind="stable")
        centroids, labels = run.centroids[order], np.argsort(order, kind="stable").astype(np.int32)[run.labels]
        costs = self._compute_weighted_cost_matrix(centroids)
        nearest = np.arange(len(costs)), assign_clusters(self._points, centroids, self._progress_callback)
        costs[nearest] -= 1e-12 * costs.max(axis=1)
        labels = ConstrainedAssigner(self._k, self._size_limits, self._links, 0, self._progress_callback).assign(
            costs, labels
        )
        return run._replace(centroids=centroids, labels=labels)


def fit_constrained_kmeans(
    points: Points,
    k: int,
    size_limits: SizeLimits,
    links: LinkConstraints | None,
    seed: int,
    max_iterations: int,
    progress_callback: ProgressCallback = ignore_progress,
) -> ClusterFit:
    """Fit exactly `k` clusters. Requires 1 ≤ min_size and k × min_size ≤ row count ≤ k × max_size."""
    if len(points.blocks) > 1:
        points = points.select_rows(np.arange(len(points)))
    solver, best = _ConstrainedKMeans(points, k, size_limits, links, progress_callback), None
    link_work = 0 if links is None else len(links.linked_rows) + len(links.graph.neighbors)
    run_count = int(
        np.clip(
            _TOTAL_RESTART_WORK / k / (len(points) * (8 + points.column_count / 4) + 30 * link_work), 1, _MAX_RUN_COUNT
        )
    )
    for run_index, initial_centroids in enumerate(
        _iter_initial_centroids(points, k, seed, run_count, progress_callback)
    ):
        progress_callback(run_index / run_count, tr("Start {number} of {count}", number=run_index + 1, count=run_count))
        try:
            run = solver.run(initial_centroids, _RESTART_BUDGET if best else _FIRST_RUN_BUDGET, max_iterations)
        except InfeasibleConstraintsError:
            if best is None:
                raise
        else:
            best = run if best is None or run.sse < best.sse * (1 - 1e-12) else best
    assert best is not None
    best = solver.sort_clusters_by_size(best)
    return replace(
        build_fit_from_labels(points, best.labels, best.centroids, best.iteration_count, progress_callback),
        converged=best.converged,
    )


def _iter_initial_centroids(
    points: Points, k: int, seed: int, run_count: int, progress_callback: ProgressCallback
) -> Iterator[FloatArray]:
    """Yield the unconstrained K-Means centroids, then `run_count - 1` random initializations."""
    unconstrained = initialize_with_kmeans(points, k, seed, make_cancellation_only_callback(progress_callback))
    yield unconstrained[np.arange(k) % len(unconstrained)]
    rng = np.random.default_rng(seed % 2**64)
    for run_index in range(1, run_count):
        centroids = points.take(rng.choice(len(points), k, replace=False))
        # Constraints can put the best centroids far from any row, so alternate with the means of a random partition.
        random_labels = rng.integers(k, size=len(points), dtype=np.int32)
        yield centroids if run_index % 2 else compute_centroids(points, random_labels, centroids, progress_callback)
