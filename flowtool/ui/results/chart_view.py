"""Scrollable views for charts that are taller than the viewport."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from flowtool.charts import Chart, DistributionsChart, Highlight
from flowtool.data import Table
from flowtool.errors import FlowtoolError
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.results.chart_canvas import ChartCanvas


class ChartView(QScrollArea):
    def __init__(self, has_save_button: bool = True) -> None:
        super().__init__(widgetResizable=True)
        self.canvas = ChartCanvas()
        self._highlight: Highlight | None = None
        self.setWidget(self.canvas)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._save_button = self.canvas.create_save_button()
        self._save_button.setParent(self)
        self._save_button.setVisible(has_save_button)
        # Opaque, because the chart scrolls under it.
        self._save_button.setStyleSheet("QToolButton:!hover { background: palette(base); }")  # not translated
        self.canvas.focus_moved.connect(self._scroll_to)

    def set_content(self, chart: Chart) -> None:
        self.canvas.set_chart(chart.with_highlight(self._highlight))
        self._update_layout()

    def set_highlight(self, highlight: Highlight | None) -> None:
        self._highlight = highlight
        if (chart := self.canvas.chart) and (highlighted := chart.with_highlight(highlight)) is not chart:
            self.canvas.set_chart(highlighted)

    def _scroll_to(self, point: QPointF) -> None:
        self.ensureVisible(round(point.x()), round(point.y()))

    def focusNextPrevChild(self, next: bool) -> bool:
        # QScrollArea would scroll to the middle of a tall chart when it gains the focus.
        return QWidget.focusNextPrevChild(self, next)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_layout()

    def _update_layout(self) -> None:
        width = self.viewport().width()
        self.canvas.setMinimumHeight(max(120, self.canvas.chart.get_min_height(width) if self.canvas.chart else 0))
        self._save_button.adjustSize()
        self._save_button.move(width - self._save_button.width() - 6, 4)


class DistributionsView(ChartView):
    """The column distributions of any table. It has no node, so it computes and pages the chart itself."""

    def __init__(self) -> None:
        super().__init__()
        self._table: Table | None = None
        self._worker = BackgroundWorker(self)
        self.canvas.params_requested.connect(self._on_page_requested)

    def set_table(self, table: Table, page: int = 1) -> None:
        if self._table is None or table.lineage_id != self._table.lineage_id:
            self.canvas.set_chart(None)
        self._table = table

        def on_result(result: DistributionsChart | FlowtoolError) -> None:
            if table is not self._table:
                return
            if isinstance(result, FlowtoolError):
                self.canvas.set_chart(None, str(result))
            else:
                self.set_content(result)

        self._worker.submit_catching_errors(lambda: DistributionsChart.from_table(table, page=page), on_result)

    def _on_page_requested(self, params: dict[str, int]) -> None:
        if self._table is not None:
            self.set_table(self._table, params["page"])
