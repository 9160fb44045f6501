"""Chart descriptions and their rendering with matplotlib, without Qt."""

lazy from flowtool.charts.chart import CHART_EXTENSIONS, EXPORT_SIZE, Chart
lazy from flowtool.charts.clustering.comparison import ComparisonChart
lazy from flowtool.charts.clustering.dendrogram import Dendrogram
lazy from flowtool.charts.clustering.k_distances import KDistanceChart
lazy from flowtool.charts.clustering.k_scores import KScoresChart
lazy from flowtool.charts.clustering.kmeans_iterations import KMeansStepsChart
lazy from flowtool.charts.clustering.silhouette import SilhouetteChart
lazy from flowtool.charts.clustering.stability import StabilityChart
lazy from flowtool.charts.coordinates import AXIS_TYPES, Viewport
lazy from flowtool.charts.distributions import DistributionsChart
lazy from flowtool.charts.drift import DriftChart
lazy from flowtool.charts.migration import MigrationChart
lazy from flowtool.charts.pca_projection import get_cached_pca_projection
lazy from flowtool.charts.rendering.export import RenderedChart, render_chart_to_pixels, render_png, save_chart
lazy from flowtool.charts.rendering.figure import Box, ChartFigure, HitRegion, PlotArea
lazy from flowtool.charts.scatter import ScatterChart
lazy from flowtool.charts.scatter_drawing import ScatterTitlesAndLegend, ScatterViewportLayer, render_scatter_layer
lazy from flowtool.charts.scatter_matrix import ScatterMatrix
lazy from flowtool.charts.selection.predicates import (
    MAX_LASSO_VERTICES,
    Highlight,
    LabelPredicate,
    LassoPredicate,
    RangePredicate,
    RowNumberPredicate,
    SelectionPredicate,
    evaluate_selection,
    select_matching_rows,
)
lazy from flowtool.charts.selection.rematching import (
    attach_signatures,
    get_or_create_segment_predicates,
    needs_signature,
    remap_predicate_segment_codes,
)
lazy from flowtool.charts.style import DARK_STYLE, LIGHT_STYLE, ChartStyle, get_group_color, get_label_color
lazy from flowtool.charts.table_preview_cache import format_sample_note, get_cached_preview, load_preview
lazy from flowtool.charts.tsne import compute_tsne_embedding

__all__ = [
    "AXIS_TYPES",
    "CHART_EXTENSIONS",
    "DARK_STYLE",
    "EXPORT_SIZE",
    "LIGHT_STYLE",
    "MAX_LASSO_VERTICES",
    "Box",
    "Chart",
    "ChartFigure",
    "ChartStyle",
    "ComparisonChart",
    "Dendrogram",
    "DistributionsChart",
    "DriftChart",
    "Highlight",
    "HitRegion",
    "KDistanceChart",
    "KMeansStepsChart",
    "KScoresChart",
    "LabelPredicate",
    "LassoPredicate",
    "MigrationChart",
    "PlotArea",
    "RangePredicate",
    "RenderedChart",
    "RowNumberPredicate",
    "ScatterChart",
    "ScatterMatrix",
    "ScatterTitlesAndLegend",
    "ScatterViewportLayer",
    "SelectionPredicate",
    "SilhouetteChart",
    "StabilityChart",
    "Viewport",
    "attach_signatures",
    "compute_tsne_embedding",
    "evaluate_selection",
    "format_sample_note",
    "get_cached_pca_projection",
    "get_cached_preview",
    "get_group_color",
    "get_label_color",
    "get_or_create_segment_predicates",
    "load_preview",
    "needs_signature",
    "remap_predicate_segment_codes",
    "render_chart_to_pixels",
    "render_png",
    "render_scatter_layer",
    "save_chart",
    "select_matching_rows",
]
