"""Why a row got its prediction: sampled Shapley values of the input columns, in their original units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowtool.data import Column, Table
from flowtool.data.value_formatting import format_at_reference_precision, format_display_cell, truncate_text
from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised.perturbation import MAX_BATCH_CELLS, combine_rows, validate_column_count
from flowtool.evaluation.supervised.prediction_source import PredictionSource, make_prediction_source
from flowtool.evaluation.supervised.result_table import EvaluatedPredictionColumn
from flowtool.language import format_number, tr
from flowtool.model.supervised.model import PredictionColumn
from flowtool.utils.parallel import ProgressCallback, ignore_progress

_MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS = 4, 128
_MAX_LISTED_COLUMNS = 8


class Contribution(NamedTuple):
    column_name: str
    value_text: str
    effect: float


@dataclass(frozen=True)
class PredictionExplanation:
    model_name: str
    label: str | None
    """The predicted class, whose probability is explained. None for a numeric class."""
    prediction: float
    average: float
    """The mean prediction for a sample of the rows. Adding all effects to it gives `prediction`."""
    contributions: tuple[Contribution, ...]
    """In descending order of absolute effect."""

    def _format_value(self, value: float) -> str:
        if self.label is not None:
            return format_number(value, ".1%")
        return format_at_reference_precision(value, max(abs(self.prediction), abs(self.average)))

    def __str__(self) -> str:
        prediction, average = map(self._format_value, (self.prediction, self.average))
        headline = tr("{value}, against {average} on average", value=prediction, average=average)
        headline = headline if self.label is None else f"{truncate_text(self.label)}: {headline}"
        listed = [contribution for contribution in self.contributions[:_MAX_LISTED_COLUMNS] if contribution.effect]
        terms = [(f"{truncate_text(name)} = {value}", effect) for name, value, effect in listed]
        if remainder := sum(contribution.effect for contribution in self.contributions[_MAX_LISTED_COLUMNS:]):
            terms.append((tr("the other columns"), remainder))
        lines = [f"{'+' if effect > 0 else '−'}{self._format_value(abs(effect))}  {text}" for text, effect in terms]
        return "\n".join([self.model_name, headline, *lines]).strip()


def find_prediction_columns(table: Table) -> list[Column]:
    """Return the columns whose rows `explain_prediction` can explain."""
    return [column for column in table.schema if isinstance(column, PredictionColumn | EvaluatedPredictionColumn)]


def explain_prediction(
    table: Table, row: int, column_name: str | None = None, progress_callback: ProgressCallback = ignore_progress
) -> PredictionExplanation:
    """Explain the value at index `row` of the prediction column `column_name`, by default the table's last."""
    columns = find_prediction_columns(table) if column_name is None else [table.schema[column_name]]
    column, source, fold_index, model_name = columns[-1] if columns else None, None, 0, ""
    if isinstance(column, PredictionColumn):
        source = make_prediction_source(column.model, table, column.model.class_column.labels)
    elif isinstance(column, EvaluatedPredictionColumn) and (source := column.scores.source):
        row = int(np.flatnonzero(source.rows.row_ids == table.row_ids[row])[0])
        fold_index = next(index for index, rows in enumerate(column.scores.test_rows) if row in rows)
        model_name = column.scores.name
    if column is None or source is None:
        raise FlowtoolError(tr("The table does not have the model and the columns that this prediction came from."))
    return _compute_shapley_values(source, fold_index, row, column.labels, model_name, progress_callback)


def _compute_shapley_values(
    source: PredictionSource,
    fold_index: int,
    row: int,
    labels: Sequence[str],
    model_name: str,
    progress_callback: ProgressCallback,
) -> PredictionExplanation:
    """Turn each background row into `row` column by column, in a random order and its reverse. Average the steps."""
    table, (predict, names) = source.rows, source.get_predictor(fold_index, progress_callback)
    validate_column_count(names)
    step_count, rng = len(names) + 1, np.random.default_rng(0)
    capacity = MAX_BATCH_CELLS // (2 * step_count * (len(table.schema) + len(labels)))
    sample_size = min(max(capacity, _MIN_BACKGROUND_ROWS), _MAX_BACKGROUND_ROWS, len(table))
    background_rows = np.tile(rng.choice(len(table), sample_size, replace=False), 2)
    ranks = rng.permuted(np.tile(np.arange(len(names)), (sample_size, 1)), axis=1)
    ranks = np.vstack([ranks, len(names) - 1 - ranks])
    rows_by_column = {
        name: np.where(ranks[:, [index]] < np.arange(step_count), row, background_rows[:, None]).ravel()
        for index, name in enumerate(names)
    }
    predictions = predict(combine_rows(table, np.full(len(ranks) * step_count, row), rows_by_column), progress_callback)
    class_code = int(predictions[-1].argmax())
    values = predictions[:, class_code].reshape(len(ranks), step_count)
    effects = np.take_along_axis(np.diff(values), ranks, axis=1).mean(axis=0)
    contributions = [
        Contribution(name, format_display_cell(table.schema[name], table.cells(name), row), effect)
        for name, effect in zip(names, effects.tolist(), strict=True)
    ]
    return PredictionExplanation(
        model_name,
        labels[class_code] if labels else None,
        float(values[-1, -1]),
        float(values[:, 0].mean()),
        tuple(sorted(contributions, key=lambda contribution: -abs(contribution.effect))),
    )
