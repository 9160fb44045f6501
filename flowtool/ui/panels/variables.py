"""The panel that edits a flow's variables."""

import json
from collections.abc import Callable, Mapping
from itertools import count

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QHBoxLayout,
    QHeaderView,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
)

from flowtool.engine import Node
from flowtool.engine.variables import RUN_DATE, format_reference
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.canvas.view import FlowCanvas
from flowtool.ui.widgets import MessageBanner, ValueComboBox, create_label
from flowtool.utils.formatting import quote_value


class VariablesPanel(QDialog):
    """A tool window with the variables of the outermost flow. Each change is one undo step."""

    def __init__(self, canvas: FlowCanvas) -> None:
        super().__init__(canvas, Qt.WindowType.Tool)
        self._canvas, self._document = canvas, canvas.document
        self.setWindowTitle(tr("Variables"))
        self.table = QTableWidget(0, 2)
        self.table.setAccessibleName(tr("Variables"))
        self.table.setHorizontalHeaderLabels([tr("Name"), tr("Value")])
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.verticalHeader().hide()
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.setTabKeyNavigation(False)
        self.table.itemChanged.connect(self._on_item_changed)
        self.table.currentCellChanged.connect(self._refresh_controls)
        self.add_button, self.remove_button = QPushButton(tr("Add")), QPushButton(tr("Remove"))
        self.add_button.clicked.connect(self._add_variable)
        self.remove_button.clicked.connect(self._remove_variable)
        self.setting_box = ValueComboBox()
        self.setting_box.setAccessibleName(tr("Use it for"))
        self.setting_box.activated.connect(self._use_variable)
        self.banner = MessageBanner()
        button_row, setting_row, layout = QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        for button in self.add_button, self.remove_button:
            button.setAutoDefault(False)
            button_row.addWidget(button)
        button_row.addStretch()
        setting_row.addWidget(create_label(tr("Use it for")))
        setting_row.addWidget(self.setting_box, 1)
        hint = tr(
            "Write {name} in a setting. {date} is today's date.",
            name=format_reference("name"),
            date=format_reference(RUN_DATE),
        )
        layout.addWidget(create_label(hint, "muted"))
        layout.addWidget(self.table, 1)
        layout.addLayout(button_row)
        layout.addLayout(setting_row)
        layout.addWidget(self.banner)
        self.resize(380, 300)
        self._document.changed.connect(self._refresh)
        canvas.flow_scene.selectionChanged.connect(self._refresh_controls)
        self._refresh()

    def _get_current_name(self) -> str | None:
        return dict(enumerate(self._document.root_flow.variables)).get(self.table.currentRow())

    def _refresh(self) -> None:
        variables = self._document.root_flow.variables
        self.table.blockSignals(True)
        self.table.setRowCount(len(variables))
        for row, texts in enumerate(variables.items()):
            for column, text in enumerate(texts):
                if item := self.table.item(row, column):
                    item.setText(text)
                else:
                    self.table.setItem(row, column, QTableWidgetItem(text))
        self.table.blockSignals(False)
        self.banner.show_message("")
        self._refresh_controls()

    def _get_selected_node(self) -> Node | None:
        entry = self._document.flow.nodes.get(self._canvas.flow_scene.selected_node_id or "")
        return entry.node if entry and isinstance(entry.node, Node) else None

    def _refresh_controls(self) -> None:
        node, has_variable = self._get_selected_node(), self._get_current_name() is not None
        options = [
            (name, tr(parameter.label))
            for name, parameter in (node.parameters.items() if node else ())
            if not parameter.hidden and parameter.is_applicable(node)
        ]
        prompt = tr("Choose a setting…") if options else tr("Select a node first")
        self.setting_box.set_options([(None, prompt), *options], None)
        self.setting_box.setEnabled(has_variable and bool(options))
        self.remove_button.setEnabled(has_variable)

    def _apply_edit_or_show_error(self, edit: Callable[[], object]) -> None:
        try:
            edit()
            self._refresh()
        except FlowtoolError as error:
            self._refresh()
            self.banner.show_message(str(error), "error")

    def _set_variables(self, variables: Mapping[str, str]) -> None:
        flow = self._document.root_flow
        for name in (flow.variables.keys() - variables.keys()) & flow.referenced_variable_names:
            raise FlowtoolError(tr("A setting uses the variable {name}. Change it first.", name=quote_value(name)))
        self._document.apply_root_edit(tr("Change the Variables"), flow.with_replaced_variables(variables))

    def _on_item_changed(self, item: QTableWidgetItem) -> None:
        entries = list(self._document.root_flow.variables.items())
        name, value = entries[item.row()]
        entries[item.row()] = (name, item.text()) if item.column() else (item.text().strip(), value)

        def set_entries() -> None:
            if len(dict(entries)) < len(entries):
                raise FlowtoolError(tr("There is already a variable {name}.", name=quote_value(item.text().strip())))
            self._set_variables(dict(entries))

        self._apply_edit_or_show_error(set_entries)

    def _add_variable(self) -> None:
        variables = self._document.root_flow.variables
        name = next(name for number in count(1) if (name := f"variable{number}") not in variables)
        self._apply_edit_or_show_error(lambda: self._set_variables({**variables, name: ""}))
        if item := self.table.item(len(variables), 0):
            self.table.setCurrentItem(item)
            self.table.editItem(item)

    def _remove_variable(self) -> None:
        variables = {k: v for k, v in self._document.root_flow.variables.items() if k != self._get_current_name()}
        self._apply_edit_or_show_error(lambda: self._set_variables(variables))

    def _use_variable(self) -> None:
        """Bind the chosen setting to the current variable. An empty variable first takes the setting's value."""
        node, name, setting = self._get_selected_node(), self._get_current_name(), self.setting_box.current_value
        node_id, variables = self._canvas.flow_scene.selected_node_id, self._document.root_flow.variables
        if not (node and node_id and name and isinstance(setting, str)):
            return

        def bind_setting() -> None:
            if not variables[name]:
                value = node.model_dump(mode="json")[setting]
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                self._set_variables({**variables, name: text})
            self._document.set_params(node_id, {setting: format_reference(name)})

        self._apply_edit_or_show_error(bind_setting)


def show_variables_panel(canvas: FlowCanvas) -> VariablesPanel:
    panel = canvas.findChild(VariablesPanel) or VariablesPanel(canvas)
    panel.show()
    panel.activateWindow()
    return panel
