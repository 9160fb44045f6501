"""The panel with the selected node's parameters, status message and quick fixes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEvent, Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QPushButton, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from flowtool.engine import Placeholder
from flowtool.language import tr
from flowtool.ui.document.document import Document
from flowtool.ui.document.node_status import NodeState
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.inspector.corrections_view import CorrectionsView
from flowtool.ui.inspector.fitted_scroll_area import FittedScrollArea
from flowtool.ui.inspector.section_links import SectionLinks
from flowtool.ui.widgets import MessageBanner, create_label, escape_menu_text, with_object_name
lazy from flowtool.ui.inspector import quick_fixes
lazy from flowtool.ui.inspector.parameter_form import ParameterForm

_MAX_FIX_COUNT = 4
_FORM_INSET = 24
"""The pixels of the panel's width that its margins and the scroll bar take."""


class Inspector(QWidget):
    help_requested = Signal()
    escape_pressed = Signal()
    """Emitted to return the focus to the canvas."""

    def __init__(self, document: Document, run_controller: RunController) -> None:
        super().__init__()
        self._document, self._run_controller = document, run_controller
        self.form: ParameterForm | None = None
        self.scroll_area = QScrollArea(widgetResizable=True)
        self.scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # Forms are created in one permanent container, because Qt restyles a widget whenever it is reparented.
        self._form_container = QWidget()
        self._placeholder_label = create_label(tr("Select one node to see its settings."), "muted")
        self._placeholder_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._form_layout = QVBoxLayout(self._form_container)
        self._form_layout.setContentsMargins(0, 0, 0, 0)
        self._form_layout.addWidget(self._placeholder_label)
        self.scroll_area.setWidget(self._form_container)
        # Below the form, so that editors do not move under the mouse when a message appears.
        self.banner = MessageBanner()
        self._banner_area = FittedScrollArea()
        self._banner_area.setWidget(self.banner)
        self.section_links = SectionLinks(self.scroll_area)
        self.scroll_area.verticalScrollBar().rangeChanged.connect(self._limit_message_heights)
        self.corrections_view = CorrectionsView()
        self.corrections_view.override_requested.connect(lambda fix: self.form and self.form.apply_fix(fix))
        self._fix_callbacks: list[Callable[[], object]] = []
        self._buttons = [with_object_name(QPushButton(), "fix") for _ in range(_MAX_FIX_COUNT)]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 0, 6, 4)
        layout.setSpacing(4)
        layout.addWidget(self.scroll_area, 1)
        layout.addWidget(self.section_links)
        layout.addWidget(self.corrections_view)
        layout.addWidget(self._banner_area)
        for index, button in enumerate(self._buttons):
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # it disappears, so typing should stay on the canvas
            button.clicked.connect(lambda _=False, index=index: self._fix_callbacks[index]())
            layout.addWidget(button)
        self.setMinimumWidth(250)
        self.show_node(None)

    @property
    def fix_buttons(self) -> list[QPushButton]:
        return self._buttons[: len(self._fix_callbacks)]

    @property
    def has_content(self) -> bool:
        return self.form is not None

    def get_first_control(self) -> QWidget:
        return next(iter(self.form.editors.values()), self.form.help_button) if self.form else self

    def show_node(self, node_id: str | None) -> None:
        # Delete later: the old form may still be handling the event that caused this call.
        if old_form := self.form:
            old_form.blockSignals(True)
            old_form.hide()
            old_form.deleteLater()
        self.form = (
            ParameterForm(node_id, self._document, self._run_controller, self._form_container) if node_id else None
        )
        self.section_links.set_form(self.form)
        self._show_message("", "")
        self.corrections_view.show_entries(())
        self._placeholder_label.setVisible(self.form is None)
        if self.form:
            self.form.message_changed.connect(self._show_message)
            self.form.corrections_changed.connect(self.corrections_view.show_entries)
            self.form.scroll_requested.connect(self._scroll_to_editor)
            self.form.help_button.clicked.connect(self.help_requested)
            self.form.refresh()
            self._form_layout.addWidget(self.form)
            self.form.show()
            self.scroll_area.verticalScrollBar().setValue(0)

    def _scroll_to_editor(self, editor: QWidget) -> None:
        """Apply the pending layouts first, since the editor's section may have just been expanded."""
        ancestor: QWidget | None = editor
        while ancestor:
            QCoreApplication.sendPostedEvents(ancestor, QEvent.Type.LayoutRequest)
            ancestor = ancestor.parentWidget()
        self.scroll_area.ensureWidgetVisible(editor)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._limit_message_heights()

    def _limit_message_heights(self) -> None:
        """Let the messages take the space that the form leaves, or else a fifth of the panel. The rest scrolls."""
        form_height = self._form_container.heightForWidth(self.width() - _FORM_INSET)
        buttons_height = sum(button.sizeHint().height() + 4 for button in self.fix_buttons)
        for area in self.corrections_view, self._banner_area:
            area.setMaximumHeight(max(self.height() // 5, self.height() - form_height - buttons_height - 12))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.escape_pressed.emit() if event.key() == Qt.Key.Key_Escape else event.ignore()

    def _show_message(self, message: str, severity: str) -> None:
        self.banner.show_message(message, severity)
        fix_actions = [*self._get_fix_actions().items()][:_MAX_FIX_COUNT] if message else []
        self._fix_callbacks = [callback for _, callback in fix_actions]
        for index, button in enumerate(self._buttons):
            button.setText(escape_menu_text(fix_actions[index][0]) if index < len(fix_actions) else "")
            button.setVisible(index < len(fix_actions))
        self._banner_area.setVisible(bool(message))
        self._banner_area.updateGeometry()
        self._limit_message_heights()

    def _get_fix_actions(self) -> dict[str, Callable[[], object]]:
        """Return the callbacks of the buttons below the message, keyed by button text."""
        form, document, flow = self.form, self._document, self._document.flow
        if not form:
            return {}
        node_id = form.node_id
        if node_id in flow.bypassed:
            return {tr("Stop bypassing"): partial(document.apply_edit, tr("Bypass"), flow.with_bypass(node_id, False))}
        if isinstance(node := flow[node_id], Placeholder) and len(node.inputs) == len(node.outputs) == 1:
            return {tr("Bypass it"): partial(document.apply_edit, tr("Bypass"), flow.with_bypass(node_id))}
        status = self._run_controller.get_status(node_id)
        for path in node.get_paths(written=True)[:1] if status.is_result_up_to_date else ():
            return {
                tr("Open the file"): partial(_open_externally, path),
                tr("Open its directory"): partial(_open_externally, path.parent),
            }
        if status.state is NodeState.FAILED:
            for name in quick_fixes.find_missing_file_parameters(flow[node_id]):
                return {
                    tr("Locate the file…"): partial(
                        quick_fixes.prompt_to_relink_missing_file, self, document, node_id, name
                    )
                }
        return {
            fix.label: partial(form.apply_fix, fix)
            for fix in quick_fixes.suggest_fixes(node_id, document, self._run_controller)
        }


def _open_externally(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))
