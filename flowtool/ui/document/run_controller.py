"""Run the open flow in the background and track the status of each node."""

import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from flowtool.data import Schema, Table
from flowtool.engine.container import SubflowInput, SubflowOutput, iter_containers
from flowtool.engine.subflow import NestedRunNode
from flowtool.language import tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.document.document import Document
from flowtool.ui.document.file_watcher import FileWatcher
from flowtool.ui.document.node_status import NodeState, NodeStatus, get_result_status
from flowtool.utils.files import get_file_change_token
from flowtool.utils.parallel import ProgressCallback
lazy from flowtool.engine import (
    Cancelled,
    Flow,
    FlowGraph,
    FlowRunner,
    Placeholder,
    Result,
    ResultCache,
    WritePolicy,
    compute_cache_keys,
)
lazy from flowtool.engine.flatten import ID_SEPARATOR, FlatFlow, flatten_flow
lazy from flowtool.engine.nested_run import Iteration
lazy from flowtool.ui.document.nested_status import StatusScope

_PROGRESS_INTERVAL_SECONDS = 0.05
_NOTIFY_DELAY_MS = 25
_GUI_WAIT_TIMEOUT_SECONDS = 0.1


@dataclass(eq=False)
class _RunState:
    """The state of one run of the flow."""

    cache_keys: Mapping[str, str]
    saver_outputs: Mapping[str, list[str]]
    """The names of the files or the database table of each saver that is to run, by node id."""
    pending_node_ids: set[str]
    progress_by_node: dict[str, tuple[float | None, str]] = field(default_factory=dict)
    """The fraction and text of each node that is running."""
    required_keys: set[str] = field(default_factory=set)
    """The cache keys that are still needed. Each progress callback cancels a node whose key is not among them.

    A run shares this set with the run that it supersedes, which the worker may still be executing.
    """
    superseded: bool = False


def _get_missing_input_status(flow: FlowGraph, node_id: str) -> NodeStatus | None:
    if not (message := flow.describe_missing_input(node_id)):
        return None
    # Flattening turns an unlinked Output node into a placeholder.
    node = flow[node_id]
    is_unsupported = isinstance(node, Placeholder) and node.info.type != SubflowOutput.info.type
    return NodeStatus(
        NodeState.UNSUPPORTED if is_unsupported and node_id not in flow.bypassed else NodeState.NEEDS_INPUT, message
    )


