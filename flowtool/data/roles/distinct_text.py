"""Detect text columns in which nearly every row has its own value."""

import numpy as np

from flowtool.data.base_table import BaseTable
from flowtool.data.block import ColumnValues
from flowtool.data.column import Column, ColumnType
from flowtool.data.stats import sum_label_weights
from flowtool.data.unique_values import count_non_null_and_unique_strings
lazy from flowtool.data import arrow

MAX_LABELS = 1000
"""Text with more distinct values than this, and than half its row count, is typed as string, not nominal."""
MIN_RELIABLE_ROWS = 20

_MIN_DISTINCT_FRACTION = 0.95
_SAMPLE_ROWS = 50_000
_PROBE_ROWS = 2000


def is_nearly_unique_by_sampling(strings: ColumnValues) -> bool:
    """Whether a sample shows that `strings` are nearly all distinct, which avoids an exact count.

    Always False for a short column, and for one whose first rows are mostly repeats.
    """
    if len(strings) < 2 * _SAMPLE_ROWS:
        return False
    head = strings[:_PROBE_ROWS].drop_null()
    if arrow.count_distinct(head) < len(head) / 2:
        return False
    sample_size = max(_SAMPLE_ROWS, int(50 * len(strings) ** 0.5))
    rows = np.sort(np.random.default_rng(0).choice(len(strings), sample_size, replace=False, shuffle=False))
    sample = arrow.take_or_null(strings, rows).drop_null()
    # Duplicates are hardest to detect when they occur in pairs, since both rows must be sampled.
    min_expected_duplicates = (1 - _MIN_DISTINCT_FRACTION) * len(sample) * sample_size / len(strings)
    return min_expected_duplicates > 40 and len(sample) - arrow.count_distinct(sample) < min_expected_duplicates / 4


def is_nearly_unique_text(table: BaseTable, column: Column) -> bool:
    if column.type == ColumnType.STRING:
        if not table.is_out_of_core and is_nearly_unique_by_sampling(table.cells(column.name)):
            return True
        non_null_count, distinct_count = count_non_null_and_unique_strings(table, column.name)
        return non_null_count > 1 and distinct_count > _MIN_DISTINCT_FRACTION * non_null_count
    if column.type != ColumnType.NOMINAL:
        return False
    # In a mostly missing column, a few labels that each occur once do not indicate an id.
    min_count = min(len(table), MIN_RELIABLE_ROWS)
    if len(column.labels) <= _MIN_DISTINCT_FRACTION * min_count:
        return False
    # Counting the missing values is several times faster than counting each label, and usually decides.
    present_count = sum(table.map(lambda block: np.count_nonzero(block.cells[column.name] >= 0)))
    if len(column.labels) <= _MIN_DISTINCT_FRACTION * present_count:
        return False
    counts = sum_label_weights(table, column, weighted=False)
    return bool(counts.sum() >= max(2, min_count) and np.count_nonzero(counts) > _MIN_DISTINCT_FRACTION * counts.sum())
