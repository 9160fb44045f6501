"""Nearest, k-distance and radius queries. None lists all neighbors, so memory is independent of radius."""

from collections.abc import Callable, Mapping

import numpy as np

from flowtool.cluster.neighbors.kd_tree import KdTree
from flowtool.cluster.neighbors.query_state import (
    CANDIDATE_COUNT,
    COST_FLOOR,
    COST_LIMIT,
    GROUP,
    ROW_WEIGHT,
    TAG,
    TOTAL_WEIGHT,
    TRIMMED_COUNT,
    compute_buffer_capacity,
)
from flowtool.cluster.neighbors.tiles import WORK_PER_CALL
from flowtool.cluster.neighbors.traversal import (
    K_NEAREST_QUERY,
    NEAREST_QUERY,
    RADIUS_WEIGHT_QUERY,
    QueryBatch,
    QuerySpec,
    traverse_tree,
)
from flowtool.jit.simd_float64 import LANES
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, IndexArray

FieldValues = Mapping[int, np.ndarray | float]
"""Maps a field index to one value per row, or to one value for all rows."""

_VALUES_PER_JOB = 32_000
_DEFAULT_ROW_FIELDS = {COST_FLOOR: 0.0, TAG: 0.0, GROUP: np.nan, ROW_WEIGHT: 1.0}
_DEFAULT_QUERY_FIELDS = {
    COST_FLOOR: 0.0,
    TAG: np.inf,
    GROUP: np.nan,
    COST_LIMIT: np.inf,
    TOTAL_WEIGHT: 0.0,
    CANDIDATE_COUNT: 0.0,
    TRIMMED_COUNT: 0.0,
}


def build_query_spec(
    tree: KdTree, query_type: int, fields: Mapping[int, np.ndarray], target_weight: float = 0, max_neighbors: int = 0
) -> QuerySpec:
    """Build a query over `tree`, whose rows have `fields`. At most `max_neighbors` rows reach `target_weight`."""
    slot_fields = np.empty((len(_DEFAULT_ROW_FIELDS), len(tree.slot_rows)))
    node_fields = np.empty((len(_DEFAULT_ROW_FIELDS), len(tree.children)))
    for field, default in _DEFAULT_ROW_FIELDS.items():
        slot_fields[field] = fields[field].take(tree.slot_rows) if field in fields else default
        node_fields[field] = tree.compute_node_minima(slot_fields[field]) if field in fields else default
    if GROUP in fields:
        node_fields[GROUP, node_fields[GROUP] != -tree.compute_node_minima(-slot_fields[GROUP])] = np.nan
    return QuerySpec(query_type, slot_fields, node_fields, float(target_weight), compute_buffer_capacity(max_neighbors))


