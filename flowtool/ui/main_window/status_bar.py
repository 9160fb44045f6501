"""The status bar: the running node's progress, or a summary of the node states."""

import logging
from collections import Counter

from PySide6.QtCore import Qt, QTimer, Signal, Slot
from PySide6.QtWidgets import QProgressBar, QStatusBar

from flowtool.language import tr
from flowtool.ui.document.document import Document
from flowtool.ui.document.node_status import NodeState
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.widgets import create_label

_LOG_MESSAGE_TIMEOUT_MS = 20_000


class _StatusBarLogHandler(logging.Handler):
    def __init__(self, status_bar: StatusBar) -> None:
        super().__init__()
        self._status_bar = status_bar

    def emit(self, record: logging.LogRecord) -> None:
        self._status_bar.message_logged.emit(record.getMessage())


class StatusBar(QStatusBar):
    message_logged = Signal(object)
    """Emitted from any thread with a log message, such as the notice that the first run is slower."""

    def __init__(self) -> None:
        super().__init__(sizeGripEnabled=False)
        self._document: Document | None = None
        self._run_controller: RunController | None = None
        self.status_label = create_label(style="muted")
        self._log_label = create_label(style="muted")
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setFixedWidth(160)
        for label in self.status_label, self._log_label:
            label.setWordWrap(False)
            label.setMinimumWidth(1)
        self.setContentsMargins(8, 0, 10, 0)
        self.addWidget(self.status_label, 1)
        self.addPermanentWidget(self._log_label)
        self.addPermanentWidget(self._progress_bar)
        self.log_handler = _StatusBarLogHandler(self)
        self._clear_timer = QTimer(self, singleShot=True, interval=_LOG_MESSAGE_TIMEOUT_MS)
        self._clear_timer.timeout.connect(self.clear_log_message)
        self.message_logged.connect(self._show_log_message)

    def show_run_status(self, document: Document, run_controller: RunController) -> None:
        if run_controller is not self._run_controller:
            self._document, self._run_controller = document, run_controller
            run_controller.progress_changed.connect(self._refresh, Qt.ConnectionType.UniqueConnection)
        self._refresh()

    def _show_log_message(self, text: str) -> None:
        self._log_label.setText(text)
        self._clear_timer.start()

    def clear_log_message(self) -> None:
        self._log_label.clear()

    @Slot()
    def _refresh(self) -> None:
        assert self._run_controller and self._document
        run_controller, flow = self._run_controller, self._document.flow
        self._progress_bar.setVisible(run_controller.running_node_id in flow.nodes)
        if run_controller.running_node_id in flow.nodes:
            status = run_controller.get_status(run_controller.running_node_id)
            self.status_label.setText(f"{flow.get_title(run_controller.running_node_id)}: {status.text}")
            self._progress_bar.setRange(0, 0 if status.progress is None else 100)
            self._progress_bar.setValue(round(100 * (status.progress or 0)))
        else:
            counts = Counter(run_controller.get_status(node_id).state for node_id in flow.nodes)
            summary = (f"{state.text}: {counts[state]}" for state in NodeState if counts[state])
            self.status_label.setText("   ·   ".join(summary) or tr("Ready"))
