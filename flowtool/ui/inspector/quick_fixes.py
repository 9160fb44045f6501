"""Quick fixes for a node that has an error or a warning."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath

from PySide6.QtWidgets import QWidget

from flowtool.data import Schema, column_ranges
from flowtool.engine import Columns, Flow, Node, Parameter, Placeholder
from flowtool.errors import Fix
from flowtool.language import tr
from flowtool.model import ClusteringModel
from flowtool.ui.document.document import Document
from flowtool.ui.document.node_status import NodeState
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.widgets import choose_file
from flowtool.utils.files import get_file_change_token
from flowtool.utils.formatting import quote_value


def suggest_fixes(node_id: str, document: Document, run_controller: RunController) -> list[Fix]:
    """Return the error's own fixes that apply to the node, and fixes for missing columns or too large a K."""
    node, status = document.flow[node_id], run_controller.get_status(node_id)
    if status.state is NodeState.WARNING and status.result:
        k, model = getattr(node, "k", None), status.result.outputs.get("model")
        if isinstance(k, int) and isinstance(model, ClusteringModel) and 0 < len(model.sizes) < k:
            return [Fix(tr("Lower K to {k}", k=len(model.sizes)), {"k": len(model.sizes)})]
    if status.state is not NodeState.FAILED or not isinstance(node, Node):
        return []
    fixes = [fix for fix in status.fixes if {*fix.params, fix.focus} - {""} <= node.parameters.keys()]
    for name, parameter in node.parameters.items():
        if isinstance(parameter.names, Columns) and parameter.is_applicable(node):
            schema = run_controller.get_input_schema(node_id, parameter.names.port)
            fixes += _suggest_missing_column_fixes(parameter, getattr(node, name), schema) if schema else ()
    return [*{fix.label: fix for fix in fixes}.values()]


def _suggest_missing_column_fixes(
    parameter: Parameter, value: str | tuple[str, ...] | None, schema: Schema
) -> Iterator[Fix]:
    names = [value] if isinstance(value, str) else value or ()
    missing = [
        name for name in names if name and not schema.has_column(name) and not column_ranges.is_column_range(name)
    ]
    if not missing:
        return
    if len(missing) == 1:
        unused = [name for name in schema.names if name not in names]
        for match in get_close_matches(missing[0][:100], [name for name in unused if len(name) < 100], n=1):
            corrected = [match if name in missing else name for name in names]
            yield Fix(
                tr("Use {column}", column=quote_value(match, 24)),
                {parameter.name: corrected if parameter.many else match},
            )
    if remaining := [name for name in names if name not in missing]:
        yield Fix(tr("Remove the missing columns"), {parameter.name: remaining})
    yield Fix(tr("Choose another column"), focus=parameter.name)


def find_missing_file_parameters(node: Node | Placeholder) -> list[str]:
    """Return the names of the parameters of `node` whose input file does not exist."""
    file_specs = node.get_file_parameters() if isinstance(node, Node) else {}
    paths = {name: getattr(node, name) for name, file_spec in file_specs.items() if not file_spec.written}
    return [
        name for name, path in paths.items() if file_specs[name].is_path(path) and not get_file_change_token(Path(path))
    ]


def find_missing_files(flow: Flow) -> list[tuple[str, str]]:
    """Return (node id, parameter name) for each input file of `flow` that does not exist."""
    return [(node_id, name) for node_id, (node, _) in flow.nodes.items() for name in find_missing_file_parameters(node)]


def get_file_parameter_basename(flow: Flow, node_id: str, name: str) -> str:
    return PureWindowsPath(getattr(flow[node_id], name)).name  # accepts both path separators


def prompt_to_relink_missing_file(window: QWidget, document: Document, node_id: str, name: str) -> None:
    """Ask for the new path of the file in parameter `name`. Also relink other missing files in its directory."""
    flow, node = document.flow, document.flow[node_id]
    assert isinstance(node, Node)
    file_spec, old_path = node.get_file_parameters()[name], Path(getattr(node, name))
    directory = old_path.parent if get_file_change_token(old_path.parent) else document.directory
    title = tr("Where is {file}?", file=get_file_parameter_basename(flow, node_id, name))
    if new_path := choose_file(
        window, title, {tr(file_spec.kind): file_spec.extensions}, str(directory / old_path.name) if directory else ""
    ):
        for other_id, parameter in find_missing_files(flow):
            sibling_path = new_path.parent / get_file_parameter_basename(flow, other_id, parameter)
            if Path(getattr(flow[other_id], parameter)) == old_path:
                flow = flow.with_params(other_id, {parameter: new_path})
            elif get_file_change_token(sibling_path):
                flow = flow.with_params(other_id, {parameter: sibling_path})
        document.apply_edit(tr("Locate a File"), flow.with_params(node_id, {name: new_path}))
