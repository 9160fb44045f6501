"""The predictors of Naive Bayes with kernel densities or bins for the numeric columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from flowtool.data import Column, ColumnType
from flowtool.learn.probabilities import compute_softmax
from flowtool.learn.training_set import Features
from flowtool.model.serialization.array_types import JsonFloatArray
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.model.supervised.predictors.naive_bayes import NaiveBayesPredictor
from flowtool.utils.formatting import format_compact_number
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn import kernel_density, naive_bayes


def count_bins(label_counts: IndexArray, cuts: Sequence[FloatArray]) -> IndexArray:
    return np.where(label_counts > 0, label_counts, [len(column_cuts) + 1 for column_cuts in cuts])


def bin_features(features: Features, cuts: Sequence[FloatArray]) -> Features:
    """Replace each number by the index of its bin, which includes its upper cut."""
    values = features.values.copy()
    for column in np.flatnonzero(features.label_counts == 0).tolist():
        values[column] = np.where(np.isnan(values[column]), np.nan, np.searchsorted(cuts[column], values[column]))
    return Features(values, count_bins(features.label_counts, cuts))


@dataclass(frozen=True, eq=False)
class BinnedNaiveBayesPredictor(SupervisedPredictor):
    kind: ClassVar[str] = "binned-naive-bayes"

    priors: Annotated[JsonFloatArray, Field(alias="priors")]
    statistics: Annotated[tuple[JsonFloatArray, ...], Field(alias="statistics")]
    cuts: Annotated[tuple[JsonFloatArray, ...], Field(alias="cuts")]
    """For each feature column, in ascending order. A nominal column has none."""

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        predictor = NaiveBayesPredictor(self.priors, self.statistics)
        return predictor.predict(bin_features(features, self.cuts), progress_callback)

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        def to_binned_column(column: Column, cuts: FloatArray) -> Column:
            bounds = ["-inf", *map(format_compact_number, cuts), "inf"]
            labels = tuple(f"({low}-{high}]" for low, high in pairwise(bounds))
            return column if column.labels else replace(column, type=ColumnType.NOMINAL, labels=labels)

        columns = list(map(to_binned_column, feature_columns, self.cuts, strict=True))
        return NaiveBayesPredictor(self.priors, self.statistics).format_text(columns, class_column)

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return (
            len(self.cuts) == len(label_counts)
            and all(cuts.ndim == 1 and np.isfinite(cuts).all() for cuts in self.cuts)
            and NaiveBayesPredictor(self.priors, self.statistics).is_valid_for(
                count_bins(label_counts, self.cuts), class_count
            )
        )


@dataclass(frozen=True, eq=False)
class KernelNaiveBayesPredictor(SupervisedPredictor):
    kind: ClassVar[str] = "kernel-naive-bayes"

    priors: Annotated[JsonFloatArray, Field(alias="priors")]
    statistics: Annotated[tuple[JsonFloatArray, ...], Field(alias="statistics")]
    kernels: Annotated[tuple[JsonFloatArray, ...], Field(alias="kernels")]
    """For each numeric feature column, as `kernel_density.fit_kernels` describes."""

    @property
    def holds_training_rows(self) -> bool:
        return bool(self.kernels)  # each kernel is centered on a training value

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        labels = replace(features, values=np.where(features.label_counts[:, None] > 0, features.values, np.nan))
        with np.errstate(divide="ignore"):
            scores = np.log(NaiveBayesPredictor(self.priors, self.statistics).predict(labels, progress_callback).T)
        for column, kernels in zip(np.flatnonzero(features.label_counts == 0), self.kernels, strict=True):
            rows = np.flatnonzero(~np.isnan(features.values[column]))
            precision = self.statistics[column][naive_bayes.PRECISION, 0]
            likelihoods = kernel_density.compute_kernel_likelihoods(
                features.values[column, rows], kernels, precision, progress_callback
            )
            scores[:, rows] += np.log(np.fmax(likelihoods, naive_bayes.MIN_LIKELIHOOD))
        return compute_softmax(scores)

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        text = NaiveBayesPredictor(self.priors, self.statistics).format_text(feature_columns, class_column)
        return text.replace("Classifier", "Classifier (kernel estimator)", 1)  # not translated

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return (
            NaiveBayesPredictor(self.priors, self.statistics).is_valid_for(label_counts, class_count)
            and len(self.kernels) == np.count_nonzero(label_counts == 0)
            and all(
                table.ndim == 2
                and len(table) == class_count + 1
                and np.isfinite(table).all()
                and (table[1:] >= 0).all()
                for table in self.kernels
            )
        )
