"""Map features to a matrix of scaled numbers and indicators, for learners that need one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from flowtool.learn.column_summaries import summarize_columns
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.utils.parallel import ProgressCallback, map_parallel, split_range
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn.dense_encoding_kernel import scale_inputs

type Scaling = Literal["standard", "range", "none"]

_MAX_INDICATOR_COUNT = 100
_CHUNK_OPERATION_COUNT = 100_000_000
_MAX_CHUNK_SIZE = 4000


@dataclass(frozen=True)
class DenseInput:
    """One column of the matrix: (x − `origin`) / `width`, where x is a number or the indicator of `label`."""

    column: Annotated[int, Field(alias="column")]
    label: Annotated[int | None, Field(alias="label")]
    fill_value: Annotated[float, Field(alias="missing", allow_inf_nan=False)]
    """x if the column is missing."""
    origin: Annotated[float, Field(alias="origin", allow_inf_nan=False)]
    width: Annotated[float, Field(alias="width", gt=0, allow_inf_nan=False)]

    def is_valid_for(self, label_counts: IndexArray) -> bool:
        return 0 <= self.column < len(label_counts) and (
            self.label is None or 0 <= self.label < int(label_counts[self.column])
        )


def fit_dense_inputs(
    training_set: TrainingSet, scaling: Scaling, progress_callback: ProgressCallback
) -> tuple[DenseInput, ...]:
    """Return an input for each nonconstant number, and for the most frequent labels of each nominal column."""
    inputs = []
    for column, summary in enumerate(summarize_columns(training_set, progress_callback)):
        weights = summary.label_weights[:-1]
        if summary.deviation:
            origin, width = {
                "standard": (summary.fill_value, summary.deviation),
                "range": (summary.minimum, summary.maximum - summary.minimum),
                "none": (0.0, 1.0),
            }[scaling]
            inputs.append(DenseInput(column, None, summary.fill_value, origin, width))
        elif (used_count := int(np.count_nonzero(weights))) > 1:
            codes = sorted(np.argsort(-weights, kind="stable")[: min(used_count, _MAX_INDICATOR_COUNT)].tolist())
            shares = (weights / weights.sum()).tolist()
            inputs += [DenseInput(column, code, shares[code], 0.0, 1.0) for code in codes[used_count == 2 :]]
    # The libraries need at least one input, even if it is constant.
    return tuple(inputs) or (DenseInput(0, None, 0.0, 0.0, 1e300),)


def encode_dense(features: Features, inputs: Sequence[DenseInput], rows: IndexArray | slice) -> FloatArray:
    """Return the matrix of `rows`, of shape (rows, inputs)."""
    values = np.ascontiguousarray(features.values[:, rows].T)
    columns = np.array([entry.column for entry in inputs], np.int64)
    labels = np.array([entry.label for entry in inputs], float)  # NaN for a number
    fill_values, origins, widths = np.array([(entry.fill_value, entry.origin, entry.width) for entry in inputs]).T
    matrix = values.take(columns, axis=1)
    scale_inputs(matrix, labels, fill_values.copy(), origins.copy(), widths.copy())
    return matrix


def predict_in_chunks(
    predict_matrix: Callable[[FloatArray], FloatArray],
    features: Features,
    inputs: Sequence[DenseInput],
    row_operation_count: int,
    progress_callback: ProgressCallback,
) -> FloatArray:
    """Apply `predict_matrix` to the encoded rows, in chunks that bound memory and the delay of cancellation."""
    chunk_size = min(_MAX_CHUNK_SIZE, max(1, _CHUNK_OPERATION_COUNT // (row_operation_count + 100 * len(inputs))))
    chunks = split_range(features.row_count, chunk_size) or [slice(0, 0)]
    return np.concatenate(
        map_parallel(lambda rows: predict_matrix(encode_dense(features, inputs, rows)), chunks, progress_callback)
    )
