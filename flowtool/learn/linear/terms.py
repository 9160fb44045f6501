"""Linear functions of the features, in the data's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import numpy as np
from pydantic import Field

from flowtool.learn.column_summaries import ColumnSummary
from flowtool.learn.training_set import Features
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn.linear import design

_INTEGRAL_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class LinearTerm:
    """One input of a linear function: the value of a numeric column, or an indicator of a set of labels."""

    column: Annotated[int, Field(alias="column")]
    labels: Annotated[tuple[int, ...], Field(alias="labels")]
    """The codes for which an indicator is 1."""
    fill_value: Annotated[float, Field(alias="missing")]
    """The input if the column is missing."""
    deviation: Annotated[float, Field(alias="deviation")]
    """The standard deviation of the input in the training rows."""
    coefficients: Annotated[tuple[float, ...], Field(alias="coefficients")]
    """One for each output."""
    is_integral: Annotated[bool, Field(alias="integral")] = False
    """Whether the column holds whole numbers."""

    @property
    def typical_step(self) -> float:
        """A round change of a number, near one standard deviation, for comparing and quoting effects."""
        return max(float(f"{self.deviation:.0e}"), self.is_integral)

    def is_valid_for(self, label_counts: IndexArray, output_count: int) -> bool:
        return (
            0 <= self.column < len(label_counts)
            and all(0 <= label < int(label_counts[self.column]) for label in self.labels)
            and len(self.coefficients) == output_count
            and bool(np.isfinite([self.fill_value, self.deviation, *self.coefficients]).all())
        )


def make_numeric_term(features: Features, column: int, summary: ColumnSummary) -> LinearTerm:
    """Return the term of a numeric column, without coefficients."""
    is_integral = not (features.values[column, :_INTEGRAL_SAMPLE_SIZE] % 1 > 0).any()
    return LinearTerm(column, (), summary.fill_value, summary.deviation, (), is_integral)


def compute_linear_scores(
    features: Features, terms: Sequence[LinearTerm], intercepts: Sequence[float], progress_callback: ProgressCallback
) -> FloatArray:
    """Return the outputs, of shape (outputs, rows)."""
    offsets = design.compute_slot_offsets(features.label_counts)
    slot_coefficients = np.zeros((len(intercepts), offsets[-1]))
    slot_coefficients[:, 0] = intercepts
    columns, is_nominal = np.array([term.column for term in terms], np.intp), (features.label_counts > 0).tolist()
    coefficients = np.array([term.coefficients for term in terms]).reshape(len(terms), len(intercepts))
    progress_callback()
    codes = [term.labels if is_nominal[term.column] else (0,) for term in terms]
    indices = np.arange(len(terms)).repeat(np.fromiter(map(len, codes), np.intp))
    slots = offsets[columns[indices]] + np.fromiter(chain.from_iterable(codes), np.intp)
    np.add.at(slot_coefficients.T, slots, coefficients[indices])
    fill_values = np.array([term.fill_value for term in terms])
    np.add.at(slot_coefficients.T, offsets[columns + 1] - 1, fill_values[:, None] * coefficients)
    return design.multiply_features(features, slot_coefficients, progress_callback)
