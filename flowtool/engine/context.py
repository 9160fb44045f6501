"""The interface between a running node and its runner."""

from dataclasses import dataclass, field
from typing import Any

from flowtool.corrections import Correction
from flowtool.utils.parallel import ProgressCallback, ignore_progress


class Cancelled(BaseException):
    """Raised by `tick` after Stop. Like KeyboardInterrupt, it passes through `except Exception`."""


@dataclass
class Context:
    tick: ProgressCallback = ignore_progress
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    inferred: dict[str, object] = field(default_factory=dict)
    """The values that the node inferred, by parameter name."""
    available_values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The values to choose from, such as a workbook's sheets, by parameter name."""
    corrections: list[Correction] = field(default_factory=list)
    iterations: dict[str, Any] = field(default_factory=dict)
    """The `nested_run.Iteration` for each value of a For Each."""

    def note(self, message: str) -> None:
        """Attach an informational message to the result."""
        if message:
            self.notes.append(message)

    def warn(self, message: str) -> None:
        """Attach a warning that the result may not be what the user intended."""
        self.warnings.append(message)
