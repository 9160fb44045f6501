"""Support vector machines on scikit-learn's LIBSVM and LIBLINEAR, with one machine for each pair of classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.learn.dense_encoding import DenseInput, encode_dense
from flowtool.learn.probabilities import compute_softmax
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation, split_range
from flowtool.utils.typing import FloatArray, IndexArray
from flowtool.utils.worker_process import WorkerExited, acquire_worker
lazy from flowtool.learn import svm_worker
lazy from flowtool.learn.linear.logistic import fit_logistic_regression

_WORKER_SCRIPT = Path(__file__).with_name("svm_worker.py")
_MAX_IN_PROCESS_WORK = 200_000_000
"""In rows² × inputs × cost. A smaller fit ends sooner than a worker process starts, so Stop need not kill it."""
_MAX_SOLVER_ITERATIONS = 3_000_000
_MAX_EXACT_LINEAR_ROW_COUNT = 5000
_MIN_CALIBRATION_CLASS_SIZE = 15
_MAX_CROSS_VALIDATED_ROW_COUNT = 3000
_CALIBRATION_FOLD_COUNT = 3
_DEFAULT_SLOPE = 2.0
_ABSENT_CLASS_LOG_ODDS = 30.0
_ENCODING_CHUNK_SIZE = 10_000


@dataclass(frozen=True)
class KernelFunction:
    """The kernel: x·y, (`gamma`·x·y + `offset`)^`degree`, exp(−`gamma`·|x − y|²) or tanh(`gamma`·x·y + `offset`)."""

    name: Annotated[Literal["linear", "poly", "rbf", "sigmoid"], Field(alias="name")]
    gamma: Annotated[float, Field(alias="gamma", ge=0, allow_inf_nan=False)]
    degree: Annotated[int, Field(alias="degree", ge=1, le=10)]
    offset: Annotated[float, Field(alias="offset", allow_inf_nan=False)]

    def evaluate(self, matrix: FloatArray, vectors: FloatArray) -> FloatArray:
        if self.name == "rbf" and len(vectors):  # far from the origin, the expanded square would cancel
            matrix, vectors = matrix - vectors[0], vectors - vectors[0]
        products: FloatArray = matrix @ vectors.T
        if self.name == "linear":
            return products
        if self.name == "rbf":
            products *= 2
            products -= np.einsum("ij,ij->i", matrix, matrix)[:, None]
            products -= np.einsum("ij,ij->i", vectors, vectors)
            return np.exp(self.gamma * np.minimum(products, 0, out=products))
        products = self.gamma * products + self.offset
        return np.tanh(products) if self.name == "sigmoid" else products**self.degree


class Machines(NamedTuple):
    """The decision values of a matrix are `kernel.evaluate(matrix, vectors) @ coefficients + intercepts`."""

    vectors: FloatArray
    """The support vectors, or with a linear kernel the weights of each machine."""
    coefficients: FloatArray
    intercepts: FloatArray
    sigmoids: FloatArray
    """Of shape (machines, 2): the slope and intercept that map a decision value to log odds, or to the target."""


@dataclass(frozen=True, eq=False)
class SvmTrainer:
    training_set: TrainingSet
    inputs: Sequence[DenseInput]
    kernel: KernelFunction
    cost: float
    progress_callback: ProgressCallback

    def fit_classifier(self, calibrate: bool) -> Machines:
        """Fit a machine for each pair of classes. A positive decision value favors the later class."""
        class_codes, pairs = self.training_set.targets, list(combinations(range(self.training_set.class_count), 2))
        fits, sigmoids = [], np.tile([_DEFAULT_SLOPE, 0.0], (len(pairs), 1))
        for index, (first, second) in enumerate(pairs):
            self.progress_callback(index / len(pairs), tr("Training"))
            rows = np.flatnonzero((class_codes == first) | (class_codes == second))
            targets = (class_codes[rows] == second).astype(float)
            if len(np.unique(targets)) < 2:
                sigmoids[index, 1] = _ABSENT_CLASS_LOG_ODDS * np.sign((2 * targets - 1).sum())
                fits.append(_Fit(np.empty((0, len(self.inputs))), np.empty(0), 0.0))
                continue
            matrix, weights = self._encode(rows), self.training_set.weights[rows]
            fits.append(self._fit_machine(matrix, targets, weights))
            if calibrate and min(targets.sum(), (1 - targets).sum()) >= _MIN_CALIBRATION_CLASS_SIZE:
                sigmoids[index] = self._fit_sigmoid(matrix, targets, weights)
        return self._merge_fits(fits, sigmoids)

    def fit_regressor(self, epsilon: float, target_origin: float, target_width: float) -> Machines:
        """Fit the target after scaling it. Errors up to `epsilon` on that scale cost nothing."""
        targets = (self.training_set.targets - target_origin) / target_width
        fit = self._fit_machine(self._encode(np.arange(len(targets))), targets, self.training_set.weights, epsilon)
        return self._merge_fits([fit], np.array([[target_width, target_origin]]))

    def _encode(self, rows: IndexArray) -> FloatArray:
        matrix = np.empty((len(rows), len(self.inputs)))
        for chunk in split_range(len(rows), _ENCODING_CHUNK_SIZE):
            self.progress_callback()
            matrix[chunk] = encode_dense(self.training_set.features, self.inputs, rows[chunk])
        return matrix

    def _fit_machine(
        self, matrix: FloatArray, targets: FloatArray, weights: FloatArray, epsilon: float | None = None
    ) -> _Fit:
        kernel, is_regression = self.kernel, epsilon is not None
        options: dict[str, Any] = {"C": self.cost, **({"epsilon": epsilon} if is_regression else {})}
        if kernel.name == "linear" and len(targets) > _MAX_EXACT_LINEAR_ROW_COUNT:
            # The squared loss has a primal solver whose time is linear in the number of rows.
            loss = "squared_epsilon_insensitive" if is_regression else "squared_hinge"
            class_name = "LinearSVR" if is_regression else "LinearSVC"
            options |= {"loss": loss, "dual": False, "intercept_scaling": 10}
        else:
            class_name = "SVR" if is_regression else "SVC"
            options |= {"kernel": kernel.name, "gamma": kernel.gamma, "degree": kernel.degree}
            options |= {"coef0": kernel.offset, "max_iter": _MAX_SOLVER_ITERATIONS}
        arguments = class_name, options, matrix, targets, weights
        # Large weights and inputs slow the solver's convergence as a large cost does.
        effective_cost = self.cost * weights.mean() * (1 if kernel.name == "rbf" else max(1, matrix.max(initial=0)))
        if len(matrix) * matrix.size * max(1, effective_cost) <= _MAX_IN_PROCESS_WORK:
            fit = run_in_thread_with_cancellation(lambda: svm_worker.fit_estimator(*arguments), self.progress_callback)
        else:
            try:
                with acquire_worker(_WORKER_SCRIPT, self.progress_callback) as call_worker:
                    fit = call_worker(*arguments)
            except WorkerExited:
                raise FlowtoolError(tr("The SVM ended without a result, perhaps for lack of memory.")) from None
        if fit is None:
            raise FlowtoolError(tr("The kernel's values are too large. Scale the numbers."))
        return _Fit(*fit)

    def _fit_sigmoid(self, matrix: FloatArray, targets: FloatArray, weights: FloatArray) -> tuple[float, float]:
        """Fit Platt's sigmoid to held-out decision values. Of a large table, one fold is enough."""
        folds = np.empty(len(targets), np.int64)
        folds[np.lexsort([np.random.default_rng(0).random(len(targets)), targets])] = np.arange(len(targets))
        folds %= _CALIBRATION_FOLD_COUNT
        fold_count = 1 if len(targets) > _MAX_CROSS_VALIDATED_ROW_COUNT else _CALIBRATION_FOLD_COUNT
        values = np.empty(len(targets))
        for fold in range(fold_count):
            fit = self._fit_machine(*(array[folds != fold] for array in (matrix, targets, weights)))
            rows = np.flatnonzero(folds == fold)
            for chunk in split_range(len(rows), 256):
                self.progress_callback()
                values[rows[chunk]] = self.kernel.evaluate(matrix[rows[chunk]], fit.vectors) @ fit.coefficients
            values[rows] += fit.intercept
        held_out = TrainingSet(Features(values[None], np.zeros(1, np.int64)), targets, 2, weights)
        held_out = held_out.take_rows(np.flatnonzero(folds < fold_count))
        terms, (intercept,) = fit_logistic_regression(held_out, 0.1, 0, False, self.progress_callback)
        if terms and terms[0].coefficients[0] > 0:
            return terms[0].coefficients[0], intercept
        first_weight, second_weight = held_out.sum_class_weights()
        return 0.0, float(np.log(second_weight / first_weight))

    def _merge_fits(self, fits: Sequence[_Fit], sigmoids: FloatArray) -> Machines:
        """Store each distinct vector once. There is always a zero vector, so that no array is empty."""
        stacked = np.vstack([np.zeros((1, len(self.inputs))), *(fit.vectors for fit in fits)])
        vectors, indices = run_in_thread_with_cancellation(
            lambda: np.unique(stacked, axis=0, return_inverse=True), self.progress_callback
        )
        coefficients = np.zeros((len(vectors), len(fits)))
        machines = np.repeat(np.arange(len(fits)), np.array([len(fit.vectors) for fit in fits], np.intp))
        np.add.at(coefficients, (indices[1:], machines), np.concatenate([[], *(fit.coefficients for fit in fits)]))
        return Machines(vectors, coefficients, np.array([fit.intercept for fit in fits]), sigmoids)


