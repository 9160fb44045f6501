"""The `run` and `convert` commands for flows."""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from flowtool import charts, engine, exchange, report
from flowtool.cli.progress import ProgressLine
from flowtool.cli.setting_formatters import ParameterAsSetOptionFormatter
from flowtool.engine import File, Flow, FlowGraph, FlowRunner, Node, WritePolicy
from flowtool.engine.flatten import ID_SEPARATOR, flatten_flow
from flowtool.engine.subflow_edits import get_nested_flow, replace_nested_flow
from flowtool.engine.variables import iter_references
from flowtool.engine.write_policy import find_write_conflict
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.files import is_same_file, make_absolute
from flowtool.utils.setting_names import set_setting_formatter


def run_flow(
    path: Path,
    overrides: Sequence[tuple[str, str, str]],
    chart_directory: Path | None,
    encoding: str | None,
    overwrite: bool,
    variables: Mapping[str, str],
) -> int:
    """Run the flow at `path`, and return the exit status."""
    _print_warnings(engine.get_plugin_errors())
    loaded_flow = _load_flow(path, encoding).with_overridden_variables(variables)
    overridden_flow, named_files = _apply_overrides(loaded_flow, overrides, encoding)
    flow = flatten_flow(overridden_flow)
    write_policy = WritePolicy(
        make_absolute(path).parent,
        named_files,
        overwrite,
        tr("It is outside the flow's directory; --overwrite allows it."),
    )
    progress = {node_id: ProgressLine(node_id) for node_id in flow.nodes}

    def start_node(node_id: str) -> ProgressLine:
        _install_setting_formatter(flow, node_id)
        return progress[node_id]

    linked_outputs = {(link.source, link.output) for link in flow.links}
    status = 0
    for node_id, _, result in FlowRunner(flow, write_policy, on_node_start=start_node):
        progress[node_id].finish(result)
        status |= bool(result.error)
        for name, output in result.outputs.items():
            if (node_id, name) not in linked_outputs and (text := report.as_text(output)):
                print(text, end="\n\n")
            if chart_directory and isinstance(output, charts.Chart):
                file_name = re.sub(r"[^\w-]", lambda match: f"%{ord(match[0]):02X}", node_id)
                chart_path = chart_directory / f"{file_name}.png"
                if conflict := find_write_conflict(flow, node_id, chart_path):
                    raise FlowtoolError(conflict)
                charts.save_chart(output, chart_path)
    return status


def convert_flow(path: Path, output_path: Path, encoding: str | None = None) -> None:
    if output_path.suffix.lower() not in (".json", ".py"):
        raise FlowtoolError(
            tr("Cannot save {file}: a flow's name must end in .json, a script's in .py.", file=output_path.name)
        )
    flow = _load_flow(path, encoding)
    if any(
        is_same_file(output_path, read)
        for node, _ in flow.nodes.values()
        for read in [path, *node.get_paths(written=False)]
    ):
        raise FlowtoolError(
            tr("Will not write over {file}, the file being read. Choose another name.", file=output_path.name)
        )
    if output_path.suffix.lower() == ".py":
        _print_warnings(exchange.write_script(flow, make_absolute(output_path)))
    else:
        flow.save(output_path)
    print(tr("Wrote {path}.", path=output_path), file=sys.stderr)


def _install_setting_formatter(flow: FlowGraph, current_id: str) -> None:
    """Attribute a parameter to the node `current_id` if it has it, or else to the only node that does."""
    owners = [
        (name, node_id)
        for node_id, (node, _) in flow.nodes.items()
        if isinstance(node, Node)
        for name in node.parameters
    ]
    owner_counts = Counter(name for name, _ in owners)
    node_ids = {name: node_id for name, node_id in owners if node_id == current_id or owner_counts[name] == 1}
    set_setting_formatter(ParameterAsSetOptionFormatter(node_ids))


def _load_flow(path: Path, encoding: str | None) -> Flow:
    flow, warnings = engine.open_flow(make_absolute(path), encoding)
    _print_warnings(warnings)
    return flow


def _print_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(tr("Warning: {text}", text=warning), file=sys.stderr)


def _set_encoding(flow: Flow, encoding: str) -> Flow:
    for node_id, (node, _) in flow.nodes.items():
        if isinstance(node, Node) and "encoding" in node.parameters:
            flow = flow.with_params(node_id, {"encoding": encoding})
        elif body := get_nested_flow(flow, [node_id]):
            flow = replace_nested_flow(flow, [node_id], _set_encoding(body, encoding))
    return flow


def _apply_overrides(
    flow: Flow, overrides: Sequence[tuple[str, str, str]], encoding: str | None
) -> tuple[Flow, list[Path]]:
    """Return the flow with the `--set` and `--encoding` values, and the files that those values name."""
    named_files = []
    flow = _set_encoding(flow, encoding) if encoding else flow
    for full_id, name, text in overrides:
        *path, node_id = [full_id] if full_id in flow.nodes else full_id.split(ID_SEPARATOR)
        if (body := get_nested_flow(flow, path)) is None:
            body, node_id = flow, full_id  # the lookup reports the unknown id
        node = body[node_id]
        set_setting_formatter(ParameterAsSetOptionFormatter({name: full_id}))
        if not path:
            _install_setting_formatter(flow, node_id)
        value: object = text
        if isinstance(node, Node) and name != "weka_options":
            parameter = node.get_parameter(name)
            value = text if any(iter_references(text)) else parameter.parse(text)
            named_files += [make_absolute(text)] if isinstance(parameter.names, File) else []
        flow = replace_nested_flow(flow, path, body.with_params(node_id, {name: value}))
    return flow, named_files
