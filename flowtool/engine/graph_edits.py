"""Compound edits of a flow: automatic linking, insertion into a link, copy and paste."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from flowtool.data import Table
from flowtool.engine.base import Node
from flowtool.engine.flow import Flow
from flowtool.engine.graph import FlowGraph, Link, Placeholder, Position
from flowtool.engine.layout import NODE_SPACING
from flowtool.engine.ports import Port
from flowtool.language import mark_translatable


def _list_upstream_nodes(flow: Flow, node_id: str) -> list[str]:
    """Return `node_id` and all its upstream nodes, in breadth-first order."""
    queue, seen = [node_id], {node_id}
    for current in queue:
        unvisited = [link.source for link in flow.get_incoming_links(current) if link.source not in seen]
        queue += unvisited
        seen.update(unvisited)
    return queue


def _get_linkable_outputs(node: Node | Placeholder | type[Node]) -> Mapping[str, Port]:
    """Return the outputs for automatic linking. A visualizer's table holds only its selection, so it is excluded."""
    outputs_selection = node.info.category == mark_translatable("Visualizers") and "model" not in node.outputs
    return {name: port for name, port in node.outputs.items() if not (outputs_selection and port.value_type is Table)}


def _iter_candidate_links(flow: Flow, source: str, target: str) -> Iterator[tuple[Link, Port]]:
    """Yield each possible link from `source` to an unlinked input of `target`, with that input."""
    linked_inputs = {link.input for link in flow.get_incoming_links(target)}
    for output_port in _get_linkable_outputs(flow[source]).values():
        for input_port in flow[target].inputs.values():
            if output_port.can_link_to(input_port) and input_port.name not in linked_inputs:
                yield Link(source, output_port.name, target, input_port.name), input_port


def link_to_upstream_node(flow: Flow, node_id: str, after: str) -> Flow:
    """Link a new node to `after`, or else to the nearest upstream node with a compatible output."""
    node, sources = flow[node_id], _list_upstream_nodes(flow, after)
    flow = _inherit_class_column(flow, node_id, sources)
    if node.info.category == flow[after].info.category == mark_translatable("Learners"):
        return _link_as_alternative(flow, node_id, after)

    def rank_candidate(candidate: tuple[Link, Port]) -> tuple[bool, bool]:
        # Prefer a model or chart to a table, except for a saver's optional inputs, which are meant for rows.
        input_port = candidate[1]
        return input_port.required, (input_port.value_type is Table) == (node.is_saver() and not input_port.required)

    for source in sources:
        if candidates := [*_iter_candidate_links(flow, source, node_id)]:
            return link_required_inputs(flow.with_link(max(candidates, key=rank_candidate)[0]), node_id, sources)
    return flow


def _inherit_class_column(flow: Flow, node_id: str, sources: Collection[str]) -> Flow:
    """Give a new node the class column that the nearest of `sources` names, so that the user chooses it once."""
    node = flow[node_id]
    names = (name for source in sources if (name := getattr(flow[source], "class_column", None)))
    # A node that takes a model has that model's class column by default.
    if getattr(node, "class_column", "") is None and "model" not in node.inputs and (name := next(names, None)):
        return flow.with_params(node_id, {"class_column": name})
    return flow


def _link_as_alternative(flow: Flow, node_id: str, sibling: str) -> Flow:
    """Give a new learner the input of the learner `sibling`, and add it to the same comparisons."""
    node = flow[node_id]
    for link in flow.links:
        if link.target == sibling and link.input in node.inputs:
            flow = flow.with_link(link._replace(target=node_id))
        elif link.source == sibling and link.output == "model" and flow[link.target].inputs[link.input].many:
            flow = flow.with_link(link._replace(source=node_id))
    return flow


def _link_all_alternatives(flow: Flow, node_id: str, port: Port) -> Flow:
    """Link to `port` every output of its exact type that shares an upstream node with the one already linked."""
    links = [link for link in flow.get_incoming_links(node_id) if link.input == port.name]
    ancestors = {ancestor for link in links for ancestor in _list_upstream_nodes(flow, link.source)}
    for source in flow.nodes:
        if source != node_id and not ancestors.isdisjoint(_list_upstream_nodes(flow, source)):
            for output in flow[source].outputs.values():
                link = Link(source, output.name, node_id, port.name)
                if output.value_type is port.value_type and link not in links:
                    flow = flow.with_link(link)
    # The order of the links is that of the results, which should be the order in which the nodes were added.
    node_ids, new_links = list(flow.nodes), [k for k in flow.get_incoming_links(node_id) if k.input == port.name]
    other_links = (link for link in flow.links if link not in new_links)
    return replace(flow, links=(*other_links, *sorted(new_links, key=lambda link: node_ids.index(link.source))))