class _Fit(NamedTuple):
    vectors: FloatArray
    coefficients: FloatArray
    intercept: float


def couple_pairwise_log_odds(log_odds: FloatArray, class_count: int) -> FloatArray:
    """Combine the log odds of each pair, of shape (rows, pairs), into class probabilities (Price et al. 1994)."""
    inverse_probabilities = np.ones((class_count, len(log_odds)))
    for values, (first, second) in zip(log_odds.T.clip(-500, 500), combinations(range(class_count), 2), strict=True):
        inverse_probabilities[first] += np.exp(values)
        inverse_probabilities[second] += np.exp(-values)
    return compute_softmax(-np.log(inverse_probabilities))


def sample_rows_by_class(training_set: TrainingSet, sample_size: int) -> TrainingSet:
    """Return about `sample_size` rows, with more of a rare class, and weights that restore the classes' shares."""
    strata = (
        training_set.targets.astype(np.int64) if training_set.class_count else np.zeros(len(training_set.weights), int)
    )
    counts = np.bincount(strata)
    rates = np.minimum(
        1, np.maximum(sample_size / len(strata), sample_size / (10 * len(counts) * np.maximum(counts, 1)))
    )
    rows = np.flatnonzero(np.random.default_rng(0).random(len(strata)) < rates[strata])
    sample = training_set.take_rows(rows)
    return replace(sample, weights=sample.weights * rates.min() / rates[strata[rows]])
