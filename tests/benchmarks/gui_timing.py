"""In-process measurement of the main window's responsiveness."""

import gc
import itertools
import os
import sys
import tempfile
import time
from contextlib import contextmanager

from PySide6.QtCore import QEvent, QEventLoop, QLoggingCategory, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

from flowtool.ui.application.warm_up import warm_up_libraries
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.main_window.controller import MainController
from flowtool.ui.main_window.window import MainWindow
from flowtool.ui.style.theme import apply_saved_theme


def measure_freeze(action, is_finished, clock=time.perf_counter):
    """Run `action`. Return the seconds until `is_finished()`, and the longest interval of a 2 ms timer."""
    loop, timer = QEventLoop(), QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timestamps = [clock()]
    timer.timeout.connect(lambda: (timestamps.append(clock()), is_finished() and loop.quit()))
    timer.start()
    action()
    loop.exec()
    timer.stop()
    return timestamps[-1] - timestamps[0], max(later - earlier for earlier, later in itertools.pairwise(timestamps))


def make_idle_predicate(run_controller):
    """Return a predicate that needs three consecutive idle polls, since a result may start a job or a repaint."""
    idle_count = 0

    def is_idle():
        nonlocal idle_count
        idle_count = idle_count + 1 if wait_for_workers() and not run_controller.is_running else 0
        return idle_count > 2

    return is_idle


@contextmanager
def open_main_window():
    """Yield the controller of an offscreen window, initialized as at launch, with temporary settings."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    # silences warnings about features that the offscreen platform lacks
    QLoggingCategory.setFilterRules("default.warning=false")
    sys.setswitchinterval(0.0005)
    gc.set_threshold(50_000, 20, 100)
    app = QApplication.instance() or QApplication([])
    with tempfile.TemporaryDirectory() as directory:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, directory)
        apply_saved_theme()
        window = MainWindow()
        window.resize(1366, 740)
        window.show()
        controller = MainController(window)
        warm_up_libraries()
        yield controller
        for page in controller.tabs.pages:
            page.document.undo_stack.setClean()
        window.close()
        window.deleteLater()
        app.sendPostedEvents(None, QEvent.Type.DeferredDelete)
