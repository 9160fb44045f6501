"""Find and count the unique values of a partitioned column within bounded memory."""

from collections.abc import Callable, Iterable

import numpy as np

from flowtool import store
from flowtool.data.base_table import BaseTable
from flowtool.data.block import Block, ColumnValues, concatenate_values
from flowtool.data.factorize import factorize_rows
from flowtool.data.hashing import hash_rows
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, tr
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.data import arrow

MAX_OUT_OF_CORE_LABELS = 500_000
"""The limit on the labels of a column in an out-of-core table, whose labels are still held in memory."""

_MAX_EXACT_COUNT_ROWS = 1_000_000


def find_unique_values(values: ColumnValues) -> ColumnValues:
    """Return the unique non-missing values: numbers and dates ascending, strings in order of first appearance."""
    return np.unique(values[~np.isnan(values)]) if isinstance(values, np.ndarray) else values.unique().drop_null()


def merge_unique_values(chunks: Iterable[ColumnValues], max_count: float) -> ColumnValues | None:
    """Return the union of `chunks`, each free of duplicates, or None as soon as it exceeds `max_count` values."""
    pending: list[ColumnValues] = []
    for chunk in chunks:
        pending.append(chunk)
        if sum(map(len, pending)) > max(max_count, 2 * len(pending[0])) or len(chunk) > max_count:
            pending = [find_unique_values(concatenate_values(pending))]
            if len(pending[0]) > max_count:
                return None
    merged = pending[0] if len(pending) == 1 else find_unique_values(concatenate_values(pending))
    return merged if len(merged) <= max_count else None


def make_too_many_labels_error(name: str) -> FlowtoolError:
    return FlowtoolError(
        tr(
            "Column {column} has over {maximum} distinct values, too many for a categorical column of a table that is"
            " not in memory. Leave its type as it is, or put a Sample node (sample) first.",
            column=quote_value(name),
            maximum=format_number(MAX_OUT_OF_CORE_LABELS),
        )
    )


def collect_unique_values_as_labels(
    table: BaseTable,
    name: str,
    progress_callback: ProgressCallback = ignore_progress,
    extract_labels: Callable[[ColumnValues], ColumnValues] = find_unique_values,
) -> ColumnValues:
    """Return the unique values of the column `name`, for conversion to nominal.

    `extract_labels` maps the values of one block to its unique labels.
    """
    block_labels = store.imap_partitions(
        lambda block: extract_labels(block.cells[name]), table.blocks, progress_callback=progress_callback
    )
    if (
        labels := merge_unique_values(block_labels, MAX_OUT_OF_CORE_LABELS if table.is_out_of_core else np.inf)
    ) is None:
        raise make_too_many_labels_error(name)
    return labels


def count_non_null_and_unique_strings(
    table: BaseTable, name: str, progress_callback: ProgressCallback = ignore_progress
) -> tuple[int, float]:
    """Return the number of non-null values in the string column `name`, and the number of distinct ones.

    For a long out-of-core column, the distinct count is estimated from the strings whose hash falls in a fixed
    fraction of the hash range.
    """
    if not table.is_out_of_core:
        values = table.cells(name)
        group_count = len(factorize_rows([values], progress_callback).first_rows)
        return len(values) - values.null_count, group_count - bool(values.null_count)
    sample_fraction = min(1.0, _MAX_EXACT_COUNT_ROWS / max(1, len(table)))

    def count_block(block: Block) -> tuple[int, ColumnValues]:
        strings = block.cells[name].drop_null()
        sample = strings
        if sample_fraction < 1 and len(strings):
            sample = arrow.take_rows(strings, np.flatnonzero(hash_rows([strings]) < np.uint64(sample_fraction * 2**64)))
        return len(strings), find_unique_values(sample)

    non_null_counts, sample = zip(*table.map(count_block, progress_callback), strict=True)
    return sum(non_null_counts), len(merge_unique_values(sample, np.inf) or ()) / sample_fraction
