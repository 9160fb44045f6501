from collections.abc import Sequence
from typing import Any

from flowtool.engine import Context, Info, param
from nodes.learners._base import Learner
lazy from flowtool.learn.linear.logistic import fit_logistic_regression
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model.supervised.predictors import LogisticPredictor


class LogisticRegression(Learner):
    """Predict class probabilities from a weighted sum of the columns, and show each column's effect on the odds."""

    info = Info(
        "logistic-regression",
        "Logistic Regression",
        "Learners",
        "chart-bell-curve-cumulative",
        ("logit", "classifier", "churn", "odds"),
    )
    weka_class_names = ("Logistic",)  # not translated

    ridge: float = param(
        0.5, "Ridge", "The penalty on large coefficients. More gives a more cautious model.", ge=0, le=1e12
    )

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        # -C selects another optimizer, which converges to the same model.
        options = cls.parse_weka_options(class_name, tokens, "-R -M", "-C")
        options.require_default_value("-M", -1)
        return {"ridge": options.get_float("-R", 1e-8)}

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> LogisticPredictor:
        # Against the most frequent class, the odds are those of the event of interest, such as churn.
        last_class, majority_class = training_set.class_count - 1, int(training_set.sum_class_weights().argmax())
        reference_class = last_class if self.weka_compatible else majority_class
        terms, intercepts = fit_logistic_regression(
            training_set, self.ridge, reference_class, self.weka_compatible, ctx.tick
        )
        return LogisticPredictor(
            tuple(terms), tuple(intercepts.tolist()), not self.weka_compatible, reference_class, self.ridge
        )
