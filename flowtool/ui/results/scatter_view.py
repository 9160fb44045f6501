"""A scatter plot with combo boxes for its x, y and color columns."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QWidget

from flowtool.charts import AXIS_TYPES, Highlight, ScatterChart
from flowtool.data import ColumnType, Table
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.results.row_explanation import RowExplanationPane
from flowtool.ui.results.scatter_canvas import ScatterCanvas
from flowtool.ui.results.toolbar import ElidingComboBox, ToolButton, layout_with_toolbar
from flowtool.utils.formatting import escape_control_characters

_COMPACT_WIDTH = 600
_PROJECTION_OPTION, _TSNE_OPTION = 0, 1
"""The combo box values for the axes of a projection. The other values are column names."""


class ScatterView(QWidget):
    params_requested = Signal(object)
    """Emitted with the Scatter Plot parameters that store the user's choice of columns."""

    def __init__(self) -> None:
        super().__init__()
        self.combo_boxes = {"x": ElidingComboBox(), "y": ElidingComboBox(), "color": ElidingComboBox()}
        self.canvas, self.explanation_pane = ScatterCanvas(), RowExplanationPane()
        self._shows_node_chart = False
        self.saved_params: dict[str, object] = {}
        self._highlight: Highlight | None = None
        self._combo_labels: list[QLabel] = []
        self._toolbar_layout = toolbar = QHBoxLayout()
        for (name, combo_box), text in zip(
            self.combo_boxes.items(), (tr("X axis"), tr("Y axis"), tr("Color")), strict=True
        ):
            combo_box.setAccessibleName(text)
            combo_box.setMinimumWidth(48)
            combo_box.setMaximumWidth(170)
            combo_box.activated.connect(partial(self._on_column_activated, name))
            combo_box.setToolTip(text)
            self._combo_labels.append(QLabel(text))
            toolbar.addWidget(self._combo_labels[-1])
            toolbar.addWidget(combo_box, 4)
        toolbar.addStretch()
        hint = tr("Lasso: drag around rows to select them, with Ctrl to add them. Shift does this too.")
        self.lasso_button = ToolButton(tr("Lasso"), hint, None, "lasso")
        hint = tr("Reset the zoom. Scroll to zoom, drag to pan, double-click to see everything.")
        reset_button = ToolButton(tr("Reset zoom"), hint, self._reset_zoom, "fit-to-screen-outline")
        self._button_box = QWidget()
        self._button_layout = QHBoxLayout(self._button_box)
        self._button_layout.setContentsMargins(0, 0, 0, 0)
        self._button_layout.setSpacing(0)
        for button in self.lasso_button, reset_button, self.canvas.create_save_button("content-save-outline"):
            self._button_layout.addWidget(button)
        toolbar.addWidget(self._button_box)
        self._content_layout = layout_with_toolbar(self, toolbar, self.canvas, self.explanation_pane)
        self.lasso_button.toggled.connect(self._set_lasso_mode)
        self.canvas.row_clicked.connect(self._explain_row)
        self.explanation_pane.closed.connect(self.canvas.set_marked_row)

    def set_content(self, content: ScatterChart | Table) -> None:
        """Display a chart, or plot a table with the columns that the user chose last, where it has them."""
        if self._shows_node_chart != isinstance(content, ScatterChart):
            self.explanation_pane.dismiss()
        self._shows_node_chart = isinstance(content, ScatterChart)
        try:
            self._show_chart(content if isinstance(content, ScatterChart) else self._create_chart(content))
        except FlowtoolError as error:
            self.explanation_pane.dismiss()
            for combo_box in self.combo_boxes.values():
                combo_box.set_options([(None, tr("None"))], None)
            self.canvas.set_chart(None, str(error))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """When narrow, as beside a pinned pane, hide the combo box labels and move the buttons to the side."""
        narrow = self.width() < _COMPACT_WIDTH
        for label in self._combo_labels:
            label.setVisible(not narrow)
        if (layout := self._content_layout if narrow else self._toolbar_layout).indexOf(self._button_box) < 0:
            self._button_layout.setDirection(
                QBoxLayout.Direction.TopToBottom if narrow else QBoxLayout.Direction.LeftToRight
            )
            layout.addWidget(self._button_box, 0, Qt.AlignmentFlag.AlignTop)

    def set_highlight(self, highlight: Highlight | None) -> None:
        self._highlight = highlight
        if (chart := self.canvas.chart) and chart.highlight is not highlight:
            self.canvas.set_chart(chart.with_highlight(highlight))

    def _create_chart(self, table: Table) -> ScatterChart:
        x, y, color = (
            str(column) if (column := self.saved_params.get(name)) in self._get_eligible_columns(table, name) else None
            for name in self.combo_boxes
        )
        return ScatterChart.from_table(table, x, y, color, projected=bool(self.saved_params.get("projection")))

    @staticmethod
    def _get_eligible_columns(table: Table, channel: str) -> list[str]:
        types = (ColumnType.NOMINAL,) if channel == "color" else AXIS_TYPES
        return [column.name for column in table.schema if column.type in types]

    def _show_chart(self, chart: ScatterChart) -> None:
        for name, combo_box in self.combo_boxes.items():
            options: list[tuple[object, str]] = [
                (c, escape_control_characters(c)) for c in self._get_eligible_columns(chart.table, name)
            ]
            column = getattr(chart, name)
            if name == "color":
                combo_box.set_options(options if column else [(None, tr("None")), *options], column and column.name)
            else:
                axis_number = 1 + (name == "y")
                projections = [(_PROJECTION_OPTION, tr("Projection {axis}", axis=axis_number))]
                if self._shows_node_chart:  # only a node's run can be stopped
                    projections.append((_TSNE_OPTION, f"t-SNE {axis_number}"))
                current_projection = _TSNE_OPTION if chart.embedding else _PROJECTION_OPTION
                combo_box.set_options([*projections, *options], current_projection if chart.projected else column.name)
        if not self.canvas.chart or self.canvas.chart.table is not chart.table:
            self.explanation_pane.dismiss()
        self.canvas.set_chart_keeping_zoom(chart.with_highlight(self._highlight))

    def _on_column_activated(self, name: str, _: int) -> None:
        chart, value = self.canvas.chart, self.combo_boxes[name].current_value
        if not chart or value is None:
            return
        if value == _TSNE_OPTION:
            self.params_requested.emit({"projection": True, "projection_method": "tsne"})
            return
        changes = {name: chart.table.schema[value]} if isinstance(value, str) else {}
        projected = chart.projected if name == "color" else value == _PROJECTION_OPTION
        unzoomed_chart = replace(
            chart,
            projected=projected,
            embedding=chart.embedding if name == "color" else None,
            user_viewport=None,
            base_chart=None,
            style_source=None,
        )
        self._show_chart(replace(unzoomed_chart, **changes))  # type: ignore[arg-type]
        # Store both axes, or an automatic one would switch to another column.
        params = {"x": chart.x.name, "y": chart.y.name, "projection": projected} | dict.fromkeys(changes, value)
        if value == _PROJECTION_OPTION:
            params["projection_method"] = "pca"
        if self._shows_node_chart:
            self.params_requested.emit(params)
        else:
            self.saved_params |= params

    def _reset_zoom(self) -> None:
        self.canvas.set_view_limits(None)

    def _set_lasso_mode(self, enabled: bool) -> None:
        self.canvas.lasso_mode = enabled

    def _explain_row(self, row: int | None) -> None:
        if self.canvas.chart and row is not None and self.explanation_pane.explain_row(self.canvas.chart.table, row):
            self.canvas.set_marked_row(row)
        else:
            self.explanation_pane.dismiss()
