from typing import Literal

from flowtool.engine import Context, Info, param
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.learners._base import Learner
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.learn.trees.gradient_boosting import BoostingOptions, fit_gradient_boosting
lazy from flowtool.model.supervised.predictors import GradientBoostingPredictor


class GradientBoosting(Learner, AutoParameterMixin):
    """Add up small trees, each fitted to the errors of the earlier ones. It is often the most accurate learner."""

    info = Info(
        "gradient-boosting", "Gradient Boosting", "Learners", "stairs-up", ("XGBoost", "LightGBM", "GBM", "ensemble")
    )
    supports_regression = True

    rounds: int = param(
        100, "Rounds", "Each round adds one tree, or one for each class if there are more than two.", ge=1, le=10_000
    )
    learning_rate: float = param(
        0.1, "Learning rate", "A smaller rate needs more rounds, and overfits less.", ge=0.0001, le=1
    )
    max_leaves: int | Literal["auto"] = make_auto_param(
        "Leaves per tree", "Auto is from 6 to 31, by the number of rows.", ge=2, le=255
    )
    min_leaf_rows: int | Literal["auto"] = make_auto_param(
        "Minimum rows in a leaf", "Auto is 20, or fewer on a small table.", ge=1, le=1_000_000_000
    )
    max_depth: int = param(0, "Maximum depth", "0 means no limit.", ge=0, le=1_000_000, advanced=True)
    l2_penalty: float = param(1, "L2 penalty", "Shrinks the values of small leaves.", ge=0, le=1e9, advanced=True)

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> GradientBoostingPredictor:
        options = BoostingOptions(
            round_count=self.rounds,
            learning_rate=self.learning_rate,
            max_leaf_count=None if self.max_leaves == "auto" else self.max_leaves,
            max_depth=self.max_depth or None,
            min_leaf_row_count=None if self.min_leaf_rows == "auto" else self.min_leaf_rows,
            l2_penalty=self.l2_penalty,
        )
        initial_scores, trees = fit_gradient_boosting(training_set, options, ctx.tick)
        return GradientBoostingPredictor(tuple(trees), initial_scores, training_set.class_count)
