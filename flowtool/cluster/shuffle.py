"""Weka's shuffling and resampling of row indices, compiled."""

import numpy as np

from flowtool.cluster.kmeans.java_random import MODULUS, MULTIPLIER, JavaRandom
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.utils.parallel import ProgressCallback, ignore_progress, split_range
from flowtool.utils.typing import IndexArray

_CHUNK_DRAW_COUNT = 1_000_000


def shuffle_rows(rows: IndexArray, rng: JavaRandom, progress_callback: ProgressCallback = ignore_progress) -> None:
    """Shuffle `rows` in place with the draws of `rng.draw_int`, and advance `rng` past them."""
    _shuffle_tail(rows, max(0, len(rows) - 1), rng, progress_callback)


def make_permutation(row_count: int, seed: int, progress_callback: ProgressCallback) -> IndexArray:
    shuffle_rows(order := np.arange(row_count), JavaRandom(seed), progress_callback)
    return order


def draw_indices(
    row_count: int, sample_size: int, rng: JavaRandom, replace: bool, invert: bool, progress_callback: ProgressCallback
) -> IndexArray:
    """Return the indices that Weka's Resample draws. Without `replace`, `invert` returns the others."""
    if replace:
        indices = np.empty(sample_size, np.intp)
        for chunk in split_range(sample_size, _CHUNK_DRAW_COUNT):
            progress_callback()
            rng.state = _fill_with_draws(indices[chunk], row_count, rng.state)
        return indices
    indices, start = np.arange(row_count), max(0, row_count - sample_size)
    _shuffle_tail(indices, row_count - start, rng, progress_callback)
    return indices[:start] if invert else indices[start:]


def _shuffle_tail(rows: IndexArray, draw_count: int, rng: JavaRandom, progress_callback: ProgressCallback) -> None:
    """Run `draw_count` steps of the Fisher-Yates shuffle, from the end of `rows`."""
    for chunk in split_range(draw_count, _CHUNK_DRAW_COUNT):
        progress_callback()
        rng.state = _shuffle(rows[: len(rows) - chunk.start], chunk.stop - chunk.start, rng.state)


@compile_inline
def _draw_int(bound: int, state: int) -> tuple[int, int]:
    """Return the result of `JavaRandom.draw_int`, and the next state."""
    while True:
        state = np.int64((np.uint64(state) * np.uint64(MULTIPLIER) + np.uint64(11)) & np.uint64(MODULUS - 1))  # type: ignore[assignment]
        bits = state >> 17
        if bits - bits % bound + bound <= 1 << 31:
            return bound * bits >> 31 if bound & (bound - 1) == 0 else bits % bound, state


@compile_kernel
def _shuffle(rows: IndexArray, draw_count: int, state: int) -> int:
    for bound in range(len(rows), len(rows) - draw_count, -1):
        index, state = _draw_int(bound, state)
        rows[bound - 1], rows[index] = rows[index], rows[bound - 1]
    return state


@compile_kernel
def _fill_with_draws(out: IndexArray, bound: int, state: int) -> int:
    for index in range(len(out)):
        out[index], state = _draw_int(bound, state)
    return state
