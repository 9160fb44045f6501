"""Translation of the Weka steps that load, preprocess and save tables."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from flowtool.engine import Node, node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.document import WekaStep
from flowtool.exchange.weka.flow_builder import (
    DATA_SET,
    TABLE_CONNECTIONS,
    TEST_SET,
    TRAINING_SET,
    DataStream,
    FlowBuilder,
    StepInputs,
    StepOutputs,
    to_input_links,
)
from flowtool.exchange.weka.loaders_and_savers import (
    locate_data_file,
    make_data_grid_node,
    make_database_node,
    make_loader_node,
    make_saver_node,
)
from flowtool.exchange.weka.options import WekaOptions
from flowtool.language import tr

_STATELESS_NODE_TYPES = (
    "remove-columns",
    "edit-columns",
    "numeric-to-nominal",
    "nominal-to-binary",
    "formula",
    "pick-class-value",
)
ROW_FILTER_TYPES = "resample", "shuffle", "split", "filter-rows", "remove-duplicates"
_JAVA_SEED_MODULUS = 2**48


def translate_loader(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types()
    settings = step.settings.get_nested("loader")
    if step.display_class_name == "DatabaseLoader":
        database_node = make_database_node(settings, "", partial(builder.warn, step))
        return {DATA_SET: [DataStream(builder.add_node(step, database_node, ()), relation="QueryResult")]}
    stored_path = settings.get_string("filePath")
    actual_path = builder.substitution.substitute_text(stored_path)
    path = locate_data_file(actual_path, builder.directory, partial(builder.warn, step))
    step_node = make_loader_node(settings, path, builder.try_load_table, builder.encoding)
    table = builder.try_load_table(step_node)
    relation = Path(path).name.partition(".")[0] if table is None else table.name
    stream = DataStream(builder.add_node(step, step_node, ()), table=table, relation=relation)
    if actual_path != stored_path and Path(actual_path) == Path(path):
        builder.path_templates[stream.node_id] = stored_path
    return {DATA_SET: [stream]}


def translate_data_grid(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types()
    grid = make_data_grid_node(step.settings.get_string("data"), builder.try_load_table)
    stream = DataStream(builder.add_node(step, grid, ()), table=builder.try_create_table(grid), relation="DataGrid")
    return {DATA_SET: [stream]}


def translate_train_or_test_set_maker(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Translate a TrainingSetMaker or TestSetMaker. It changes only the connection type, so it needs no node."""
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    if step.step_type == "TestSetMaker":
        return {TEST_SET: [stream for _, stream in inputs.connections]}
    return {TRAINING_SET: [add_deferred_filter_nodes(builder, stream) for _, stream in inputs.connections]}


