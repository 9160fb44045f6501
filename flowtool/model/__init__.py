"""Fitted models: input schema, preprocessing, prediction and serialization."""

lazy from flowtool.model.base import Model, PredictionResult, register_model_kind
lazy from flowtool.model.clustering.cluster_names import (
    compute_cluster_signatures,
    match_cluster_signatures,
    resolve_cluster_names,
    update_cluster_name_entries,
)
lazy from flowtool.model.clustering.fitted import MethodDescription
lazy from flowtool.model.clustering.iteration_history import IterationHistory, IterationRecorder, KMeansIteration
lazy from flowtool.model.clustering.label_columns import LABEL_COLUMN_TYPES, factorize_column
lazy from flowtool.model.clustering.model import (
    ClusterColumn,
    ClusteringModel,
    format_default_cluster_name,
)
lazy from flowtool.model.clustering.output_columns import MembershipColumn, add_membership_and_distance_columns
lazy from flowtool.model.clustering.result import ClusteringResult
lazy from flowtool.model.encoder import FeatureEncoder
lazy from flowtool.model.encoding.descriptions import ColumnDescription
lazy from flowtool.model.feature_selection import (
    FEATURE_TYPES,
    SELECTABLE_FEATURE_TYPES,
    select_feature_columns,
    suggest_class_role,
)
lazy from flowtool.model.input_alignment import read_table_for_model
lazy from flowtool.model.loading import load_model
lazy from flowtool.model.output_column import get_scoring_record
lazy from flowtool.model.pipeline import EstimatorSpec, get_required_inputs
lazy from flowtool.model.preprocessing import build_model_input, prepare_model_input, recover_model_input
lazy from flowtool.model.reference_dates import copy_reference_dates, parse_as_of_date
lazy from flowtool.model.serialization.model_file import ModelFileSchema, register_step
lazy from flowtool.model.supervised.model import PredictionColumn, SupervisedModel

__all__ = [
    "FEATURE_TYPES",
    "LABEL_COLUMN_TYPES",
    "SELECTABLE_FEATURE_TYPES",
    "ClusterColumn",
    "ClusteringModel",
    "ClusteringResult",
    "ColumnDescription",
    "EstimatorSpec",
    "FeatureEncoder",
    "IterationHistory",
    "IterationRecorder",
    "KMeansIteration",
    "MembershipColumn",
    "MethodDescription",
    "Model",
    "ModelFileSchema",
    "PredictionColumn",
    "PredictionResult",
    "SupervisedModel",
    "add_membership_and_distance_columns",
    "build_model_input",
    "compute_cluster_signatures",
    "copy_reference_dates",
    "factorize_column",
    "format_default_cluster_name",
    "get_required_inputs",
    "get_scoring_record",
    "load_model",
    "match_cluster_signatures",
    "parse_as_of_date",
    "prepare_model_input",
    "read_table_for_model",
    "recover_model_input",
    "register_model_kind",
    "register_step",
    "resolve_cluster_names",
    "select_feature_columns",
    "suggest_class_role",
    "update_cluster_name_entries",
]
