import json
import subprocess
import sys

# Prints the modules that are loaded when the window is created and when the warm-up would start.
LAUNCH_SCRIPT = """
import json, os, sys
from flowtool.cli.process import main
from flowtool.ui.application import startup
from PySide6.QtCore import QSettings

def print_modules():
    print(json.dumps([*sys.modules]), flush=True)

def create_controller(window):
    print_modules()
    from flowtool.ui.main_window.controller import MainController
    MainController.start_warm_up = lambda _: (print_modules(), os._exit(0))
    return MainController(window)

QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, sys.argv.pop())
startup.MainController = create_controller
main()
"""


def test_window_and_palette_are_painted_before_slow_imports(tmp_path):
    process = subprocess.run([sys.executable, "-c", LAUNCH_SCRIPT, tmp_path], capture_output=True, timeout=120)
    assert process.returncode == 0, process.stderr
    window_modules, palette_modules = (set(json.loads(line)) for line in process.stdout.splitlines())
    assert not window_modules & {"typer", "pydantic", "numpy", "nodes"}
    assert "nodes" in palette_modules
    assert not palette_modules & {"typer", "numpy", "numba", "pandas", "pyarrow", "matplotlib", "scipy", "sklearn"}
    deferred_modules = "model.base", "charts.scatter", "ui.results.table_page", "ui.inspector.parameter_form"
    assert not palette_modules & {f"flowtool.{name}" for name in deferred_modules}
