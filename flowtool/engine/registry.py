"""Discovery of built-in and plug-in node types through an entry-point group."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from flowtool.engine.base import Info, Node
from flowtool.engine.variables import create_node, find_templates, validate_variables
from flowtool.errors import FlowtoolError, require_type
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters, format_did_you_mean, quote_value

ENTRY_POINT_GROUP = "flowtool.nodes"

_PluginError = tuple[str, str, str]
"""A message template, the plug-in's name and the detail. It is translated when it is displayed."""


def _is_node_class(candidate: object) -> bool:
    is_node = isinstance(candidate, type) and issubclass(candidate, Node)
    return is_node and isinstance(getattr(candidate, "info", None), Info) and hasattr(candidate, "run")


def _find_instantiation_error(node_class: type[Node]) -> str:
    """Instantiate `node_class` and call `get_caption`. Return the error message, or an empty string.

    Built-in nodes skip this check to reduce startup time.
    """
    try:
        node_class.create({}).get_caption()
    except Exception as error:
        return f"{node_class.info.type}: {error}"
    return ""


@cache
def _discover_node_types() -> tuple[dict[str, type[Node]], list[_PluginError]]:
    types: dict[str, type[Node]] = {}
    errors: list[_PluginError] = []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: (entry.name != "builtin", entry.name)):
        try:
            for node_class in entry.load():
                if not _is_node_class(node_class):
                    template = mark_translatable(
                        "The plug-in {name} lists {detail}, which is not a Node with info and run."
                    )
                    errors.append((template, entry.name, repr(node_class)))
                elif entry.name != "builtin" and (error_message := _find_instantiation_error(node_class)):
                    errors.append(
                        (mark_translatable("The plug-in {name} has a faulty node, {detail}"), entry.name, error_message)
                    )
                elif types.setdefault(node_class.info.type, node_class) is not node_class:
                    template = mark_translatable("The plug-in {name} repeats the type {detail}.")
                    errors.append((template, entry.name, node_class.info.type))
        except (Exception, SystemExit) as error:  # a plug-in can fail in any way, and the others must still load
            errors.append((mark_translatable("The plug-in {name} did not load: {detail}"), entry.name, repr(error)))
    return types, errors


def get_node_types() -> Mapping[str, type[Node]]:
    return _discover_node_types()[0]


def get_plugin_errors() -> list[str]:
    return [
        tr(template, name=quote_value(name), detail=escape_control_characters(detail))
        for template, name, detail in _discover_node_types()[1]
    ]


def get_node_type(name: str) -> type[Node]:
    if name not in get_node_types():
        raise FlowtoolError(
            tr("There is no node type {name}.", name=quote_value(name)) + format_did_you_mean(name, get_node_types())
        )
    return get_node_types()[name]


def node(
    type: str, variables: Mapping[str, object] | None = None, directory: Path | None = None, /, **params: Any
) -> Node:
    """Create a node with these parameters. Call it with its inputs to run it.

    With `variables`, each `${name}` in a parameter is substituted, and relative paths start at `directory`.
    """
    node_class = get_node_type(type)
    if variables is None:
        return node_class.create(params)
    require_type(variables, Mapping, "The variables of a node are a dict")  # not translated
    return create_node(node_class, params, find_templates(node_class, params), validate_variables(variables), directory)
