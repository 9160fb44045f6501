"""Nodes that contain a flow, their body, and the nodes that declare its ports."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import AfterValidator, PrivateAttr, WrapValidator

from flowtool.engine.base import Info, Node
from flowtool.engine.context import Context
from flowtool.engine.graph import FlowGraph, PlacedNode
from flowtool.engine.parameter_types import CoercedText
from flowtool.engine.ports import Port
from flowtool.engine.variables import CellValue, Variables
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr, tr_plural
from flowtool.parameters import File, FilePath, param
from flowtool.utils.files import get_file_change_token, is_same_file, make_absolute
from flowtool.utils.formatting import format_name_list
lazy from flowtool.engine.linked_flows import (
    MAX_DEPTH,
    MAX_EXPANDED_NODES,
    LinkedFlow,
    describe_depth_limit,
    describe_size_limit,
)

CATEGORY = mark_translatable("Sub-flows")
BOUNDARY_PORT = "data"
"""The only port of an Input or Output node."""


def _validate_port_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,59}", name):
        raise ValueError(tr("a port's name has up to 60 letters, digits, spaces and hyphens"))
    return name


class BoundaryNode(Node):
    name: Annotated[str, AfterValidator(_validate_port_name)] = param("data", "Port name")

    def run(self, ctx: Context, /, **inputs: Any) -> dict[str, Any]:
        """Never has anything to do: `flatten_flow` removes an Output node, and the runner supplies an Input node."""
        return {}

    def get_caption(self) -> str:
        return self.name


class SubflowInput(BoundaryNode):
    """Give a sub-flow an input port. Whatever is wired to that port comes out here."""

    info = Info("subflow-input", "Input", CATEGORY, "location-enter", ("sub-flow input", "port"))

    def get_output_ports(self) -> Mapping[str, Port]:
        return {BOUNDARY_PORT: Port(BOUNDARY_PORT)}

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        return tr("It has a value only while this flow runs as a sub-flow.")


class SubflowOutput(BoundaryNode):
    """Give a sub-flow an output port, which carries whatever is wired to this node."""

    info = Info("subflow-output", "Output", CATEGORY, "location-exit", ("sub-flow output", "port"))

    def get_input_ports(self) -> Mapping[str, Port]:
        return {BOUNDARY_PORT: Port(BOUNDARY_PORT, required=True)}

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        return "" if linked_inputs else tr("Wire a result to its input.")


def make_unique_port_name(name: str, used_names: Collection[str]) -> str:
    return next(other for other in chain([name], (f"{name}_{n}" for n in count(2))) if other not in used_names)


def find_boundary_node_ids(body: FlowGraph, node_class: type[BoundaryNode]) -> dict[str, str]:
    """Return the ids of the Input or Output nodes by port name. A repeated name gets a suffix."""
    node_ids: dict[str, str] = {}
    for node_id, (node, _) in body.nodes.items():
        if isinstance(node, node_class):
            node_ids[make_unique_port_name(node.name, node_ids)] = node_id
    return node_ids


# Validation would convert a CellValue to a plain string.
_VariableValue = Annotated[
    CoercedText, WrapValidator(lambda value, handler: value if isinstance(value, CellValue) else handler(value))
]


class _BodySummary(NamedTuple):
    depth: int
    node_count: int
    refusal: str
    """The cycle of links or the exceeded limit, at any depth."""
    change_tokens: Mapping[Path, tuple[int, ...]]


class ContainerNode(Node):
    """A node with a body, which is `flow` if that is set, and otherwise the flow file at `path`.

    This class has what the flow file and the runner need. `subflow.NestedRunNode` adds what needs them in turn.
    """

    path: FilePath = param(
        "",
        "Linked flow",
        "Empty keeps the nodes in this flow.",
        names=File("Flows", (".json", ".kf", ".kfml"), is_linked_flow=True),
    )
    variables: dict[str, _VariableValue] = param(
        {}, "Variables", "Values that apply only inside, such as k=4, region=TOWN.", advanced=True
    )
    flow: Any = None

    is_expandable: ClassVar[bool] = False
    """Whether running the node is the same as running its body in its place."""

    _unresolved_inputs: tuple[str, ...] = PrivateAttr(())
    _unresolved_outputs: tuple[str, ...] = PrivateAttr(())

    @cached_property
    def _source(self) -> LinkedFlow:
        return self.read_linked_flow() if self.path and not self.flow else LinkedFlow(self.flow)

    def read_linked_flow(self) -> LinkedFlow:
        raise NotImplementedError

    @cached_property
    def _summary(self) -> _BodySummary:
        source = self._source
        nodes = [node for node, _ in source.flow.nodes.values()] if source.flow else []
        children = [node._summary for node in nodes if isinstance(node, ContainerNode)]
        depth = 1 + max((child.depth for child in children), default=0)
        node_count = self.get_static_repeat_count() * (len(nodes) + sum(child.node_count for child in children))
        refusals = [
            source.is_refused and source.error,
            *(child.refusal for child in children),
            depth > MAX_DEPTH and describe_depth_limit(),
            node_count > MAX_EXPANDED_NODES and describe_size_limit(),
        ]
        tokens = {make_absolute(self.path): source.change_token} if self.path and not self.flow else {}
        for child in children:
            tokens |= child.change_tokens
        return _BodySummary(depth, node_count, next((refusal for refusal in refusals if refusal), ""), tokens)

    def get_static_repeat_count(self) -> int:
        """Return how often the body runs, as far as the parameters tell."""
        return 1

    def get_body(self) -> FlowGraph | None:
        return None if self._summary.refusal else self._source.flow

    def get_inner_variable_names(self) -> frozenset[str]:
        return body.referenced_variable_names if (body := self.get_body()) else frozenset()

    def get_expanded_node_count(self) -> int:
        return 0 if self._summary.refusal else self._summary.node_count

    def get_linked_paths(self) -> Collection[Path]:
        """Return the linked flow files at any depth."""
        return self._summary.change_tokens.keys()

    def has_changed_linked_file(self) -> bool:
        return any(get_file_change_token(path) != token for path, token in self._summary.change_tokens.items())

    def describe_error(self) -> str:
        """Return why the body cannot run, or an empty string."""
        message = self._summary.refusal or self._source.error
        if not message and (names := [*self._unresolved_inputs, *self._unresolved_outputs]):
            return tr(
                "The flow inside no longer fits the wires at these ports: {ports}.", ports=format_name_list(names)
            )
        return message

    def get_scope(self, outer_variables: Variables) -> dict[str, str]:
        """Return the variables that override the body's own."""
        return {**outer_variables, **self.variables}

    def bind_body(self, outer_variables: Variables) -> FlowGraph:
        """Return the body with its variables substituted."""
        if (body := self.get_body()) is None:
            raise FlowtoolError(self.describe_error() or self.describe_missing_input(self.inputs))
        return body.with_variables(self.get_scope(outer_variables))

    def with_outer_variables(self, outer_variables: Variables) -> Self:
        """Return a node that can run by itself, with the variables that it uses as a parameter."""
        names = self.get_inner_variable_names()
        used_variables = {name: value for name, value in outer_variables.items() if name in names}
        return self.model_copy(update={"variables": {**used_variables, **self.variables}}) if used_variables else self

    def with_transformed_paths(self, transform: Callable[[str], object]) -> Self:
        # A copy keeps the linked flow, which a relative path could not find again.
        path = self.path and str(transform(self.path))
        return self if path == self.path else self.model_copy(update={"path": path})

    def with_unresolved_ports(self, inputs: Iterable[str], outputs: Iterable[str]) -> Self:
        """Add ports of any type, which preserve the links that the body does not fit."""
        node = self.model_copy()
        node._unresolved_inputs, node._unresolved_outputs = tuple(dict.fromkeys(inputs)), tuple(dict.fromkeys(outputs))
        return node

    def adapt_as_replacement(self, old_node: Node) -> Self:
        has_failed = self._summary.refusal or self._source.error
        return self.with_unresolved_ports(old_node.inputs, old_node.outputs) if has_failed else self

    @cached_property
    def _body_ports(self) -> tuple[dict[str, Port], dict[str, Port]]:
        """The inputs and outputs of the body. Each has the type of the ports that its boundary node is linked to."""
        if (body := self._source.flow) is None:
            return {}, {}
        input_types: dict[str, type] = {}
        output_types: dict[str, type] = {}
        for link in body.links:
            if issubclass(
                value_type := body[link.target].inputs[link.input].value_type, input_types.get(link.source, object)
            ):
                input_types[link.source] = value_type
            output_types[link.target] = body[link.source].outputs[link.output].value_type
        input_ids, output_ids = (find_boundary_node_ids(body, kind) for kind in (SubflowInput, SubflowOutput))
        return (
            {name: Port(name, input_types.get(node_id, object), required=True) for name, node_id in input_ids.items()},
            {name: Port(name, output_types.get(node_id, object)) for name, node_id in output_ids.items()},
        )

    def get_body_inputs(self) -> Mapping[str, Port]:
        return self._body_ports[0]

    def get_body_outputs(self) -> Mapping[str, Port]:
        return self._body_ports[1]

    def get_input_ports(self) -> Mapping[str, Port]:
        return {**self.get_body_inputs(), **{name: Port(name, many=True) for name in self._unresolved_inputs}}

    def get_output_ports(self) -> Mapping[str, Port]:
        return {**self.get_body_outputs(), **{name: Port(name) for name in self._unresolved_outputs}}

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        if not (self.path or self.flow):
            return tr("Open it and add nodes, or choose a flow file.")
        for name, port in () if self.describe_error() else self.inputs.items():
            if name not in linked_inputs:
                kind = tr("table") if port.value_type is object else tr(port.type_name)
                return tr("Wire a {kind} to its input.", kind=kind)
        return ""

    def get_caption(self) -> str:
        if self.path:
            return tr("{file} (edited)", file=Path(self.path).name) if self.flow else Path(self.path).name
        nodes = self.flow.nodes.values() if self.flow else ()
        return tr_plural("{count:,} node", "{count:,} nodes", sum(not isinstance(n, BoundaryNode) for n, _ in nodes))


