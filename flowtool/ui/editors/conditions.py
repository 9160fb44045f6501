"""The editor for a list of row filter conditions."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QComboBox, QMenu, QPushButton, QSizePolicy

from flowtool.data import Column, ColumnType, Role, Schema
from flowtool.engine import Condition
from flowtool.engine.parameter_types import MULTI_VALUE_OPERATORS, STATISTIC_KEYWORDS
from flowtool.language import mark_translatable, tr
from flowtool.ui.editors.entry_list import EntryCard, EntryListEditor
from flowtool.ui.widgets import ValueComboBox, escape_menu_text, format_tooltip
from flowtool.utils.formatting import format_count

_MAX_LABEL_COUNT = 1000
_MAX_LABELS_TEXT_WIDTH = 90
_EQUALITY_OPERATORS = {"=": mark_translatable("is"), "!=": mark_translatable("is not")}
_SUBSTRING_OPERATORS = {word: word for word in (mark_translatable("contains"), mark_translatable("starts with"))}
_MEMBERSHIP_OPERATORS = dict(
    zip(MULTI_VALUE_OPERATORS, (mark_translatable("is one of"), mark_translatable("is none of")), strict=True)
)
_NULL_OPERATORS = {"missing": mark_translatable("is missing"), "present": mark_translatable("is present")}
_OPERATORS_BY_TYPE = {
    ColumnType.NUMERIC: {
        ">=": mark_translatable("is at least"),
        ">": mark_translatable("is over"),
        "<=": mark_translatable("is at most"),
        "<": mark_translatable("is under"),
    }
    | _EQUALITY_OPERATORS,
    ColumnType.NOMINAL: _EQUALITY_OPERATORS | _MEMBERSHIP_OPERATORS | _SUBSTRING_OPERATORS,
    ColumnType.STRING: _SUBSTRING_OPERATORS | _EQUALITY_OPERATORS,
    ColumnType.DATE: {
        ">=": mark_translatable("is from"),
        ">": mark_translatable("is after"),
        "<=": mark_translatable("is up to"),
        "<": mark_translatable("is before"),
    }
    | _EQUALITY_OPERATORS,
}
_PLACEHOLDERS = {ColumnType.NUMERIC: mark_translatable("Number"), ColumnType.DATE: "2024-12-31"}


def _list_labels_or_statistic_keywords(column: Column) -> Sequence[str]:
    return tuple(STATISTIC_KEYWORDS) if column.type in _PLACEHOLDERS else column.labels[:_MAX_LABEL_COUNT]


def _create_default_condition(column: Column) -> Condition:
    value = next(iter(_list_labels_or_statistic_keywords(column)), "")
    return Condition.model_validate(
        {"column": column.name, "operator": next(iter(_OPERATORS_BY_TYPE[column.type])), "value": value}
    )


class ConditionCard(EntryCard):
    def __init__(self) -> None:
        super().__init__()
        self._entry = Condition(column="")
        self._schema = Schema(())
        self.column_combo = ValueComboBox()
        self.operator_combo = ValueComboBox()
        self.label_combo = ValueComboBox()
        self.value_combo = ValueComboBox()
        self.value_combo.setEditable(True)
        self.value_combo.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.value_combo.setCompleter(None)  # type: ignore[arg-type]
        self.labels_button, self.labels_menu = QPushButton(), QMenu(self)
        self.labels_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.labels_button.setObjectName("menuButton")
        self.labels_button.setMenu(self.labels_menu)
        self.labels_menu.setObjectName("scrolling")
        self.labels_menu.aboutToShow.connect(self._populate_labels_menu)
        self.grid.addWidget(self.column_combo, 0, 0, 1, 2)
        self.grid.addWidget(self.operator_combo, 1, 0)
        self.grid.setColumnStretch(1, 1)
        self.column_combo.setAccessibleName(tr("Column"))
        self.operator_combo.setAccessibleName(tr("Operator"))
        for widget in self.label_combo, self.value_combo, self.labels_button:
            widget.setAccessibleName(tr("Value"))
            widget.setMinimumWidth(40)
            self.grid.addWidget(widget, 1, 1, 1, 2)
        self.column_combo.activated.connect(self._on_column_activated)
        self.operator_combo.activated.connect(self._on_operator_activated)
        self.label_combo.activated.connect(lambda: self._emit_edit(value=self.label_combo.current_value))
        self.value_combo.activated.connect(self._on_value_entered)
        line_edit = self.value_combo.lineEdit()
        assert line_edit
        self.value_edit = line_edit
        self.value_edit.editingFinished.connect(self._on_value_entered)

    @property
    def _column(self) -> Column:
        name = self._entry.column
        return self._schema[name] if self._schema.has_column(name) else Column(name, ColumnType.STRING)

    def _emit_edit(self, **fields: object) -> None:
        self.edited.emit(Condition.model_validate(dict(self._entry) | fields))

    def _on_value_entered(self) -> None:
        if not self.value_combo.isHidden() and self.value_edit.text() != ", ".join(self._entry.values):
            self._emit_edit(value=self.value_edit.text())

    def _on_column_activated(self) -> None:
        if (name := str(self.column_combo.current_value)) != self._entry.column:
            self.edited.emit(_create_default_condition(self._schema[name]))

    def _on_operator_activated(self) -> None:
        operator, values = self.operator_combo.current_value, self._entry.values
        if operator in _NULL_OPERATORS:
            values = ()
        elif not values:
            values = tuple(_list_labels_or_statistic_keywords(self._column)[:1])
        self._emit_edit(operator=operator, value=values if operator in MULTI_VALUE_OPERATORS else "".join(values[:1]))

    def _populate_labels_menu(self) -> None:
        self.labels_menu.clear()
        for label in dict.fromkeys([*_list_labels_or_statistic_keywords(self._column), *self._entry.values]):
            action = self.labels_menu.addAction(escape_menu_text(label), partial(self._toggle_label, label))
            action.setCheckable(True)
            action.setChecked(label in self._entry.values)

    def _toggle_label(self, label: str) -> None:
        values = self._entry.values
        self._emit_edit(value=[other for other in values if other != label] if label in values else [*values, label])

    def set_entry(self, entry: Condition, schema: Schema | None) -> None:
        self._entry, self._schema = entry, schema or Schema(())
        column, value_text = self._column, ", ".join(entry.values)
        self.column_combo.set_options([(name, name) for name in self._schema.names], column.name)
        self.operator_combo.set_options(
            [(operator, tr(text)) for operator, text in (_OPERATORS_BY_TYPE[column.type] | _NULL_OPERATORS).items()],
            entry.operator,
        )
        self.operator_combo.setFixedWidth(
            max(90, self.fontMetrics().horizontalAdvance(self.operator_combo.currentText()) + 40)
        )
        value_widget: object = None if entry.operator in _NULL_OPERATORS else self.value_combo
        options = [(value, value) for value in _list_labels_or_statistic_keywords(column)]
        if entry.operator in MULTI_VALUE_OPERATORS:
            value_widget = self.labels_button
            fits = self.fontMetrics().horizontalAdvance(value_text) <= _MAX_LABELS_TEXT_WIDTH
            self.labels_button.setText(
                escape_menu_text(value_text or tr("Choose…")) if fits else format_count(len(entry.values), "label")
            )
            self.labels_button.setToolTip(format_tooltip(value_text))
        elif entry.operator in _EQUALITY_OPERATORS and 0 < len(column.labels) <= _MAX_LABEL_COUNT:
            value_widget = self.label_combo
            self.label_combo.set_options(options, value_text)
        else:
            self.value_combo.set_options(options, value_text)
            self.value_edit.setText(value_text)
            self.value_edit.setPlaceholderText(tr(_PLACEHOLDERS.get(column.type, mark_translatable("Text"))))
        for widget in self.label_combo, self.value_combo, self.labels_button:
            widget.setVisible(widget is value_widget)


class ConditionListEditor(EntryListEditor):
    card_class = ConditionCard
    add_button_text = mark_translatable("Add a condition")

    def create_entry(self, entries: Sequence[Condition], schema: Schema) -> Condition:
        used = {entry.column for entry in entries}
        return _create_default_condition(min(schema, key=lambda column: (column.role == Role.ID, column.name in used)))
