"""The input of the clustering algorithms: numeric row blocks (`Points`) and their metric (`Space`)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool import store
from flowtool.utils.parallel import ProgressCallback, ignore_progress, take_rows_in_chunks
from flowtool.utils.typing import FloatArray, IndexArray


class Space(NamedTuple):
    """The scaling and distance metric of the feature space. Each array has one entry per column.

    Numeric values are scaled to (x − offset) / scale and then subtracted. The *cost* between two rows is the sum
    of their squared differences (the squared Euclidean distance), or, if `manhattan` is set, of their absolute
    differences (the Manhattan distance), plus `mismatch_costs[j]` for each nominal column j in which they differ.
    """

    category_counts: IndexArray
    """The number of categories of each column, or 0 for a numeric column."""
    offset: FloatArray
    scale: FloatArray
    """The divisor of each column. It is infinite for a constant column, which then scales to 0."""
    low: FloatArray
    high: FloatArray
    """`low` and `high` bound the scaled range, which determines the distance to a missing value."""
    mismatch_costs: FloatArray
    """What two different or missing categories add to the cost, with either metric: finite, and at least 0.

    An unweighted column has 1. The entries of numeric columns are ignored, since `scale` holds their weight.
    """
    manhattan: bool = False

    @classmethod
    def create_unscaled(cls, column_count: int, manhattan: bool = False) -> Space:
        zeros, ones = np.zeros(column_count), np.ones(column_count)
        return cls(np.zeros(column_count, np.int64), zeros, ones, zeros, ones, np.ones(column_count), manhattan)

    def scale_values(self, values: FloatArray) -> FloatArray:
        return (values - self.offset) / self.scale


@dataclass(frozen=True, eq=False)
class Points:
    """A matrix stored as blocks of rows. A nominal value is its category index; a missing value is NaN."""

    space: Space
    blocks: Sequence[FloatArray]
    """C-contiguous arrays of shape (rows, columns)."""
    weights: FloatArray | None = None

    def __len__(self) -> int:
        return int(self._block_offsets[-1])

    @cached_property
    def _block_offsets(self) -> IndexArray:
        return np.cumsum([0, *map(len, self.blocks)])

    @property
    def column_count(self) -> int:
        return len(self.space.offset)

    @property
    def nbytes(self) -> int:
        return 8 * len(self) * (self.column_count + (self.weights is not None))

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    @property
    def partitions(self) -> Sequence[Points]:
        """One `Points` per block. Code that maps over these with `flowtool.store` also works on `StoredPoints`."""
        weights = [None] * len(self.blocks) if self.weights is None else self.split_by_partition(self.weights)
        return [
            Points(self.space, [block], block_weights)
            for block, block_weights in zip(self.blocks, weights, strict=True)
        ]

    def split_by_partition(self, values: NDArray[Any]) -> Sequence[NDArray[Any]]:
        """Split the per-row `values` at the partition boundaries. Partitioned values are returned unchanged."""
        return np.split(values, self._block_offsets[1:-1]) if isinstance(values, np.ndarray) else values

    def apply_to_rows(
        self,
        rows: IndexArray,
        function: Callable[[Points, IndexArray], NDArray[Any]],
        progress_callback: ProgressCallback = ignore_progress,
    ) -> NDArray[Any]:
        """Return the result of `function(points, row_indices)`, with one entry for each index in `rows`."""
        return function(self, rows)

    def take(self, rows: Sequence[int] | IndexArray) -> FloatArray:
        if len(self.blocks) == 1:
            return take_rows_in_chunks(self.blocks[0], rows)
        rows = np.asarray(rows)
        values = np.empty((len(rows), self.column_count))
        for block, start in zip(self.blocks, self._block_offsets, strict=False):
            in_block = (start <= rows) & (rows < start + len(block))
            values[in_block] = block[rows[in_block] - start]
        return values

    def select_rows(self, rows: IndexArray) -> Points:
        return Points(self.space, [self.take(rows)], None if self.weights is None else self.weights[rows])

    def split_into_chunks(self, max_rows: int) -> list[tuple[slice, FloatArray]]:
        """Split each block evenly into chunks of at most `max_rows` rows. Return (row slice, values) pairs."""
        return [
            (slice(start + rows.start, start + rows.stop), block[rows])
            for block, start in zip(self.blocks, self._block_offsets.tolist(), strict=False)
            for rows in split_evenly(len(block), max_rows)
        ]

    def split_into_partitions(self, max_rows: int) -> list[tuple[slice, Points]]:
        """Return the chunks of `split_into_chunks` as `Points`."""
        weights = self.weights
        return [
            (row_slice, Points(self.space, [values], None if weights is None else weights[row_slice]))
            for row_slice, values in self.split_into_chunks(max_rows)
        ]


class StoredPoints(Points):
    """`Points` whose partitions are on disk or on Dask workers.

    K-Means accepts them and returns the labels as a `PartitionedSequence`, with one array per partition.
    """

    _partitions: Sequence[Points]
    _is_weighted: bool

    def __init__(self, space: Space, partitions: Sequence[Points], is_weighted: bool) -> None:
        vars(self).update(space=space, _partitions=partitions, _is_weighted=is_weighted)

    @property
    def partitions(self) -> Sequence[Points]:
        return self._partitions

    @property
    def blocks(self) -> Sequence[FloatArray]:
        """All blocks, loaded into memory. Raises `TooLarge` if they do not fit."""
        return [partition.blocks[0] for partition in self._partitions]

    @property
    def weights(self) -> FloatArray | None:
        return (
            np.concatenate([np.asarray(partition.weights) for partition in self._partitions])
            if self._is_weighted
            else None
        )

    @property
    def is_weighted(self) -> bool:
        return self._is_weighted

    @property
    def nbytes(self) -> int:
        return 0

    @cached_property
    def _block_offsets(self) -> IndexArray:
        return np.cumsum([0, *store.get_row_counts(self._partitions)])

    def apply_to_rows(
        self,
        rows: IndexArray,
        function: Callable[[Points, IndexArray], NDArray[Any]],
        progress_callback: ProgressCallback = ignore_progress,
    ) -> NDArray[Any]:
        partitions, local_indices, inverse_order = store.group_row_indices_by_partition(self._partitions, rows)
        return np.concatenate(
            store.each(function, partitions, local_indices, progress_callback=progress_callback)
        ).take(inverse_order, axis=0)

    def take(self, rows: Sequence[int] | IndexArray) -> FloatArray:
        return self.apply_to_rows(np.asarray(rows, np.int64), Points.take)

    def select_rows(self, rows: IndexArray) -> Points:
        weights = (
            self.apply_to_rows(rows, lambda partition, local_indices: np.asarray(partition.weights)[local_indices])
            if self._is_weighted
            else None
        )
        return Points(self.space, [self.take(rows)], weights)


def get_row_weights(points: Points) -> FloatArray:
    return np.ones(len(points)) if points.weights is None else points.weights


def split_evenly(row_count: int, max_rows: int) -> list[slice]:
    """Return the fewest slices of at most `max_rows` that cover `row_count` rows. The first may have one more row."""
    count = -(-row_count // max_rows)
    size, remainder = divmod(row_count, count or 1)
    return list(starmap(slice, pairwise(index * size + min(index, remainder) for index in range(count + 1))))
