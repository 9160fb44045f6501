"""The regions of two numeric columns that a model assigns to each class or cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from flowtool.charts.chart import Chart
from flowtool.data import CLUSTER_COLUMN, Column, ColumnType, Table, get_missing_mask, take_values
from flowtool.data.redaction import mask_labels, select_rare_labels
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.model import Model
from flowtool.model.supervised.model import PREDICTION_COLUMN, SupervisedModel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray
lazy from flowtool.charts.decision_boundary_drawing import draw_decision_boundary
lazy from flowtool.charts.rendering.figure import ChartFigure

_MAX_GRID_SIZE, _MIN_GRID_SIZE = 160, 30
_MAX_GRID_CELLS = 1_000_000
_MAX_POINT_COUNT = 2000
_MARGIN = 0.04


@dataclass(frozen=True, eq=False)
class DecisionBoundaryChart(Chart):
    title = mark_translatable("Decision Boundary")

    axis_names: tuple[str, str]
    extent: tuple[float, float, float, float]
    """The least and the greatest x, then y."""
    labels: Sequence[str]
    grid_codes: LabelArray
    """The label at each [y, x], or -1."""
    points: FloatArray
    """Of shape (2, rows), for a sample of the rows."""
    point_codes: LabelArray
    """Each point's actual class or its cluster, or -1."""

    @classmethod
    def from_model(
        cls, model: Model, table: Table, axes: Sequence[Column], progress_callback: ProgressCallback
    ) -> Self:
        """Apply `model` to a grid over `axes`, with the other columns of the raw `table` at their median or mode."""
        if isinstance(model, SupervisedModel) and not model.class_count:
            raise FlowtoolError(tr("This model predicts numbers, so it has no boundaries between classes."))
        rows = np.flatnonzero(np.isfinite([table.cells(axis.name) for axis in axes]).all(axis=0))
        if not len(rows):
            raise FlowtoolError(tr("No row has a value on both axes."))
        sample = table.take(rows[np.unique(np.linspace(0, len(rows) - 1, _MAX_POINT_COUNT).astype(np.intp))])
        points = np.array([sample.cells(axis.name) for axis in axes])
        margins = _MARGIN * np.where(np.ptp(points, axis=1) > 0, np.ptp(points, axis=1), 1)
        lows, highs = points.min(axis=1) - margins, points.max(axis=1) + margins
        size = int(np.clip((_MAX_GRID_CELLS / len(table.schema)) ** 0.5, _MIN_GRID_SIZE, _MAX_GRID_SIZE))
        coordinates = np.meshgrid(*np.linspace(lows, highs, 2 * size + 1)[1::2].T)
        cells = {
            c.name: take_values(sample.cells(c.name), np.full(size**2, _find_typical_row(sample, c)))
            for c in table.schema
        }
        cells |= {axis.name: values.ravel() for axis, values in zip(axes, coordinates, strict=True)}
        grid = Table.from_columns(list(table.schema), list(cells.values()))
        name = PREDICTION_COLUMN if isinstance(model, SupervisedModel) else CLUSTER_COLUMN

        def predict(rows: Table) -> Table:
            return model.predict(rows, allow_mismatch=True, progress_callback=progress_callback).table

        scored_grid, scored_sample = predict(grid), predict(sample)
        point_codes = scored_sample.cells(name)
        if isinstance(model, SupervisedModel) and sample.schema.has_column(model.class_column.name):
            point_codes = np.nan_to_num(model.encode_targets(sample), nan=-1).astype(np.int32)
        return cls(
            (axes[0].name, axes[1].name),
            (lows[0], highs[0], lows[1], highs[1]),
            scored_grid.schema[name].labels,
            scored_grid.cells(name).reshape(size, size),
            points,
            point_codes,
        )

    def draw(self, figure: ChartFigure) -> None:
        draw_decision_boundary(self, figure)

    def redact(self, show_ids: bool) -> Self:
        counts = np.bincount(self.point_codes + 1, minlength=len(self.labels) + 1)[1:]
        return replace(self, labels=mask_labels(self.labels, select_rare_labels(self.labels, counts.tolist())))


def _find_typical_row(table: Table, column: Column) -> int:
    """Return the index of a row with the median or the mode of `column`."""
    values = table.cells(column.name)
    if column.type == ColumnType.STRING or not len(rows := np.flatnonzero(~get_missing_mask(values))):
        return 0
    if column.type == ColumnType.NOMINAL:
        return int(np.argmax(values == np.bincount(values[rows]).argmax()))
    return int(rows[np.argsort(values[rows], kind="stable")[len(rows) // 2]])
