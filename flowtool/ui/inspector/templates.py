"""How the inspector shows parameters that refer to variables."""

from typing import Any

from flowtool.engine import Columns, FlowGraph, Node
from flowtool.engine.variables import format_reference, iter_references
from flowtool.errors import FlowtoolError
from flowtool.language import tr


def get_editor_value(flow: FlowGraph, node_id: str, name: str) -> Any:
    """Return the parameter's template if its editor can hold one, and otherwise its value."""
    node, templates = flow[node_id], flow.templates.get(node_id, {})
    if name in templates and isinstance(node, Node) and not isinstance(node.parameters[name].names, Columns):
        try:
            return getattr(node.with_params({name: templates[name]}), name)
        except FlowtoolError:  # a number or a choice
            pass
    return getattr(node, name)


def describe_templates(flow: FlowGraph, node_id: str) -> str:
    """Return a line for each parameter that refers to variables, with their values."""
    node, lines = flow[node_id], []
    for name, template in flow.templates.get(node_id, {}).items() if isinstance(node, Node) else ():
        references = [
            format_reference(variable) + (f" = {flow.variables[variable][:40]}" if variable in flow.variables else "")
            for variable in dict.fromkeys(iter_references(template))
        ]
        if references and isinstance(node, Node):
            label = tr(node.parameters[name].label)
            lines.append(tr("{setting} uses {variables}", setting=label, variables=", ".join(references)))
    return "\n".join(lines)
