"""A silhouette plot: the silhouette coefficient of each row, grouped by cluster."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flowtool.charts.chart import Chart
from flowtool.charts.table_preview_cache import format_sample_note
from flowtool.data import CLUSTER_COLUMN, Column, ColumnType, Table
from flowtool.evaluation import LabeledPoints, describe_silhouette
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters, format_display_number, format_text_table
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray
lazy from flowtool.charts.clustering.silhouette_drawing import draw_silhouettes
lazy from flowtool.charts.rendering.figure import ChartFigure


class ClusterSilhouette(NamedTuple):
    """The silhouette coefficients of one cluster, which are drawn as one band."""

    name: str
    code: int
    size: float
    mean: float
    negative_fraction: float
    """The weighted fraction of the cluster's rows that are nearer to another cluster."""
    values: FloatArray
    """In descending order."""
    cumulative_fractions: FloatArray
    """The weighted fraction of the cluster up to and including each of `values`."""


@dataclass(frozen=True, eq=False)
class SilhouetteChart(Chart):
    title = mark_translatable("Silhouette")

    mean: float
    clusters: tuple[ClusterSilhouette, ...]
    sample_note: str
    method_note: str
    table: Table | None = None
    column: Column | None = None
    """The column of `table` that contains the cluster labels, or None if a click cannot select rows."""

    @classmethod
    def from_labeled_points(
        cls,
        labeled_points: LabeledPoints,
        max_rows: int | None,
        seed: int,
        progress_callback: ProgressCallback,
        column_name: str | None = None,
    ) -> SilhouetteChart:
        silhouette = labeled_points.compute_silhouette(max_rows, seed, progress_callback)
        weights = labeled_points.points.weights
        sizes, clusters = np.bincount(labeled_points.labels, weights), []
        split_indices = np.cumsum(np.bincount(labeled_points.labels[silhouette.rows]))[:-1]
        for cluster, members in enumerate(np.split(np.arange(len(silhouette.rows)), split_indices)):
            members = members[np.argsort(-silhouette.values[members], kind="stable")]
            values = silhouette.values[members]
            fractions = np.ones(len(members)) if weights is None else weights[silhouette.rows[members]]
            fractions = fractions / fractions.sum()
            statistics = (
                float(sizes[cluster]),
                float(silhouette.cluster_means[cluster]),
                float(fractions[values < 0].sum()),
            )
            clusters.append(
                ClusterSilhouette(
                    labeled_points.names[cluster],
                    labeled_points.original_codes[cluster],
                    *statistics,
                    values,
                    fractions.cumsum(),
                )
            )
        table, column_name = labeled_points.table, column_name or CLUSTER_COLUMN
        note = f"{labeled_points.format_sample_note(silhouette)} {format_sample_note(table)}".strip()
        chart = cls(silhouette.mean, tuple(clusters), note, labeled_points.method_note)
        return (
            replace(chart, table=table, column=table.schema[column_name])
            if table.schema.has_column(column_name, ColumnType.NOMINAL)
            else chart
        )

    @property
    def interpretation(self) -> str:
        sentence = tr(
            "Mean silhouette {mean}: {interpretation}.",
            mean=format_number(self.mean, ".2f"),
            interpretation=describe_silhouette(self.mean),
        )
        return f"{sentence} {self.sample_note}".strip()

    def draw(self, figure: ChartFigure) -> None:
        draw_silhouettes(self, figure)

    def get_min_height(self, width: int) -> int:
        return min(100 + 24 * len(self.clusters), 2500)

    def text(self) -> str:
        rows = [
            [
                escape_control_characters(cluster.name),
                format_display_number(cluster.size),
                format_number(cluster.mean, ".4f"),
                f"{cluster.negative_fraction:.0%}",
            ]
            for cluster in self.clusters
        ]
        table = format_text_table([[tr("Cluster"), tr("Size"), tr("Silhouette"), tr("Nearer to another")], *rows])
        return "\n".join([self.interpretation, "", *table, "", self.method_note])
