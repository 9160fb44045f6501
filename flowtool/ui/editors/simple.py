"""Editors for a single value."""

import re
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QSpinBox

from flowtool.data import Schema
from flowtool.engine import Columns, File, Parameter
from flowtool.errors import FlowtoolError
from flowtool.language import localize_number, tr
from flowtool.ui.editors.base import ParameterEditor
from flowtool.ui.widgets import ValueComboBox, WrappingCheckBox, choose_file, format_tooltip

_INT32_MAX = 2**31 - 1
_COMBO_BOX_PADDING = 32  # in pixels: the border, padding and arrow in style.qss


class BooleanEditor(ParameterEditor):
    has_own_label = True

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self.checkbox = WrappingCheckBox(tr(parameter.label))
        self.checkbox.clicked.connect(lambda: self.edited.emit(self.checkbox.isChecked()))
        self.add_widget(self.checkbox)

    def set_value(self, value: bool, schema: Schema | None) -> None:
        self.checkbox.setChecked(value)


class _NoWheelSpinBox(QSpinBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class IntegerEditor(ParameterEditor):
    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self.spin_box = _NoWheelSpinBox()
        self.spin_box.setMinimumWidth(64)
        self.spin_box.setKeyboardTracking(False)
        self.spin_box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        minimum, maximum = parameter.minimum, parameter.maximum
        self.spin_box.setRange(
            -_INT32_MAX - 1 if minimum is None else max(int(minimum), -_INT32_MAX - 1),
            _INT32_MAX if maximum is None else min(int(maximum), _INT32_MAX),
        )
        self.spin_box.valueChanged.connect(self.edited.emit)
        self.add_widget(self.spin_box)

    def set_value(self, value: int, schema: Schema | None) -> None:
        value = max(-_INT32_MAX - 1, min(value, _INT32_MAX))
        if value != self.spin_box.value():
            self.spin_box.blockSignals(True)
            self.spin_box.setValue(value)
            self.spin_box.blockSignals(False)


class IntegerOrKeywordEditor(IntegerEditor):
    """An integer editor with a check box for the parameter's one keyword value, such as "auto"."""

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        ((self._keyword, text),) = parameter.options.items()
        # Start above the minimum, which is rarely a useful value once the keyword is unchecked.
        self.spin_box.setValue(self.spin_box.value() + 1)
        self.checkbox = QCheckBox(tr(text))
        self.checkbox.clicked.connect(
            lambda checked: self.edited.emit(self._keyword if checked else self.spin_box.value())
        )
        self.add_widget(self.checkbox)
        self.box_layout.setStretch(0, 1)

    def set_value(self, value: int | str, schema: Schema | None) -> None:
        self.checkbox.setChecked(value == self._keyword)
        self.spin_box.setEnabled(value != self._keyword)
        self.spin_box.lineEdit().setVisible(value != self._keyword)
        if isinstance(value, int):
            super().set_value(value, schema)


def normalize_typed_number(text: str) -> str:
    """Return `text` with a decimal point, reading a comma as one too.

    Raise FlowtoolError if the separator could be the language's thousands separator, as in the Vietnamese 1.500.
    """
    if match := re.fullmatch(rf"\s*([-+]?[1-9]\d{{0,2}})[{localize_number(',')}](\d{{3}})\s*", text):
        raise FlowtoolError(
            tr(
                "{value} can be read in two ways. Write {small} or {large}.",
                value=text.strip(),
                small=localize_number(f"{match[1]}.{match[2]}"),
                large=match[1] + match[2],
            )
        )
    return text.replace(",", ".")


class TextEditor(ParameterEditor):
    """A line edit for strings, lists and floats. A spin box would round 1e-4 to 0."""

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self.line_edit = QLineEdit()
        self.line_edit.editingFinished.connect(self._on_editing_finished)
        self.add_widget(self.line_edit)

    def _on_editing_finished(self) -> None:
        if self.line_edit.isModified():
            self.line_edit.setText(self.line_edit.text())  # clears the modified flag and the undo history
            try:
                self.edited.emit(self.parse_text(self.line_edit.text()))
            except FlowtoolError as error:
                self.rejected.emit(str(error))

    def parse_text(self, text: str) -> object:
        if self.parameter.optional and not text:
            return None
        return self.parameter.parse(
            normalize_typed_number(text) if self.parameter.type is float and not self.parameter.many else text
        )

    def set_value(self, value: Any, schema: Schema | None) -> None:
        values = value if self.parameter.many else [] if value is None else [value]
        if isinstance(value, dict):
            values = [f"{key}={item}" for key, item in value.items()]
        text = ", ".join(
            str(item).removesuffix(".0") if isinstance(item, float) else str(item) for item in values or ()
        )
        if isinstance(value, float):
            text = localize_number(text)
        if not self.line_edit.isModified() and text != self.line_edit.text():
            self.line_edit.setText(text)


class FloatOrKeywordEditor(TextEditor):
    """A float editor whose value is the parameter's one keyword, such as "auto", when checked or left empty."""

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        ((self._keyword, text),) = parameter.options.items()
        self.checkbox = QCheckBox(tr(text))
        self.checkbox.clicked.connect(self._on_checkbox_clicked)
        self.add_widget(self.checkbox)

    def _on_checkbox_clicked(self, checked: bool) -> None:
        """Set the keyword if `checked`. Otherwise only focus the line edit, since there is no number to restore."""
        if checked:
            self.line_edit.setText("")
            self.edited.emit(self._keyword)
        else:
            self.line_edit.setFocus()

    def parse_text(self, text: str) -> object:
        return self._keyword if text.strip().casefold() in ("", self._keyword) else super().parse_text(text)

    def set_value(self, value: float | str, schema: Schema | None) -> None:
        self.checkbox.setChecked(value == self._keyword)
        super().set_value(None if value == self._keyword else value, schema)


class FilePathEditor(TextEditor):
    allows_inline_label = False

    def __init__(self, parameter: Parameter, file_spec: File) -> None:
        super().__init__(parameter)
        self._file_spec = file_spec
        self.line_edit.setPlaceholderText(tr("No file chosen"))
        self.browse_button = QPushButton(tr("Choose…"))
        self.browse_button.clicked.connect(self.browse)
        self.add_widget(self.browse_button)

    def parse_text(self, text: str) -> object:
        return text.strip().strip('"')  # Windows' "Copy as path" adds the quotes

    def set_value(self, value: str, schema: Schema | None) -> None:
        super().set_value(value, schema)
        self.line_edit.setToolTip(format_tooltip(value))

    def browse(self) -> None:
        file_spec = self._file_spec
        by_extension = {
            tr("{format} files", format=extension[1:].upper()): [extension] for extension in file_spec.extensions
        }
        initial_path = self.line_edit.text()
        if file_spec.written:
            file_types = dict(sorted(by_extension.items(), key=lambda item: item[1] != [Path(initial_path).suffix]))
            path = choose_file(
                self, tr("Save to"), {**file_types}, initial_path, save=True, confirm_overwrite=False
            )  # Run asks before replacing
        else:
            path = choose_file(self, tr("Open"), {tr(file_spec.kind): file_spec.extensions}, initial_path)
        if path:
            self.edited.emit(str(path))


class ChoiceEditor(ParameterEditor):
    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self.option_labels = parameter.options
        self.combo_box = ValueComboBox()
        self.combo_box.activated.connect(lambda: self.edited.emit(self.combo_box.current_value))
        self.add_widget(self.combo_box)

    def _get_options(self, schema: Schema | None) -> list[tuple[object, str]]:
        parameter, names = self.parameter, self.parameter.names
        if isinstance(names, Columns):
            options: list[tuple[object, str]] = [(None, tr(names.automatic))] if parameter.optional else []
            return options + [(column.name, column.name) for column in schema or () if column.type in names.types]
        return [
            (option, tr(self.option_labels.get(option, option.capitalize())))
            for option in parameter.choices or parameter.options
        ]

    def measure_required_width(self) -> int:
        text_widths = (self.fontMetrics().horizontalAdvance(text) for _, text in self._get_options(None))
        return max(text_widths, default=0) + _COMBO_BOX_PADDING

    def set_value(self, value: object, schema: Schema | None) -> None:
        self.combo_box.set_options(self._get_options(schema), value)
