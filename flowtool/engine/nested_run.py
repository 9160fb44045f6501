"""Runs the body of a node within the run of its flow, with the same cache and write policy."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from flowtool.engine.container import BOUNDARY_PORT, SubflowInput, find_boundary_node_ids
from flowtool.engine.context import Context
from flowtool.engine.flatten import FlatFlow
from flowtool.engine.output_types import get_output_presentation
from flowtool.engine.result import Result
from flowtool.engine.runner import FlowContext, FlowRunner
from flowtool.engine.write_policy import WritePolicy
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback


class Iteration(NamedTuple):
    """One run of a body."""

    flow: FlatFlow
    results: dict[str, Result]
    """By node id. It is filled only for a runner with a cache, whose caller shows intermediate results."""


class BodyResult(NamedTuple):
    outputs: dict[str, Any]
    """By port name."""
    scored_outputs: dict[str, Any]
    """Every output that has scores, by `node_id.port`."""


def run_body(
    ctx: Context,
    flow: FlatFlow,
    inputs: Mapping[str, Any],
    *,
    label: str = "",
    subset_key: object = None,
    progress_callback: ProgressCallback | None = None,
) -> BodyResult:
    """Run `flow` on `inputs`, and raise its first failure.

    `label` names the iteration in `ctx.iterations`. `subset_key` identifies the rows that were taken from the inputs.
    """
    report_progress = progress_callback or ctx.tick
    if isinstance(ctx, FlowContext):
        parent, input_keys = ctx.runner, ctx.input_keys
        parent = parent if parent.can_write(ctx.node_id) else replace(parent, write_policy=None)
        results = ctx.iterations[label].results if label in ctx.iterations and parent.cache else None
    else:
        # A linked flow may be a stranger's, so its savers replace files only in its own directory.
        parent, results = FlowRunner(FlatFlow(), WritePolicy(flow.directory)), None
        input_keys = dict.fromkeys(inputs, uuid.uuid4().hex)
    runner = replace(
        parent,
        flow=flow,
        known_results={},
        on_node_start=lambda node_id: report_progress,
        in_order=True,
        inputs={
            node_id: (repr((input_keys[port], subset_key)), Result({BOUNDARY_PORT: inputs[port]}))
            for port, node_id in find_boundary_node_ids(flow, SubflowInput).items()
        },
        enclosing_flows=(*parent.enclosing_flows, parent.flow),
        repeat_count=parent.repeat_count * max(1, len(ctx.iterations)),
    )
    endpoints = {port: flow.aliases.get(node_id, {}).get(BOUNDARY_PORT) for port, node_id in flow.output_ids.items()}
    body_result, failure = BodyResult({}, {}), None
    for node_id, _, result in runner:
        title = ": ".join(filter(None, [label, flow.get_title(node_id)]))
        if results is not None:
            results[node_id] = result
        if result.error and not result.skipped and not failure:
            failure = FlowtoolError(tr("{title}: {problem}", title=title, problem=result.error))
            failure.add_note(result.traceback)
        ctx.warnings += [f"{title}: {warning}" for warning in result.warnings]
        ctx.notes += result.notes if flow[node_id].has_side_effects() else ()
        for name, output in result.outputs.items():
            body_result.outputs.update({port: output for port in endpoints if endpoints[port] == (node_id, name)})
            if get_output_presentation(type(output)).get_scores and node_id not in runner.inputs:
                body_result.scored_outputs[f"{node_id}.{name}"] = output
    if failure:
        raise failure
    return body_result
