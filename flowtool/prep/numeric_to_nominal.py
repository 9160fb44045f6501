"""Conversion of numbers to labels, and remapping of label codes between tables."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from flowtool import data
from flowtool.data import Column, ColumnType, ColumnValues, OriginalColumn, Schema, Table, normalize_nfc
from flowtool.data.unique_values import collect_unique_values_as_labels
from flowtool.prep.columnwise import ColumnwiseStep
from flowtool.utils import parallel
from flowtool.utils.formatting import format_decimal


def _format_label(value: float) -> str:
    return format_decimal(value, 6).replace("inf", "Infinity")  # not translated


def _is_shortest_repr_label(values: ColumnValues) -> NDArray[np.bool_]:
    """Return a mask of the values whose shortest representation equals their label, so Arrow can format them."""
    magnitudes = np.abs(values)
    return np.asarray(
        (magnitudes >= 1e-4) & (magnitudes < 1e9) & (np.round(np.minimum(magnitudes, 1e9), 6) == magnitudes)
    )


def _round_to_label_precision(values: ColumnValues) -> ColumnValues:
    """Round `values` to the six decimal places that their labels show."""
    rounded = values.copy()
    needs_rounding = ~_is_shortest_repr_label(values)
    rounded[needs_rounding] = [round(value, 6) for value in values[needs_rounding].tolist()]
    return rounded


def _format_labels(values: ColumnValues) -> tuple[str, ...]:
    labels = data.arrow.to_strings(data.arrow.format_numbers(values))
    for index in np.flatnonzero(~_is_shortest_repr_label(values)).tolist():
        labels[index] = _format_label(values[index])
    return tuple(labels)


def remap_codes(
    codes: ColumnValues, labels: Sequence[str], target_labels: Sequence[str], unseen_code: int
) -> ColumnValues:
    """Convert `codes` in `labels` to codes in `target_labels`, matching labels by text.

    A label that is not in `target_labels` gets `unseen_code`. Missing values stay missing.
    """
    if labels == target_labels:
        return codes.astype(np.int32, copy=False)
    target_codes = {normalize_nfc(label): code for code, label in enumerate(target_labels)}
    code_map = np.full(len(labels) + 1, -1, np.int32)
    used_codes = np.unique(codes[codes >= 0]).tolist() if len(codes) < len(labels) else range(len(labels))
    code_map[used_codes] = [target_codes.get(normalize_nfc(labels[code]), unseen_code) for code in used_codes]
    return code_map.take(codes)


@dataclass(frozen=True)
class NumericToNominalStep(ColumnwiseStep):
    numbers: Annotated[dict[str, tuple[float, ...]], Field(alias="numbers")]
    """For each column, the numbers that have a label, ascending. Values are matched at six decimal places."""

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: Sequence[Column],
        progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
    ) -> NumericToNominalStep:
        def find_distinct_numbers(name: str) -> tuple[float, ...]:
            return tuple(
                np.unique(
                    _round_to_label_precision(collect_unique_values_as_labels(table, name, progress_callback))
                ).tolist()
            )

        names = [column.name for column in columns]
        distinct_numbers = parallel.map_columns(find_distinct_numbers, names, len(table), progress_callback)
        return cls(dict(zip(names, distinct_numbers, strict=True)))

    @property
    def column_names(self) -> Collection[str]:
        return self.numbers

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        """Record no original columns, because the labels represent the same numbers."""
        return input_schema.original_columns

    def transform_column(self, column: Column) -> Column:
        return replace(column, type=ColumnType.NOMINAL, labels=_format_labels(np.array(self.numbers[column.name])))

    def transform_values(self, column: Column, values: ColumnValues) -> ColumnValues:
        """Convert `values` to label codes. As in Weka, a number unseen in training becomes missing."""
        groups, first_rows = data.factorize_rows([values])
        fitted_numbers = np.array([*self.numbers[column.name], np.nan])
        distinct = _round_to_label_precision(values[first_rows])
        order = data.sort_row_indices(column, distinct)
        indices = np.searchsorted(fitted_numbers, distinct[order])
        codes = np.empty(len(distinct), np.int32)
        codes[order] = np.where(fitted_numbers[indices] == distinct[order], indices, -1)
        return codes.take(groups)
