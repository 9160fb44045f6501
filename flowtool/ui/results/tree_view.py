"""A tree diagram with its legend and toolbar."""

from dataclasses import replace

from PySide6.QtCore import QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QSpinBox, QVBoxLayout, QWidget

from flowtool.charts import Highlight
from flowtool.charts.trees.chart import TreeChart, get_trees
from flowtool.charts.trees.layout import expand_heaviest_nodes, expand_to_depth
from flowtool.data import Table
from flowtool.language import tr
from flowtool.model.supervised.model import SupervisedModel
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.results.chart_canvas import save_chart_with_dialog
from flowtool.ui.results.toolbar import ToolButton
from flowtool.ui.results.tree_canvas import ZOOM_STEP, TreeCanvas
from flowtool.ui.style.theme import get_theme

_MAX_LEGEND_LABEL_WIDTH = 140
_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class _TreeLegend(QWidget):
    """The colors, as many as fit, and then the caption."""

    def __init__(self, canvas: TreeCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        canvas.chart_changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        if (chart := self._canvas.chart) is None:
            return
        metrics, theme, left = self.fontMetrics(), get_theme(), 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for color, label in chart.labeler.get_legend():
                text = metrics.elidedText(label, Qt.TextElideMode.ElideRight, _MAX_LEGEND_LABEL_WIDTH)
                if left + (width := 15 + metrics.horizontalAdvance(text)) > self.width():
                    return
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(color))
                painter.drawRoundedRect(QRectF(left, self.height() / 2 - 5, 10, 10), 2, 2)
                painter.setPen(QColor(theme.text))
                painter.drawText(QRectF(left + 15, 0, width, self.height()), _ALIGN_LEFT, text)
                left += width + 14
            width = self.width() - left - 8
            painter.setPen(QColor(theme.muted))
            caption = metrics.elidedText(chart.caption, Qt.TextElideMode.ElideRight, int(width))
            painter.drawText(QRectF(left + 8, 0, width, self.height()), _ALIGN_LEFT, caption)


class TreeView(QWidget):
    params_requested = Signal(object)
    """Emitted with the parameter values that the view sets on its node."""

    def __init__(self) -> None:
        super().__init__()
        self.canvas = canvas = TreeCanvas()
        self._save_worker = BackgroundWorker(self, writes_files=True)
        self._highlight: Highlight | None = None
        self.tree_spin_box = QSpinBox(minimum=1, prefix=tr("Tree") + " ")
        self.tree_spin_box.setKeyboardTracking(False)
        self.tree_spin_box.setAccessibleName(tr("Tree"))
        self.expand_button = ToolButton(
            tr("Expand all"), tr("Show every node."), self._expand_all, "expand-all-outline"
        )
        self.collapse_button = ToolButton(
            tr("Collapse"), tr("Show only the main splits."), self._collapse, "collapse-all-outline"
        )
        toolbar = QHBoxLayout()
        toolbar.setContentsMargins(10, 3, 8, 0)
        toolbar.setSpacing(2)
        toolbar.addWidget(_TreeLegend(canvas), 1)
        for widget in (
            self.tree_spin_box,
            self.expand_button,
            self.collapse_button,
            ToolButton(tr("Zoom out"), tr("Zoom out"), lambda: canvas.zoom_by(1 / ZOOM_STEP), "magnify-minus-outline"),
            ToolButton(tr("Zoom in"), tr("Zoom in"), lambda: canvas.zoom_by(ZOOM_STEP), "magnify-plus-outline"),
            ToolButton(
                tr("Fit"), tr("Fit the tree into the view."), lambda: canvas.zoom_to_fit(), "fit-to-screen-outline"
            ),
            ToolButton(tr("Save…"), tr("Save the chart as PNG, SVG or PDF."), self.export_chart),
        ):
            toolbar.addWidget(widget)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(toolbar)
        layout.addWidget(canvas, 1)
        self.tree_spin_box.valueChanged.connect(self._on_tree_number_changed)

    def set_model(self, model: SupervisedModel, table: Table | None = None) -> None:
        """Show a learner's own result, which has no chart."""
        current = self.canvas.chart
        self.set_content(
            TreeChart.from_model(model, table, current.tree_index if current and current.model is model else 0)
        )

    def set_content(self, chart: TreeChart) -> None:
        current = self.canvas.chart
        is_same_tree = current is not None and current.tree is chart.tree
        if current and is_same_tree and current.depth == chart.depth:
            # A new selection runs the node again, which must not undo the user's collapsing.
            self.canvas.set_chart(replace(current, table=chart.table))
        else:
            self.canvas.set_chart(chart)
            if is_same_tree:
                self.canvas.zoom_to_fit()
        tree_count = len(get_trees(chart.model))
        with QSignalBlocker(self.tree_spin_box):
            self.tree_spin_box.setMaximum(tree_count)
            self.tree_spin_box.setSuffix(f" / {tree_count}")
            self.tree_spin_box.setValue(chart.tree_index + 1)
        self.tree_spin_box.setVisible(tree_count > 1)

    def set_highlight(self, highlight: Highlight | None) -> None:
        self._highlight = highlight
        if (chart := self.canvas.chart) and (highlighted := chart.with_highlight(highlight)) is not chart:
            self.canvas.set_chart(highlighted)

    def export_chart(self) -> None:
        if chart := self.canvas.chart:
            save_chart_with_dialog(self, chart, self._save_worker, chart.export_size)

    def _on_tree_number_changed(self, number: int) -> None:
        if chart := self.canvas.chart:
            self.set_content(TreeChart.from_model(chart.model, chart.table, number - 1, chart.depth))
            self.set_highlight(self._highlight)
            self.params_requested.emit({"tree_number": number})

    def _expand_all(self) -> None:
        if chart := self.canvas.chart:
            self.canvas.set_chart(chart.with_expanded_nodes(expand_to_depth(chart.tree, chart.tree.node_count)))
            self.canvas.zoom_to_fit()

    def _collapse(self) -> None:
        """Go back to the default view, or from there to the top two splits."""
        if chart := self.canvas.chart:
            is_expanded = expand_heaviest_nodes(chart.tree)
            if len(chart.layout.nodes) <= 1 + chart.tree.child_counts[is_expanded].sum():
                is_expanded = expand_to_depth(chart.tree, 2)
            self.canvas.set_chart(chart.with_expanded_nodes(is_expanded))
            self.canvas.zoom_to_fit()
