"""Translation of the Weka steps that display results, or save them as text, images and models."""

from dataclasses import replace
from functools import partial

from flowtool.charts import CHART_EXTENSIONS
from flowtool.data.column_ranges import ALL_COLUMNS, EXCLUDE_CLASS
from flowtool.engine import Node, node
from flowtool.exchange.weka.document import WekaStep
from flowtool.exchange.weka.expressions import resolve_column_reference
from flowtool.exchange.weka.flow_builder import (
    BATCH_CLASSIFIER,
    BATCH_CLUSTERER,
    INCREMENTAL_CLASSIFIER,
    TABLE_CONNECTIONS,
    TEXT_CONNECTION,
    DataStream,
    FlowBuilder,
    StepInputs,
    StepOutputs,
    to_input_links,
)
from flowtool.exchange.weka.loaders_and_savers import resolve_output_file, resolve_output_path
from flowtool.exchange.weka.table_steps import add_deferred_filter_nodes, list_table_inputs
from flowtool.language import tr

CHART_NODE_TYPES = {
    "DataVisualizer": "scatter-plot",
    "ScatterPlotMatrix": "scatter-matrix",
    "AttributeSummarizer": "distributions",
}
_TREE_NODE_TYPES = "decision-tree", "random-forest", "adaboost"
_ROW_HOLDING_NODE_TYPES = "knn", "svm", "hierarchical"


def _list_text_links(builder: FlowBuilder, inputs: StepInputs, text_port: str) -> list[tuple[str, DataStream]]:
    """Return the links into a node that shows any input as text. Its port for plain text is `text_port`."""
    return [
        ("data", add_deferred_filter_nodes(builder, stream))
        if connection_type in TABLE_CONNECTIONS
        else (name if (name := stream.port.partition("_")[0]) in ("model", "chart") else text_port, stream)
        for connection_type, stream in inputs.connections
    ]