def run_queries(
    tree: KdTree,
    spec: QuerySpec,
    values: FloatArray,
    rows: IndexArray,
    fields: FieldValues,
    store_results: Callable[[IndexArray, QueryBatch], None],
    progress_callback: ProgressCallback,
    message: str = "",
    neighbor_count: int = 0,
) -> None:
    """Query `tree` with the scaled `values[rows]`, and pass each batch of results to `store_results`.

    It is fastest if neighbors are adjacent in `rows`. Each result has space for `neighbor_count` nearest rows.
    """
    # Limit the packet size, so that even a full traversal can be canceled promptly.
    packet_size = int(
        np.clip(20 * WORK_PER_CALL // (tree.tiled_rows.tiles.size + 1000 * spec.buffer_capacity), 1, LANES)
    )

    def run_job(row_slice: slice) -> int:
        job_rows, done = rows[row_slice], 0
        state, shape = np.empty((len(_DEFAULT_QUERY_FIELDS), len(job_rows))), (len(job_rows), neighbor_count)
        for field, value in (_DEFAULT_QUERY_FIELDS | dict(fields)).items():
            state[field] = value.take(job_rows) if isinstance(value, np.ndarray) else value
        query_values = values.take(job_rows, axis=0)
        batch = QueryBatch(
            query_values, tree.bound_encoder.encode(query_values), state, np.full(shape, -1), np.empty(shape)
        )
        while done < len(job_rows):
            progress_callback()
            done = traverse_tree(tree, spec, batch, done, packet_size)
        store_results(job_rows, batch)
        return int(row_slice.stop)

    jobs = parallel.split_range(len(rows), LANES * max(1, _VALUES_PER_JOB // (LANES * max(16, values.shape[1]))))
    for done in parallel.imap_parallel(run_job, jobs, progress_callback):
        if message:
            progress_callback(done / len(rows), message)


def _query_all_rows(
    tree: KdTree,
    spec: QuerySpec,
    values: FloatArray,
    fields: FieldValues,
    result_fields: list[int],
    progress_callback: ProgressCallback,
    message: str,
) -> FloatArray:
    """Query with all rows of `values`, and return the `result_fields`, of shape (fields, rows)."""
    results = np.empty((len(result_fields), len(values)))
    if not len(values):
        return results

    def store_results(rows: IndexArray, batch: QueryBatch) -> None:
        results[:, rows] = batch.fields[result_fields]

    order = tree.order if values is tree.values else tree.order_by_locality(values, progress_callback)
    run_queries(tree, spec, values, order, fields, store_results, progress_callback, message)
    return results


def find_nearest_tags(
    tree: KdTree,
    tags: IndexArray,
    values: FloatArray,
    radius_cost: float | None = None,
    progress_callback: ProgressCallback = ignore_progress,
    message: str = "",
) -> tuple[IndexArray, FloatArray]:
    """Return, for each scaled row of `values`, the tag of the nearest tree row (lowest on a tie) and its cost.

    With `radius_cost`, all rows within the radius count as tied, and the tag is -1 if there are none.
    """
    fields = {} if radius_cost is None else {COST_FLOOR: radius_cost, COST_LIMIT: radius_cost}
    nearest_tags, costs = _query_all_rows(
        tree,
        build_query_spec(tree, NEAREST_QUERY, {TAG: tags}),
        values,
        fields,
        [TAG, COST_LIMIT],
        progress_callback,
        message,
    )
    return np.where(np.isinf(nearest_tags), -1, nearest_tags).astype(np.int64), costs


def find_first_duplicates(tree: KdTree, progress_callback: ProgressCallback, message: str) -> IndexArray:
    """Return, for each tree row, the lowest index of a row at cost 0 from it, or else its own index."""
    rows = np.arange(len(tree.values))
    spec = build_query_spec(tree, NEAREST_QUERY, {TAG: rows})
    return (
        _query_all_rows(tree, spec, tree.values, {COST_LIMIT: 0.0, TAG: rows}, [TAG], progress_callback, message)
        .ravel()
        .astype(np.int64)
    )


def compute_kth_neighbor_costs(
    tree: KdTree,
    weights: FloatArray,
    values: FloatArray,
    target_weight: float,
    progress_callback: ProgressCallback,
    message: str,
) -> FloatArray:
    """Return, for each scaled row, the smallest cost within which the tree rows weigh `target_weight`, or inf."""
    max_neighbors = int(np.searchsorted(np.cumsum(np.sort(weights)), target_weight * (1 + 1e-6))) + 1
    spec = build_query_spec(tree, K_NEAREST_QUERY, {ROW_WEIGHT: weights}, target_weight, max_neighbors)
    return _query_all_rows(tree, spec, values, {TAG: -np.inf}, [COST_LIMIT], progress_callback, message).ravel()


def sum_weights_in_radius(
    tree: KdTree,
    weights: FloatArray,
    radius_cost: float,
    target_weight: float,
    progress_callback: ProgressCallback,
    message: str,
) -> FloatArray:
    """Return, for each tree row, the total weight within `radius_cost`. Summing stops at `target_weight`."""
    spec = build_query_spec(tree, RADIUS_WEIGHT_QUERY, {ROW_WEIGHT: weights}, target_weight)
    return _query_all_rows(
        tree, spec, tree.values, {COST_LIMIT: radius_cost}, [TOTAL_WEIGHT], progress_callback, message
    ).ravel()
