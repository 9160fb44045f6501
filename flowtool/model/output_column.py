"""The base class of prediction columns, and what they record about how their rows were scored."""

from dataclasses import dataclass, field
from typing import NamedTuple

from flowtool.data import Column, TransformStep
from flowtool.model.population_stability import DriftResult


class ScoringRecord(NamedTuple):
    input_step_count: int
    """The number of steps that the table had when it was scored."""
    steps: tuple[TransformStep, ...]
    """The steps that the model ran, with the reference dates of these rows."""
    drift: DriftResult


@dataclass(frozen=True)
class ModelOutputColumn(Column):
    """The column of a model's segments or predictions."""

    scoring: ScoringRecord | None = field(default=None, kw_only=True, compare=False, repr=False)
    """None if the rows are the training rows."""


def get_scoring_record(column: Column | None) -> ScoringRecord | None:
    return column.scoring if isinstance(column, ModelOutputColumn) else None
