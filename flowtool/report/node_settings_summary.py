"""The node settings that produced a report, labeled as in the inspector."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from flowtool.data import truncate_text
from flowtool.engine import Columns, File, FlowGraph, Node, Parameter, get_node_types
from flowtool.language import tr
from flowtool.model import ClusteringModel
from flowtool.utils.formatting import format_count

_MAX_VALUE_LENGTH = 300


class NodeSettingsSummary(NamedTuple):
    title: str
    description: str
    settings: list[tuple[str, str]]


def summarize_flow_settings(flow: FlowGraph, node_id: str) -> dict[str, NodeSettingsSummary]:
    """Summarize the nodes upstream of `node_id`, or all nodes if it is empty. Savers are excluded."""
    included_ids = flow.find_reachable(node_id, upstream=True) if node_id else flow.nodes
    summaries = {}
    for current_id in flow.topological_order:
        if current_id in included_ids and isinstance(node := flow[current_id], Node) and not node.is_saver():
            summary = _summarize_node(node)._replace(title=flow.get_title(current_id))
            summaries[current_id] = (
                summary._replace(description=tr("Bypassed."), settings=[]) if current_id in flow.bypassed else summary
            )
    return summaries


def summarize_model_settings(model: ClusteringModel) -> NodeSettingsSummary:
    """Summarize the settings of `model`, for a report without a flow or a model loaded from a file."""
    if model.estimator_spec and (node_class := get_node_types().get(model.estimator_spec.type)):
        known_params = {
            name: value for name, value in model.estimator_spec.params.items() if name in node_class.parameters
        }
        return _summarize_node(node_class.model_construct(**known_params))
    return NodeSettingsSummary(tr(model.method.name), model.method.settings, [])


def _summarize_node(node: Node) -> NodeSettingsSummary:
    settings = []
    for name, parameter in node.parameters.items():
        value = getattr(node, name)
        # Omit an advanced parameter whose default is off or empty and unchanged.
        is_unused = parameter.advanced and value == parameter.default and value in (None, False, "", (), {})
        if (
            parameter.is_applicable(node)
            and not (parameter.hidden or is_unused)
            and (text := _format_parameter_value(parameter, value))
        ):
            settings.append((tr(parameter.label), text))
    return NodeSettingsSummary(tr(node.info.title), tr(node.get_description()), settings)


def _format_parameter_value(parameter: Parameter, value: object) -> str:
    if isinstance(parameter.names, File):
        return truncate_text(Path(str(value)).name, _MAX_VALUE_LENGTH)  # omit the directory for privacy
    if value is None:
        return tr(parameter.names.automatic) if isinstance(parameter.names, Columns) else tr("automatic")
    if isinstance(value, str) and (value in parameter.options or value in parameter.choices):
        return tr(parameter.options.get(value) or value.capitalize())
    if isinstance(value, list | tuple) and value and all(isinstance(item, list | tuple) for item in value):
        return format_count(len(value), "row")  # a grid holds data, not settings
    return truncate_text(_format_value(value), _MAX_VALUE_LENGTH)


def _format_value(value: object) -> str:
    match value:
        case bool():
            return tr("yes") if value else tr("no")
        case float():
            return f"{value:.12g}"
        case Mapping():
            return ", ".join(f"{key} → {_format_value(item)}" for key, item in value.items())
        case list() | tuple():
            return ", ".join(map(_format_value, value))
        case _ if hasattr(value, "model_dump"):
            return " ".join(filter(None, (_format_value(item) for item in value.model_dump().values())))
    return "" if value is None else str(value)
