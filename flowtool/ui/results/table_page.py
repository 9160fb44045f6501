"""A table view with sorting, searching, copying and linked row selection."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLineEdit, QWidget

from flowtool.charts import Highlight, RowNumberPredicate
from flowtool.data import Table, sort_row_indices
from flowtool.language import format_number, tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.results.row_explanation import RowExplanationPane
from flowtool.ui.results.table_model import ColumnBlocks
from flowtool.ui.results.table_view import TableView
from flowtool.ui.results.toolbar import ToolButton, layout_with_toolbar
from flowtool.ui.widgets import create_label
lazy from flowtool.ui.results.table_search_and_tsv import search_rows

_RowOrder = NDArray[np.intp] | None


class _SortFilter:
    """Computes the displayed row order. It caches the last sort and search, to avoid repeating them."""

    def __init__(self, table: Table, columns: Sequence[ColumnBlocks]) -> None:
        self.table = table
        sort = lru_cache(1)(
            lambda index, descending: sort_row_indices(columns[index].column, columns[index].concatenate(), descending)
        )
        search = lru_cache(1)(
            lambda query: search_rows([(entry.column, entry.concatenate()) for entry in columns], query)
        )
        self.get_highlight_mask = lru_cache(1)(lambda highlight: highlight.to_mask(table) if highlight else None)

        @lru_cache(1)
        def compute_order(column: int, descending: bool, query: str, selection: Highlight | None) -> _RowOrder:
            rows = sort(column, descending) if column >= 0 else None
            masks = [search(query)] if query else []
            masks += [selection.to_mask(table)] if selection else []
            if not masks:
                return rows
            mask = np.logical_and.reduce(masks)
            return np.flatnonzero(mask) if rows is None else rows[mask[rows]]

        self.compute_order = compute_order


class SearchableTablePage(QWidget):
    selection_requested = Signal(object)
    """Emitted with (predicates, extend), where `extend` adds them to the current selection."""

    def __init__(self) -> None:
        super().__init__()
        self._sort_filter: _SortFilter | None = None
        self._highlight: Highlight | None = None
        self._emitted_predicates: tuple[RowNumberPredicate, ...] = ()
        self._prefers_only_selected, self._is_clearing = True, False
        self._sort_worker = BackgroundWorker(self)
        self._selection_worker = BackgroundWorker(self)
        self.search_edit = QLineEdit(placeholderText=tr("Search the rows"), clearButtonEnabled=True, maxLength=200)
        self.search_edit.setAccessibleName(tr("Search the rows"))
        self.search_edit.setMaximumWidth(240)
        self.only_selected_checkbox = QCheckBox(tr("Only selected"))
        self.only_selected_checkbox.setToolTip(
            tr("While this is checked, clicking a row does not change the selection.")
        )
        self.only_selected_checkbox.hide()
        self.status_label = create_label(style="muted")
        self.status_label.setWordWrap(False)
        self.status_label.setMinimumWidth(1)
        self.view, self.explanation_pane = TableView(), RowExplanationPane()
        hint = tr("Copy the selected cells, or else all that are shown, for a spreadsheet.")
        self.copy_button = ToolButton(tr("Copy"), hint, self.view.copy_selection)
        toolbar = QHBoxLayout()
        for widget, stretch in (
            (self.search_edit, 1),
            (self.only_selected_checkbox, 0),
            (self.status_label, 1),
            (self.copy_button, 0),
        ):
            toolbar.addWidget(widget, stretch)
        layout_with_toolbar(self, toolbar, self.view, self.explanation_pane)
        self.search_edit.textChanged.connect(self._update_rows)
        self.only_selected_checkbox.clicked.connect(self._on_only_selected_clicked)
        self.view.copy_finished.connect(self.status_label.setText)
        self.view.horizontalHeader().sortIndicatorChanged.connect(self._update_rows)
        self.view.selectionModel().selectionChanged.connect(self._on_selection_changed)
        self.view.selectionModel().currentRowChanged.connect(self._explain_row)

    def set_table(self, table: Table) -> None:
        """Display `table`, keeping the search and sort order if its columns are unchanged, as after a change of K."""
        header, previous = self.view.horizontalHeader(), self._sort_filter
        sort_state = header.sortIndicatorSection(), header.sortIndicatorOrder()
        self._sort_filter = None
        self.explanation_pane.dismiss()
        self.view.set_table(table)
        if (
            previous
            and previous.table.schema.names == table.schema.names
            and sort_state[0] < len(self.view.table_model.columns)
        ):
            header.setSortIndicator(*sort_state)
        else:
            self.search_edit.clear()
        self._sort_filter = _SortFilter(table, self.view.table_model.columns)
        self._update_rows()

    def set_highlight(self, highlight: Highlight | None) -> None:
        """Set the selection. By default, filter to rows selected elsewhere, as they may be a few in a million."""
        if highlight is self._highlight:
            return
        self._highlight = highlight
        predicates = highlight.predicates if highlight else ()
        by_row = bool(predicates) and all(isinstance(predicate, RowNumberPredicate) for predicate in predicates)
        self.only_selected_checkbox.setChecked(highlight is not None and self._prefers_only_selected and not by_row)
        self.only_selected_checkbox.setVisible(highlight is not None)
        if predicates != self._emitted_predicates or not predicates:
            self._is_clearing = True
            self.view.clearSelection()
            self._is_clearing = False
        self._update_rows()

    def _on_only_selected_clicked(self, checked: bool) -> None:
        self._prefers_only_selected = checked
        self._update_rows()

    def _update_rows(self) -> None:
        if not ((sort_filter := self._sort_filter) and self.view.table_model.columns):
            return
        header, highlight = self.view.horizontalHeader(), self._highlight
        descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        criteria = header.sortIndicatorSection(), descending, self.search_edit.text().strip()
        row_filter = highlight if self.only_selected_checkbox.isChecked() else None

        def on_result(result: tuple[_RowOrder, NDArray[np.bool_] | None]) -> None:
            if sort_filter is not self._sort_filter:
                return
            model, current = self.view.table_model, self.view.currentIndex()
            if result[0] is not model.row_order:
                model.set_row_order(result[0])
                if current.isValid():  # so that the keyboard stays in its column
                    selection = self.view.selectionModel()
                    selection.setCurrentIndex(model.index(0, current.column()), selection.SelectionFlag.NoUpdate)
                self.explanation_pane.dismiss()
            model.set_highlight_mask(None if row_filter else result[1])
            visible_count, total = model.rowCount(), len(sort_filter.table)
            status_text = tr(
                "Rows shown: {count} of {total}", count=format_number(visible_count), total=format_number(total)
            )
            self.status_label.setText(status_text if visible_count < total else "")

        self._sort_worker.submit(
            lambda: (sort_filter.compute_order(*criteria, row_filter), sort_filter.get_highlight_mask(highlight)),
            on_result,
        )

    def _on_selection_changed(self) -> None:
        if not (sort_filter := self._sort_filter) or self.only_selected_checkbox.isChecked() or self._is_clearing:
            return
        get_rows, table = self.view.make_selected_rows_getter(), sort_filter.table

        def build_predicates() -> tuple[RowNumberPredicate, ...]:
            mask = np.zeros(len(table), bool)
            mask[get_rows()] = True
            return (
                (RowNumberPredicate.from_table_rows(table, Highlight.from_mask(table, mask).row_ids),)
                if mask.any()
                else ()
            )

        def emit_predicates(predicates: tuple[RowNumberPredicate, ...]) -> None:
            if sort_filter is self._sort_filter and self.isVisible():
                self._emitted_predicates = predicates
                self.selection_requested.emit((predicates, False))

        self._selection_worker.submit(build_predicates, emit_predicates)

    def _explain_row(self, current: QModelIndex) -> None:
        if self._sort_filter and current.isValid():
            self.explanation_pane.explain_row(
                self._sort_filter.table, self.view.table_model.map_to_source_row(current.row())
            )
