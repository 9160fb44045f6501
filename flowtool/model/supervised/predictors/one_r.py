"""The predictor of OneR: a rule on one column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from flowtool.data import Column
from flowtool.learn.training_set import Features
from flowtool.model.serialization.array_types import JsonFloatArray, JsonLabelArray
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.model.supervised.text_formatting import format_threshold
from flowtool.utils.formatting import format_decimal
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class OneRPredictor(SupervisedPredictor):
    kind: ClassVar[str] = "one-r"

    column: Annotated[int, Field(alias="column")]
    thresholds: Annotated[JsonFloatArray, Field(alias="thresholds")]
    classes: Annotated[JsonLabelArray, Field(alias="classes")]
    """The class of each label or bucket, followed by that of a missing value."""
    class_count: Annotated[int, Field(alias="class_count")]
    has_missing: Annotated[bool, Field(alias="has_missing")]
    correct_weight: Annotated[float, Field(alias="correct")]
    total_weight: Annotated[float, Field(alias="total")]

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        values = features.values[self.column]
        branches = values if features.label_counts[self.column] else np.searchsorted(self.thresholds, values, "right")
        return np.eye(self.class_count)[self.classes[np.where(np.isnan(values), -1, branches).astype(np.intp)]]

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        column = feature_columns[self.column]
        thresholds = [format_threshold(threshold, column) for threshold in self.thresholds]
        buckets = [
            *(f"< {text}" for text in thresholds),
            f">= {thresholds[-1]}" if thresholds else "not ?",
        ]  # not translated
        conditions = [*(column.labels or buckets), *"?" * self.has_missing]
        lines = [
            f"\t{text}\t-> {class_column.labels[code]}" for text, code in zip(conditions, self.classes, strict=False)
        ]
        counts = f"{format_decimal(self.correct_weight, 2)}/{format_decimal(self.total_weight, 2)}"
        return "\n".join([f"{column.name}:", *lines, f"({counts} instances correct)"])  # not translated

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return bool(
            0 <= self.column < len(label_counts)
            and self.class_count == class_count
            and self.thresholds.ndim == 1
            and np.isfinite(self.thresholds).all()
            and (np.diff(self.thresholds) > 0).all()
            and self.classes.shape == ((label_counts[self.column] or len(self.thresholds) + 1) + 1,)
            and ((self.classes >= 0) & (self.classes < class_count)).all()
        )
