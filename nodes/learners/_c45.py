"""Weka's J48 options, which Decision Tree and AdaBoost share."""

from typing import Any

from flowtool.engine import param
from nodes.learners._base import Learner
lazy from flowtool.exchange.weka.options import WekaOptions
lazy from flowtool.learn.trees.c45 import C45Options

J48_VALUE_FLAGS = "-C -M"
J48_BOOLEAN_FLAGS = "-U -O -B -S -J -L -doNotMakeSplitPointActualValue"
_IF_J48 = {"method": "j48"}


class C45Learner(Learner):
    """A learner whose `method` parameter can be "j48"."""

    prune: bool = param(True, "Prune", "Remove the branches that fit noise.", only_if=_IF_J48)
    confidence: float = param(
        0.25,
        "Pruning confidence",
        "A smaller value prunes a classification tree more.",
        ge=1e-6,
        le=0.5,
        only_if=_IF_J48 | {"prune": True},
    )
    min_leaf_rows: int = param(
        2, "Minimum rows in a leaf", "A split needs two branches of at least this weight.", ge=1, only_if=_IF_J48
    )
    binary_splits: bool = param(
        False, "Binary splits", "Split one category from the rest, instead of one branch for each.", only_if=_IF_J48
    )
    subtree_raising: bool = param(
        True,
        "Subtree raising",
        "Pruning may replace a node by its largest branch.",
        advanced=True,
        only_if=_IF_J48 | {"prune": True},
    )
    collapse: bool = param(
        True, "Collapse", "Remove the splits that do not reduce the training errors.", advanced=True, only_if=_IF_J48
    )
    mdl_correction: bool = param(
        True, "MDL correction", "Penalize a numeric column for its many thresholds.", advanced=True, only_if=_IF_J48
    )
    observed_thresholds: bool = param(
        True,
        "Thresholds from the data",
        "Lower each threshold from the midpoint to a value of the training rows.",
        advanced=True,
        only_if=_IF_J48,
    )

    leading_parameters = "class_column", "rounds", "method"  # they decide whether the others apply

    @classmethod
    def translate_j48_options(cls, options: WekaOptions) -> dict[str, Any]:
        return {
            "method": "j48",
            "prune": "-U" not in options,
            "confidence": options.get_float("-C", 0.25),
            "min_leaf_rows": options.get_int("-M", 2),
            "binary_splits": "-B" in options,
            "subtree_raising": "-S" not in options,
            "collapse": "-O" not in options,
            "mdl_correction": "-J" not in options,
            "observed_thresholds": "-doNotMakeSplitPointActualValue" not in options,
        }

    def create_c45_options(self) -> C45Options:
        return C45Options(
            confidence=self.confidence,
            min_leaf_weight=self.min_leaf_rows,
            prunes=self.prune,
            collapses=self.collapse,
            raises_subtrees=self.subtree_raising,
            has_binary_splits=self.binary_splits,
            uses_mdl_correction=self.mdl_correction,
            has_observed_thresholds=self.observed_thresholds,
        )
