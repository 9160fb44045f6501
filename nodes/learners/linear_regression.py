from collections.abc import Sequence
from typing import Any, Literal

from flowtool.engine import Context, Info, param
from nodes.learners._base import Learner
lazy from flowtool.learn.linear.least_squares import fit_linear_regression
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.model.supervised.predictors import LinearRegressionPredictor

_WEKA_SELECTIONS = {0: "m5", 1: "none", 2: "greedy"}


class LinearRegression(Learner):
    """Predict a number as a weighted sum of the columns, by least squares."""

    info = Info(
        "linear-regression", "Linear Regression", "Learners", "chart-line-variant", ("LinearRegression", "OLS", "ridge")
    )
    supports_classification = False
    supports_regression = True
    weka_class_names = ("LinearRegression",)

    selection: Literal["none", "m5", "greedy"] = param(
        "none",
        "Drop weak columns",
        "Drop columns while that improves Akaike's criterion. Greedy tries every column at each step.",
        options={"none": "Not at all", "m5": "Weakest first (M5)", "greedy": "Greedy"},
    )
    ridge: float = param(
        1e-8, "Ridge", "The penalty on large coefficients. More gives a more cautious model.", ge=0, le=1e12
    )
    eliminate_collinear: bool = param(
        False, "Drop collinear columns", "Drop a column whose standardized coefficient exceeds 1.5.", advanced=True
    )

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        options = cls.parse_weka_options(class_name, tokens, "-S -R", "-C -minimal -use-qr")
        return {
            "selection": _WEKA_SELECTIONS.get(options.get_int("-S", 0)) or options.reject("-S"),
            "ridge": options.get_float("-R", 1e-8),
            "eliminate_collinear": "-C" not in options,
        }

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> LinearRegressionPredictor:
        terms, intercept = fit_linear_regression(
            training_set, self.ridge, self.selection, self.eliminate_collinear, self.weka_compatible, ctx.tick
        )
        return LinearRegressionPredictor(tuple(terms), (intercept,), not self.weka_compatible)
