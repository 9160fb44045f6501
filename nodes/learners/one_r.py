from collections.abc import Sequence
from typing import Any

lazy import numpy as np

from flowtool.engine import Context, Info, param
from nodes.learners._base import Learner
lazy from flowtool.learn.one_r import fit_one_rule
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model.supervised.predictors import OneRPredictor


class OneR(Learner):
    """Predict the class from the single most informative column, as one short rule."""

    info = Info("one-r", "OneR", "Learners", "numeric-1-box-outline", ("rule", "1R", "classifier"))
    weka_class_names = ("OneR",)

    min_bucket_size: int = param(
        6, "Minimum bucket size", "The rows of its majority class that an interval of numbers needs.", ge=1, le=10**9
    )

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        return {"min_bucket_size": cls.parse_weka_options(class_name, tokens, "-B").get_int("-B", 6)}

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> OneRPredictor:
        fallback_class = 0 if self.weka_compatible else int(training_set.sum_class_weights().argmax())
        rule = fit_one_rule(training_set, float(self.min_bucket_size), fallback_class, ctx.tick)
        return OneRPredictor(
            column=rule.column,
            thresholds=rule.thresholds,
            classes=rule.classes.astype(np.int32),
            class_count=training_set.class_count,
            has_missing=rule.has_missing,
            correct_weight=rule.correct_weight,
            total_weight=float(training_set.weights.sum()),
        )
