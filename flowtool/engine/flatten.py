"""Expansion of sub-flows before a run, so that caching, savers and errors treat their nodes like any others."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

from flowtool.engine.container import BOUNDARY_PORT, ContainerNode, SubflowInput, SubflowOutput, find_boundary_node_ids
from flowtool.engine.graph import FlowGraph, Link, PlacedNode, Placeholder
from flowtool.engine.layout import compute_layout
from flowtool.engine.linked_flows import MAX_EXPANDED_NODES, describe_size_limit
from flowtool.engine.result import Result
from flowtool.engine.variables import RUN_DATE, iter_references
from flowtool.errors import FlowtoolError

ID_SEPARATOR = "/"
Endpoint = tuple[str, str]
"""A node id and an output port."""


@dataclass(frozen=True)
class FlatFlow(FlowGraph):
    """A flow whose sub-flows are replaced by their nodes, which have ids such as `prepare/normalize`."""

    aliases: Mapping[str, Mapping[str, Endpoint]] = field(default_factory=dict)
    """For each sub-flow, Input and Output node that was removed, the source of each port."""
    output_ids: Mapping[str, str] = field(default_factory=dict)
    """The ids of the outermost Output nodes, by port name."""

    @cached_property
    def display_flow(self) -> FlowGraph:
        """The flow with positions at which the nodes of sub-flows do not overlap."""
        return self.with_positions(compute_layout(self)) if self.aliases else self

    def resolve_alias(self, node_id: str, results: Mapping[str, Result]) -> Result | None:
        """Return the result of a removed node, or None unless each of its sources has succeeded."""
        outputs = {}
        for port, (source, output) in self.aliases[node_id].items():
            if source not in results or results[source].error:
                return None
            outputs[port] = results[source].outputs[output]
        return Result(outputs)


def flatten_flow(flow: FlowGraph) -> FlatFlow:
    """Expand the sub-flows of `flow`. One that cannot be expanded stays, and reports why when it runs."""
    if isinstance(flow, FlatFlow):
        return flow
    if RUN_DATE in iter_references(flow.templates):  # the date may have changed since the flow was opened
        with suppress(FlowtoolError):
            flow = flow.with_variables({})
    values = {entry.name: getattr(flow, entry.name) for entry in fields(FlowGraph)}
    if not any(isinstance(node, ContainerNode | SubflowOutput) for node, _ in flow.nodes.values()):
        return FlatFlow(**values)
    builder = _FlatFlowBuilder(flow)
    builder.add_flow(flow, "", "", {})
    # The order of the links matters only among those to one input, which are added together.
    flat_flow = FlatFlow(**values, aliases=builder.aliases, output_ids=find_boundary_node_ids(flow, SubflowOutput))
    return replace(
        flat_flow,
        nodes=builder.nodes,
        links=tuple(builder.links),
        titles=builder.titles,
        bypassed=frozenset(builder.bypassed),
        templates={},
    )


def _bind_expandable_body(flow: FlowGraph, node_id: str) -> FlowGraph | None:
    """Return the body of a sub-flow with its variables substituted, or None if the node is not to be expanded."""
    node = flow[node_id]
    if not (isinstance(node, ContainerNode) and node.is_expandable) or node_id in flow.bypassed:
        return None
    if node.describe_error() or flow.describe_missing_input(node_id):
        return None
    try:
        return node.bind_body(flow.variables)
    except FlowtoolError:
        return None


class _FlatFlowBuilder:
    def __init__(self, root: FlowGraph) -> None:
        self.nodes: dict[str, PlacedNode] = {}
        self.links: list[Link] = []
        self.titles: dict[str, str] = {}
        self.bypassed: set[str] = set()
        self.aliases: dict[str, dict[str, Endpoint]] = {}
        self._remaining_node_count = MAX_EXPANDED_NODES - len(root.nodes)

    def _resolve(self, node_id: str, port: str) -> Endpoint:
        return self.aliases[node_id][port] if node_id in self.aliases else (node_id, port)

    def add_flow(self, flow: FlowGraph, prefix: str, title_prefix: str, input_sources: Mapping[str, Endpoint]) -> None:
        """Add the nodes of `flow`. `input_sources` has the source of each of its Input nodes, by id."""
        id_prefixes = {node_id.partition(ID_SEPARATOR)[0] for node_id in flow.nodes if ID_SEPARATOR in node_id}
        for node_id in flow.topological_order:
            node, flat_id, title = flow[node_id], prefix + node_id, title_prefix + flow.get_title(node_id)
            sources = [
                (link.input, self._resolve(prefix + link.source, link.output))
                for link in flow.get_incoming_links(node_id)
            ]
            if isinstance(node, ContainerNode) and not prefix:
                self._remaining_node_count -= node.get_expanded_node_count()
                if self._remaining_node_count < 0:
                    node = Placeholder(node.info, {}, node.inputs, node.outputs, describe_size_limit())
            # The ids in a body must not collide with a sibling's.
            is_expandable = not isinstance(node, Placeholder) and node_id.partition(ID_SEPARATOR)[0] not in id_prefixes
            if node_id in input_sources:
                self.aliases[flat_id] = {BOUNDARY_PORT: input_sources[node_id]}
            elif isinstance(node, SubflowOutput) and sources:
                self.aliases[flat_id] = dict(sources)
            elif is_expandable and (body := _bind_expandable_body(flow, node_id)):
                self._add_body(body, flat_id, title, dict(sources))
            else:
                if isinstance(node, ContainerNode):
                    node = node.with_outer_variables(flow.variables)
                elif isinstance(node, SubflowOutput):  # the nodes after the sub-flow must wait for it
                    reason = node.describe_missing_input(())
                    node = Placeholder.from_port_names(node.info.type, {}, (), [BOUNDARY_PORT], reason)
                self.nodes[flat_id] = PlacedNode(node, flow.nodes[node_id].position)
                self.links += [Link(*source, flat_id, port) for port, source in sources]
                if prefix or node_id in flow.titles:
                    self.titles[flat_id] = title
                if node_id in flow.bypassed:
                    self.bypassed.add(flat_id)

    def _add_body(self, body: FlowGraph, flat_id: str, title: str, sources: Mapping[str, Endpoint]) -> None:
        prefix = flat_id + ID_SEPARATOR
        input_ids, output_ids = (find_boundary_node_ids(body, kind) for kind in (SubflowInput, SubflowOutput))
        self.add_flow(body, prefix, f"{title} › ", {node_id: sources[port] for port, node_id in input_ids.items()})
        self.aliases[flat_id] = {
            port: self._resolve(prefix + node_id, BOUNDARY_PORT) for port, node_id in output_ids.items()
        }
