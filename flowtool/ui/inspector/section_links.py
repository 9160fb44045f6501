"""Links below the parameter form to its last sections, shown while those are scrolled out of view."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QSizePolicy, QToolButton, QWidget

from flowtool.language import tr
from flowtool.ui.widgets import with_object_name
lazy from flowtool.ui.inspector.parameter_form import ParameterForm


class SectionLinks(QWidget):
    def __init__(self, scroll_area: QScrollArea) -> None:
        super().__init__()
        self._scroll_area = scroll_area
        self._form: ParameterForm | None = None
        self.advanced_link, self.weka_options_link = (with_object_name(QToolButton(), "link") for _ in range(2))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for link, text in (self.advanced_link, tr("Advanced")), (self.weka_options_link, tr("Weka's options")):
            link.setText(f"{text} ↓")
            link.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Tab reaches the sections themselves
            # A row that changed its height with the scroll position would change that position again.
            policy = link.sizePolicy()
            policy.setRetainSizeWhenHidden(True)
            link.setSizePolicy(policy)
            layout.addWidget(link)
        layout.addStretch()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.advanced_link.clicked.connect(self._show_advanced_section)
        self.weka_options_link.clicked.connect(self._focus_weka_options)
        self._update_timer = QTimer(self, singleShot=True, interval=0)  # runs after the form has been laid out
        self._update_timer.timeout.connect(self._update_visibility)
        for signal in scroll_area.verticalScrollBar().rangeChanged, scroll_area.verticalScrollBar().valueChanged:
            signal.connect(lambda *_: self._update_timer.start())

    def set_form(self, form: ParameterForm | None) -> None:
        self._form = form
        self.hide()
        self._update_timer.start()

    def _update_visibility(self) -> None:
        targets = (self._form.advanced_button, self._form.weka_options_edit) if self._form else (None, None)
        viewport = self._scroll_area.viewport()
        self.setVisible(any(targets) and self._scroll_area.verticalScrollBar().maximum() > 0)
        for link, target in zip((self.advanced_link, self.weka_options_link), targets, strict=True):
            link.setVisible(
                target is not None and target.mapTo(viewport, target.rect().center()).y() > viewport.height()
            )

    def _show_advanced_section(self) -> None:
        if self._form and (button := self._form.advanced_button):
            button.setChecked(True)
            button.setFocus()
            scroll_bar = self._scroll_area.verticalScrollBar()
            QTimer.singleShot(30, button, lambda: scroll_bar.setValue(button.y()))  # once the section has its height

    def _focus_weka_options(self) -> None:
        if self._form and (line_edit := self._form.weka_options_edit):
            line_edit.setFocus()
            self._scroll_area.ensureWidgetVisible(line_edit)
