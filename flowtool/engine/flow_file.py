"""Reading and writing of flow files."""

import json
import os
import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from flowtool.engine.base import Node
from flowtool.engine.container import ContainerNode, links_to_file, preserve_unresolved_links
from flowtool.engine.flow_schema import FLOW_FORMAT, MAX_COORDINATE, FlowDocument, LinkEntry, NodeEntry, NoteEntry
from flowtool.engine.graph import FlowGraph, Link, Note, PlacedNode, Placeholder, Position
from flowtool.engine.layout import compute_layout
from flowtool.engine.registry import get_node_types
from flowtool.engine.variables import (
    Templates,
    Variables,
    create_node,
    find_templates,
    transform_template_paths,
    validate_variables,
)
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.files import make_absolute, write_atomically
from flowtool.utils.formatting import quote_value
from flowtool.utils.json_validation import prefix_errors
lazy from flowtool.engine.linked_flows import describe_link_cycle, track_nested_read

WEKA_EXTENSIONS = ".kf", ".kfml"
MAX_FILE_BYTES = 20_000_000

_FORMAT_ENTRY = re.compile(r'"format"\s*:\s*"(flowtool-\w+)"')
_WEKA_ENTRY = re.compile(r'"flow_name"\s*:')
_HEADER_BYTES = 4096


def is_flow_file(path: Path) -> bool:
    """Return whether `path` is a flowtool or Weka flow, under any name and even with a syntax error."""
    try:
        if not path.is_file():  # reading a pipe would block
            return False
        if Path(os.path.realpath(path)).suffix.lower() in WEKA_EXTENSIONS:
            return True
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
            encoding = json.detect_encoding(header)
            if not header.decode(encoding, "replace").lstrip().startswith("{"):
                return False
            text = (header + file.read(MAX_FILE_BYTES)).decode(encoding, "replace")
    except OSError:
        return False
    entry = _FORMAT_ENTRY.search(text)
    return entry[1] == FLOW_FORMAT.name if entry else bool(_WEKA_ENTRY.search(text))


def deserialize_flow[F: FlowGraph](flow_class: type[F], document: Any, directory: Path) -> F:
    """Build a flow from a JSON `document`, whose relative paths start at `directory`."""
    entry = FlowDocument.model_validate(FLOW_FORMAT.upgrade(document))
    links = tuple(dict.fromkeys(_parse_link(index, link) for index, link in enumerate(entry.links)))
    inputs, outputs = defaultdict(list), defaultdict(list)
    for link in links:
        inputs[link.target].append(link.input)
        outputs[link.source].append(link.output)
    nodes: dict[str, PlacedNode] = {}
    variables, templates = validate_variables(entry.variables), dict[str, Templates]()
    for node in entry.nodes:
        with prefix_errors(tr("node {id}", id=quote_value(node.id))):
            if node.id in nodes:
                raise FlowtoolError(tr("two nodes have this id."))
            if node.placeholder_reason or node.type not in get_node_types():
                port_names = inputs[node.id], outputs[node.id]
                placeholder = Placeholder.from_port_names(node.type, node.params, *port_names, node.placeholder_reason)
                nodes[node.id] = PlacedNode(placeholder)
            else:
                created, templates[node.id] = _deserialize_node(flow_class, node, variables, directory)
                nodes[node.id] = PlacedNode(created)
    flow = flow_class(
        entry.name,
        nodes,
        links,
        titles={node.id: node.title for node in entry.nodes if node.title},
        notes=tuple(Note(note.text, note.position, note.width) for note in entry.notes),
        variables=variables,
        templates={node_id: node_templates for node_id, node_templates in templates.items() if node_templates},
        directory=directory,
        migrated_node_ids=frozenset(
            node.id
            for node, stored in zip(entry.nodes, document["nodes"], strict=True)
            if node.params != stored.get("params", {})
        ),
    )
    flow = preserve_unresolved_links(flow)
    _validate_links(flow)
    bypassed = [node.id for node in entry.nodes if node.bypassed]
    for node_id in bypassed:
        # A placeholder has only its linked ports, and a linked flow's can change, so they may no longer qualify.
        if not isinstance(flow[node_id], Placeholder | ContainerNode):
            flow.with_bypass(node_id)
    positions = {node.id: node.position for node in entry.nodes if node.position}
    flow = replace(flow, bypassed=frozenset(bypassed))
    flow = flow.with_positions(positions if len(positions) == len(nodes) else compute_layout(flow) | positions)
    _ = flow.topological_order  # raises on a cycle
    return flow


def deserialize_body(flow_class: type[FlowGraph], document: Any, directory: Path) -> FlowGraph:
    """Build the flow that is stored within a node."""
    with prefix_errors("flow"), track_nested_read(None):  # not translated: the name of the parameter
        return deserialize_flow(flow_class, document, directory)


