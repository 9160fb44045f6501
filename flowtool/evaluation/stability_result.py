"""The scores and the text summary of a clustering's stability under other rows and seeds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_name_list
from flowtool.utils.typing import FloatArray, IndexArray

VERY_STABLE_JACCARD, STABLE_JACCARD, WEAK_JACCARD = 0.85, 0.75, 0.6
"""The minimum mean Jaccard index of each stability band."""
STABLE_ROW_THRESHOLD = 0.9
_STABILITY_BANDS = (
    (VERY_STABLE_JACCARD, mark_translatable("very stable")),
    (STABLE_JACCARD, mark_translatable("stable")),
    (WEAK_JACCARD, mark_translatable("shaky")),
    (0, mark_translatable("unstable")),
)


class SegmentStability(NamedTuple):
    name: str
    original_code: int
    """The segment's code in the cluster column, which determines its color."""
    size: float
    overlaps: tuple[float, ...]
    """The Jaccard index (intersection over union) with the most similar cluster of each run."""
    mixes_with: str | None
    """The segment whose rows most often share a refitted cluster with this one's, or None if that is rare."""

    @property
    def overlap(self) -> float:
        return float(np.mean(self.overlaps))

    @property
    def stable_run_count(self) -> int:
        """The number of runs in which the Jaccard index reached `STABLE_JACCARD`."""
        return sum(overlap >= STABLE_JACCARD for overlap in self.overlaps)

    @property
    def reading(self) -> str:
        return tr(
            next(description for threshold, description in _STABILITY_BANDS if round(self.overlap, 2) >= threshold)
        )


@dataclass(frozen=True, eq=False)
class StabilityResult:
    segments: tuple[SegmentStability, ...]
    adjusted_rand: tuple[float, ...]
    """The adjusted Rand index of each run against the original clustering, on up to 20,000 rows."""
    retention_histogram: IndexArray
    """Entry [s, n] is the number of rows of segment s that stayed in it in exactly n runs."""
    row_stability: FloatArray
    """The fraction of runs in which each row stayed in its segment. NaN for a row that was not evaluated."""
    method_note: str

    @property
    def run_count(self) -> int:
        return len(self.adjusted_rand)

    @property
    def stable_row_fraction(self) -> float:
        """The fraction of non-noise rows whose stability is at least `STABLE_ROW_THRESHOLD`."""
        return float(
            self.retention_histogram[:, np.arange(self.run_count + 1) / self.run_count >= STABLE_ROW_THRESHOLD].sum()
            / self.retention_histogram.sum()
        )

    @property
    def unstable_segment_names(self) -> list[str]:
        return [segment.name for segment in self.segments if round(segment.overlap, 2) < STABLE_JACCARD]

    def __str__(self) -> str:
        if not self.unstable_segment_names:
            summary = tr("Every segment is stable: it comes back with other rows and other seeds.")
        elif len(self.unstable_segment_names) == len(self.segments):
            summary = tr(
                "No segment is stable: other rows or seeds give other groups. Try another K, scale or columns."
            )
        else:
            summary = tr(
                "Stable segments: {stable} of {count}. Do not rely on {names}: other rows or seeds group those rows "
                "differently.",
                stable=len(self.segments) - len(self.unstable_segment_names),
                count=len(self.segments),
                names=format_name_list(self.unstable_segment_names, 4),
            )
        stable_percent = f"{int(self.stable_row_fraction * 100 + 1e-9)}%"
        return f"{summary} " + tr(
            "{percent} of the rows stay with their segment in at least 9 runs of 10.", percent=stable_percent
        )
