"""The result of evaluating several models on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

lazy import numpy as np

from flowtool.data import Column, Table
from flowtool.evaluation.supervised.metrics import PredictionMetrics
from flowtool.evaluation.supervised.prediction_source import PredictionSource
from flowtool.language import mark_translatable
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import IndexArray
lazy from flowtool.data.redaction import mask_labels, select_rare_labels
lazy from flowtool.evaluation.supervised.importance import ColumnImportance, compute_permutation_importances


class Metric(NamedTuple):
    attribute: str
    """The name of a property of `PredictionMetrics`."""
    title: str
    is_higher_better: bool = True


CLASSIFICATION_METRICS = (
    Metric("mean_auc", mark_translatable("AUC")),
    Metric("accuracy", mark_translatable("Accuracy")),
    Metric("kappa", mark_translatable("Kappa")),
)
REGRESSION_METRICS = (
    Metric("rmse", mark_translatable("RMSE"), is_higher_better=False),
    Metric("mae", mark_translatable("MAE"), is_higher_better=False),
    Metric("correlation", mark_translatable("Correlation")),
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelScores(PredictionMetrics):
    """The predictions of one model, and their scores pooled over all folds."""

    name: str
    key: str = ""
    """A unique identifier, independent of the language, that ends the names of the model's result columns."""
    test_rows: tuple[IndexArray, ...]
    """The row indices of each fold. A test set is a single fold."""
    source: PredictionSource | None = None

    def __repr__(self) -> str:
        return f"<ModelScores {self.name}>"  # not translated

    @cached_property
    def folds(self) -> list[PredictionMetrics]:
        return [self.take_rows(rows) for rows in self.test_rows]

    def get_fold_values(self, metric: Metric) -> list[float]:
        """Return `metric` for each fold in which it is defined."""
        return [value for fold in self.folds if (value := getattr(fold, metric.attribute)) is not None]

    def compute_fold_deviation(self, metric: Metric) -> float | None:
        values = self.get_fold_values(metric) if len(self.test_rows) > 1 else []
        return float(np.std(values, ddof=1)) if len(values) > 1 else None

    @cached_property
    def _importances(self) -> list[list[ColumnImportance]]:
        return []

    def get_importances(self, progress_callback: ProgressCallback = ignore_progress) -> list[ColumnImportance]:
        """Return the permutation importances in descending order. They are computed on first use."""
        if not self._importances:
            self._importances.append(
                compute_permutation_importances(self, self.test_rows, self.source, progress_callback)
            )
        return self._importances[0]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SupervisedEvaluation:
    class_column: Column
    models: tuple[ModelScores, ...]
    baseline: ModelScores
    """ZeroR, which predicts the class proportions or the mean of the training rows."""
    table: Table
    """The evaluated rows, with each model's prediction columns."""
    outcome_names: tuple[str, ...]
    """For each model, the column of `table` that holds the actual and predicted class, or else the residual."""
    is_stratified: bool = False
    is_prequential: bool = False
    """True if each row was predicted from the rows before it."""

    def mask_rare_classes(self) -> Self:
        """Return a copy for display, with a placeholder for each class that few of the evaluated rows have."""
        labels, targets = self.class_column.labels, self.baseline.targets
        if not labels:
            return self
        row_counts = np.bincount(targets[~np.isnan(targets)].astype(np.intp), minlength=len(labels))
        masked_labels = mask_labels(labels, select_rare_labels(labels, row_counts.tolist()))
        return replace(self, class_column=replace(self.class_column, labels=masked_labels))

    @property
    def fold_count(self) -> int:
        """1 for a test set."""
        return len(self.baseline.test_rows)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The metrics of the comparison table. The first ranks the models."""
        return CLASSIFICATION_METRICS if self.class_column.labels else REGRESSION_METRICS

    @property
    def best_index(self) -> int:
        """The index in `models` of the highest AUC or the lowest RMSE. Later metrics break ties."""

        def get_sort_key(index: int) -> list[float]:
            values = ((getattr(self.models[index], m.attribute), m.is_higher_better) for m in self.metrics)
            return [-math.inf if value is None else value if is_higher else -value for value, is_higher in values]

        return max(range(len(self.models)), key=get_sort_key)

    @property
    def minority_class_code(self) -> int:
        """The least frequent class that occurs, which is the default positive class. The last wins a tie."""
        weights = self.baseline.confusion_matrix.sum(axis=1)
        return min(reversed(np.flatnonzero(weights).tolist()), key=weights.__getitem__)


def list_named_models(
    evaluations: Sequence[SupervisedEvaluation],
) -> list[tuple[str, ModelScores, SupervisedEvaluation]]:
    """Return the models of all `evaluations`. A name that several have gets the number of its evaluation."""
    names = [scores.name for evaluation in evaluations for scores in evaluation.models]
    return [
        (f"{scores.name} #{number}" if names.count(scores.name) > 1 else scores.name, scores, evaluation)
        for number, evaluation in enumerate(evaluations, 1)
        for scores in evaluation.models
    ]
