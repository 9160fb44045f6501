"""Reading of linked flow files, within the limits on nesting."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from flowtool.engine.graph import FlowGraph
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.files import get_file_change_token

MAX_DEPTH = 8
MAX_EXPANDED_NODES = 10_000
_MAX_TOTAL_FILE_BYTES = 40_000_000


@dataclass(frozen=True)
class LinkedFlow:
    flow: FlowGraph | None = None
    error: str = ""
    is_refused: bool = False
    """Whether `error` is a cycle or an exceeded limit, which also fails every enclosing sub-flow."""
    change_token: tuple[int, ...] = ()


@dataclass
class _ReadState:
    """What one outermost read shares with the reads that it causes."""

    real_paths: list[Path | None] = field(default_factory=list)
    """The flows that are being read, outermost first. None is one without a file of its own."""
    flows_by_path: dict[Path, LinkedFlow] = field(default_factory=dict)
    byte_count: int = 0


_read_state = ContextVar[_ReadState | None]("read_state", default=None)


def describe_depth_limit() -> str:
    return tr("Sub-flows can be nested at most {maximum} levels deep.", maximum=MAX_DEPTH)


def describe_size_limit() -> str:
    return tr("With its sub-flows expanded, a flow can have at most {maximum:,} nodes.", maximum=MAX_EXPANDED_NODES)


@contextmanager
def track_nested_read(path: Path | None) -> Iterator[_ReadState]:
    """Record that a flow is being read from `path`, or from within another flow's file if it is None."""
    state = _read_state.get() or _ReadState()
    if len(state.real_paths) > MAX_DEPTH + 1:
        raise FlowtoolError(describe_depth_limit())
    state.real_paths.append(path and Path(os.path.realpath(path)))
    token = _read_state.set(state)
    try:
        yield state
    finally:
        _read_state.reset(token)
        state.real_paths.pop()


def read_linked_flow(path: Path, read_flow: Callable[[Path], FlowGraph]) -> LinkedFlow:
    """Read the flow at `path`. A failure is returned, so that the flow with the link still opens."""
    state, real_path = _read_state.get() or _ReadState(), Path(os.path.realpath(path))
    if not os.path.isfile(path):  # noqa: PTH113 (reading a pipe would block)
        return LinkedFlow(error=tr("The linked flow {path} does not exist.", path=path))
    change_token = get_file_change_token(path)
    if real_path in state.real_paths:
        names = [other.name for other in state.real_paths[state.real_paths.index(real_path) :] if other]
        return LinkedFlow(None, describe_link_cycle([*names, real_path.name]), True, change_token)
    if path not in state.flows_by_path:
        state.byte_count += sum(change_token[:1])
        if len(state.real_paths) > MAX_DEPTH:
            return LinkedFlow(None, describe_depth_limit(), True, change_token)
        if state.byte_count > _MAX_TOTAL_FILE_BYTES:
            message = tr("Linked flows can have at most {size} MB in all.", size=_MAX_TOTAL_FILE_BYTES // 10**6)
            return LinkedFlow(None, message, True, change_token)
        try:
            state.flows_by_path[path] = LinkedFlow(read_flow(path), change_token=change_token)
        except FlowtoolError as error:
            state.flows_by_path[path] = LinkedFlow(error=str(error), change_token=change_token)
    return state.flows_by_path[path]


def describe_link_cycle(file_names: list[str]) -> str:
    return tr("The links make a cycle ({loop}): a flow cannot contain itself.", loop=" → ".join(file_names))
