"""Aggregate raw transactions for a model that was trained after RFM or Pivot."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from flowtool import prep
from flowtool.data import Column, ColumnType, Role, Table
from flowtool.errors import FlowtoolError
from flowtool.expression.values import MILLISECONDS_PER_DAY
from flowtool.language import tr
from flowtool.model.input_alignment import match_column_name_variants
from flowtool.model.pipeline import Pipeline, get_required_aggregations, get_required_inputs
from flowtool.model.reference_dates import LATEST_DATE_COUNT, estimate_latest_date
from flowtool.prep.aggregation import Aggregation
from flowtool.prep.rfm import AggregatedRows, RfmOperation, find_latest_days, format_day, to_epoch_day
from flowtool.utils.formatting import format_count, format_name_list
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.setting_names import format_setting

type Preprocessor = Callable[[Pipeline, Table], tuple[Table, list[str]]]
"""Returns a table after a pipeline's steps, and the warnings."""

_TEXT_TYPES = {ColumnType.NOMINAL, ColumnType.STRING}


def _find_missing_names(table: Table, columns: Sequence[Column]) -> list[str]:
    """Return the names of the `columns` that `table` has neither now nor as it was loaded, in any spelling."""
    missing_names = [column.name for column in columns]
    for version in table, table.source:
        if version is not None:
            variants = match_column_name_variants(version, list(columns)).values()
            missing_names = [n for n in missing_names if not (version.schema.has_column(n) or n in variants)]
    return missing_names


def needs_aggregation(model: Pipeline, table: Table) -> bool:
    """Return whether `table` holds transactions. Raise FlowtoolError if it has the columns of neither form."""
    if table.aggregations or not (aggregations := get_required_aggregations(model)):
        return False
    output_names = {name for aggregation in aggregations for name in aggregation.output_names}
    outputs = [column for column in get_required_inputs(model) if column.name in output_names]
    if not (missing_outputs := _find_missing_names(table, outputs)):
        return False
    inputs = list({column.name: column for aggregation in aggregations for column in aggregation.inputs}.values())
    if not (missing_inputs := _find_missing_names(table, inputs)):
        return True
    if len(missing_outputs) < len(outputs):
        return False
    message = tr(
        "The new rows have no column {columns}. The model takes transactions with {inputs}, or aggregated rows with "
        "{outputs}.",
        columns=format_name_list(missing_inputs, 20),
        inputs=format_name_list([column.name for column in inputs], 20),
        outputs=format_name_list(missing_outputs),
    )
    raise FlowtoolError(message)


def aggregate_transactions(
    model: Pipeline, table: Table, as_of: date | None, preprocess: Preprocessor, progress_callback: ProgressCallback
) -> AggregatedRows:
    """Repeat the model's aggregations on `table`, and join their results."""
    result, notes, warnings = None, list[str](), list[str]()
    aggregations = get_required_aggregations(model)
    for aggregation in aggregations:
        rows, step_warnings = preprocess(_build_pipeline(aggregation, table), table)
        warnings += step_warnings
        for row_filter in aggregation.row_filters:
            rows = row_filter.apply(rows, progress_callback)
        if removed_count := len(table) - len(rows):
            note = tr("The model's row filters removed {rows}.", rows=format_count(removed_count, "row"))
            (notes if len(rows) else warnings).append(note)
        operation = aggregation.operation
        if isinstance(operation, RfmOperation):
            operation, message, is_warning = _update_as_of(operation, rows, as_of, progress_callback)
            (warnings if is_warning else notes).append(message)
        try:
            _, aggregated = operation.aggregate(rows, progress_callback)
        except FlowtoolError as error:
            raise type(error)(" ".join([str(error), *warnings])) from None
        notes += aggregated.notes
        warnings += aggregated.warnings
        right = aggregated.table.rename_columns(aggregation.new_names)
        if result is None:
            result = right
        else:
            key_pairs = list(zip(result.schema, right.schema[: len(operation.key_names)], strict=False))
            result = prep.join_tables(result, right, key_pairs, aggregation.join_type, progress_callback).table
    assert result is not None
    summary = tr(
        "Aggregated {rows} of transactions to {count:,}.", rows=format_count(len(table), "row"), count=len(result)
    )
    notes, warnings = list(dict.fromkeys([summary, *notes])), list(dict.fromkeys(warnings))
    return AggregatedRows(replace(result, aggregations=aggregations), notes, warnings, {})


def _build_pipeline(aggregation: Aggregation, table: Table) -> Pipeline:
    """Return the preprocessing before `aggregation`, which takes ids in whichever type `table` has them."""
    raw_table = table if table.source is None else table.source
    table_names = {new: old for old, new in match_column_name_variants(raw_table, list(aggregation.inputs)).items()}
    formula_inputs = {name for s in aggregation.steps if isinstance(s, prep.FormulaStep) for name in s.inputs}
    inputs = []
    for column in aggregation.inputs:
        if raw_table.schema.has_column(name := table_names.get(column.name, column.name)):
            types = {column.type, raw_table.schema[name].type}
            is_any_type_valid = column.role == Role.ID and column.name not in formula_inputs
            # Text ids that have lost their leading zeros are read again.
            if (is_any_type_valid and column.type not in _TEXT_TYPES) or (
                types == _TEXT_TYPES and (column.role == Role.ID or column.type == ColumnType.STRING)
            ):
                column = replace(column, type=raw_table.schema[name].type)
        inputs.append(column)
    compared_names = [name for f in aggregation.row_filters if f.removes_duplicates for name in f.names]
    return Pipeline(
        relation=table.name,
        inputs=tuple(inputs),
        parse_defaults=aggregation.parse_defaults,
        steps=aggregation.steps,
        feature_columns=tuple(Column(n, ColumnType.NUMERIC) for n in [*aggregation.prepared_names, *compared_names]),
    )


def _update_as_of(
    operation: RfmOperation, rows: Table, as_of: date | None, progress_callback: ProgressCallback
) -> tuple[RfmOperation, str, bool]:
    """Return `operation` with the as-of date for `rows`, a message that states it, and whether that is a warning."""
    day, warning = operation.as_of_day, ""
    if as_of:
        day = to_epoch_day(as_of)
    elif latest_days := find_latest_days(rows, operation.customer, operation.date, progress_callback):
        if not operation.is_as_of_fixed:
            latest_dates = [float(d * MILLISECONDS_PER_DAY) for d in latest_days[:LATEST_DATE_COUNT]]
            latest_date, warning = estimate_latest_date(latest_dates, day * MILLISECONDS_PER_DAY)
            day = int(latest_date // MILLISECONDS_PER_DAY)
        elif latest_days[0] > day:
            warning = tr("That date was fixed in training, but the rows reach {date}.", date=format_day(latest_days[0]))
    message = tr("RFM is computed as of {date}.", date=format_day(day))
    if warning:
        hint = tr("For another date, set {setting}.", setting=format_setting("as_of", "As of"))
        message = f"{message} {warning} {hint}"
    return replace(operation, as_of_day=day), message, bool(warning)
