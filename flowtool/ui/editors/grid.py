"""The spreadsheet editor of the Data Grid node, in the inspector or in a separate window."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractItemDelegate,
    QApplication,
    QBoxLayout,
    QHBoxLayout,
    QHeaderView,
    QPushButton,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from flowtool.data import Schema
from flowtool.engine import Parameter
from flowtool.language import tr
from flowtool.ui.editors.base import ParameterEditor
from flowtool.ui.editors.grid_model import GridModel, GridRows, format_clipboard_text, parse_clipboard_text
from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import MessageBanner, create_label

_StandardKey = QKeySequence.StandardKey
_EndEditHint = QAbstractItemDelegate.EndEditHint
_MEASURED_ROWS = 40
_VISIBLE_ROWS = 10


class GridView(QTableView):
    def __init__(self, model: GridModel) -> None:
        super().__init__()
        self.grid_model = model
        self._tab_start_column: int | None = None
        self.setModel(model)
        self.setObjectName("grid")
        self.setAccessibleName(tr("Table"))
        self.setWordWrap(False)
        self.setSelectionMode(QTableView.SelectionMode.ContiguousSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.horizontalHeader().setDefaultSectionSize(64)
        self.setCurrentIndex(model.index(0, 0))
        self._add_action(tr("Cut"), self.cut, _StandardKey.Cut)
        self._add_action(tr("Copy"), self.copy, _StandardKey.Copy)
        self._add_action(tr("Paste"), self.paste, _StandardKey.Paste)
        self._add_action(tr("Clear"), self.clear_cells, _StandardKey.Delete, Qt.Key.Key_Backspace)
        self._add_action(tr("Insert a Row"), self.insert_row)
        self._add_action(tr("Insert a Column"), self.insert_column)
        self._add_action(
            tr("Delete the Rows"),
            lambda: model.request_edit(lambda: model.without_rows_and_columns(rows=self._get_selected_ranges()[0])),
        )
        self._add_action(
            tr("Delete the Columns"),
            lambda: model.request_edit(lambda: model.without_rows_and_columns(columns=self._get_selected_ranges()[1])),
        )
        model.dataChanged.connect(self._resize_columns)
        self.pressed.connect(self._reset_tab_key_start_column)
        self._resize_columns()

    def sizeHint(self) -> QSize:
        return QSize(super().sizeHint().width(), _VISIBLE_ROWS * self.verticalHeader().defaultSectionSize())

    def minimumSizeHint(self) -> QSize:
        return QSize(super().minimumSizeHint().width(), self.sizeHint().height() * 3 // 4)

    def _add_action(self, text: str, callback: Callable[[], None], *keys: QKeySequence.StandardKey | Qt.Key) -> None:
        action = QAction(text, self)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.triggered.connect(lambda: callback())
        self.addAction(action)

    def _resize_columns(self) -> None:
        text_width = self.fontMetrics().horizontalAdvance
        for column in range(self.grid_model.columnCount()):
            max_width = max(text_width(self.grid_model.get_cell(row, column)[:40]) for row in range(_MEASURED_ROWS))
            self.setColumnWidth(column, max(self.columnWidth(column), min(int(max_width * 1.15) + 14, 200)))

    def _get_selected_ranges(self) -> tuple[range, range]:
        selection = self.selectionModel().selection()
        if selection.isEmpty():
            return range(0), range(0)
        selection_range = selection.at(0)
        rows = range(selection_range.top(), selection_range.bottom() + 1)
        columns = range(selection_range.left(), selection_range.right() + 1)
        return rows, columns

    def _get_selection_clipped_to_data(self) -> tuple[range, range]:
        """Return the selected row and column ranges, clipped to the data."""
        (rows, columns), data = self._get_selected_ranges(), self.grid_model.rows
        column_count = max(map(len, data), default=0)
        return range(rows.start, min(rows.stop, len(data))), range(columns.start, min(columns.stop, column_count))

    def copy(self) -> None:
        rows, columns = self._get_selection_clipped_to_data()
        QApplication.clipboard().setText(
            format_clipboard_text([[self.grid_model.get_cell(r, c) for c in columns] for r in rows])
        )

    def clear_cells(self) -> None:
        rows, columns = self._get_selection_clipped_to_data()
        self.grid_model.request_edit(
            lambda: self.grid_model.with_cells(rows.start, columns.start, [[""] * len(columns)] * len(rows))
        )

    def cut(self) -> None:
        self.copy()
        self.clear_cells()

    def paste(self) -> None:
        (rows, columns), text = self._get_selected_ranges(), QApplication.clipboard().text()
        self.grid_model.request_edit(
            lambda: self.grid_model.with_cells(rows.start, columns.start, parse_clipboard_text(text))
        )

    def insert_row(self) -> None:
        index, data = self._get_selected_ranges()[0].start, self.grid_model.rows
        self.grid_model.request_edit(lambda: [*data[:index], (), *data[index:]])

    def insert_column(self) -> None:
        index = self._get_selected_ranges()[1].start
        self.grid_model.request_edit(lambda: [[*row[:index], "", *row[index:]] for row in self.grid_model.rows])

    def _reset_tab_key_start_column(self) -> None:
        self._tab_start_column = None

    def _move_to_next_row(self) -> None:
        """Move down one row. As in a spreadsheet, return to the column where a sequence of Tab presses began."""
        current = self.currentIndex()
        column = current.column() if self._tab_start_column is None else self._tab_start_column
        self.setCurrentIndex(self.grid_model.index(min(current.row() + 1, self.grid_model.rowCount() - 1), column))
        self._reset_tab_key_start_column()

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        if hint == _EndEditHint.EditNextItem and self._tab_start_column is None:
            self._tab_start_column = self.currentIndex().column()
        super().closeEditor(editor, hint)
        if hint == _EndEditHint.SubmitModelCache:
            self._move_to_next_row()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self.state() != QTableView.State.EditingState:
            self._move_to_next_row()


class GridEditor(ParameterEditor):
    allows_inline_label = False

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self.box_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        self.grid_model = GridModel(self)
        self.grid_model.edit_requested.connect(self.edited)
        self.grid_view = GridView(self.grid_model)
        self.add_widget(self.grid_view)
        self.popout_window: QWidget | None = None
        self.paste_button = QPushButton(get_icon("content-paste", get_theme().wire), tr("Paste table"))
        self.paste_button.setToolTip(tr("Replace the whole table with what is on the clipboard"))
        self.paste_button.clicked.connect(self._replace_from_clipboard)
        self.enlarge_button = QPushButton(get_icon("arrow-expand", get_theme().wire), tr("Enlarge"))
        self.enlarge_button.clicked.connect(self._show_popout_window)
        button_row = QHBoxLayout()
        button_row.addWidget(self.paste_button)
        button_row.addWidget(self.enlarge_button)
        self.box_layout.addLayout(button_row)
        self.error_banner = self._create_error_banner()
        self.add_widget(self.error_banner)

    def _create_error_banner(self) -> MessageBanner:
        banner = MessageBanner()
        self.grid_model.edit_rejected.connect(lambda message: banner.show_message(message, "error"))
        self.grid_model.dataChanged.connect(banner.hide)
        return banner

    def _replace_from_clipboard(self) -> None:
        if text := QApplication.clipboard().text():
            self.grid_model.request_edit(lambda: parse_clipboard_text(text))
        else:
            self.error_banner.show_message(tr("The clipboard contains no text. Copy some cells first."), "warning")

    def _show_popout_window(self) -> None:
        if self.popout_window is None:
            # In a tool window, Undo and the main window's other shortcuts keep working.
            self.popout_window = QWidget(self, Qt.WindowType.Tool)
            self.popout_window.setWindowTitle(tr("Data Grid"))
            self.popout_window.resize(820, 480)
            layout, grid_view = QVBoxLayout(self.popout_window), GridView(self.grid_model)
            layout.addWidget(grid_view)
            layout.addWidget(
                create_label(tr("Changes apply at once. Right-click to insert or delete rows and columns."), "muted")
            )
            layout.addWidget(self._create_error_banner())
            self.popout_window.move(self.window().geometry().center() - self.popout_window.rect().center())
            grid_view.setFocus()
        self.popout_window.show()
        self.popout_window.activateWindow()

    def set_value(self, value: GridRows, schema: Schema | None) -> None:
        if value != self.grid_model.rows:
            self.grid_model.set_rows(value)
