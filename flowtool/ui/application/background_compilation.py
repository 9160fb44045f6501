"""Compile the remaining kernels in a low-priority process, once for each installation and computer."""

import platform
import sys
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QObject, QProcess, QProcessEnvironment, QSettings

_SETTINGS_KEY = "compiled_installation"
_PACKAGE_DIRECTORY = Path(__file__).parents[2]


def get_installation_key() -> str:
    """Return a text that changes with the computer, the interpreter and the source files."""
    last_change = max(path.stat().st_mtime_ns for path in _PACKAGE_DIRECTORY.rglob("*.py"))
    return f"{platform.node()} {sys.hexversion} {_PACKAGE_DIRECTORY} {last_change}"


def start_background_compilation(parent: QObject, installation_key: str) -> None:
    """Start the process unless it has completed for `installation_key`.

    It is killed when the application quits. If the application crashes, its stdin closes and it exits.
    """
    if QSettings().value(_SETTINGS_KEY) == installation_key:
        return
    process, environment = QProcess(parent), QProcessEnvironment.systemEnvironment()
    environment.insert("FLOWTOOL_THREADS", "1")
    process.setProcessEnvironment(environment)
    process.setStandardOutputFile(QProcess.nullDevice())
    process.setStandardErrorFile(QProcess.nullDevice())

    def record_completion(exit_code: int, exit_status: QProcess.ExitStatus) -> None:
        if exit_code == 0 and exit_status == QProcess.ExitStatus.NormalExit:
            QSettings().setValue(_SETTINGS_KEY, installation_key)

    def kill_process() -> None:
        process.kill()
        process.waitForFinished()

    process.finished.connect(record_completion)
    if application := QCoreApplication.instance():
        application.aboutToQuit.connect(kill_process)
    # -P keeps the current directory off sys.path, because its files would shadow libraries.
    process.start(sys.executable, ["-P", "-m", "flowtool.cli.precompile"])
