"""The predictors that consist of decision trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from flowtool.data import Column
from flowtool.data.value_formatting import format_percent, truncate_text
from flowtool.language import tr
from flowtool.learn.probabilities import compute_softmax
from flowtool.learn.training_set import Features
from flowtool.learn.trees.tree import Tree
from flowtool.model.serialization.array_types import JsonFloatArray
from flowtool.model.supervised.predictors.base import SupervisedPredictor
from flowtool.model.supervised.tree_storage import JsonTree, has_class_probabilities, is_tree_valid_for
from flowtool.utils.formatting import format_text_table
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.learn.trees.adaboost import sum_votes
lazy from flowtool.learn.trees.c45 import apply_laplace_smoothing, equalize_near_ties
lazy from flowtool.learn.trees.gradient_boosting import convert_scores_to_predictions, count_score_columns
lazy from flowtool.learn.trees.prediction import sum_tree_predictions
lazy from flowtool.model.supervised import tree_text

_MAX_LISTED_COLUMNS = 30


@dataclass(frozen=True, eq=False)
class TreePredictor(SupervisedPredictor):
    """The base class. Unless a subclass overrides `predict`, the prediction is the mean over `scoring_trees`."""

    trees: Annotated[tuple[JsonTree, ...], Field(alias="trees", min_length=1)]

    @property
    def scoring_trees(self) -> Sequence[Tree]:
        """The trees with the leaf values that predictions use."""
        return self.trees

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        return sum_tree_predictions(self.scoring_trees, features.values, progress_callback) / len(self.trees)

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return all(
            is_tree_valid_for(tree, label_counts, max(1, class_count))
            and (not class_count or has_class_probabilities(tree))
            for tree in self.trees
        )

    def _format_ensemble(self, title: str, feature_columns: Sequence[Column]) -> str:
        """Return the size of the trees, and each column's share of the variance that their splits explain."""
        gains = sum(_sum_gains_by_feature(tree, len(feature_columns)) for tree in self.trees) + np.zeros(1)
        size = tr(
            "Trees: {tree_count:,}. Mean number of leaves: {leaf_count:,.1f}. Maximum depth: {depth:,}.",
            tree_count=len(self.trees),
            leaf_count=np.mean([tree.leaf_count for tree in self.trees]),
            depth=max(len(tree.levels) for tree in self.trees) - 1,
        )
        rows = [
            [truncate_text(feature_columns[feature].name), format_percent(gains[feature] / gains.sum())]
            for feature in np.argsort(-gains, kind="stable")[:_MAX_LISTED_COLUMNS]
            if gains[feature] > 0
        ]
        table = format_text_table([[tr("Column"), tr("Share of the training gain")], *rows])
        return "\n".join([title, "", size, "", *table])


@dataclass(frozen=True, eq=False)
class DecisionTreePredictor(TreePredictor):
    kind: ClassVar[str] = "decision-tree"

    method: Annotated[Literal["j48", "id3", "regression"], Field(alias="method")] = "j48"
    is_pruned: Annotated[bool, Field(alias="pruned")] = True
    has_binary_splits: Annotated[bool, Field(alias="binary_splits")] = False
    uses_laplace: Annotated[bool, Field(alias="laplace")] = False

    @property
    def scoring_trees(self) -> Sequence[Tree]:
        tree = apply_laplace_smoothing(self.trees[0]) if self.uses_laplace else self.trees[0]
        return [replace(tree, values=equalize_near_ties(tree.values))]

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        return equalize_near_ties(super().predict(features, progress_callback))

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        tree = self.trees[0]
        if self.method == "regression":
            title = tr("Pruned regression tree") if self.is_pruned else tr("Unpruned regression tree")
            return tree_text.format_regression_tree(tree, feature_columns, title)
        if self.method == "id3":
            return tree_text.format_id3_tree(tree, feature_columns, class_column)
        return tree_text.format_j48_tree(tree, feature_columns, class_column, self.is_pruned, self.has_binary_splits)

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        is_regression = self.method == "regression"
        return (
            len(self.trees) == 1
            and is_regression == (class_count == 0)
            and not (is_regression and self.uses_laplace)
            and super().is_valid_for(label_counts, class_count)
        )


