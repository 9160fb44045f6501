"""The views of supervised models' scores that have controls or compute in the background."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QLineEdit, QVBoxLayout, QWidget

from flowtool.charts.supervised import CURVE_TITLES, CurveSettings, ImportanceChart, PerformanceCurvesChart
from flowtool.data import truncate_text
from flowtool.engine import Cancelled
from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised import SupervisedEvaluation
from flowtool.language import format_number, tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.editors.simple import normalize_typed_number
from flowtool.ui.results.chart_view import ChartView
from flowtool.ui.results.toolbar import ElidingComboBox, ToolButton

_MAX_COST = 1e12


class PerformanceCurvesView(QWidget):
    params_requested = Signal(object)
    """Emitted with the settings, for a Performance Curves node to store. The view keeps them for any other node."""

    def __init__(self) -> None:
        super().__init__()
        self._chart: PerformanceCurvesChart | None = None
        self._unstored_settings, self._is_stored = CurveSettings(), False
        self.chart_view = ChartView(has_save_button=False)
        self.combo_boxes = {"curve": ElidingComboBox(), "positive_class": ElidingComboBox()}
        self.cost_edits = {"false_positive_cost": QLineEdit(), "false_negative_cost": QLineEdit()}
        hint = tr("Use the threshold that the costs imply.")
        self.reset_button = ToolButton(
            tr("Reset the threshold"), hint, partial(self._change, threshold=None), "restore"
        )
        toolbar = QHBoxLayout()
        toolbar.setContentsMargins(10, 5, 8, 2)
        toolbar.setSpacing(6)
        for name, control, text, accessible_name in zip(
            [*self.combo_boxes, *self.cost_edits],
            [*self.combo_boxes.values(), *self.cost_edits.values()],
            ("", tr("Positive class"), tr("Cost of a false positive"), tr("of a false negative")),
            (tr("Curve"), tr("Positive class"), tr("Cost of a false positive"), tr("Cost of a false negative")),
            strict=True,
        ):
            if text:
                toolbar.addSpacing(4)
                toolbar.addWidget(label := QLabel(text))
                label.setMinimumWidth(1)
            control.setAccessibleName(accessible_name)
            control.setToolTip(accessible_name)
            toolbar.addWidget(control, 2)
            if isinstance(control, QLineEdit):
                control.setMaximumWidth(72)
                control.setMinimumWidth(36)
                control.setAlignment(Qt.AlignmentFlag.AlignRight)
                control.editingFinished.connect(partial(self._on_cost_edited, name))
            elif isinstance(control, ElidingComboBox):
                control.setMaximumWidth(150)
                control.activated.connect(partial(self._on_option_activated, name))
        toolbar.addStretch(1)
        toolbar.addWidget(self.reset_button)
        toolbar.addWidget(self.chart_view.canvas.create_save_button("content-save-outline"))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(toolbar)
        layout.addWidget(self.chart_view, 1)
        self.chart_view.canvas.params_requested.connect(self._on_threshold_dragged)

    def set_node_chart(self, chart: PerformanceCurvesChart) -> None:
        self._is_stored = True
        self._show_chart(chart)

    def set_scores_chart(self, chart: PerformanceCurvesChart) -> None:
        """Show the curves of a node that has no settings for them, with the settings that the user chose last."""
        self._is_stored, settings = False, self._unstored_settings
        if settings.positive_class not in chart.labels:
            settings = settings._replace(positive_class="")
        self._show_chart(replace(chart, settings=settings))

    def _show_chart(self, chart: PerformanceCurvesChart) -> None:
        self._chart = chart
        self.combo_boxes["curve"].set_options(
            [(key, tr(title)) for key, title in CURVE_TITLES.items()], chart.settings.curve
        )
        options = [(label, truncate_text(label)) for label in chart.labels]
        self.combo_boxes["positive_class"].set_options(options, chart.positive_label)
        for name, edit in self.cost_edits.items():
            edit.setText(format_number(getattr(chart.settings, name), ".12g"))
        self.reset_button.setEnabled(chart.settings.threshold is not None)
        self.chart_view.set_content(chart)

    def _on_option_activated(self, name: str, _index: int) -> None:
        self._change(**{name: self.combo_boxes[name].current_value})

    def _on_threshold_dragged(self, params: dict[str, object]) -> None:
        self._change(**params)

    def _on_cost_edited(self, name: str) -> None:
        try:
            cost = float(normalize_typed_number(self.cost_edits[name].text()))
        except ValueError, FlowtoolError:
            cost = math.nan
        self._change(**({name: cost} if 0 <= cost <= _MAX_COST else {}))  # an invalid text is reverted

    def _change(self, **changes: object) -> None:
        if chart := self._chart:
            settings = chart.settings._replace(**changes)  # type: ignore[arg-type]
            self._show_chart(chart if settings == chart.settings else replace(chart, settings=settings))
            if not self._is_stored:
                self._unstored_settings = settings
            elif settings != chart.settings:
                self.params_requested.emit(changes)


class ImportanceView(ChartView):
    """Permutation importance. It needs many predictions, so it is computed only when the tab is shown."""

    def __init__(self) -> None:
        super().__init__()
        self._evaluation: SupervisedEvaluation | None = None
        self._worker = BackgroundWorker(self)

    def set_evaluation(self, evaluation: SupervisedEvaluation) -> None:
        def cancel_if_replaced(fraction: float | None = None, text: str = "") -> None:
            if evaluation is not self._evaluation:
                raise Cancelled

        def on_result(result: ImportanceChart | FlowtoolError) -> None:
            if evaluation is not self._evaluation:
                return
            if isinstance(result, FlowtoolError):
                self.canvas.set_chart(None, str(result))
            else:
                self.set_content(result)

        self._evaluation = evaluation
        self.canvas.set_chart(None, tr("Shuffling each column…"))
        self._worker.submit_catching_errors(
            partial(ImportanceChart.from_evaluation, evaluation, cancel_if_replaced), on_result
        )