def translate_text_viewer(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Add a text viewer, and a second one for inputs that a placeholder blocks, so that the others are displayed.

    A table with a classifier's predictions gets a table viewer, since a summary would not show them.
    """
    inputs.require_connection_types(TEXT_CONNECTION, *TABLE_CONNECTIONS)
    links = _list_text_links(builder, inputs, "scores")
    prediction_links = [link for link in links if link[1].has_predictions]
    runnable_links = [link for link in links if not link[1].is_blocked and link not in prediction_links]
    blocked_links = [link for link in links if link[1].is_blocked and link not in prediction_links]
    texts = [stream for connection_type, stream in inputs.connections if connection_type == TEXT_CONNECTION]
    if runnable_links or blocked_links or not prediction_links:
        node_id = builder.add_node(step, node("text-viewer"), runnable_links or blocked_links)
        texts = texts or [DataStream(node_id, "text", is_blocked=not runnable_links)]
    if runnable_links and blocked_links:
        builder.add_node(step, node("text-viewer"), blocked_links, "waiting")
    for link in prediction_links:
        builder.add_node(step, node("table-viewer"), [link])
    return {TEXT_CONNECTION: texts}


def translate_chart(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    node_type, charts = CHART_NODE_TYPES[step.step_type], []
    for source, suffix in list_table_inputs(builder, inputs):
        axes = step.get_axis_columns(source.schema) if source and node_type == "scatter-plot" else {}
        chart_node = node(node_type, color=source and source.color_column, **axes)
        charts.append(DataStream(builder.add_node(step, chart_node, to_input_links(source), suffix), "chart"))
    return {"image": charts}


def translate_graph_viewer(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types("graph")
    for _, stream in inputs.connections:
        node_type = builder.nodes[stream.node_id].info.type
        is_tree = node_type in _TREE_NODE_TYPES or not isinstance(builder.nodes[stream.node_id], Node)
        viewer_type = "tree-viewer" if is_tree else "dendrogram" if node_type == "hierarchical" else "text-viewer"
        builder.add_node(step, node(viewer_type), [("model", stream)])
    if not inputs.connections:
        builder.add_node(step, node("tree-viewer"), ())
    return {TEXT_CONNECTION: [stream for _, stream in inputs.connections]}


def translate_boundary_plotter(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Train each connected classifier and clusterer on the step's table, and add a chart for it."""
    inputs.require_connection_types("info", *TABLE_CONNECTIONS)
    source = inputs.get_single_stream(TABLE_CONNECTIONS)
    source = source and add_deferred_filter_nodes(builder, source)
    axes = {
        axis: resolve_column_reference(
            step.settings.get_string(f"{axis.upper()}AttName", default), source.schema if source else None
        )
        for axis, default in (("x", "/first"), ("y", "/2"))
    }
    charts = []
    for scheme in builder.list_predecessors(step, "info"):
        if scheme.step_type not in ("Classifier", "Clusterer"):  # not translated
            continue
        if source and not builder.has_input(scheme.name):
            builder.add_link(source, scheme.name, "data")
            if scheme.step_type == "Classifier":  # not translated
                builder.update_params(scheme.name, {"class_column": source.class_reference})
            elif scheme.step_type == "Clusterer" and source.has_class:  # not translated
                builder.update_params(scheme.name, {"columns": [ALL_COLUMNS, EXCLUDE_CLASS]})
        links = [("model", DataStream(scheme.name, "model")), *to_input_links(source)]
        charts.append(DataStream(builder.add_node(step, node("decision-boundary", **axes), links), "chart"))
    builder.warn(step, tr("Weka averages over the other columns. Here they are at their median or mode."))
    return {"image": charts}


def translate_image_viewer(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Translate an ImageViewer or a StripChart. The node that makes a chart also shows it."""
    inputs.require_connection_types("image", "chart")
    return {"image": [stream for _, stream in inputs.connections]}


def translate_text_saver(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(TEXT_CONNECTION, *TABLE_CONNECTIONS)
    path = resolve_output_file(
        step.settings.get_string("file"), (".txt",), builder.directory, partial(builder.warn, step)
    )
    saver = node("save-text", path=path, append=step.settings.get_bool("append", True))
    builder.add_node(step, saver, _list_text_links(builder, inputs, "text"))
    return {}


def translate_image_saver(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types("image")
    charts: list[DataStream | None] = [stream for _, stream in inputs.connections]
    stored_path = step.settings.get_string("file")
    for index, chart in enumerate(charts or [None]):
        stem, dot, extension = stored_path.rpartition(".") if stored_path[-4:-3] == "." else (stored_path, "", "")
        if "${image_count}" not in stem and index:
            stem += "-${image_count}"
        numbered_path = stem.replace("${image_count}", str(index)) + (dot + extension) * (extension.lower() != "gif")
        path = resolve_output_file(numbered_path, CHART_EXTENSIONS, builder.directory, partial(builder.warn, step))
        builder.add_node(step, node("save-chart", path=path), to_input_links(chart, "chart"))
    return {}


def translate_model_saver(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(BATCH_CLASSIFIER, INCREMENTAL_CLASSIFIER, BATCH_CLUSTERER)
    settings = step.settings
    for _, stream in inputs.connections:
        relation = stream.relation * settings.get_bool("includeRelationNameInFilename")
        stem = "_".join(filter(None, [settings.get_string("filenamePrefix"), relation, stream.node_id]))
        directory = settings.get_string("outputDirectory")
        path = resolve_output_path(directory, stem, ".json", builder.directory, partial(builder.warn, step))
        source_node = builder.nodes[stream.node_id]
        holds_rows = (
            source_node.info.type in _ROW_HOLDING_NODE_TYPES or getattr(source_node, "estimator", "") == "kernel"
        )
        saver = node("save-model", path=path, include_rows=holds_rows)
        builder.add_node(step, saver, [("model", replace(stream, port="model"))])
        if holds_rows:
            builder.warn(step, tr("As in Weka, the saved model contains training rows."))
    if not inputs.connections:
        builder.add_node(step, node("save-model"), ())
    builder.warn(step, tr("The model is saved in flowtool's format, which Weka cannot load."))
    return {}
