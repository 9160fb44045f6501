"""The data and state of a scatter plot, independent of its drawing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.charts.chart import Chart
from flowtool.charts.coordinates import (
    AXIS_TYPES,
    Viewport,
    apply_nominal_jitter,
    compute_axis_limits,
    resolve_column,
    to_coordinates,
)
from flowtool.charts.legend import count_group_sizes, resolve_color_column
from flowtool.charts.pca_projection import get_cached_pca_projection
from flowtool.charts.points.marker_style import StyleKeys, compute_row_marker_style_keys
from flowtool.charts.selection.predicates import Highlight, LassoPredicate, RowNumberPredicate, compute_polygon_mask
from flowtool.charts.style import get_label_style_index
from flowtool.charts.tsne import TsneEmbedding
from flowtool.data import Column, ColumnType, Role, Table, format_cell
from flowtool.data.redaction import mask_axis_column, mask_table
from flowtool.engine.output_types import register_output_type, summarize_output_table
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters
from flowtool.utils.parallel import ignore_progress
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.scatter_drawing import draw_scatter

_PROJECTION_AXIS = Column("", ColumnType.NUMERIC)
_TSNE_AXIS = Column("t-SNE", ColumnType.NUMERIC)
_MAX_TOOLTIP_COLUMNS = 14


class ScatterPoints(NamedTuple):
    """The rows that have a finite coordinate on both axes."""

    rows: NDArray[np.intp]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    group_sizes: dict[int, int]
    centroids: dict[int, tuple[float, float]]
    viewport: Viewport


@dataclass(frozen=True, eq=False)
class ScatterChart(Chart):
    title: ClassVar[str] = mark_translatable("Scatter")

    table: Table
    x: Column
    y: Column
    color: Column | None
    jitter: float
    show_centroids: bool
    projected: bool = False
    """True if the axes are a projection. `x` and `y` then apply when the projection is turned off."""
    embedding: TsneEmbedding | None = None
    """The coordinates of a t-SNE projection. Without it, a projection shows the principal components."""
    highlight: Highlight | None = None
    user_viewport: Viewport | None = None
    """The viewport that the user has panned or zoomed to."""
    base_chart: ScatterChart | None = None
    """The chart that this is a view of, whose `points` it shares."""
    style_source: ScatterChart | None = None
    """The chart with the same highlight, whose `style_keys` this one shares."""

    @classmethod
    def from_table(
        cls,
        table: Table,
        x: str | None = None,
        y: str | None = None,
        color: str | None = None,
        jitter: float = 0.6,
        show_centroids: bool = True,
        projected: bool = False,
    ) -> ScatterChart:
        """Create a scatter plot. An axis that is None gets the next unused feature, numeric columns first."""
        named_columns = {name: resolve_column(table, name, *AXIS_TYPES) for name in (x, y) if name is not None}
        default_columns = iter(
            sorted(get_plottable_columns(table), key=lambda column: column in named_columns.values()) * 2
        )
        x_column, y_column = (next(default_columns) if name is None else named_columns[name] for name in (x, y))
        return cls(table, x_column, y_column, resolve_color_column(table, color), jitter, show_centroids, projected)

    def draw(self, figure: ChartFigure) -> None:
        draw_scatter(self, figure)

    @property
    def nbytes(self) -> int:
        """The size in a cache once the chart is drawn. A view shares everything but its style keys."""
        return len(self.table) * (4 if self.base_chart else 28) + (
            self.highlight.row_ids.nbytes if self.highlight else 0
        )

    def with_viewport(self, viewport: Viewport | None) -> ScatterChart:
        return replace(
            self, user_viewport=viewport, base_chart=self.base_chart or self, style_source=self.style_source or self
        )

    def redact(self, show_ids: bool) -> ScatterChart:
        table = mask_table(self.table, show_ids)
        x, y = (mask_axis_column(table.schema[column.name], show_ids) for column in (self.x, self.y))
        if table is self.table and (x, y) == (self.x, self.y):
            return self
        color = self.color and table.schema[self.color.name]
        return replace(self, table=table, x=x, y=y, color=color, base_chart=None, style_source=None)

    def with_highlight(self, highlight: Highlight | None) -> ScatterChart:
        if highlight is self.highlight:
            return self
        return replace(self, highlight=highlight, base_chart=self.base_chart or self, style_source=None)

    def has_same_base_chart(self, other: ScatterChart) -> bool:
        return (self.base_chart or self) is (other.base_chart or other)

    @property
    def viewport(self) -> Viewport:
        return self.user_viewport or self.points.viewport

    @property
    def axis_columns(self) -> tuple[Column, Column]:
        if self.embedding:
            return _TSNE_AXIS, _TSNE_AXIS
        return (_PROJECTION_AXIS, _PROJECTION_AXIS) if self.projected else (self.x, self.y)

    def format_axis_title_candidates(self, axis: int) -> list[str]:
        """Return alternative titles for `axis` (0 for x, 1 for y), from the longest to the shortest."""
        if self.embedding:
            caveats = [tr("t-SNE: distances between groups mean little"), tr("t-SNE: gaps mean little")]
            return ["t-SNE"] if axis else caveats
        if not self.projected:
            return [self.axis_columns[axis].name]
        projection = get_cached_pca_projection(self.table)
        percentage = f"{projection.explained_variance_ratio[axis]:.0%}"
        names = ", ".join(projection.dominant_columns[axis])
        detailed_titles = [
            tr(
                "Projection {axis} explains {percentage} of the variance, mostly of {names}",
                axis=axis + 1,
                percentage=percentage,
                names=names,
            ),
            tr("Explains {percentage}: {names}", percentage=percentage, names=names),
        ]
        basic_title = tr(
            "Projection {axis} explains {percentage} of the variance", axis=axis + 1, percentage=percentage
        )
        return [*detailed_titles * bool(names), basic_title, tr("Explains {percentage}", percentage=percentage)]

    def make_predicate_from_lasso(self, outline: Sequence[tuple[float, float]]) -> LassoPredicate | RowNumberPredicate:
        if self.embedding:
            # An outline would select other rows on another processor, where t-SNE converges to another layout.
            rows, x, y = self.embedding
            is_inside = compute_polygon_mask(np.array(outline), x, y, ignore_progress)
            return RowNumberPredicate.from_table_rows(self.table, np.unique(self.table.row_ids[rows[is_inside]]))
        if self.projected:
            return LassoPredicate(
                outline=tuple(outline),
                explained_variance_ratio=get_cached_pca_projection(self.table).explained_variance_ratio,
            )
        return LassoPredicate.from_columns(self.x, self.y, self.jitter, outline)

    @property
    def lasso_outlines(self) -> list[tuple[tuple[float, float], ...]]:
        """The outlines of the lassos that were drawn on the current axes."""
        return (self.style_source or self)._lasso_outlines

    @cached_property
    def _lasso_outlines(self) -> list[tuple[tuple[float, float], ...]]:
        predicates = self.highlight.predicates if self.highlight and not self.embedding else ()
        return [
            predicate.outline
            for predicate in predicates
            if isinstance(predicate, LassoPredicate) and predicate == self.make_predicate_from_lasso(predicate.outline)
        ]

    @property
    def points(self) -> ScatterPoints:
        return (self.base_chart or self)._points

    @property
    def style_keys(self) -> StyleKeys:
        """The marker style key of each of `points`."""
        return (self.style_source or self)._style_keys

    @cached_property
    def _points(self) -> ScatterPoints:
        table, (x_column, y_column) = self.table, self.axis_columns
        if self.embedding:
            x, y = np.full((2, len(table)), np.nan)
            x[self.embedding.rows], y[self.embedding.rows] = self.embedding.x, self.embedding.y
        elif self.projected:
            x, y = get_cached_pca_projection(table)[:2]
        else:
            x, y = to_coordinates(table, x_column), to_coordinates(table, y_column)
        rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        visible = slice(None) if len(rows) == len(table) else rows
        groups = table.cells(self.color.name)[visible] if self.color else np.zeros(len(rows), np.int32)
        sizes, centroids = count_group_sizes(groups), {}
        if self.show_centroids and self.color and not self.embedding and len(sizes) <= 100:
            weights = np.ones(len(rows)) if table.weights is None else table.weights[visible]
            for group in sizes:
                members = np.flatnonzero(groups == group)
                if get_label_style_index(self.color.labels, group) >= 0 and (member_weights := weights[members]).any():
                    members = rows[members]
                    centroids[group] = (
                        _compute_centroid_coordinate(x_column, x[members], member_weights),
                        _compute_centroid_coordinate(y_column, y[members], member_weights),
                    )
        viewport = Viewport(*compute_axis_limits(x_column, x[visible]), *compute_axis_limits(y_column, y[visible]))
        x, y = (
            apply_nominal_jitter(x, table, x_column, self.jitter, False),
            apply_nominal_jitter(y, table, y_column, self.jitter, True),
        )
        return ScatterPoints(rows, x[visible], y[visible], sizes, centroids, viewport)

    @cached_property
    def _style_keys(self) -> StyleKeys:
        return compute_row_marker_style_keys(self.table, self.color, self.highlight)[self.points.rows]

    def find_nearest_row(self, x: float, y: float, x_radius: float, y_radius: float) -> int | None:
        """Return the row nearest to (`x`, `y`) within the ellipse of the given radii, or None."""
        points = self.points
        candidates = np.flatnonzero((points.x > x - x_radius) & (points.x < x + x_radius))
        distances = np.hypot((points.x[candidates] - x) / x_radius, (points.y[candidates] - y) / y_radius)
        return int(points.rows[candidates[distances.argmin()]]) if len(candidates) and distances.min() < 1 else None

    def format_tooltip(self, row: int) -> str:
        """Return the tooltip of `row`: its number, its id, color and axis values, and then its other values."""
        id_columns = [column for column in self.table.schema if column.role == Role.ID]
        columns = {c.name: c for c in (*id_columns, self.color, self.x, self.y, *self.table.schema) if c}
        lines = [tr("Row {number}", number=format_number(row + 1))]
        for name, column in list(columns.items())[:_MAX_TOOLTIP_COLUMNS]:
            text = format_cell(column, self.table.cells(name), row)
            lines.append(escape_control_characters(f"{name}: {'?' if text is None else text}"[:80]))
        return "\n".join(lines)


def get_plottable_columns(table: Table) -> list[Column]:
    """Return the columns that an axis can show: features first, and numeric columns first within each group."""
    columns = [column for column in table.schema if column.type in AXIS_TYPES]
    if not columns:
        raise FlowtoolError(tr("There is nothing to plot: the table has only string columns."))
    return sorted(columns, key=lambda column: (column.role != Role.FEATURE, AXIS_TYPES.index(column.type)))


def _compute_centroid_coordinate(column: Column, values: NDArray[np.float64], weights: NDArray[np.float64]) -> float:
    """Return the weighted mean of `values`, or their weighted mode for a nominal column."""
    if column.type == ColumnType.NOMINAL:
        return float(np.bincount(values.astype(np.intp), weights).argmax())
    return float(values @ (weights / weights.sum()))


register_output_type(ScatterChart, summarize=summarize_output_table)
