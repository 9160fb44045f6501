"""The scores of predictions against actual values, by Weka's definitions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

lazy import numpy as np

from flowtool.data import normalize_nfc
from flowtool.utils.parallel import get_cancellation_callback
from flowtool.utils.typing import FloatArray, IndexArray, Mask


def divide_or_nan(numerator: float, denominator: float) -> float:
    return float(numerator) / float(denominator) if denominator else math.nan


class BinaryCounts(NamedTuple):
    """The row weights of the four outcomes for one class against the others. An undefined ratio is NaN."""

    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float

    @property
    def recall(self) -> float:
        return divide_or_nan(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def precision(self) -> float:
        return divide_or_nan(self.true_positives, self.true_positives + self.false_positives)

    @property
    def false_positive_rate(self) -> float:
        return divide_or_nan(self.false_positives, self.false_positives + self.true_negatives)

    @property
    def f_measure(self) -> float:
        return divide_or_nan(2 * self.precision * self.recall, self.precision + self.recall)

    @property
    def matthews_correlation(self) -> float:
        tp, fp, fn, tn = self
        return divide_or_nan(tp * tn - fp * fn, math.sqrt(max(0, (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))))


class ThresholdCurve(NamedTuple):
    """The weights predicted positive at each distinct probability, in descending order after an infinite one."""

    thresholds: FloatArray
    true_positives: FloatArray
    false_positives: FloatArray

    @classmethod
    def from_probabilities(cls, probabilities: FloatArray, is_positive: Mask, weights: FloatArray) -> ThresholdCurve:
        thresholds, ranks = np.unique(-probabilities, return_inverse=True)
        cumulative_weights = (
            np.append(0.0, np.bincount(ranks, weights * mask, len(thresholds)).cumsum())
            for mask in (is_positive, ~is_positive)
        )
        return cls(np.append(np.inf, -thresholds), *cumulative_weights)

    @property
    def roc_area(self) -> float:
        area = np.trapezoid(self.true_positives, self.false_positives)
        return divide_or_nan(float(area), self.true_positives[-1] * self.false_positives[-1])

    @property
    def precisions(self) -> FloatArray:
        """The precision at each threshold, or NaN where no weight is predicted positive."""
        with np.errstate(invalid="ignore"):
            return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def average_precision(self) -> float:
        return divide_or_nan(np.nansum(self.precisions[1:] * np.diff(self.true_positives)), self.true_positives[-1])

    def get_counts(self, threshold: float) -> BinaryCounts:
        """Return the outcomes when a row is predicted positive if its probability is at least `threshold`."""
        index = np.searchsorted(self.thresholds[::-1], threshold) + 1
        tp, fp = float(self.true_positives[-index]), float(self.false_positives[-index])
        return BinaryCounts(tp, fp, float(self.true_positives[-1]) - tp, float(self.false_positives[-1]) - fp)


def align_probabilities(predictions: FloatArray, model_labels: Sequence[str], labels: Sequence[str]) -> FloatArray:
    """Reorder the columns of `predictions` from `model_labels` to `labels`, with zeros for a label the model lacks."""
    if tuple(model_labels) == tuple(labels):
        return predictions
    codes = {normalize_nfc(label): code for code, label in enumerate(model_labels)}
    padded = np.column_stack([predictions, np.zeros(len(predictions))])
    return padded[:, [codes.get(normalize_nfc(label), -1) for label in labels]]


def fit_baseline(targets: FloatArray, weights: FloatArray, class_count: int) -> FloatArray:
    """Return ZeroR's prediction: the smoothed class proportions, or the mean. A NaN target is skipped."""
    is_labeled = ~np.isnan(targets)
    targets, weights = targets[is_labeled], weights[is_labeled]
    if not class_count:
        return np.array([np.average(targets, weights=weights) if weights.any() else 0.0])
    counts = np.bincount(targets.astype(np.intp), weights, class_count) + 1.0
    return np.asarray(counts / counts.sum())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictionMetrics:
    """Scores that are computed on first use. One that does not apply to the type of class, or is undefined, is None.

    Inside a node, each pass over the rows first checks for cancellation.
    """

    class_count: int
    """0 for a numeric class."""
    targets: FloatArray
    """Each row's class code or number. A row with NaN is not scored."""
    weights: FloatArray
    predictions: FloatArray
    """A row of class probabilities, or of one number, for each row."""

    def take_rows(self, rows: IndexArray) -> PredictionMetrics:
        return PredictionMetrics(
            class_count=self.class_count,
            targets=self.targets[rows],
            weights=self.weights[rows],
            predictions=self.predictions[rows],
        )

    @cached_property
    def labeled(self) -> PredictionMetrics:
        """The rows that have a target."""
        is_labeled = ~np.isnan(self.targets)
        # A copy, because a reference to `self` would be a cycle that delays the release of the arrays.
        return replace(self) if is_labeled.all() else self.take_rows(np.flatnonzero(is_labeled))

    @cached_property
    def total_weight(self) -> float:
        return float(self.labeled.weights.sum())

    @cached_property
    def confusion_matrix(self) -> FloatArray:
        get_cancellation_callback()()
        rows, size = self.labeled, self.class_count
        cells = rows.targets.astype(np.intp) * size + rows.predictions.argmax(axis=1)
        return np.bincount(cells, rows.weights, size * size).astype(np.float64).reshape(size, size)

    @property
    def confusion(self) -> list[list[float]] | None:
        """The row weights by actual class, then by predicted class."""
        if not self.class_count:
            return None
        return [[int(cell) if cell.is_integer() else cell for cell in row] for row in self.confusion_matrix.tolist()]

    @property
    def accuracy(self) -> float | None:
        return (
            _to_optional(divide_or_nan(self.confusion_matrix.trace(), self.total_weight)) if self.class_count else None
        )

    @property
    def kappa(self) -> float | None:
        if (accuracy := self.accuracy) is None:
            return None
        fractions = self.confusion_matrix / self.total_weight
        chance = float(fractions.sum(axis=0) @ fractions.sum(axis=1))
        return (accuracy - chance) / (1 - chance) if chance < 1 - 1e-12 else 1.0

    def get_class_counts(self, class_code: int) -> BinaryCounts:
        matrix = self.confusion_matrix
        hits, predicted, actual = matrix[class_code, class_code], matrix[:, class_code].sum(), matrix[class_code].sum()
        counts = hits, predicted - hits, actual - hits, self.total_weight - predicted - actual + hits
        return BinaryCounts(*map(float, counts))

    @cached_property
    def _curves(self) -> dict[int, ThresholdCurve]:
        return {}

    def get_curve(self, class_code: int) -> ThresholdCurve:
        """Return the curve of one class against all other rows. As in Weka, those include rows without a target."""
        if class_code not in self._curves:
            get_cancellation_callback()()
            self._curves[class_code] = ThresholdCurve.from_probabilities(
                self.predictions[:, class_code], self.targets == class_code, self.weights
            )
        return self._curves[class_code]

    @property
    def auc(self) -> list[float | None] | None:
        """Weka's area under the ROC curve of each class. `labeled.auc` omits the rows without a target."""
        return [_to_optional(self.get_curve(code).roc_area) for code in range(self.class_count)] or None

    @cached_property
    def mean_auc(self) -> float | None:
        """The mean AUC of the classes, weighted by their frequency, on the rows that have a target."""
        if not self.class_count:
            return None
        class_weights = self.confusion_matrix.sum(axis=1)
        codes = np.flatnonzero(class_weights)
        areas = [self.labeled.get_curve(code).roc_area for code in codes.tolist()]
        return _to_optional(divide_or_nan(class_weights[codes] @ np.array(areas), self.total_weight))

    def _compute_mean_error(self, power: int) -> float:
        get_cancellation_callback()()
        rows = self.labeled
        actual = rows.targets[:, None] == np.arange(self.class_count) if self.class_count else rows.targets[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            errors = (np.abs(rows.predictions - actual) ** power).mean(axis=1)
            return divide_or_nan((errors * rows.weights).sum(), self.total_weight)

    @cached_property
    def mae(self) -> float | None:
        return _to_optional(self._compute_mean_error(1))

    @cached_property
    def rmse(self) -> float | None:
        return _to_optional(math.sqrt(self._compute_mean_error(2)))

    @cached_property
    def correlation(self) -> float | None:
        """Pearson's correlation of predicted and actual numbers, or 0 if either is constant."""
        if self.class_count or not self.total_weight:
            return None
        rows = self.labeled
        pair = rows.targets, rows.predictions[:, 0]
        if not all(np.ptp(values) for values in pair):
            return 0.0
        x, y = (values - np.average(values, weights=rows.weights) for values in pair)
        x, y = x / np.abs(x).max(), y / np.abs(y).max()  # the squares of large amounts could overflow
        norm = math.sqrt((rows.weights * x * x).sum() * (rows.weights * y * y).sum())
        return _to_optional((rows.weights * x * y).sum() / norm) if norm else 0.0


def _to_optional(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
