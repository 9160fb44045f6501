"""Closing during a run, interrupts, and unwritable paths."""

import errno
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, QSettings
from PySide6.QtGui import QIcon

import flowtool
from flowtool import Flow, Table, node
from flowtool.engine import Context, File, Info, Node, param
from flowtool.store.settings import get_memory_budget
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.style.theme import ASSETS_DIRECTORY
from flowtool.ui.widgets import StandardButton
from flowtool.utils.files import write_atomically

resume_event = threading.Event()

# Opens a window with an unsaved edit and an uncancellable pool job, which would block interpreter exit.
BLOCKED_WINDOW_SCRIPT = """
import atexit, sys, time
from flowtool import node
from flowtool.cli.dispatch import main
from flowtool.utils.parallel import map_parallel
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.main_window.controller import MainController
from PySide6.QtCore import QSettings, QTimer

def start_blocking_job(controller):
    controller.canvas.add_node(node("kmeans", k=7))
    BackgroundWorker(controller).submit(lambda: map_parallel(time.sleep, [600, 600]))
    QTimer.singleShot(0, lambda: print("ready", not controller.main_window.windowIcon().isNull(), flush=True))

QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, sys.argv.pop())
atexit.register(print, "atexit", flush=True)
MainController.start_warm_up = start_blocking_job
main()
"""


class SlowSaver(Node):
    """Writes until `resume_event` is set or the run is canceled."""

    info = Info("slow-saver", "Slow Saver", "Savers")
    path: str = param("", "File", names=File("Text", (".txt",), written=True))

    def run(self, ctx: Context, data: Table) -> None:
        with write_atomically(Path(self.path)) as file:
            file.write(b"new")
            while not resume_event.wait(0.05):
                ctx.tick()


class UncancellableNode(Node):
    """Blocks until `resume_event` is set, without calling `ctx.tick`."""

    info = Info("uncancellable", "Uncancellable", "Filters")

    def run(self, ctx: Context, data: Table) -> Table:
        resume_event.wait(60)
        return data


@pytest.fixture
def loader_controller(controller, tmp_path):
    """The controller of a window whose flow loads a three-row file."""
    resume_event.clear()
    (tmp_path / "rows.csv").write_text("x\n1\n2\n3\n")
    controller.file_actions.open_path(tmp_path / "rows.csv")
    controller.wait_until_idle()
    yield controller
    resume_event.set()


@pytest.mark.parametrize("close_target", ["window", "tab"])
def test_close_during_save_prompts_and_keeps_existing_file(loader_controller, tmp_path, dialogs, qtbot, close_target):
    (output_path := tmp_path / "out" / "mine.txt").parent.mkdir()
    output_path.write_text("old")
    loader_controller.canvas.add_node(SlowSaver(path=str(output_path)))
    loader_controller.document.undo_stack.setClean()
    dialogs.answers += [StandardButton.Yes, StandardButton.No, StandardButton.Yes]
    loader_controller.run_flow()
    qtbot.waitUntil(
        lambda: (
            len([*output_path.parent.iterdir()]) == 2
            and loader_controller.run_controller.running_node_id == "slow-saver"
        )
    )
    close = (
        loader_controller.main_window.close if close_target == "window" else loader_controller.file_actions.close_page
    )
    close()
    assert loader_controller.run_controller.is_running and 'not finished saving "mine.txt"' in dialogs.messages[-1]
    close()
    assert close_target == "window" or wait_for_workers(10)
    assert {path.name: path.read_text() for path in output_path.parent.iterdir()} == {"mine.txt": "old"}


def test_tab_closes_without_waiting_for_uncancellable_node(loader_controller, qapp, qtbot):
    loader_controller.canvas.add_node(UncancellableNode())
    qtbot.waitUntil(lambda: loader_controller.run_controller.running_node_id == "uncancellable")
    loader_controller.tabs.remove_page(loader_controller.page)
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not wait_for_workers()
    resume_event.set()
    qtbot.waitUntil(wait_for_workers)
    qapp.processEvents()  # delivers the result to the deleted tab
    assert loader_controller.document.is_empty


