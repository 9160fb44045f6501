"""The table of evaluated rows with the predictions of each model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from flowtool import prep
from flowtool.data import Column, ColumnType, ColumnValues, Role, Schema, Table
from flowtool.evaluation.supervised.scores import ModelScores, SupervisedEvaluation
from flowtool.model.supervised.model import PREDICTION_COLUMN, PROBABILITY_PREFIX
from flowtool.utils.typing import IndexArray


@dataclass(frozen=True)
class EvaluatedPredictionColumn(Column):
    """A prediction column that refers to its evaluation, so that a row can be explained by the model of its fold."""

    scores: ModelScores = field(kw_only=True, compare=False, repr=False)

    def __reduce__(self) -> tuple[type[Column], tuple[object, ...]]:
        # A Dask task that refers to a schema must not carry the evaluated rows.
        return Column, (self.name, self.type, self.labels, self.role)


def format_outcome_label(actual: str, predicted: str) -> str:
    return f"{actual} → {predicted}"


def build_evaluation(
    table: Table,
    class_column: Column,
    models: Sequence[ModelScores],
    baseline: ModelScores,
    is_stratified: bool = False,
) -> SupervisedEvaluation:
    """Append the result columns to `table`. An existing column with one of their names gets the prefix `previous_`."""
    results: list[tuple[Column, ColumnValues]] = []
    outcome_indices = []
    if len(baseline.test_rows) > 1:
        fold_numbers = np.empty(len(table))
        for number, rows in enumerate(baseline.test_rows, 1):
            fold_numbers[rows] = number
        results.append((Column("fold", ColumnType.NUMERIC), fold_numbers))
    for scores in models:
        results += _build_model_columns(scores, class_column.labels, f"_{scores.key}" if len(models) > 1 else "")
        outcome_indices.append(len(results) - 1)
    names = prep.make_unique_names([column.name for column, _ in results], [])
    # A user's own column, even the class, may be named "outcome" or "fold", and keeps its name.
    old_names = [name for name in names if table.schema.has_column(name) and table.schema[name].role == Role.IGNORED]
    backup_names = prep.make_unique_names([f"previous_{name}" for name in old_names], table.schema.names)
    table = table.rename_columns(dict(zip(old_names, backup_names, strict=True)))
    names = prep.make_unique_names(names, table.schema.names)
    columns = [replace(column, name=name, role=Role.IGNORED) for (column, _), name in zip(results, names, strict=True)]
    block = table.whole()
    block = block.with_cells({**block.cells, **{name: cells for name, (_, cells) in zip(names, results, strict=True)}})
    return SupervisedEvaluation(
        class_column=class_column,
        models=tuple(models),
        baseline=baseline,
        table=replace(table, schema=Schema([*table.schema, *columns], table.schema.original_columns), blocks=(block,)),
        outcome_names=tuple(names[index] for index in outcome_indices),
        is_stratified=is_stratified,
    )


def _build_model_columns(scores: ModelScores, labels: Sequence[str], suffix: str) -> list[tuple[Column, ColumnValues]]:
    """Return the prediction, the probabilities, and last the outcome or the residual."""
    column_type = ColumnType.NOMINAL if labels else ColumnType.NUMERIC
    prediction_column = EvaluatedPredictionColumn(PREDICTION_COLUMN + suffix, column_type, labels, scores=scores)
    values = np.array(scores.predictions.T, order="C")
    if not labels:
        residual_column = Column(f"residual{suffix}", ColumnType.NUMERIC)
        return [(prediction_column, values[0]), (residual_column, scores.targets - values[0])]
    predicted_codes: IndexArray = scores.predictions.argmax(axis=1)
    is_labeled = ~np.isnan(scores.targets)
    cells = scores.targets[is_labeled].astype(np.intp) * len(labels) + predicted_codes[is_labeled]
    outcome_codes = np.full(len(is_labeled), -1, np.int32)
    cells, outcome_codes[is_labeled] = np.unique(cells, return_inverse=True)
    outcome_labels = [format_outcome_label(labels[cell // len(labels)], labels[cell % len(labels)]) for cell in cells]
    return [
        (prediction_column, predicted_codes.astype(np.int32)),
        *(
            (Column(f"{PROBABILITY_PREFIX}{label}{suffix}", ColumnType.NUMERIC), probabilities)
            for label, probabilities in zip(labels, values, strict=True)
        ),
        (
            Column(f"outcome{suffix}", ColumnType.NOMINAL, tuple(prep.make_unique_names(outcome_labels, []))),
            outcome_codes,
        ),
    ]
