"""Minimize the ridge-penalized log loss of a multinomial logistic model."""

import math
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
lazy import scipy.optimize

from flowtool.jit.decorators import compile_fastmath_kernel
from flowtool.learn.linear.design import DesignMatrix
from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MAX_NEWTON_SLOT_COUNT = 1000
_MAX_NEWTON_OUTPUT_COUNT = 10
_MAX_NEWTON_ITERATIONS = 200
_MAX_LBFGS_ITERATIONS = 2000
_MAX_STEP_HALVINGS = 40
_RELATIVE_TOLERANCE = 1e-10
_RELATIVE_DAMPING = 1e-11
_WARM_START_ROW_COUNT = 6000


@dataclass(frozen=True, eq=False)
class SoftmaxProblem:
    """Coefficients have the shape (`output_count`, `free_slots`). The reference class has the score 0."""

    matrix: DesignMatrix
    outputs: IndexArray
    """Each row's class, as an output index. The reference class is `output_count`."""
    weights: FloatArray
    output_count: int
    free_slots: IndexArray
    """The slots whose coefficients are not fixed at 0."""
    penalties: FloatArray
    """The factor of each free slot's squared coefficients in the loss."""

    def evaluate(
        self, coefficients: FloatArray, progress_callback: ProgressCallback
    ) -> tuple[float, FloatArray, FloatArray]:
        """Return the loss, its gradient, and the probabilities of shape (outputs, rows)."""
        matrix = self.matrix
        slot_coefficients = np.zeros((self.output_count, matrix.slot_count))
        slot_coefficients[:, self.free_slots] = coefficients
        probabilities = np.empty((len(self.weights), self.output_count))

        def evaluate_chunk(rows: slice) -> FloatArray:
            gradient = np.zeros_like(slot_coefficients)
            arrays = matrix.slots[rows], matrix.values[rows], self.outputs[rows], self.weights[rows]
            loss = _add_loss_gradient(*arrays, slot_coefficients, probabilities[rows], gradient)
            return np.append(loss, gradient)

        sums = matrix.sum_chunks(evaluate_chunk, 2 * matrix.slots.shape[1] * self.output_count, progress_callback)
        gradient = sums[1:].reshape(slot_coefficients.shape)[:, self.free_slots] + 2 * self.penalties * coefficients
        return float(sums[0] + (self.penalties * coefficients**2).sum()), gradient, probabilities.T

    def compute_hessian(self, probabilities: FloatArray, progress_callback: ProgressCallback) -> FloatArray:
        size = len(self.free_slots)
        hessian = np.empty((self.output_count, size, self.output_count, size))
        for first, second in combinations_with_replacement(range(self.output_count), 2):
            row_weights = self.weights * probabilities[first] * ((first == second) - probabilities[second])
            gram = self.matrix.compute_gram_matrix(row_weights, progress_callback)
            hessian[first, :, second] = hessian[second, :, first] = gram[np.ix_(self.free_slots, self.free_slots)]
        penalty_diagonal = np.tile(2 * self.penalties, self.output_count)
        return hessian.reshape(len(penalty_diagonal), -1) + np.diag(penalty_diagonal)


def minimize_log_loss(problem: SoftmaxProblem, progress_callback: ProgressCallback) -> FloatArray:
    """Return the optimal coefficients, by Newton's method unless the Hessian is too large."""
    coefficients = np.zeros((problem.output_count, len(problem.free_slots)))
    if not problem.output_count:
        return coefficients
    is_small = coefficients.size <= _MAX_NEWTON_SLOT_COUNT and problem.matrix.slot_count <= 2 * _MAX_NEWTON_SLOT_COUNT
    if not is_small or problem.output_count > _MAX_NEWTON_OUTPUT_COUNT:
        return _minimize_by_lbfgs(problem, coefficients, progress_callback)
    if len(problem.weights) > 4 * _WARM_START_ROW_COUNT:
        rows = np.sort(np.random.default_rng(0).choice(len(problem.weights), _WARM_START_ROW_COUNT, replace=False))
        sample = replace(
            problem,
            matrix=problem.matrix.take_rows(rows),
            outputs=problem.outputs[rows],
            weights=problem.weights[rows] / problem.weights.mean(),
            # The extra penalty keeps the coefficients finite for a class or label that the sample lacks.
            penalties=np.full(len(problem.free_slots), 0.1),
        )
        coefficients = _minimize_by_newton(sample, coefficients, 1e-3, progress_callback)
    return _minimize_by_newton(problem, coefficients, _RELATIVE_TOLERANCE, progress_callback)


