"""The step that computes a column from a formula."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field
lazy import pyarrow.compute as pc

from flowtool import store
from flowtool.data import (
    Block,
    Column,
    ColumnType,
    ColumnValues,
    OriginalColumn,
    Role,
    Schema,
    Table,
    normalize_nfc,
    prune_original_columns,
)
from flowtool.data.block import concatenate_values
from flowtool.data.roles import MAX_LABELS, get_role_after_cast
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.prep.columnwise import require_column_type
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.data import arrow
lazy from flowtool.expression import CompiledFormula, Value, ValueType
lazy from flowtool.expression.values import VALUE_TYPE_BY_COLUMN_TYPE, Array


@dataclass(frozen=True)
class FormulaStep:
    name: Annotated[str, Field(alias="name")]
    expression: Annotated[str, Field(alias="expression")]
    inputs: Annotated[dict[str, ColumnType], Field(alias="inputs")]
    aggregates: Annotated[dict[str, float | None], Field(alias="figures")]
    """The values that aggregates such as mean(income) had in training. Scoring updates only the reference dates."""
    type: Annotated[ColumnType, Field(alias="type")]
    labels: Annotated[tuple[str, ...], Field(alias="labels")] = ()

    @property
    def scaled_output_columns(self) -> Iterable[str]:
        return ()

    def transform_schema(self, input_schema: Schema) -> Schema:
        for name, expected_type in self.inputs.items():
            if not input_schema.has_column(name):
                raise FlowtoolError(
                    tr(
                        "The formula for {name} needs column {column}. Add it.",
                        name=quote_value(self.name),
                        column=quote_value(name),
                    )
                )
            if VALUE_TYPE_BY_COLUMN_TYPE[input_schema[name].type] != VALUE_TYPE_BY_COLUMN_TYPE[expected_type]:
                require_column_type(input_schema[name], expected_type)
        # A plain Column, since an overwritten ClusterColumn no longer matches its model.
        new_column = Column(self.name, self.type, self.labels, Role.FEATURE)
        if self.type == ColumnType.DATE:
            formula = CompiledFormula(self.expression, input_schema, self.aggregates)
            new_column = replace(new_column, time_zone=formula.result_time_zone)
        if not input_schema.has_column(self.name):
            return Schema([*input_schema, new_column])
        old_column = input_schema[self.name]
        new_column = replace(new_column, name=old_column.name, role=get_role_after_cast(old_column, self.type))
        return Schema(new_column if c is old_column else c for c in input_schema)

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        """Drop the original of a column that the formula overwrites, so that restoring keeps the formula's result."""
        return prune_original_columns(
            input_schema.original_columns,
            (name for name in input_schema.names if normalize_nfc(name) != normalize_nfc(self.name)),
        )

    def transform_block(self, input_schema: Schema, block: Block) -> dict[str, ColumnValues]:
        return self._merge_result_into_block_columns(
            input_schema,
            block,
            _evaluate_formula(CompiledFormula(self.expression, input_schema, self.aggregates), block, ignore_progress),
        )

    def _merge_result_into_block_columns(
        self, input_schema: Schema, block: Block, result: Array | list[Value]
    ) -> dict[str, ColumnValues]:
        name = input_schema[self.name].name if input_schema.has_column(self.name) else self.name
        values = (
            concatenate_values([self._to_strings_or_label_codes(chunk) for chunk in result])
            if isinstance(result, list)
            else result
        )
        return {**block.cells, name: values}

    def _to_strings_or_label_codes(self, text: Value) -> ColumnValues:
        """Return `text` as strings or label codes. Text that is not among the fitted `labels` becomes missing."""
        if self.type == ColumnType.STRING:
            return text.to_strings()
        return text.expand_to_rows(
            arrow.to_numpy(pc.index_in(text.dictionary, arrow.from_strings(self.labels)), -1), np.int32(-1)
        )


def _evaluate_formula(
    formula: CompiledFormula, block: Block, progress_callback: ProgressCallback
) -> Array | list[Value]:
    if formula.result_type == ValueType.TEXT:
        return formula.evaluate_as_text_chunks(block, progress_callback)
    return formula.evaluate_array(
        block, ValueType.DATE if formula.result_type == ValueType.DATE else ValueType.NUMBER, progress_callback
    )


def _collect_labels(chunks: Iterable[Value], progress_callback: ProgressCallback) -> tuple[str, ...] | None:
    """Return the distinct strings in `chunks` in order of first appearance, or None if there are too many."""

    def find_used_labels(value: Value) -> list[str]:
        progress_callback()
        distinct = pc.unique(
            arrow.take_or_null(value.dictionary, arrow.to_numpy(pc.unique(arrow.from_numpy(value.array))))
        )
        return list(distinct.drop_null()[: MAX_LABELS + 1].to_pylist())

    return _merge_label_lists(map(find_used_labels, chunks))


def _merge_label_lists(label_lists: Iterable[Iterable[str] | None]) -> tuple[str, ...] | None:
    """Return the distinct labels in order of first appearance, or None if there are too many or a list is None."""
    labels: dict[str, None] = {}
    for label_list in label_lists:
        labels |= dict.fromkeys(label_list or ())
        if label_list is None or len(labels) > MAX_LABELS:
            return None
    return tuple(labels)


def apply_formula(
    table: Table, name: str, expression: str, progress_callback: ProgressCallback = ignore_progress
) -> Table:
    """Fit a `FormulaStep` and return `table` with it applied, reusing the values that fitting computed."""
    formula = CompiledFormula(expression, table.schema)
    formula.fit(table, progress_callback)
    input_schema = table.schema
    inner_callback = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)
    results = store.derived(
        lambda block: _evaluate_formula(formula, block, inner_callback),
        table.blocks,
        progress_callback=progress_callback,
    )
    column_type = ColumnType.DATE if formula.result_type == ValueType.DATE else ColumnType.NUMERIC
    labels = None
    if formula.result_type == ValueType.TEXT:
        labels = _merge_label_lists(
            store.imap_partitions(
                lambda result: _collect_labels(result, inner_callback), results, progress_callback=progress_callback
            )
        )
        column_type = ColumnType.STRING if labels is None else ColumnType.NOMINAL
    step = FormulaStep(
        name, expression, {c.name: c.type for c in formula.columns}, formula.aggregates, column_type, labels or ()
    )
    return table.apply_step_with_block_function(
        step,
        step.transform_schema(input_schema),
        lambda block, result: step._merge_result_into_block_columns(input_schema, block, result),
        results,
        progress_callback=progress_callback,
    )
