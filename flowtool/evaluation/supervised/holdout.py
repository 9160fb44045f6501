"""Evaluation of fitted models, or of a table's prediction columns, on a test set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowtool import prep
from flowtool.data import Column, ColumnType, Table, normalize_nfc
from flowtool.engine import Context
from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised.metrics import align_probabilities, fit_baseline
from flowtool.evaluation.supervised.model_labels import label_models
from flowtool.evaluation.supervised.prediction_source import make_prediction_source
from flowtool.evaluation.supervised.result_table import build_evaluation
from flowtool.evaluation.supervised.scores import ModelScores, SupervisedEvaluation
from flowtool.evaluation.supervised.targets import Targets, read_class_column, require_common_class
from flowtool.language import format_number, tr
from flowtool.model import prepare_model_input
from flowtool.model.supervised.class_column import find_class_column
from flowtool.model.supervised.encoding import encode_targets
from flowtool.model.supervised.model import PREDICTION_COLUMN, PROBABILITY_PREFIX, PredictionColumn, SupervisedModel
from flowtool.utils.formatting import format_count, quote_value
from flowtool.utils.typing import FloatArray


def evaluate_models(
    ctx: Context, models: Sequence[SupervisedModel], data: Table, class_name: str | None
) -> SupervisedEvaluation:
    """Apply `models` to `data`, and score them against its column `class_name`, or else their own class column."""
    model_class = require_common_class(models)
    data = replace(data, blocks=(data.whole(),))
    table = _find_table_with_class(models[0], data, ctx) if class_name is None else prep.restore_original_values(data)
    model_labels = [label for model in models for label in model.class_column.labels]
    targets = _read_targets(table, class_name or model_class.name, model_labels)
    all_rows, scores = [np.arange(len(data))], []
    for model, label in zip(models, label_models(models), strict=True):
        prepared, _, warnings = prepare_model_input(model, data, ctx.tick)
        ctx.warnings += [warning for warning in warnings if warning not in ctx.warnings]
        predictions = model.compute_predictions(prepared, ctx.tick)
        predictions = align_probabilities(predictions, model.class_column.labels, targets.column.labels)
        scores.append(
            targets.build_scores(
                *label, predictions, all_rows, make_prediction_source(model, data, targets.column.labels)
            )
        )
    _warn_about_training_rows(ctx, models, data)
    return build_evaluation(table, targets.column, scores, _score_baseline(ctx, targets, models[0]))


def evaluate_prediction_columns(ctx: Context, data: Table, class_name: str | None) -> SupervisedEvaluation:
    """Score the columns `prediction` and `probability_LABEL` of `data`."""
    if not data.schema.has_column(PREDICTION_COLUMN):
        message = tr("The table has no column {column}. Wire a model here too.", column=quote_value(PREDICTION_COLUMN))
        raise FlowtoolError(message)
    data = replace(data, blocks=(data.whole(),))
    column = data.schema[PREDICTION_COLUMN]
    model = column.model if isinstance(column, PredictionColumn) else None
    class_column = find_class_column(data, model.class_column.name if model and class_name is None else class_name)
    names = [name for name in data.schema.names if name.startswith(PROBABILITY_PREFIX)]
    is_classification = bool(names) or column.type != ColumnType.NUMERIC or class_column.type != ColumnType.NUMERIC
    labels = read_class_column(data, column.name, is_classification).labels
    targets = _read_targets(data, class_column.name, labels)
    predictions = _read_predictions(ctx, data, targets.column)
    if missing_count := np.count_nonzero(~np.isfinite(predictions).all(axis=1)):
        message = tr("{rows} have no prediction. Remove them first.", rows=format_count(int(missing_count), "row"))
        raise FlowtoolError(message)
    name, source = (
        (label_models([model])[0].name, make_prediction_source(model, data, targets.column.labels))
        if model
        else (column.name, None)
    )
    scores = targets.build_scores(name, "", predictions, [np.arange(len(data))], source)
    _warn_about_training_rows(ctx, [model] if model else [], data)
    result_names = [column.name, *(PROBABILITY_PREFIX + label for label in targets.column.labels)]
    # The evaluation adds these columns again.
    table = data.apply(prep.DropColumnsStep(tuple(name for name in result_names if data.schema.has_column(name))))
    return build_evaluation(
        replace(table, steps=data.steps), targets.column, [scores], _score_baseline(ctx, targets, model)
    )


def _find_table_with_class(model: SupervisedModel, data: Table, ctx: Context) -> Table:
    """Return `data` in original units with the model's class column, which its filters may have created."""
    name = model.class_column.name
    steps = prep.prune_steps(model.steps, [name])
    raw = data.get_untransformed_rows()
    if model.steps and all(map(raw.schema.has_column, prep.find_source_columns(steps, [name]))):
        table = prep.replay_steps(raw, steps, ctx.tick)
        restored = prep.restore_original_values(table)
        return restored if restored.schema.has_column(name, table.schema[name].type) else table
    if not data.schema.has_column(name):
        message = tr(
            "The test rows have no class column {column} to compare with. To only predict, use Apply Model.",
            column=quote_value(name),
        )
        raise FlowtoolError(message)
    return prep.restore_original_values(data)


