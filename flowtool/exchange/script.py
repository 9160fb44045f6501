"""Export of a flow as a Python script that uses the public API."""

import math
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard

from flowtool.engine import File, Flow, FlowGraph, Node, Placeholder, Result, SegmentName, get_output_presentation
from flowtool.engine.container import (
    BOUNDARY_PORT,
    ContainerNode,
    SubflowInput,
    SubflowOutput,
    find_boundary_node_ids,
    iter_containers,
    reload_linked_flows,
)
from flowtool.engine.flatten import ID_SEPARATOR, FlatFlow, flatten_flow
from flowtool.engine.flow_file import make_relative_posix_path, serialize_params
from flowtool.engine.subflow import Subflow
from flowtool.engine.variables import RUN_DATE, iter_references, starts_with_path_variable
from flowtool.engine.write_policy import describe_repeated_replacement, describe_repeated_write, find_write_conflict
from flowtool.errors import FlowtoolError
from flowtool.exchange import codegen as py
from flowtool.language import tr
from flowtool.utils.files import StrPath, make_absolute, write_atomically
from flowtool.utils.formatting import quote_value
lazy from flowtool.io import READABLE_EXTENSIONS

_GLOBAL_NAMES = "flowtool", "Path", "as_text", "substitute_text", "variables"  # not translated
_RESERVED_MODULE_NAMES = {
    *sys.stdlib_module_names,
    "flowtool",
    "nodes",
    "arff",
    "numpy",
    "numba",
    "pandas",
    "scipy",
    "sklearn",
}


def write_script(flow: Flow, path: StrPath) -> list[str]:
    """Write `flow` as a script, and return a warning for each node that cannot run.

    The script omits those nodes and everything downstream of them.
    """
    path = make_absolute(path)
    if path.suffix.lower() != ".py":
        raise FlowtoolError(tr("Cannot save {file}: the name of a script must end in .py.", file=path.name))
    if path.stem in _RESERVED_MODULE_NAMES:
        message = tr("A script named {file} would hide the Python module of that name. Choose another.", file=path.name)
        raise FlowtoolError(message)
    script = _Script(path.parent)
    source = script.generate(reload_linked_flows(flow), flow.name or path.stem)
    with write_atomically(path) as file:
        file.write(source.encode())
    return script.warnings


def _are_segment_names_in_cluster_order(names: Sequence[object]) -> TypeGuard[Sequence[SegmentName]]:
    """Return whether `names` is equivalent to a plain list of strings in cluster order."""
    return all(
        isinstance(entry, SegmentName) and entry.cluster == j and not entry.signature for j, entry in enumerate(names)
    )


def _format_output_accessor(port: str) -> str:
    """Return the code that gets the output `port` from a `Result`."""
    is_attribute = py.is_identifier(port) and not hasattr(Result, port) and port not in vars(Result())
    return f".{port}" if is_attribute else f".outputs[{py.format_string_literal(port)}]"


@dataclass
class _Script:
    """What the code for a flow shares with the functions for its sub-flows."""

    directory: Path
    warnings: list[str] = field(default_factory=list)
    name_allocator: py.NameAllocator = field(default_factory=lambda: py.NameAllocator(_GLOBAL_NAMES))
    has_paths: bool = False
    has_reports: bool = False
    has_variables: bool = False
    has_text_templates: bool = False

    def generate(self, flow: Flow, name: str) -> str:
        sections = _FlowCodeGenerator(self, flow, flatten_flow(flow)).generate_sections()
        variables = py.add_prefix("variables = ", py.make_literal(flow.variables))
        header_sections = [  # not translated
            [py.format_docstring(tr("{name}: a flow of flowtool, as a script.", name=name))],
            ["from pathlib import Path"] * self.has_paths,
            [
                "import flowtool",
                *["from flowtool.engine import substitute_text"] * self.has_text_templates,
                *["from flowtool.report import as_text"] * self.has_reports,
            ],
            ["HERE = Path(__file__).parent"] * self.has_paths + py.format_lines(variables) * self.has_variables,
        ]
        return "\n".join(_join_sections([*header_sections, *sections])) + "\n"


def _join_sections(sections: Iterable[list[str]]) -> list[str]:
    """Return the lines of `sections`, with a blank line between them."""
    return [line for section in sections if section for line in ("", *section)][1:]


