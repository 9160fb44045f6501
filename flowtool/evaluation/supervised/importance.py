"""Permutation importance: how much worse a model predicts its test rows when one input column is shuffled."""

from dataclasses import replace
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised.metrics import PredictionMetrics
from flowtool.evaluation.supervised.perturbation import MAX_BATCH_CELLS, combine_rows, validate_column_count
from flowtool.evaluation.supervised.prediction_source import PredictionSource
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, split_range
from flowtool.utils.typing import FloatArray, IndexArray

_MAX_SAMPLE_ROWS = 2000
_MAX_FOLD_COUNT = 100
_MAX_PERMUTED_ROWS = 120_000
_MAX_REPEAT_COUNT = 5


class ColumnImportance(NamedTuple):
    name: str
    value: float
    """The decrease in AUC, or the increase in RMSE."""
    deviation: float
    """The standard deviation of `value` over the shuffles."""


def compute_permutation_importances(
    metrics: PredictionMetrics,
    test_rows: tuple[IndexArray, ...],
    source: PredictionSource | None,
    progress_callback: ProgressCallback,
) -> list[ColumnImportance]:
    """Return the importance of each input column in descending order. Each row is predicted by its fold's model."""
    if source is None:
        raise FlowtoolError(tr("Importance needs the model. Wire it to this node."))
    rng = np.random.default_rng(0)
    fold_rows = _sample_test_rows(metrics, test_rows, rng)
    predictors = [source.get_predictor(index, progress_callback) for index in range(len(fold_rows))]
    names = list(dict.fromkeys(name for predictor in predictors for name in predictor.input_names))
    validate_column_count(names)
    rows = np.concatenate(fold_rows)
    sample = metrics.take_rows(rows)
    repeat_count = min(max(_MAX_PERMUTED_ROWS // max(1, len(rows) * len(names)), 1), _MAX_REPEAT_COUNT)
    permutations = [rng.permutation(rows) for _ in range(repeat_count)]
    trials = [(name, permutation) for name in names for permutation in permutations]
    boundaries = np.cumsum([0, *map(len, fold_rows)])

    def predict_trials(batch: list[tuple[str, IndexArray]]) -> FloatArray:
        results = []
        for predictor, fold in zip(predictors, starmap(slice, pairwise(boundaries)), strict=True):
            rows_by_column = {
                name: np.concatenate([(permuted if other == name else rows)[fold] for other, permuted in batch])
                for name in dict(batch)
            }
            table = combine_rows(source.rows, np.tile(rows[fold], len(batch)), rows_by_column)
            predictions = predictor.predict(table, progress_callback) if len(table) else sample.predictions[:0]
            results.append(predictions.reshape(len(batch), len(rows[fold]), sample.predictions.shape[1]))
        return np.concatenate(results, axis=1)

    row_size = len(source.rows.schema) + metrics.class_count
    losses = [
        _compute_loss(replace(sample, predictions=predictions))
        for batch in split_range(len(trials), max(1, MAX_BATCH_CELLS // (len(rows) * row_size)))
        for predictions in predict_trials(trials[batch])
    ]
    increases = np.reshape(losses, (len(names), repeat_count)) - _compute_loss(sample)
    importances = map(
        ColumnImportance, names, increases.mean(axis=1).tolist(), increases.std(axis=1).tolist(), strict=True
    )
    return sorted(importances, key=lambda importance: -importance.value)


def _sample_test_rows(
    metrics: PredictionMetrics, test_rows: tuple[IndexArray, ...], rng: np.random.Generator
) -> list[IndexArray]:
    """Return labeled rows of the first folds, as few folds as fill the sample."""
    fold_rows, capacity = [], _MAX_SAMPLE_ROWS
    for rows in test_rows[:_MAX_FOLD_COUNT]:
        rows = rows[~np.isnan(metrics.targets[rows])]
        fold_rows.append(rng.choice(rows, capacity, replace=False) if len(rows) > capacity else rows)
        if not (capacity := capacity - len(fold_rows[-1])):
            break
    return fold_rows


def _compute_loss(metrics: PredictionMetrics) -> float:
    return -(metrics.mean_auc or 0.0) if metrics.class_count else metrics.rmse or 0.0
