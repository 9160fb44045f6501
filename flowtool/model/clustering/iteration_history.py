"""Record each iteration of classic K-Means, for as many rows and columns as can be displayed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowtool import cluster
from flowtool.cluster.points import Points
from flowtool.data import ColumnType, Table, format_cell
from flowtool.data.redaction import PrivateLabels, mask_column
from flowtool.data.roles import list_id_columns
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.clustering.model import ClusteringModel
from flowtool.model.encoder import FeatureEncoder
from flowtool.utils.formatting import quote_value
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MAX_LISTED_ROWS = 20
_MAX_PLOTTED_ROWS = 2000
_MAX_COLUMNS = 12


class KMeansIteration(NamedTuple):
    old_centroids: FloatArray
    """The centroids at the start of the iteration."""
    distances: FloatArray
    """The distance from each listed row to each of `old_centroids`."""
    labels: LabelArray
    """The labels of the plotted rows."""
    counts: IndexArray
    """The size of each cluster, counted over all rows."""
    reassigned_count: int
    """The number of rows whose cluster changed in this iteration."""
    nonempty_clusters: IndexArray
    """The indices of the centroids that were assigned rows. The others are dropped."""
    new_centroids: FloatArray
    """The updated centroids of `nonempty_clusters`."""


class IterationHistory(NamedTuple):
    encoder: FeatureEncoder
    """The encoder for the recorded columns."""
    feature_count: int
    """The number of clustered columns, including those that were not recorded."""
    is_scaled: bool
    """Whether the distances are on scaled or weighted columns."""
    axis_columns: tuple[int, int]
    """The indices of the x and y columns among the recorded columns."""
    row_count: int
    values: FloatArray
    """The plotted rows, starting with the listed rows."""
    row_names: tuple[str, ...]
    """The display names of the listed rows."""
    start_row_names: tuple[str, ...]
    iterations: tuple[KMeansIteration, ...]
    converged: bool
    start_rows: tuple[int, ...]
    private_labels: PrivateLabels

    def redact(self, show_ids: bool) -> IterationHistory:
        columns = tuple(mask_column(column, self.private_labels) for column in self.encoder.columns)
        history = self._replace(encoder=replace(self.encoder, columns=columns))
        if show_ids:
            return history
        return history._replace(
            row_names=tuple(map(_format_row_number, range(len(self.row_names)))),
            start_row_names=tuple(map(_format_row_number, self.start_rows)),
        )


class IterationRecorder:
    """A collector of K-Means iterations. Pass `record_iteration` to the fit as its iteration callback.

    Classic K-Means has no transforms, so each coordinate holds one column's values. A column of weight 0 is constant
    in the points, and is not recorded.
    """

    def __init__(self, table: Table, encoder: FeatureEncoder, points: Points, x: str | None, y: str | None) -> None:
        self._table, self._encoder, self._weights = table, encoder, points.weights
        self._axis_columns = _resolve_axis_columns(table, encoder, x, y)
        weighted_indices = np.flatnonzero(encoder.column_weights).tolist()
        self._column_indices = sorted({*weighted_indices[:_MAX_COLUMNS], *self._axis_columns})
        listed_rows = np.arange(min(len(points), _MAX_LISTED_ROWS))
        evenly_spaced_rows = (
            np.linspace(0, len(points) - 1, min(len(points), _MAX_PLOTTED_ROWS)).round().astype(np.int64)
        )
        self._plotted_rows = np.union1d(listed_rows, evenly_spaced_rows)
        self._listed_points = points.select_rows(listed_rows)
        self._plotted_values = points.take(self._plotted_rows)[:, self._column_indices]
        self._previous_labels = np.full(len(points), -1, np.int32)
        self._iterations: list[KMeansIteration] = []

    def record_iteration(self, old_centroids: FloatArray, labels: LabelArray, new_centroids: FloatArray) -> None:
        distances = np.column_stack(
            [cluster.compute_distances_to_centroid(self._listed_points, centroid) for centroid in old_centroids]
        )
        counts = np.bincount(labels, minlength=len(old_centroids))
        is_nonempty = (counts if self._weights is None else np.bincount(labels, self._weights, len(old_centroids))) > 0
        reassigned_count = int(np.count_nonzero(labels != self._previous_labels))
        self._previous_labels = labels if is_nonempty.all() else (np.cumsum(is_nonempty) - 1).astype(np.int32)[labels]
        old_centroids, new_centroids = old_centroids[:, self._column_indices], new_centroids[:, self._column_indices]
        self._iterations.append(
            KMeansIteration(
                old_centroids,
                distances,
                labels[self._plotted_rows],
                counts,
                reassigned_count,
                np.flatnonzero(is_nonempty),
                new_centroids,
            )
        )

    def build_history(self, model: ClusteringModel) -> IterationHistory:
        full_encoder, columns = self._encoder, self._column_indices
        encoder = full_encoder.select_columns(columns)
        axis_columns = columns.index(self._axis_columns[0]), columns.index(self._axis_columns[1])
        row_names = self._format_row_names(range(len(self._listed_points)))
        start_row_names = self._format_row_names(model.start_rows)
        # All rows start in cluster 0, so a first iteration that leaves them there has converged.
        last_iteration = self._iterations[-1]
        converged = not last_iteration.reassigned_count or (
            len(self._iterations) == 1 and not last_iteration.counts[1:].any()
        )
        row_count, iterations = len(self._table), tuple(self._iterations)
        return IterationHistory(
            encoder,
            sum(map(bool, full_encoder.column_weights)),
            bool(full_encoder.format_scaled_distance_note()),
            axis_columns,
            row_count,
            self._plotted_values,
            row_names,
            start_row_names,
            iterations,
            converged,
            model.start_rows,
            model.private_labels,
        )

    def _format_row_names(self, rows: range | tuple[int, ...]) -> tuple[str, ...]:
        """Return each row's id, or else its number from 1, as in the table view."""
        id_column = next(iter(list_id_columns(self._table.schema)), None)
        id_values = id_column and self._table.cells(id_column.name)
        return tuple((id_column and format_cell(id_column, id_values, row)) or _format_row_number(row) for row in rows)


def _format_row_number(row: int) -> str:
    return tr("row {number}", number=row + 1)


def _resolve_axis_columns(table: Table, encoder: FeatureEncoder, x: str | None, y: str | None) -> tuple[int, int]:
    """Return the indices of `x` and `y` among the feature columns.

    An axis that is None takes the next unused column, numeric columns first.
    """
    index_by_name = {column.name: j for j, column in enumerate(encoder.columns) if encoder.column_weights[j]}
    requested = {name: index_by_name.get(table.schema[name].name, -1) for name in (x, y) if name is not None}
    for name, index in requested.items():
        if index < 0:
            raise FlowtoolError(
                tr(
                    "Column {column} is not clustered, so the centroids have no coordinate on it.",
                    column=quote_value(name),
                )
            )
    preference_order = sorted(
        index_by_name.values(), key=lambda j: (j in requested.values(), encoder.columns[j].type != ColumnType.NUMERIC)
    )
    fallback_indices = iter(preference_order * 2)
    x_index, y_index = (next(fallback_indices) if name is None else requested[name] for name in (x, y))
    return x_index, y_index
