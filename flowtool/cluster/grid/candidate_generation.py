"""Candidate generation for the beam search: the best subspaces with one more column."""

import math

import numpy as np
from numpy.typing import NDArray

from flowtool.cluster.grid.binning import factorize_rows
from flowtool.cluster.grid.regions import CELL_PENALTY, MIN_ROWS_PER_CELL, BinnedData
from flowtool.jit.decorators import compile_kernel
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

Subspace = tuple[int, ...]

_BEAM_WIDTH = 30


def generate_candidate_subspaces(
    binned: BinnedData, beam: list[Subspace], progress_callback: ProgressCallback
) -> list[Subspace]:
    """Extend the subspaces of `beam` by one column, and return the best `_BEAM_WIDTH` candidates.

    The score measures how much the new column concentrates the rows of each cell. A candidate with several
    parents gets its lowest score.
    """
    codes_by_row, column_count = np.ascontiguousarray(binned.codes.T + 1, np.uint16), len(binned.codes)

    def compute_gains(columns: Subspace) -> FloatArray:
        rows = np.flatnonzero((binned.codes[list(columns)] >= 0).all(axis=0))
        cell_ids, gains = factorize_rows([binned.codes[j, rows] for j in columns], len(rows)), np.zeros(column_count)
        rows = rows[np.argsort(cell_ids.astype(np.uint16), kind="stable")]  # the sample size fits in uint16
        _accumulate_cell_split_gains(
            codes_by_row, rows, np.bincount(cell_ids), binned.bin_counts, binned.expected_fractions, gains
        )
        gains[list(columns)] = 0
        return gains

    gains = np.array(parallel.map_parallel(compute_gains, beam, progress_callback)).reshape(-1, column_count)
    scores: dict[Subspace, tuple[float, int, int]] = {}
    parent_indices = {columns: parent for parent, columns in enumerate(beam)}
    for flat_index in np.argsort(-gains, axis=None, kind="stable")[: np.count_nonzero(gains)]:
        parent, j = divmod(int(flat_index), column_count)
        candidate = tuple(sorted((*beam[parent], j)))
        extensions = [
            (parent_indices[subset], added)
            for added in candidate
            if (subset := tuple(c for c in candidate if c != added)) in parent_indices
        ]
        if len(scores) >= _BEAM_WIDTH and -gains[parent, j] > max(scores.values())[0]:
            break
        if gains[parent, j] == min(gains[extension] for extension in extensions):
            scores[candidate] = -gains[parent, j], *min(extensions)
    return sorted(scores, key=scores.__getitem__)[:_BEAM_WIDTH]


@compile_kernel
def _accumulate_cell_split_gains(
    codes: NDArray[np.uint16],
    rows: IndexArray,
    cell_sizes: IndexArray,
    bin_counts: IndexArray,
    expected_fractions: FloatArray,
    gains: FloatArray,
) -> None:
    """Add to `gains[j]` the penalized log-likelihood ratios from splitting each cell by column j.

    `rows` is sorted by cell. `codes` has shape (rows, columns) and holds bin + 1, or 0 for no bin.
    """
    histogram, stop = np.zeros((len(bin_counts), expected_fractions.shape[1] + 1), np.int32), 0
    for cell_size in cell_sizes:
        stop += cell_size
        if cell_size < 2 * MIN_ROWS_PER_CELL:
            continue
        for row in rows[stop - cell_size : stop]:
            for j in range(len(bin_counts)):
                histogram[j, codes[row, j]] += 1
        for j in range(len(bin_counts)):
            present_count, histogram[j, 0] = cell_size - histogram[j, 0], 0
            for code in range(bin_counts[j]):
                observed, expected = histogram[j, code + 1], present_count * expected_fractions[j, code]
                histogram[j, code + 1] = 0
                # Inlines `compute_log_likelihood_ratio`. It never exceeds χ² / 2, so this test skips most logarithms.
                if (observed - expected) * abs(observed - expected) > 4 * CELL_PENALTY * expected:
                    gains[j] += max(
                        observed * math.log(observed / expected) - observed + expected - 2 * CELL_PENALTY, 0
                    )
