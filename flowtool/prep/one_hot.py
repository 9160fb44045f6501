"""One-hot encoding of nominal columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from flowtool.data import (
    Block,
    Column,
    ColumnType,
    ColumnValues,
    OriginalColumn,
    Schema,
    Table,
    normalize_nfc,
    track_original_columns,
)
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.prep.columnwise import require_column_type
from flowtool.prep.size_limits import check_step_output_fits_in_memory
from flowtool.prep.unique_names import make_unique_names
from flowtool.utils import parallel
from flowtool.utils.formatting import quote_value

_MAX_ONE_HOT_COLUMNS = 5000


def get_labels_with_indicator_column(column: Column) -> Sequence[str]:
    """Return the labels that get an indicator column. As in Weka, two labels get one (the second), one gets none."""
    return column.labels if len(column.labels) > 2 else column.labels[1:]


def count_one_hot_columns(columns: Sequence[Column]) -> int:
    return sum(len(get_labels_with_indicator_column(column)) or 1 for column in columns)


def validate_one_hot_size(columns: Sequence[Column], max_columns: int) -> None:
    if (column_count := count_one_hot_columns(columns)) > max_columns:
        sentences = [
            tr(
                "One-hot encoding needs {column_count:,} columns, and the limit is {maximum:,}.",
                column_count=column_count,
                maximum=max_columns,
            )
        ]
        if len((largest_column := max(columns, key=lambda column: len(column.labels))).labels) > 10:
            sentences.append(
                tr(
                    "{name} has {count:,} categories.",
                    name=quote_value(largest_column.name),
                    count=len(largest_column.labels),
                )
            )
        raise FlowtoolError(" ".join([*sentences, tr("Choose fewer columns.")]))


def lookup_label_codes(column: Column, labels: Iterable[str | None]) -> NDArray[np.int32]:
    """Return the code of each of `labels` in `column`, or -1 for None or an unknown label."""
    codes = {normalize_nfc(label): code for code, label in enumerate(column.labels)}
    return np.array([-1 if label is None else codes.get(normalize_nfc(label), -1) for label in labels], np.int32)


def encode_one_hot(
    values: ColumnValues, codes: NDArray[np.int32], missing_fill: ArrayLike, out: NDArray[np.float64]
) -> None:
    """Fill one row of `out` per code: 1 where `values` equals it, `missing_fill` where missing, otherwise 0."""
    np.equal(values, codes[:, None], out=out, casting="unsafe")
    out[:, np.flatnonzero(values < 0)] = missing_fill


@dataclass(frozen=True)
class OneHotStep:
    """A step that one-hot encodes nominal columns. A label unseen in training is 0 in every output column."""

    outputs: Annotated[dict[str, dict[str, str | None]], Field(alias="outputs")]
    """For each nominal column, maps each output column's name to the label that it indicates, or to None."""

    @classmethod
    def fit(cls, table: Table, columns: Sequence[Column]) -> OneHotStep:
        validate_one_hot_size(columns, _MAX_ONE_HOT_COLUMNS)
        check_step_output_fits_in_memory(
            table, count_one_hot_columns(columns), tr("Exclude columns with many categories.")
        )
        preferred_names = [
            f"{column.name}={label}" for column in columns for label in get_labels_with_indicator_column(column)
        ]
        names = iter(make_unique_names(preferred_names, table.schema.names))
        outputs: dict[str, dict[str, str | None]] = {}
        for column in columns:
            outputs[column.name] = {next(names): label for label in get_labels_with_indicator_column(column)} or {
                column.name: None
            }
        return cls(outputs)

    @property
    def scaled_output_columns(self) -> Iterable[str]:
        return ()

    def transform_schema(self, input_schema: Schema) -> Schema:
        output_columns = {}
        for name, outputs in self.outputs.items():
            require_column_type(column := input_schema[name], ColumnType.NOMINAL)
            output_columns[column.name] = [Column(output, ColumnType.NUMERIC, role=column.role) for output in outputs]
        return Schema(new_column for column in input_schema for new_column in output_columns.get(column.name, [column]))

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        return track_original_columns(input_schema, {name: list(outputs) for name, outputs in self.outputs.items()})

    def transform_block(self, input_schema: Schema, block: Block) -> dict[str, ColumnValues]:
        def encode_column(name: str) -> dict[str, ColumnValues]:
            column = input_schema[name]
            outputs = self.outputs[name]
            values = np.empty((len(outputs), len(block)))
            encode_one_hot(block.cells[column.name], lookup_label_codes(column, outputs.values()), np.nan, values)
            return dict(zip(outputs, values, strict=True))

        values_by_name = dict(block.cells)
        for name, encoded in zip(
            self.outputs, parallel.map_columns(encode_column, list(self.outputs), len(block)), strict=True
        ):
            del values_by_name[input_schema[name].name]
            values_by_name.update(encoded)
        return values_by_name
