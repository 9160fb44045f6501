"""The step that renames columns, changes their types and roles, and merges their labels."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated

from pydantic import Field

from flowtool import parsing
from flowtool.data import Block, Column, ColumnType, ColumnValues, OriginalColumn, Role, Schema, Table, normalize_nfc
from flowtool.data.roles import get_role_after_cast
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.parsing.options import ParseOptions
from flowtool.prep.numeric_to_nominal import remap_codes
from flowtool.prep.original_value_restoration import find_scaled_columns
from flowtool.utils import parallel
from flowtool.utils.formatting import format_did_you_mean, format_name_list, quote_value
lazy from flowtool.parsing.cast import ColumnCast


@dataclass(frozen=True)
class ColumnEdit:
    """The changes to one column. An empty or None field leaves that property unchanged."""

    name: Annotated[str, Field(alias="name")] = ""
    type: Annotated[ColumnType | None, Field(alias="type")] = None
    role: Annotated[Role | None, Field(alias="role")] = None
    merge: Annotated[dict[str, str], Field(alias="merge")] = field(default_factory=dict)
    """Maps old labels to new labels."""
    label_order: Annotated[tuple[str, ...], Field(alias="order", exclude_if=operator.not_)] = ()
    """The labels to list first. It applies only to an edit without `type` and `merge`."""

    # Set by `EditColumnsStep.fit`, so that even a few new rows are parsed like the training rows.
    labels: Annotated[tuple[str, ...], Field(alias="labels")] = ()
    decimal: Annotated[str, Field(alias="decimal")] = "auto"
    day_order: Annotated[str, Field(alias="day_order")] = "auto"
    percentages: Annotated[str, Field(alias="percentages")] = "auto"

    def get_parse_options(self, column: Column) -> ParseOptions:
        return ParseOptions(
            {column.name: self.type or column.type}, self.decimal, self.day_order, percentages=self.percentages
        )

    def merge_labels(self, labels: Sequence[str]) -> list[str]:
        return [self.merge.get(normalize_nfc(label), label) for label in labels]

    def transform_column(self, column: Column) -> Column:
        # a renamed cluster column keeps its model
        if self.type in (None, column.type) and not self.merge:
            if self.label_order:
                ranks = {label: rank for rank, label in enumerate(self.label_order)}
                labels = sorted(column.labels, key=lambda label: ranks.get(label, len(ranks)))
                column = Column(column.name, column.type, tuple(labels), column.role)
            return replace(column, name=self.name or column.name, role=self.role or column.role)
        new_type = self.type or column.type
        labels = self.merge_labels(column.labels if column.type == new_type else self.labels)
        return Column(
            self.name or column.name,
            new_type,
            tuple(dict.fromkeys(labels)),
            self.role or get_role_after_cast(column, new_type),
        )

    def transform_original_column(self, original: OriginalColumn) -> OriginalColumn:
        """Return `original` with this edit's role and merged labels."""
        labels = tuple(self.merge_labels(original.code_labels))
        column = replace(original.column, labels=tuple(dict.fromkeys(labels)), role=self.role or original.column.role)
        column = ColumnEdit(label_order=self.label_order).transform_column(column)
        return replace(original, column=column, code_labels=labels)

    def transform_values(self, input_column: Column, values: ColumnValues) -> ColumnValues:
        """Convert `values` to the new type. A value that was not a label in the training rows becomes missing."""
        column, values = parsing.cast_values(input_column, values, self.get_parse_options(input_column))
        if self.type != ColumnType.NOMINAL and not (self.label_order and column.labels):
            return values
        return remap_codes(
            values, self.merge_labels(column.labels), self.transform_column(input_column).labels, unseen_code=-1
        )


