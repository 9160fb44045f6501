"""Clustering algorithms and metrics: arrays in, arrays out."""

lazy from flowtool.cluster.canopy import (
    Canopies,
    CanopySettings,
    compute_weka_canopy_radius,
    estimate_canopy_radius,
    find_canopies,
)
lazy from flowtool.cluster.cobweb.category_utility import ConceptScorer, count_concept_statistics
lazy from flowtool.cluster.cobweb.growth import grow_concept_tree
lazy from flowtool.cluster.cobweb.text import format_concept_tree
lazy from flowtool.cluster.cobweb.tree import ConceptTree
lazy from flowtool.cluster.column_points import ColumnPoints
lazy from flowtool.cluster.constrained.constraints import InfeasibleConstraintsError, LinkConstraints, SizeLimits
lazy from flowtool.cluster.constrained.fit import fit_constrained_kmeans
lazy from flowtool.cluster.distance import CentroidDistances, compute_own_and_runner_up_distances
lazy from flowtool.cluster.farthest_first import choose_farthest_rows
lazy from flowtool.cluster.fuzzy_cmeans import (
    FuzzyFit,
    choose_fuzziness,
    compute_memberships,
    fit_fuzzy_cmeans,
    have_centroids_collapsed,
)
lazy from flowtool.cluster.kmeans.centroids import build_fit_from_labels, initialize_with_kmeans, sort_clusters_by_size
lazy from flowtool.cluster.kmeans.global_search import fit_kmeans_by_global_search
lazy from flowtool.cluster.kmeans.incremental import (
    BatchAssignment,
    PriorClusters,
    assign_batches,
    fit_incremental_kmeans,
)
lazy from flowtool.cluster.kmeans.lloyd import ClusterFit, IterationCallback, assign_clusters, run_lloyd
lazy from flowtool.cluster.kmeans.shard import MAX_ROWS_FOR_ORDERED_SUMS
lazy from flowtool.cluster.kmeans.weka import choose_weka_initial_rows, fit_weka_kmeans
lazy from flowtool.cluster.kmedoids.fit import KMedoidsFit, fit_kmedoids
lazy from flowtool.cluster.metrics.dispersion import compute_dispersion_scores, compute_distances_to_centroid
lazy from flowtool.cluster.metrics.external import compute_adjusted_rand_and_nmi, match_clusters_to_classes
lazy from flowtool.cluster.metrics.silhouette import SilhouetteScores, compute_silhouette
lazy from flowtool.cluster.mixture.cross_validation import select_k_by_cross_validation
lazy from flowtool.cluster.mixture.e_step import Mixture, predict_components, predict_probabilities
lazy from flowtool.cluster.mixture.em import EmSettings, MixtureFit, compute_bic_by_k, fit_mixture, refit_mixture
lazy from flowtool.cluster.mixture.from_labels import fit_mixture_to_labels
lazy from flowtool.cluster.neighbors.kd_tree import build_kd_tree
lazy from flowtool.cluster.neighbors.queries import find_nearest_tags
lazy from flowtool.cluster.neighbors.tiles import (
    convert_costs_to_distances,
    convert_distance_to_cost,
    find_nonzero_weight_rows,
    scale_rows,
)
lazy from flowtool.cluster.points import Points, Space, StoredPoints
lazy from flowtool.cluster.selection.k_sweep import KSweep, KTrial, get_sweep_sample_size, run_k_sweep
lazy from flowtool.cluster.transpose import stack_columns

__all__ = [
    "MAX_ROWS_FOR_ORDERED_SUMS",
    "BatchAssignment",
    "Canopies",
    "CanopySettings",
    "CentroidDistances",
    "ClusterFit",
    "ColumnPoints",
    "ConceptScorer",
    "ConceptTree",
    "EmSettings",
    "FuzzyFit",
    "InfeasibleConstraintsError",
    "IterationCallback",
    "KMedoidsFit",
    "KSweep",
    "KTrial",
    "LinkConstraints",
    "Mixture",
    "MixtureFit",
    "Points",
    "PriorClusters",
    "SilhouetteScores",
    "SizeLimits",
    "Space",
    "StoredPoints",
    "assign_batches",
    "assign_clusters",
    "build_fit_from_labels",
    "build_kd_tree",
    "choose_farthest_rows",
    "choose_fuzziness",
    "choose_weka_initial_rows",
    "compute_adjusted_rand_and_nmi",
    "compute_bic_by_k",
    "compute_dispersion_scores",
    "compute_distances_to_centroid",
    "compute_memberships",
    "compute_own_and_runner_up_distances",
    "compute_silhouette",
    "compute_weka_canopy_radius",
    "convert_costs_to_distances",
    "convert_distance_to_cost",
    "count_concept_statistics",
    "estimate_canopy_radius",
    "find_canopies",
    "find_nearest_tags",
    "find_nonzero_weight_rows",
    "fit_constrained_kmeans",
    "fit_fuzzy_cmeans",
    "fit_incremental_kmeans",
    "fit_kmeans_by_global_search",
    "fit_kmedoids",
    "fit_mixture",
    "fit_mixture_to_labels",
    "fit_weka_kmeans",
    "format_concept_tree",
    "get_sweep_sample_size",
    "grow_concept_tree",
    "have_centroids_collapsed",
    "initialize_with_kmeans",
    "match_clusters_to_classes",
    "predict_components",
    "predict_probabilities",
    "refit_mixture",
    "run_k_sweep",
    "run_lloyd",
    "scale_rows",
    "select_k_by_cross_validation",
    "sort_clusters_by_size",
    "stack_columns",
]
