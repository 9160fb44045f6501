"""The base class of parameter editors."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from flowtool.data import ColumnType, Schema
from flowtool.engine import Parameter
from flowtool.language import tr

COLUMN_TYPE_ICONS = {
    ColumnType.NUMERIC: "pound",
    ColumnType.NOMINAL: "tag-outline",
    ColumnType.STRING: "format-text",
    ColumnType.DATE: "calendar-blank-outline",
}


class ParameterEditor(QWidget):
    """An editor that emits `edited` only for user input. `set_value` then displays the value in the flow."""

    edited = Signal(object)
    rejected = Signal(object)
    """Emitted with the error message for input that cannot be parsed."""
    allows_inline_label = True
    has_own_label = False

    def __init__(self, parameter: Parameter) -> None:
        super().__init__()
        self.parameter = parameter
        self.controls: list[QWidget] = []
        self.box_layout = QBoxLayout(QBoxLayout.Direction.LeftToRight, self)
        self.box_layout.setContentsMargins(0, 0, 0, 0)
        self.box_layout.setSpacing(5)

    def add_widget(self, widget: QWidget) -> None:
        """Add `widget` to the layout. The first one gets the accessible name."""
        self.box_layout.addWidget(widget)
        if not self.controls:
            widget.setAccessibleName(tr(self.parameter.label))
        self.controls.append(widget)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Pass the focus to the first usable control. Tab cannot get past a focus proxy that is hidden or disabled."""
        if control := next((c for c in self.controls if c.isVisible() and c.isEnabled()), None):
            control.setFocus(event.reason())

    def measure_required_width(self) -> int:
        """Return the width in pixels below which the editor clips its text, or 0 if the text can scroll."""
        return 0

    def set_value(self, value: Any, schema: Schema | None) -> None:
        raise NotImplementedError
