"""The results panel: a pane for the selected node, plus pinned and popped-out panes."""

import time

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPlainTextEdit, QSplitter, QVBoxLayout, QWidget

from flowtool.engine import Result
from flowtool.language import format_number, mark_translatable, tr
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.results.pane import ResultsPane
from flowtool.ui.results.selection_model import RowSelectionModel
from flowtool.ui.results.text_view import TextView
from flowtool.ui.results.toolbar import ToolButton
from flowtool.ui.results.view_stack import ResultTab
from flowtool.ui.widgets import create_label
from flowtool.utils.formatting import escape_control_characters

_MAX_PINNED_PANES = 2
_POPOUT_SIZE = 960, 620


class PinnedPane(ResultsPane):
    """A pane that stays on one node regardless of the canvas selection."""

    def __init__(
        self,
        document: Document,
        run_controller: RunController,
        selection_model: RowSelectionModel,
        source_pane: ResultsPane,
    ) -> None:
        super().__init__(document, run_controller, selection_model)
        self.no_node_text = tr("This node has been deleted.")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.title_label = create_label(style="title")
        self.title_label.setWordWrap(False)
        self.title_label.setContentsMargins(8, 0, 4, 0)
        self.close_button = ToolButton(tr("Close"), tr("Close these results."), self.close, "close")
        self.tool_layout.addWidget(self.title_label)
        self.tool_layout.addWidget(self.close_button)
        self.views.scatter_view.saved_params |= source_pane.views.scatter_view.saved_params
        self.refreshed.connect(self._update_title)
        document.changed.connect(self._update_title)
        document.opened.connect(self.close)
        self.show_node(source_pane.node_id, source_pane.current_tab_name)

    def _update_title(self) -> None:
        flow = self._document.flow
        if self.node_id and self.node_id in flow.nodes:
            name = escape_control_characters(flow.get_title(self.node_id))
            self.title_label.setText(self.title_label.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, 120))
            self.setAccessibleName(tr("Results of {node}", node=name))
            self.setWindowTitle(self.accessibleName().replace("[*]", "[*][*]"))


class ResultsPanel(QWidget):
    content_changed = Signal()
    """Emitted when the user switches tabs or closes a pinned pane."""

    def __init__(self, document: Document, run_controller: RunController) -> None:
        super().__init__()
        self._document, self._run_controller = document, run_controller
        self.selection_model = RowSelectionModel(document, run_controller, self)
        self.log_view = TextView(tr("Log"))
        self.log_view.setMaximumBlockCount(2000)
        self.log_view.setLineWrapMode(QPlainTextEdit.LineWrapMode.WidgetWidth)
        self.pane = pane = ResultsPane(
            document, run_controller, self.selection_model, ResultTab(mark_translatable("Log"), lambda: self.log_view)
        )
        self.tab_bar = pane.tab_bar
        self.summary_label = pane.summary_label
        self.banner = pane.banner
        self.views = pane.views
        self.pin_button = ToolButton(
            tr("Pin"), tr("Pin these results beside the others."), self.pin_results, "pin-outline"
        )
        self.pop_out_button = ToolButton(
            tr("Pop out"), tr("Show these results in a window."), self.pop_out_results, "open-in-new"
        )
        pane.tool_layout.addWidget(self.pin_button)
        pane.tool_layout.addWidget(self.pop_out_button)
        self._splitter = QSplitter(childrenCollapsible=False)
        self._splitter.addWidget(pane)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._splitter)
        pane.tab_bar.currentChanged.connect(self.content_changed)
        run_controller.node_finished.connect(self._log_result)
        self.show_node(None)

    @property
    def pinned_panes(self) -> list[PinnedPane]:
        return [pane for pane in self.findChildren(PinnedPane) if not pane.isHidden()]

    @property
    def has_content(self) -> bool:
        """Whether the panel shows more than a message."""
        return not self.pane.shows_only_message or any(not pane.isWindow() for pane in self.pinned_panes)

    def show_node(self, node_id: str | None) -> None:
        self.pane.show_node(node_id)
        for button in self.pin_button, self.pop_out_button:
            button.setVisible(node_id is not None)

    def show_tab(self, title: str) -> None:
        self.pane.show_tab(title)

    def pin_results(self) -> PinnedPane:
        """Pin the current results beside the main pane, closing the oldest pinned pane if the limit is reached."""
        for old_pane in [pane for pane in self.pinned_panes if not pane.isWindow()][: 1 - _MAX_PINNED_PANES]:
            old_pane.close()
        pinned = PinnedPane(self._document, self._run_controller, self.selection_model, self.pane)
        pinned.close_button.clicked.connect(self.content_changed)
        self._splitter.addWidget(pinned)
        pinned.show()
        self._splitter.setSizes([self.width()] * self._splitter.count())
        return pinned

    def pop_out_results(self) -> PinnedPane:
        pane = PinnedPane(self._document, self._run_controller, self.selection_model, self.pane)
        pane.setParent(self, Qt.WindowType.Window)
        pane.close_button.hide()
        undo_stack, keys = self._document.undo_stack, QKeySequence.StandardKey
        for key, callback in (keys.Undo, undo_stack.undo), (keys.Redo, undo_stack.redo), (keys.Close, pane.close):
            QShortcut(key, pane).activated.connect(callback)
        pane.resize(*_POPOUT_SIZE)
        pane.show()
        return pane

    def write_log(self, text: str) -> None:
        self.log_view.appendPlainText(f"{time.strftime('%H:%M:%S')}  {text}")

    def _log_result(self, event: tuple[str, Result]) -> None:
        node_id, result = event
        if result.error:
            summary = tr("{node}: failed. {error}", node=node_id, error=result.error)
        else:
            summary = tr("{node}: done in {seconds} s.", node=node_id, seconds=format_number(result.seconds, ".2f"))
        warnings = (tr("Warning: {warning}", warning=warning) for warning in result.warnings)
        self.write_log(" ".join([summary, *result.notes, *warnings, result.traceback]).strip())
