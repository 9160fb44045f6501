"""Application startup. The main window is shown before the slow libraries are imported."""

import builtins
import ctypes
import gc
import signal
import sys
import time
import traceback
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QDeadlineTimer, QSettings, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from flowtool.language import tr
from flowtool.ui.application.qt_translator import apply_saved_language
from flowtool.ui.main_window.window import MainWindow
from flowtool.ui.style.theme import ASSETS_DIRECTORY, apply_saved_theme
from flowtool.ui.widgets import show_error_dialog
lazy from flowtool.ui.application.shutdown import exit_event_loop_on_signal, force_exit_if_workers_remain
lazy from flowtool.ui.main_window.controller import MainController

_EXPOSE_TIMEOUT_MS = 200
_WARM_UP_DELAY_MS = 100
"""Time to paint the palette and the start view, which is much slower while the warm-up competes for the GIL."""


def _set_application_icon() -> None:
    """Set the icon of all windows, the task bar and the dock."""
    if sys.platform == "win32":  # otherwise the task bar groups the window under Python's icon
        ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID("flowtool.flowtool")
    QApplication.setWindowIcon(QIcon(str(ASSETS_DIRECTORY / "flowtool.svg")))


def run_application(path: Path | None) -> int:
    """Show the main window, open `path` if given, run the event loop and return the exit status."""
    # With the default GIL switch interval, worker threads make the GUI thread stutter.
    sys.setswitchinterval(0.0005)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # To support `from __feature__ import`, PySide's import hook reads the source of every module that is imported.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    app = QApplication.instance() or QApplication(sys.argv[:1])
    app.setOrganizationName("flowtool")
    app.setApplicationName("flowtool")
    # Use an INI file on every platform, so that the autosaves can be stored beside it.
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    apply_saved_language()
    apply_saved_theme()
    _set_application_icon()
    main_window = MainWindow()
    main_window.show()
    # Wait until the window is exposed, or it stays unpainted while the other modules load.
    deadline = QDeadlineTimer(_EXPOSE_TIMEOUT_MS)
    while not (main_window.windowHandle().isExposed() or deadline.hasExpired()):
        app.processEvents()
        time.sleep(0.001)
    app.processEvents()

    def report_exception(
        error_type: type[BaseException], error: BaseException, error_traceback: TracebackType | None
    ) -> None:
        traceback.print_exception(error)
        if not QApplication.activeModalWidget():
            show_error_dialog(
                main_window,
                tr("An unexpected error occurred: {error}", error=repr(error)),
                "".join(traceback.format_exception(error)),
            )

    sys.excepthook = report_exception
    controller = MainController(main_window)
    gc.freeze()  # the modules and widgets so far are never freed
    gc.set_threshold(50_000, 20, 100)  # a collection blocks the UI thread, so keep each one short
    if path:
        QTimer.singleShot(0, controller, lambda: controller.file_actions.open_path(path))
    QTimer.singleShot(_WARM_UP_DELAY_MS, controller, controller.start_warm_up)
    with exit_event_loop_on_signal(controller.close_without_confirmation):
        exit_status = app.exec()
    force_exit_if_workers_remain(exit_status)
    return exit_status
