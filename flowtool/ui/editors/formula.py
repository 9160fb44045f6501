"""The formula editor, with menus that insert columns and functions, and underlined errors."""

import re
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QKeyEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QMenu, QPlainTextEdit, QPushButton, QTextEdit

from flowtool import expression
from flowtool.data import Schema
from flowtool.engine import ConditionText, Parameter
from flowtool.engine.variables import iter_references
from flowtool.language import mark_translatable, tr
from flowtool.ui.editors.base import COLUMN_TYPE_ICONS, ParameterEditor
from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme, with_opacity
from flowtool.ui.widgets import MessageBanner, escape_menu_text

_VALIDATION_DELAY_MS = 350
_MAX_MENU_ITEMS = 300
_EXAMPLE_CONDITION = "age >= 30 and income > mean(income)"  # not translated
_EXAMPLE_FORMULA = "log(income) / age"  # not translated
_MENU_TOOLTIPS = {
    mark_translatable("Column"): mark_translatable("Insert a column"),
    mark_translatable("Label"): mark_translatable("Insert a label"),
    mark_translatable("Function"): mark_translatable("Insert a function"),
}


class _SubmitOnReturnTextEdit(QPlainTextEdit):
    return_pressed = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_return = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_return and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.return_pressed.emit()
        else:
            super().keyPressEvent(event)


