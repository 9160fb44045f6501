"""Column statistics, computed per block and merged. Several columns share one pass over the blocks."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.data.base_table import BaseTable
from flowtool.data.block import Block
from flowtool.data.column import Column
from flowtool.data.reproducible_sum import ReproducibleSum
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils import parallel
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray

_MAX_LABELS_WITHOUT_BINCOUNT = 8  # up to this count, one vectorized pass per label is faster
_MAX_MAGNITUDE = 1e150  # sums of squares stay finite
_INFINITE_VALUE_MESSAGE = mark_translatable(
    "Column {name} has an infinite value in row {row:,}. Correct it, or leave the column out."
)
_TOO_LARGE_MESSAGE = mark_translatable(
    "Column {name} has a value too large to square, {value:g}, in row {row:,}. Correct it, or leave the column out."
)


def reduce_blocks[Item, Output](
    table: BaseTable,
    items: Sequence[Item],
    compute: Callable[[Item, Block, int], Output],
    combine: Callable[[Output, Output], Output] = operator.add,
    progress_callback: ProgressCallback = ignore_progress,
) -> list[Output]:
    """For each of `items`, call `compute` on every block and reduce the results in block order with `combine`.

    `compute` receives the item, the block and the index of the block's first row.
    """
    if not items:
        return []
    inner_progress = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)

    def compute_block(block: Block, start: int) -> list[Output]:
        return parallel.scan_columns(lambda item: compute(item, block, start), items, len(block), inner_progress)

    block_results = store.imap_partitions(
        compute_block,
        table.blocks,
        store.get_row_offsets(table.blocks),
        progress_callback=progress_callback,
        large_results=len(items) > 100,
    )
    totals = next(block_results)
    for results in block_results:
        totals = list(map(combine, totals, results, strict=True))
    return totals


@dataclass(frozen=True)
class NumericStats:
    """Weighted statistics of the non-missing values of a numeric column."""

    total_weight: float = 0.0
    weighted_sum: float = 0.0
    minimum: float = math.inf
    maximum: float = -math.inf
    missing_count: int = 0

    @property
    def is_empty(self) -> bool:
        return self.minimum > self.maximum

    @property
    def mean(self) -> float:
        """The weighted mean, or 0 if all values are missing, as in Weka."""
        return self.weighted_sum / self.total_weight if self.total_weight else 0.0


class _PartialNumericStats(NamedTuple):
    total_weight: Any
    weighted_sum: ReproducibleSum
    minimum: float
    maximum: float
    missing_count: int

    def merge(self, other: _PartialNumericStats) -> _PartialNumericStats:
        low, high = min(self.minimum, other.minimum), max(self.maximum, other.maximum)
        return _PartialNumericStats(
            self.total_weight + other.total_weight,
            self.weighted_sum + other.weighted_sum,
            low,
            high,
            self.missing_count + other.missing_count,
        )


def compute_numeric_column_stats(
    table: BaseTable, names: Sequence[str], progress_callback: ProgressCallback = ignore_progress
) -> dict[str, NumericStats]:
    row_count, is_weighted = len(table), table.is_weighted

    def compute_block(name: str, block: Block, start: int) -> _PartialNumericStats:
        values, missing_count = block.cells[name], 0
        weights = np.ones(len(block)) if is_weighted and block.weights is None else block.weights
        low, high = values.min(initial=math.inf), values.max(initial=-math.inf)
        if math.isnan(low):
            low, high = np.fmin.reduce(values, initial=math.inf), np.fmax.reduce(values, initial=-math.inf)
            is_missing = np.isnan(values)
            values, missing_count = np.where(is_missing, 0, values), int(np.count_nonzero(is_missing))
            weights = None if weights is None else np.where(is_missing, 0, weights)
        weight = (
            len(block) - missing_count if weights is None else ReproducibleSum.from_values(weights, start, row_count)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            total = ReproducibleSum.from_values(values if weights is None else weights * values, start, row_count)
        return _PartialNumericStats(weight, total, float(low), float(high), missing_count)

    partials = reduce_blocks(table, names, compute_block, _PartialNumericStats.merge, progress_callback)
    return {
        name: NumericStats(float(stats.total_weight), float(stats.weighted_sum), *stats[2:])
        for name, stats in zip(names, partials, strict=True)
    }


def number_stats(table: BaseTable, name: str) -> NumericStats:
    """Compute the statistics of the numeric column `name`."""
    return compute_numeric_column_stats(table, [name])[name]


def compute_stats_requiring_finite(
    table: BaseTable, columns: Sequence[Column], progress_callback: ProgressCallback = ignore_progress
) -> dict[str, NumericStats]:
    """Compute statistics by column name. Raise FlowtoolError if a value is infinite or too large to square."""
    stats_by_name = compute_numeric_column_stats(table, [column.name for column in columns], progress_callback)
    for name, stats in stats_by_name.items():
        if not stats.is_empty and max(-stats.minimum, stats.maximum) > _MAX_MAGNITUDE:
            ((row, value), *_), *_ = reduce_blocks(table, [name], _find_first_oversized_value)
            template = _INFINITE_VALUE_MESSAGE if math.isinf(value) else _TOO_LARGE_MESSAGE
            raise FlowtoolError(tr(template, name=quote_value(name), value=value, row=row + 1))
    return stats_by_name


def _find_first_oversized_value(name: str, block: Block, start: int) -> list[tuple[int, float]]:
    values = block.cells[name]
    return [(start + row, values[row]) for row in np.flatnonzero(np.abs(values) > _MAX_MAGNITUDE)[:1].tolist()]


def compute_variance_divisor(total_weight: float) -> float:
    """Return `total_weight` − 1, or `total_weight` itself if the weights are fractions that sum to at most 1.

    The comparison has a tolerance, since fractions seldom sum to exactly 1.
    """
    return total_weight - 1 if total_weight > 1 + 1e-3 else total_weight


def compute_standard_deviations(
    table: BaseTable, stats: Mapping[str, NumericStats], progress_callback: ProgressCallback = ignore_progress
) -> dict[str, float]:
    """Return the weighted standard deviation of each column in `stats`, or 0 for a constant column."""
    row_count = len(table)
    varying_names = [
        name
        for name, column_stats in stats.items()
        if column_stats.total_weight and column_stats.minimum < column_stats.maximum
    ]

    def sum_squares(name: str, block: Block, start: int) -> ReproducibleSum:
        # Squares are taken around the mean and in units of the range, so they neither cancel nor underflow.
        values, column_stats = block.cells[name], stats[name]
        squares: FloatArray = np.square((values - column_stats.mean) / (column_stats.maximum - column_stats.minimum))
        if column_stats.missing_count:
            squares[np.isnan(values)] = 0
        return ReproducibleSum.from_values(
            squares if block.weights is None else block.weights * squares, start, row_count
        )

    deviations = dict.fromkeys(stats, 0.0)
    for name, total in zip(
        varying_names,
        reduce_blocks(table, varying_names, sum_squares, progress_callback=progress_callback),
        strict=True,
    ):
        column_stats = stats[name]
        deviations[name] = (column_stats.maximum - column_stats.minimum) * math.sqrt(
            float(total) / compute_variance_divisor(column_stats.total_weight)
        )
    return deviations


def compute_standard_deviation(table: BaseTable, name: str, stats: NumericStats) -> float:
    return compute_standard_deviations(table, {name: stats})[name]


def sum_label_weights_by_column(
    table: BaseTable,
    columns: Sequence[Column],
    *,
    weighted: bool = True,
    progress_callback: ProgressCallback = ignore_progress,
) -> list[NDArray[np.float64]]:
    """Return the total weight of each label, for each of `columns`. Missing values are excluded."""

    def count_block(column: tuple[str, int], block: Block, start: int) -> NDArray[np.float64]:
        codes, label_count, weights = block.cells[column[0]], column[1], block.weights if weighted else None
        if weights is None and label_count <= _MAX_LABELS_WITHOUT_BINCOUNT:
            return np.array([np.count_nonzero(codes == code) for code in range(label_count)], np.float64)
        return np.bincount(np.add(codes, 1, dtype=np.intp), weights, label_count + 1)[1:].astype(np.float64)

    return reduce_blocks(
        table,
        [(column.name, len(column.labels)) for column in columns],
        count_block,
        progress_callback=progress_callback,
    )


def sum_label_weights(table: BaseTable, column: Column, *, weighted: bool = True) -> NDArray[np.float64]:
    return sum_label_weights_by_column(table, [column], weighted=weighted)[0]


def sum_row_weights(table: BaseTable) -> float:
    if not table.is_weighted:
        return len(table)
    row_count = len(table)

    def sum_block(_: None, block: Block, start: int) -> ReproducibleSum:
        return ReproducibleSum.from_values(
            np.ones(len(block)) if block.weights is None else block.weights, start, row_count
        )

    return float(reduce_blocks(table, [None], sum_block)[0])
