"""The step that removes columns, and the detection of constant and nearly unique columns to remove."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from flowtool.data import Block, Column, ColumnType, ColumnValues, OriginalColumn, Schema, Table
from flowtool.language import mark_translatable
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.data import sum_label_weights
lazy from flowtool.data.unique_values import count_non_null_and_unique_strings

_MAX_DISTINCT_PERCENT = 99
CONSTANT_REASON = mark_translatable("fewer than two values")
UNIQUE_REASON = mark_translatable("a different value in nearly every row")


@dataclass(frozen=True)
class DropColumnsStep:
    names: Annotated[tuple[str, ...], Field(alias="names")]
    order: Annotated[tuple[str, ...], Field(alias="order", exclude_if=operator.not_)] = ()
    """The remaining columns to list first."""

    @property
    def scaled_output_columns(self) -> Iterable[str]:
        return ()

    def transform_schema(self, input_schema: Schema) -> Schema:
        dropped = set(self.names)
        ranks = {name: rank for rank, name in enumerate(self.order)}
        columns = (column for column in input_schema if column.name not in dropped)
        return Schema(sorted(columns, key=lambda column: ranks.get(column.name, len(ranks))))

    def transform_block(self, input_schema: Schema, block: Block) -> dict[str, ColumnValues]:
        return {name: block.cells[name] for name in self.transform_schema(input_schema).names}

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        return input_schema.original_columns


def classify_constant_or_unique_column(
    table: Table, column: Column, progress_callback: ProgressCallback = ignore_progress
) -> str:
    """Return `CONSTANT_REASON`, `UNIQUE_REASON`, or an empty string if `column` should be kept."""
    name = column.name
    if column.type == ColumnType.STRING:
        present_count, distinct_count = count_non_null_and_unique_strings(table, name, progress_callback)
    else:
        counts, extremes = zip(
            *table.map(lambda block: _compute_count_and_extremes(block.cells[name]), progress_callback), strict=True
        )
        present_count = sum(counts)
        distinct_count = len(np.unique(np.concatenate(extremes)))
        if column.type != ColumnType.NOMINAL or 100 * len(column.labels) <= _MAX_DISTINCT_PERCENT * present_count:
            return CONSTANT_REASON if distinct_count < 2 else ""
        distinct_count = int(np.count_nonzero(sum_label_weights(table, column, weighted=False)))
    if distinct_count < 2:
        return CONSTANT_REASON
    return UNIQUE_REASON if 100 * distinct_count > _MAX_DISTINCT_PERCENT * present_count else ""


def _compute_count_and_extremes(values: ColumnValues) -> tuple[int, ColumnValues]:
    """Return the number of non-missing label codes (0 for other types), and the minimum and maximum if any."""
    if len(values) == 0:
        return 0, values
    if values.dtype.kind != "i":
        extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        return 0, extremes[~np.isnan(extremes)]
    # Viewed as unsigned, the missing code -1 is never the minimum.
    present_count = int(np.count_nonzero(values >= 0))
    return present_count, np.array([values.view(np.uint32).min(), values.max()] if present_count else [], np.int32)
