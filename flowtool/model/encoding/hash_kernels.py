"""The hashes of `data.hashing.hash_rows` for long tables, without numpy's temporary arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flowtool.data import ColumnValues
from flowtool.data.hashing import HASH_MULTIPLIER
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.hashing import combine_hash
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray


@compile_kernel
def _combine_numbers(values: FloatArray, hashes: NDArray[np.uint64]) -> None:
    for row in range(len(hashes)):
        value = np.nan if np.isnan(values[row]) else values[row] + 0.0
        hashes[row] = combine_hash(hashes[row], np.float64(value).view(np.uint64))


@compile_kernel
def _combine_ranks(codes: LabelArray, ranks: IndexArray, hashes: NDArray[np.uint64]) -> None:
    for row in range(len(hashes)):
        hashes[row] = combine_hash(hashes[row], np.uint64(ranks[codes[row]]))


def fill_row_hashes(
    columns: Sequence[ColumnValues], label_ranks: Sequence[IndexArray | None], hashes: NDArray[np.uint64]
) -> None:
    """Hash the rows of `columns`. Those with `label_ranks` hold label codes, which index the ranks."""
    hashes[:] = 0
    for values, ranks in zip(columns, label_ranks, strict=True):
        if ranks is None:
            _combine_numbers(values, hashes)
        else:
            _combine_ranks(values, ranks, hashes)
    hashes *= HASH_MULTIPLIER
