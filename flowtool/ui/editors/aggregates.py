"""The editor for a list of group-by aggregates."""

from collections.abc import Sequence

from PySide6.QtWidgets import QLineEdit

from flowtool.data import ColumnType, Schema
from flowtool.engine import Aggregate
from flowtool.language import mark_translatable, tr
from flowtool.ui.editors.entry_list import EntryCard, EntryListEditor
from flowtool.ui.widgets import ValueComboBox

_FUNCTION_LABELS = {
    "count": mark_translatable("Count"),
    "sum": mark_translatable("Sum"),
    "mean": mark_translatable("Mean"),
    "median": mark_translatable("Median"),
    "min": mark_translatable("Minimum"),
    "max": mark_translatable("Maximum"),
    "first": mark_translatable("First"),
    "last": mark_translatable("Last"),
    "distinct": mark_translatable("Distinct"),
    "mode": mark_translatable("Mode"),
}


class AggregateCard(EntryCard):
    def __init__(self) -> None:
        super().__init__()
        self._entry = Aggregate()
        self._schema = Schema(())
        self.function_combo = ValueComboBox()
        self.column_combo = ValueComboBox()
        self.name_edit = QLineEdit()
        self.function_combo.setFixedWidth(
            max(self.fontMetrics().horizontalAdvance(tr(text)) for text in _FUNCTION_LABELS.values()) + 42
        )
        self.column_combo.setMinimumWidth(40)
        self.grid.addWidget(self.function_combo, 0, 0)
        self.grid.addWidget(self.column_combo, 0, 1)
        self.grid.addWidget(self.name_edit, 1, 0, 1, 2)
        self.grid.setColumnStretch(1, 1)
        for widget, name in (
            (self.function_combo, tr("Function")),
            (self.column_combo, tr("Column")),
            (self.name_edit, tr("Name of the result")),
        ):
            widget.setAccessibleName(name)
            widget.setToolTip(name)
        self.function_combo.activated.connect(self._on_function_activated)
        self.column_combo.activated.connect(lambda: self._emit_edit(column=self.column_combo.current_value))
        self.name_edit.editingFinished.connect(lambda: self._emit_edit(name=self.name_edit.text()))

    def _copy_entry_with_changes(self, **fields: object) -> Aggregate:
        return Aggregate.model_validate(dict(self._entry) | fields)

    def _emit_edit(self, **fields: object) -> None:
        self.edited.emit(self._copy_entry_with_changes(**fields))

    def _on_function_activated(self) -> None:
        entry = self._copy_entry_with_changes(function=self.function_combo.current_value)
        compatible = [
            column.name for column in self._schema.pick(None) or self._schema if entry.supports_column_type(column)
        ]
        keep_column = (
            entry.function == "count" if entry.column is None else self._function_supports_column(entry, entry.column)
        )
        self._emit_edit(
            function=entry.function, column=entry.column if keep_column or not compatible else compatible[0]
        )

    def _function_supports_column(self, entry: Aggregate, column_name: str) -> bool:
        return self._schema.has_column(column_name) and entry.supports_column_type(self._schema[column_name])

    def set_entry(self, entry: Aggregate, schema: Schema | None) -> None:
        self._entry, self._schema = entry, schema or Schema(())
        self.function_combo.set_options([(name, tr(text)) for name, text in _FUNCTION_LABELS.items()], entry.function)
        count_options: list[tuple[object, str]] = [(None, tr("of rows"))] if entry.function == "count" else []
        self.column_combo.set_options(
            [*count_options, *((c.name, c.name) for c in self._schema if entry.supports_column_type(c))], entry.column
        )
        self.name_edit.setText(entry.name)
        self.name_edit.setPlaceholderText(self._copy_entry_with_changes(name="").output_name)


class AggregateListEditor(EntryListEditor):
    card_class = AggregateCard
    add_button_text = mark_translatable("Add an aggregate")

    def create_entry(self, entries: Sequence[Aggregate], schema: Schema) -> Aggregate:
        """Return the first common aggregate that is not in `entries` yet."""
        numeric_names = [column.name for column in schema.pick(None, [ColumnType.NUMERIC])]
        candidates = [
            *(Aggregate(function=function, column=name) for function in ("sum", "mean") for name in numeric_names),
            Aggregate(),
            *(Aggregate(function="distinct", column=name) for name in schema.names),
        ]
        used = {(entry.function, entry.column) for entry in entries}
        return min(candidates, key=lambda entry: (entry.function, entry.column) in used)
