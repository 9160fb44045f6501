"""Preprocessing: fitted column steps that replay on new rows, and joining, grouping and sampling."""

lazy from flowtool.prep.append import concatenate_tables
lazy from flowtool.prep.baskets.layout import BasketLayout, detect_basket_layout
lazy from flowtool.prep.baskets.transactions import Transactions, extract_transactions
lazy from flowtool.prep.discretization import DiscretizeStep
lazy from flowtool.prep.drop import DropColumnsStep, classify_constant_or_unique_column
lazy from flowtool.prep.edit_columns import ColumnEdit, EditColumnsStep
lazy from flowtool.prep.formula import FormulaStep, apply_formula
lazy from flowtool.prep.grouping import AggregateSpec, aggregate_groups
lazy from flowtool.prep.imputation import ImputeStep, compute_fill_values
lazy from flowtool.prep.index_sampling import compute_sample_size, sample_row_indices
lazy from flowtool.prep.indicator_labels import find_private_indicator_labels
lazy from flowtool.prep.join import join_tables
lazy from flowtool.prep.lineage import (
    ColumnDerivingStep,
    find_source_columns,
    prune_each_step,
    prune_steps,
    replay_steps,
)
lazy from flowtool.prep.mask import MaskStep
lazy from flowtool.prep.numeric_to_nominal import NumericToNominalStep, remap_codes
lazy from flowtool.prep.one_hot import OneHotStep, count_one_hot_columns
lazy from flowtool.prep.original_value_restoration import (
    RestoreOriginalValuesStep,
    find_scaled_columns,
    restore_original_values,
)
lazy from flowtool.prep.outliers import CapStep, compute_outlier_bounds
lazy from flowtool.prep.pca import PcaStep
lazy from flowtool.prep.rescale import RescaleStep
lazy from flowtool.prep.rounding import round_numeric_columns
lazy from flowtool.prep.selection.scores import score_columns
lazy from flowtool.prep.size_limits import validate_result_size
lazy from flowtool.prep.table_sampling import sample_table
lazy from flowtool.prep.unique_names import make_unique_names

__all__ = [
    "AggregateSpec",
    "BasketLayout",
    "CapStep",
    "ColumnDerivingStep",
    "ColumnEdit",
    "DiscretizeStep",
    "DropColumnsStep",
    "EditColumnsStep",
    "FormulaStep",
    "ImputeStep",
    "MaskStep",
    "NumericToNominalStep",
    "OneHotStep",
    "PcaStep",
    "RescaleStep",
    "RestoreOriginalValuesStep",
    "Transactions",
    "aggregate_groups",
    "apply_formula",
    "classify_constant_or_unique_column",
    "compute_fill_values",
    "compute_outlier_bounds",
    "compute_sample_size",
    "concatenate_tables",
    "count_one_hot_columns",
    "detect_basket_layout",
    "extract_transactions",
    "find_private_indicator_labels",
    "find_scaled_columns",
    "find_source_columns",
    "join_tables",
    "make_unique_names",
    "prune_each_step",
    "prune_steps",
    "remap_codes",
    "replay_steps",
    "restore_original_values",
    "round_numeric_columns",
    "sample_row_indices",
    "sample_table",
    "score_columns",
    "validate_result_size",
]
