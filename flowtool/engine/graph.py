"""The graph of a flow's nodes and links. It is immutable: every edit returns a new one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, Self

from flowtool.engine.base import Info, Node
from flowtool.engine.ports import Port
from flowtool.engine.variables import (
    RUN_DATE,
    Templates,
    Variables,
    create_node,
    describe_undefined_variable,
    find_templates,
    iter_references,
    transform_template_paths,
    validate_variables,
)
from flowtool.errors import FlowtoolError
from flowtool.examples import translate_example_text
from flowtool.language import mark_translatable, tr
from flowtool.utils.files import make_absolute
from flowtool.utils.formatting import format_did_you_mean, format_name_list, quote_value
from flowtool.utils.json_validation import prefix_errors

Position = tuple[float, float]


@dataclass(frozen=True)
class Placeholder:
    """Replaces a node that cannot run, and preserves its entry in the flow file."""

    info: Info
    params: Mapping[str, Any]
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]
    reason: str = ""
    """Why it cannot run. Empty if its type is not installed."""

    @staticmethod
    def from_port_names(
        type: str, params: Mapping[str, Any], inputs: Iterable[str], outputs: Iterable[str], reason: str = ""
    ) -> Placeholder:
        """Create a placeholder whose ports have these names and accept any type."""
        input_ports = {name: Port(name, many=True) for name in inputs}
        output_ports = {name: Port(name) for name in outputs}
        return Placeholder(
            Info(type, type, mark_translatable("Unknown"), "help"), params, input_ports, output_ports, reason
        )

    def get_caption(self) -> str:
        return tr("Cannot run") if self.reason else tr("Unknown type")

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        return self.reason or tr(
            "The node type {type} is not installed. It needs a plug-in or a newer flowtool.",
            type=quote_value(self.info.type),
        )

    def get_paths(self, *, written: bool) -> list[Path]:
        return []

    def is_saver(self) -> bool:
        return False

    def has_side_effects(self) -> bool:
        return False


class PlacedNode(NamedTuple):
    node: Node | Placeholder
    position: Position = (0, 0)


class Link(NamedTuple):
    source: str
    output: str
    target: str
    input: str


class Note(NamedTuple):
    """Text on the canvas."""

    text: str
    position: Position = (0, 0)
    width: int = 220


@dataclass(frozen=True)
class FlowGraph:
    """File parameters are absolute paths, so they stay valid when the flow is saved in another directory."""

    name: str = ""
    nodes: Mapping[str, PlacedNode] = field(default_factory=dict)
    links: tuple[Link, ...] = ()
    path: Path | None = field(default=None, compare=False)
    """The file that it was loaded from."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """Custom titles by node id."""
    notes: tuple[Note, ...] = ()
    bypassed: frozenset[str] = frozenset()
    """The ids of the filters that pass their input on unchanged."""
    migrated_node_ids: frozenset[str] = field(default=frozenset(), compare=False)
    """The nodes whose parameters a migration changed when the flow was read. It is not saved."""
    variables: Variables = field(default_factory=dict)
    templates: Mapping[str, Templates] = field(default_factory=dict)
    """The parameters that contain `${name}`, by node id. The nodes themselves hold the substituted values."""
    directory: Path | None = field(default=None, compare=False)
    """Where a relative path in a variable starts. None is the current directory."""

    def __getitem__(self, node_id: str) -> Node | Placeholder:
        if node_id not in self.nodes:
            hint = format_did_you_mean(node_id, self.nodes) or " " + tr(
                "The nodes are {ids}.", ids=format_name_list(list(self.nodes))
            )
            raise FlowtoolError(tr("There is no node {id}.", id=quote_value(node_id)) + hint)
        return self.nodes[node_id].node

    def get_title(self, node_id: str) -> str:
        """Return the node's custom title, or else the translated title of its type."""
        custom_title = self.titles.get(node_id)
        return translate_example_text(custom_title) if custom_title else tr(self[node_id].info.title)

    @cached_property
    def _incoming_links(self) -> Mapping[str, list[Link]]:
        incoming = defaultdict(list)
        for link in self.links:
            incoming[link.target].append(link)
        return incoming

    def get_incoming_links(self, node_id: str) -> list[Link]:
        return self._incoming_links.get(node_id, [])

    @cached_property
    def saver_ids(self) -> list[str]:
        return [node_id for node_id, (node, _) in self.nodes.items() if node.is_saver()]

    @cached_property
    def _node_ids_with_complete_inputs(self) -> set[str]:
        """A cache of the nodes with no missing input, since the window asks at every repaint."""
        return set()

    def describe_missing_input(self, node_id: str) -> str:
        """Return what the user must still link or set for the node, or an empty string."""
        message = "" if node_id in self._node_ids_with_complete_inputs else self._describe_missing_input(node_id)
        if not message:
            self._node_ids_with_complete_inputs.add(node_id)
        return message

    def _describe_missing_input(self, node_id: str) -> str:
        if node_id in self.bypassed:
            return "" if self.get_link_forwarded_on_bypass(node_id) else tr("Wire a table to its input.")
        return self[node_id].describe_missing_input({link.input for link in self.get_incoming_links(node_id)})

    def can_bypass(self, node_id: str) -> bool:
        """Return whether every output of the node has the type of its first input."""
        node = self[node_id]
        input_port = next(iter(node.inputs.values()), None)
        return bool(input_port and node.outputs) and all(
            input_port and port.can_link_to(input_port) for port in node.outputs.values()
        )

    def get_link_forwarded_on_bypass(self, node_id: str) -> Link | None:
        """Return the link whose value the node forwards when it is bypassed."""
        first_input = next(iter(self[node_id].inputs), None)
        return next((link for link in self.get_incoming_links(node_id) if link.input == first_input), None)

    @cached_property
    def topological_order(self) -> list[str]:
        """Node ids, each after all its upstream nodes."""
        sources = {node_id: [link.source for link in self.get_incoming_links(node_id)] for node_id in self.nodes}
        try:
            return list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            loop = " → ".join(error.args[1][:12])
            raise FlowtoolError(
                tr("That makes a cycle ({loop}): a node cannot use its own result.", loop=loop)
            ) from None

    def find_reachable(self, node_id: str, *, upstream: bool) -> set[str]:
        """Return `node_id` with all its upstream nodes, or all its downstream nodes."""
        reachable = {node_id}
        for other in reversed(self.topological_order) if upstream else self.topological_order:
            sources = {link.source for link in self.get_incoming_links(other)}
            if upstream and other in reachable:
                reachable |= sources
            elif not upstream and sources & reachable:
                reachable.add(other)
        return reachable

    def make_unique_id(self, requested_id: str) -> str:
        return next(
            name for name in chain([requested_id], (f"{requested_id}-{n}" for n in count(2))) if name not in self.nodes
        )

    def with_node(self, node_id: str, node: Node, position: Position = (0, 0)) -> Self:
        if node_id in self.nodes:
            raise FlowtoolError(tr("There is already a node {id}.", id=quote_value(node_id)))
        flow = replace(
            self, nodes={**self.nodes, node_id: PlacedNode(node.with_transformed_paths(make_absolute), position)}
        )
        return flow.with_params(node_id, dict(node)) if find_templates(type(node), dict(node)) else flow

    def with_params(self, node_id: str, values: Mapping[str, Any]) -> Self:
        """Set parameters of a node. A value may contain `${name}`. Links to ports that disappear are dropped."""
        node = self[node_id]
        if isinstance(node, Placeholder):
            raise FlowtoolError(node.describe_missing_input(()))
        old_templates = self.templates.get(node_id, {})
        templates = find_templates(type(node), {**old_templates, **values})
        templates = transform_template_paths(type(node), templates, make_absolute)
        all_templates = {key: value for key, value in {**self.templates, node_id: templates}.items() if value}
        if templates or old_templates:
            values = {**dict(node), **old_templates, **values}
            new_node = create_node(type(node), values, templates, self.variables, self.directory)
        else:
            new_node = node.with_params(values).with_transformed_paths(make_absolute)
        return replace(self, templates=all_templates).with_replaced_node(node_id, new_node)

    def with_replaced_node(self, node_id: str, node: Node) -> Self:
        """Replace a node with `node`. Links to ports that it lacks are dropped."""
        if isinstance(old_node := self[node_id], Node):
            node = node.adapt_as_replacement(old_node)
        flow = replace(self, nodes={**self.nodes, node_id: self.nodes[node_id]._replace(node=node)})
        has_same_ports = (node.inputs, node.outputs) == (self[node_id].inputs, self[node_id].outputs)
        return flow if has_same_ports else flow.without_invalid_links(node_id)

    @cached_property
    def referenced_variable_names(self) -> frozenset[str]:
        """The names in `${name}`, whether or not they are defined, including those in sub-flows."""
        inner_names = (node.get_inner_variable_names() for node, _ in self.nodes.values() if isinstance(node, Node))
        return frozenset(iter_references(self.templates)).union(*inner_names)

    def with_variables(self, values: Mapping[str, object]) -> Self:
        """Define or change variables, and substitute them in the nodes."""
        return self.with_replaced_variables({**self.variables, **values})

    def with_overridden_variables(self, values: Mapping[str, object]) -> Self:
        """Like `with_variables`, but raise FlowtoolError for a name that the flow neither defines nor uses."""
        for name in values:
            if name not in {RUN_DATE, *self.variables, *self.referenced_variable_names}:
                raise FlowtoolError(describe_undefined_variable(name, self.variables))
        return self.with_variables(values)

    def with_replaced_variables(self, values: Mapping[str, object]) -> Self:
        variables = validate_variables(values)
        flow = replace(self, variables=variables) if variables or self.variables else self
        for node_id, templates in self.templates.items():
            node = self[node_id]
            assert isinstance(node, Node)
            with prefix_errors(self.get_title(node_id)):
                new_node = create_node(type(node), dict(node), templates, flow.variables, self.directory)
            flow = flow if new_node == node else flow.with_replaced_node(node_id, new_node)
        return flow

    def without_invalid_links(self, node_id: str) -> Self:
        """Remove the links, and the bypass, that the current ports of `node_id` do not allow."""
        invalid_links, linked_inputs = [], set()
        for link in self.links:
            if node_id in (link.source, link.target):
                output_port = self[link.source].outputs.get(link.output)
                input_port = self[link.target].inputs.get(link.input)
                if not (output_port and input_port and output_port.can_link_to(input_port)):
                    invalid_links.append(link)
                elif input_port.many or (link.target, link.input) not in linked_inputs:
                    linked_inputs.add((link.target, link.input))
                else:
                    invalid_links.append(link)
        flow = self.without(links=invalid_links)
        return flow if flow.can_bypass(node_id) else flow.with_bypass(node_id, False)

    def with_title(self, node_id: str, title: str) -> Self:
        """Set a custom title. An empty `title` restores the default."""
        titles = {**self.titles, node_id: " ".join(title.split())}
        if titles[node_id] in ("", self[node_id].info.title, tr(self[node_id].info.title)):
            del titles[node_id]
        return replace(self, titles=titles)

    def with_bypass(self, node_id: str, bypassed: bool = True) -> Self:
        if bypassed and not self.can_bypass(node_id):
            raise FlowtoolError(tr("{title} cannot be bypassed: only a filter can.", title=self.get_title(node_id)))
        return replace(self, bypassed=self.bypassed | {node_id} if bypassed else self.bypassed - {node_id})

    def with_positions(self, positions: Mapping[str, Position]) -> Self:
        nodes = {name: PlacedNode(node, positions.get(name, position)) for name, (node, position) in self.nodes.items()}
        return replace(self, nodes=nodes)

    def without(self, node_ids: Collection[str] = (), links: Iterable[Link] = ()) -> Self:
        removed_links = set(links)
        remaining_links = (
            link
            for link in self.links
            if link not in removed_links and link.source not in node_ids and link.target not in node_ids
        )
        nodes = {name: placed_node for name, placed_node in self.nodes.items() if name not in node_ids}
        titles = {name: title for name, title in self.titles.items() if name in nodes}
        return replace(
            self,
            nodes=nodes,
            links=tuple(remaining_links),
            titles=titles,
            templates={name: templates for name, templates in self.templates.items() if name in nodes},
            bypassed=self.bypassed.intersection(nodes),
            migrated_node_ids=self.migrated_node_ids.intersection(nodes),
        )

    def with_link(self, link: Link) -> Self:
        """Add `link`. At an input that takes one link, it replaces the existing one."""
        if link in self.links:
            return self
        many = self.validate_link(link).many
        remaining_links = (
            other for other in self.links if many or (other.target, other.input) != (link.target, link.input)
        )
        linked = replace(self, links=(*remaining_links, link))
        _ = linked.topological_order  # raises on a cycle
        return linked

    def validate_link(self, link: Link) -> Port:
        """Return the input port of `link`. Raise FlowtoolError if a port is missing or the types differ."""
        source, target = self[link.source], self[link.target]
        for node_id, template, ports, name in (
            (
                link.source,
                mark_translatable("{title} has no output {name}. It has: {ports}."),
                source.outputs,
                link.output,
            ),
            (
                link.target,
                mark_translatable("{title} has no input {name}. It has: {ports}."),
                target.inputs,
                link.input,
            ),
        ):
            if name not in ports:
                names = ", ".join(ports) or tr("none")
                raise FlowtoolError(tr(template, title=self.get_title(node_id), name=quote_value(name), ports=names))
        output_port, input_port = source.outputs[link.output], target.inputs[link.input]
        if not output_port.can_link_to(input_port):
            raise FlowtoolError(self.describe_type_mismatch(link, output_port.type_name))
        return input_port

    def describe_type_mismatch(self, link: Link, actual_type_name: str) -> str:
        return tr(
            "{title} takes a {expected} here, but this wire carries a {actual}.",
            title=self.get_title(link.target),
            expected=tr(self[link.target].inputs[link.input].type_name),
            actual=tr(actual_type_name),
        )
