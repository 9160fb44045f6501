from collections.abc import Sequence
from typing import Any, Literal

lazy import numpy as np

from flowtool.engine import Context, Info, param
from flowtool.language import tr
from nodes.learners._c45 import J48_BOOLEAN_FLAGS, J48_VALUE_FLAGS, C45Learner
from nodes.learners.random_forest import RandomForest
lazy from flowtool.exchange.weka.options import get_simple_class_name, split_inner_options
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.learn.trees.adaboost import fit_adaboost
lazy from flowtool.learn.trees.random_forest import ForestOptions
lazy from flowtool.model.supervised.predictors import AdaBoostPredictor


class AdaBoost(C45Learner):
    """Fit small trees in turn, each with more weight on the rows that the earlier ones got wrong, and let them vote."""

    info = Info("adaboost", "AdaBoost", "Learners", "vote-outline", ("AdaBoostM1", "DecisionStump", "boosting"))
    weka_class_names = ("AdaBoostM1",)

    rounds: int = param(10, "Rounds", "Boosting ends earlier if a tree is perfect, or wrong on half.", ge=1, le=10_000)
    method: Literal["stump", "j48", "random-tree"] = param(
        "stump", "Base learner", options={"stump": "Decision stump", "j48": "C4.5 (J48)", "random-tree": "Random tree"}
    )
    max_depth: int = param(
        0, "Maximum depth", "0 means no limit.", ge=0, le=1_000_000, only_if={"method": "random-tree"}
    )
    seed: int = param(1, "Seed", advanced=True, only_if={"method": "random-tree"})

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        own_tokens, base_tokens = split_inner_options(tokens)
        options = cls.parse_weka_options(class_name, own_tokens, "-I -P -S -W")
        options.require_default_value("-P", 100)
        params = {"rounds": options.get_int("-I", 10)}
        base_name = get_simple_class_name(options.get_string("-W", "DecisionStump"))
        if base_name == "J48":
            base_options = cls.parse_weka_options(base_name, base_tokens, J48_VALUE_FLAGS, J48_BOOLEAN_FLAGS)
            return params | cls.translate_j48_options(base_options)
        if base_name in ("RandomForest", "RandomTree"):
            forest_params = RandomForest.translate_weka_options(base_name, base_tokens)
            if base_name == "RandomForest" and forest_params["trees"] != 1:
                options.reject("-W", tr("It supports only {value}.", value="-I 1"))
            seed = options.get_int("-S", 1)
            return params | {"method": "random-tree", "max_depth": forest_params["max_depth"], "seed": seed}
        if base_name != "DecisionStump":
            options.reject("-W")
        cls.parse_weka_options(base_name, base_tokens)
        return params | {"method": "stump"}

    def reproduces_weka(self) -> bool:
        return self.method != "random-tree"

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> AdaBoostPredictor:
        random_tree_options = ForestOptions(tree_count=1, max_depth=self.max_depth or None, seed=self.seed)
        tree_options = self.create_c45_options() if self.method == "j48" else None
        trees, vote_weights = fit_adaboost(
            training_set, self.rounds, random_tree_options if self.method == "random-tree" else tree_options, ctx.tick
        )
        return AdaBoostPredictor(tuple(trees), np.array(vote_weights), self.method, self.prune, self.binary_splits)
