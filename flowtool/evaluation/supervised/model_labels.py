"""Distinct names for the models of an evaluation."""

from collections.abc import Sequence
from typing import NamedTuple

from flowtool import prep
from flowtool.data import truncate_text
from flowtool.engine import get_node_types
from flowtool.engine.table_history import get_table_history
from flowtool.language import tr
from flowtool.model.supervised.model import SupervisedModel

_MAX_DETAIL_COUNT = 2


class ModelLabel(NamedTuple):
    name: str
    key: str


def label_models(models: Sequence[SupervisedModel]) -> list[ModelLabel]:
    """Name each model after its learner, and after the filters and parameters that distinguish it from its kind."""
    types = [model.estimator_spec.type if model.estimator_spec else "model" for model in models]
    details = list(map(_list_filters_and_parameters, models))
    names = []
    for node_type, own_details in zip(types, details, strict=True):
        peers = [other for other_type, other in zip(types, details, strict=True) if other_type == node_type]
        distinct_details = [detail for detail in own_details if not all(detail in peer for peer in peers)]
        node_class = get_node_types().get(node_type)
        title = tr(node_class.info.title) if node_class else tr("Model")
        names.append(f"{title} ({', '.join(distinct_details[:_MAX_DETAIL_COUNT])})" if distinct_details else title)
    keys = prep.make_unique_names([node_type.replace("-", "_") for node_type in types], [])
    return [
        ModelLabel(f"{name} {names[: index + 1].count(name)}" if names.count(name) > 1 else name, key)
        for index, (name, key) in enumerate(zip(names, keys, strict=True))
    ]


def _list_filters_and_parameters(model: SupervisedModel) -> list[str]:
    nodes = () if model.training_table is None else get_table_history(model.training_table).nodes
    params = model.estimator_spec.params if model.estimator_spec else {}
    return [
        *(tr(node.info.title) for node in nodes),
        *(truncate_text(f"{name}={value}", 24) for name, value in params.items() if value is not None),
    ]
