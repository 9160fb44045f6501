"""The predictor of k-nearest neighbors, which holds its training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from flowtool.data import Column
from flowtool.model.parameter_limits import MAX_NEIGHBOR_COUNT
from flowtool.model.serialization.array_types import JsonFloatArray
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn import nearest_neighbors
lazy from flowtool.learn.training_set import Features, TrainingSet

_WEIGHTING_TEXTS = {
    "equal": "",
    "inverse": "inverse-distance-weighted ",
    "similarity": "similarity-weighted ",
}  # not translated


@dataclass(frozen=True, eq=False)
class NearestNeighborsPredictor(SupervisedPredictor):
    kind: ClassVar[str] = "knn"

    k: Annotated[int, Field(alias="k", ge=1, le=MAX_NEIGHBOR_COUNT)]
    weighting: Annotated[Literal["equal", "inverse", "similarity"], Field(alias="weighting")]
    class_count: Annotated[int, Field(alias="class_count")]
    widens_ranges: Annotated[bool, Field(alias="widen_ranges")]
    """Whether, as in Weka, each predicted row widens the range of a numeric column for itself and all later rows."""
    lows: Annotated[JsonFloatArray, Field(alias="lows")]
    """The value of each column that is scaled to 0."""
    highs: Annotated[JsonFloatArray, Field(alias="highs")]
    """The value of each column that is scaled to 1."""
    fill_values: Annotated[JsonFloatArray, Field(alias="missing")]
    """Each column's replacement for a missing value, or NaN to count it as far from everything."""
    values: Annotated[JsonFloatArray, Field(alias="values")]
    """The training rows, as in `Features.values`."""
    targets: Annotated[JsonFloatArray, Field(alias="targets")]
    weights: Annotated[JsonFloatArray, Field(alias="weights")]

    @property
    def holds_training_rows(self) -> bool:
        return True

    @property
    def depends_on_previous_rows(self) -> bool:
        return self.widens_ranges

    @cached_property
    def _index_cache(self) -> list[nearest_neighbors.NeighborIndex]:
        """Holds the index once it is built, so that the blocks of a table share it."""
        return []

    def _impute(self, values: FloatArray, label_counts: IndexArray, progress_callback: ProgressCallback) -> Features:
        imputed = np.empty(values.shape)
        for column, fill_value in enumerate(self.fill_values):
            progress_callback()
            imputed[column] = np.where(np.isnan(values[column]), fill_value, values[column])
        return Features(imputed, label_counts)

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        label_counts, lows, highs = features.label_counts, self.lows, self.highs
        if not self._index_cache:
            training_features = self._impute(self.values, label_counts, progress_callback)
            rows = TrainingSet(training_features, self.targets, self.class_count, self.weights)
            scaling = nearest_neighbors.ColumnScaling(lows, highs - lows)
            self._index_cache.append(nearest_neighbors.build_neighbor_index(rows, scaling, progress_callback))
        queries = self._impute(features.values, label_counts, progress_callback)
        segments = [(slice(0, features.row_count), nearest_neighbors.ColumnScaling(lows, highs - lows))]
        if self.widens_ranges:
            segments = nearest_neighbors.split_by_widened_ranges(queries, lows, highs)
        predictions = np.empty((features.row_count, max(1, self.class_count)))
        for rows_slice, scaling in segments:
            predictions[rows_slice] = nearest_neighbors.predict_by_votes(
                self._index_cache[0], queries.take_rows(rows_slice), scaling, self.k, self.weighting, progress_callback
            )
        return predictions

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        neighbors = f"{self.k} {_WEIGHTING_TEXTS[self.weighting]}nearest neighbour(s)"  # not translated
        return f"IB1 instance-based classifier\nusing {neighbors} for classification"  # not translated

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return bool(
            self.class_count == class_count
            and self.lows.shape == self.highs.shape == self.fill_values.shape == label_counts.shape
            and self.targets.shape == self.weights.shape == (self.targets.size,)
            and self.values.shape == (len(label_counts), self.targets.size)
            and self.values.size
            and all(np.isfinite(array).all() for array in (self.lows, self.highs, self.targets, self.weights))
            and not any(np.isinf(array).any() for array in (self.values, self.fill_values))
            and (self.weights >= 0).all()
            and (not class_count or np.isin(self.targets, range(class_count)).all())
        )
