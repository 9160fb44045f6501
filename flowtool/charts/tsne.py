"""A t-SNE embedding (van der Maaten and Hinton 2008) of a sample of the rows, in the clusterer's distance.

scikit-learn's t-SNE cannot be interrupted, so it runs in a subprocess that is killed on cancellation.
"""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flowtool import cluster
from flowtool.charts.pca_projection import get_cached_pca_projection, prepare_projection_input
from flowtool.data import CLUSTER_COLUMN, ColumnType, Table
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, ignore_progress, run_in_thread_with_cancellation
from flowtool.utils.subprocesses import start_python_subprocess, stop_subprocess
from flowtool.utils.typing import FloatArray, IndexArray

_MAX_SAMPLE_ROWS = 3000
_MIN_ROW_COUNT = 4
_MIN_ROWS_PER_CLUSTER = 30
_INITIAL_DEVIATION = 1e-4  # as in scikit-learn's own initialization
_MAX_CACHE_SIZE = 16
_WORKER_SCRIPT = Path(__file__).with_name("tsne_worker.py")

_response_cache: dict[bytes, bytes] = {}
"""Keyed by the digest of the request, so that renaming a segment or changing the color does not run t-SNE again."""


class TsneEmbedding(NamedTuple):
    rows: IndexArray
    """The indices of the sampled rows, ascending."""
    x: FloatArray
    y: FloatArray


def compute_tsne_embedding(table: Table, progress_callback: ProgressCallback = ignore_progress) -> TsneEmbedding:
    if len(table) < _MIN_ROW_COUNT:
        raise FlowtoolError(
            tr(
                "t-SNE needs at least {minimum} rows, but the table has {count}.",
                minimum=_MIN_ROW_COUNT,
                count=len(table),
            )
        )
    rows, projection = _sample_rows_with_cluster_minimum(table), get_cached_pca_projection(table, progress_callback)
    prepared, encoder = prepare_projection_input(table, progress_callback)
    points = encoder.encode(prepared.take(rows, progress_callback), progress_callback)
    distances = np.empty((len(rows), len(rows)))
    for index, point in enumerate(points.take(np.arange(len(rows)))):
        progress_callback()
        distances[index] = cluster.compute_distances_to_centroid(points, point)
    if not np.isfinite(distances).all():
        raise FlowtoolError(tr("The numbers are too large to project. Normalize them first."))
    np.fill_diagonal(distances, 0)  # a missing value is distant even from itself
    distances /= distances.mean() or 1  # their squares must fit in float32

    initial_coordinates = np.column_stack([projection.x[rows], projection.y[rows]])
    initial_coordinates /= initial_coordinates[:, 0].std() or 1
    # Without noise, duplicate rows would never separate, and collinear rows would stay on a line.
    initial_coordinates += np.random.default_rng(0).normal(0, 0.01, initial_coordinates.shape)
    arrays = distances.astype(np.float32), (initial_coordinates * _INITIAL_DEVIATION).astype(np.float32)
    request = b"".join([f"{len(rows)}\n".encode(), *(array.data for array in arrays)])
    digest = hashlib.sha256(request).digest()
    if (response := _response_cache.get(digest)) is None:
        progress_callback(None, tr("Computing t-SNE"))
        response = _run_tsne_subprocess(request, progress_callback)
        if len(_response_cache) >= _MAX_CACHE_SIZE:
            _response_cache.clear()
        _response_cache[digest] = response
    x, y = np.frombuffer(response, np.float32).reshape(-1, 2).T.astype(np.float64, order="C")
    return TsneEmbedding(rows, x, y)


def _sample_rows_with_cluster_minimum(table: Table) -> IndexArray:
    """Return at most `_MAX_SAMPLE_ROWS` random row indices, with a minimum number from each cluster."""
    if len(table) <= _MAX_SAMPLE_ROWS:
        return np.arange(len(table))
    rows = np.random.default_rng(0).permutation(len(table))
    if table.schema.has_column(CLUSTER_COLUMN, ColumnType.NOMINAL):
        labels = table.cells(CLUSTER_COLUMN)[rows] + 1
        sizes = np.bincount(labels)
        ranks = np.empty(len(rows), np.intp)  # each row's index within its cluster
        ranks[labels.argsort(kind="stable")] = np.arange(len(rows)) - (sizes.cumsum() - sizes).repeat(sizes)
        min_count = min(_MIN_ROWS_PER_CLUSTER, max(1, _MAX_SAMPLE_ROWS // (2 * int(np.count_nonzero(sizes)))))
        rows = np.concatenate([rows[ranks < min_count], rows[ranks >= min_count]])
    return np.sort(rows[:_MAX_SAMPLE_ROWS])


def _run_tsne_subprocess(request: bytes, progress_callback: ProgressCallback) -> bytes:
    worker = start_python_subprocess(str(_WORKER_SCRIPT))
    try:
        response, _ = run_in_thread_with_cancellation(lambda: worker.communicate(request), progress_callback)
    finally:
        stop_subprocess(worker)
    if worker.returncode:
        raise FlowtoolError(
            tr("t-SNE ended with exit code {code}, perhaps for lack of memory.", code=worker.returncode)
        )
    return response
