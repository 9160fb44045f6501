"""A form with an editor for each parameter that a node declares."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QLineEdit, QToolButton, QVBoxLayout, QWidget

from flowtool import exchange
from flowtool.data import Role, Schema, Table
from flowtool.engine import ColumnChanges, Inferred, Node, Parameter, Placeholder, QueryText
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.ui.document.document import Document
from flowtool.ui.document.node_status import NodeState
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.editors.base import ParameterEditor
from flowtool.ui.editors.column_changes import ColumnChangesEditor
from flowtool.ui.editors.column_weights import ColumnWeightsEditor
from flowtool.ui.editors.database import QueryEditor
from flowtool.ui.editors.factory import create_editor
from flowtool.ui.editors.inferred_choice import InferredChoiceEditor
from flowtool.ui.editors.simple import ChoiceEditor, FilePathEditor
from flowtool.ui.inspector.corrections_view import list_entries
from flowtool.ui.inspector.templates import describe_templates, get_editor_value
from flowtool.ui.style.icons import create_icon_button, get_icon, get_node_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import create_label, format_tooltip, move_in_tab_order, with_object_name
from flowtool.utils.formatting import escape_control_characters

_MAX_MESSAGE_LINES = 3
_MAX_INLINE_LABEL_WIDTH = 108
"""In pixels. A wider label goes above its editor, to leave the editor enough width."""
_INLINE_ROW_WIDTH = 254
"""The pixels that a label and its editor share at the inspector's default width, beside a scroll bar."""