def _read_targets(table: Table, name: str, predicted_labels: Sequence[str]) -> Targets:
    """Read the class. Its labels are `predicted_labels`, then those that only `table` has, which count as errors."""
    column = read_class_column(table, name, bool(predicted_labels))
    labels = dict.fromkeys(map(normalize_nfc, [*predicted_labels, *column.labels]))
    if predicted_labels and column.labels and len(labels) == len(set(predicted_labels)) + len(column.labels):
        message = tr(
            "The class column {column} has none of the predicted labels, such as {label}.",
            column=quote_value(name),
            label=quote_value(predicted_labels[0]),
        )
        raise FlowtoolError(message)
    return Targets.from_table(table, replace(column, labels=tuple(labels)))


def _read_predictions(ctx: Context, data: Table, class_column: Column) -> FloatArray:
    predicted = encode_targets(data, replace(class_column, name=PREDICTION_COLUMN))[:, None]
    if not class_column.labels:
        return predicted
    names = [PROBABILITY_PREFIX + label for label in class_column.labels]
    is_present = [data.schema.has_column(name, ColumnType.NUMERIC) for name in names]
    if any(is_present):
        columns = (
            data.cells(n) if present else np.zeros(len(data)) for n, present in zip(names, is_present, strict=True)
        )
        probabilities = np.column_stack(list(columns))
        if np.array_equal(probabilities.argmax(axis=1), predicted[:, 0]):
            return probabilities
    ctx.note(tr("The table has no probabilities that agree with its predictions, so each counts as certain."))
    return np.where(np.isnan(predicted), np.nan, predicted == np.arange(len(names)))


def _score_baseline(ctx: Context, targets: Targets, model: SupervisedModel | None) -> ModelScores:
    training = targets
    if model and model.training_table is not None:
        training = Targets.from_table(model.training_table, replace(targets.column, name=model.class_column.name))
    else:
        ctx.note(tr("The training rows are unknown, so the baseline is fitted on the test rows."))
    prediction = fit_baseline(training.values, training.weights, len(targets.column.labels))
    predictions = np.broadcast_to(prediction, (len(targets.values), len(prediction)))
    return targets.build_scores(tr("Baseline (ZeroR)"), "", predictions, [np.arange(len(predictions))])


def _warn_about_training_rows(ctx: Context, models: Sequence[SupervisedModel], data: Table) -> None:
    tables = [model.training_table for model in models]
    training_ids = [table.row_ids for table in tables if table is not None and table.lineage_id == data.lineage_id]
    if training_ids and (count := np.count_nonzero(np.isin(data.row_ids, np.concatenate(training_ids)))):
        ctx.warn(
            tr(
                "Training used {rows} of these {total}, so the scores are too optimistic. Use Cross-Validate or Split.",
                rows=format_count(int(count), "row"),
                total=format_number(len(data)),
            )
        )
