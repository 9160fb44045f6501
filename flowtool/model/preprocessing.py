"""Preprocess new rows for a model, with warnings about how they differ from the training data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import numpy as np

from flowtool import prep, store
from flowtool.data import Block, Column, ColumnType, Table, TransformStep, compute_stats_requiring_finite
from flowtool.data.row_lookup import lookup_rows_by_id
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.drift import detect_drift, detect_unmapped_values
from flowtool.model.histograms import Sample, sample_monitored_columns
from flowtool.model.input_alignment import (
    coerce_to_training_types,
    match_column_name_variants,
    replace_columns,
    restore_training_labels,
    strip_table_provenance,
)
from flowtool.model.mismatch import Mismatch, detect_column_mismatches, detect_ungrouped_rows
from flowtool.model.output_column import ScoringRecord
from flowtool.model.pipeline import Pipeline, get_required_inputs
from flowtool.model.reference_dates import update_reference_dates
from flowtool.model.user_steps import MergedSteps, get_affected_names, merge_user_steps
from flowtool.utils.formatting import format_did_you_mean, format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.model.transactions import aggregate_transactions, needs_aggregation


@dataclass
class ModelInput:
    prepared: Table
    """The table to predict from."""
    output: Table
    """The given rows in their original units. A column that the model parsed or computed has the model's values."""
    sample: Sample = field(default_factory=dict)
    mismatches: list[Mismatch] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def all_warnings(self) -> list[str]:
        """The mismatches and the warnings, for a caller that does not refuse the rows."""
        return [*(mismatch.message for mismatch in self.mismatches), *self.warnings]


def prepare_model_input(
    model: Pipeline, table: Table, progress_callback: ProgressCallback = ignore_progress
) -> tuple[Table, Table, list[str]]:
    """Return the table to predict from, the table to output, and the warnings, which include any mismatches."""
    result = build_model_input(model, table, progress_callback=progress_callback)
    return result.prepared, result.output, result.all_warnings


def build_model_input(
    model: Pipeline,
    table: Table,
    as_of: date | None = None,
    all_columns: bool = False,
    progress_callback: ProgressCallback = ignore_progress,
) -> ModelInput:
    """Apply the preprocessing steps of `model` that `table` has not been through, and check the rows.

    `as_of` overrides the reference dates. `all_columns` also replays the steps on which no feature depends.
    """
    if model.aggregations and needs_aggregation(model, table):
        preprocess = partial(_preprocess_transactions, as_of=as_of, progress_callback=progress_callback)
        aggregated = aggregate_transactions(model, table, as_of, preprocess, progress_callback)
        result = build_model_input(model, aggregated.table, as_of, all_columns, progress_callback)
        result.notes[:0], result.warnings[:0] = aggregated.notes, aggregated.warnings
        return result
    if _can_resume_steps(model, table, as_of, progress_callback):
        raw_table, merged = table.get_untransformed_rows(), MergedSteps((), model, {})
        result, first_index = ModelInput(table, prep.restore_original_values(table)), len(table.steps)
    else:
        merged, first_index = merge_user_steps(model, table.steps), 0
        result = _align_raw_rows(merged, table, progress_callback)
        raw_table = result.prepared
    pipeline = merged.pipeline
    steps = pipeline.steps if all_columns else prep.prune_each_step(pipeline.steps, pipeline.columns)
    input_names = [column.name for column in get_required_inputs(pipeline)]
    corrected_names: set[str] = set()  # inputs whose raw values a later formula of the user corrects
    computed_columns: dict[str, tuple[Table, str]] = {}  # by output name, the model's table and its column
    for index, step in enumerate(steps[first_index:], first_index):
        if step is None:
            continue
        user_step = merged.user_steps.get(index)
        _run_step(result, step, user_step, as_of, progress_callback)
        if isinstance(step, prep.FormulaStep) and step is user_step and step.name in step.inputs:
            corrected_names |= prep.find_source_columns(pipeline.steps[:index], [step.name])
        if isinstance(step, prep.FormulaStep) and (user_step or step.name not in input_names):
            computed_columns[step.name] = result.prepared, step.name
        elif isinstance(step, prep.EditColumnsStep) and user_step:
            new_names = {name: edit.name for name, edit in step.edits.items() if edit.name}
            retyped_names = {name for name, edit in step.edits.items() if edit.type}
            computed_columns = {new_names.get(n, n): c for n, c in computed_columns.items() if n not in retyped_names}
        elif isinstance(step, prep.MaskStep):
            computed_columns = {n: c for n, c in computed_columns.items() if n not in step.names}
    for name, (source, source_name) in computed_columns.items():
        _show_model_values(result, name, source, source_name, progress_callback)
    compute_stats_requiring_finite(
        result.prepared, [c for c in result.prepared.schema.pick(model.columns) if c.type == ColumnType.NUMERIC]
    )
    if table.source is not None or not table.steps:  # rows that a model stores have no raw values
        _check_raw_rows(
            result, model, raw_table, [n for n in input_names if n not in corrected_names], progress_callback
        )
    return result


