"""The table model of the Data Grid editor, and conversion to and from clipboard text."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor

from flowtool.engine.parameter_types import MAX_GRID_CHARACTERS, describe_exceeded_grid_limits, describe_grid_limits
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import create_scaled_font

ModelIndex = QModelIndex | QPersistentModelIndex
GridRows = tuple[tuple[str, ...], ...]

_ItemRole = Qt.ItemDataRole
_ROOT_INDEX = QModelIndex()
_EXTRA_ROWS = 20
_EXTRA_COLUMNS = 12
_NUMBER_PATTERN = re.compile(r"[-+]?(\d+([.,]\d+)?|\d{1,3}([.,]\d{3})+([.,]\d+)?)")


def parse_clipboard_text(text: str) -> list[list[str]]:
    """Split `text` into rows of cells at tabs. Without tabs, infer the separator from the first line."""
    if len(text) > 2 * MAX_GRID_CHARACTERS:
        raise FlowtoolError(describe_grid_limits())
    first_line, _, rest = text.strip().replace("\r", "\n").partition("\n")
    is_single_cell = _NUMBER_PATTERN.fullmatch(first_line) or (not rest and ", " in first_line)
    separator = "\t" if "\t" in text or is_single_cell else max("\t;,", key=first_line.count)
    try:
        return [row or [""] for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator)]
    except csv.Error as error:
        raise FlowtoolError(tr("This text cannot be pasted as a table: {reason}.", reason=error)) from None


def format_clipboard_text(rows: Sequence[Sequence[str]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t", lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def _trim_and_pad_to_rectangle(rows: Sequence[Sequence[str]]) -> GridRows:
    """Remove trailing empty rows and columns, and pad the rows to equal length."""
    filled = [(r, c) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell]
    row_count, column_count = (max(indices) + 1 for indices in zip(*filled, strict=True)) if filled else (0, 0)
    return tuple((*row[:column_count], *[""] * (column_count - len(row))) for row in rows[:row_count])


class GridModel(QAbstractTableModel):
    """Shows `rows` followed by empty rows and columns. Edits are only requested: `set_rows` applies them."""

    edit_requested = Signal(object)
    edit_rejected = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: GridRows = ()
        self._row_count, self._column_count = _EXTRA_ROWS, _EXTRA_COLUMNS

    def set_rows(self, rows: GridRows) -> None:
        """Display `rows`. The model never shrinks, which preserves the current cell and the scroll position."""
        self.rows = rows
        if (row_count := len(rows) + _EXTRA_ROWS) > self._row_count:
            self.beginInsertRows(_ROOT_INDEX, self._row_count, row_count - 1)
            self._row_count = row_count
            self.endInsertRows()
        if (column_count := max(map(len, rows), default=0) + _EXTRA_COLUMNS) > self._column_count:
            self.beginInsertColumns(_ROOT_INDEX, self._column_count, column_count - 1)
            self._column_count = column_count
            self.endInsertColumns()
        self.dataChanged.emit(self.index(0, 0), self.index(self._row_count - 1, self._column_count - 1))

    def get_cell(self, row: int, column: int) -> str:
        return self.rows[row][column] if row < len(self.rows) and column < len(self.rows[row]) else ""

    def request_edit(self, compute_rows: Callable[[], Sequence[Sequence[str]]]) -> None:
        """Emit `edit_requested` with the result of `compute_rows`, or `edit_rejected` with an error message."""
        try:
            rows = compute_rows()
            if error_message := describe_exceeded_grid_limits(rows):
                raise FlowtoolError(error_message)
            self.edit_requested.emit(_trim_and_pad_to_rectangle(rows))
        except FlowtoolError as error:
            self.edit_rejected.emit(str(error))

    def with_cells(self, top: int, left: int, cells: Sequence[Sequence[str]]) -> list[list[str]]:
        if error_message := describe_exceeded_grid_limits(cells):
            raise FlowtoolError(error_message)
        rows = [list(self.rows[r]) if r < len(self.rows) else [] for r in range(max(len(self.rows), top + len(cells)))]
        for row, values in zip(rows[top:], cells, strict=False):
            row += [""] * (left - len(row))
            row[left : left + len(values)] = values
        return rows

    def without_rows_and_columns(self, rows: Collection[int] = (), columns: Collection[int] = ()) -> list[list[str]]:
        remaining = (row for r, row in enumerate(self.rows) if r not in rows)
        return [[cell for c, cell in enumerate(row) if c not in columns] for row in remaining]

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return self._row_count

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return self._column_count

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsEditable

    def data(self, index: ModelIndex, role: int = _ItemRole.DisplayRole) -> Any:
        if role in (_ItemRole.DisplayRole, _ItemRole.EditRole):
            return self.get_cell(index.row(), index.column())
        if index.row() == 0 and role in (_ItemRole.FontRole, _ItemRole.BackgroundRole):
            return create_scaled_font(1, bold=True) if role == _ItemRole.FontRole else QColor(get_theme().hover)
        return None

    def setData(self, index: ModelIndex, value: Any, role: int = _ItemRole.EditRole) -> bool:
        self.request_edit(lambda: self.with_cells(index.row(), index.column(), [[value]]))
        return True

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _ItemRole.DisplayRole) -> Any:
        if role != _ItemRole.DisplayRole:
            return None
        return str(section + 1) if orientation == Qt.Orientation.Horizontal else str(section or tr("Name"))