class FormulaEditor(ParameterEditor):
    """Commits its text on Enter, on focus loss, and after a menu insertion that leaves a valid formula."""

    allows_inline_label = False

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self._is_condition = parameter.type is ConditionText
        self._schema: Schema | None = None
        self._committed_text = ""
        self.box_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        self.text_edit = _SubmitOnReturnTextEdit(tabChangesFocus=True)
        self.text_edit.setObjectName("formula")
        self.text_edit.setFixedHeight(5 * self.fontMetrics().lineSpacing() + 14)
        self.text_edit.setPlaceholderText(_EXAMPLE_CONDITION if self._is_condition else _EXAMPLE_FORMULA)
        self.text_edit.return_pressed.connect(self._commit)
        self.text_edit.installEventFilter(self)
        self.add_widget(self.text_edit)
        self._validation_timer = QTimer(self, singleShot=True, interval=_VALIDATION_DELAY_MS)
        self._validation_timer.timeout.connect(self.validate)
        self.text_edit.textChanged.connect(self._validation_timer.start)
        button_row = QHBoxLayout()
        self.menus = {name: QMenu(self) for name in _MENU_TOOLTIPS}
        for (name, menu), populate in zip(
            self.menus.items(),
            (self._populate_columns_menu, self._populate_labels_menu, self._populate_functions_menu),
            strict=True,
        ):
            button = QPushButton(tr(name))
            button.setObjectName("menuButton")
            button.setToolTip(tr(_MENU_TOOLTIPS[name]))
            button.setMenu(menu)
            menu.setObjectName("scrolling")
            menu.aboutToShow.connect(menu.clear)
            menu.aboutToShow.connect(partial(populate, menu))
            button_row.addWidget(button)
        self.box_layout.addLayout(button_row)
        self.validation_banner = MessageBanner()
        self.add_widget(self.validation_banner)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and not any(menu.isVisible() for menu in self.menus.values()):
            self._commit()
        return False

    def _commit(self) -> None:
        self.text_edit.document().setModified(False)  # Undo now applies to the flow
        if self.text_edit.toPlainText() != self._committed_text:
            self.edited.emit(self.text_edit.toPlainText())
        self.validate()

    def set_value(self, value: str, schema: Schema | None) -> None:
        if (value, schema) == (self._committed_text, self._schema):
            return
        if value not in (self._committed_text, self.text_edit.toPlainText()):
            self.text_edit.setPlainText(value)
            self.text_edit.moveCursor(QTextCursor.MoveOperation.End)
        self._committed_text, self._schema = value, schema
        self.validate()

    def validate(self) -> bool:
        """Show the formula's result type or its error, and return whether it is valid."""
        self._validation_timer.stop()
        formula = self.text_edit.toPlainText()
        self.text_edit.setExtraSelections([])
        if any(iter_references(formula)):  # its type depends on the values, so the node reports any error
            self.validation_banner.show_message("")
            return True
        try:
            result_type = (
                expression.check_formula(formula, self._schema, self._is_condition) if formula.strip() else None
            )
        except expression.FormulaError as error:
            self.text_edit.setExtraSelections([self._create_error_underline(formula, error.start, error.end)])
            self.validation_banner.show_message(error.message, "error")
            return False
        apply_hint = " " + tr("Press Enter to apply it.") if formula != self._committed_text else ""
        self.validation_banner.show_message(
            tr("Result type: {type}.", type=tr(str(result_type))) + apply_hint if result_type else "", "success"
        )
        return True

    def _create_error_underline(self, formula: str, start: int, end: int) -> QTextEdit.ExtraSelection:
        start = min(start, len(formula.rstrip()) - 1)
        cursor, text_format = QTextCursor(self.text_edit.document()), QTextCharFormat()
        for offset, mode in (start, QTextCursor.MoveMode.MoveAnchor), (end, QTextCursor.MoveMode.KeepAnchor):
            # Qt counts positions in UTF-16 code units.
            cursor.setPosition(len(formula[:offset].encode("utf-16-le", "surrogatepass")) // 2, mode)
        text_format.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        text_format.setUnderlineColor(QColor(get_theme().error))
        text_format.setBackground(with_opacity(get_theme().error, 0.2))
        selection = QTextEdit.ExtraSelection()
        selection.cursor, selection.format = cursor, text_format
        return selection

    def insert_snippet(self, snippet: str) -> None:
        """Insert `snippet` at the cursor. A function call wraps the selection, with the cursor in its parentheses."""
        cursor = self.text_edit.textCursor()
        call_match = re.fullmatch(r"(\w+)\((.+)\)", snippet)
        suffix = ", " * call_match[2].count(",") + ")" if call_match and call_match[1] != "round" else ")"
        cursor.insertText(f"{call_match[1]}({cursor.selectedText()}{suffix}" if call_match else snippet)
        if call_match:
            cursor.movePosition(QTextCursor.MoveOperation.Left, n=len(suffix))
        self.text_edit.setTextCursor(cursor)
        self.text_edit.setFocus()
        if self.validate():
            self._commit()

    def _add_insert_action(self, menu: QMenu, text: str, snippet: str) -> None:
        menu.addAction(text, partial(self.insert_snippet, snippet))

    def _populate_columns_menu(self, menu: QMenu) -> None:
        for column in (self._schema or ())[:_MAX_MENU_ITEMS]:
            self._add_insert_action(menu, escape_menu_text(column.name), expression.quote_column_name(column.name))
            menu.actions()[-1].setIcon(get_icon(COLUMN_TYPE_ICONS[column.type], get_theme().wire))
        if menu.isEmpty():
            menu.addAction(tr("No input data yet")).setEnabled(False)

    def _populate_labels_menu(self, menu: QMenu) -> None:
        for column in [column for column in self._schema or () if column.labels][:_MAX_MENU_ITEMS]:
            submenu = menu.addMenu(escape_menu_text(column.name))
            submenu.setObjectName("scrolling")
            submenu.aboutToShow.connect(partial(self._populate_labels_submenu, submenu, column.labels))
        if menu.isEmpty():
            menu.addAction(tr("No categorical column in the input")).setEnabled(False)

    def _populate_labels_submenu(self, menu: QMenu, labels: Sequence[str]) -> None:
        menu.clear()
        for label in labels[:_MAX_MENU_ITEMS]:
            self._add_insert_action(menu, escape_menu_text(label), expression.quote_string_literal(label))

    def _populate_functions_menu(self, menu: QMenu) -> None:
        operators_menu = menu.addMenu(tr("Operators"))
        for operator in "+", "-", "*", "/", "^", "=", "<>", "<", "<=", ">", ">=", "and", "or", "not":
            self._add_insert_action(operators_menu, operator, f" {operator} ")
        for title, functions in expression.FUNCTIONS_BY_CATEGORY.items():
            submenu = menu.addMenu(tr(title))
            for function in functions:
                self._add_insert_action(
                    submenu, f"{function.usage}\t{escape_menu_text(tr(function.help))}", function.usage
                )
