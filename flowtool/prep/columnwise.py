"""The base class of steps that transform each column independently."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from flowtool.data import Block, Column, ColumnType, ColumnValues, OriginalColumn, Schema, track_original_columns
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.formatting import quote_value


@dataclass(frozen=True)
class ColumnwiseStep(ABC):
    """A step that transforms each of `column_names` independently.

    On replay it skips absent columns, since only a later consumer can determine whether they are required.
    """

    @property
    @abstractmethod
    def column_names(self) -> Collection[str]: ...

    @property
    def scaled_output_columns(self) -> Iterable[str]:
        return ()

    def get_expected_type(self, name: str) -> ColumnType:
        return ColumnType.NUMERIC

    def transform_column(self, column: Column) -> Column:
        return column

    @abstractmethod
    def transform_values(self, column: Column, values: ColumnValues) -> ColumnValues: ...

    def transform_schema(self, input_schema: Schema) -> Schema:
        for column in input_schema:
            if column.name in self.column_names:
                require_column_type(column, self.get_expected_type(column.name))
        return Schema(
            self.transform_column(column) if column.name in self.column_names else column for column in input_schema
        )

    def transform_block(self, input_schema: Schema, block: Block) -> dict[str, ColumnValues]:
        columns = [column for column in input_schema if column.name in self.column_names]
        transformed = parallel.map_columns(lambda c: self.transform_values(c, block.cells[c.name]), columns, len(block))
        return {**block.cells, **{column.name: values for column, values in zip(columns, transformed, strict=True)}}

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        return track_original_columns(input_schema, {name: [name] for name in self.column_names})


def require_column_type(column: Column, expected: ColumnType) -> None:
    if column.type != expected:
        raise FlowtoolError(
            tr(
                "Column {column} is {type} here, but was {expected} in training.",
                column=quote_value(column.name),
                type=tr(column.type),
                expected=tr(expected),
            )
        )
