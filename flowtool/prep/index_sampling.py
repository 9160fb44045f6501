"""Random sampling of row indices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.data import Block, Table, factorize_rows
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.sorting import sort_indices_by_rank
from flowtool.utils.typing import Mask


def compute_sample_size(row_count: int, percent: float) -> int:
    return int(row_count * percent / 100 + 0.5)


def sample_row_indices(
    table: Table, sample_size: int, seed: int, stratify: str | None, replace: bool = False
) -> NDArray[np.intp]:
    """Return `sample_size` random row indices in ascending order, stratified by the column `stratify` if given."""
    rng = np.random.default_rng(seed)
    row_count = len(table)
    if stratify is not None:
        return _sample_stratified(factorize_rows([table.cells(stratify)]).codes, sample_size, rng, replace)
    if replace:
        return np.sort(rng.integers(row_count, size=sample_size))
    return np.flatnonzero(np.concatenate(list(sample_row_masks(table, sample_size, seed, ignore_progress))))


def _make_rng_at_draw_offset(seed: int, offset: int) -> np.random.Generator:
    """Return the generator for `seed` in its state after `offset` float32 draws. Each PCG64 step yields two."""
    rng = np.random.Generator(np.random.PCG64(seed).advance(offset // 2))
    rng.random(offset % 2, np.float32)
    return rng


def sample_row_masks(table: Table, sample_size: int, seed: int, progress_callback: ProgressCallback) -> Sequence[Mask]:
    """Return a mask per block that together select a uniform random subset of exactly `sample_size` rows.

    Each row gets a Bernoulli trial, and then random rows are flipped to correct the total.
    """
    probability = sample_size / max(len(table), 1)
    sizes = store.get_row_counts(table.blocks)

    def draw_mask(block: Block, start: int) -> Mask:
        return _make_rng_at_draw_offset(seed, start).random(len(block), np.float32) < probability

    masks = store.derived(
        draw_mask, table.blocks, store.get_row_offsets(table.blocks), progress_callback=progress_callback
    )
    selected_counts = store.each(lambda mask: int(np.count_nonzero(mask)), masks, progress_callback=progress_callback)
    has_excess = sum(selected_counts) > sample_size
    candidate_counts = (
        selected_counts
        if has_excess
        else [size - selected_count for size, selected_count in zip(sizes, selected_counts, strict=True)]
    )
    flipped_ranks = np.sort(
        _make_rng_at_draw_offset(seed, len(table)).choice(
            sum(candidate_counts), abs(sum(selected_counts) - sample_size), replace=False
        )
    )

    def adjust_mask(mask: Mask, ranks: NDArray[np.intp]) -> Mask:
        mask = mask.copy()
        mask[np.flatnonzero(mask == has_excess)[ranks]] = not has_excess
        return mask

    return store.derived(
        adjust_mask, masks, store.split_indices(flipped_ranks, candidate_counts), progress_callback=progress_callback
    )


def allocate_stratum_quotas(sizes: NDArray[np.intp], sample_size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Divide `sample_size` among strata in proportion to `sizes`.

    Quotas are rounded up or down at random, so that rows of small strata have the same inclusion probability.
    """
    order = rng.permutation(len(sizes))
    quotas = np.empty_like(sizes)
    row_count = sizes.sum()
    quotas[order] = np.diff((sizes[order].cumsum() * sample_size + rng.integers(row_count)) // row_count, prepend=0)
    return quotas


def _sample_stratified(
    groups: NDArray[np.intp], sample_size: int, rng: np.random.Generator, replace: bool
) -> NDArray[np.intp]:
    sizes = np.bincount(groups)
    if not sample_size:
        return np.empty(0, np.intp)
    quotas = allocate_stratum_quotas(sizes, sample_size, rng)
    starts = np.repeat(sizes.cumsum() - sizes, quotas)
    if replace:
        return np.sort(sort_indices_by_rank(groups)[starts + rng.integers(np.repeat(sizes, quotas))])
    random_bits = 31 - (len(sizes) - 1).bit_length()
    shuffled_rows = sort_indices_by_rank(
        groups << random_bits | rng.integers(1 << random_bits, size=len(groups), dtype=np.int32)
    )
    return np.sort(shuffled_rows[starts + np.arange(sample_size) - np.repeat(quotas.cumsum() - quotas, quotas)])
