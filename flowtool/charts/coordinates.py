"""Axis coordinates of rows, in data units: numbers, label codes, or days since 1970."""

from typing import NamedTuple

lazy import numpy as np

from flowtool.data import Column, ColumnType, Table
from flowtool.data.value_formatting import MILLISECONDS_PER_DAY
from flowtool.utils.typing import FloatArray
lazy from flowtool.data.hashing import hash_rows

AXIS_TYPES = (ColumnType.NUMERIC, ColumnType.NOMINAL, ColumnType.DATE)


class Viewport(NamedTuple):
    """The visible range of both axes, in data units."""

    left: float
    right: float
    bottom: float
    top: float


def resolve_column(table: Table, name: str, *types: ColumnType) -> Column:
    """Return the column `name`, which must have one of `types`.

    `name` may be a column range, which must then match exactly one column.
    """
    return table.schema.pick([table.schema[name].name], types)[0]


def to_coordinates(table: Table, column: Column) -> FloatArray:
    """Return the axis coordinate of each row for `column`, with NaN for a missing value."""
    values = table.cells(column.name)
    if column.type == ColumnType.DATE:
        return np.where(np.isnat(values), np.nan, values.view(np.int64) / MILLISECONDS_PER_DAY)
    return np.where(values < 0, np.nan, values) if column.type == ColumnType.NOMINAL else np.asarray(values)


def apply_nominal_jitter(
    coordinates: FloatArray, table: Table, column: Column, jitter: float, vertical: bool
) -> FloatArray:
    """Add a pseudo-random offset to the coordinates of a nominal column.

    The offset is a hash of the row id, so a lasso contains the same rows whichever other rows the table has.
    """
    if column.type != ColumnType.NOMINAL or not jitter:
        return coordinates
    uniform = (hash_rows([table.row_ids * 2 + (1 + vertical)]) >> 40) / 2**24
    return np.asarray(coordinates + (uniform - 0.5) * (0.9 * jitter))


def compute_axis_limits(column: Column, coordinates: FloatArray) -> tuple[float, float]:
    """Return the lower and upper limit of an axis that shows all `coordinates`, which must be finite."""
    if column.type == ColumnType.NOMINAL:
        return -0.6, max(len(column.labels), 1) - 0.4
    low, high = (
        np.clip([coordinates.min(), coordinates.max()], -1e300, 1e300).tolist() if len(coordinates) else (0.0, 1.0)
    )
    margin = max((high - low) * 0.05, abs(high) * 1e-12, 1e-300) if low < high else max(1.0, abs(high) * 1e-4)
    return low - margin, high + margin