@dataclass(frozen=True)
class EditColumnsStep:
    """A step that applies a `ColumnEdit` to each named column. On replay it skips absent columns."""

    edits: Annotated[dict[str, ColumnEdit], Field(alias="edits")]
    scaled_output_columns: Annotated[tuple[str, ...], Field(alias="scaled")] = ()
    """The new names of the columns that an earlier step scaled."""

    @classmethod
    def fit(
        cls,
        table: Table,
        requested_edits: Mapping[str, ColumnEdit],
        progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
    ) -> tuple[EditColumnsStep, list[str]]:
        """Return the fitted step, and warnings about values that cannot be converted to their new type."""
        edits, warnings = {}, []
        for name, edit in requested_edits.items():
            progress_callback()
            column = table.schema[name]
            if edit.merge and edit.type is None:
                edit = replace(edit, type=ColumnType.NOMINAL)
            cast = parsing.fit_column_cast(table, column, edit.get_parse_options(column), progress_callback)
            _validate_label_merge(cast.column, edit.merge)
            warnings += [cast.inferred_type.warning] if cast.inferred_type.warning else []
            edits[column.name] = replace(
                edit,
                labels=tuple(cast.column.labels) if edit.type else (),
                decimal=cast.decimal or edit.decimal,
                day_order=cast.inferred_type.day_order or edit.day_order,
            )
        scaled_names = find_scaled_columns(table)
        renamed_scaled = tuple(edit.name for name, edit in edits.items() if edit.name and name in scaled_names)
        return cls(edits, renamed_scaled), warnings

    def transform_schema(self, input_schema: Schema) -> Schema:
        return Schema(self.edits[c.name].transform_column(c) if c.name in self.edits else c for c in input_schema)

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        new_names = {name: edit.name for name, edit in self.edits.items() if edit.name}
        for original in input_schema.original_columns:
            edit = self.edits.get(original.column.name) if original.column.name in original.derived_names else None
            yield (edit.transform_original_column(original) if edit else original).rename_columns(new_names)

    def transform_block(self, input_schema: Schema, block: Block) -> dict[str, ColumnValues]:
        return self._convert_columns(input_schema, {}, block)

    def transform_table(self, table: Table, progress_callback: parallel.ProgressCallback) -> Table:
        """Apply the step, with the time zone of each parsed date column fitted on all rows of `table`."""
        casts = {
            column.name: parsing.fit_column_cast(table, column, edit.get_parse_options(column), progress_callback)
            for column in table.schema
            if (edit := self.edits.get(column.name)) and edit.type == ColumnType.DATE != column.type
        }
        schema = Schema(
            replace(column, time_zone=casts[name].column.time_zone) if name in casts else column
            for name, column in zip(table.schema.names, self.transform_schema(table.schema), strict=True)
        )
        convert_block = partial(self._convert_columns, table.schema, casts)
        return table.apply_step_with_block_function(self, schema, convert_block, progress_callback=progress_callback)

    def _convert_columns(
        self, input_schema: Schema, casts: Mapping[str, ColumnCast], block: Block
    ) -> dict[str, ColumnValues]:
        def convert_column(column: Column) -> ColumnValues:
            name, values = column.name, block.cells[column.name]
            if name in casts:
                return casts[name].convert_values(values)
            return self.edits[name].transform_values(column, values) if name in self.edits else values

        return dict(zip(self.transform_schema(input_schema).names, map(convert_column, input_schema), strict=True))


def _validate_label_merge(column: Column, merge: Mapping[str, str]) -> None:
    if merge and column.type != ColumnType.NOMINAL:
        raise FlowtoolError(
            tr(
                "Column {column} is not categorical, so it has no categories to merge. Set its type to nominal.",
                column=quote_value(column.name),
            )
        )
    known_labels = set(map(normalize_nfc, column.labels))
    for label in merge:
        if label not in known_labels:
            hint = format_did_you_mean(label, column.labels[:1000]) or " " + tr(
                "Its categories are {labels}.", labels=format_name_list(column.labels)
            )
            raise FlowtoolError(
                tr(
                    "Column {column} has no category {label}.{hint}",
                    column=quote_value(column.name),
                    label=quote_value(label),
                    hint=hint,
                )
            )
