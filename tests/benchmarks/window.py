"""Launch time, UI freezes with a million rows, and canvas frame rate with 300 nodes."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import flowtool
from flowtool.cli import dispatch
from flowtool.ui.application import startup
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.main_window.controller import MainController
from tests.benchmarks.gui_timing import measure_freeze
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.benchmarks.timing import print_header, print_row
from tests.flows import build_flow
from tests.ui.desktop import start_virtual_display

LAUNCH_SCRIPT = """
import json, os, time
from flowtool.cli.dispatch import main
from flowtool.ui.main_window.window import MainWindow
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QTreeWidget

timestamps = []

def poll_palette(window):
    palette = window.findChild(QTreeWidget, "palette")
    if not (palette and palette.isVisible()):
        return QTimer.singleShot(1, lambda: poll_palette(window))
    window.repaint()
    print(json.dumps([*timestamps, (time.time(), time.thread_time())]), flush=True)
    os._exit(0)

def record_first_paint(window, event):
    if not timestamps:
        timestamps.append((time.time(), time.thread_time()))
        QTimer.singleShot(0, lambda: poll_palette(window))

MainWindow.paintEvent = record_first_paint
main()
"""


def benchmark_launch(rounds=5):
    times = []
    for _ in range(rounds):
        start_time = time.time()
        timestamps = json.loads(
            subprocess.run([sys.executable, "-c", LAUNCH_SCRIPT], check=True, stdout=subprocess.PIPE).stdout
        )
        times.append([(timestamp - start_time, cpu_seconds) for timestamp, cpu_seconds in timestamps])
    print_header("Launch, from the start of the process", "Seconds", "Of the processor", "Target")
    for index, (name, target) in enumerate([("Window painted", 0.4), ("Palette and start view painted", 0.8)]):
        print_row(name, *min(timing[index] for timing in times), target)


def build_large_flow():
    """Build a runnable flow of 20 chains with 15 nodes each."""
    nodes, links = {}, []
    for chain in range(20):
        nodes[f"{chain}-0"] = flowtool.node("generate-data", rows=50, seed=chain)
        for index in range(1, 15):
            nodes[f"{chain}-{index}"] = ("normalize", "standardize", "replace-missing")[index % 3]
            links.append(f"{chain}-{index - 1} {chain}-{index}")
    positions = {
        name: (250 * (node_index % 15), 96 * (node_index // 15) + 30 * (node_index % 2))
        for node_index, name in enumerate(nodes)
    }
    return build_flow(*links, **nodes).with_positions(positions)


def benchmark_canvas(controller):
    canvas, viewport, left_button = controller.canvas, controller.canvas.viewport(), Qt.MouseButton.LeftButton

    def measure_frames(name, step, frame_count=60):
        """Print the frame rate. A frame is one call of `step` and the painting that it triggers."""
        seconds, cpu_seconds = [], time.thread_time()
        for frame_index in range(frame_count):
            start_time = time.perf_counter()
            step(frame_index)
            QApplication.processEvents()
            QApplication.processEvents()
            seconds.append(time.perf_counter() - start_time)
        cpu_seconds = (time.thread_time() - cpu_seconds) / frame_count
        print_row(name, round(1 / statistics.fmean(seconds)), round(1000 * max(seconds)), 1000 * cpu_seconds)

    def drag(name):
        start = canvas.mapFromScene(controller.scene.node_items["10-7"].get_scene_rect().center())
        QTest.mousePress(viewport, left_button, pos=start)
        QApplication.processEvents()
        measure_frames(
            name, lambda frame_index: QTest.mouseMove(viewport, start + QPoint(frame_index + 1, frame_index // 2))
        )
        QTest.mouseRelease(viewport, left_button, pos=start)

    print_header(
        "300 nodes, the canvas filling the window", "Frames a second", "Slowest frame, ms", "Processor, ms a frame"
    )
    for dock in controller.dock_manager.docks.values():
        dock.hide()
    QApplication.processEvents()
    for view, zoom in ("all in view", None), ("at 60%", 0.6), ("at 100%", 1):
        canvas.zoom_to_fit() if zoom is None else canvas.set_center_and_zoom(
            controller.scene.node_items["10-7"].get_scene_rect().center(), zoom
        )
        controller.scene.set_selection()
        drag(f"Drag one, {view}")
        controller.scene.select_all()
        drag(f"Drag all, {view}")
        measure_frames(
            f"Pan, {view}", lambda frame_index: canvas.pan_by(QPoint(2, 1) * (1 if frame_index < 30 else -1))
        )
    canvas.zoom_to_fit()
    QApplication.processEvents()
    measure_frames(
        "Zoom from all in view to 150% and back",
        lambda frame_index: canvas.zoom_by(1.05 if frame_index < 30 else 1 / 1.05),
    )


def make_deadline_predicate(seconds):
    deadline = time.perf_counter() + seconds
    return lambda: time.perf_counter() > deadline


def benchmark_responsiveness(controller, flow_path, large_flow_path):
    def measure_action(name, action, is_finished):
        seconds, freeze = measure_freeze(action, is_finished)
        print_row(name, seconds, round(freeze * 1000))

    print_header("In the window", "Seconds", "Longest freeze, ms")
    run_controller, plot = controller.run_controller, controller.results_panel.views.scatter_view.canvas
    has_warm_up_started = make_deadline_predicate(0.5)
    measure_action("Warming up after launch", lambda: None, lambda: has_warm_up_started() and wait_for_workers())
    measure_action(
        "Open: load 1M × 10, K = 5",
        lambda: controller.file_actions.open_path(flow_path),
        lambda: not run_controller.is_running and wait_for_workers(),
    )
    measure_action(
        "Show its scatter",
        lambda: controller.results_panel.show_tab("Scatter"),
        lambda: plot.rendered_chart and wait_for_workers(),
    )
    frames = []

    def pan():
        if plot.rendered_chart is plot.chart:
            frames.append(plot.plot_rect.translated(3, 0))
            plot.zoom_to_rect(frames[-1])
        return len(frames) > 60

    measure_action("Pan it for 60 fully redrawn frames", lambda: None, pan)
    measure_action(
        "Change to K = 64",
        lambda: controller.document.set_param("kmeans", "k", 64),
        lambda: not run_controller.is_running and wait_for_workers(),
    )
    for delay in 0.1, 0.4, 1.5:
        measure_freeze(
            lambda delay=delay: controller.document.set_param("kmeans", "k", int(500 + 10 * delay)),
            make_deadline_predicate(delay),
        )
        assert run_controller.is_running
        measure_action(f"Stop K = 500 after {delay} s, until the worker is free", controller.stop_run, wait_for_workers)

    def has_run():
        return (
            controller.document.path == large_flow_path
            and not controller.run_controller.is_running
            and wait_for_workers()
        )

    measure_action("Open and run 300 nodes", lambda: controller.file_actions.open_path(large_flow_path), has_run)
    benchmark_canvas(controller)
    for page in controller.tabs.pages:
        page.document.undo_stack.setClean()
    controller.main_window.close()


def main():
    with tempfile.TemporaryDirectory() as directory, start_virtual_display() as display:
        data_path, flow_path = Path(directory, "large.arff"), Path(directory, "flow.json")
        flowtool.save(make_numeric_table(make_blobs(1_000_000, 10, 5).round(5)), data_path)
        nodes = {"load": flowtool.node("arff-loader", path=data_path), "kmeans": flowtool.node("kmeans", k=5)}
        build_flow("load kmeans", **nodes).save(flow_path)
        os.environ.update(DISPLAY=display, QT_QPA_PLATFORM="xcb", XDG_CONFIG_HOME=directory)
        build_large_flow().save(large_flow_path := Path(directory, "many.json"))
        benchmark_launch()

        def create_controller(window):
            sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))
            controller = MainController(window)
            QTimer.singleShot(0, lambda: benchmark_responsiveness(controller, flow_path, large_flow_path))
            return controller

        startup.MainController = create_controller
        sys.argv[1:] = []
        with suppress(SystemExit):
            dispatch.main()
        QApplication.instance().shutdown()
