"""Edits of sub-flows: collapsing, expanding, and editing a body in place."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean

from flowtool.data import Table
from flowtool.engine.container import (
    BOUNDARY_PORT,
    BoundaryNode,
    ContainerNode,
    SubflowInput,
    SubflowOutput,
    find_boundary_node_ids,
    iter_containers,
    make_unique_port_name,
)
from flowtool.engine.flow import Flow
from flowtool.engine.graph import FlowGraph, Link, PlacedNode
from flowtool.engine.graph_edits import extract_subflow, paste_subflow
from flowtool.engine.layout import NODE_SPACING
from flowtool.engine.registry import get_node_type
from flowtool.engine.variables import iter_references
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr


def collapse_nodes(
    flow: Flow, node_ids: Collection[str], note_indices: Collection[int] = (), node_type: str = "subflow"
) -> tuple[Flow, str]:
    """Replace `node_ids` with one node of `node_type` that contains them. Return the flow and that node's id."""
    inner_ids = [
        node_id for node_id in flow.nodes if node_id in node_ids and not isinstance(flow[node_id], BoundaryNode)
    ]
    if not inner_ids:
        raise FlowtoolError(tr("Select the nodes to collapse."))
    body = replace(extract_subflow(flow, inner_ids, note_indices), path=None)
    positions = [position for _, position in body.nodes.values()]
    left, right = (edge(x for x, _ in positions) for edge in (min, max))
    incoming = [link for link in flow.links if link.target in inner_ids and link.source not in inner_ids]
    outgoing = [link for link in flow.links if link.source in inner_ids and link.target not in inner_ids]
    # The result of a chain is an output even before anything uses it.
    linked_ids = {link.source for link in flow.links if _has_table_result(flow, link.target)}
    chain_ends = [
        (node_id, "data")
        for node_id in inner_ids
        if node_id not in linked_ids and _has_table_result(flow, node_id) and not outgoing
    ]
    inputs: dict[tuple[str, str], tuple[str, str]] = {}
    outputs: dict[tuple[str, str], tuple[str, str]] = {}
    for link in incoming:
        if (link.source, link.output) not in inputs:
            position = left - NODE_SPACING[0], flow.nodes[link.target].position[1]
            body, inputs[link.source, link.output] = _add_boundary_node(body, SubflowInput, link.input, position)
    for source, output in dict.fromkeys([*((link.source, link.output) for link in outgoing), *chain_ends]):
        position = right + NODE_SPACING[0], flow.nodes[source].position[1]
        body, outputs[source, output] = _add_boundary_node(body, SubflowOutput, output, position)
    # Links keep their order, which matters to an input that takes many.
    inner_links = [
        Link(inputs[link.source, link.output][0], BOUNDARY_PORT, link.target, link.input) if link in incoming else link
        for link in flow.links
        if link.target in inner_ids
    ]
    inner_links += [Link(*source, node_id, BOUNDARY_PORT) for source, (node_id, _) in outputs.items()]
    container = get_node_type(node_type).create({"flow": replace(body, links=tuple(inner_links))})
    assert isinstance(container, ContainerNode)
    if error := container.describe_error():
        raise FlowtoolError(error)
    container_id = flow.make_unique_id(node_type)
    links = [Link(*source, container_id, port) for source, (_, port) in inputs.items()]
    links += [
        Link(container_id, outputs[link.source, link.output][1], link.target, link.input) if link in outgoing else link
        for link in flow.links
        if link.target not in inner_ids
    ]
    notes = tuple(note for index, note in enumerate(flow.notes) if index not in note_indices)
    position = left, round(fmean(y for x, y in positions if x == left))
    result = replace(
        flow.without(inner_ids).with_node(container_id, container, position), links=tuple(links), notes=notes
    )
    if any(link.output not in container.outputs for link in result.links if link.source == container_id):
        raise FlowtoolError(tr("Only tables can leave a For Each. Select the nodes that use its other results too."))
    try:
        _ = result.topological_order
    except FlowtoolError:
        raise FlowtoolError(
            tr("A wire leaves the selection and returns to it. Select the nodes between too.")
        ) from None
    return result, container_id


def _has_table_result(flow: FlowGraph, node_id: str) -> bool:
    """Return whether the output `data` is a table of results. A visualizer's holds only its selection."""
    node = flow[node_id]
    return (
        "data" in node.outputs
        and node.outputs["data"].value_type is Table
        and node.info.category != mark_translatable("Visualizers")
    )


def _add_boundary_node(
    body: Flow, node_class: type[BoundaryNode], name: str, position: tuple[float, float]
) -> tuple[Flow, tuple[str, str]]:
    """Return the body with a new Input or Output node, and that node's id and port name."""
    try:
        node = node_class.create({"name": make_unique_port_name(name, find_boundary_node_ids(body, node_class))})
    except FlowtoolError:  # a placeholder's port can have any name
        return _add_boundary_node(body, node_class, BOUNDARY_PORT, position)
    x, y = position
    while any(other_x == x and abs(other_y - y) < NODE_SPACING[1] for _, (other_x, other_y) in body.nodes.values()):
        y += NODE_SPACING[1]
    node_id = body.make_unique_id(node_class.info.type.removeprefix("subflow-"))
    return body.with_node(node_id, node, (x, y)), (node_id, node.name)


