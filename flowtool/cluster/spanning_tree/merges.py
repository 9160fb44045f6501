"""The edge list of a spanning tree or dendrogram, and the union-find lookup that replays it."""

from typing import NamedTuple

import numpy as np

from flowtool.jit.decorators import compile_inline
from flowtool.utils.typing import FloatArray, IndexArray


class Merges(NamedTuple):
    """Merge i joins the clusters that contain `first_rows[i]` and `second_rows[i]`, at `heights[i]`."""

    first_rows: IndexArray
    second_rows: IndexArray
    heights: FloatArray

    @classmethod
    def allocate(cls, row_count: int) -> Merges:
        return cls(np.empty(row_count - 1, np.int64), np.empty(row_count - 1, np.int64), np.empty(row_count - 1))

    def take(self, indices: IndexArray | slice) -> Merges:
        return Merges(self.first_rows[indices], self.second_rows[indices], self.heights[indices])

    def sort_by_height(self) -> Merges:
        return self.take(np.argsort(self.heights, kind="stable"))


@compile_inline
def find_root(parents: IndexArray, item: int) -> int:
    """Return the root of `item` in the union-find forest `parents`, with path halving."""
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item
