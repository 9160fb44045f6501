"""The statuses of the nodes that are shown, derived from those of the flattened flow that runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

from flowtool.engine import Result
from flowtool.engine.flatten import ID_SEPARATOR, FlatFlow
from flowtool.engine.nested_run import Iteration
from flowtool.language import tr
from flowtool.ui.document.node_status import NodeState, NodeStatus, get_result_status

_STATES_BY_PRIORITY = (
    NodeState.RUNNING,
    NodeState.FAILED,
    NodeState.UNSUPPORTED,
    NodeState.NEEDS_INPUT,
    NodeState.WAITING,
    NodeState.OUT_OF_DATE,
    NodeState.NOT_RUN,
    NodeState.WARNING,
)
_alias_results = WeakKeyDictionary[Result, dict[object, Result]]()
"""By the result of the first source. Views compare results by identity, so an unchanged one must be reused."""


@dataclass(frozen=True)
class StatusScope:
    """The statuses at one level of nesting. `get_flat_status` takes an id in `flow`."""

    flow: FlatFlow
    get_flat_status: Callable[[str], NodeStatus]
    get_latest_result: Callable[[str], Result | None]
    """Returns even a failed or stale result."""
    id_prefix: str = ""

    def get_iterations(self, node_id: str) -> Mapping[str, Iteration]:
        result = self.get_latest_result(self.id_prefix + node_id)
        return result.iterations if result else {}

    def choose_iteration(self, node_id: str, preferred_label: str | None) -> str | None:
        """Return `preferred_label` if it has results, or else the iteration that failed, or else the first."""
        results = {label: it.results for label, it in self.get_iterations(node_id).items() if it.results}
        failed_labels = (label for label in results if any(result.error for result in results[label].values()))
        return preferred_label if preferred_label in results else next(failed_labels, next(iter(results), None))

    def enter(self, node_id: str, preferred_label: str | None) -> StatusScope:
        """Return the scope of the body of `node_id`."""
        flat_id = self.id_prefix + node_id
        if flat_id in self.flow.aliases:
            return replace(self, id_prefix=flat_id + ID_SEPARATOR)
        label = self.choose_iteration(node_id, preferred_label)
        iteration = Iteration(FlatFlow(), {}) if label is None else self.get_iterations(node_id)[label]
        get_status = partial(_get_iteration_status, iteration, self.get_flat_status(flat_id))
        return StatusScope(iteration.flow, get_status, iteration.results.get)

    def get_status(self, node_id: str) -> NodeStatus:
        flat_id = self.id_prefix + node_id
        if flat_id not in self.flow.aliases:
            return self.get_flat_status(flat_id)
        source_statuses = {source: self.get_flat_status(source) for source, _ in self.flow.aliases[flat_id].values()}
        result = self._get_alias_result(flat_id, {key: s.result for key, s in source_statuses.items() if s.result})
        inner_statuses = {
            inner_id: self.get_flat_status(inner_id)
            for inner_id in self.flow.nodes
            if inner_id.startswith(flat_id + ID_SEPARATOR)
        }
        for state in _STATES_BY_PRIORITY:
            for inner_id, status in inner_statuses.items():
                is_idle_saver = self.flow[inner_id].is_saver() and state in (NodeState.NOT_RUN, NodeState.OUT_OF_DATE)
                if status.state is state and not is_idle_saver:
                    title = self.flow.get_title(inner_id).rpartition(" › ")[2]
                    message = tr("{title}: {problem}", title=title, problem=status.message) if status.message else ""
                    return NodeStatus(state, message, result, status.progress)
        is_up_to_date = all(status.is_result_up_to_date for status in source_statuses.values())
        return NodeStatus(NodeState.DONE if is_up_to_date else NodeState.WAITING, result=result)

    def _get_alias_result(self, flat_id: str, source_results: Mapping[str, Result]) -> Result | None:
        if not source_results or not (result := self.flow.resolve_alias(flat_id, source_results)):
            return None
        key = tuple((port, id(output)) for port, output in result.outputs.items())
        return _alias_results.setdefault(next(iter(source_results.values())), {}).setdefault(key, result)


def _get_iteration_status(iteration: Iteration, container_status: NodeStatus, flat_id: str) -> NodeStatus:
    result, state = iteration.results.get(flat_id), container_status.state
    valid_result = result if result and not result.error else None
    if state in (NodeState.RUNNING, NodeState.WAITING):
        return NodeStatus(NodeState.WAITING, result=valid_result)
    if state in (NodeState.OUT_OF_DATE, NodeState.NOT_RUN):
        return NodeStatus(NodeState.OUT_OF_DATE if valid_result else NodeState.NOT_RUN, result=valid_result)
    if result and state is not NodeState.NEEDS_INPUT:
        return get_result_status(result, flat_id in iteration.flow.bypassed)
    if flat_id in iteration.flow.nodes and iteration.flow[flat_id].is_saver():
        return NodeStatus(NodeState.NOT_RUN, tr("Press Run to save."))
    return NodeStatus(NodeState.WAITING, container_status.message)