def expand_subflow(flow: Flow, node_id: str) -> tuple[Flow, list[str]]:
    """Replace a sub-flow with its nodes, moving later nodes right to make space. Return the flow and the new ids."""
    container = flow[node_id]
    assert isinstance(container, ContainerNode)
    if error := container.describe_error():
        raise FlowtoolError(error)
    body = _freeze_overridden_variables(container.bind_body(flow.variables), container.variables.keys())
    input_ids, output_ids = (find_boundary_node_ids(body, kind) for kind in (SubflowInput, SubflowOutput))
    fragment = body.without({*input_ids.values(), *output_ids.values()})
    fragment = extract_subflow(fragment, fragment.nodes, range(len(fragment.notes)))
    x, y = flow.nodes[node_id].position
    positions = [position for _, position in fragment.nodes.values()] or [(x, y)]
    left, right = (edge(x for x, _ in positions) for edge in (min, max))
    offset = x - left, y - round(fmean(y for x, y in positions if x == left))
    later_positions = [flow.nodes[other].position for other in flow.nodes if flow.nodes[other].position[0] > x]
    shift = max(0, x + right - left + NODE_SPACING[0] - min((x for x, _ in later_positions), default=0))
    result = flow.without([node_id]).with_positions(
        {other: (other_x + shift, other_y) for other, (_, (other_x, other_y)) in flow.nodes.items() if other_x > x}
    )
    result, new_ids = paste_subflow(result, fragment, offset)
    outer_sources = {input_ids.get(link.input): link[:2] for link in flow.get_incoming_links(node_id)}

    def find_source(link: Link) -> Sequence[str] | None:
        return (new_ids[link.source], link.output) if link.source in new_ids else outer_sources.get(link.source)

    links = [(find_source(link), new_ids[link.target], link.input) for link in body.links if link.target in new_ids]
    for link in flow.links:
        if link.source == node_id:
            inner_links = body.get_incoming_links(output_ids.get(link.output, ""))
            links += [(find_source(inner_link), link.target, link.input) for inner_link in inner_links]
        elif link.target != node_id:
            links.append((link[:2], link.target, link.input))
    result = replace(
        result, links=tuple(dict.fromkeys(Link(s[0], s[1], target, port) for s, target, port in links if s))
    )
    for new_id in new_ids.values():  # an Input node can have hidden a mismatch of types
        result = result.without_invalid_links(new_id)
    return result, list(new_ids.values())


def _freeze_overridden_variables[F: FlowGraph](body: F, names: Collection[str]) -> F:
    """Turn the templates that use one of `names` into their values, which the enclosing flow does not have."""
    templates = {
        node_id: {name: value for name, value in entries.items() if set(names).isdisjoint(iter_references(value))}
        for node_id, entries in body.templates.items()
    }
    nodes = dict(body.nodes)
    for node_id, node in iter_containers(body):
        overrides = {name: body.variables[name] for name in names}
        nodes[node_id] = nodes[node_id]._replace(node=node.with_outer_variables(overrides))
    return replace(body, nodes=nodes, templates={node_id: entries for node_id, entries in templates.items() if entries})


def create_pass_through_body() -> Flow:
    """Return the body of a new sub-flow: an Input linked to an Output."""
    nodes = {
        "input": PlacedNode(SubflowInput.create({})),
        "output": PlacedNode(SubflowOutput.create({}), (2 * NODE_SPACING[0], 0)),
    }
    return Flow(nodes=nodes, links=(Link("input", BOUNDARY_PORT, "output", BOUNDARY_PORT),))


def get_nested_flow(flow: Flow, path: Sequence[str]) -> Flow | None:
    """Return the body at `path`, a list of container ids, with its variables substituted. None if there is none."""
    for node_id in path:
        node = flow.nodes[node_id].node if node_id in flow.nodes else None
        if not (isinstance(node, ContainerNode) and isinstance(body := node.get_body(), Flow)):
            return None
        # With an invalid value, the body keeps its own, so that the parameter can be corrected.
        with suppress(FlowtoolError):
            body = body.with_variables(node.get_scope(flow.variables))
        flow = body
    return flow


def replace_nested_flow(flow: Flow, path: Sequence[str], new_body: Flow) -> Flow:
    """Return `flow` with `new_body` at `path`. An edited linked flow is stored in its node, not in its file."""
    if not path:
        return new_body
    node, old_body = flow[path[0]], get_nested_flow(flow, path[:1])
    assert isinstance(node, ContainerNode) and old_body
    body = replace_nested_flow(old_body, path[1:], new_body)
    # The values in use become defaults, so that the body is valid by itself, as a file or on the clipboard.
    variables = {name: value for name, value in body.variables.items() if name in body.referenced_variable_names}
    new_node = node.with_params({"flow": replace(body, variables=variables, path=None)})
    assert isinstance(new_node, ContainerNode)
    if error := new_node.describe_error():
        raise FlowtoolError(error)
    input_names, output_names = (_map_port_names(old_body, body, kind) for kind in (SubflowInput, SubflowOutput))
    links = (
        link._replace(
            output=output_names.get(link.output, link.output) if link.source == path[0] else link.output,
            input=input_names.get(link.input, link.input) if link.target == path[0] else link.input,
        )
        for link in flow.links
    )
    flow = replace(flow, links=tuple(links), nodes={**flow.nodes, path[0]: flow.nodes[path[0]]._replace(node=new_node)})
    return flow.without_invalid_links(path[0])


def _map_port_names(old_body: FlowGraph, new_body: FlowGraph, node_class: type[BoundaryNode]) -> dict[str, str]:
    """Return the new name of each old port, which is empty if its node was deleted."""
    new_names = {node_id: name for name, node_id in find_boundary_node_ids(new_body, node_class).items()}
    return {name: new_names.get(node_id, "") for name, node_id in find_boundary_node_ids(old_body, node_class).items()}
