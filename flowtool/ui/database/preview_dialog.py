"""A dialog in which to write a query and see its first rows."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QHBoxLayout, QPlainTextEdit, QPushButton, QStackedWidget, QVBoxLayout, QWidget

from flowtool.engine import Cancelled
from flowtool.errors import FlowtoolError
from flowtool.io import sql
from flowtool.language import tr
from flowtool.parsing.options import LoadResult
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.results.table_view import TableView
from flowtool.ui.widgets import MessageBanner, create_label, with_object_name
from flowtool.utils.formatting import format_count, format_name_list

PREVIEW_ROW_COUNT = 100
_MAX_LISTED_TABLES = 30


class QueryPreviewDialog(QDialog):
    def __init__(self, parent: QWidget, request: sql.QueryRequest, query: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Preview the Query"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(820, 540)
        self._request, self._worker = replace(request, max_rows=PREVIEW_ROW_COUNT), BackgroundWorker(self)
        self._current_request: sql.QueryRequest | None = None
        self.query_edit = with_object_name(QPlainTextEdit(query, tabChangesFocus=True), "formula")
        self.query_edit.setAccessibleName(tr("Query"))
        self._tables_label, self.status_label = create_label(style="muted"), create_label(style="muted")
        self.error_banner, self.table_view = MessageBanner(), TableView()
        self.preview_button = QPushButton(tr("Preview"), autoDefault=False)
        self.preview_button.setShortcut(QKeySequence("Ctrl+Return"))
        self.preview_button.clicked.connect(self._start_preview)
        self.use_button = QPushButton(tr("Use this query"), default=True)
        self.use_button.clicked.connect(self.accept)
        cancel_button = QPushButton(tr("Cancel"), autoDefault=False)
        cancel_button.clicked.connect(self.reject)
        layout, button_row = QVBoxLayout(self), QHBoxLayout()
        layout.addWidget(self.query_edit, 1)
        layout.addWidget(self._tables_label)
        layout.addWidget(self.error_banner)
        layout.addWidget(table_frame := with_object_name(QStackedWidget(), "pages"), 3)
        table_frame.addWidget(self.table_view)
        button_row.addWidget(self.preview_button)
        button_row.addWidget(self.status_label, 1)
        button_row.addWidget(cancel_button)
        button_row.addWidget(self.use_button)
        layout.addLayout(button_row)
        self.finished.connect(self._cancel_preview)
        self._start_preview()

    def _cancel_preview(self) -> None:
        self._current_request = None

    def _start_preview(self) -> None:
        self._current_request = request = replace(self._request, query=self.query_edit.toPlainText())
        available_values: dict[str, tuple[str, ...]] = {}

        def raise_if_superseded(fraction: float | None = None, text: str = "") -> None:
            if self._current_request is not request:
                raise Cancelled

        self.status_label.setText(tr("Running the query…"))
        self._worker.submit_catching_errors(
            partial(sql.read_query, request, raise_if_superseded, available_values),
            partial(self._show_result, available_values),
        )

    def _show_result(self, available_values: dict[str, tuple[str, ...]], result: LoadResult | FlowtoolError) -> None:
        names = format_name_list(available_values.get("table", ()), _MAX_LISTED_TABLES)
        self._tables_label.setText(names and tr("Tables: {names}", names=names))
        self.error_banner.show_message(str(result) if isinstance(result, FlowtoolError) else "", "error")
        self.table_view.setEnabled(isinstance(result, LoadResult))
        self.status_label.setText("")
        if isinstance(result, LoadResult):
            self.table_view.set_table(result.table)
            rows = format_count(len(result.table), "row")
            self.status_label.setText(
                rows if len(result.table) < PREVIEW_ROW_COUNT else tr("The first {rows}", rows=rows)
            )
