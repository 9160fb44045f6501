"""Imputation of missing values with the mean or the mode."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from flowtool.data import (
    Column,
    ColumnType,
    ColumnValues,
    NumericStats,
    Table,
    compute_stats_requiring_finite,
    sum_label_weights_by_column,
)
from flowtool.prep.columnwise import ColumnwiseStep
from flowtool.utils.parallel import ProgressCallback, ignore_progress


def compute_fill_values(
    table: Table,
    columns: Sequence[Column],
    stats: Mapping[str, NumericStats],
    progress_callback: ProgressCallback = ignore_progress,
) -> list[float]:
    """Return the mean of each numeric column, and the code of the weighted mode of each nominal column."""
    nominal_columns = [column for column in columns if column.labels]
    histograms = zip(
        nominal_columns,
        sum_label_weights_by_column(table, nominal_columns, progress_callback=progress_callback),
        strict=True,
    )
    modes = {column.name: float(histogram.argmax()) for column, histogram in histograms}
    return [stats[c.name].mean if c.type == ColumnType.NUMERIC else modes.get(c.name, 0.0) for c in columns]


@dataclass(frozen=True)
class ImputeStep(ColumnwiseStep):
    values: Annotated[dict[str, float | str], Field(alias="values")]

    @classmethod
    def fit(
        cls, table: Table, columns: Sequence[Column], progress_callback: ProgressCallback = ignore_progress
    ) -> tuple[ImputeStep, list[str]]:
        """Return the fitted step, and the names of the numeric columns that have no finite value."""
        numeric_columns = [column for column in columns if column.type == ColumnType.NUMERIC]
        columns = [*numeric_columns, *(column for column in columns if column.labels)]
        stats = compute_stats_requiring_finite(table, numeric_columns, progress_callback)
        fill_pairs = zip(columns, compute_fill_values(table, columns, stats, progress_callback), strict=True)
        step = cls({column.name: column.labels[int(fill)] if column.labels else fill for column, fill in fill_pairs})
        return step, [name for name, column_stats in stats.items() if column_stats.is_empty]

    @property
    def column_names(self) -> Collection[str]:
        return self.values

    def get_expected_type(self, name: str) -> ColumnType:
        return ColumnType.NOMINAL if isinstance(self.values[name], str) else ColumnType.NUMERIC

    def transform_column(self, column: Column) -> Column:
        fill_value = self.values[column.name]
        is_new_label = isinstance(fill_value, str) and fill_value not in column.labels
        return replace(column, labels=(*column.labels, str(fill_value))) if is_new_label else column

    def transform_values(self, column: Column, values: ColumnValues) -> ColumnValues:
        fill_value = self.values[column.name]
        if isinstance(fill_value, str):
            is_missing = values < 0
            fill_value = self.transform_column(column).labels.index(fill_value)
        else:
            is_missing = np.isnan(values)
        return np.where(is_missing, fill_value, values) if is_missing.any() else values