def recover_model_input(
    model: Pipeline, table: Table, record: ScoringRecord | None, progress_callback: ProgressCallback = ignore_progress
) -> Table:
    """Return the rows of `table` as `model` saw them when it labeled them. `record` is None for training rows."""
    if record is None:
        return prep.replay_steps(table, model.steps, progress_callback)
    if not record.steps or table.steps[: len(record.steps)] != record.steps:
        table = prep.replay_steps(table, table.steps[: record.input_step_count], progress_callback)
        table = _align_raw_rows(merge_user_steps(model, table.steps), table, progress_callback).prepared
    return prep.replay_steps(table, record.steps, progress_callback)


def _preprocess_transactions(
    pipeline: Pipeline, table: Table, as_of: date | None, progress_callback: ProgressCallback
) -> tuple[Table, list[str]]:
    """Return `table` after the steps of `pipeline`, which precede an aggregation, and the warnings."""
    merged = merge_user_steps(pipeline, table.steps)
    result = _align_raw_rows(merged, table, progress_callback)
    for index, step in enumerate(merged.pipeline.steps):
        _run_step(result, step, merged.user_steps.get(index), as_of, progress_callback)
    return result.prepared, result.warnings


def _can_resume_steps(model: Pipeline, table: Table, as_of: date | None, progress_callback: ProgressCallback) -> bool:
    """Return whether `table` has a prefix of the training steps, applied to rows that need no alignment."""
    if not table.steps or table.steps != model.steps[: len(table.steps)]:
        return False
    if (source := table.source) is None:
        return True
    columns = [column for column in get_required_inputs(model) if source.schema.has_column(column.name)]
    return (
        as_of is None
        and not match_column_name_variants(source, get_required_inputs(model))
        and all(map(table.schema.has_column, prep.find_source_columns(model.steps[len(table.steps) :], model.columns)))
        and coerce_to_training_types(source, model, columns, progress_callback)[0] is source
        and restore_training_labels(source, columns, progress_callback) is source
    )


def _align_raw_rows(merged: MergedSteps, table: Table, progress_callback: ProgressCallback) -> ModelInput:
    """Return the source rows of `table`, repaired, and with the names, types and labels of the training data."""
    model, required_columns = merged.pipeline, get_required_inputs(merged.pipeline)
    source_rows = table.get_untransformed_rows()
    raw_table, warning_messages = source_rows, list[str]()
    if merged.repair_steps:
        raw_table, warning_messages = coerce_to_training_types(raw_table, model, [], progress_callback)
        raw_table = strip_table_provenance(prep.replay_steps(raw_table, merged.repair_steps, progress_callback))
    name_variants = match_column_name_variants(raw_table, required_columns)
    _require_columns(model, raw_table, required_columns, name_variants)
    raw_table, parse_warnings = coerce_to_training_types(raw_table, model, required_columns, progress_callback)
    output = raw_table
    if table.steps:
        output = prep.restore_original_values(table)
        edited_names = set[str]().union(*map(get_affected_names, merged.user_steps.values()))
        names = {*name_variants, *(column.name for column in required_columns)} - edited_names
        if raw_table is not source_rows:
            shown_names = {n: n for n in names if output.schema.has_column(n) and raw_table.schema.has_column(n)}
            output = replace_columns(output, raw_table, shown_names, progress_callback)
    if name_variants:
        raw_table = strip_table_provenance(raw_table.rename_columns(name_variants))
        output = output if table.steps else raw_table
        parse_warnings.append(
            tr(
                "These columns now have the model's spelling: {columns}.",
                columns=format_name_list(list(name_variants), 3),
            )
        )
    raw_table = restore_training_labels(raw_table, required_columns, progress_callback)
    return ModelInput(raw_table, output, warnings=warning_messages + parse_warnings)


