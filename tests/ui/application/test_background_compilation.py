import subprocess
import sys

from PySide6.QtCore import QProcess, QSettings

from flowtool.ui.application.background_compilation import get_installation_key, start_background_compilation


def test_process_exits_when_the_window_closes_its_stdin():
    command = [sys.executable, "-m", "flowtool.cli.precompile"]
    process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    assert (process.returncode, process.stderr) == (1, b"")


def test_process_starts_until_it_has_completed_for_the_installation(controller, qtbot, monkeypatch):
    start, exit_codes = QProcess.start, [1, 0, 0]
    monkeypatch.setattr(
        QProcess, "start", lambda process, program, _: start(process, program, ["-c", f"exit({exit_codes.pop(0)})"])
    )
    for key, expected_process_count in (get_installation_key(), 1), (get_installation_key(), 2), ("upgraded", 3):
        start_background_compilation(controller, key)
        *_, process = processes = controller.findChildren(QProcess)
        assert len(processes) == expected_process_count
        assert process.waitForFinished()
    start_background_compilation(controller, "upgraded")
    assert len(controller.findChildren(QProcess)) == 3
    assert "upgraded" in [QSettings().value(key) for key in QSettings().allKeys()]
