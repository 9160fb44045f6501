"""Segment profiles: statistics, descriptions, decision rules and row explanations."""

lazy from flowtool.model.profile.decision_rules import DecisionRule
lazy from flowtool.model.profile.distinguishing_features import DistinguishingFeature
lazy from flowtool.model.profile.feature_phrases import describe_feature
lazy from flowtool.model.profile.heatmap import HeatmapRow
lazy from flowtool.model.profile.measures import (
    CLASS_TYPES,
    SegmentOutcome,
    SegmentTotal,
    choose_class_label,
    format_lift,
    format_rate,
)
lazy from flowtool.model.profile.profile import Profile
lazy from flowtool.model.profile.representatives import RepresentativeRow
lazy from flowtool.model.profile.row_explanation import RowExplanation, why
lazy from flowtool.model.profile.segment_summary import SegmentSummary
lazy from flowtool.model.profile.segmented_table import SegmentedTable

__all__ = [
    "CLASS_TYPES",
    "DecisionRule",
    "DistinguishingFeature",
    "HeatmapRow",
    "Profile",
    "RepresentativeRow",
    "RowExplanation",
    "SegmentOutcome",
    "SegmentSummary",
    "SegmentTotal",
    "SegmentedTable",
    "choose_class_label",
    "describe_feature",
    "format_lift",
    "format_rate",
    "why",
]