def _require_columns(model: Pipeline, table: Table, columns: Sequence[Column], name_variants: dict[str, str]) -> None:
    present_names = name_variants.values()
    if missing_names := [c.name for c in columns if not (table.schema.has_column(c.name) or c.name in present_names)]:
        unused_names = sorted(set(table.schema.names) - {column.name for column in columns} - name_variants.keys())
        message = tr(
            "The new rows have no column {columns}, which the model needs.", columns=format_name_list(missing_names, 20)
        )
        if mismatch := next(detect_ungrouped_rows(model, table), None):
            raise FlowtoolError(f"{message} {mismatch.message}")
        hint = tr("Add it, rename another, or cluster without it. A model does not repeat a Group By or a Join.")
        raise FlowtoolError(message + (format_did_you_mean(missing_names[0], unused_names) or f" {hint}"))


def _run_step(
    result: ModelInput,
    step: TransformStep,
    user_step: TransformStep | None,
    as_of: date | None,
    progress_callback: ProgressCallback,
) -> None:
    """Apply `step` to `result.prepared`. `user_step` is the user's repeat of it, or itself if it is the user's."""
    step_input = result.prepared
    if isinstance(step, prep.FormulaStep) and step is user_step:
        if scaled_names := sorted(prep.find_scaled_columns(step_input) & step.inputs.keys()):
            message = tr(
                "The Formula for {name} comes after a step that the model repeats on scaled values of {columns}. "
                "Move it directly after the loader.",
                name=quote_value(step.name),
                columns=format_name_list(scaled_names),
            )
            raise FlowtoolError(message)
    elif isinstance(step, prep.FormulaStep) and step.aggregates:
        user_formula = user_step if isinstance(user_step, prep.FormulaStep) else None
        step, notes, warnings = update_reference_dates(step, step_input, as_of, user_formula, progress_callback)
        result.notes += notes
        result.warnings += warnings
    result.prepared = step_input.apply(step, progress_callback)
    result.warnings += detect_unmapped_values(step, step_input, result.prepared)


def _show_model_values(
    result: ModelInput, name: str, source: Table, source_name: str, progress_callback: ProgressCallback
) -> None:
    """Replace the output's column `name`, if it has one, with the column that the model computed in `source`."""
    output = result.output
    if not output.schema.has_column(name):
        return
    name, source_name = output.schema[name].name, source.schema[source_name].name

    def has_equal_values(block: Block, source_block: Block) -> bool:
        return np.allclose(block.cells[name], source_block.cells[source_name], atol=1e-6, equal_nan=True)

    if output.schema[name].type == source.schema[source_name].type == ColumnType.NUMERIC and not all(
        store.each(has_equal_values, output.blocks, lookup_rows_by_id(source.blocks, output.blocks))
    ):
        result.warnings.append(
            tr(
                "The model computes column {column} with its own formula, so the output has those values instead.",
                column=quote_value(name),
            )
        )
    result.output = replace_columns(output, source, {name: source_name}, progress_callback)


def _check_raw_rows(
    result: ModelInput, model: Pipeline, raw_table: Table, names: Sequence[str], progress_callback: ProgressCallback
) -> None:
    """Add the sample, the mismatches and the drift warnings of the input columns `names` to `result`."""
    names = [name for name in names if raw_table.schema.has_column(name)]
    columns = [c for c in get_required_inputs(model) if c.name in names and raw_table.schema[c.name].type == c.type]
    result.sample = sample_monitored_columns(raw_table, names, result.prepared.steps, progress_callback)
    result.mismatches = [
        *detect_ungrouped_rows(model, raw_table),
        *detect_column_mismatches(model, columns, result.sample),
    ]
    mismatched_names = {mismatch.column_name for mismatch in result.mismatches if mismatch.is_conclusive}
    result.warnings[:0] = detect_drift(raw_table, [c for c in columns if c.name not in mismatched_names], model.ranges)


def repartition_to_match(reference: Table, table: Table) -> Sequence[Block]:
    """Return the blocks of `table`, repartitioned if necessary to the block sizes of `reference`."""
    row_counts = store.get_row_counts(reference.blocks)
    if store.get_row_counts(table.blocks) == row_counts:
        return table.blocks
    merged_block = table.whole()
    offsets = store.get_row_offsets(reference.blocks)
    return tuple(merged_block.take(slice(start, start + size)) for start, size in zip(offsets, row_counts, strict=True))
