"""The Qt model of a table, with the cluster column first and colored."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor

from flowtool import prep
from flowtool.charts import get_label_color
from flowtool.data import CLUSTER_COLUMN, Column, ColumnType, ColumnValues, Role, Table, format_cell
from flowtool.data.block import concatenate_values
from flowtool.language import format_number, localize_number, tr
from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme, with_opacity
from flowtool.ui.widgets import format_tooltip
from flowtool.utils.formatting import escape_control_characters

ModelIndex = QModelIndex | QPersistentModelIndex

_ROOT_INDEX = QModelIndex()
# Qt queries seven roles for every painted cell, and ints compare faster than its enums.
_DISPLAY_ROLE, _ICON_ROLE, _TOOLTIP_ROLE, _ALIGNMENT_ROLE, _BACKGROUND_ROLE, _FOREGROUND_ROLE = (  # not translated
    int(getattr(Qt.ItemDataRole, f"{name}Role"))
    for name in ("Display", "Decoration", "ToolTip", "TextAlignment", "Background", "Foreground")
)
_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class ColumnBlocks(NamedTuple):
    """A column with its values in each block. Concatenating all columns would freeze the window."""

    column: Column
    block_values: list[ColumnValues]

    def concatenate(self) -> ColumnValues:
        return concatenate_values(self.block_values)


class TableModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.columns: list[ColumnBlocks] = []
        self._block_offsets = [0]
        self._row_count = 0
        self._row_order: NDArray[np.intp] | None = None
        self._cluster_codes: ColumnValues = None
        self._highlight_mask: NDArray[np.bool_] | None = None

    def set_table(self, table: Table) -> None:
        self.beginResetModel()
        has_clusters = table.schema.has_column(CLUSTER_COLUMN, ColumnType.NOMINAL)
        columns = sorted(table.schema, key=lambda column: not (has_clusters and column.name == CLUSTER_COLUMN))
        blocks = list(table.blocks)
        self.columns = [ColumnBlocks(column, [block.cells[column.name] for block in blocks]) for column in columns]
        self._block_offsets = [0, *accumulate(map(len, blocks))]
        if (weights := table.weights) is not None:
            (name,) = prep.make_unique_names(["(weight)"], table.schema.names)
            weight_column = Column(name, ColumnType.NUMERIC, role=Role.IGNORED)
            self.columns.append(ColumnBlocks(weight_column, np.split(weights, self._block_offsets[1:-1])))
        self._row_count, self._row_order, self._highlight_mask = len(table), None, None
        self._cluster_codes = table.cells(CLUSTER_COLUMN) if has_clusters else None
        self.endResetModel()

    def set_row_order(self, order: NDArray[np.intp] | None) -> None:
        """Display the table rows at the indices `order`. None displays all rows in their original order."""
        if order is not self._row_order:
            self.beginResetModel()
            self._row_order = order
            self._row_count = self._block_offsets[-1] if order is None else len(order)
            self.endResetModel()

    def set_highlight_mask(self, mask: NDArray[np.bool_] | None) -> None:
        self._highlight_mask = mask
        self.dataChanged.emit(self.index(0, 0), self.index(self._row_count - 1, len(self.columns) - 1))

    @property
    def row_order(self) -> NDArray[np.intp] | None:
        return self._row_order

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return self._row_count

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(self.columns)

    def map_to_source_row(self, view_row: int) -> int:
        """Return the table's row index for the displayed row `view_row`."""
        return view_row if self._row_order is None else int(self._row_order[view_row])

    def get_cell_text(self, view_row: int, column: int) -> str | None:
        row = self.map_to_source_row(view_row)
        block = bisect_right(self._block_offsets, row) - 1
        schema_column, block_values = self.columns[column]
        return format_cell(schema_column, block_values[block], row - self._block_offsets[block])

    def data(self, index: ModelIndex, role: int = _DISPLAY_ROLE) -> Any:
        if role == _DISPLAY_ROLE:
            text = self.get_cell_text(index.row(), index.column())
            if text and self.columns[index.column()][0].type == ColumnType.NUMERIC:
                return localize_number(text)
            return "?" if text is None else escape_control_characters(text[:200])
        if role == _ALIGNMENT_ROLE:
            return _ALIGN_RIGHT if self.columns[index.column()][0].type == ColumnType.NUMERIC else _ALIGN_LEFT
        if role == _FOREGROUND_ROLE and self.get_cell_text(index.row(), index.column()) is None:
            return QColor(get_theme().warning)
        if (
            role == _BACKGROUND_ROLE
            and self._highlight_mask is not None
            and self._highlight_mask[self.map_to_source_row(index.row())]
        ):
            return with_opacity(get_theme().accent, 0.14)
        if role in (_ICON_ROLE, _BACKGROUND_ROLE) and self._cluster_codes is not None and index.column() == 0:
            color = get_label_color(
                self.columns[0][0].labels, int(self._cluster_codes[self.map_to_source_row(index.row())])
            )
            return get_icon("circle", color) if role == _ICON_ROLE else with_opacity(color, 0.16)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY_ROLE) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return (
                format_number(self.map_to_source_row(section) + 1)
                if role == _DISPLAY_ROLE
                else _ALIGN_RIGHT
                if role == _ALIGNMENT_ROLE
                else None
            )
        column = self.columns[section][0]
        if role == _TOOLTIP_ROLE:
            return format_tooltip(
                f"{column.name}\n{tr(column.type)}, {tr(column.role)}\n"
                + tr("Click to sort, or press S in the column.")
            )
        if role == _ALIGNMENT_ROLE:
            return _ALIGN_RIGHT if column.type == ColumnType.NUMERIC else _ALIGN_LEFT
        return escape_control_characters(column.name) if role == _DISPLAY_ROLE else None
