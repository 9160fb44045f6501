"""The result views on a million rows, in the window: panning, zooming, selecting, and the table."""

import gc
import math
import os
import sys
import tempfile
import time

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PySide6.QtCore import QEventLoop, QPoint, QPointF, QSettings, Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from flowtool import charts, node
from flowtool.engine import Flow, Link, ResultCache
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.results.panel import ResultsPanel
from flowtool.ui.style.theme import apply_saved_theme
from tests.benchmarks.timing import print_header, print_row

ROW_COUNT, FRAME_COUNT = 1_000_000, 40
LEFT_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def wait_until(condition):
    """Run the event loop until `condition()` is true. Return the longest time for which it was blocked."""
    max_freeze, last_time = 0.0, time.perf_counter()
    while not condition():
        loop = QEventLoop()
        QTimer.singleShot(1, loop.quit)
        loop.exec()
        max_freeze, last_time = max(max_freeze, time.perf_counter() - last_time), time.perf_counter()
    return max_freeze


def is_idle(run_controller):
    QApplication.processEvents()
    ended = wait_for_workers()
    QApplication.processEvents()
    return ended and wait_for_workers() and not run_controller.is_running


def measure_frame_rate(name, advance, is_drawn):
    """Print the frame rate of `advance`. A frame counts only after it has been redrawn and painted."""
    start_time, cpu_start = time.perf_counter(), time.process_time()
    for frame in range(FRAME_COUNT):
        advance(frame)
        wait_until(is_drawn)
        QApplication.processEvents()  # paints the frame
    print_row(
        name, FRAME_COUNT / (time.perf_counter() - start_time), 1000 * (time.process_time() - cpu_start) / FRAME_COUNT
    )


def benchmark_scatter(plot, size):
    center = plot.plot_rect.center().toPoint()

    def pan(frame):
        QTest.mouseMove(plot, center + QPoint(10 + 3 * frame, frame))

    def zoom(frame):
        angle_delta, phase = QPoint(0, 30 if frame < FRAME_COUNT / 2 else -30), Qt.ScrollPhase.NoScrollPhase
        position = QPointF(center)
        plot.wheelEvent(
            QWheelEvent(position, position, QPoint(), angle_delta, Qt.MouseButton.NoButton, NO_MODIFIER, phase, False)
        )

    QTest.mousePress(plot, LEFT_BUTTON, NO_MODIFIER, center)
    measure_frame_rate(f"Pan, {size}", pan, lambda: plot.rendered_chart is plot.chart)
    QTest.mouseRelease(plot, LEFT_BUTTON, NO_MODIFIER, center)
    assert plot.rendered_chart.viewport != plot.rendered_chart.points.viewport
    plot.set_view_limits(None)
    measure_frame_rate(f"Zoom, {size}", zoom, lambda: plot.rendered_chart is plot.chart)


def benchmark_matplotlib_frame(points):
    figure = Figure((9, 3), 96)
    figure.add_subplot().scatter(points.x, points.y, 1, np.arange(len(points.x)) % 5)
    start_time, cpu_start = time.perf_counter(), time.process_time()
    FigureCanvasAgg(figure).draw()
    print_row(
        "matplotlib's scatter, one frame",
        1 / (time.perf_counter() - start_time),
        1000 * (time.process_time() - cpu_start),
    )


def draw_lasso(plot):
    center, shift = plot.plot_rect.center().toPoint(), Qt.KeyboardModifier.ShiftModifier
    vertices = [center + QPoint(int(200 * math.cos(step / 16)), int(80 * math.sin(step / 16))) for step in range(100)]
    QTest.mousePress(plot, LEFT_BUTTON, shift, vertices[0])
    for vertex in vertices:
        QTest.mouseMove(plot, vertex)
    QTest.mouseRelease(plot, LEFT_BUTTON, shift, vertices[-1])


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    sys.setswitchinterval(0.0005)  # as the window does
    app = QApplication([])
    with tempfile.TemporaryDirectory() as directory:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, directory)
        apply_saved_theme()
    document = Document(app)
    run_controller = RunController(document, ResultCache())
    panel = ResultsPanel(document, run_controller)
    flow = Flow().with_node("rows", node("generate-data", kind="customers", rows=ROW_COUNT), (0, 0))
    flow = flow.with_node("kmeans", node("kmeans", k=5, method="classic", max_iterations=10), (0, 0))
    flow = flow.with_node("scatter", node("scatter-plot"), (0, 0))
    document.open(
        flow.with_link(Link("rows", "data", "kmeans", "data")).with_link(Link("kmeans", "data", "scatter", "data"))
    )
    panel.show()
    panel.show_node("scatter")
    plot, table = panel.views.scatter_view.canvas, panel.views.table_page.view

    print_header(f"{ROW_COUNT:,} rows", "Frames a second", "CPU a frame (ms)")
    for size in (1920, 1080), (900, 320):
        panel.resize(*size)
        wait_until(lambda: is_idle(run_controller))
        gc.freeze()  # as the window does
        benchmark_scatter(plot, "{} × {}".format(*size))
    benchmark_matplotlib_frame(plot.chart.points)
    panel.show_node("kmeans")
    panel.show_tab("Table")
    wait_until(lambda: is_idle(run_controller))
    scroll_bar = table.verticalScrollBar()
    measure_frame_rate(
        "Scroll the table", lambda frame: scroll_bar.setValue(frame * ROW_COUNT // FRAME_COUNT), lambda: True
    )

    def measure_action(name, action):
        start_time, cpu_start = time.perf_counter(), time.process_time()
        action()
        freeze = max(time.perf_counter() - start_time, wait_until(lambda: is_idle(run_controller)))
        print_row(name, time.perf_counter() - start_time, time.process_time() - cpu_start, 1000 * freeze)

    def enable_projection():
        document.set_param("scatter", "projection", True)

    print_header(f"{ROW_COUNT:,} rows", "Until shown (s)", "CPU (s)", "Longest freeze (ms)")
    search = panel.views.table_page.search_edit
    measure_action("Sort by income", lambda: table.horizontalHeader().setSortIndicator(5, Qt.SortOrder.DescendingOrder))
    measure_action("Select all rows", table.selectAll)
    measure_action("Search for a number", lambda: search.setText("123"))
    measure_action("Search for a label", lambda: search.setText("town"))
    measure_action("Select all that were found", table.selectAll)
    measure_action("Clear the selection", panel.selection_model.clear)
    measure_action("Distributions", lambda: panel.show_tab("Distributions"))
    panel.show_node("scatter")
    wait_until(lambda: is_idle(run_controller))
    draw_lasso(plot)
    measure_action("Lasso, to the selected output", lambda: None)
    measure_action("Project all columns", enable_projection)
    matrix = charts.ScatterMatrix.from_table(plot.chart.table)
    measure_action(
        "Draw a matrix of four columns",
        lambda: panel.views.chart_view.set_content(matrix) or panel.views.setCurrentWidget(panel.views.chart_view),
    )
