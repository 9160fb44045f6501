"""Flow variables: `${name}` in a parameter. A value is data, and never changes the structure of the text around it.

A parameter value that contains a reference is a template. A reference to an undefined variable stays as it is.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flowtool.engine.base import Node
from flowtool.engine.parameter_types import ConditionText, FormulaText, GridRow, QueryText
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.parameters import File, Parameter
from flowtool.utils.files import make_absolute
from flowtool.utils.formatting import format_did_you_mean, quote_value
lazy from flowtool.expression.tokenizer import insert_literals

RUN_DATE = "run_date"
MAX_VARIABLES = 200
MAX_VALUE_LENGTH = 2000
MAX_REFERENCES = 1000
MAX_SUBSTITUTED_CHARACTERS = 20_000
"""Like `MAX_REFERENCES`, a limit for one node. It bounds the memory of a flow after substitution."""

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_LEADING_REFERENCE = re.compile(r"\$\{\w+\}(?=[/\\]|\Z)")
_UNSAFE_FILE_NAME_PART = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|[. ]+\Z|\A~|(?i:\A(?=(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)))'
)

Variables = Mapping[str, str]
Templates = Mapping[str, Any]
"""The templates of one node as JSON values, by parameter name."""


class CellValue(str):
    """A variable's value that was read from a table, and therefore never names a directory."""

    __slots__ = ()


def is_variable_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w+", name))


def validate_variables(variables: Mapping[str, object]) -> dict[str, str]:
    """Return `variables` with each value as text."""
    if len(variables) > MAX_VARIABLES:
        raise FlowtoolError(tr("A flow can have at most {maximum} variables.", maximum=MAX_VARIABLES))
    texts = {name: value if isinstance(value, str) else str(value) for name, value in variables.items()}
    for name, text in texts.items():
        if not is_variable_name(name):
            message = tr("The variable name {name} can contain only letters, digits and _.", name=quote_value(name))
            raise FlowtoolError(message)
        if len(text) > MAX_VALUE_LENGTH:
            message = tr(
                "The value of the variable {name} is over {maximum:,} characters long.",
                name=quote_value(name),
                maximum=MAX_VALUE_LENGTH,
            )
            raise FlowtoolError(message)
    return texts


def add_built_in_variables(variables: Variables) -> dict[str, str]:
    return {RUN_DATE: date.today().isoformat(), **variables}


def describe_undefined_variable(name: str, variables: Variables) -> str:
    hint = format_did_you_mean(name, add_built_in_variables(variables))
    return tr("The flow has no variable {name}.", name=quote_value(name)) + hint


def format_reference(name: str) -> str:
    return f"${{{name}}}"


