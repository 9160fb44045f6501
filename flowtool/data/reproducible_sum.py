"""Floating-point sums that are bit-identical wherever the block boundaries lie.

A mean that differed in its last bit would change the search for centroids, so the same flow would give
different clusters out of core than in memory.
"""

from dataclasses import dataclass

import numpy as np

from flowtool.utils.typing import FloatArray

MAX_SEQUENTIAL_SUM_ROWS = 20_000
"""Up to this many rows are summed in order, to match Weka bit for bit. Pairwise is faster and more accurate."""

_CHUNK_SIZE = 512
_EMPTY = np.empty(0)


@dataclass
class ReproducibleSum:
    """A partial sum over consecutive rows.

    A long column is summed in chunks of `_CHUNK_SIZE` rows at fixed offsets. The values of a chunk that straddles
    a block boundary stay unsummed in `head` or `tail` until the adjacent block is added.
    """

    is_sequential: bool
    head: FloatArray
    chunk_sums: list[FloatArray]
    tail: FloatArray

    @classmethod
    def from_values(cls, values: FloatArray, start: int, row_count: int) -> ReproducibleSum:
        """Sum `values`, which begin at row `start` of a column of `row_count` rows."""
        if row_count <= MAX_SEQUENTIAL_SUM_ROWS:
            return cls(True, values, [], _EMPTY) if start else cls(True, _EMPTY, [], _sum_sequentially(values))
        head_end = min(len(values), -start % _CHUNK_SIZE)
        tail_start = len(values) - (len(values) - head_end) % _CHUNK_SIZE
        return cls(
            False, values[:head_end].copy(), [_sum_chunks(values[head_end:tail_start])], values[tail_start:].copy()
        )

    @np.errstate(over="ignore", invalid="ignore")
    def __add__(self, other: ReproducibleSum) -> ReproducibleSum:
        """Append `other`, the sum of the next rows. `self` must start at row 0, and is invalid afterwards."""
        pending = np.concatenate([self.tail, other.head, other.tail if self.is_sequential else _EMPTY])
        if self.is_sequential:
            return ReproducibleSum(True, _EMPTY, [], _sum_sequentially(pending))
        if len(pending) == _CHUNK_SIZE:
            self.chunk_sums.append(_sum_chunks(pending))
            pending = _EMPTY
        self.chunk_sums += other.chunk_sums
        return ReproducibleSum(False, _EMPTY, self.chunk_sums, np.concatenate([pending, other.tail]))

    def __float__(self) -> float:
        if self.is_sequential:
            return float(self.tail[0]) if len(self.tail) else 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            return float(np.concatenate([*self.chunk_sums, self.tail]).sum())


def _sum_sequentially(values: FloatArray) -> FloatArray:
    return values.cumsum()[-1:].copy()


def _sum_chunks(values: FloatArray) -> FloatArray:
    return np.asarray(np.ascontiguousarray(values).reshape(-1, _CHUNK_SIZE).sum(axis=1))