def iter_containers(flow: FlowGraph) -> Iterator[tuple[str, ContainerNode]]:
    return ((node_id, node) for node_id, (node, _) in flow.nodes.items() if isinstance(node, ContainerNode))


def links_to_file(flow: FlowGraph, path: Path) -> bool:
    return any(is_same_file(path, other) for _, node in iter_containers(flow) for other in node.get_linked_paths())


def preserve_unresolved_links[F: FlowGraph](flow: F) -> F:
    """Add ports for the links that a sub-flow does not fit, so that a changed or missing file loses no link."""
    nodes, inputs, outputs = dict(flow.nodes), dict[str, list[str]](), dict[str, list[str]]()
    for link in flow.links:
        if link.source in nodes and link.target in nodes:
            source, target = flow[link.source].outputs.get(link.output), flow[link.target].inputs.get(link.input)
            is_mismatch = source and target and not source.can_link_to(target)
            if is_mismatch or not source:
                outputs.setdefault(link.source, []).append(link.output)
            if is_mismatch or not target:
                inputs.setdefault(link.target, []).append(link.input)
    for node_id, node in iter_containers(flow):
        if node_id in inputs or node_id in outputs:
            new_node = node.with_unresolved_ports(inputs.get(node_id, ()), outputs.get(node_id, ()))
            nodes[node_id] = PlacedNode(new_node, nodes[node_id].position)
    return replace(flow, nodes=nodes) if inputs or outputs else flow


def reload_linked_flows[F: FlowGraph](flow: F) -> F:
    """Return `flow` with the current content of its linked files, or `flow` itself if none has changed."""
    reloaded = {
        node_id: flow.nodes[node_id]._replace(
            node=node.with_params({"flow": node.flow and reload_linked_flows(node.flow)})
        )
        for node_id, node in iter_containers(flow)
        if node.has_changed_linked_file()
    }
    return preserve_unresolved_links(replace(flow, nodes={**flow.nodes, **reloaded})) if reloaded else flow
