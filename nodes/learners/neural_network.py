import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import field_validator

from flowtool.engine import Context, Info, param
from flowtool.language import tr
from nodes.learners._base import Learner
lazy from flowtool.learn.column_summaries import summarize_column
lazy from flowtool.learn.dense_encoding import fit_dense_inputs
lazy from flowtool.learn.neural_network import NetworkSettings, fit_network
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model.supervised.predictors import NeuralNetworkPredictor

_LAYERS_PATTERN = re.compile(r"([aiot]|[0-9]{1,3})(,([aiot]|[0-9]{1,3})){0,9}")


class NeuralNetwork(Learner):
    """Predict classes or numbers with a multilayer perceptron, which can learn curves and interactions."""

    info = Info("neural-network", "Neural Network", "Learners", "graph-outline", ("MultilayerPerceptron", "MLP", "ANN"))
    supports_regression = True
    weka_class_names = ("MultilayerPerceptron",)

    hidden_layers: str = param(
        "32", "Hidden layers", "The units in each layer, such as 64,32. As in Weka, a is (inputs + classes) / 2."
    )
    max_epochs: int = param(500, "Most epochs", "An epoch is one pass over the rows.", ge=1, le=1_000_000)
    solver: Literal["adam", "sgd"] = param(
        "adam",
        "Solver",
        "Adam trains ReLU units until the loss stalls. Gradient descent trains sigmoid units, like Weka.",
        options={"adam": "Adam", "sgd": "Gradient descent"},
        advanced=True,
    )
    learning_rate: float = param(0.005, "Learning rate", ge=1e-9, le=10, advanced=True)
    momentum: float = param(0.9, "Momentum", ge=0, le=1, only_if={"solver": "sgd"}, advanced=True)
    validation_percent: int = param(
        10,
        "Validation rows (%)",
        "Held out to stop training before it overfits, if that is at least 60 rows.",
        ge=0,
        le=90,
        advanced=True,
    )
    seed: int = param(1, "Seed", ge=0, le=2**32 - 1, advanced=True)

    @field_validator("hidden_layers")
    @classmethod
    def _validate_hidden_layers(cls, text: str) -> str:
        if not _LAYERS_PATTERN.fullmatch(text.replace(" ", "")):
            raise ValueError(tr("it takes up to ten numbers below 1,000, separated by commas"))
        return text

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        options = cls.parse_weka_options(class_name, tokens, "-L -M -N -V -S -E -H", "-R")
        options.require_default_value("-E", 20)
        return {
            "hidden_layers": options.get_string("-H", "a"),
            "max_epochs": options.get_int("-N", 500),
            "solver": "sgd",
            "learning_rate": options.get_float("-L", 0.3),
            "momentum": options.get_float("-M", 0.2),
            "validation_percent": options.get_int("-V", 0),
            "seed": options.get_int("-S", 0),
        }

    def reproduces_weka(self) -> bool:
        return False

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> NeuralNetworkPredictor:
        inputs = fit_dense_inputs(training_set, "standard", ctx.tick)
        output_count = max(1, training_set.class_count)
        total = len(inputs) + output_count
        named_sizes = {"a": total // 2, "i": len(inputs), "o": output_count, "t": total}
        sizes = (named_sizes.get(text) or int(text) for text in self.hidden_layers.replace(" ", "").split(","))
        settings = NetworkSettings(
            hidden_sizes=tuple(size for size in sizes if size),
            activation="relu" if self.solver == "adam" else "logistic",
            solver=self.solver,
            learning_rate=self.learning_rate,
            momentum=self.momentum,
            max_epochs=self.max_epochs,
            validation_fraction=self.validation_percent / 100,
            seed=self.seed,
        )
        if training_set.class_count:
            layers = fit_network(training_set, inputs, settings, ctx.tick)
        else:
            target = summarize_column(training_set.targets, 0, training_set.weights)
            standardized_targets = (training_set.targets - target.fill_value) / (target.deviation or 1)
            layers = fit_network(replace(training_set, targets=standardized_targets), inputs, settings, ctx.tick)
            layers[-1] *= target.deviation
            layers[-1][0] += target.fill_value
        return NeuralNetworkPredictor(inputs, settings.activation, tuple(layers), bool(training_set.class_count))
