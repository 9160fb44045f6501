"""Node help, derived from the declaration, for the window, `flowtool nodes` and the manual."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel

from flowtool.engine.base import Node
from flowtool.engine.ports import Port
from flowtool.language import tr
from flowtool.parameters import Columns, Database, File, Parameter


class ParameterHelp(NamedTuple):
    name: str
    label: str
    default: str
    """As JSON."""
    explanation: str
    advanced: bool


class NodeHelp(NamedTuple):
    type: str
    title: str
    category: str
    description: str
    aliases: tuple[str, ...]
    inputs: str
    outputs: str
    parameters: tuple[ParameterHelp, ...]


def build_node_help(node_class: type[Node]) -> NodeHelp:
    info = node_class.info
    parameters = tuple(
        ParameterHelp(
            name,
            tr(parameter.label),
            json.dumps(parameter.default, default=BaseModel.model_dump, ensure_ascii=False),
            _format_parameter_help(node_class, parameter),
            parameter.advanced or parameter.hidden,
        )
        for name, parameter in node_class.parameters.items()
    )
    inputs = _format_ports_help(node_class.inputs, are_inputs=True)
    outputs = _format_ports_help(node_class.outputs, are_inputs=False)
    description = tr(node_class.get_description())
    return NodeHelp(
        info.type, tr(info.title), tr(info.category), description, info.aliases, inputs, outputs, parameters
    )


def _format_ports_help(ports: Mapping[str, Port], are_inputs: bool) -> str:
    def format_port_help(port: Port) -> str:
        qualifiers = tr(port.type_name), port.many and tr("many"), are_inputs and not port.required and tr("optional")
        return f"{port.name} ({', '.join(qualifier for qualifier in qualifiers if qualifier)})"

    return ", ".join(map(format_port_help, ports.values())) or tr("none")


def _format_parameter_help(node_class: type[Node], parameter: Parameter) -> str:
    sentences = [tr(parameter.help)]
    if parameter.choices:
        sentences.append(tr("One of: {choices}.", choices=", ".join(parameter.choices)))
    if isinstance(parameter.names, File) and not isinstance(parameter.names, Database):
        sentences.append(tr("A file ending in {endings}.", endings=", ".join(parameter.names.extensions)))
    if isinstance(parameter.names, Columns):
        sentences.append(tr("Names of columns.") if parameter.many else tr("The name of a column."))
        if parameter.optional:
            sentences.append(tr("By default: {automatic}.", automatic=tr(parameter.names.automatic)))
    minimum, maximum = (None if bound is None else f"{bound:,.10g}" for bound in (parameter.minimum, parameter.maximum))
    if minimum and maximum:
        sentences.append(tr("From {minimum} to {maximum}.", minimum=minimum, maximum=maximum))
    elif minimum or maximum:
        sentences.append(
            tr("At least {minimum}.", minimum=minimum) if minimum else tr("At most {maximum}.", maximum=maximum)
        )
    for name, expected in parameter.only_if.items():
        values = ", ".join(
            json.dumps(value).strip('"') or '""' for value in (expected if isinstance(expected, tuple) else [expected])
        )
        label = tr(node_class.parameters[name].label) if name in node_class.parameters else name
        sentences.append(tr("Only where {setting} is: {values}.", setting=label, values=values))
    if parameter.hidden:
        sentences.append(tr("In the window it is set in the results."))
    return " ".join(filter(None, sentences))
