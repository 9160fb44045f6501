"""The order of the rows by each feature, which C4.5 keeps through its splits and AdaBoost through its rounds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flowtool.learn.cancellation import run_with_cancellation_flag
from flowtool.learn.training_set import Features
from flowtool.utils.parallel import ProgressCallback, map_columns
from flowtool.utils.typing import IndexArray

MIN_VALUE_GAP = 1e-5
"""J48 puts no threshold between values that are this close."""
RANK_SHIFT = 32
_MAX_SHORT_SORT_ROW_COUNT = 1_000_000


@dataclass(frozen=True, eq=False)
class SortedRows:
    entries: IndexArray
    """[feature, position]: an entry for each row that has a value, by ascending value. The rest is uninitialized.

    An entry's low bits are the row's index. Those from `RANK_SHIFT` are the label code, or the number's rank among the
    distinct numbers, so a scan need not read the values.
    """
    known_counts: IndexArray
    """Each feature's number of entries."""
    separating_rank_gaps: IndexArray
    """For each feature, a difference of ranks from which the values always differ by over `MIN_VALUE_GAP`."""

    @classmethod
    def from_features(cls, features: Features, progress_callback: ProgressCallback) -> Self:
        entries = np.empty(features.values.shape, np.int64)
        known_counts, rank_gaps = np.ones((2, features.column_count), np.int64)

        def sort_feature(feature: int) -> None:
            rows = features.sort_rows(feature)
            values, known_counts[feature] = features.values[feature].take(rows), len(rows)
            if features.label_counts[feature]:
                ranks = values.astype(np.int64)
            else:
                is_distinct = np.ones(len(rows), bool)
                is_distinct[1:] = values[1:] > values[:-1]
                ranks, values = is_distinct.cumsum() - 1, values[is_distinct]
                while not (values[: -rank_gaps[feature]] + MIN_VALUE_GAP < values[rank_gaps[feature] :]).all():
                    rank_gaps[feature] *= 2
            entries[feature, : len(rows)] = ranks << RANK_SHIFT | rows

        is_short = features.row_count <= _MAX_SHORT_SORT_ROW_COUNT
        map_columns(
            lambda feature: run_with_cancellation_flag(lambda _: sort_feature(feature), progress_callback, is_short),
            range(features.column_count),
            features.row_count,
            progress_callback,
        )
        return cls(entries, known_counts, rank_gaps)

    def get_rows(self, feature: int) -> IndexArray:
        """Return the rows that have a value of `feature`, by ascending value."""
        return self.entries[feature, : self.known_counts[feature]] & ((1 << RANK_SHIFT) - 1)

    def get_ranks(self, feature: int) -> IndexArray:
        """Return the rank or label code of each row of `get_rows`."""
        return self.entries[feature, : self.known_counts[feature]] >> RANK_SHIFT
