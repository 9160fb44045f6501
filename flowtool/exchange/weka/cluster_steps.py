"""Translation of Weka's clusterer steps, and of the steps that display or forward their results."""

from dataclasses import replace
from typing import Any

from flowtool.data import CLUSTER_COLUMN, Schema
from flowtool.data.column_ranges import EXCLUDE_CLASS
from flowtool.engine import Node, node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.clusterers import (
    CLUSTERABLE_TYPES,
    PROBABILISTIC_CLUSTERERS,
    WEKA_CLUSTERERS,
    list_probability_columns,
    translate_clusterer_options,
)
from flowtool.exchange.weka.document import WekaStep
from flowtool.exchange.weka.flow_builder import (
    BATCH_CLUSTERER,
    DATA_SET,
    TABLE_CONNECTIONS,
    TEST_SET,
    TEXT_CONNECTION,
    TRAINING_SET,
    DataStream,
    FlowBuilder,
    StepInputs,
    StepOutputs,
    to_input_links,
)
from flowtool.exchange.weka.options import resolve_columns_param
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

_NODE_TYPES = {f"weka.clusterers.{name}": node_type for node_type, name in WEKA_CLUSTERERS.items()}


def translate_clusterer(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    clusterer_settings = step.settings.get_nested("clusterer")
    if (node_type := _NODE_TYPES.get(clusterer_settings.java_class)) is None:
        raise FlowtoolError(
            tr("flowtool has no equivalent of the clusterer {name}.", name=quote_value(step.display_class_name))
        )
    if model_file := step.settings.get_string("loadClustererFileName"):
        raise FlowtoolError(tr("flowtool cannot load the Java model {file}.", file=quote_value(model_file, 200)))
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    training, test = inputs.get_single_stream((DATA_SET, TRAINING_SET)), inputs.get_single_stream((TEST_SET,))
    source = training or DataStream("")
    params, column_ranges = translate_clusterer_options(node_type, clusterer_settings.options)
    columns = resolve_columns_param(
        [*column_ranges, *[EXCLUDE_CLASS] * source.has_class], CLUSTERABLE_TYPES, source.schema
    )
    node_id = builder.add_node(step, node(node_type, columns=columns, **params), to_input_links(training))
    if source.has_class:
        builder.warn(step, tr("Weka refuses to cluster a table with a class. Here the class is left out."))
    if id_columns := [c.name for c in source.schema or () if c.role == "id" and c.name in (columns or ())]:
        builder.warn(step, tr("As in Weka, the id column {name} is clustered too.", name=quote_value(id_columns[0])))
    model = DataStream(node_id, "model", is_blocked=source.is_blocked)
    clustered = replace(
        source,
        node_id=node_id,
        port="data",
        test_stream=test and _add_test_set_apply_model_node(builder, step, model, source, test),
    )
    return {TEXT_CONNECTION: [model], "graph": [model], BATCH_CLUSTERER: [clustered]}


def _add_test_set_apply_model_node(
    builder: FlowBuilder, step: WekaStep, model: DataStream, training: DataStream, test: DataStream
) -> DataStream:
    """Add an apply-model node for `test`, or a placeholder if its filters differ from those of `training`."""
    input_links = [("model", model), ("data", test)]
    if test.fitted_filters != training.fitted_filters and not (training.is_blocked or test.is_blocked):
        reason = tr(
            "The test rows go through different filters from the training rows, but a model always applies its own."
        )
        return DataStream(builder.add_placeholder(step, reason, input_links, "test"), is_blocked=True)
    node_id = builder.add_node(step, node("apply-model"), input_links, "test", column_shift=1)
    return replace(training, node_id=node_id, port="data", is_blocked=training.is_blocked or test.is_blocked)


def _list_train_test_streams(clustered: DataStream | None) -> list[tuple[str, DataStream | None, str]]:
    """Return the connection type, stream and node id suffix of the training rows and of any test rows."""
    test = clustered and clustered.test_stream
    return [(TRAINING_SET, clustered, ""), *([(TEST_SET, test, "test")] if test else [])]


def translate_prediction_appender(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Give the columns that the clusterer node already appends the names and labels that Weka uses."""
    inputs.require_connection_types(BATCH_CLUSTERER)
    clustered = inputs.get_single_stream((BATCH_CLUSTERER,))
    clusterer_node = builder.nodes[clustered.node_id] if clustered else None
    node_type = ""
    k: Any = 0
    if isinstance(clusterer_node, Node):
        node_type, k = clusterer_node.info.type, dict(clusterer_node)["k"]
    if k == "auto":
        builder.warn(
            step, tr("K is not known before the run, so the clusters and their probabilities keep their names.")
        )
    names = [] if k == "auto" else list(map(str, range(k)))
    rename, dropped_columns = _map_output_columns_to_weka_names(
        step, node_type, names, clustered.schema if clustered else None
    )
    if clustered and clustered.schema and clustered.schema.has_column(CLUSTER_COLUMN):
        rename["previous_cluster"] = CLUSTER_COLUMN
    outputs: StepOutputs = {}
    for connection_type, source, suffix in _list_train_test_streams(clustered):
        if suffix and not step.connections.get(TEST_SET):
            continue
        if source:
            builder.update_params(source.node_id, {"values": "prepared"} | ({} if suffix else {"names": names}))
            if dropped_columns:
                removal_suffix = f"{suffix} columns".strip()  # not translated
                node_id = builder.add_node(
                    step,
                    node("remove-columns", columns=dropped_columns),
                    to_input_links(source),
                    removal_suffix,
                    column_shift=-1,
                )
                source = replace(source, node_id=node_id, port="data")
        node_id = builder.add_node(step, node("edit-columns", rename=rename), to_input_links(source), suffix)
        source = replace(source or DataStream(""), node_id=node_id, port="data", table=None, test_stream=None)
        outputs[connection_type] = [
            replace(source, relation=f"{source.relation}_set_1_of_1", color_column=rename.get(CLUSTER_COLUMN))
        ]
    return outputs


def _map_output_columns_to_weka_names(
    step: WekaStep, node_type: str, cluster_names: list[str], input_schema: Schema | None
) -> tuple[dict[str, str], list[str]]:
    """Return Weka's names for the clusterer's output columns that Weka also appends, and a list of the others."""
    has_probabilities = node_type in PROBABILISTIC_CLUSTERERS
    probability_renames = {f"probability_{name}": f"prob_cluster{name}" for name in cluster_names if has_probabilities}
    if not step.settings.get_bool("appendProbabilities"):
        return {
            CLUSTER_COLUMN: f"assigned_cluster: {WEKA_CLUSTERERS[node_type]}" if node_type else "assigned_cluster"
        }, list_probability_columns(node_type, cluster_names, input_schema)
    if node_type and not has_probabilities:
        raise FlowtoolError(
            tr("It is asked for probabilities (appendProbabilities), which only EM and MakeDensityBasedClusterer give.")
        )
    return probability_renames, [CLUSTER_COLUMN]


def translate_evaluator(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(BATCH_CLUSTERER)
    clustered = inputs.get_single_stream((BATCH_CLUSTERER,))
    reports = [DataStream(clustered.node_id, "model", is_blocked=clustered.is_blocked)] if clustered else []
    for _, source, suffix in _list_train_test_streams(clustered):
        node_id = builder.add_node(step, node("evaluate"), to_input_links(source), suffix)
        reports.append(DataStream(node_id, "scores", is_blocked=source is None or source.is_blocked))
    return {TEXT_CONNECTION: reports}
