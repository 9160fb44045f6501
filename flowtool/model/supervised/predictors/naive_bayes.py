"""The predictor of Naive Bayes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from flowtool.data import Column
from flowtool.learn.training_set import Features
from flowtool.model.serialization.array_types import JsonFloatArray
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.model.supervised.text_formatting import format_java_double
from flowtool.utils.formatting import format_compact_number, format_decimal, format_text_table
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn import naive_bayes

_STATISTIC_NAMES = "mean", "std. dev.", "weight sum", "precision"  # not translated


@dataclass(frozen=True, eq=False)
class NaiveBayesPredictor(SupervisedPredictor):
    kind: ClassVar[str] = "naive-bayes"

    priors: Annotated[JsonFloatArray, Field(alias="priors")]
    statistics: Annotated[tuple[JsonFloatArray, ...], Field(alias="statistics")]
    """One table for each feature column, as `learn.naive_bayes` describes."""

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        return naive_bayes.predict_probabilities(features, self.priors, self.statistics, progress_callback)

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        padding = [""] * len(self.priors)
        rows = [
            ["", "Class", *padding[1:]],  # not translated
            ["Attribute", *class_column.labels],  # not translated
            ["", *(f"({format_decimal(np.floor(100 * prior + 0.5) / 100, 2)})" for prior in self.priors)],
        ]
        for column, table in zip(feature_columns, self.statistics, strict=True):
            rows.append([column.name, *padding])
            if column.labels:
                counts = zip([*column.labels, "[total]"], [*table, table.sum(axis=0)], strict=True)  # not translated
                rows += [[f"  {label}", *map(format_java_double, values.round(4))] for label, values in counts]
            else:
                statistics = zip(_STATISTIC_NAMES, table, strict=True)
                rows += [[f"  {name}", *map(format_compact_number, values)] for name, values in statistics]
            rows.append(["", *padding])
        return "\n".join(["Naive Bayes Classifier", "", *format_text_table(rows[:-1], 3)])  # not translated

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        shapes = [(count or naive_bayes.NUMERIC_STATISTIC_COUNT, class_count) for count in label_counts]
        return (
            class_count > 0
            and self.priors.shape == (class_count,)
            and bool(((self.priors > 0) & (self.priors <= 1)).all())
            and [table.shape for table in self.statistics] == shapes != []
            and all(
                np.isfinite(table).all()
                and ((table if count else table[[naive_bayes.DEVIATION, naive_bayes.PRECISION]]) > 0).all()
                for table, count in zip(self.statistics, label_counts, strict=True)
            )
        )
