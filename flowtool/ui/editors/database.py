"""The editors of a database node: its connection and its query."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QMenu, QPlainTextEdit, QPushButton

from flowtool.data import Schema
from flowtool.engine import Database, Parameter
from flowtool.errors import FlowtoolError
from flowtool.io import sql
from flowtool.language import tr
from flowtool.ui.editors.base import ParameterEditor
from flowtool.ui.editors.simple import FilePathEditor
from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import escape_menu_text, with_object_name
lazy from flowtool.ui.database.connections_dialog import ConnectionsDialog
lazy from flowtool.ui.database.preview_dialog import QueryPreviewDialog

_EXAMPLE_QUERY = "SELECT * FROM purchases WHERE amount > 0"  # not translated


class ConnectionEditor(FilePathEditor):
    def __init__(self, parameter: Parameter, declaration: Database) -> None:
        super().__init__(parameter, declaration)
        self.line_edit.setPlaceholderText(tr("No database chosen"))
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._populate_menu)

    def browse(self) -> None:
        self.menu.popup(self.browse_button.mapToGlobal(self.browse_button.rect().bottomLeft()))

    def _populate_menu(self) -> None:
        self.menu.clear()
        self.menu.addAction(tr("SQLite file…"), super().browse)
        self.menu.addSeparator()
        try:
            for name in sql.load_connections():
                self.menu.addAction(escape_menu_text(name), partial(self.edited.emit, name))
        except FlowtoolError as error:
            self.menu.addAction(escape_menu_text(str(error))).setEnabled(False)
        self.menu.addSeparator()
        self.menu.addAction(tr("Server connections…"), self._edit_connections)

    def _edit_connections(self) -> None:
        dialog = ConnectionsDialog(self, self.line_edit.text())
        dialog.connection_saved.connect(self.edited.emit)
        dialog.open()


class QueryEditor(ParameterEditor):
    """Commits its text on focus loss and on Refresh, so that a query is not run while it is typed."""

    refresh_requested = Signal()
    allows_inline_label = False

    def __init__(self, parameter: Parameter, make_request: Callable[[], sql.QueryRequest]) -> None:
        super().__init__(parameter)
        self._make_request, self._committed_text = make_request, ""
        self.box_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        self.text_edit = with_object_name(QPlainTextEdit(tabChangesFocus=True), "formula")
        self.text_edit.setFixedHeight(4 * self.fontMetrics().lineSpacing() + 14)
        self.text_edit.setPlaceholderText(_EXAMPLE_QUERY)
        self.text_edit.installEventFilter(self)
        self.add_widget(self.text_edit)
        self.preview_button = QPushButton(get_icon("table-eye", get_theme().wire), tr("Preview…"))
        self.preview_button.clicked.connect(self._show_preview)
        self.refresh_button = QPushButton(get_icon("refresh", get_theme().wire), tr("Refresh"))
        self.refresh_button.setToolTip(tr("Fetch the rows again"))
        self.refresh_button.clicked.connect(self._refresh)
        button_row = QHBoxLayout()
        button_row.addWidget(self.preview_button)
        button_row.addWidget(self.refresh_button)
        self.box_layout.addLayout(button_row)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # A preview must not start the whole query.
        if event.type() == QEvent.Type.FocusOut and not self.preview_button.underMouse():
            self._commit()
        return False

    def _commit(self) -> None:
        self.text_edit.document().setModified(False)  # Undo now applies to the flow
        if (text := self.text_edit.toPlainText().strip()) != self._committed_text.strip():
            self.edited.emit(text)

    def _refresh(self) -> None:
        self._commit()
        self.refresh_requested.emit()

    def _show_preview(self) -> None:
        dialog = QueryPreviewDialog(self, self._make_request(), self.text_edit.toPlainText())
        dialog.accepted.connect(lambda: self.edited.emit(dialog.query_edit.toPlainText().strip()))
        dialog.rejected.connect(self.text_edit.setFocus)
        dialog.open()

    def set_value(self, value: str, schema: Schema | None) -> None:
        if value not in (self._committed_text, self.text_edit.toPlainText()):
            self.text_edit.setPlainText(value)
        self._committed_text = value
