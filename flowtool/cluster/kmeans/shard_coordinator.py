"""Coordination of the shards of one K-Means run, in memory, on disk or on Dask workers."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple, cast

import numpy as np

from flowtool import store
from flowtool.cluster.column_points import ColumnPoints
from flowtool.cluster.kmeans.assignment_float32 import Float32Layout
from flowtool.cluster.kmeans.assignment_int16 import is_int16_faster
from flowtool.cluster.kmeans.quantization import RecordArray, allocate_records
from flowtool.cluster.kmeans.shard import CentroidState, Shard, choose_shard_size
from flowtool.cluster.points import Points, StoredPoints
from flowtool.jit.simd_float32 import FLOAT32_LANES
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray, LabelArray

_INVALID_STEP = -1


class _AssignmentStep(NamedTuple):
    number: int
    centroids: CentroidState | None
    """The centroids that produced this step's labels."""


class _RecoverableShard(Shard):
    """A shard that records the last assignment step that it completed.

    Its labels depend only on that step's centroids. A shard that was rebuilt or missed a step therefore
    catches up with one reassignment, and no other code has to handle a lost worker.
    """

    def __init__(
        self,
        partition: Points,
        layout: Float32Layout,
        labels: LabelArray | None = None,
        storage: Float32Array | RecordArray | None = None,
    ) -> None:
        self.labels = np.zeros(len(partition), np.int32) if labels is None else labels
        storage = layout.allocate_tiles(len(partition)) if storage is None else storage
        super().__init__(partition, self.labels, layout, storage)
        self.nbytes, self._step_number = partition.nbytes + storage.nbytes, 0

    def run_step[Output](
        self, function: Callable[[_RecoverableShard], Output], previous: _AssignmentStep, step_number: int
    ) -> Output:
        """Catch up with the `previous` step if necessary, call `function(self)`, and record `step_number`."""
        completed_step, self._step_number = self._step_number, _INVALID_STEP
        if completed_step != previous.number and previous.centroids is None:
            self.labels[:] = 0
        elif completed_step != previous.number and previous.centroids:
            self.assign_rows(previous.centroids._replace(margin_decrements=np.empty(0, np.float32)))
            self.recompute_sums(len(previous.centroids.values))
        result = function(self)
        self._step_number = step_number
        return result


def _add_in_order(arrays: Iterable[FloatArray]) -> FloatArray:
    first, *others = arrays
    return reduce(operator.iadd, others, first.copy())


class ShardCoordinator:
    """Splits `points` into shards and runs each K-Means operation on all of them."""

    def __init__(self, points: Points, k: int, progress_callback: ProgressCallback) -> None:
        self._space, self.layout = points.space, Float32Layout.from_points(points)
        # Stored shards may run on workers with another processor.
        self._uses_int16 = not isinstance(points, StoredPoints) and is_int16_faster(points, k)
        self._progress_callback = progress_callback
        self._last_step = _AssignmentStep(0, None)
        self._labels: LabelArray | None = None
        if isinstance(points, StoredPoints):
            self.partitions = points.partitions
            self._shards = store.derived(
                partial(_RecoverableShard, layout=self.layout), self.partitions, progress_callback=progress_callback
            )
            return
        self._labels = np.zeros(len(points), np.int32)
        chunks = points.split_into_partitions(choose_shard_size(points, k))
        self.partitions = [partition for _, partition in chunks]
        # A single allocation gets huge pages, which makes the first access much faster.
        storage: Sequence[Float32Array | RecordArray]
        if isinstance(points, ColumnPoints):
            storage = [self.layout.allocate_tiles(0)] * len(chunks)
        elif self._uses_int16:
            records = allocate_records(len(points), points.column_count)
            storage = [records[row_slice] for row_slice, _ in chunks]
        else:
            tile_ends = np.cumsum([-(-len(rows) // FLOAT32_LANES) for _, rows in chunks], dtype=np.int64)
            storage = np.split(self.layout.allocate_tiles(int(tile_ends[-1]) * FLOAT32_LANES), tile_ends[:-1])
        labels = [self._labels[row_slice] for row_slice, _ in chunks]
        self._shards = parallel.map_short_tasks(
            lambda index: _RecoverableShard(self.partitions[index], self.layout, labels[index], storage[index]),
            range(len(chunks)),
            progress_callback,
        )

    def prepare_centroids(self, values: FloatArray, previous: CentroidState | None = None) -> CentroidState:
        """Convert `values` for the shards. `previous` is the centroids of the shards' last assignment."""
        return CentroidState.from_values(values, self._space, self.layout, previous, self._uses_int16)

    def _map_shards[Output](
        self, function: Callable[[_RecoverableShard], Output], centroids: CentroidState | None = None
    ) -> Iterable[Output]:
        """Apply `function` to every shard. Pass `centroids` if `function` reassigns the rows to them."""
        previous = self._last_step
        self._last_step = previous if centroids is None else _AssignmentStep(previous.number + 1, centroids)
        run_step = partial(
            _RecoverableShard.run_step, function=function, previous=previous, step_number=self._last_step.number
        )
        if self._labels is not None:
            # The first step may compile kernels, which the calling thread could not cancel.
            return parallel.map_short_tasks(
                run_step, self._shards, self._progress_callback, uses_calling_thread=previous.number > 0
            )
        return store.imap_partitions(
            run_step, self._shards, progress_callback=self._progress_callback, large_results=False, mutates=True
        )

    def run_iteration(self, centroids: CentroidState, in_row_order: bool) -> tuple[int, FloatArray]:
        """Return the number of moved rows and the centroid sums over all shards."""
        moved_counts, shard_sums = zip(
            *self._map_shards(
                lambda shard: (shard.run_iteration(centroids, in_row_order), shard.centroid_sums), centroids
            ),
            strict=True,
        )
        return sum(moved_counts), _add_in_order(shard_sums)

    def recompute_sums(self) -> FloatArray:
        """Return the centroid sums without the rounding error of incremental updates."""

        def recompute_sums_if_inexact(shard: _RecoverableShard) -> FloatArray:
            shard.recompute_sums_if_inexact()
            return shard.centroid_sums

        return _add_in_order(self._map_shards(recompute_sums_if_inexact))

    def assign_rows(self, centroids: CentroidState) -> None:
        """Reassign the rows without updating the centroid sums. `run_iteration` must not be called afterward."""
        list(self._map_shards(lambda shard: len(shard.assign_rows(centroids)[0]), centroids))

    def find_near_ties(self) -> IndexArray | None:
        """Return the rows that may have two nearest centroids in the last assignment, or None for stored rows."""
        if self._labels is None:
            return None
        return np.flatnonzero(np.concatenate([shard.find_near_ties() for shard in self._shards]))

    def get_partition_labels(self) -> Sequence[LabelArray]:
        """Return one label array for each of `partitions`."""
        if self._labels is not None:
            return [shard.labels for shard in self._shards]
        copy_labels = partial(
            _RecoverableShard.run_step,
            function=lambda shard: shard.labels.copy(),
            previous=self._last_step,
            step_number=self._last_step.number,
        )
        return store.derived(copy_labels, self._shards, progress_callback=self._progress_callback)

    def combine_partition_labels(self, labels: Sequence[LabelArray]) -> LabelArray:
        """Convert the result of `get_partition_labels` to the form of `ClusterFit.labels`."""
        return cast(LabelArray, labels) if self._labels is None else self._labels
