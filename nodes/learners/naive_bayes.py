from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

lazy import numpy as np

from flowtool.engine import Context, Info, param
from nodes.learners._base import Learner
lazy from flowtool.learn.kernel_density import fit_kernels
lazy from flowtool.learn.naive_bayes import PRECISION, fit_column_statistics
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model.supervised.predictors import (
    BinnedNaiveBayesPredictor,
    KernelNaiveBayesPredictor,
    NaiveBayesPredictor,
    SupervisedPredictor,
)
lazy from flowtool.model.supervised.predictors.naive_bayes_variants import bin_features
lazy from flowtool.prep.mdl import compute_mdl_cuts


class NaiveBayes(Learner):
    """Predict the class by combining the evidence of each column as if the columns were independent."""

    info = Info("naive-bayes", "Naive Bayes", "Learners", "chart-bell-curve", ("NaiveBayes", "classifier"))
    weka_class_names = "NaiveBayes", "NaiveBayesUpdateable"

    estimator: Literal["normal", "kernel", "bins"] = param(
        "normal",
        "Distribution of numbers",
        "Kernels and bins also fit a column that is skewed or has several peaks.",
        options={"normal": "Normal distribution", "kernel": "Kernel density", "bins": "By class (MDL)"},
    )

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        options = cls.parse_weka_options(class_name, tokens, "", "-K -D -O")
        return {"estimator": "kernel" if "-K" in options else "bins" if "-D" in options else "normal"}

    def reproduces_weka(self) -> bool:
        return self.estimator != "kernel"

    def updates_incrementally(self) -> bool:
        return self.weka_compatible and self.estimator == "normal"

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> SupervisedPredictor:
        features, priors = training_set.features, training_set.compute_baseline_prediction()
        classes, weights, class_count = training_set.targets, training_set.weights, training_set.class_count
        if self.estimator == "bins":
            codes = classes.astype(np.int32)
            cuts = tuple(
                np.array(() if label_count else compute_mdl_cuts(values, codes, weights, class_count, ctx.tick), float)
                for values, label_count in zip(features.values, features.label_counts, strict=True)
            )
            binned_set = replace(training_set, features=bin_features(features, cuts))
            statistics = tuple(fit_column_statistics(binned_set, self.weka_compatible, ctx.tick))
            return BinnedNaiveBayesPredictor(priors, statistics, cuts)
        statistics = tuple(fit_column_statistics(training_set, self.weka_compatible, ctx.tick))
        if self.estimator == "normal":
            return NaiveBayesPredictor(priors, statistics)
        kernels = []
        for column in np.flatnonzero(features.label_counts == 0).tolist():
            ctx.tick()
            kernels.append(fit_kernels(training_set, column, statistics[column][PRECISION, 0]))
        return KernelNaiveBayesPredictor(priors, statistics, tuple(kernels))