class ParameterForm(QWidget):
    message_changed = Signal(object, object)
    """Emitted with the node's status message and its severity."""
    corrections_changed = Signal(object)
    """Emitted with a loader's list of corrections, which then replaces the status message."""
    scroll_requested = Signal(object)
    """Emitted with an editor to scroll into view."""

    def __init__(self, node_id: str, document: Document, run_controller: RunController, parent: QWidget) -> None:
        super().__init__(parent)
        self.node_id, self._document, self._run_controller = node_id, document, run_controller
        node = document.flow[node_id]
        self._info = node.info
        self.editors: dict[str, ParameterEditor] = {}
        self.advanced_button: QToolButton | None = None
        self.weka_options_edit: QLineEdit | None = None
        self._column_editor: ColumnChangesEditor | None = None
        self._row_widgets: dict[str, list[QWidget]] = {}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 2, 4, 4)
        layout.setSpacing(7)
        layout.addLayout(self._create_header(node))
        self._templates_label = create_label(style="muted")
        layout.addWidget(self._templates_label)
        if isinstance(node, Placeholder):
            layout.addWidget(create_label(tr("Its settings and wires are kept when you save."), "muted"))
            layout.addWidget(_create_raw_parameters_label(node))
        else:
            layout.addWidget(create_label(tr(node.get_description()), "muted"))
            visible = [parameter for parameter in node.parameters.values() if not parameter.hidden]
            layout.addWidget(section := QWidget(self))
            self._add_editors(section, [parameter for parameter in visible if not parameter.advanced])
            if not visible:
                layout.addWidget(create_label(tr("This node has no settings.")))
            if advanced := [parameter for parameter in visible if parameter.advanced]:
                self._add_advanced_section(layout, advanced, any(getattr(node, p.name) != p.default for p in advanced))
            is_clusterer = node.info.category == mark_translatable("Clusterers")
            if _is_weka_learner(node) or (is_clusterer and node.info.type in exchange.WEKA_CLUSTERERS):
                layout.addWidget(self._create_weka_options_edit())
        layout.addStretch()
        document.changed.connect(self.refresh)
        run_controller.changed.connect(self.refresh)

    def apply_fix(self, fix: Fix) -> None:
        if fix.params:
            self._apply_edit_or_show_error(partial(self._document.set_params, self.node_id, fix.params))
        if self.advanced_button and any(parameter.name == fix.focus for parameter in self._advanced_parameters):
            self.advanced_button.setChecked(True)
        if editor := self.editors.get(fix.focus):
            editor.setFocus(Qt.FocusReason.TabFocusReason)
            self.scroll_requested.emit(editor)
            if isinstance(editor, ChoiceEditor):
                editor.combo_box.showPopup()
            elif isinstance(editor, FilePathEditor):
                editor.browse()

    def _create_header(self, node: Node | Placeholder) -> QHBoxLayout:
        header, icon_label, title_layout = QHBoxLayout(), QLabel(), QVBoxLayout()
        icon_label.setPixmap(get_node_icon(node.info).pixmap(36))
        self._title_label = create_label(style="title", font_scale=1.2)
        id_label = create_label(tr("id: {id}", id=escape_control_characters(self.node_id)), "muted", 0.9)
        title_layout.setSpacing(0)
        for label in self._title_label, id_label:
            label.setMinimumWidth(1)
            title_layout.addWidget(label)
        self.help_button = create_icon_button("help-circle-outline", tr("Help on this node"))
        header.addWidget(icon_label)
        header.addLayout(title_layout, 1)
        header.addWidget(self.help_button)
        self.help_button.setEnabled(isinstance(node, Node))
        return header

    def _add_editors(self, section: QWidget, parameters: list[Parameter]) -> None:
        # A QFormLayout can keep a wrapped label's height from another width, and squeeze the editors for it.
        grid = QGridLayout(section)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(4)
        grid.setColumnStretch(1, 1)
        label_widths = {p.name: self.fontMetrics().horizontalAdvance(tr(p.label)) for p in parameters}
        label_column_width = max((w for w in label_widths.values() if w <= _MAX_INLINE_LABEL_WIDTH), default=0)
        for parameter in parameters:
            if isinstance(parameter.names, ColumnChanges) and self._column_editor:
                self.editors[parameter.name] = self._column_editor
                continue
            editor = self.editors[parameter.name] = self._create_editor(parameter, parameters)
            editor.edited.connect(partial(self._set_parameter, parameter.name))
            editor.rejected.connect(self._show_error)
            name_labels = [] if editor.has_own_label else [create_label(tr(parameter.label))]
            help_labels = [create_label(tr(parameter.help), "muted", 0.9)] if parameter.help else []
            for help_label in help_labels:
                help_label.setContentsMargins(0, 0, 0, 4)  # closer to its own editor than to the next
            self._row_widgets[parameter.name] = full_width = [*name_labels, editor, *help_labels]
            if (
                name_labels
                and editor.allows_inline_label
                and label_widths[parameter.name] <= _MAX_INLINE_LABEL_WIDTH
                and label_column_width + editor.measure_required_width() < _INLINE_ROW_WIDTH
            ):
                name_labels[0].setWordWrap(False)
                grid.addWidget(name_labels[0], row := grid.rowCount(), 0)
                grid.addWidget(editor, row, 1)
                full_width = [*help_labels]
            for widget in full_width:
                grid.addWidget(widget, grid.rowCount(), 0, 1, 2)

    def _create_editor(self, parameter: Parameter, section_parameters: list[Parameter]) -> ParameterEditor:
        if isinstance(parameter.names, ColumnChanges):
            self._column_editor = ColumnChangesEditor(
                parameter, allow_rename=any(other.name == "rename" for other in section_parameters)
            )
            self._column_editor.values_edited.connect(self._set_column_parameters)
            return self._column_editor
        if parameter.type is QueryText:
            query_editor = QueryEditor(parameter, lambda: cast(Any, self._get_node()).make_request())
            query_editor.refresh_requested.connect(self._run_controller.fetch_database_rows)
            return query_editor
        editor = InferredChoiceEditor(parameter) if isinstance(parameter.names, Inferred) else create_editor(parameter)
        editor.setToolTip(format_tooltip(tr(parameter.help)))
        return editor

    def _add_advanced_section(self, layout: QVBoxLayout, parameters: list[Parameter], expanded: bool) -> None:
        self.advanced_button = with_object_name(QToolButton(), "expander")
        self.advanced_button.setText(tr("Advanced"))
        self.advanced_button.setCheckable(True)
        self.advanced_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        layout.addWidget(self.advanced_button)
        self._advanced_section, self._advanced_parameters = QWidget(self), parameters
        layout.addWidget(self._advanced_section)
        self.advanced_button.toggled.connect(self._set_advanced_expanded)
        self.advanced_button.setChecked(expanded)
        self._set_advanced_expanded(expanded)

    def _set_advanced_expanded(self, expanded: bool) -> None:
        """Show or hide the advanced editors. They are created on first use, since they outnumber the others."""
        assert self.advanced_button
        if expanded and not self._advanced_section.layout():
            self._add_editors(self._advanced_section, self._advanced_parameters)
            previous_widget: QWidget = self.advanced_button
            for parameter in self._advanced_parameters:
                previous_widget = move_in_tab_order(self.editors[parameter.name], previous_widget)
            self._refresh_editors()
        self.advanced_button.setIcon(get_icon("menu-down" if expanded else "menu-right", get_theme().wire))
        self._advanced_section.setVisible(expanded)

    def _create_weka_options_edit(self) -> QLineEdit:
        is_learner = _is_weka_learner(self._get_node())
        placeholder = tr("Paste Weka's options") if is_learner else tr("Paste Weka's options: -N 5 -S 10")
        self.weka_options_edit = QLineEdit(placeholderText=placeholder)
        self.weka_options_edit.setAccessibleName(tr("Weka's options"))
        self.weka_options_edit.setToolTip(
            format_tooltip(tr("Press Enter to apply the options, so that this node gives the same results as Weka."))
        )
        self.weka_options_edit.returnPressed.connect(
            partial(self._apply_edit_or_show_error, partial(self._apply_weka_options, self.weka_options_edit))
        )
        return self.weka_options_edit

    def _apply_weka_options(self, line_edit: QLineEdit) -> None:
        if _is_weka_learner(self._get_node()):  # an empty text means Weka's defaults
            self._document.set_params(self.node_id, {"weka_options": line_edit.text()})
            line_edit.setText("")
        elif line_edit.text().strip():
            schema = self._run_controller.get_input_schema(self.node_id)
            params = exchange.translate_weka_option_string(line_edit.text(), self._info.type, schema)
            self._document.set_params(self.node_id, params | {"column_weights": {}})  # Weka has no weights
            line_edit.setText("")

    def _get_node(self) -> Node | Placeholder | None:
        """Return the form's node, or None if it has been deleted or replaced and the form is about to be."""
        entry = self._document.flow.nodes.get(self.node_id)
        return entry.node if entry and entry.node.info == self._info else None

    def _apply_edit_or_show_error(self, edit: Callable[[], None]) -> None:
        try:
            if self._get_node():
                edit()
            self.refresh()
        except FlowtoolError as error:
            self._show_error(str(error))

    def _show_error(self, message: str) -> None:
        self.refresh()
        self.message_changed.emit(message, "error")

    def _set_parameter(self, name: str, value: object) -> None:
        self._apply_edit_or_show_error(partial(self._document.set_param, self.node_id, name, value))

    def _set_column_parameters(self, values: dict[str, object]) -> None:
        self._apply_edit_or_show_error(partial(self._document.set_params, self.node_id, values))

    def refresh(self) -> None:
        if self._get_node() is None:
            return
        self._title_label.setText(self._document.flow.get_title(self.node_id))
        self._templates_label.setText(describe_templates(self._document.flow, self.node_id))
        self._templates_label.setVisible(bool(self._templates_label.text()))
        self._refresh_editors()
        self._refresh_message()

    def _refresh_editors(self) -> None:
        if (node := self._get_node()) is None:
            return
        status = self._run_controller.get_status(self.node_id)
        if self._column_editor:
            output = status.result and status.result.outputs.get("data")
            output_schema = output.schema if isinstance(output, Table) else None
            values = {
                name: getattr(node, name) for name, editor in self.editors.items() if editor is self._column_editor
            }
            self._column_editor.set_columns(
                values, self._run_controller.get_input_schema(self.node_id) if node.inputs else output_schema
            )
            for help_label in self._row_widgets[self._column_editor.parameter.name][2:]:
                help_label.setHidden(self._column_editor.tree.isHidden())
        for name, editor in self.editors.items():
            if editor is self._column_editor:
                continue
            if isinstance(editor, InferredChoiceEditor):
                editor.update_inferred_value(status.result, self._run_controller.get_available_values(self.node_id))
            elif isinstance(editor, ColumnWeightsEditor):
                editor.read_columns_from_result_model(status)
            elif isinstance(editor, ChoiceEditor) and isinstance(node, Node):
                editor.option_labels = node.get_option_labels(name)
            schema = self._run_controller.get_input_schema(self.node_id, getattr(editor.parameter.names, "port", ""))
            if schema and (class_parameter := getattr(editor.parameter.names, "class_parameter", "")):
                class_name = getattr(node, class_parameter)
                schema = Schema(replace(c, role=Role.CLASS) if c.name == class_name else c for c in schema)
            editor.set_value(get_editor_value(self._document.flow, self.node_id, name), schema)
            for widget in self._row_widgets[name]:
                widget.setVisible(editor.parameter.is_applicable(node))

    def _refresh_message(self) -> None:
        status = self._run_controller.get_status(self.node_id)
        result = status.result if status.is_result_up_to_date else None
        if result and result.corrections:
            self.corrections_changed.emit(list_entries(result))
            self.message_changed.emit("", "")
            return
        self.corrections_changed.emit(())
        notes = result.notes if result else ()
        message = "" if status.state is NodeState.RUNNING else status.message
        lines = [*message.splitlines(), *notes]
        if status.result and len(lines) > _MAX_MESSAGE_LINES + 1:
            lines[_MAX_MESSAGE_LINES:] = [tr("{count} more are in the Log.", count=len(lines) - _MAX_MESSAGE_LINES)]
        self.message_changed.emit("\n".join(lines), status.state.severity)


def _create_raw_parameters_label(node: Placeholder) -> QLabel:
    lines = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in node.params.items())
    label = create_label("\n".join(lines)[:2000].replace(".", ".\u200b"))
    label.setMinimumWidth(1)
    return label


def _is_weka_learner(node: Node | Placeholder | None) -> bool:
    return bool(getattr(node, "weka_class_names", ()))