def _minimize_by_newton(
    problem: SoftmaxProblem, coefficients: FloatArray, tolerance: float, progress_callback: ProgressCallback
) -> FloatArray:
    loss, gradient, probabilities = problem.evaluate(coefficients, progress_callback)
    hessian, previous_decrement = np.empty(0), 0.0

    def compute_step() -> tuple[FloatArray, float]:
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(gradient.shape)
        return step, float((step * gradient).sum())

    for _ in range(_MAX_NEWTON_ITERATIONS):
        # Near the optimum the Hessian hardly changes, so it is reused while the steps shrink quickly.
        step, decrement = compute_step() if hessian.size else (gradient, math.inf)
        if not decrement < 0.01 * min(previous_decrement, 0.01 * loss):
            hessian = problem.compute_hessian(probabilities, progress_callback)
            # The indicators of a column sum to the intercept, so without damping the matrix is singular.
            hessian += np.diag(_RELATIVE_DAMPING * hessian.diagonal() + 1e-30)
            step, decrement = compute_step()
        if decrement < tolerance * (loss + 1e-3):
            return coefficients - step
        for halving_count in range(_MAX_STEP_HALVINGS):
            candidate = coefficients - step / 2**halving_count
            candidate_loss, candidate_gradient, probabilities = problem.evaluate(candidate, progress_callback)
            if candidate_loss < loss:
                break
        else:
            break
        coefficients, loss, gradient, previous_decrement = candidate, candidate_loss, candidate_gradient, decrement
    return coefficients


def _minimize_by_lbfgs(problem: SoftmaxProblem, start: FloatArray, progress_callback: ProgressCallback) -> FloatArray:
    matrix = problem.matrix

    def sum_squares(rows: slice) -> FloatArray:
        squares = matrix.values[rows] ** 2 * problem.weights[rows, None]
        return np.bincount(matrix.slots[rows].ravel(), squares.ravel(), matrix.slot_count).astype(float)

    # Scaling by the Hessian's diagonal lets rare labels converge as quickly as frequent ones.
    square_sums = matrix.sum_chunks(sum_squares, 10 * matrix.slots.shape[1], progress_callback)[problem.free_slots]
    scales = (square_sums / (2 * problem.output_count + 2) + 2 * problem.penalties + 1e-30) ** -0.5

    def evaluate_scaled(parameters: FloatArray) -> tuple[float, FloatArray]:
        loss, gradient, _ = problem.evaluate(parameters.reshape(start.shape) * scales, progress_callback)
        return loss, (gradient * scales).ravel()

    options = {"maxiter": _MAX_LBFGS_ITERATIONS, "ftol": _RELATIVE_TOLERANCE, "maxcor": 20}
    minimize = run_in_thread_with_cancellation(lambda: scipy.optimize.minimize, progress_callback)  # a slow import
    result = minimize(evaluate_scaled, start.ravel(), jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    return np.asarray(result.x.reshape(start.shape) * scales)


@compile_fastmath_kernel
def _add_loss_gradient(
    slots: LabelArray,
    values: FloatArray,
    outputs: IndexArray,
    weights: FloatArray,
    coefficients: FloatArray,
    probabilities: FloatArray,
    gradient: FloatArray,
) -> float:
    """Fill `probabilities`, add to `gradient`, and return the loss."""
    output_count, loss = len(coefficients), 0.0
    for row in range(len(slots)):
        largest, actual_score = 0.0, 0.0
        for output in range(output_count):
            score = 0.0
            for entry in range(slots.shape[1]):
                score += coefficients[output, np.uint32(slots[row, entry])] * values[row, entry]
            probabilities[row, output], largest = score, max(largest, score)
            actual_score = score if output == outputs[row] else actual_score
        total = math.exp(-largest)
        for output in range(output_count):
            probabilities[row, output] = math.exp(probabilities[row, output] - largest)
            total += probabilities[row, output]
        loss += weights[row] * (math.log(total) + (largest - actual_score))
        for output in range(output_count):
            probabilities[row, output] /= total
            residual = weights[row] * (probabilities[row, output] - (output == outputs[row]))
            for entry in range(slots.shape[1]):
                gradient[output, np.uint32(slots[row, entry])] += residual * values[row, entry]
    return loss
