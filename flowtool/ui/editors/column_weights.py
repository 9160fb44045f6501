"""The editor of `column_weights`: the clustered columns with their influence, and a slider for the selected one."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLineEdit, QListView, QSlider, QToolButton, QWidget

from flowtool.data import Schema, normalize_nfc
from flowtool.engine import Parameter
from flowtool.engine.node_search import fold_case_and_accents
from flowtool.language import tr
from flowtool.ui.document.node_status import NodeStatus
from flowtool.ui.editors.base import ParameterEditor
from flowtool.ui.editors.column_influence import ColumnInfluenceDelegate, ColumnInfluenceModel, format_weight
from flowtool.ui.style.icons import create_icon_button
from flowtool.ui.widgets import create_label, with_object_name
from flowtool.utils.formatting import quote_value
lazy from flowtool.model import ClusteringModel, ColumnDescription

SLIDER_WEIGHTS = 0, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 5, 7.5, 10
"""The weight at each slider position. The default, 1, is in the middle."""
_MAX_VISIBLE_ROWS = 6
_MAX_ROWS_WITHOUT_SEARCH = 12


class _WeightSlider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the wheel scrolls the inspector


class _ColumnListView(QListView):
    """A list that forwards Left and Right to `slider`, so that the arrow keys alone can set every weight."""

    def __init__(self, slider: QSlider) -> None:
        super().__init__()
        self._slider = slider

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._slider.keyPressEvent(event)
        else:
            super().keyPressEvent(event)


class ColumnWeightsEditor(ParameterEditor):
    """Weights of columns that are not clustered are listed too, so that they can be reset."""

    has_own_label = True

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self._weights: Mapping[str, float] = {}
        self._encoder: object = None
        self._descriptions: Sequence[ColumnDescription] = ()
        self._is_current = False
        self._displayed_state: tuple[object, ...] = ()
        self._selected_name = ""
        self.box_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        self._create_header()
        self._create_list()
        self._create_slider_row()

    def _create_header(self) -> None:
        self.reset_all_button = with_object_name(QToolButton(), "link")
        self.reset_all_button.setText(tr("Reset all"))
        self.reset_all_button.clicked.connect(lambda: self.edited.emit({}))
        header = QHBoxLayout()
        header.addWidget(create_label(tr(self.parameter.label)), 1)
        header.addWidget(self.reset_all_button)
        self.box_layout.addLayout(header)
        self.search_edit = QLineEdit(placeholderText=tr("Search the columns"), clearButtonEnabled=True)
        self.search_edit.setAccessibleName(tr("Search the columns"))
        self.search_edit.textChanged.connect(self._update_rows)
        self.box_layout.addWidget(self.search_edit)

    def _create_list(self) -> None:
        # Without tracking, a drag emits `valueChanged` once, on release: one undo step and one run.
        self.slider = _WeightSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(len(SLIDER_WEIGHTS) - 1)
        self.slider.setTracking(False)
        self.list_model = ColumnInfluenceModel(self)
        self.list_view = with_object_name(_ColumnListView(self.slider), "columns")
        self.list_view.setModel(self.list_model)
        self.list_view.setItemDelegate(ColumnInfluenceDelegate(self.list_model))
        self.list_view.setUniformItemSizes(True)
        self.list_view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list_view.selectionModel().currentChanged.connect(self._update_slider)
        self._influence_label = create_label(tr("Share of the distance"), "muted", 0.9)
        self._influence_label.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.box_layout.addWidget(self._influence_label)
        self.add_widget(self.list_view)
        self._placeholder_label = create_label(style="muted")
        self.box_layout.addWidget(self._placeholder_label)

    def _create_slider_row(self) -> None:
        self.slider.setPageStep(1)
        self.slider.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.slider.valueChanged.connect(lambda position: self._set_selected_weight(SLIDER_WEIGHTS[position]))
        self.slider.sliderMoved.connect(lambda position: self._show_weight(SLIDER_WEIGHTS[position]))
        self.slider.sliderReleased.connect(self._restore_weight_label)
        self.weight_label = create_label()
        self.weight_label.setWordWrap(False)
        self.weight_label.setMinimumWidth(self.fontMetrics().horizontalAdvance(format_weight(0.75)) + 2)
        self.reset_button = create_icon_button("restore", tr("Reset this weight to 1"))
        self.reset_button.clicked.connect(partial(self._set_selected_weight, 1))
        self._slider_row = QWidget()
        layout = QHBoxLayout(self._slider_row)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in self.slider, self.weight_label, self.reset_button:
            layout.addWidget(widget)
        self.detail_label = create_label(font_scale=0.9)
        self.detail_label.setMinimumWidth(1)
        self.box_layout.addWidget(self._slider_row)
        self.box_layout.addWidget(self.detail_label)

    def read_columns_from_result_model(self, status: NodeStatus) -> None:
        """Read the columns from the node's model. Without one, keep the last, as a weight may fix the error."""
        model = status.result and status.result.outputs.get("model")
        self._is_current = status.is_result_up_to_date
        if isinstance(model, ClusteringModel) and model.encoder is not self._encoder:
            self._encoder, self._descriptions = model.encoder, model.encoder.describe_columns()

    def set_value(self, value: Mapping[str, float], schema: Schema | None) -> None:
        state = value, self._descriptions, self._is_current
        if state != self._displayed_state:
            self._displayed_state, self._weights = state, value
            self._update_rows()

    def _merge_weights_into_descriptions(self) -> list[ColumnDescription]:
        """Return the clustered columns with the parameter's weights, after the other columns that have a weight."""
        weights = {normalize_nfc(name): weight for name, weight in self._weights.items()}
        rows = [row._replace(weight=weights.pop(normalize_nfc(row.name), 1)) for row in self._descriptions]
        text = tr("Not clustered") if rows else ""
        return [*(ColumnDescription(name, text, None, weight) for name, weight in weights.items()), *rows]

    def _update_rows(self) -> None:
        all_rows = rows = self._merge_weights_into_descriptions()
        self.search_edit.setVisible(has_search := len(all_rows) > _MAX_ROWS_WITHOUT_SEARCH)
        if has_search and (query := fold_case_and_accents(self.search_edit.text().strip())):
            rows = [row for row in all_rows if query in fold_case_and_accents(row.name)]
        self.list_model.set_rows(rows, self._is_current)
        for widget in self._influence_label, self.list_view:
            widget.setVisible(bool(rows))
        if rows:
            self.list_view.ensurePolished()
            row_height = self.list_view.sizeHintForRow(0)
            self.list_view.setFixedHeight(min(len(all_rows), _MAX_VISIBLE_ROWS) * row_height + 10)
        if rows and not self.list_view.currentIndex().isValid():
            row_index = next((index for index, row in enumerate(rows) if row.name == self._selected_name), 0)
            self.list_view.setCurrentIndex(self.list_model.index(row_index))
        self._placeholder_label.setText(
            tr("No column matches.")
            if all_rows
            else tr("Each column's share of the distance is shown here after a run.")
        )
        self._placeholder_label.setVisible(not rows)
        self.reset_all_button.setEnabled(bool(self._weights))
        self._update_slider()

    def _get_selected_row(self) -> ColumnDescription | None:
        index = self.list_view.currentIndex()
        return self.list_model.rows[index.row()] if index.isValid() else None

    def _update_slider(self) -> None:
        row = self._get_selected_row()
        for widget in self._slider_row, self.detail_label:
            widget.setVisible(row is not None)
        if row is None:
            return
        self._selected_name, name = row.name, quote_value(row.name, 30)
        self.detail_label.setText(f"{name}: {row.text}" if row.text else name)
        self.slider.setAccessibleName(tr("Weight of {column}", column=name))
        if not self.slider.isSliderDown():  # a run that ends during a drag must not move the handle
            self.slider.blockSignals(True)
            self.slider.setValue(_find_nearest_slider_position(row.weight))
            self.slider.blockSignals(False)
            self._show_weight(row.weight)

    def _show_weight(self, weight: float) -> None:
        self.weight_label.setText(format_weight(weight))
        self.slider.setAccessibleDescription(format_weight(weight))

    def _restore_weight_label(self) -> None:
        """Show the stored weight, which may lie between two positions, in case the drag ends where it began."""
        if row := self._get_selected_row():
            self._show_weight(row.weight)

    def _set_selected_weight(self, weight: float) -> None:
        if row := self._get_selected_row():
            self.list_view.scrollTo(self.list_view.currentIndex())
            weights = {
                name: other for name, other in self._weights.items() if normalize_nfc(name) != normalize_nfc(row.name)
            }
            self.edited.emit(weights if weight == 1 else weights | {row.name: weight})


def _find_nearest_slider_position(weight: float) -> int:
    return min(range(len(SLIDER_WEIGHTS)), key=lambda position: abs(SLIDER_WEIGHTS[position] - weight))
