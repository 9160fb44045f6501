"""A multilayer perceptron, trained by scikit-learn in short increments so that it can be stopped."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
lazy import sklearn.neural_network

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.learn.dense_encoding import DenseInput, encode_dense
from flowtool.learn.probabilities import compute_softmax
from flowtool.learn.training_set import TrainingSet
from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation, split_range
from flowtool.utils.typing import FloatArray

type Activation = Literal["relu", "logistic"]

_MIN_VALIDATION_ROW_COUNT = 60
_MAX_VALIDATION_ROW_COUNT = 10_000
_MAX_CACHED_VALUE_COUNT = 30_000_000
_INCREMENT_OPERATION_COUNT = 40_000_000
_MAX_INCREMENT_BATCH_COUNT = 50
_WEIGHT_PENALTY = 2.0
"""The precision of the Gaussian prior on each weight, with Adam."""
_MIN_RELATIVE_IMPROVEMENT = 1e-3
_MAX_STALLED_INCREMENT_COUNT = 20


@dataclass(frozen=True)
class NetworkSettings:
    hidden_sizes: tuple[int, ...]
    activation: Activation
    solver: Literal["adam", "sgd"]
    learning_rate: float
    momentum: float
    max_epochs: int
    validation_fraction: float
    seed: int


def compute_outputs(matrix: FloatArray, layers: Sequence[FloatArray], activation: Activation) -> FloatArray:
    """Return the last layer's sums. A layer has the shape (1 + inputs, units), with the biases in its first row."""
    for layer in layers[:-1]:
        sums = matrix @ layer[1:] + layer[0]
        matrix = np.maximum(sums, 0) if activation == "relu" else 0.5 + 0.5 * np.tanh(sums / 2)
    return np.asarray(matrix @ layers[-1][1:] + layers[-1][0])


def fit_network(
    training_set: TrainingSet,
    inputs: Sequence[DenseInput],
    settings: NetworkSettings,
    progress_callback: ProgressCallback,
) -> list[FloatArray]:
    """Return the layers, whose outputs are class scores or the target, which should be standardized.

    Training ends when the loss stalls: that of the validation rows, or with Adam that of the training rows.
    """
    features, class_count, weights = training_set.features, training_set.class_count, training_set.weights
    if class_count == 1:
        return [np.zeros((len(inputs) + 1, 1))]
    rng = np.random.default_rng(settings.seed)
    rows = rng.permutation(np.flatnonzero(weights))
    validation_count = min(_MAX_VALIDATION_ROW_COUNT, int(settings.validation_fraction * len(rows)))
    validation_rows, rows = np.split(rows, [validation_count if validation_count >= _MIN_VALIDATION_ROW_COUNT else 0])
    is_adam, is_weighted = settings.solver == "adam", bool((weights != 1).any())
    batch_size = min(len(rows), int(np.clip(len(rows) // 20, 32 if is_adam else 16, 256)))
    learning_rate = settings.learning_rate
    if not is_adam and not class_count:  # a linear output unit diverges above this rate
        learning_rate = min(learning_rate, 4 / (4 + (settings.hidden_sizes or (4 * len(inputs),))[-1]))
    # The first use imports scikit-learn, which takes a second.
    library = run_in_thread_with_cancellation(lambda: sklearn.neural_network, progress_callback)
    estimator = (library.MLPClassifier if class_count else library.MLPRegressor)(
        hidden_layer_sizes=settings.hidden_sizes,
        activation=settings.activation,
        solver=settings.solver,
        alpha=_WEIGHT_PENALTY * batch_size / len(rows) if is_adam else 0,
        batch_size=batch_size,
        learning_rate_init=learning_rate,
        momentum=settings.momentum,
        nesterovs_momentum=False,
        shuffle=False,
        random_state=settings.seed,
    )

    def get_layers() -> list[FloatArray]:
        layers = [np.vstack(pair) for pair in zip(estimator.intercepts_, estimator.coefs_, strict=True)]
        if class_count == 2:  # scikit-learn has a single output for two classes
            layers[-1] = layers[-1] * [-0.5, 0.5]
        return layers

    @lru_cache(maxsize=None if len(validation_rows) * len(inputs) <= _MAX_CACHED_VALUE_COUNT else 0)
    def encode_validation_rows(chunk: slice) -> FloatArray:
        return encode_dense(features, inputs, validation_rows[chunk])

    def compute_loss(layers: Sequence[FloatArray], chunk: slice) -> float:
        progress_callback()
        outputs = compute_outputs(encode_validation_rows(chunk), layers, settings.activation)
        loss_rows = validation_rows[chunk]
        targets = training_set.targets[loss_rows]
        if not class_count:
            return float(weights[loss_rows] @ (outputs[:, 0] - targets) ** 2)
        probabilities = compute_softmax(outputs.T)[np.arange(len(targets)), targets.astype(np.intp)]
        return float(weights[loss_rows] @ -np.log(probabilities + 1e-15))

    sizes = np.array([len(inputs), *settings.hidden_sizes, max(1, class_count)])
    batch_count = _INCREMENT_OPERATION_COUNT // (batch_size * int(sizes[:-1] @ sizes[1:] + 20 * len(inputs)))
    increment_size = batch_size * int(np.clip(batch_count, 1, _MAX_INCREMENT_BATCH_COUNT))
    increment_count = -(-settings.max_epochs * len(rows) // increment_size)
    queue, best_layers, best_loss, stalled_count = rows[:0], None, np.inf, 0
    for increment in range(increment_count):
        progress_callback(increment / increment_count, tr("Training"))
        while len(queue) < increment_size:
            queue = np.concatenate([queue, rng.permutation(rows)])
        batch_rows, queue = np.split(queue, [increment_size])
        matrix, targets = encode_dense(features, inputs, batch_rows), training_set.targets[batch_rows]
        options = {"classes": np.arange(class_count, dtype=float)} if class_count and not increment else {}
        options |= {"sample_weight": weights[batch_rows]} if is_weighted else {}
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                estimator.partial_fit(matrix, targets, **options)
        except ValueError as error:
            raise FlowtoolError(tr("The training diverged. Lower the learning rate.")) from error
        if len(validation_rows):
            layers, chunks = get_layers(), split_range(len(validation_rows), increment_size)
            loss = sum(compute_loss(layers, chunk) for chunk in chunks)
            best_layers = layers if loss < best_loss else best_layers
        elif is_adam:
            loss = estimator.loss_
        else:
            continue
        stalled_count = 0 if loss < best_loss * (1 - _MIN_RELATIVE_IMPROVEMENT) else stalled_count + 1
        best_loss = min(best_loss, loss)
        if stalled_count == _MAX_STALLED_INCREMENT_COUNT:
            break
    return best_layers or get_layers()