def _validate_links(flow: FlowGraph) -> None:
    linked_inputs = set()
    for link in flow.links:
        try:
            if not flow.validate_link(link).many and (link.target, link.input) in linked_inputs:
                raise FlowtoolError(tr("that input already has a link, and takes only one."))
        except FlowtoolError:
            endpoints = quote_value(f"{link.source}.{link.output}"), quote_value(f"{link.target}.{link.input}")
            with prefix_errors(tr("link from {source} to {target}", source=endpoints[0], target=endpoints[1])):
                raise
        linked_inputs.add((link.target, link.input))


def _parse_link(index: int, entry: LinkEntry) -> Link:
    for endpoint in entry.source, entry.target:
        if "." not in endpoint:
            message = tr('{end} should name a node and a port, as in "load.data".', end=quote_value(endpoint))
            raise FlowtoolError(f"links[{index}]: {message}")
    return Link(*entry.source.rsplit(".", 1), *entry.target.rsplit(".", 1))


def _deserialize_node(
    flow_class: type[FlowGraph], entry: NodeEntry, variables: Variables, directory: Path
) -> tuple[Node, Templates]:
    node_class, params = get_node_types()[entry.type], dict(entry.params)
    for name in node_class.get_file_parameters():
        if isinstance(params.get(name), str):
            params[name] = params[name].replace("\\", "/")
    if issubclass(node_class, ContainerNode) and params.get("flow") is not None:
        params["flow"] = deserialize_body(flow_class, params["flow"], directory)
    templates = find_templates(node_class, params)
    templates = transform_template_paths(node_class, templates, lambda path: make_absolute(path, directory))
    return create_node(node_class, params, templates, variables, directory), templates


def write_flow(flow: FlowGraph, path: Path) -> None:
    if path.suffix.lower() in WEKA_EXTENSIONS:
        raise FlowtoolError(tr("Cannot save {file}: a flow's name must end in .json.", file=path.name))
    if links_to_file(flow, path):
        raise FlowtoolError(describe_link_cycle([path.name, path.name]))
    content = encode_json(serialize_flow(replace(flow, name=flow.name or path.stem), path.parent))
    with write_atomically(path) as file:
        file.write(content)


def encode_json(document: object, indent: int | None = 2) -> bytes:
    # A file name that is not valid Unicode becomes a JSON escape, which reads back as it was.
    return json.dumps(document, indent=indent, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def serialize_flow(flow: FlowGraph, directory: Path | None) -> dict[str, Any]:
    """Return the JSON document. Paths are relative to `directory`, or absolute if it is None."""
    # The entries are not validated, so that a flow over a limit can still be saved.
    nodes = [
        NodeEntry.model_construct(
            id=node_id,
            type=node.info.type,
            title=flow.titles.get(node_id, ""),
            params=serialize_params(flow, node_id, directory),
            position=_clamp_and_round_position(position),
            bypassed=node_id in flow.bypassed,
            placeholder_reason=node.reason if isinstance(node, Placeholder) else "",
        )
        for node_id, (node, position) in flow.nodes.items()
    ]
    links = [
        LinkEntry.model_construct(source=f"{link.source}.{link.output}", target=f"{link.target}.{link.input}")
        for link in flow.links
    ]
    notes = [
        NoteEntry.model_construct(text=note.text, position=_clamp_and_round_position(note.position), width=note.width)
        for note in flow.notes
    ]
    document = FlowDocument.model_construct(
        **FLOW_FORMAT.header, name=flow.name, variables=dict(flow.variables), nodes=nodes, links=links, notes=notes
    )
    return document.model_dump()


def _clamp_and_round_position(position: Position) -> Position:
    x, y = (round(min(max(value, -MAX_COORDINATE), MAX_COORDINATE)) for value in position)
    return x, y


def serialize_params(flow: FlowGraph, node_id: str, directory: Path | None) -> dict[str, Any]:
    """Return a node's parameters as they are stored: with their templates, and paths relative to `directory`."""
    node, templates = flow[node_id], flow.templates.get(node_id, {})
    if isinstance(node, Placeholder):
        return dict(node.params)
    if directory:
        make_relative = partial(make_relative_posix_path, directory=directory)
        node = node.with_transformed_paths(make_relative)
        templates = transform_template_paths(type(node), templates, make_relative)
    if isinstance(node, ContainerNode):
        body = node.flow and serialize_flow(node.flow, directory)
        return {**node.model_dump(exclude={"flow"}), **templates, "flow": body}
    return {**node.model_dump(), **templates}


def make_relative_posix_path(path: str, directory: Path) -> str:
    on_same_drive = Path(path).anchor.casefold() == directory.anchor.casefold()
    return Path(os.path.relpath(path, directory) if on_same_drive else path).as_posix()
