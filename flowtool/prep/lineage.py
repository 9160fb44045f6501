"""Operations on a sequence of fitted steps: replay on new rows, and column lineage."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Protocol, runtime_checkable

from flowtool.data import Block, Schema, Table, TransformStep, prune_original_columns
from flowtool.data.row_lookup import lookup_rows_by_id
from flowtool.prep.columnwise import ColumnwiseStep
from flowtool.prep.edit_columns import ColumnEdit, EditColumnsStep
from flowtool.prep.formula import FormulaStep
from flowtool.prep.mask import MaskStep
from flowtool.prep.one_hot import OneHotStep
from flowtool.prep.pca import PcaStep
from flowtool.utils.parallel import ProgressCallback, ignore_progress


@runtime_checkable
class ColumnDerivingStep(Protocol):
    """A plug-in's step that computes columns from others. Any other is assumed to transform each column in place."""

    def find_input_columns(self, output_names: set[str]) -> set[str]:
        """Return the input columns that the step needs in order to run and to output `output_names`."""


def find_source_columns(steps: Sequence[TransformStep], names: Iterable[str]) -> set[str]:
    """Return the input columns of `steps` that the output columns `names` depend on."""
    return _prune_steps_and_find_inputs(steps, names)[1]


def prune_steps(steps: Sequence[TransformStep], names: Iterable[str]) -> tuple[TransformStep, ...]:
    """Return `steps` reduced to what the output columns `names` depend on, so new rows may omit other columns."""
    return tuple(step for step in prune_each_step(steps, names) if step is not None)


def prune_each_step(steps: Sequence[TransformStep], names: Iterable[str]) -> tuple[TransformStep | None, ...]:
    """Like `prune_steps`, with None in place of each step that is not needed."""
    return _prune_steps_and_find_inputs(steps, names)[0]


def _prune_steps_and_find_inputs(
    steps: Sequence[TransformStep], names: Iterable[str]
) -> tuple[tuple[TransformStep | None, ...], set[str]]:
    needed, pruned_steps = set(names), list[TransformStep | None]()
    for step in reversed(steps):
        match step:
            case ColumnwiseStep():
                per_column_field, *_ = fields(step)
                needed_entries = {
                    name: value for name, value in getattr(step, per_column_field.name).items() if name in needed
                }
                step = replace(step, **{per_column_field.name: needed_entries})
            case EditColumnsStep():
                # Keep every rename, since a needed column may take the old name of another.
                edits = {n: e if (e.name or n) in needed else ColumnEdit(e.name) for n, e in step.edits.items()}
                old_names = {edit.name: name for name, edit in edits.items() if edit.name}
                step = replace(step, edits=edits)
                needed = {old_names.get(name, name) for name in needed}
            case FormulaStep() if step.name in needed:
                needed = needed - {step.name} | step.inputs.keys()
            case OneHotStep():
                step = OneHotStep(
                    {name: outputs for name, outputs in step.outputs.items() if not needed.isdisjoint(outputs)}
                )
                needed = needed.difference(*step.outputs.values()) | step.outputs.keys()
            case PcaStep() if not needed.isdisjoint(step.loadings):
                needed = needed - step.loadings.keys() | {term.column for term in step.terms}
            case MaskStep() if not needed.isdisjoint(step.names):
                step = replace(step, names=tuple(name for name in step.names if name in needed))
                needed = needed | {step.condition}
            case FormulaStep() | PcaStep() | MaskStep():
                pruned_steps.append(None)
                continue
            case ColumnDerivingStep():
                needed = step.find_input_columns(needed)
        pruned_steps.append(step)
    return tuple(reversed(pruned_steps)), needed


def replay_steps(
    table: Table, steps: Sequence[TransformStep], progress_callback: ProgressCallback = ignore_progress
) -> Table:
    """Return `table` with each of `steps` applied exactly once.

    If the table's own steps are not a prefix of `steps`, start again from its source rows.
    """
    if table.steps != tuple(steps[: len(table.steps)]):
        table = table.get_untransformed_rows()
    for step in steps[len(table.steps) :]:
        table = table.apply(step, progress_callback)
    return table


def undo_steps(table: Table, step_count: int) -> Table:
    """Return the rows of `table` before its last `step_count` steps, as a table without steps.

    A column that no step added, such as a clusterer's, is kept.
    """
    if not step_count:
        return replace(table, schema=Schema(table.schema), steps=(), source=None)
    earlier = replay_steps(table, table.steps[:-step_count])
    replayed_schema = replay_steps(earlier.slice_rows(range(0)), table.steps).schema
    for column in table.schema:
        if not (replayed_schema.has_column(column.name) or earlier.schema.has_column(column.name)):
            blocks = lookup_rows_by_id(table.blocks, earlier.blocks)
            earlier = earlier.with_column(column, [block.cells[column.name] for block in blocks])
    return undo_steps(earlier, 0)


def attach_lineage(
    table: Table, source: Table, steps: Sequence[TransformStep], progress_callback: ProgressCallback
) -> Table:
    """Return the new source table `table` as the result of `steps` on `source`, which has the same row ids."""
    table = replace(table, steps=tuple(steps), source=source, lineage_id=source.lineage_id)
    if not replay_steps(source.slice_rows(range(0)), steps).schema.original_columns:
        return table
    replayed = replay_steps(source, steps, progress_callback)
    original_columns = prune_original_columns(replayed.schema.original_columns, table.schema.names)

    def add_original_values(block: Block, replayed_block: Block) -> Block:
        return replace(block, original_values={o.key: replayed_block.original_values[o.key] for o in original_columns})

    table = table.changed(add_original_values, lookup_rows_by_id(replayed.blocks, table.blocks))
    return replace(table, schema=Schema(table.schema, original_columns))