def link_required_inputs(flow: Flow, node_id: str, sources: Collection[str] = ()) -> Flow:
    """Link the required inputs of a new node wherever the source is unambiguous."""
    node = flow[node_id]
    output_types = {port.value_type for port in node.outputs.values()}
    for port in node.inputs.values():
        is_table = port.value_type is Table
        # A node that takes and returns a table, such as Join or Apply Model, expects a different table.
        if port.value_type not in output_types and (port.required or (is_table and node.is_saver())):
            others = () if is_table else [other for other in reversed(flow.topological_order) if other != node_id]
            candidates = (
                candidate
                for source in [*sources, *others]
                for candidate in _iter_candidate_links(flow, source, node_id)
            )
            if link := next((link for link, input_port in candidates if input_port == port), None):
                flow = flow.with_link(link)
            if port.many and not is_table:
                flow = _link_all_alternatives(flow, node_id, port)
    return flow


def find_link_to_required_input(flow: Flow, source: str, target: str) -> Link | None:
    """Return a link from `source` to a required, unlinked input of `target`, or None."""
    return next((link for link, input_port in _iter_candidate_links(flow, source, target) if input_port.required), None)


def find_insertion_ports(flow: Flow, node: Node | Placeholder | type[Node], link: Link) -> tuple[str, str] | None:
    """Return the input and output through which `node` could be inserted into `link`, or None."""
    output_port, input_port = flow[link.source].outputs[link.output], flow[link.target].inputs[link.input]
    input_name = next((name for name, port in node.inputs.items() if output_port.can_link_to(port)), None)
    output_name = next(
        (name for name, port in _get_linkable_outputs(node).items() if port.can_link_to(input_port)), None
    )
    return (input_name, output_name) if input_name and output_name else None


def insert_into_link(flow: Flow, node_id: str, link: Link) -> Flow:
    """Insert an unlinked node into `link`, and move the downstream nodes right to make space."""
    ports = find_insertion_ports(flow, flow[node_id], link)
    assert ports
    links = link._replace(target=node_id, input=ports[0]), link._replace(source=node_id, output=ports[1])
    # The new links keep the old link's index, which matters to an input that takes many.
    flow = replace(flow, links=tuple(new for old in flow.links for new in (links if old == link else (old,))))
    (left, _), (x, y), (right, _) = (flow.nodes[name].position for name in (link.source, node_id, link.target))
    if right <= left:
        return flow
    x = max(x, left + NODE_SPACING[0])
    shift = max(0, x + NODE_SPACING[0] - right)
    downstream = {name: flow.nodes[name].position for name in flow.find_reachable(link.target, upstream=False)}
    return flow.with_positions(
        {name: (node_x + shift, node_y) for name, (node_x, node_y) in downstream.items()} | {node_id: (x, y)}
    )


def extract_subflow[F: FlowGraph](flow: F, node_ids: Collection[str], note_indices: Collection[int] = ()) -> F:
    """Return a flow of `node_ids`, the links among them, and the notes at `note_indices`."""
    fragment = flow.without(flow.nodes.keys() - {*node_ids})
    variables = {name: value for name, value in flow.variables.items() if name in fragment.referenced_variable_names}
    notes = tuple(flow.notes[index] for index in sorted(note_indices))
    return replace(fragment, name="", notes=notes, variables=variables)


def paste_subflow(flow: Flow, fragment: FlowGraph, offset: Position) -> tuple[Flow, dict[str, str]]:
    """Return the flow with a copy of `fragment`, and the mapping from old to new node ids.

    The flow gains the variables of `fragment` that it does not define.
    """

    def shift_position(position: Position) -> Position:
        return round(position[0] + offset[0]), round(position[1] + offset[1])

    nodes, ids = dict(flow.nodes), {}
    result = replace(flow, nodes=nodes)
    for old_id, placed_node in fragment.nodes.items():
        stem, _, number = old_id.rpartition("-")
        ids[old_id] = result.make_unique_id(stem if old_id in nodes and stem and number.isdecimal() else old_id)
        nodes[ids[old_id]] = placed_node._replace(position=shift_position(placed_node.position))
    links = (link._replace(source=ids[link.source], target=ids[link.target]) for link in fragment.links)
    result = replace(
        result,
        links=(*flow.links, *links),
        titles={**flow.titles, **{ids[old_id]: title for old_id, title in fragment.titles.items()}},
        templates={**flow.templates, **{ids[old_id]: value for old_id, value in fragment.templates.items()}},
        notes=(*flow.notes, *(note._replace(position=shift_position(note.position)) for note in fragment.notes)),
        bypassed=flow.bypassed | {ids[old_id] for old_id in fragment.bypassed},
        migrated_node_ids=flow.migrated_node_ids | {ids[old_id] for old_id in fragment.migrated_node_ids},
    )
    return result.with_replaced_variables({**fragment.variables, **flow.variables}), ids
