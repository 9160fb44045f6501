"""The editor for selecting several columns."""

from contextlib import suppress

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QListWidget, QListWidgetItem, QSizePolicy, QToolButton

from flowtool.data import Column, Role, Schema, column_ranges, normalize_nfc
from flowtool.engine import Columns, Parameter
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.editors.base import COLUMN_TYPE_ICONS, ParameterEditor
from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import WrappingCheckBox, create_label, with_object_name

_CHECKED = Qt.CheckState.Checked
_UNCHECKED = Qt.CheckState.Unchecked


class ColumnListEditor(ParameterEditor):
    """A checklist of columns. Selected names that the input no longer has stay listed so they can be unchecked."""

    has_own_label = True

    def __init__(self, parameter: Parameter, column_spec: Columns) -> None:
        super().__init__(parameter)
        self._column_spec = column_spec
        self._displayed_state: tuple[object, ...] = ()
        self._entries: list[Column | str] = []
        self._items: list[QListWidgetItem] = []
        self.box_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        self.automatic_checkbox = WrappingCheckBox(tr(column_spec.automatic))
        self.automatic_checkbox.clicked.connect(
            lambda checked: self.edited.emit(None if checked else self._get_names_by_check_state())
        )
        self.list_widget = QListWidget()
        self.list_widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.list_widget.setUniformItemSizes(True)
        self.list_widget.setIconSize(QSize(14, 14))
        self.list_widget.setObjectName("columns")
        self.list_widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list_widget.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.list_widget.itemChanged.connect(lambda: self.edited.emit(self._get_names_by_check_state()))
        self.list_widget.itemPressed.connect(self._on_item_pressed)
        self.list_widget.itemClicked.connect(self._on_item_clicked)
        self._state_at_press = _UNCHECKED
        self._placeholder_label = create_label(tr("The columns are listed here once there is input data."), "muted")
        self.invert_button = with_object_name(QToolButton(), "link")
        self.invert_button.setText(tr("Invert"))
        self.invert_button.setToolTip(tr("Invert the selection. If all columns are checked, this clears the list."))
        self.invert_button.clicked.connect(lambda: self.edited.emit(self._get_names_by_check_state(_UNCHECKED)))
        header = QHBoxLayout()
        header.addWidget(create_label(tr(parameter.label)), 1)
        header.addWidget(self.invert_button)
        self.box_layout.addLayout(header)
        self.box_layout.addWidget(self.automatic_checkbox)
        for widget in self.list_widget, self._placeholder_label:
            self.add_widget(widget)
        self.automatic_checkbox.setVisible(parameter.optional)

    def _get_names_by_check_state(self, state: Qt.CheckState = _CHECKED) -> list[str]:
        return [
            _get_entry_name(entry)
            for entry, item in zip(self._entries, self._items, strict=True)
            if item.checkState() == state
        ]

    def _on_item_pressed(self, item: QListWidgetItem) -> None:
        self._state_at_press = item.checkState()

    def _on_item_clicked(self, item: QListWidgetItem) -> None:
        """Toggle `item` when its text is clicked, as a click on its check box does."""
        if item.checkState() == self._state_at_press:
            was_checked = self._state_at_press == _CHECKED
            item.setCheckState(_UNCHECKED if was_checked else _CHECKED)

    def set_value(self, value: tuple[str, ...] | None, schema: Schema | None) -> None:
        if self._displayed_state == (value, schema):
            return
        self._displayed_state = value, schema
        if value and schema:
            with suppress(FlowtoolError):  # an out-of-range position is listed unresolved
                value = tuple(column_ranges.resolve_column_ranges(schema, value, self._column_spec.types))
        eligible = [column for column in schema or () if column.type in self._column_spec.types]
        eligible_names = {normalize_nfc(column.name) for column in eligible}
        automatic = [c for c in eligible if c.type not in self._column_spec.explicit_types]
        selected = [c.name for c in automatic if c.role in self._column_spec.roles] if value is None else value
        entries: list[Column | str] = [
            *(name for name in selected if normalize_nfc(name) not in eligible_names),
            *eligible,
        ]
        checked_names = set(map(normalize_nfc, selected))
        self.list_widget.blockSignals(True)
        # An unchecked missing name stays until the next change, since its click is still being handled.
        if [entry for entry in self._entries if isinstance(entry, Column) or entry in selected] != entries:
            self._populate_list(entries, checked_names, has_schema=schema is not None)
        else:
            for entry, item in zip(self._entries, self._items, strict=True):
                item.setCheckState(_CHECKED if normalize_nfc(_get_entry_name(entry)) in checked_names else _UNCHECKED)
        self.list_widget.blockSignals(False)
        self.automatic_checkbox.setChecked(value is None)
        self.list_widget.setVisible(bool(self._entries))
        self.invert_button.setVisible(bool(self._entries))
        self._placeholder_label.setVisible(schema is None)

    def _populate_list(self, entries: list[Column | str], checked_names: set[str], has_schema: bool) -> None:
        """Rebuild the list. Items are configured before they are added, which is several times faster."""
        self._entries, self._items = entries, []
        icons = {column_type: get_icon(name, get_theme().wire) for column_type, name in COLUMN_TYPE_ICONS.items()}
        self.list_widget.clear()
        for entry in entries:
            if isinstance(entry, Column):
                text = entry.name if entry.role in (Role.FEATURE, entry.name) else f"{entry.name}  ({tr(entry.role)})"
                item = QListWidgetItem(icons[entry.type], text)
            else:
                text = tr("{column}  (not available)", column=entry) if has_schema else entry
                item = QListWidgetItem(get_icon("help", get_theme().warning), text)
            item.setCheckState(_CHECKED if normalize_nfc(_get_entry_name(entry)) in checked_names else _UNCHECKED)
            self._items.append(item)
            self.list_widget.addItem(item)
        self.list_widget.ensurePolished()
        self.list_widget.setFixedHeight(min(len(entries), 12) * max(self.list_widget.sizeHintForRow(0), 0) + 10)


def _get_entry_name(entry: Column | str) -> str:
    return entry.name if isinstance(entry, Column) else entry
