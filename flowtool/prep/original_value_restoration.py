"""Restoration of the original values of columns that were scaled, imputed, discretized or projected."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Annotated

from pydantic import Field

from flowtool.data import Block, Column, ColumnType, ColumnValues, OriginalColumn, Schema, Table
from flowtool.prep.numeric_to_nominal import remap_codes
from flowtool.prep.unique_names import make_unique_names


@dataclass(frozen=True)
class RestoreOriginalValuesStep:
    order: Annotated[tuple[str, ...], Field(alias="order")]
    """The column names of the source table. Those that remain are put back in this order."""

    @property
    def scaled_output_columns(self) -> Iterable[str]:
        return ()

    def pair_output_columns_with_sources(self, input_schema: Schema) -> list[tuple[Column, Column | OriginalColumn]]:
        """Return each output column, paired with the input column or original column that supplies its values."""
        originals_by_derived: dict[str, list[OriginalColumn]] = defaultdict(list)
        for original in input_schema.original_columns:
            originals_by_derived[original.derived_names[0]].append(original)
        derived_names = {name for original in input_schema.original_columns for name in original.derived_names}
        preferred_names = [original.column.name for original in input_schema.original_columns]
        unique_names = make_unique_names(
            preferred_names, [name for name in input_schema.names if name not in derived_names]
        )
        names = {original.key: name for original, name in zip(input_schema.original_columns, unique_names, strict=True)}
        outputs: list[tuple[Column, Column | OriginalColumn]] = []
        for column in input_schema:
            outputs += [
                (replace(original.column, name=names[original.key]), original)
                for original in originals_by_derived[column.name]
            ]
            outputs += [] if column.name in derived_names else [(column, column)]
        rank = {name: index for index, name in enumerate(self.order)}
        sorted_outputs = iter(
            sorted((pair for pair in outputs if pair[0].name in rank), key=lambda pair: rank[pair[0].name])
        )
        return [next(sorted_outputs) if pair[0].name in rank else pair for pair in outputs]

    def transform_schema(self, input_schema: Schema) -> Schema:
        return Schema(column for column, _ in self.pair_output_columns_with_sources(input_schema))

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        return ()

    def transform_block(self, input_schema: Schema, block: Block) -> dict[str, ColumnValues]:
        return {
            column.name: get_original_values(source, block)
            if isinstance(source, OriginalColumn)
            else block.cells[source.name]
            for column, source in self.pair_output_columns_with_sources(input_schema)
        }


def get_original_values(original: OriginalColumn, block: Block) -> ColumnValues:
    if original.column.type != ColumnType.NOMINAL:
        return block.original_values[original.key]
    return remap_codes(
        block.original_values[original.key], original.code_labels, original.column.labels, unseen_code=-1
    )


def restore_original_values(table: Table) -> Table:
    """Return `table` in its original units and labels. Column removals, formulas and edits are not undone."""
    if not table.schema.original_columns or table.source is None:
        return table
    return table.apply(RestoreOriginalValuesStep(tuple(table.source.schema.names)))


def find_scaled_columns(table: Table) -> set[str]:
    """Return the names of the columns that a step has scaled since the last `RestoreOriginalValuesStep`."""
    steps_since_restore = takewhile(lambda step: not isinstance(step, RestoreOriginalValuesStep), reversed(table.steps))
    return {name for step in steps_since_restore for name in step.scaled_output_columns}