def test_file_modified_during_run_is_reloaded(loader_controller, tmp_path, qtbot):
    loader_controller.canvas.add_node(UncancellableNode())
    qtbot.waitUntil(lambda: loader_controller.run_controller.running_node_id == "uncancellable")
    flowtool.save(node("generate-data", rows=9)().data, tmp_path / "rows.csv")
    qtbot.waitUntil(lambda: "rows.csv changed" in loader_controller.canvas.toast.text())
    resume_event.set()
    loader_controller.wait_until_idle()
    assert len(loader_controller.run_controller.get_status("uncancellable").result.data) == 9


@pytest.mark.parametrize("error_code", [errno.ENOSPC, errno.EROFS])
def test_failed_flow_save_keeps_window_open(loader_controller, tmp_path, dialogs, monkeypatch, error_code):
    def raise_error(descriptor):
        raise OSError(error_code, os.strerror(error_code))

    loader_controller.document.save(path := tmp_path / "flows" / "mine.json")
    loader_controller.canvas.add_node(node("normalize"))
    monkeypatch.setattr(os, "fsync", raise_error)
    dialogs.answers.append(StandardButton.Save)
    assert not loader_controller.main_window.close()
    assert dialogs.messages[-1].startswith(f"Cannot write {path}") and "Save As" in dialogs.messages[-1]
    assert loader_controller.document.is_modified and [*path.parent.iterdir()] == [path]
    assert [*Flow.load(path).nodes] == ["csv-loader"]


def test_unwritable_settings_are_reported_and_still_apply(open_window, tmp_path, qtbot):
    (tmp_path / "file").touch()
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "file"))
    controller = open_window()
    controller.set_preference("memory", "500MB")
    controller.canvas.add_node(node("kmeans"))
    qtbot.waitUntil(lambda: len(controller.tabs.notification_bar.visible_notifications) == 2)
    assert "only until flowtool closes" in controller.tabs.notification_bar.visible_notifications["preferences"].text
    assert "Autosave failed" in controller.tabs.notification_bar.visible_notifications["autosave"].text
    assert get_memory_budget() == 500_000_000


@pytest.mark.skipif(sys.platform == "win32", reason="only a console can send Ctrl-C there")
def test_sigint_exits_busy_window_and_restart_offers_recovery(open_window, tmp_path):
    pipe, env = subprocess.PIPE, os.environ | {"FLOWTOOL_THREADS": "2"}
    with subprocess.Popen(
        [sys.executable, "-c", BLOCKED_WINDOW_SCRIPT, tmp_path], stdout=pipe, stderr=pipe, text=True, env=env
    ) as process:
        try:
            assert process.stdout.readline() == "ready True\n"
            process.send_signal(signal.SIGINT)
            stdout, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, stdout) == (130, "atexit\n")
    assert "can be recovered at the next start" in stderr and "Traceback" not in stderr
    controller = open_window()
    controller.tabs.notification_bar.visible_notifications["recovery"].buttons["Recover"].click()
    assert controller.document.flow["kmeans"].k == 7


def test_busy_window_without_console_exits_cleanly(tmp_path):
    script = """
import sys, time
from PySide6.QtCore import QCoreApplication, QSettings, QTimer
from flowtool.cli.process import main
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.main_window.controller import MainController

def exit_during_job(controller):
    BackgroundWorker(controller).submit(lambda: time.sleep(600))
    QTimer.singleShot(0, lambda: QCoreApplication.exit(7))

QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, sys.argv.pop())
MainController.start_warm_up = exit_during_job
sys.stdin = sys.stdout = sys.stderr = None  # as under pythonw.exe
main()
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], timeout=60, check=False).returncode == 7


def test_app_icon_renders_at_small_and_large_sizes(qapp):
    for size in 16, 256:
        image = QIcon(str(ASSETS_DIRECTORY / "flowtool.svg")).pixmap(size).toImage()
        assert (image.width(), image.pixelColor(size // 5, size // 2).name()) == (size, "#ffffff")
