"""Drive the application on a virtual display with real mouse and keyboard events."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def start_virtual_display():
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp", "-noreset"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    with server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


class DesktopDriver:
    def __init__(self, display, directory):
        self._state_path = directory / "state.json"
        self._stderr_path = directory / "errors.txt"
        self._env = os.environ | {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "XDG_CONFIG_HOME": str(directory)}
        self._env |= {"LC_ALL": "C.UTF-8", "LANGUAGE": "en"}
        self.process = None
        self.gesture_count = 0
        """Number of clicks, drags, shortcuts, launches and typed strings. Enter after a string counts separately."""

    def launch(self, *arguments, warm_up=False):
        self.gesture_count += 1
        self._state_path.unlink(missing_ok=True)
        with self._stderr_path.open("w") as stderr_file:
            command = [sys.executable, "-m", "tests.ui.probe", self._state_path, str(warm_up), *arguments]
            self.process = subprocess.Popen(command, env=self._env, stderr=stderr_file, cwd=Path(__file__).parents[2])
        self.focus_window()

    def quit(self):
        self.press_keys("ctrl+q")
        assert self.process.wait(30) == 0
        assert "Traceback" not in self._stderr_path.read_text()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def wait_until(self, condition):
        state, deadline = None, time.monotonic() + 120  # the first run compiles the kernels
        while time.monotonic() < deadline and self.process.poll() is None:
            if self._state_path.exists() and condition(state := json.loads(self._state_path.read_text())):
                return state
            time.sleep(0.03)
        state = state and state | {
            "positions": [*state["positions"]][-12:],
            "first_column": bool(state["first_column"]),
        }
        raise AssertionError(f"Timed out. Last state: {state}\n{self._stderr_path.read_text()}")

    def focus_window(self, dialog=False):
        """Focus the main window or the dialog, since the display has no window manager."""
        window = self.wait_until(lambda state: state["dialog"] == dialog)["window"]
        self.wait_until(lambda state: state["active"] or self._run_xdotool("windowfocus", window, check=False))

    def wait_for_events(self):
        """Wait until the application has processed all input sent so far, regardless of system load."""
        sequence_number = self.wait_until(bool)["sequence_number"]
        self.wait_until(lambda state: state["sequence_number"] > sequence_number + 2)

    def resolve_position(self, target):
        if not isinstance(target, str):
            return target
        self.wait_until(lambda state: target in state["positions"])
        self.wait_for_events()
        return self.wait_until(lambda state: target in state["positions"])["positions"][target]

    def click(self, target, click_count=1):
        self.gesture_count += 1
        self._run_xdotool(
            "mousemove", *self.resolve_position(target), "click", "--repeat", click_count, "--delay", 40, 1
        )

    def drag(self, start, end):
        self.gesture_count += 1
        (x0, y0), (x1, y1) = self.resolve_position(start), self.resolve_position(end)
        self._run_xdotool("mousemove", x0, y0, "mousedown", 1)
        # Qt coalesces queued move events, and a drop needs some to start the drag and more to find its target.
        for eighths in 1, 2, 7, 8:
            self._run_xdotool("mousemove", x0 + (x1 - x0) * eighths // 8, y0 + (y1 - y0) * eighths // 8)
            self.wait_for_events()
        self._run_xdotool("mouseup", 1)

    def press_keys(self, *keys):
        self.gesture_count += len(keys)
        self._run_xdotool("key", *keys)

    def type_text(self, text):
        self.gesture_count += 1
        self._run_xdotool("type", "--delay", 4, "--", text.removesuffix("\n"))
        if text.endswith("\n"):
            self.press_keys("Return")

    def answer_file_dialog(self, path):
        self.focus_window(dialog=True)
        self.type_text(f"{path}\n")
        self.focus_window()

    def _run_xdotool(self, *arguments, check=True):
        subprocess.run(["xdotool", *map(str, arguments)], env=self._env, check=check, capture_output=True)
