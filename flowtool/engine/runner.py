"""Runs the changed nodes of a flow, with branches in parallel. A failure affects only its downstream nodes."""

import hashlib
import math
import threading
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from flowtool.engine.base import Node
from flowtool.engine.cache import ResultCache
from flowtool.engine.context import Cancelled, Context
from flowtool.engine.flatten import flatten_flow
from flowtool.engine.graph import FlowGraph
from flowtool.engine.output_types import get_output_presentation
from flowtool.engine.result import Result
from flowtool.engine.scheduler import Scheduler, Task
from flowtool.engine.write_policy import WritePolicy, check_repeated_write, describe_repeated_replacement
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.store.settings import get_memory_budget, get_scheduler_address
from flowtool.utils.files import get_file_change_token
from flowtool.utils.parallel import ProgressCallback, get_thread_count, ignore_progress

_CONCURRENT_MEMORY_FRACTION = 1 / 16
"""The part of the memory budget that the inputs of concurrent nodes, and results that await their turn, may fill."""
_FILE_EXPANSION_FACTOR = 8


@dataclass(kw_only=True)
class FlowContext(Context):
    """The context of a node that runs in a flow. Only a saver may read `flow`, since other results are cached."""

    flow: FlowGraph
    node_id: str
    runner: Any
    """The `FlowRunner`, whose cache and write policy a node with a body passes on."""
    input_keys: Mapping[str, str]
    """A cache key for the value at each input."""


def _compute_cache_key(
    flow: FlowGraph, node_id: str, keys: Mapping[str, str], fetch_id: str, params: object = None
) -> str:
    node = flow[node_id]
    if params is None:
        params = node.get_cache_identity() if isinstance(node, Node) else node
    sources = [(link.input, keys[link.source], link.output) for link in flow.get_incoming_links(node_id)]
    if node_id in flow.bypassed:
        params = "bypassed"
    dependencies: list[object] = [node.info.type, params, sources]
    if isinstance(node, Node):
        dependencies += [
            *((path, get_file_change_token(path)) for path in node.expand_input_paths()),
            node.is_date_dependent() and date.today(),
            node.reads_database() and fetch_id,
        ]
    return hashlib.blake2b(repr(dependencies).encode(), digest_size=16).hexdigest()


def compute_cache_keys(flow: FlowGraph, fetch_id: str = "", input_keys: Mapping[str, str] = {}) -> dict[str, str]:
    """Return a key for each node of the flattened flow that changes whenever its result could. No table is hashed.

    A change in a database cannot be seen, so its rows count as current until `fetch_id` changes. `input_keys` are
    those of the Input nodes of a body.
    """
    flow, keys = flatten_flow(flow), dict[str, str]()
    for node_id in flow.topological_order:
        keys[node_id] = input_keys.get(node_id) or _compute_cache_key(flow, node_id, keys, fetch_id)
    return keys


def _estimate_memory_cost(node: Node, inputs: Sequence[Any], buffered_bytes: int) -> float:
    """Return the node's `Task.cost`. A node with a large input runs alone, so that peak memory is unchanged."""
    if node.reads_database() or any(getattr(value, "is_out_of_core", False) for value in inputs):
        return math.inf
    file_bytes = sum(sum(get_file_change_token(path)[:1]) for path in node.expand_input_paths())
    nbytes = buffered_bytes + _FILE_EXPANSION_FACTOR * file_bytes + sum(getattr(v, "nbytes", 0) for v in inputs)
    return nbytes / (_CONCURRENT_MEMORY_FRACTION * get_memory_budget())


