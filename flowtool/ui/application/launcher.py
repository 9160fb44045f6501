"""Check for a display and the system libraries before Qt is imported."""

import os
from pathlib import Path

from flowtool.errors import FlowtoolError
from flowtool.language import tr
lazy from flowtool.ui.application.startup import run_application
lazy from flowtool.ui.application.system_libraries import find_missing_qt_system_packages, has_display


def launch_gui(path: Path | None) -> int:
    """Open the window, and return the exit status once it closes."""
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if not platform and not has_display():
        raise FlowtoolError(tr("There is no display for the window. To work without one, use: flowtool run FLOW"))
    uses_x11 = platform.startswith("xcb") or not (platform or os.environ.get("WAYLAND_DISPLAY"))
    if missing := find_missing_qt_system_packages(uses_x11):
        raise FlowtoolError(
            tr("The window needs system libraries that are not installed. On Debian or Ubuntu, run:")
            + f"\n  sudo apt-get install {' '.join(missing)}"  # not translated
        )
    return run_application(path)