class _FlowCodeGenerator:
    """Generates the statements of a flow, or of the function for a sub-flow's body."""

    def __init__(
        self, script: _Script, flow: FlowGraph, flat_flow: FlatFlow, id_prefix: str = "", is_repeated: bool = False
    ) -> None:
        """`flat_flow` contains the nodes of `flow`, with `id_prefix`. `is_repeated` is true inside a For Each."""
        self._script, self._flow, self._flat_flow = script, flow, flat_flow
        self._id_prefix, self._is_repeated = id_prefix, is_repeated
        self._name_allocator = script.name_allocator
        self._output_expressions: dict[tuple[str, str], str] = {}
        """The Python expression for each output, keyed by node id and port."""
        self._scored_expressions: dict[str, str] = {}
        """The expressions of the outputs that a For Each compares, keyed by `node_id.port` in `flat_flow`."""
        self._linked_outputs = {(link.source, link.output) for link in flat_flow.links}

    def generate_sections(self) -> list[list[str]]:
        notes = self._collect_note_comments()
        node_sections = [
            [*notes.pop(node_id, []), *self._generate_node_lines(node_id)]
            for node_id in self._iter_node_ids_topologically()
        ]
        return [*notes.values(), *node_sections]

    def _generate_function(self, name: str, has_variables: bool) -> tuple[list[str], dict[str, str], list[str]]:
        """Return the function's lines, its argument for each input port, and the keys of the dict that it returns."""
        flow, arguments = self._flow, {}
        for port, node_id in find_boundary_node_ids(flow, SubflowInput).items():
            arguments[port] = self._name_allocator.allocate(port, f"{name}_{port}")
            self._output_expressions[node_id, BOUNDARY_PORT] = arguments[port]
        sections = self.generate_sections()
        outputs = {
            port: self._output_expressions[link.source, link.output]
            for port, node_id in find_boundary_node_ids(flow, SubflowOutput).items()
            for link in flow.get_incoming_links(node_id)
            if (link.source, link.output) in self._output_expressions
        } | self._scored_expressions
        entries = [py.add_prefix(f"{py.format_string_literal(key)}: ", code) for key, code in outputs.items()]
        lines = _join_sections(
            [*sections, py.format_lines(py.BracketedCode("return {", entries, "}"))]
        )  # not translated
        signature = f"def {name}({', '.join([*['variables'] * has_variables, *arguments.values()])}):"  # not translated
        return [signature, *py.indent_lines(lines)], arguments, list(outputs)

    def _generate_container_lines(self, node_id: str, node: ContainerNode, inputs: dict[str, py.Code]) -> list[str]:
        """Return a function for the body, and its call."""
        body, is_loop = node.bind_body(self._flow.variables), not isinstance(node, Subflow)
        flat_id = self._id_prefix + node_id
        generator = (
            _FlowCodeGenerator(self._script, body, flatten_flow(body), is_repeated=True)
            if is_loop
            else _FlowCodeGenerator(self._script, body, self._flat_flow, flat_id + ID_SEPARATOR, self._is_repeated)
        )
        function_name = self._name_allocator.allocate(self._flow.titles.get(node_id, ""), node_id)
        has_variables = is_loop or bool(body.referenced_variable_names) or any(iter_containers(body))
        function_lines, arguments, keys = generator._generate_function(function_name, has_variables)
        scope = [self._generate_scope(node_id, node)] if has_variables else []
        name = self._name_allocator.allocate(f"{function_name}_result")
        if is_loop:
            params = self._generate_non_default_params(node_id, node, exclude=ContainerNode.parameters.keys())
            constructor = self._generate_constructor(node_id, params)
            call_lines = py.format_chained_calls(
                constructor._replace(opening=f"{name} = {constructor.opening}"),
                py.make_call(".map", function_name, *scope, *map(inputs.__getitem__, arguments)),
            )
            missing_ports = node.get_body_outputs().keys() - {*keys, "summary", "text"}
            expressions = {port: name + _format_output_accessor(port) for port in node.outputs.keys() - missing_ports}
        else:
            call_lines = py.format_lines(
                py.make_call(f"{name} = {function_name}", *scope, *map(inputs.__getitem__, arguments))
            )
            expressions = {key: f"{name}[{py.format_string_literal(key)}]" for key in keys}
            self._scored_expressions |= {key: expressions[key] for key in generator._scored_expressions}
        self._output_expressions |= {(node_id, port): code for port, code in expressions.items()}
        prints = self._generate_unlinked_output_prints(node_id, node) if is_loop else ()
        return ["", *function_lines, "", "", *call_lines, *prints]

    def _generate_scope(self, node_id: str, node: ContainerNode) -> py.Code:
        """Return the code for the variables of a body: its defaults, then those around it, then the node's own."""
        self._script.has_variables, body = True, node.get_body()
        assert body
        defaults = [
            f"{py.format_string_literal(name)}: {py.format_string_literal(value)}"
            for name, value in body.variables.items()
            if name not in self._flow.variables
        ]
        templates, overrides = self._flow.templates.get(node_id, {}).get("variables"), []
        for name, value in (templates if isinstance(templates, dict) else node.variables).items():
            code = py.format_string_literal(value)
            if isinstance(templates, dict) and any(iter_references(value)):
                self._script.has_text_templates, code = True, f"substitute_text({code}, variables)"
            overrides.append(f"{py.format_string_literal(name)}: {code}")
        return (
            py.BracketedCode("{", [*defaults, "**variables", *overrides], "}") if defaults or overrides else "variables"
        )

    def _generate_constructor(self, node_id: str, params: dict[str, py.Code]) -> py.BracketedCode:
        arguments, templates = [], self._flow.templates.get(node_id, {})
        if templates.keys() & params.keys():
            self._script.has_variables, arguments = True, ["variables"]
        if any(starts_with_path_variable(str(templates.get(name))) for name in self._get_file_parameters(node_id)):
            directory = make_relative_posix_path(str(self._flow.directory or Path.cwd()), self._script.directory)
            arguments.append(self._generate_path_expression(directory))
        node_type = py.format_string_literal(self._flow[node_id].info.type)
        return py.make_call("flowtool.node", node_type, *arguments, keywords=params)

    def _get_file_parameters(self, node_id: str) -> Mapping[str, File]:
        node = self._flow[node_id]
        return node.get_file_parameters() if isinstance(node, Node) and not isinstance(node, ContainerNode) else {}

    def _describe_problem(self, node_id: str) -> str:
        """Return why the node cannot run, or an empty string."""
        node, flat_id = self._flow[node_id], self._id_prefix + node_id
        if reason := self._flow.describe_missing_input(node_id):
            return reason
        if flat_id in self._flat_flow.nodes and isinstance(flat_node := self._flat_flow[flat_id], Placeholder):
            return flat_node.reason
        if isinstance(node, ContainerNode) and node_id not in self._flow.bypassed:
            try:
                node.bind_body(self._flow.variables)
            except FlowtoolError as error:
                return str(error)
            return node.describe_error()
        templates = self._flow.templates.get(node_id, {})
        if self._is_repeated and set(iter_references(templates)) <= {RUN_DATE}:
            if paths := node.get_paths(written=True):
                return describe_repeated_write(paths[0])
            if isinstance(node, Node) and (table := node.get_replaced_table()):
                return describe_repeated_replacement(table[1])
        conflicts = (find_write_conflict(self._flat_flow, flat_id, path) for path in node.get_paths(written=True))
        return next(filter(None, conflicts), "")

    def _iter_node_ids_topologically(self) -> Iterator[str]:
        """Yield the node ids in depth-first topological order, from the top of the canvas down."""
        flow, successors = self._flow, defaultdict(list)
        for link in flow.links:
            successors[link.source].append(link.target)
        pending_inputs = {node_id: len(flow.get_incoming_links(node_id)) for node_id in flow.topological_order}
        ready = [node_id for node_id, count in pending_inputs.items() if not count]
        stack: list[str] = []
        while ready or stack:
            stack += sorted(ready, key=lambda node_id: (*flow.nodes[node_id].position[::-1], node_id), reverse=True)
            yield (node_id := stack.pop())
            ready = []
            for successor in successors[node_id]:
                pending_inputs[successor] -= 1
                ready += [] if pending_inputs[successor] else [successor]

    def _collect_note_comments(self) -> dict[str, list[str]]:
        """Return the comment lines of the notes, keyed by the id of the nearest node on the canvas."""
        notes, nodes = defaultdict[str, list[str]](list), self._flow.nodes
        for note in self._flow.notes:
            nearest = min(nodes, key=lambda node_id: math.dist(nodes[node_id].position, note.position), default="")
            notes[nearest] += py.format_comment(note.text)
        return notes

    def _generate_node_lines(self, node_id: str) -> list[str]:
        flow, node, title = self._flow, self._flow[node_id], self._flow.get_title(node_id)
        bypass_link = flow.get_link_forwarded_on_bypass(node_id) if node_id in flow.bypassed else None
        links = [bypass_link] if bypass_link else flow.get_incoming_links(node_id)
        if (node_id, BOUNDARY_PORT) in self._output_expressions or (isinstance(node, SubflowOutput) and links):
            return []  # an argument or a return value
        if reason := self._describe_problem(node_id):
            warning = tr("The script leaves out {node}: {reason}", node=quote_value(title), reason=reason)
            self._script.warnings.append(warning)
            return py.format_comment(warning)
        if any((link.source, link.output) not in self._output_expressions for link in links):
            return py.format_comment(
                tr("The script leaves out {node}, which waits for a node above.", node=quote_value(title))
            )
        if bypass_link:
            self._output_expressions |= {
                (node_id, port): self._output_expressions[bypass_link.source, bypass_link.output]
                for port in node.outputs
            }
            return []
        assert isinstance(node, Node)
        expressions_by_port: defaultdict[str, list[py.Code]] = defaultdict(list)
        for link in links:
            expressions_by_port[link.input].append(self._output_expressions[link.source, link.output])
        inputs = {
            port: py.BracketedCode("[", expressions, "]") if node.inputs[port].many else expressions[0]
            for port, expressions in expressions_by_port.items()
        }
        if isinstance(node, ContainerNode):
            return self._generate_container_lines(node_id, node, inputs)
        statement = self._generate_node_call(node_id, node, inputs)
        for port in node.outputs.values() if self._is_repeated else ():
            if get_output_presentation(port.value_type).get_scores:
                key = f"{self._id_prefix}{node_id}.{port.name}"
                self._scored_expressions[key] = self._output_expressions[node_id, port.name]
        needs_title_comment = node_id in flow.titles and not py.is_identifier_same_as_text(
            statement[0].partition(" = ")[0], title
        )
        return [
            *(py.format_comment(title) if needs_title_comment else []),
            *statement,
            *self._generate_unlinked_output_prints(node_id, node),
        ]

    def _generate_node_call(self, node_id: str, node: Node, inputs: dict[str, py.Code]) -> list[str]:
        params, node_type = self._generate_non_default_params(node_id, node), node.info.type
        has_templates = node_id in self._flow.templates
        if not has_templates and node_type == "save-data" and list(params) == ["path"]:
            return py.format_lines(py.make_call("flowtool.save", inputs["data"], params["path"]))
        preferred_names = [self._flow.titles.get(node_id, ""), node_id, f"{node_id}_result", node_type]
        format = "" if has_templates else getattr(node, "format", "")
        if node_type == f"{format}-loader" and (file := node.get_paths(written=False)[0]).name.lower().endswith(
            READABLE_EXTENSIONS.get(format, ())
        ):
            name = self._output_expressions[node_id, "data"] = self._name_allocator.allocate(
                file.name.partition(".")[0], *preferred_names
            )
            return py.format_lines(py.make_call(f"{name} = flowtool.load", params.pop("path"), keywords=params))
        constructor = self._generate_constructor(node_id, params)
        if not node.outputs:
            return py.format_chained_calls(constructor, py.make_call("", keywords=inputs))
        name = self._name_allocator.allocate(*preferred_names)
        accessors = {port: _format_output_accessor(port) for port in node.outputs}
        port_suffix = next(iter(accessors.values())) if len(accessors) == 1 else ""
        self._output_expressions |= {
            (node_id, port): name if port_suffix else name + accessor for port, accessor in accessors.items()
        }
        invocation = py.make_call("", keywords=inputs)._replace(closing=f"){port_suffix}")
        return py.format_chained_calls(constructor._replace(opening=f"{name} = {constructor.opening}"), invocation)

    def _generate_non_default_params(
        self, node_id: str, node: Node, exclude: Collection[str] = ()
    ) -> dict[str, py.Code]:
        """Return the code for the parameters that differ from their defaults and are enabled by the other values."""
        values, file_params = (
            node.model_dump(mode="json", exclude_defaults=True, exclude={*exclude}),
            node.get_file_parameters(),
        )
        values |= node.model_dump(mode="json", include={"k"})  # always show k, even at its default
        if node.info.type == "save-report" and self._flow.name:  # a script has no flow name to default to
            values.setdefault("title", self._flow.name)
        if "names" in values and _are_segment_names_in_cluster_order(names := dict(node)["names"]):
            values["names"] = [entry.name for entry in names]
        templates = self._flow.templates.get(node_id, {})
        values |= {name: template for name, template in templates.items() if name not in exclude}
        included_names = (
            name
            for name, parameter in node.parameters.items()
            # With another value of a variable, a parameter may become applicable.
            if name in values and (templates or parameter.is_applicable(node))
        )
        stored_params = (
            serialize_params(self._flow, node_id, self._script.directory) if file_params.keys() & values else {}
        )
        return {
            name: self._generate_path_expression(stored_params[name])
            if name in file_params
            and file_params[name].is_path(getattr(node, name))
            and not starts_with_path_variable(values[name])
            else py.make_literal(values[name])
            for name in included_names
        }

    def _generate_path_expression(self, path: str) -> str:
        self._script.has_paths = True
        return f"HERE / {py.format_string_literal(path)}"

    def _generate_unlinked_output_prints(self, node_id: str, node: Node) -> Iterator[str]:
        """Yield print statements for the outputs that have no outgoing link, as `flowtool run` prints them."""
        for port in () if self._is_repeated else node.outputs.values():
            if (self._id_prefix + node_id, port.name) not in self._linked_outputs and get_output_presentation(
                port.value_type
            ).format_text:
                self._script.has_reports = True
                yield f"print(as_text({self._output_expressions[node_id, port.name]}))"
