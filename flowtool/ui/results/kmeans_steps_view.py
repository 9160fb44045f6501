"""A recorded K-Means run, with buttons and a slider to step through its iterations."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QSlider, QVBoxLayout, QWidget

from flowtool.charts import KMeansStepsChart
from flowtool.language import tr
from flowtool.ui.results.chart_canvas import ChartCanvas
from flowtool.ui.widgets import create_label


class KMeansStepsView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._steps: KMeansStepsChart | None = None
        self.canvas = ChartCanvas()
        self.back_button = QPushButton(tr("‹ Back"))
        self.next_button = QPushButton(tr("Next ›"))
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(3)  # one iteration
        self.slider.setAccessibleName(tr("Step"))
        self.step_label = create_label(style="muted")
        self.step_label.setWordWrap(False)
        widest_text = tr("Step {number} of {count}", number="000", count="000")
        self.step_label.setMinimumWidth(self.fontMetrics().horizontalAdvance(widest_text))
        toolbar = QHBoxLayout()
        toolbar.setContentsMargins(10, 6, 8, 0)
        for widget in (
            self.back_button,
            self.next_button,
            self.slider,
            self.step_label,
            self.canvas.create_save_button(),
        ):
            toolbar.addWidget(widget)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(toolbar)
        layout.addWidget(self.canvas, 1)
        toolbar.setSpacing(8)
        self.back_button.clicked.connect(lambda: self.slider.setValue(self.slider.value() - 1))
        self.next_button.clicked.connect(lambda: self.slider.setValue(self.slider.value() + 1))
        self.slider.valueChanged.connect(self._show_step)

    def set_content(self, steps: KMeansStepsChart) -> None:
        self._steps = steps
        self.slider.setValue(0)
        self.slider.setMaximum(steps.step_count - 1)
        self._show_step(0)

    def _show_step(self, step: int) -> None:
        if steps := self._steps:
            self.back_button.setEnabled(step > 0)
            self.next_button.setEnabled(step < steps.step_count - 1)
            self.step_label.setText(tr("Step {number} of {count}", number=step + 1, count=steps.step_count))
            self.canvas.set_chart(steps.with_step(step))
