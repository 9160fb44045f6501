"""Rounding of all numeric columns of a table before it is saved."""

import numpy as np

from flowtool.data import Block, ColumnType, ColumnValues, Table
from flowtool.utils.parallel import ProgressCallback, ignore_progress


def round_numeric_columns(table: Table, decimals: int, progress_callback: ProgressCallback = ignore_progress) -> Table:
    """Round every numeric column to `decimals` places. As in Weka, ties round away from zero."""
    names = [column.name for column in table.schema if column.type == ColumnType.NUMERIC]
    scale = 10.0**decimals

    def round_values(values: ColumnValues) -> ColumnValues:
        with np.errstate(over="ignore"):
            scaled = np.abs(values) * scale
        # A float64 of 2**52 or more has no fractional part. Adding 0.0 converts -0.0 to 0.0.
        return np.where(scaled < 2.0**52, np.copysign(np.floor(scaled + 0.5), values) / scale + 0.0, values)

    def round_block(block: Block) -> Block:
        return block.with_cells({**block.cells, **{name: round_values(block.cells[name]) for name in names}})

    return table.changed(round_block, progress_callback=progress_callback)
