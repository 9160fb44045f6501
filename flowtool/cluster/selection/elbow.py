"""The elbow of an SSE curve, and a test of whether an elbow at K = 2 separates two groups."""

from collections.abc import Mapping

import numpy as np

from flowtool.cluster.points import Points, get_row_weights
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

# The fraction of the variance that halving a uniform distribution explains. For a Gaussian it is 0.64.
_UNIFORM_SPLIT_GAIN = 0.75


def find_elbow(sse_by_k: Mapping[int, float]) -> int | None:
    """Return the K whose relative drop in SSE has the highest ratio to the largest later drop, or None.

    The keys of `sse_by_k` are consecutive. The first and the last cannot be the elbow.
    """
    drops, max_later_drops = _compute_log_sse_drops(sse_by_k)
    return min(sse_by_k) + 1 + int((drops / np.maximum(max_later_drops, 1e-9)).argmax()) if len(drops) else None


def find_secondary_elbow(sse_by_k: Mapping[int, float]) -> int | None:
    """Return the K above 2 whose relative drop in SSE most exceeds the largest later drop, or None.

    This uses the difference: after the main elbow the drops are small, so their ratios are mostly noise.
    """
    drops, max_later_drops = _compute_log_sse_drops({k: sse for k, sse in sse_by_k.items() if k >= 2})
    return 3 + int((drops - max_later_drops).argmax()) if len(drops) else None


def _compute_log_sse_drops(sse_by_k: Mapping[int, float]) -> tuple[FloatArray, FloatArray]:
    """Return the drop in log SSE at each K except the first and the last, and the largest drop after each."""
    sse = np.array(list(sse_by_k.values()))
    if len(sse) < 3 or not sse[0] > 0:
        return np.empty(0), np.empty(0)
    drops = -np.diff(np.log(np.maximum(sse / sse[0], 1e-12)))
    return drops[:-1], np.maximum.accumulate(drops[::-1])[::-1][1:]


def is_unimodal_split(points: Points, labels: LabelArray, source_indices: IndexArray) -> bool:
    """Return whether two clusters differ mainly in numeric coordinates that have no density valley between them.

    Indicators and flags are excluded from the projection, because they are bimodal in any data.
    """
    proportions = get_row_weights(points) / get_row_weights(points).sum()
    values = points.space.scale_values(points.take(np.arange(len(points))))
    is_present = ~np.isnan(values)
    values = np.where(is_present, values, 0)
    values = is_present * (values - proportions @ values / np.maximum(proportions @ is_present, 1e-300))
    has_inner_values = (
        (values > values.min(axis=0, where=is_present, initial=np.inf))
        & (values < values.max(axis=0, where=is_present, initial=-np.inf))
        & is_present
    ).any(axis=0)
    is_numeric = has_inner_values & (np.bincount(source_indices)[source_indices] == 1)
    first_proportions = proportions * (labels == 0)
    direction = first_proportions @ values  # the values are centered, so this is parallel to the centroid axis
    if np.square(direction[is_numeric]).sum() <= np.square(direction[~is_numeric]).sum():
        return False
    projections = values[:, is_numeric] @ direction[is_numeric]
    first_fraction = first_proportions.sum()
    between_variance = (first_proportions @ projections) ** 2 / (first_fraction * (1 - first_fraction))
    return bool(between_variance <= _UNIFORM_SPLIT_GAIN * (proportions @ np.square(projections)))
