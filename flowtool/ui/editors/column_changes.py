"""The editor for column types and roles in loaders, and also for names and labels in Edit Columns."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QItemSelectionModel, QModelIndex, QPersistentModelIndex, QPoint, Qt, Signal
from PySide6.QtGui import QFontMetrics, QMouseEvent
from PySide6.QtWidgets import QApplication, QBoxLayout, QHeaderView, QMenu, QPushButton, QTreeWidget, QTreeWidgetItem

from flowtool.data import Column, ColumnType, Role, Schema, normalize_nfc
from flowtool.data.roles import get_role_after_cast
from flowtool.engine import Parameter
from flowtool.language import tr
from flowtool.ui.editors.base import ParameterEditor
from flowtool.ui.widgets import create_label, create_scaled_font, format_tooltip

_NAME_SECTION, _TYPE_SECTION, _ROLE_SECTION = range(3)
_ORIGINAL_ROLE = int(Qt.ItemDataRole.UserRole)
_FONT_ROLE = int(Qt.ItemDataRole.FontRole)
_EDITABLE_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsEditable
_SECTION_OPTIONS: dict[int, tuple[str, Sequence[str]]] = {
    _TYPE_SECTION: ("types", [*ColumnType]),
    _ROLE_SECTION: ("roles", [*Role]),
}
_MAX_LABEL_COUNT = 1000
_MAX_VISIBLE_ROWS = 14


class _ColumnTree(QTreeWidget):
    def selectionCommand(
        self, index: QModelIndex | QPersistentModelIndex, event: QEvent | None = None
    ) -> QItemSelectionModel.SelectionFlag:
        """Keep the selection on a plain click on a selected row's type or role, whose menu applies to all of it."""
        is_plain_click = isinstance(event, QMouseEvent) and not event.modifiers()
        if is_plain_click and index.column() in _SECTION_OPTIONS and self.selectionModel().isSelected(index):
            return QItemSelectionModel.SelectionFlag.NoUpdate
        return super().selectionCommand(index, event)


