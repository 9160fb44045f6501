"""The predictor of a support vector machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from flowtool.data import Column
from flowtool.learn.dense_encoding import DenseInput, predict_in_chunks
from flowtool.learn.svm import KernelFunction, couple_pairwise_log_odds
from flowtool.learn.training_set import Features
from flowtool.model.serialization.array_types import JsonFloatArray
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.model.supervised.text_formatting import format_input_name
from flowtool.utils.formatting import format_compact_number
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn.sparse_rbf import SupportVectorTiles

_MIN_TILED_OPERATION_COUNT = 10**9
"""A smaller prediction ends sooner than its kernel compiles."""


@dataclass(frozen=True, eq=False)
class SvmPredictor(SupervisedPredictor):
    """The arrays are those of `learn.svm.Machines`."""

    kind: ClassVar[str] = "svm"

    inputs: Annotated[tuple[DenseInput, ...], Field(alias="inputs")]
    kernel: Annotated[KernelFunction, Field(alias="kernel")]
    class_count: Annotated[int, Field(alias="class_count")]
    vectors: Annotated[JsonFloatArray, Field(alias="vectors")]
    coefficients: Annotated[JsonFloatArray, Field(alias="coefficients")]
    intercepts: Annotated[JsonFloatArray, Field(alias="intercepts")]
    sigmoids: Annotated[JsonFloatArray, Field(alias="sigmoids")]

    @property
    def holds_training_rows(self) -> bool:
        return self.kernel.name != "linear"

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        tiles = None
        operation_count = self.vectors.size + self.coefficients.size + 100 * len(self.vectors)
        if self.kernel.name == "rbf" and features.row_count * operation_count >= _MIN_TILED_OPERATION_COUNT:
            tiles = SupportVectorTiles.from_vectors(self.vectors, self.coefficients)

        def predict_matrix(matrix: FloatArray) -> FloatArray:
            if tiles:
                values = tiles.sum_kernel_values(matrix, self.kernel.gamma)
            else:
                values = self.kernel.evaluate(matrix, self.vectors) @ self.coefficients
            values = (values + self.intercepts) * self.sigmoids[:, 0] + self.sigmoids[:, 1]
            return couple_pairwise_log_odds(values, self.class_count) if self.class_count else values

        if tiles:
            operation_count = (tiles.term_count + 20) * len(self.vectors)
        return predict_in_chunks(predict_matrix, features, self.inputs, operation_count, progress_callback)

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        kernel = self.kernel
        product = f"{kernel.gamma:.4g} * <x,y> + {kernel.offset:g}"
        formulas = {  # not translated
            "linear": "Linear Kernel: K(x,y) = <x,y>",
            "poly": f"Poly Kernel: K(x,y) = ({product})^{kernel.degree}",
            "rbf": f"RBF Kernel: K(x,y) = exp(-{kernel.gamma:.4g}*(x-y)^2)",
            "sigmoid": f"Sigmoid Kernel: K(x,y) = tanh({product})",
        }
        lines = [
            "SMO" if self.class_count else "SMOreg",
            "",
            "Kernel used:",
            f"  {formulas[kernel.name]}",
        ]  # not translated
        names = [
            "(normalized) " * ((entry.origin, entry.width) != (0, 1))
            + format_input_name(entry, feature_columns)  # not translated
            for entry in self.inputs
        ]
        pairs = list(combinations(class_column.labels, 2))
        for machine, coefficients in enumerate(self.coefficients.T):
            if pairs:
                lines += ["", f"Classifier for classes: {', '.join(pairs[machine])}"]  # not translated
            if kernel.name == "linear":
                lines += ["", "Machine linear: showing attribute weights, not support vectors.", ""]  # not translated
                terms = [*zip(coefficients @ self.vectors, names, strict=True), (self.intercepts[machine], "")]
                lines += [
                    f" {'+' if index else ' '} {format_compact_number(weight):>12}{name and ' * '}{name}"
                    for index, (weight, name) in enumerate(terms)
                ]
            else:
                lines += ["", f"Number of support vectors: {np.count_nonzero(coefficients)}"]  # not translated
        return "\n".join(lines)

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        machine_count = class_count * (class_count - 1) // 2 if class_count else 1
        return (
            self.class_count == class_count
            and bool(self.inputs)
            and all(entry.is_valid_for(label_counts) for entry in self.inputs)
            and self.vectors.shape[1:] == (len(self.inputs),)
            and self.coefficients.shape == (len(self.vectors), machine_count)
            and self.intercepts.shape == (machine_count,)
            and self.sigmoids.shape == (machine_count, 2)
            and all(np.isfinite(a).all() for a in (self.coefficients, self.intercepts, self.sigmoids))
            and bool(np.isfinite(np.einsum("ij,ij->i", self.vectors, self.vectors)).all())
        )