@dataclass
class FlowRunner:
    """Yields the id, cache key and result of each node of the flattened flow.

    A result is released after its last consumer.
    """

    flow: FlowGraph
    write_policy: WritePolicy | None = None
    """None skips the savers."""
    cache: ResultCache | None = None
    known_results: Mapping[str, Result] = field(default_factory=dict)
    """Results by cache key that the caller still holds, even if the cache has evicted them."""
    on_node_start: Callable[[str], ProgressCallback] = lambda node_id: ignore_progress
    """Returns the progress callback of a node that starts, on that node's thread. Either may raise `Cancelled`."""
    fetch_id: str = ""
    in_order: bool = True
    """Whether results are yielded in topological order, rather than as they finish."""
    only_saver_id: str = ""
    """If set, the other savers are skipped."""

    # For the body of a node:
    inputs: Mapping[str, tuple[str, Result]] = field(default_factory=dict)
    """The cache key and the result of each Input node."""
    enclosing_flows: tuple[FlowGraph, ...] = ()
    repeat_count: int = 1
    """How often the enclosing nodes run this flow."""
    written_paths: list[Path] = field(default_factory=list)
    """The files that this run has written, which nested runs share."""
    replaced_tables: set[tuple[str, str]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.flow = self._flat_flow = flatten_flow(self.flow)

    def can_write(self, node_id: str) -> bool:
        return self.write_policy is not None and self.only_saver_id in ("", node_id)

    def __iter__(self) -> Iterator[tuple[str, str, Result]]:
        flow, input_keys = self.flow, {node_id: key for node_id, (key, _) in self.inputs.items()}
        keys = compute_cache_keys(flow, self.fetch_id, input_keys)
        if not self.enclosing_flows:
            self.written_paths.clear()
            self.replaced_tables.clear()
        sources = {
            node_id: [link.source for link in flow.get_incoming_links(node_id)] for node_id in flow.topological_order
        }
        consumer_counts = Counter(link.source for link in flow.links)
        live_results: dict[str, Result] = {}
        buffered_results: dict[str, Result | None] = {}
        unreported_ids = deque(sources)

        def create_task(node_id: str) -> Task[Result | None]:
            if flow[node_id].is_saver() and not self.can_write(node_id):
                return Task(lambda: None, is_immediate=True)
            buffered_bytes = sum(result.nbytes for result in buffered_results.values() if result)
            return self._create_task(node_id, keys, live_results, buffered_bytes, scheduler.aborted)

        scheduler = Scheduler(sources, create_task, 1 if get_scheduler_address() else get_thread_count())
        for node_id, result in scheduler:
            buffered_results[node_id] = result
            if result:
                live_results[node_id] = result
            consumer_counts.subtract(sources[node_id])
            for finished_id in node_id, *sources[node_id]:
                if not consumer_counts[finished_id]:
                    live_results.pop(finished_id, None)
            while buffered_results and (not self.in_order or unreported_ids[0] in buffered_results):
                reported_id = unreported_ids.popleft() if self.in_order else node_id
                if result := buffered_results.pop(reported_id):
                    yield reported_id, keys[reported_id], result

    def _create_task(
        self,
        node_id: str,
        keys: Mapping[str, str],
        live_results: Mapping[str, Result],
        buffered_bytes: int,
        aborted: threading.Event,
    ) -> Task[Result | None]:
        node, key, inputs = self.flow[node_id], keys[node_id], self._collect_inputs(node_id, live_results)
        if isinstance(inputs, Result):
            return Task(lambda: inputs, is_immediate=True)
        assert isinstance(node, Node)
        if self.can_write(node_id) and node.has_side_effects():
            return Task(partial(self._execute_node, node_id, node, inputs, keys, aborted))
        cached = self.known_results.get(key) or (self.cache.get(key) if self.cache else None)

        def get_result() -> Result:
            if cached and not cached.skipped:
                result = cached
            else:
                result = self._execute_node(node_id, node, inputs, keys, aborted)
                # The key describes the file at the start; a file changed since may have been read in two states.
                input_paths = node.get_paths(written=False)
                if input_paths and _compute_cache_key(self.flow, node_id, keys, self.fetch_id) != key:
                    return Result(error=tr("{file} changed during the run. Run again.", file=input_paths[0].name))
            if self.cache and not result.error:
                self.cache.put(key, result)
            return result

        if cached and not cached.skipped:
            return Task(get_result, is_immediate=True)
        values = [live_results[link.source].outputs[link.output] for link in self.flow.get_incoming_links(node_id)]
        return Task(get_result, _estimate_memory_cost(node, values, buffered_bytes), key)

    def _collect_inputs(self, node_id: str, live_results: Mapping[str, Result]) -> dict[str, Any] | Result:
        """Return the node's inputs by port, or its result if it is not to be executed."""
        node, links = self.flow[node_id], self.flow.get_incoming_links(node_id)
        if node_id in self.inputs:
            return self.inputs[node_id][1]
        if missing_input := self.flow.describe_missing_input(node_id):
            return Result(error=missing_input)
        bypass_link = self.flow.get_link_forwarded_on_bypass(node_id) if node_id in self.flow.bypassed else None
        for link in [bypass_link] if bypass_link else links:
            if link.source not in live_results or live_results[link.source].error:
                message = tr("Waiting for {title}, which has no result.", title=self.flow.get_title(link.source))
                return Result(error=message, skipped=True)
        if bypass_link:
            return Result(dict.fromkeys(node.outputs, live_results[bypass_link.source].outputs[bypass_link.output]))
        inputs: dict[str, Any] = {}
        for link in links:
            value, port = live_results[link.source].outputs[link.output], node.inputs[link.input]
            # A bypassed placeholder and the port of a sub-flow forward a value of any type.
            source_port = self.flow[link.source].outputs[link.output]
            is_unchecked = source_port.value_type is object or not source_port.can_link_to(port)
            if (is_unchecked or link.source in self.flow.bypassed) and not isinstance(value, port.value_type):
                return Result(error=self.flow.describe_type_mismatch(link, get_output_presentation(type(value)).name))
            inputs[link.input] = [*inputs.get(link.input, ()), value] if port.many else value
        return inputs

    def _execute_node(
        self, node_id: str, node: Node, inputs: dict[str, Any], keys: Mapping[str, str], aborted: threading.Event
    ) -> Result:
        progress_callback = self.on_node_start(node_id)

        def report_progress(fraction: float | None = None, text: str = "") -> None:
            if aborted.is_set():
                raise Cancelled
            progress_callback(fraction, text)

        ctx = FlowContext(
            report_progress,
            flow=self._flat_flow.display_flow if node.is_saver() else self.flow,
            node_id=node_id,
            runner=self,
            input_keys={k.input: f"{keys[k.source]}.{k.output}" for k in self.flow.get_incoming_links(node_id)},
        )
        try:
            if self.write_policy is not None and node.is_saver():
                self.write_policy.check(self.flow, node_id)
                check_repeated_write(node, self.enclosing_flows, self.written_paths)
                self.written_paths += node.get_paths(written=True)
                if table := node.get_replaced_table():
                    if table in self.replaced_tables:
                        raise FlowtoolError(describe_repeated_replacement(table[1]))
                    self.replaced_tables.add(table)
            if not (self.cache and any(parameter.postprocessing for parameter in node.parameters.values())):
                return node.execute(ctx, inputs)
            run_params = node.get_params_without_postprocessing()
            run_key = _compute_cache_key(self.flow, node_id, keys, self.fetch_id, run_params)
            intermediate = self.cache.get(run_key) or node.execute_run(ctx, inputs)
            self.cache.put(run_key, intermediate)
            return node.execute_postprocess(intermediate, inputs, ctx.tick)
        except FlowtoolError as error:
            return Result(
                error=str(error),
                fixes=error.fixes,
                available_values=ctx.available_values,
                iterations=ctx.iterations,
                traceback="".join(getattr(error, "__notes__", ())),
            )
        except MemoryError:
            return Result(error=tr("There is not enough memory. Use fewer rows or columns, or close other programs."))
        except Exception as error:  # an exception in one node must not stop the other branches
            return Result(
                error=tr("An unexpected error occurred: {error}", error=repr(error)), traceback=traceback.format_exc()
            )


def run_all_nodes(flow: FlowGraph, overwrite: bool) -> dict[str, Result]:
    write_policy = WritePolicy(
        flow.path and flow.path.parent, overwrite_anywhere=overwrite, hint=tr("Pass overwrite=True to allow it.")
    )
    flow = flatten_flow(flow)
    results = {node_id: result for node_id, _, result in FlowRunner(flow, write_policy)}
    failed = {node_id: result for node_id, result in results.items() if result.error and not result.skipped}
    if failed:
        error = FlowtoolError("\n".join(f"{node_id}: {result.error}" for node_id, result in failed.items()))
        for result in failed.values():
            if result.traceback:
                error.add_note(result.traceback)
        raise error
    for result in results.values():
        result.issue_warnings(stacklevel=3)
    return results | {node_id: alias for node_id in flow.aliases if (alias := flow.resolve_alias(node_id, results))}
