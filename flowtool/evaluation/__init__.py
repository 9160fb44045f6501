"""Scoring, comparison and stability analysis of clusterings."""

lazy from flowtool.evaluation.comparison import compare_clusterings
lazy from flowtool.evaluation.comparison_result import ClusteringScores, ComparisonResult, PairwiseAgreement
lazy from flowtool.evaluation.labeled_points import DistanceOptions, LabeledPoints
lazy from flowtool.evaluation.row_alignment import find_common_row_indices
lazy from flowtool.evaluation.score_interpretation import KRecommendation, describe_silhouette
lazy from flowtool.evaluation.scores import EvaluationScores, compute_scores
lazy from flowtool.evaluation.stability import (
    RefitResult,
    Subsample,
    compute_mean_best_match_jaccard,
    measure_stability,
)
lazy from flowtool.evaluation.stability_result import SegmentStability, StabilityResult

__all__ = [
    "ClusteringScores",
    "ComparisonResult",
    "DistanceOptions",
    "EvaluationScores",
    "KRecommendation",
    "LabeledPoints",
    "PairwiseAgreement",
    "RefitResult",
    "SegmentStability",
    "StabilityResult",
    "Subsample",
    "compare_clusterings",
    "compute_mean_best_match_jaccard",
    "compute_scores",
    "describe_silhouette",
    "find_common_row_indices",
    "measure_stability",
]