@dataclass(frozen=True, eq=False)
class RandomForestPredictor(TreePredictor):
    kind: ClassVar[str] = "random-forest"

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        return self._format_ensemble(tr("Random Forest"), feature_columns)


@dataclass(frozen=True, eq=False)
class AdaBoostPredictor(TreePredictor):
    """The softmax of the vote weights summed by predicted class. A single tree gives its own probabilities."""

    kind: ClassVar[str] = "adaboost"

    vote_weights: Annotated[JsonFloatArray, Field(alias="vote_weights")]
    base_learner: Annotated[Literal["stump", "j48", "random-tree"], Field(alias="base_learner")] = "stump"
    is_pruned: Annotated[bool, Field(alias="pruned")] = True
    has_binary_splits: Annotated[bool, Field(alias="binary_splits")] = False

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        if len(self.trees) == 1:
            return super().predict(features, progress_callback)
        votes = sum_votes(self.trees, self.vote_weights.tolist(), features.values, progress_callback)
        return compute_softmax(votes.T)

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        if self.base_learner == "random-tree":
            return self._format_ensemble("AdaBoostM1", feature_columns)  # not translated
        texts = [
            tree_text.format_decision_stump(tree, feature_columns, class_column)
            if self.base_learner == "stump"
            else tree_text.format_j48_tree(tree, feature_columns, class_column, self.is_pruned, self.has_binary_splits)
            for tree in self.trees
        ]
        if len(texts) == 1:
            return f"AdaBoostM1: No boosting possible, one classifier used!\n{texts[0]}\n"  # not translated
        sections = [
            f"{text}\n\nWeight: {round(vote_weight, 2)}\n\n"  # not translated
            for text, vote_weight in zip(texts, self.vote_weights.tolist(), strict=True)
        ]
        header = "AdaBoostM1: Base classifiers and their weights: \n\n"  # not translated
        return f"{header}{''.join(sections)}Number of performed Iterations: {len(texts)}\n"  # not translated

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return (
            class_count > 0
            and self.vote_weights.shape == (len(self.trees),)
            and bool((abs(self.vote_weights) < 1e100).all())
            and super().is_valid_for(label_counts, class_count)
        )


@dataclass(frozen=True, eq=False)
class GradientBoostingPredictor(TreePredictor):
    """Tree `i` adds to score `i % len(initial_scores)`. Two classes share one score, the log odds of the second."""

    kind: ClassVar[str] = "gradient-boosting"

    initial_scores: Annotated[JsonFloatArray, Field(alias="initial_scores")]
    class_count: Annotated[int, Field(alias="class_count")]

    def predict(self, features: Features, progress_callback: ProgressCallback) -> FloatArray:
        step = len(self.initial_scores)
        scores = [
            score + sum_tree_predictions(self.trees[column::step], features.values, progress_callback)[:, 0]
            for column, score in enumerate(self.initial_scores)
        ]
        return convert_scores_to_predictions(np.array(scores), self.class_count).T.copy()

    def format_text(self, feature_columns: Sequence[Column], class_column: Column) -> str:
        return self._format_ensemble(tr("Gradient Boosting"), feature_columns)

    def is_valid_for(self, label_counts: IndexArray, class_count: int) -> bool:
        return (
            self.class_count == class_count
            and self.initial_scores.shape == (count_score_columns(class_count),)
            and bool(np.isfinite(self.initial_scores).all())
            and len(self.trees) % len(self.initial_scores) == 0
            and all(is_tree_valid_for(tree, label_counts, 1) for tree in self.trees)
        )


@np.errstate(over="ignore", invalid="ignore")
def _sum_gains_by_feature(tree: Tree, feature_count: int) -> FloatArray:
    """Return the squared error, or the Gini impurity, that the splits on each feature remove."""
    parents = tree.parents[1:]
    gains = tree.weights[1:] * ((tree.values[1:] - tree.values[parents]) ** 2).sum(axis=1)
    return np.bincount(tree.features[parents], gains, max(1, feature_count)).astype(np.float64)
