"""The kernel of `dense_encoding`, apart so that loading a model does not import numba."""

from flowtool.jit.decorators import compile_kernel
from flowtool.utils.typing import FloatArray


@compile_kernel
def scale_inputs(
    matrix: FloatArray, labels: FloatArray, fill_values: FloatArray, origins: FloatArray, widths: FloatArray
) -> None:
    """Replace the feature values in `matrix` with the inputs that `DenseInput` defines."""
    for row in range(len(matrix)):
        for j in range(len(labels)):
            value = matrix[row, j]
            known_value = value if labels[j] != labels[j] else 1.0 if value == labels[j] else 0.0
            matrix[row, j] = ((known_value if value == value else fill_values[j]) - origins[j]) / widths[j]
