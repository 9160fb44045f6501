"""Progress output on standard error."""

import shutil
import sys
import time

from flowtool.corrections import append_override_advice
from flowtool.engine import Result
from flowtool.language import tr
from flowtool.utils.formatting import escape_control_characters


class ProgressLine:
    """One line that is rewritten on a terminal. In a pipe or a log, only the final messages are written."""

    def __init__(self, title: str) -> None:
        self._title = escape_control_characters(title)
        self._next_update = time.monotonic() + 0.3 if sys.stderr.isatty() else float("inf")
        self._line_length = 0

    def __call__(self, fraction: float | None = None, text: str = "") -> None:
        if text and time.monotonic() >= self._next_update:
            self._next_update = time.monotonic() + 0.1
            line = f"{self._title}: {text}" + ("" if fraction is None else f" ({fraction:.0%})")
            self._overwrite_terminal_line(line[: shutil.get_terminal_size().columns - 1])

    def _overwrite_terminal_line(self, line: str) -> None:
        print(line.ljust(self._line_length), end="\r", file=sys.stderr, flush=True)
        self._line_length = len(line)

    def finish(self, result: Result | None = None) -> None:
        if self._line_length:
            self._overwrite_terminal_line("")
        if result is None:
            return
        warnings = append_override_advice(result.warnings, result.corrections)
        lines = append_override_advice(result.notes, result.corrections)
        lines += [tr("Warning: {text}", text=warning) for warning in warnings]
        if result.error and result.skipped:
            lines.append(tr("Skipped: {error}", error=result.error))
        elif result.error:
            lines.append(tr("Error: {error}", error=result.error))
        for line in lines:
            print(f"{self._title}: {line}", file=sys.stderr)
        print(result.traceback, end="", file=sys.stderr)
