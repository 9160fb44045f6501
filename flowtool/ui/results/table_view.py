"""The read-only view of a table's rows, with copying to the clipboard."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QItemSelectionModel, QItemSelectionRange, QSize, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QHeaderView, QTableView

from flowtool.data import CLUSTER_COLUMN, Table, take_values
from flowtool.language import format_number, tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.results.table_model import TableModel
from flowtool.utils.formatting import format_count
lazy from flowtool.ui.results.table_search_and_tsv import format_tsv

_SAMPLED_ROWS = 30
_MEASURED_COLUMNS = 40
_MAX_COPIED_CELLS = 2_000_000


class TableView(QTableView):
    copy_finished = Signal(object)
    """Emitted with a status message."""

    def __init__(self) -> None:
        super().__init__()
        self.table_model = TableModel(self)
        self._copy_worker = BackgroundWorker(self)
        self.setModel(self.table_model)
        self.setAccessibleName(tr("Rows"))
        self.setAccessibleDescription(tr("Press S to sort by the current column, and Ctrl+C to copy."))
        self.setWordWrap(False)
        self.setIconSize(QSize(11, 11))
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        # A click on a header sorts. Selecting its million cells as well would freeze the window.
        header.sectionPressed.disconnect()
        header.sectionEntered.disconnect()
        # With the view's selection model, a header would query every cell of a selected row or column on each paint.
        for header_view in header, self.verticalHeader():
            header_view.setSelectionModel(QItemSelectionModel(self.table_model, self))

    def set_table(self, table: Table) -> None:
        self.table_model.set_table(table)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        text_width = self.fontMetrics().horizontalAdvance
        for index, (column, _) in enumerate(self.table_model.columns[:_MEASURED_COLUMNS]):
            sample_rows = range(0, len(table), max(1, len(table) // _SAMPLED_ROWS))
            texts = {
                column.name,
                *column.labels[:20],
                *(self.table_model.get_cell_text(row, index) or "" for row in sample_rows),
            }
            padding = 44 if column.name == CLUSTER_COLUMN else 22
            self.setColumnWidth(index, min(260, max(text_width(text[:60]) for text in texts) + padding))

    def _get_selection_ranges(self) -> list[QItemSelectionRange]:
        selection = self.selectionModel().selection()
        return [selection.at(index) for index in range(selection.count())]

    def make_selected_rows_getter(self) -> Callable[[], NDArray[np.intp]]:
        """Return a thread-safe function that gives the table indices of the selected rows in display order."""
        ranges = [(span.top(), span.bottom() + 1) for span in self._get_selection_ranges()]
        order, row_count = self.table_model.row_order, self.table_model.rowCount()

        def get_rows() -> NDArray[np.intp]:
            mask = np.zeros(row_count, bool)
            for start, end in ranges:
                mask[start:end] = True
            return np.flatnonzero(mask) if order is None else order[mask]

        return get_rows

    def copy_selection(self) -> None:
        """Copy the selected cells, or all displayed cells if none is selected. Whole rows include the header."""
        ranges, all_columns = self._get_selection_ranges(), self.table_model.columns
        indices = sorted({index for span in ranges for index in range(span.left(), span.right() + 1)})
        columns = [all_columns[index] for index in indices] or all_columns
        get_rows = self.make_selected_rows_getter()
        order = self.table_model.row_order
        row_count = self.table_model.rowCount()

        def format_cells() -> tuple[str | None, str]:
            rows = get_rows() if ranges else np.arange(row_count) if order is None else order
            if len(rows) * len(columns) > _MAX_COPIED_CELLS:
                limit = format_number(_MAX_COPIED_CELLS)
                return None, tr("Up to {maximum} cells can be copied. Use Save Data for more.", maximum=limit)
            cells = [take_values(entry.concatenate(), rows) for entry in columns]
            text = format_tsv([column for column, _ in columns], cells, len(columns) == len(all_columns))
            return text, tr("Copied {rows}.", rows=format_count(len(rows), "row"))

        if columns:
            self._copy_worker.submit(format_cells, lambda result: self._finish_copy(*result))

    def _finish_copy(self, text: str | None, message: str) -> None:
        if text is not None:
            QGuiApplication.clipboard().setText(text)
        self.copy_finished.emit(message)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_selection()
        elif event.key() == Qt.Key.Key_S and self.currentIndex().isValid():
            self._cycle_sort_order(self.currentIndex().column())
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Do nothing: Qt's implementation would read every row on the GUI thread."""

    def _cycle_sort_order(self, column: int) -> None:
        """Cycle `column` through ascending, descending and unsorted, as clicks on the header do."""
        header, ascending = self.horizontalHeader(), Qt.SortOrder.AscendingOrder
        if header.sortIndicatorSection() != column:
            header.setSortIndicator(column, ascending)
        elif header.sortIndicatorOrder() == ascending:
            header.setSortIndicator(column, Qt.SortOrder.DescendingOrder)
        else:
            header.setSortIndicator(-1, ascending)