def iter_references(value: object) -> Iterator[str]:
    """Yield the name in each `${name}` of `value`, which may be nested."""
    if isinstance(value, str | os.PathLike):
        yield from _REFERENCE.findall(str(value))
    elif isinstance(value, Mapping | BaseModel):
        yield from iter_references(list(dict(value).items()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from iter_references(item)


def _map_strings(value: Any, transform: Callable[[str], str]) -> Any:
    """Return `value` as a JSON value, with `transform` applied to each string and key."""
    if isinstance(value, str | os.PathLike):
        return transform(str(value))
    if isinstance(value, BaseModel):
        return _map_strings(value.model_dump(), transform)
    if isinstance(value, Mapping):
        return {_map_strings(key, transform): _map_strings(item, transform) for key, item in value.items()}
    return [_map_strings(item, transform) for item in value] if isinstance(value, list | tuple) else value


def find_templates(node_class: type[Node], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameter `values` that contain a reference. The cells of a grid and selected rows are data."""
    templates = {
        name: _map_strings(values[name], str)
        for name, parameter in node_class.parameters.items()
        if not parameter.hidden and parameter.type != GridRow and any(iter_references(values.get(name)))
    }
    if any(node_class.parameters[name].type is QueryText for name in templates):
        # Substitution adds the flow's values to this parameter, and they must not be saved with it.
        templates["variables"] = _map_strings(values.get("variables", {}), str)
    return templates


def starts_with_path_variable(template: str) -> bool:
    """Return whether a variable is the whole path or its first directory, so that its value can be a path."""
    return bool(_LEADING_REFERENCE.match(template))


def transform_template_paths(
    node_class: type[Node], templates: Templates, transform: Callable[[str], object]
) -> dict[str, Any]:
    """Apply `transform` to the path templates, except those that may become absolute by substitution."""
    paths = {
        name: str(transform(template))
        for name, file in node_class.get_file_parameters().items()
        if isinstance(template := templates.get(name), str)
        and file.is_path(_REFERENCE.sub("_", template))
        and not starts_with_path_variable(template)
    }
    return {**templates, **paths}


def substitute_text(template: str, variables: Variables) -> str:
    variables = add_built_in_variables(variables)
    text = _REFERENCE.sub(lambda match: variables.get(match[1], match[0]), template)
    has_cell_value = any(isinstance(variables.get(name), CellValue) for name in iter_references(template))
    return CellValue(text) if has_cell_value else text


def _substitute_path(template: str, variables: Variables) -> str:
    def format_value(match: re.Match[str]) -> str:
        value = variables.get(match[1], match[0])
        is_path = match.start() == 0 and starts_with_path_variable(template) and not isinstance(value, CellValue)
        return value if is_path else _UNSAFE_FILE_NAME_PART.sub("_", value)

    path = _REFERENCE.sub(format_value, template)
    # An empty value must not turn "${directory}/a.csv" into a file in the root directory.
    return (
        f".{path}"
        if template.startswith("$") and not substitute_text(template.split("/")[0], variables) and path
        else path
    )


def _substitute_parameter(parameter: Parameter, template: Any, variables: Variables) -> Any:
    if not isinstance(template, str):
        return _map_strings(template, lambda text: substitute_text(text, variables))
    if parameter.type is QueryText:
        return template
    if parameter.type in (FormulaText, ConditionText):
        return insert_literals(template, _REFERENCE, variables)
    if isinstance(parameter.names, File):
        return _substitute_path(template, variables)
    text = substitute_text(template, variables)
    return text if parameter.type is str and not parameter.many else parameter.parse(text)


def create_node(
    node_class: type[Node],
    values: Mapping[str, Any],
    templates: Templates,
    variables: Variables,
    directory: Path | None,
) -> Node:
    """Create a node from `values` and `templates`, which take precedence. Relative paths start at `directory`."""
    names, variables = list(iter_references(templates)), add_built_in_variables(variables)
    if len(names) > MAX_REFERENCES and any(name in variables for name in names):
        raise FlowtoolError(tr("A node can refer to variables at most {maximum:,} times.", maximum=MAX_REFERENCES))
    if sum(len(variables.get(name, "")) for name in names) > MAX_SUBSTITUTED_CHARACTERS:
        maximum = f"{MAX_SUBSTITUTED_CHARACTERS:,}"
        raise FlowtoolError(tr("its variables expand to over {maximum} characters.", maximum=maximum))
    values = {**values}
    for name, template in templates.items():
        values[name] = _substitute_parameter(node_class.parameters[name], template, variables)
    if any(node_class.parameters[name].type is QueryText for name in templates):
        # Only the loader knows the database's dialect, and so how to quote a value.
        values["variables"] |= {name: variables[name] for name in names if name in variables}
    for name, file in node_class.get_file_parameters().items():
        # `create` reads a linked flow, so its path must already be absolute.
        if isinstance(path := values.get(name), str) and file.is_linked_flow and path:
            values[name] = make_absolute(path, directory or "")
    try:
        node = node_class.create(values)
    except FlowtoolError as error:
        hint = next((describe_undefined_variable(name, variables) for name in names if name not in variables), "")
        raise FlowtoolError(f"{error} {hint}".strip(), fixes=error.fixes) from None
    return node.with_transformed_paths(lambda path: make_absolute(path, directory or ""))
