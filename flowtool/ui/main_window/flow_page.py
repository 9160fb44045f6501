"""The widgets of one flow tab."""

from PySide6.QtCore import QObject, QTimer, Signal

from flowtool.engine import Flow
from flowtool.language import mark_translatable
from flowtool.ui.canvas.breadcrumb import Breadcrumb
from flowtool.ui.canvas.scene import FlowScene
from flowtool.ui.canvas.view import FlowCanvas
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.inspector.inspector import Inspector
from flowtool.ui.results.panel import ResultsPanel


class FlowPage(QObject):
    """The canvas, inspector and results panel of one flow.

    All persistent state is in the document and the run controller, so a language change can rebuild the page.
    """

    changed = Signal()
    """Emitted when the flow, its file, its run state or the selection changes."""

    def __init__(self, document: Document, run_controller: RunController, parent: QObject) -> None:
        super().__init__(parent)
        self.document, self.run_controller = document, run_controller
        self.scene = FlowScene(document, run_controller, self)
        self.canvas = FlowCanvas(document, self.scene)
        self.breadcrumb = Breadcrumb(self.canvas, run_controller)
        self.inspector = Inspector(document, run_controller)
        self.results_panel = ResultsPanel(document, run_controller)
        self._selected_node_id: str | None = None
        self.scene.selectionChanged.connect(self._show_selected_node_in_panels)
        self.inspector.escape_pressed.connect(self.canvas.setFocus)
        run_controller.input_file_changed.connect(self.canvas.show_toast)
        document.edit_refused.connect(self.canvas.show_toast)
        for signal in document.changed, document.saved, run_controller.changed, self.scene.selectionChanged:
            signal.connect(self.changed)
        document.undo_stack.cleanChanged.connect(self.changed)
        document.undo_stack.indexChanged.connect(self.changed)  # the index moves after `document.changed`

    def open_large_flow(self, flow: Flow) -> None:
        """Open `flow` in two iterations of the event loop, so that neither blocks input for long."""

        def show_flow() -> None:
            self.canvas.setUpdatesEnabled(True)
            self.select_result_node_fit_and_run()

        self.canvas.setUpdatesEnabled(False)
        self.document.open(flow)
        QTimer.singleShot(1, self, show_flow)

    def select_result_node_fit_and_run(self) -> None:
        """Select the last clusterer, evaluator, learner or node with outputs, fit the view and make sure it runs."""
        flow = self.document.flow
        with_outputs = [node_id for node_id in flow.topological_order if flow[node_id].outputs]
        with_models = [node_id for node_id in with_outputs if {"data", "model"} <= flow[node_id].outputs.keys()]
        clusterers = [
            node_id for node_id in with_models if flow[node_id].info.category == mark_translatable("Clusterers")
        ]
        evaluators = [node_id for node_id in with_outputs if {"data", "scores"} <= flow[node_id].outputs.keys()]
        self.scene.set_selection((clusterers or evaluators or with_models or with_outputs)[-1:])
        self.canvas.zoom_to_fit()
        if not self.run_controller.live:
            self.run_controller.run_flow()

    def dispose(self) -> None:
        # Qt clears the scene during deletion, which would emit signals to deleted widgets.
        self.scene.blockSignals(True)
        self.blockSignals(True)
        self.canvas.node_inserter.close_popup()
        for widget in self.canvas, self.inspector, self.results_panel:
            widget.hide()
            widget.deleteLater()
        self.deleteLater()

    def _show_selected_node_in_panels(self) -> None:
        node_id = self.scene.selected_node_id
        if node_id != self._selected_node_id:
            self._selected_node_id = node_id
            self.inspector.show_node(node_id)
            self.results_panel.show_node(node_id)
