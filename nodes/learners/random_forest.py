from collections.abc import Sequence
from typing import Any, Literal

from flowtool.engine import Context, Info, param
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.learners._base import Learner
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.learn.trees.random_forest import ForestOptions, fit_random_forest
lazy from flowtool.model.supervised.predictors import RandomForestPredictor

_REPORTING_FLAGS = (
    "-O -B -print -attribute-importance -store-out-of-bag-predictions -output-out-of-bag-complexity-statistics"
)


class RandomForest(Learner, AutoParameterMixin):
    """Average many trees, each grown on a random sample of the rows and columns. It is accurate without tuning."""

    info = Info("random-forest", "Random Forest", "Learners", "forest", ("RandomForest", "bagging", "ensemble"))
    supports_regression = True
    weka_class_names = ("RandomForest",)

    trees: int = param(100, "Trees", "More trees are more accurate and slower.", ge=1, le=10_000)
    columns_per_split: int | Literal["auto"] = make_auto_param(
        "Columns per split", "How many random columns a split tries.", ge=1, le=1_000_000
    )
    min_leaf_rows: int | Literal["auto"] = make_auto_param(
        "Minimum rows in a leaf", "Auto is 1, or more on a large table.", ge=1, le=1_000_000_000
    )
    max_depth: int = param(0, "Maximum depth", "0 means no limit.", ge=0, le=1_000_000, advanced=True)
    sample_percent: float = param(
        100, "Sample size (%)", "The size of each tree's sample, drawn with replacement.", ge=1, le=100, advanced=True
    )
    seed: int = param(1, "Seed", advanced=True)

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        options = cls.parse_weka_options(class_name, tokens, "-I -K -M -P -S -V -N -depth -num-slots", _REPORTING_FLAGS)
        options.require_default_value("-N", 0)
        options.require_default_value("-V", 0.001)
        return {
            "trees": options.get_int("-I", 100),
            "columns_per_split": max(0, options.get_int("-K", 0)) or "auto",
            "min_leaf_rows": max(1, round(options.get_float("-M", 1))),
            "max_depth": max(0, options.get_int("-depth", 0)),
            "sample_percent": options.get_int("-P", 100),
            "seed": options.get_int("-S", 1),
        }

    def reproduces_weka(self) -> bool:
        return False

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> RandomForestPredictor:
        options = ForestOptions(
            tree_count=self.trees,
            sampled_feature_count=None if self.columns_per_split == "auto" else self.columns_per_split,
            max_depth=self.max_depth or None,
            min_leaf_row_count=None if self.min_leaf_rows == "auto" else self.min_leaf_rows,
            sample_fraction=self.sample_percent / 100,
            seed=self.seed,
        )
        return RandomForestPredictor(tuple(fit_random_forest(training_set, options, ctx.tick)))