class ColumnChangesEditor(ParameterEditor):
    values_edited = Signal(object)
    """Emitted with the new values of all its parameters, by parameter name."""
    allows_inline_label = False

    def __init__(self, parameter: Parameter, allow_rename: bool) -> None:
        super().__init__(parameter)
        self._allow_rename = allow_rename
        self._values: dict[str, dict[str, Any]] = {}
        self._schema: Schema | None = None
        self._item_keys: list[object] = []
        self._items: list[QTreeWidgetItem] = []
        self.box_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        self.tree = tree = _ColumnTree(columnCount=3)
        tree.setHeaderHidden(True)
        tree.setUniformRowHeights(True)
        tree.setIndentation(12)
        tree.setObjectName("columns")
        tree.setRootIsDecorated(allow_rename)
        tree.setExpandsOnDoubleClick(False)
        tree.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        tree.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        tree.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        tree.header().setStretchLastSection(False)
        tree.header().setSectionResizeMode(_NAME_SECTION, QHeaderView.ResizeMode.Stretch)
        tree.itemClicked.connect(self._on_item_clicked)
        tree.itemActivated.connect(self._on_item_activated)
        tree.itemChanged.connect(self._on_item_renamed)
        tree.itemExpanded.connect(self._update_tree)
        tree.itemCollapsed.connect(self._update_tree)
        tree.customContextMenuRequested.connect(
            lambda position: self._show_type_and_role_menu(list(_SECTION_OPTIONS), position)
        )
        self._placeholder_label = create_label(tr("The columns are listed here once there is input data."), "muted")
        self.reset_button = QPushButton(tr("Reset the columns"))
        self.reset_button.clicked.connect(lambda: self.values_edited.emit({name: {} for name in self._values}))
        for widget in tree, self._placeholder_label, self.reset_button:
            self.add_widget(widget)

    def set_columns(self, values: dict[str, dict[str, Any]], schema: Schema | None) -> None:
        """Display `values` for `schema`. If it is None, keep the last columns, since editing one may fix the error."""
        schema = self._schema if schema is None else schema
        if (values, schema) != (self._values, self._schema):
            self._values, self._schema = values, schema
            self._update_tree()

    def _update_tree(self) -> None:
        columns = list(self._schema or ())
        self.tree.blockSignals(True)
        item_keys: list[object] = [(column.name, self._allow_rename and column.labels) for column in columns]
        if item_keys != self._item_keys:
            self._item_keys = item_keys
            self._items = [_create_item(column.name) for column in columns]
            self.tree.clear()
        row_count = len(columns)
        for item, column in zip(self._items, columns, strict=True):
            self._update_item(item, column)
            row_count += item.childCount() if column.labels and item.isExpanded() else 0
        if not self.tree.topLevelItemCount():  # added last: detached items are much faster to fill
            self.tree.addTopLevelItems(self._items)
        self.tree.blockSignals(False)
        self.tree.ensurePolished()
        self._resize_type_and_role_sections()
        self.tree.setFixedHeight(min(row_count, _MAX_VISIBLE_ROWS) * max(self.tree.sizeHintForRow(0), 0) + 10)
        self.tree.setVisible(bool(columns))
        self._placeholder_label.setVisible(not columns)
        self.reset_button.setVisible(any(self._values.values()))

    def _resize_type_and_role_sections(self) -> None:
        """Size the type and role sections to their contents, leaving the remaining width for the names."""
        regular_metrics, bold_metrics = self.tree.fontMetrics(), QFontMetrics(create_scaled_font(1, bold=True))
        for section, (name, _) in _SECTION_OPTIONS.items():
            widths = [regular_metrics.horizontalAdvance(text) for text in {item.text(section) for item in self._items}]
            widths += [bold_metrics.horizontalAdvance(tr(text)) for text in set(self._values.get(name, {}).values())]
            self.tree.setColumnWidth(section, max(widths, default=0) + 10)

    def _update_item(self, item: QTreeWidgetItem, column: Column) -> None:
        def get_override(parameter_name: str) -> Any:
            return self._values.get(parameter_name, {}).get(column.name)

        column_type = ColumnType(get_override("types") or column.type)
        _show_override_or_default(item, _NAME_SECTION, get_override("rename"), column.name)
        _show_override_or_default(item, _TYPE_SECTION, tr(get_override("types") or ""), tr(column.type))
        _show_override_or_default(
            item, _ROLE_SECTION, tr(get_override("roles") or ""), tr(get_role_after_cast(column, column_type))
        )
        if self._allow_rename and column.labels:
            item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            if item.isExpanded() and not item.childCount():
                item.addChildren([_create_item(text) for text in column.labels[:_MAX_LABEL_COUNT]])
            for index in range(item.childCount()):
                if child := item.child(index):
                    old_label = column.labels[index]
                    new_label = (get_override("merge") or {}).get(old_label)
                    child.setFirstColumnSpanned(True)
                    _show_override_or_default(
                        child, _NAME_SECTION, new_label and f"{old_label} → {new_label}", old_label
                    )

    def _on_item_clicked(self, item: QTreeWidgetItem, section: int) -> None:
        # With Shift or Ctrl, the click only extends the selection.
        if section in _SECTION_OPTIONS and item.parent() is None and not QApplication.keyboardModifiers():
            self._show_type_and_role_menu(
                [section], QPoint(self.tree.columnViewportPosition(section), self.tree.visualItemRect(item).bottom())
            )

    def _on_item_activated(self, item: QTreeWidgetItem, section: int) -> None:
        if not self._allow_rename:
            self._show_type_and_role_menu(list(_SECTION_OPTIONS), self.tree.visualItemRect(item).bottomLeft())
        elif section == _NAME_SECTION or item.parent():
            self.tree.editItem(item, _NAME_SECTION)

    def _show_type_and_role_menu(self, sections: list[int], position: QPoint) -> None:
        """Show a menu with the options of `sections`, which applies to all selected columns."""
        selected = self.tree.selectedItems()
        names = [item.data(_NAME_SECTION, _ORIGINAL_ROLE) for item in selected if item.parent() is None]
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for section in sections if names else ():
            parameter, options = _SECTION_OPTIONS[section]
            menu.addSeparator()
            for option in options:
                action = menu.addAction(
                    tr(option).capitalize(), partial(self.set_override, parameter, names, str(option))
                )
                action.setCheckable(True)
                action.setChecked(all(item.text(section) == tr(option) for item in selected))
            if any(name in self._values[parameter] for name in names):
                reset_text = tr("Reset the type") if section == _TYPE_SECTION else tr("Reset the role")
                menu.addAction(reset_text, partial(self.set_override, parameter, names, None))
        if menu.isEmpty():
            menu.deleteLater()
        else:
            menu.popup(self.tree.viewport().mapToGlobal(position))

    def set_override(self, parameter_name: str, column_names: Sequence[str], value: Any) -> None:
        """Set the entries for `column_names` in the parameter `parameter_name`. An empty `value` removes them."""
        values = deepcopy(self._values)
        for name in column_names:
            values[parameter_name].pop(name, None)
            if value:
                values[parameter_name][name] = value
                if parameter_name == "types" and value != ColumnType.NOMINAL:
                    values.get("merge", {}).pop(name, None)
        self.values_edited.emit(values)

    def _on_item_renamed(self, item: QTreeWidgetItem) -> None:
        old_name, parent = item.data(_NAME_SECTION, _ORIGINAL_ROLE), item.parent()
        new_name = normalize_nfc(item.text(_NAME_SECTION).removeprefix(f"{old_name} →").strip())
        if parent is None:
            self.set_override("rename", [old_name], None if new_name == old_name else new_name)
        else:
            # Renaming one of several selected labels merges them all.
            column_name = parent.data(_NAME_SECTION, _ORIGINAL_ROLE)
            others = [
                other.data(_NAME_SECTION, _ORIGINAL_ROLE)
                for other in self.tree.selectedItems()
                if other.parent() is parent
            ]
            mapping = self._values["merge"].get(column_name, {}) | dict.fromkeys([old_name, *others], new_name)
            self.set_override(
                "merge",
                [column_name],
                {source: target for source, target in mapping.items() if target and target != source},
            )
        self._update_tree()


def _create_item(original_name: str) -> QTreeWidgetItem:
    item = QTreeWidgetItem()
    item.setData(_NAME_SECTION, _ORIGINAL_ROLE, original_name)
    item.setToolTip(_NAME_SECTION, format_tooltip(original_name))
    item.setFlags(_EDITABLE_FLAGS)
    return item


def _show_override_or_default(item: QTreeWidgetItem, section: int, override: str | None, default: str) -> None:
    """Show `override` in bold if it is set, or else `default`."""
    item.setText(section, str(override or default))
    item.setData(section, _FONT_ROLE, create_scaled_font(1, bold=True) if override else None)
