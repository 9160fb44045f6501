"""Weka's cross-validation folds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.cluster.shuffle import shuffle_rows
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.typing import IndexArray


class Fold(NamedTuple):
    """Row indices, in the order in which Weka presents them."""

    train_rows: IndexArray
    test_rows: IndexArray


def iter_folds(row_count: int, class_codes: IndexArray | None, fold_count: int, seed: int | None) -> Iterator[Fold]:
    """Yield the folds, stratified by `class_codes` if given. With `seed` None they are consecutive rows."""
    order, rng = np.arange(row_count), JavaRandom(seed or 0)
    if seed is not None:
        shuffle_rows(order, rng)
        if class_codes is not None:
            order = stratify_rows(order, class_codes, fold_count)
    start = 0
    for test_rows in np.array_split(order, fold_count):
        train_rows = np.concatenate([order[:start], order[start + len(test_rows) :]])
        if seed is not None:
            shuffle_rows(train_rows, rng)
        yield Fold(train_rows, test_rows)
        start += len(test_rows)


def stratify_rows(rows: IndexArray, class_codes: IndexArray, fold_count: int) -> IndexArray:
    """Reorder `rows` so that each of `fold_count` consecutive blocks has about the same class proportions."""
    rows = rows.copy()
    _group_by_class(rows, class_codes[rows])
    return np.concatenate([rows[start::fold_count] for start in range(fold_count)])


@compile_kernel
def _group_by_class(rows: IndexArray, codes: IndexArray) -> None:
    """Make equal `codes` consecutive by Weka's unstable partitioning, and permute `rows` with them."""
    index = 0
    while index < len(rows):
        code = codes[index]
        for match in range(index, len(rows)):
            if codes[match] == code:
                rows[index], rows[match] = rows[match], rows[index]
                codes[index], codes[match] = codes[match], codes[index]
                index += 1
