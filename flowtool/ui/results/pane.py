"""The results of one node, with a tab for each view."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHBoxLayout, QTabBar, QVBoxLayout, QWidget

from flowtool.data import Table
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.document.document import Document
from flowtool.ui.document.node_status import NodeState
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.results.selection_model import OutputRef, RowSelectionModel, get_full_table, get_preview_table
from flowtool.ui.results.summary_label import SELECTED_PORT, OutputSummaryLabel, summarize_outputs
from flowtool.ui.results.toolbar import ToolButton
from flowtool.ui.results.view_stack import ResultTab, ViewStack
from flowtool.ui.widgets import MessageBanner, create_label, escape_menu_text
lazy from flowtool.charts import SelectionPredicate, format_sample_note, load_preview
lazy from flowtool.ui.results import segment_renaming
lazy from flowtool.ui.results.table_page import SearchableTablePage

_RESULTS_TITLE = mark_translatable("Results")


class ResultsPane(QWidget):
    refreshed = Signal()

    def __init__(
        self,
        document: Document,
        run_controller: RunController,
        selection_model: RowSelectionModel,
        extra_tab: ResultTab | None = None,
    ) -> None:
        """`extra_tab` is appended to the tabs of every node."""
        super().__init__()
        self.setObjectName("results")
        self.node_id: str | None = None
        self.no_node_text = tr("Select a node to see its results.")
        self._document = document
        self._run_controller = run_controller
        self._selection_model = selection_model
        self._extra_tabs = {extra_tab.title: extra_tab} if extra_tab else {}
        self._tabs: dict[str, ResultTab] = {}
        self._tab_name_by_node: dict[str | None, str] = {}
        self._last_stored_selection: tuple[str, tuple[SelectionPredicate, ...]] | None = None
        """The id of the node shown last, and the predicates stored in its parameters."""
        self._preview_worker = BackgroundWorker(self)
        self._loading_table: Table | None = None
        self._is_stale, self._summary_text = False, ""
        self.tab_bar = QTabBar(drawBase=False, expanding=False)
        self.tab_bar.setAccessibleName(tr("Views of the results"))
        scroll_button_style = "QToolButton { padding: 0; background: palette(window); }"  # not translated
        self.tab_bar.setStyleSheet(scroll_button_style)
        self.summary_label, self.selection_label = OutputSummaryLabel(), create_label()
        self.selection_label.setWordWrap(False)
        hint = tr('Send the selected rows to other nodes, through the "selected" output.')
        self.send_to_output_button = ToolButton(tr("Send to output"), hint, self._send_selection_to_output, "export")
        self.clear_button = ToolButton(
            tr("Clear the selection"), tr("Clear the selection (Esc)."), selection_model.clear, "selection-off"
        )
        self.tool_layout = QHBoxLayout()
        self.views, self.banner = ViewStack(), MessageBanner()
        if extra_tab:
            self.views.addWidget(extra_tab.get_view())

        header = QHBoxLayout()
        header.setContentsMargins(0, 0, 4, 0)
        header.setSpacing(2)
        header.addWidget(self.tab_bar)
        header.addWidget(self.summary_label, 1)  # shrinks before the tabs do
        header.addSpacing(6)
        for widget in self.selection_label, self.send_to_output_button, self.clear_button:
            header.addWidget(widget)
        header.addLayout(self.tool_layout)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 4)
        layout.setSpacing(0)
        layout.addLayout(header)
        layout.addWidget(self.views, 1)
        layout.addWidget(self.banner)
        self.tab_bar.currentChanged.connect(self._on_tab_changed)
        self.views.params_requested.connect(self._apply_params)
        self.views.selection_requested.connect(self._on_selection_requested)
        self.views.rename_requested.connect(self._rename_segments)
        run_controller.changed.connect(self.refresh)
        run_controller.progress_changed.connect(self._on_progress)
        selection_model.changed.connect(self.refresh)
        document.opened.connect(self._reset_tab_choices)

    @property
    def current_tab_name(self) -> str:
        return list(self._tabs)[self.tab_bar.currentIndex()]

    @property
    def current_port(self) -> str:
        return self._current_tab.port

    @property
    def shows_only_message(self) -> bool:
        return self._current_tab.get_view() is self.views.message_label

    @property
    def is_result_pending(self) -> bool:
        """Whether the current run has yet to finish the node."""
        if not (self.node_id and self.node_id in self._document.flow.nodes and self._run_controller.is_running):
            return False
        return self._run_controller.get_status(self.node_id).state in (NodeState.WAITING, NodeState.RUNNING)

    def measure_message_height(self) -> int:
        """Return the height of the tabs and of two lines of a message."""
        return self.tab_bar.sizeHint().height() + 2 * self.fontMetrics().lineSpacing() + 12

    @property
    def _current_tab(self) -> ResultTab:
        return self._tabs[self.current_tab_name]

    @property
    def _selection_source(self) -> OutputRef | None:
        """The output that selections in the current tab refer to. None for a viewer's `selected` output."""
        port = self._current_tab.port
        return OutputRef(self.node_id, port) if self.node_id and port not in ("", SELECTED_PORT) else None

    def show_node(self, node_id: str | None, tab_name: str = "") -> None:
        self.node_id = node_id
        if tab_name:
            self._tab_name_by_node[node_id] = tab_name
        self.refresh()

    def show_tab(self, name: str) -> None:
        self.tab_bar.setCurrentIndex(list(self._tabs).index(name))

    def _reset_tab_choices(self) -> None:
        self._tab_name_by_node.clear()

    def _on_progress(self, node_id: str) -> None:
        if node_id == self.node_id and self.views.message_label.isVisible():
            self.refresh()

    def refresh(self) -> None:
        node_id = self.node_id if self.node_id in self._document.flow.nodes else None
        status = self._run_controller.get_status(node_id) if node_id else None
        outputs = status.result.outputs if status and status.result else {}
        tabs, message_label = self.views.create_tabs(outputs), self.views.message_label
        if status is None:
            message_label.setText(self.no_node_text)
        elif not tabs:
            notes = status.result.notes if status.result and status.is_result_up_to_date else ()
            message_label.setText("\n".join([*notes, status.message]).strip() or status.text)
        self._summary_text = summarize_outputs(outputs)
        # While a node reruns, its old results stay visible without a banner, which would flicker on each edit.
        state = status.state if tabs and status else None
        self._is_stale = state is NodeState.OUT_OF_DATE
        if state in (NodeState.WAITING, NodeState.RUNNING):
            self._summary_text = tr("Updating…")
        if node_id and outputs:
            self._sync_stored_selection(OutputRef(node_id, next(iter(outputs))))
        else:
            self._last_stored_selection = None
        self._set_tabs((tabs or {_RESULTS_TITLE: ResultTab(_RESULTS_TITLE, lambda: message_label)}) | self._extra_tabs)
        self.refreshed.emit()

    def _sync_stored_selection(self, source: OutputRef) -> None:
        """Load a node's stored selection when the node is first shown and whenever it changes, as on Undo."""
        predicates, previous = self._selection_model.get_stored_predicates(source), self._last_stored_selection
        self._last_stored_selection = source.node_id, predicates
        same_node = previous is not None and previous[0] == source.node_id
        if (previous != self._last_stored_selection and same_node) or (
            predicates and (not same_node or self._selection_model.is_empty)
        ):
            self._selection_model.load_stored_selection(source, force=same_node)

    def _set_tabs(self, tabs: dict[str, ResultTab]) -> None:
        self.tab_bar.blockSignals(True)
        if list(tabs) != list(self._tabs):
            while self.tab_bar.count():
                self.tab_bar.removeTab(0)
            for name, tab in tabs.items():
                self.tab_bar.addTab(escape_menu_text(tr(tab.title) + f" ({tr(tab.port)})" * (name != tab.title)))
        self._tabs = tabs
        preferred = self._tab_name_by_node.get(self.node_id, "")
        self.tab_bar.setCurrentIndex(list(tabs).index(preferred) if preferred in tabs else 0)
        self.tab_bar.blockSignals(False)
        self._show_current_tab()

    def _on_tab_changed(self) -> None:
        self._tab_name_by_node[self.node_id] = self.current_tab_name
        self._show_current_tab()

    def _show_current_tab(self) -> None:
        table, source = get_preview_table(self._current_tab.content), self._selection_source
        highlight = self._selection_model.get_highlight(table) if source else None
        self.views.show_tab(self._current_tab, table, highlight)
        if self._is_stale:
            self.banner.show_message(
                tr("These results are out of date. Press Run to bring them up to date."), "warning"
            )
        elif (
            source
            and highlight
            and not self._selection_model.is_stored_in(source.node_id)
            and self._selection_model.get_stored_predicates(source)
        ):
            self.banner.show_message(
                tr("These rows were selected elsewhere. This node still outputs its own selection.")
            )
        else:
            # Charts display their own sampling note.
            self.banner.show_message(
                format_sample_note(table) if table and type(self._current_tab.get_view()) is SearchableTablePage else ""
            )
        if table is None and (full_table := get_full_table(self._current_tab.content)) is not None:
            self._load_row_sample_in_background(full_table)
        if highlight:
            self.selection_label.setText(tr("{count} selected", count=format_number(len(highlight.row_ids))))
        self.summary_label.setText("" if highlight else self._summary_text)
        for widget in self.selection_label, self.clear_button:
            widget.setVisible(highlight is not None)
        self.send_to_output_button.setVisible(
            bool(highlight and source and not self._selection_model.is_stored_in(source.node_id))
        )

    def _load_row_sample_in_background(self, full_table: Table) -> None:
        def on_result(result: Table | FlowtoolError) -> None:
            self._loading_table = None
            if isinstance(result, FlowtoolError):
                self.views.message_label.setText(str(result))
            else:
                self.refresh()

        if full_table is not self._loading_table:
            self._loading_table = full_table
            self.views.message_label.setText(tr("Reading a sample of the rows…"))
            self._preview_worker.submit_catching_errors(lambda: load_preview(full_table), on_result)

    def _apply_params(self, params: dict[str, object]) -> None:
        flow = self._document.flow
        if self.node_id and params.keys() <= getattr(flow[self.node_id], "parameters", {}).keys():
            try:
                self._document.set_params(self.node_id, params)
            except FlowtoolError as error:
                self.banner.show_message(str(error), "error")

    def _on_selection_requested(self, request: tuple[tuple[SelectionPredicate, ...], bool]) -> None:
        if source := self._selection_source:
            self._selection_model.select(source, *request)

    def _send_selection_to_output(self) -> None:
        if source := self._selection_source:
            try:
                self._selection_model.store_selection_as_node_output(source)
            except FlowtoolError as error:
                self.banner.show_message(str(error), "error")

    def _rename_segments(self, request: tuple[Table, dict[int, str]]) -> None:
        if self.node_id:
            try:
                segment_renaming.rename_segments(self._document, self._run_controller, self.node_id, *request)
            except FlowtoolError as error:
                self.banner.show_message(str(error), "error")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.clear_button.isVisible():
            self._selection_model.clear()
        else:
            super().keyPressEvent(event)
