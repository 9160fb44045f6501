"""Supervised discretization by minimum description length (Fayyad and Irani, 1993), with Weka's cut points."""

import numpy as np

from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray
lazy from flowtool.prep.entropy_kernels import find_mdl_split


def compute_mdl_cuts(
    values: FloatArray,
    classes: LabelArray,
    weights: FloatArray,
    class_count: int,
    progress_callback: ProgressCallback,
    *,
    counts_candidates: bool = False,
) -> tuple[float, ...]:
    """Return the cut points of `values` in ascending order. Rows with a missing value or class are skipped.

    `counts_candidates` is the encoding that Weka's evaluators use. It accepts more cuts where values repeat.
    """
    rows = np.flatnonzero(~np.isnan(values) & (classes >= 0) & (weights > 0))
    rows = rows[np.argsort(values[rows])]  # no cut separates ties, so their order has no effect
    values, classes, weights = values[rows], classes[rows], weights[rows]
    cuts, pending_ranges = [], [(0, len(rows))]
    while pending_ranges:
        progress_callback()
        start, stop = pending_ranges.pop()
        span = slice(start, stop)
        if offset := find_mdl_split(values[span], classes[span], weights[span], class_count, counts_candidates):
            below, above = values[start + offset - 1 : start + offset + 1].tolist()
            # The midpoint of adjacent floats can round up, which would put `above` in the lower bin.
            cuts.append(midpoint if (midpoint := (below + above) / 2) < above else below)
            pending_ranges += (start, start + offset), (start + offset, stop)
    return tuple(sorted(cuts))
