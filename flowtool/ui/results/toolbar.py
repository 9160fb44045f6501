"""Toolbar widgets and layout for the result views."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import ValueComboBox, format_tooltip


class ToolButton(QToolButton):
    """A button that shows its icon if it has one, and otherwise its text."""

    def __init__(self, text: str, hint: str, on_click: Callable[[], object] | None, icon_name: str = "") -> None:
        """If `on_click` is None, the button is checkable."""
        super().__init__()
        self._icon_name = icon_name
        self.setText(text)
        self.setAccessibleName(text)
        self.setAccessibleDescription(hint)
        self.setToolTip(format_tooltip(hint))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCheckable(on_click is None)
        if on_click:
            self.clicked.connect(on_click)
        self.toggled.connect(self._update_icon)
        self._update_icon()

    def _update_icon(self) -> None:
        if self._icon_name:
            self.setIcon(get_icon(self._icon_name, get_theme().accent if self.isChecked() else get_theme().muted))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            self._update_icon()
        super().changeEvent(event)


class ElidingComboBox(ValueComboBox):
    """A combo box that elides its text in the middle, since column names often differ only at the end."""

    def paintEvent(self, event: QPaintEvent) -> None:
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        control = QStyle.ComplexControl.CC_ComboBox
        width = self.style().subControlRect(control, option, QStyle.SubControl.SC_ComboBoxEditField, self).width()
        option.currentText = self.fontMetrics().elidedText(self.currentText(), Qt.TextElideMode.ElideMiddle, width - 2)
        with (painter := QStylePainter(self)):
            painter.drawComplexControl(control, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


def layout_with_toolbar(view: QWidget, toolbar: QHBoxLayout, main_widget: QWidget, side_widget: QWidget) -> QHBoxLayout:
    """Lay out `view` with `toolbar` above `main_widget` and `side_widget`. Return the layout of the lower row."""
    toolbar.setSpacing(6)
    toolbar.setContentsMargins(10, 5, 8, 2)
    content_layout = QHBoxLayout()
    content_layout.addWidget(main_widget, 3)
    content_layout.addWidget(side_widget, 2)
    layout = QVBoxLayout(view)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    layout.addLayout(toolbar)
    layout.addLayout(content_layout, 1)
    return content_layout