class RunController(QObject):
    changed = Signal()
    progress_changed = Signal(object)
    node_finished = Signal(object)
    input_file_changed = Signal(object)
    """Emitted with a message for the user."""

    def __init__(self, document: Document, cache: ResultCache) -> None:
        super().__init__(document)
        self.live = True
        self._document = document
        self._worker = BackgroundWorker(self)
        self._cache = cache
        self._cache_keys: dict[str, str] = {}
        self._results: dict[str, tuple[str, Result]] = {}
        self._flattened: tuple[Flow, FlatFlow] | None = None
        self._shown_iterations: dict[tuple[str, ...], str] = {}
        self._fetch_id = uuid.uuid4().hex
        self._current_run: _RunState | None = None
        self._edited_during_run = False
        self._file_watcher = FileWatcher(self)
        self._file_watcher.files_changed.connect(self._on_files_changed)
        # Results can arrive much faster than a large flow repaints, so `changed` is emitted in batches.
        self._notify_timer = QTimer(self, singleShot=True, interval=_NOTIFY_DELAY_MS)
        self._notify_timer.timeout.connect(self.changed)
        document.changed.connect(self.refresh)
        document.opened.connect(self._on_flow_opened)

    def _on_flow_opened(self) -> None:
        if self._document.is_empty:  # opening a sub-flow does not interrupt the run
            self.stop()

    @property
    def is_running(self) -> bool:
        return self._current_run is not None

    @property
    def running_node_id(self) -> str:
        """A node in the shown flow that is running, or that contains a running node."""
        running_ids = self._current_run.progress_by_node if self._current_run else ()
        return next(filter(None, map(self._find_shown_node_id, running_ids)), "")

    @property
    def flat_flow(self) -> FlatFlow:
        """The document's flow as it runs. This class keys its state by the ids in it."""
        if self._flattened is None or self._flattened[0] is not self._document.root_flow:
            self._flattened = self._document.root_flow, flatten_flow(self._document.root_flow)
        return self._flattened[1]

    def _find_shown_node_id(self, flat_id: str) -> str:
        prefix, nodes = "".join(name + ID_SEPARATOR for name in self._document.subflow_path), self._document.flow.nodes
        if flat_id not in self._cache_keys or not flat_id.startswith(prefix):
            return ""
        node_id = flat_id.removeprefix(prefix)
        return next((name for name in (node_id, node_id.partition(ID_SEPARATOR)[0]) if name in nodes), "")

    def _get_latest_result(self, flat_id: str) -> Result | None:
        return self._results[flat_id][1] if flat_id in self._results else None

    def _get_scope(self, subflow_path: tuple[str, ...]) -> StatusScope:
        scope = StatusScope(self.flat_flow, self._get_flat_status, self._get_latest_result)
        for depth, node_id in enumerate(subflow_path, 1):
            scope = scope.enter(node_id, self._shown_iterations.get(subflow_path[:depth]))
        return scope

    def get_iteration_labels(self, subflow_path: tuple[str, ...]) -> tuple[list[str], str | None]:
        """Return the values of the For Each at `subflow_path` that have results, and the one that is shown."""
        scope, node_id = self._get_scope(subflow_path[:-1]), subflow_path[-1]
        labels = [label for label, iteration in scope.get_iterations(node_id).items() if iteration.results]
        return labels, scope.choose_iteration(node_id, self._shown_iterations.get(subflow_path))

    def show_iteration(self, subflow_path: tuple[str, ...], label: str) -> None:
        self._shown_iterations[subflow_path] = label
        self.changed.emit()

    def list_flows_to_run(self) -> list[FlatFlow]:
        """Return the flattened flow, and the bodies of its For Each nodes for all the values that are known."""
        self._document.reload_linked_flows()
        self._flattened = None  # the run date may have changed
        pending = [Iteration(self.flat_flow, {flat_id: result for flat_id, (_, result) in self._results.items()})]
        for flow, results in pending:
            for node_id, node in iter_containers(flow):
                if isinstance(node, NestedRunNode) and node.has_side_effects() and node_id not in flow.bypassed:
                    static_iterations = [Iteration(static_flow, {}) for static_flow in node.iter_static_flows()]
                    iterations = list(results[node_id].iterations.values()) if node_id in results else []
                    pending += iterations if iterations and node.get_static_scopes() == [{}] else static_iterations
        return [flow for flow, _ in pending]

    def get_status(self, node_id: str) -> NodeStatus:
        """Return the status of a node in the shown flow."""
        flow, subflow_path = self._document.flow, self._document.subflow_path
        has_outer_value = subflow_path and isinstance(flow[node_id], SubflowInput)
        if not has_outer_value and (status := _get_missing_input_status(flow, node_id)):
            return status
        return self._get_scope(subflow_path).get_status(node_id)

    def _get_flat_status(self, node_id: str) -> NodeStatus:
        flow, run, cache_key = self.flat_flow, self._current_run, self._cache_keys.get(node_id)
        if node_id not in flow.nodes:  # the body of a sub-flow that cannot be expanded
            return NodeStatus(NodeState.NOT_RUN)
        if status := _get_missing_input_status(flow, node_id):
            return status
        result_key, result = self._results.get(node_id, ("", None))
        valid_result = result if result and not result.error else None
        if run and run.cache_keys.get(node_id) == cache_key:
            if progress := run.progress_by_node.get(node_id):
                return NodeStatus(NodeState.RUNNING, progress[1], valid_result, progress[0])
            if node_id in run.pending_node_ids:
                return NodeStatus(NodeState.WAITING, result=valid_result)
        if result and result_key == cache_key:
            return get_result_status(result, node_id in flow.bypassed)
        message = tr("Press Run to save.") if flow[node_id].is_saver() else ""
        return NodeStatus(NodeState.OUT_OF_DATE if valid_result else NodeState.NOT_RUN, message, valid_result)

    def get_input_schema(self, node_id: str, port: str = "") -> Schema | None:
        """Return the schema of the latest table at input `port`, by default at the first input that has one."""
        flow = self._document.flow
        for link in sorted(
            flow.get_incoming_links(node_id), key=lambda link: [*flow[node_id].inputs].index(link.input)
        ):
            result = self.get_status(link.source).result
            if port in ("", link.input) and result and isinstance(table := result.outputs.get(link.output), Table):
                return table.schema
        return None

    def get_available_values(self, node_id: str) -> Mapping[str, tuple[str, ...]]:
        """Return the choices that the node reported in its latest run, which may have failed for want of one."""
        scope = self._get_scope(self._document.subflow_path)
        result = scope.get_latest_result(scope.id_prefix + node_id)
        return result.available_values if result else {}

    def get_pending_output_names(self) -> list[str]:
        """Return the files and tables that the savers of the current run have not finished writing."""
        run = self._current_run
        return (
            [name for saver, names in run.saver_outputs.items() if saver in run.pending_node_ids for name in names]
            if run
            else []
        )

    def refresh(self) -> None:
        """Recompute the cache keys after an edit or an input file change, and rerun in live mode."""
        input_paths = (path for node, _ in self.flat_flow.nodes.values() for path in node.get_paths(written=False))
        containers = iter_containers(self._document.root_flow)
        self._file_watcher.set_paths([*input_paths, *(path for _, n in containers for path in n.get_linked_paths())])
        cache_keys = compute_cache_keys(self.flat_flow, self._fetch_id)
        if cache_keys == self._cache_keys:
            return
        self._cache_keys = cache_keys
        self._results = {node_id: entry for node_id, entry in self._results.items() if node_id in cache_keys}
        if self.get_pending_output_names():
            self._edited_during_run = True  # let the explicit run and its savers finish first
        elif self.live:
            self._start_run(None)
        elif self._current_run and not self._current_run.progress_by_node.keys() <= cache_keys.keys():
            self.stop()  # a running node has been deleted
        self.changed.emit()

    def check_input_files(self) -> None:
        """Poll the input files, since some file systems send no change notifications."""
        self._file_watcher.poll_for_changes()

    def _on_files_changed(self, paths: list[Path]) -> None:
        old_keys = self._cache_keys
        self._document.reload_linked_flows()
        self.refresh()  # a directory also changes when unrelated files do
        if self._cache_keys != old_keys and (
            names := ", ".join(path.name for path in paths[:3] if get_file_change_token(path))
        ):
            reload_message = tr("{files} changed, and is read again.", files=names)
            stale_message = tr("{files} changed. Press Run to read it again.", files=names)
            self.input_file_changed.emit(reload_message if self.live else stale_message)

    def reset_results(self, cache: ResultCache) -> None:
        """Discard all results and switch to `cache`. In live mode, run the flow again."""
        self.stop()
        self._cache, self._results = cache, {}
        self.run_flow() if self.live else self.changed.emit()

    def close(self) -> None:
        self.live = False
        run = self._current_run
        self._worker.writes_files = bool(run and run.progress_by_node.keys() & run.saver_outputs.keys())
        self.stop()
        self._file_watcher.set_paths(())
        self.blockSignals(True)

    def set_live(self, live: bool) -> None:
        self.live = live
        if live and not self.is_running:
            self.run_flow()

    def fetch_database_rows(self) -> None:
        """Query the databases again, and bring the nodes after them up to date."""
        self._fetch_id = uuid.uuid4().hex
        self.refresh() if self.live or self.get_pending_output_names() else self.run_flow()

    def run_flow(self, write_policy: WritePolicy | None = None) -> None:
        """Bring every node up to date. With a `write_policy`, also query again, retry failed nodes and run savers."""
        self._fetch_id = uuid.uuid4().hex if write_policy else self._fetch_id
        self._cache_keys = compute_cache_keys(self.flat_flow, self._fetch_id)
        self._start_run(write_policy)

    def run_saver(self, saver_id: str) -> None:
        """Bring the flow up to date and run `saver_id` but no other saver. It replaces the current run."""
        write_policy = WritePolicy(files=frozenset(self._document.overwritable_paths))
        self._start_run(write_policy, ID_SEPARATOR.join([*self._document.subflow_path, saver_id]))

    def _start_run(self, write_policy: WritePolicy | None, only_saver_id: str = "") -> None:
        flow, explicit = self.flat_flow, write_policy is not None
        writer_ids = {n for n in flow.nodes if explicit and flow[n].has_side_effects() and only_saver_id in ("", n)}
        reusable = {
            cache_key: result for cache_key, result in self._results.values() if not (explicit and result.error)
        }
        pending = {
            n for n, key in self._cache_keys.items() if n in writer_ids or not (flow[n].is_saver() or key in reusable)
        }
        saver_outputs = {
            n: [path.name for path in flow[n].get_paths(written=True)] or [flow[n].get_caption()]
            for n in flow.topological_order
            if n in writer_ids and not flow.describe_missing_input(n)
        }
        state = _RunState(self._cache_keys, saver_outputs, pending)
        if self._current_run:
            # A running node that is still required finishes, and the new run finds its result in the cache.
            state.required_keys, self._current_run.superseded = self._current_run.required_keys, True
            state.progress_by_node = {
                node_id: progress
                for node_id, progress in self._current_run.progress_by_node.items()
                if self._current_run.cache_keys[node_id] == state.cache_keys.get(node_id)
            }
        state.required_keys.update(self._cache_keys.values())
        state.required_keys.intersection_update(self._cache_keys.values())
        self._current_run, self._edited_during_run = state, False
        runner = FlowRunner(
            flow,
            write_policy,
            self._cache,
            reusable,
            partial(self._begin_node_progress_reporting, state),
            self._fetch_id,
            in_order=False,
            only_saver_id=only_saver_id,
        )
        # Start after the GUI has handled and painted the edit, which is much slower while a worker holds the GIL.
        QTimer.singleShot(0, self, partial(self._submit_run, state, runner))
        self.changed.emit()

    def _submit_run(self, state: _RunState, runner: FlowRunner) -> None:
        if state is self._current_run:
            self._worker.submit(partial(self._execute_run, state, runner), lambda _: self._on_run_finished(state))

    def stop(self) -> None:
        if self._current_run:
            self._current_run.required_keys.clear()
            self._current_run = None
            self.changed.emit()

    # `_execute_run`, `_begin_node_progress_reporting` and its progress callback run on worker threads.

    def _execute_run(self, state: _RunState, runner: FlowRunner) -> None:
        for node_id, cache_key, result in runner:
            self._worker.invoke_on_gui_thread(partial(self._on_node_finished, state, node_id, cache_key, result))

    def _begin_node_progress_reporting(self, state: _RunState, node_id: str) -> ProgressCallback:
        """Return the node's progress callback. Raise Cancelled if the run is superseded or the node is not needed."""
        # Painting is much slower while a worker holds the GIL, so wait for the GUI thread between nodes.
        gui_idle = threading.Event()
        self._worker.invoke_on_gui_thread(gui_idle.set)
        gui_idle.wait(_GUI_WAIT_TIMEOUT_SECONDS if state.required_keys else 0)
        if state.superseded:
            raise Cancelled
        next_report_time = 0.0

        def report_progress(fraction: float | None = None, text: str = "") -> None:
            nonlocal next_report_time
            if state.cache_keys[node_id] not in state.required_keys:
                raise Cancelled
            if (text or not next_report_time) and time.monotonic() > next_report_time:
                next_report_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
                self._worker.invoke_on_gui_thread(partial(self._on_progress, state, node_id, fraction, text))

        report_progress()
        return report_progress

    def _on_progress(self, state: _RunState, node_id: str, fraction: float | None, text: str) -> None:
        current = self._current_run
        if current and current.cache_keys.get(node_id) == state.cache_keys[node_id] and node_id in self._cache_keys:
            current.progress_by_node[node_id] = fraction, text
            self.progress_changed.emit(self._find_shown_node_id(node_id))

    def _on_node_finished(self, state: _RunState, node_id: str, cache_key: str, result: Result) -> None:
        if state is not self._current_run or node_id not in self._cache_keys:
            return
        if was_running := state.progress_by_node.pop(node_id, None):
            self.node_finished.emit((node_id, result))
        status_changed = (
            node_id in state.pending_node_ids or was_running or self._results.get(node_id) != (cache_key, result)
        )
        state.pending_node_ids.discard(node_id)
        self._results[node_id] = cache_key, result
        if status_changed:
            self._schedule_status_signal()

    def _schedule_status_signal(self) -> None:
        if not self._notify_timer.isActive():
            self._notify_timer.start()

    def _on_run_finished(self, state: _RunState) -> None:
        if state is self._current_run:
            self._current_run = None
            if self._edited_during_run and self.live:
                self.run_flow()
            self.changed.emit()
