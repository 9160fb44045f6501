from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

lazy import numpy as np

from flowtool.engine import Context, Info, param
from nodes.learners._c45 import J48_BOOLEAN_FLAGS, J48_VALUE_FLAGS, C45Learner
lazy from flowtool.evaluation.supervised.folds import stratify_rows
lazy from flowtool.learn.training_set import TrainingSet
lazy from flowtool.learn.trees.c45 import fit_c45_tree, fit_id3_tree
lazy from flowtool.learn.trees.reduced_error_pruning import prune_by_holdout_errors
lazy from flowtool.learn.trees.regression_tree import fit_regression_tree
lazy from flowtool.learn.trees.tree import Tree
lazy from flowtool.model.supervised.predictors import DecisionTreePredictor


class DecisionTree(C45Learner):
    """Predict with one tree of questions that anyone can read. A numeric class column gets a regression tree."""

    info = Info(
        "decision-tree", "Decision Tree", "Learners", "family-tree", ("J48", "C4.5", "Id3", "CART", "regression tree")
    )
    supports_regression = True
    weka_class_names = "J48", "Id3"

    method: Literal["j48", "id3"] = param(
        "j48",
        "Method",
        "C4.5 splits by gain ratio and prunes. ID3 splits by information gain until the leaves are pure.",
        options={"j48": "C4.5 (J48)", "id3": "ID3"},
    )
    reduced_error_pruning: bool = param(
        False,
        "Reduced-error pruning",
        "Prune a classification tree by its errors on held-out rows, instead of by confidence.",
        advanced=True,
        only_if={"method": "j48", "prune": True},
    )
    pruning_folds: int = param(
        3,
        "Pruning folds",
        "One fold is held out.",
        ge=2,
        le=1000,
        advanced=True,
        only_if={"method": "j48", "prune": True, "reduced_error_pruning": True},
    )
    laplace: bool = param(
        False,
        "Laplace smoothing",
        "Add 1 to the count of each class in a leaf, so that no probability is 0.",
        advanced=True,
        only_if={"method": "j48"},
    )

    @classmethod
    def translate_weka_options(cls, class_name: str, tokens: Sequence[str]) -> dict[str, Any]:
        if class_name == "Id3":
            return super().translate_weka_options(class_name, tokens) | {"method": "id3"}
        options = cls.parse_weka_options(class_name, tokens, f"{J48_VALUE_FLAGS} -N -Q", f"{J48_BOOLEAN_FLAGS} -A -R")
        return cls.translate_j48_options(options) | {
            "laplace": "-A" in options,
            "reduced_error_pruning": "-R" in options,
            "pruning_folds": options.get_int("-N", 3),
        }

    def reproduces_weka(self) -> bool:
        return not (self.method == "j48" and self.prune and self.reduced_error_pruning)

    def fit_predictor(self, ctx: Context, training_set: TrainingSet) -> DecisionTreePredictor:
        if not training_set.class_count:
            prunes, min_leaf_rows = (self.prune, self.min_leaf_rows) if self.method == "j48" else (False, 0)
            tree = fit_regression_tree(training_set, min_leaf_rows, prunes, ctx.tick)
            return DecisionTreePredictor((tree,), "regression", prunes)
        if self.method == "id3":
            return DecisionTreePredictor((fit_id3_tree(training_set, ctx.tick),), "id3", False)
        if self.prune and self.reduced_error_pruning:
            tree = self._fit_with_holdout(ctx, training_set)
        else:
            tree = fit_c45_tree(training_set, self.create_c45_options(), ctx.tick)
        return DecisionTreePredictor((tree,), "j48", self.prune, self.binary_splits, self.laplace)

    def _fit_with_holdout(self, ctx: Context, training_set: TrainingSet) -> Tree:
        """Grow on all but the last stratified fold, and prune on that fold."""
        row_count = len(training_set.targets)
        rows = stratify_rows(np.arange(row_count), training_set.targets.astype(np.int64), self.pruning_folds)
        holdout_start = row_count - row_count // self.pruning_folds
        growing_set, holdout = (
            training_set.take_rows(rows[:holdout_start]),
            training_set.take_rows(rows[holdout_start:]),
        )
        if not growing_set.weights.any():
            growing_set = training_set
        options = replace(self.create_c45_options(), prunes=False, collapses=False)
        tree = fit_c45_tree(replace(growing_set, unlabeled_features=holdout.features), options, ctx.tick)
        return prune_by_holdout_errors(tree, holdout, ctx.tick)
