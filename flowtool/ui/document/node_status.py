"""The run state of a node, with its text, icon and color."""

from enum import Enum
from typing import NamedTuple

from flowtool.engine import Result
from flowtool.errors import Fix
from flowtool.language import mark_translatable, tr


class NodeState(Enum):
    """A node's run state. Each value is (text, icon name, severity), where severity names a Theme color."""

    NEEDS_INPUT = mark_translatable("Needs input"), "dots-horizontal-circle-outline", "warning"
    UNSUPPORTED = mark_translatable("Not supported"), "help-circle-outline", "warning"
    NOT_RUN = mark_translatable("Not run yet"), "circle-outline", "muted"
    WAITING = mark_translatable("Waiting"), "clock-outline", "muted"
    RUNNING = mark_translatable("Running"), "play-circle", "accent"
    DONE = mark_translatable("Done"), "check-circle", "success"
    WARNING = mark_translatable("Done, with a warning"), "alert", "warning"
    FAILED = mark_translatable("Failed"), "close-circle", "error"
    BYPASSED = mark_translatable("Bypassed"), "debug-step-over", "muted"
    OUT_OF_DATE = mark_translatable("Out of date"), "update", "muted"

    def __init__(self, text: str, icon_name: str, severity: str) -> None:
        self._text, self.icon_name, self.severity = text, icon_name, severity

    @property
    def text(self) -> str:
        return tr(self._text)


class NodeStatus(NamedTuple):
    state: NodeState
    message: str = ""
    result: Result | None = None
    """The latest successful result, which is stale unless `is_result_up_to_date`."""
    progress: float | None = None
    fixes: tuple[Fix, ...] = ()

    @property
    def is_result_up_to_date(self) -> bool:
        """Whether `result` is up to date."""
        return self.state in (NodeState.DONE, NodeState.WARNING, NodeState.BYPASSED)

    @property
    def text(self) -> str:
        return self.message or self.state.text


def get_result_status(result: Result, is_bypassed: bool) -> NodeStatus:
    """Return the status of a node whose `result` is current."""
    if result.error:
        return NodeStatus(NodeState.WAITING if result.skipped else NodeState.FAILED, result.error, fixes=result.fixes)
    if is_bypassed:
        return NodeStatus(NodeState.BYPASSED, tr("Bypassed: its input is output unchanged."), result)
    return NodeStatus(NodeState.WARNING if result.warnings else NodeState.DONE, "\n".join(result.warnings), result)
