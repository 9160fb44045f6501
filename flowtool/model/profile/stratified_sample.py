"""A bounded in-memory sample of a clustered table, stratified so that every segment has enough rows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from flowtool import prep
from flowtool.data import Block, Table
from flowtool.model.profile.segmented_table import SegmentedTable
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MAX_SAMPLE_SIZE = 20_000
_MIN_SAMPLE_SIZE = 2_000
_MAX_VALUE_COUNT = 2_000_000
_SMALL_SEGMENT_SAMPLE_SIZE = 300
_FIBONACCI_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class StratifiedSample(NamedTuple):
    table: Table
    original_table: Table
    """The same rows in original units."""
    row_indices: IndexArray
    """The indices of the rows in the full table."""
    labels: LabelArray
    weights: FloatArray
    """The weight in the full table that each sampled row represents."""
    random_keys: FloatArray
    """Pseudorandom values that are uniform on [0, 1) within each segment."""
    is_complete: bool

    @classmethod
    def from_segments(cls, segmented: SegmentedTable, progress_callback: ProgressCallback) -> StratifiedSample:
        """Sample each segment of `segmented`. Rows without a segment or with zero weight are excluded."""
        table = segmented.table
        name = segmented.column.name
        counts = segmented.sizes[0]
        sample_size = int(
            np.clip(
                _MAX_VALUE_COUNT // _get_peak_preprocessing_column_count(segmented), _MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE
            )
        )
        min_per_segment = min(max(sample_size // max(1, int((counts > 0).sum())), 10), _SMALL_SEGMENT_SAMPLE_SIZE)
        sampling_rates = np.maximum(sample_size / max(1, counts.sum()), min_per_segment / np.maximum(counts, 1)).clip(
            max=1
        )
        block_lengths, local_indices, blocks = zip(
            *table.map(partial(_sample_block, name, np.append(sampling_rates, 0)), progress_callback), strict=True
        )
        row_indices = np.concatenate(
            [start + indices for start, indices in zip(np.cumsum([0, *block_lengths]), local_indices, strict=False)]
        )
        block = replace(table, blocks=blocks).whole()
        labels = block.cells[name]
        weights = (1 if block.weights is None else block.weights) / sampling_rates[labels]
        random_keys = _hash_row_ids(block) / sampling_rates[labels]
        sample_table = _build_standalone_table(table, block)
        return cls(
            sample_table,
            prep.restore_original_values(sample_table),
            row_indices,
            labels,
            weights,
            random_keys,
            bool((sampling_rates == 1).all()),
        )


def extract_row(table: Table, row: int) -> Table:
    return _build_standalone_table(table, table.slice_rows(range(row, row + 1)).whole())


def _get_peak_preprocessing_column_count(segmented: SegmentedTable) -> int:
    """Return the largest number of columns that the rows have during preprocessing and encoding."""
    column_counts = [len(segmented.original_table.schema)]
    if model := segmented.model:
        column_counts += [len(step.terms) for step in model.steps if isinstance(step, prep.PcaStep)]
        column_counts.append(len(model.encoder.source_indices))
    return max(column_counts)


def _hash_row_ids(block: Block) -> FloatArray:
    """Hash each row id to [0, 1), so that the sample does not depend on the partitioning into blocks."""
    hashes = (block.row_ids.astype(np.uint64) * _FIBONACCI_HASH_MULTIPLIER) >> np.uint64(11)
    return hashes.view(np.int64) / np.float64(2**53)


def _sample_block(cluster_column_name: str, sampling_rates: FloatArray, block: Block) -> tuple[int, IndexArray, Block]:
    """Return the length of `block`, the indices of its sampled rows, and those rows."""
    is_sampled = _hash_row_ids(block) < sampling_rates[block.cells[cluster_column_name]]
    rows = np.flatnonzero(is_sampled if block.weights is None else is_sampled & (block.weights > 0))
    return len(block), rows, block.take(rows)


def _build_standalone_table(table: Table, block: Block) -> Table:
    """Return `block` as a table whose source has only its rows, so that replaying steps skips the full source."""
    sample_table = replace(table, blocks=(block,))
    return (
        sample_table
        if sample_table.source is None
        else replace(sample_table, source=sample_table.get_untransformed_rows())
    )
