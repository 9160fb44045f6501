"""The predictor of a multilayer perceptron."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from flowtool.data import Column
from flowtool.language import tr
from flowtool.learn.dense_encoding import DenseInput, predict_in_chunks
from flowtool.learn.neural_network import compute_outputs
from flowtool.learn.probabilities import compute_softmax
from flowtool.learn.training_set import Features
from flowtool.model.serialization.array_types import JsonFloatArray
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.model.supervised.text_formatting import format_input_name
from flowtool.utils.formatting import format_compact_number
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_MAX_LISTED_WEIGHT_COUNT = 5000


@dataclass(frozen=True, eq=False)
class NeuralNetworkPredictor(SupervisedPredictor):
    kind: ClassVar[str] = "neural-network"

    inputs: Annotated[tuple[DenseInput, ...], Field(alias="inputs")]
    activation: Annotated[Literal["relu", "logistic"], Field(alias="activation")]
    layers: Annotated[tuple[JsonFloatArray, ...], Field(alias="layers")]
    """Each of shape (1 + inputs, units), with the biases in its first row."""
    is_classifier: Annotated[bool, Field(alias="classifier")]

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        def predict_matrix(matrix: FloatArray) -> FloatArray:
            outputs = compute_outputs(matrix, self.layers, self.activation)
            return compute_softmax(outputs.T) if self.is_classifier else outputs

        operation_count = sum(layer.size for layer in self.layers)
        return predict_in_chunks(predict_matrix, features, self.inputs, operation_count, progress_callback)

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        sizes = [len(self.inputs), *(layer.shape[1] for layer in self.layers)]
        lines = [tr("Units in each layer: {sizes}", sizes=" → ".join(map(str, sizes)))]
        if sum(layer.size for layer in self.layers) > _MAX_LISTED_WEIGHT_COUNT:
            return lines[0]
        # As in Weka, the output nodes have the first numbers.
        names = [f"Attrib {format_input_name(entry, feature_columns)}" for entry in self.inputs]  # not translated
        first_node, sections = sizes[-1], list[str]()
        for layer in self.layers:
            is_output = layer is self.layers[-1]
            unit_types = ("ReLU", "Sigmoid"), ("Linear", "Softmax")  # not translated
            unit_type = unit_types[is_output][self.is_classifier if is_output else self.activation == "logistic"]
            first_node *= not is_output
            nodes = [f"Node {first_node + unit}" for unit in range(layer.shape[1])]  # not translated
            section = []
            for node, weights in zip(nodes, layer.T, strict=True):
                section += [f"{unit_type} {node}", "    Inputs    Weights"]  # not translated
                named_weights = zip(["Threshold", *names], weights, strict=True)  # not translated
                section += [f"    {name}    {format_compact_number(weight)}" for name, weight in named_weights]
            sections = section + sections if is_output else sections + section
            names, first_node = nodes, first_node + len(nodes)
        for label, node in zip(class_column.labels or [class_column.name], names, strict=True):
            sections += [f"Class {label}", "    Input", f"    {node}"]  # not translated
        return "\n".join([*lines, "", *sections])

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        size = len(self.inputs)
        for layer in self.layers:
            if not (size and layer.ndim == 2 and len(layer) == size + 1 and np.isfinite(layer).all()):
                return False
            size = layer.shape[1]
        return (
            bool(self.layers)
            and size == max(1, class_count)
            and self.is_classifier == bool(class_count)
            and all(entry.is_valid_for(label_counts) for entry in self.inputs)
        )