def translate_train_test_split(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    settings, source = step.settings, inputs.get_single_stream(TABLE_CONNECTIONS)
    tokens = ["seed", settings.get_string("seed", "1"), "trainPercent", settings.get_string("trainPercent", "66")]
    options = WekaOptions(step.step_type, tokens, "seed trainPercent")
    percent, seed = options.get_float("trainPercent", 66), options.get_int("seed", 1) % _JAVA_SEED_MODULUS
    step_node = node("split", percent=percent, seed=seed, shuffle=not settings.get_bool("preserveOrder"), as_weka=True)
    source = source and add_deferred_filter_nodes(builder, source)
    node_id, source = builder.add_node(step, step_node, to_input_links(source)), source or DataStream("")
    split_tables = builder.try_run_filter(step_node, source.table)
    ports = {TRAINING_SET: "train", TEST_SET: "test"}
    return {
        connection_type: [replace(source, node_id=node_id, port=port, table=split_tables.get(port))]
        for connection_type, port in ports.items()
    }


def get_single_table_input(builder: FlowBuilder, inputs: StepInputs) -> DataStream | None:
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    source = inputs.get_single_stream(TABLE_CONNECTIONS)
    return source and add_deferred_filter_nodes(builder, source)


def list_fitted_filters(source: DataStream, step: WekaStep, step_node: Node) -> tuple[str, ...]:
    """Return the fitted filters of the stream `source` once it has been through `step`."""
    is_fitted = step_node.info.type not in (*_STATELESS_NODE_TYPES, *ROW_FILTER_TYPES)
    return (*source.fitted_filters, step.name) if is_fitted else source.fitted_filters


def make_filter_output_stream(
    builder: FlowBuilder, step: WekaStep, step_node: Node, source: DataStream, node_id: str, port: str = "data"
) -> DataStream:
    table = builder.try_run_filter(step_node, source.table).get(port)
    stream = replace(source, node_id=node_id, port=port, table=table)
    if step.display_class_name == "ClassAssigner":
        return replace(stream, has_class="class" in dict(step_node)["roles"].values())
    relation = f"{source.relation}-{step.display_class_name}{''.join(step.settings.get_nested('filter').options)}"[:200]
    return replace(
        stream,
        has_class=source.has_class and (table is None or any(column.role == "class" for column in table.schema)),
        fitted_filters=list_fitted_filters(source, step, step_node),
        has_row_filter=source.has_row_filter or step_node.info.type in ROW_FILTER_TYPES,
        relation=relation,
        color_column=source.color_column if step_node.info.type != "remove-columns" else None,
    )


def add_deferred_filter_nodes(builder: FlowBuilder, stream: DataStream) -> DataStream:
    """Return `stream` after adding nodes for its deferred filters, for a step that does not replay them itself."""
    deferred_filters, stream = stream.deferred_filters, replace(stream, deferred_filters=())
    for step in deferred_filters:
        key = stream.node_id, stream.port, step.name
        if key not in builder.test_filter_copies:
            builder.test_filter_copies[key] = _add_test_set_filter_node(builder, step, stream)
        stream = builder.test_filter_copies[key]
    return stream


def _add_test_set_filter_node(builder: FlowBuilder, step: WekaStep, source: DataStream) -> DataStream:
    step_node = builder.nodes[step.name]
    assert isinstance(step_node, Node)
    if source.folds:  # the training stream has all rows too
        node_id = step.name
    elif step_node.info.type in _STATELESS_NODE_TYPES:
        node_id = builder.add_node(step, step_node, to_input_links(source), "test")
    else:
        links = [("data", source), ("train", DataStream(step.name))]
        node_id = builder.add_node(step, node("apply-filters"), links, "test", column_shift=1)
        return replace(source, node_id=node_id, port="data", table=None)
    stream = make_filter_output_stream(builder, step, step_node, source, node_id)
    return replace(stream, fitted_filters=source.fitted_filters)


def translate_saver(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    sources = list_table_inputs(builder, inputs)
    if len(sources) > 2 or (len(sources) == 2 and not sources[1][1]):
        raise FlowtoolError(tr("Several tables or models reach this step, and flowtool can take only one here."))
    for source, suffix in sources:
        name_suffix, relation = suffix and f"-{suffix}", source.relation if source else ""
        warn = partial(builder.warn, step)
        if step.display_class_name == "DatabaseSaver":
            step_node = make_database_node(step.settings.get_nested("saver"), relation + name_suffix, warn)
        else:
            step_node = make_saver_node(step.settings, relation, name_suffix, builder.directory, warn)
        builder.add_node(step, step_node, to_input_links(source), suffix)
    if len(sources) > 1:
        builder.warn(step, tr("Weka writes the training and test rows over each other. Here each gets its own file."))
    return {}


def list_table_inputs(builder: FlowBuilder, inputs: StepInputs) -> list[tuple[DataStream | None, str]]:
    """Return the stream and node id suffix of each input, for a step that needs one node per table.

    Test inputs come last, and get the suffix "test" unless they are the first input.
    """
    sorted_inputs = sorted(inputs.connections, key=lambda connection: connection[0] == TEST_SET)
    streams = [
        (add_deferred_filter_nodes(builder, stream), "test" if index and connection_type == TEST_SET else "")
        for index, (connection_type, stream) in enumerate(sorted_inputs)
    ]
    return [*streams] or [(None, "")]
