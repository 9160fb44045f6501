"""The predictor that ignores the features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from flowtool.data import Column
from flowtool.learn.training_set import Features
from flowtool.model.serialization.array_types import JsonFloatArray
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class ZeroRPredictor(SupervisedPredictor):
    kind: ClassVar[str] = "zero-r"

    prediction: Annotated[JsonFloatArray, Field(alias="prediction")]
    """The class probabilities, or the mean of a numeric target."""

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        return np.tile(self.prediction, (features.row_count, 1))

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        value = class_column.labels[int(self.prediction.argmax())] if class_column.labels else self.prediction[0]
        return f"ZeroR predicts class value: {value}"  # not translated

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return self.prediction.shape == (max(1, class_count),) and bool(np.isfinite(self.prediction).all())
