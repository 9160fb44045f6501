"""The keys of a model file are a stored format: changing one needs a new version and a migration."""

from dataclasses import dataclass
from typing import Annotated, get_type_hints

import pytest
from pydantic import Field
from pydantic.fields import FieldInfo

from flowtool.learn.dense_encoding import DenseInput
from flowtool.learn.linear.terms import LinearTerm
from flowtool.learn.svm import KernelFunction
from flowtool.model import EstimatorSpec, MethodDescription
from flowtool.model.clustering.predictors import PREDICTOR_CLASSES
from flowtool.model.encoding.transforms import ColumnScaling, NumericTransform
from flowtool.model.histograms import Histogram
from flowtool.model.serialization.json_encoder import map_fields_to_json_keys
from flowtool.model.serialization.model_file import STEP_CLASSES
from flowtool.model.serialization.tagged_types import deserialize_tagged, serialize_tagged
from flowtool.model.supervised import predictors as supervised_predictors
from flowtool.prep.edit_columns import ColumnEdit
from flowtool.prep.outliers import Bounds
from flowtool.prep.pca import PcaInputFeature
from flowtool.prep.pivot import PivotOperation
from flowtool.prep.rescale import Scaling
from flowtool.prep.rfm import RfmOperation
from flowtool.prep.row_filters import RowFilter

STEP_KEYS = {
    "remove": "names order",
    "edit": "edits scaled",
    "fill": "values",
    "rescale": "scalings",
    "cap": "bounds",
    "bins": "cuts weka_precision",
    "numbers-to-labels": "numbers",
    "indicators": "outputs",
    "projection": "replaced terms loadings shares",
    "formula": "name expression inputs figures type labels",
    "mask": "condition names",
    "restore": "order",
}
PREDICTOR_KEYS = {
    "nearest-centre": "",
    "greatest-membership": "fuzziness",
    "most-probable": "priors means covariances chances",
    "cut-tree": "rows link order joins heights weights",
    "core-rows": "rows clusters radius",
    "nearest-row": "rows clusters reaches",
    "concept-leaf": "parents statistics acuity column_weights",
    "concept-node": "parents statistics acuity column_weights",
    "dense-cells": "edges columns cells",
}
SUPERVISED_PREDICTOR_KEYS = {
    "zero-r": "prediction",
    "one-r": "column thresholds classes class_count has_missing correct total",
    "naive-bayes": "priors statistics",
    "binned-naive-bayes": "priors statistics cuts",
    "kernel-naive-bayes": "priors statistics kernels",
    "knn": "k weighting class_count widen_ranges lows highs missing values targets weights",
    "linear-regression": "terms intercepts reference_labels",
    "logistic-regression": "terms intercepts reference_labels reference_class ridge",
    "svm": "inputs kernel class_count vectors coefficients intercepts sigmoids",
    "neural-network": "inputs activation layers classifier",
}
KEYS_BY_CLASS = {
    **{supervised_predictors.PREDICTOR_CLASSES[tag]: keys for tag, keys in SUPERVISED_PREDICTOR_KEYS.items()},
    LinearTerm: "column labels missing deviation coefficients integral",
    DenseInput: "column label missing origin width",
    KernelFunction: "name gamma degree offset",
    **{STEP_CLASSES[tag]: keys for tag, keys in STEP_KEYS.items()},
    **{PREDICTOR_CLASSES[tag]: keys for tag, keys in PREDICTOR_KEYS.items()},
    ColumnEdit: "name type role merge order labels decimal day_order percentages",
    RfmOperation: "customer date amount quantity invoice as_of_day as_of_fixed window_days key_matching cuts kind",
    PivotOperation: "by column value function key_matching categories outputs rare_categories column_is_id kind",
    RowFilter: "action columns match key_matching",
    Histogram: "counts edges labels magnitudes",
    Bounds: "low high",
    Scaling: "offset divisor factor shift",
    PcaInputFeature: "column label fill mean divisor",
    ColumnScaling: "offset span low high",
    NumericTransform: "knots outputs tail_scale tail_slope minimum maximum rank_fraction",
    MethodDescription: "name settings start details",
    EstimatorSpec: "type params",
}


def test_every_built_in_step_and_predictor_is_pinned():
    classes = {*STEP_CLASSES.values(), *PREDICTOR_CLASSES.values()}
    assert {cls for cls in classes if cls.__module__.startswith("flowtool.")} <= KEYS_BY_CLASS.keys()


@pytest.mark.parametrize("cls", KEYS_BY_CLASS, ids=lambda cls: cls.__name__)
def test_every_stored_field_has_its_pinned_key_as_alias(cls):
    hints, keys = get_type_hints(cls, include_extras=True), map_fields_to_json_keys(cls)
    aliases = [FieldInfo.from_annotation(hints[name]).alias for name in keys]
    assert aliases == list(keys.values()) == KEYS_BY_CLASS[cls].split()


def test_renamed_field_keeps_its_key():
    @dataclass
    class Renamed:
        new_name: Annotated[int, Field(alias="old_name")]

    entry = serialize_tagged("step", {"renamed": Renamed}, Renamed(3))
    assert entry == {"step": "renamed", "plugin": "tests", "old_name": 3}
    assert deserialize_tagged("steps[0]", "step", {"renamed": Renamed}, entry) == Renamed(3)
