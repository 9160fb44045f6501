"""Translation of the Weka steps that set variables and run other flows."""

from functools import partial

from flowtool.data import Table
from flowtool.engine import node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.document import WekaStep
from flowtool.exchange.weka.flow_builder import (
    TABLE_CONNECTIONS,
    TEXT_CONNECTION,
    DataStream,
    FlowBuilder,
    StepInputs,
    StepOutputs,
)
from flowtool.exchange.weka.loaders_and_savers import list_cells_as_text, locate_data_file
from flowtool.exchange.weka.table_steps import add_deferred_filter_nodes
from flowtool.exchange.weka.variables import parse_variable_definitions
from flowtool.language import tr

ENVIRONMENT, JOB_SUCCESS = "environment", "jobSuccess"


def translate_variable_setter(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Fixed values are already the flow's variables. A Job loops over the values that come from a column."""
    outputs = inputs.to_outputs()
    if not (definitions := parse_variable_definitions(step.settings.get_string("dynamicVarsInternalRep"))):
        return outputs
    source = inputs.get_single_stream(TABLE_CONNECTIONS)
    if len(definitions) > 1 or source is None or source.table is None or step.connections.keys() - {ENVIRONMENT}:
        raise FlowtoolError(
            tr("flowtool can take only one variable from a table that is known when the flow opens, for a Job.")
        )
    ((key, default),) = definitions.items()
    column_name, _, variable = key.partition("@a@a")
    column = source.table.schema[column_name]
    values = tuple(dict.fromkeys(cell or default for cell in list_cells_as_text(source.table, column)))
    builder.warn(step, tr("The values are copied into For Each, so a change to the table does not affect them."))
    return {ENVIRONMENT: [DataStream(source.node_id, loop=(variable, values))]}


def translate_job(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Link the other flow as a sub-flow. Its outputs are its WriteDataToResult steps."""
    inputs.require_connection_types(ENVIRONMENT, JOB_SUCCESS)
    stored_path = step.settings.get_string("flowFile").removesuffix("--NONE--")
    path = locate_data_file(stored_path, builder.directory, partial(builder.warn, step))
    if loop := next((stream.loop for _, stream in inputs.connections if stream.loop), None):
        job = node("for-each", path=path, over="values", variable=loop[0], values=loop[1])
    else:
        job = node("subflow", path=path)
    node_id, is_blocked = builder.add_node(step, job, ()), any(stream.is_blocked for _, stream in inputs.connections)
    if inputs.connections and not loop:
        builder.warn(step, tr("The sub-flow does not wait for the step before it."))
    if loop:
        builder.warn(step, tr("For Each collects the tables and scores of the runs. Other text is not collected."))
    return {
        JOB_SUCCESS: [DataStream(node_id, port, is_blocked=is_blocked) for port in job.outputs if port != "summary"]
    }


def translate_result_reader(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(JOB_SUCCESS)
    outputs: StepOutputs = {}
    for _, stream in inputs.connections:
        port = builder.nodes[stream.node_id].outputs.get(stream.port)
        is_table = port is not None and port.value_type is Table
        for connection_type in TABLE_CONNECTIONS if is_table else (TEXT_CONNECTION,):
            outputs.setdefault(connection_type, []).append(stream)
    return outputs


def translate_result_writer(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    for _, stream in inputs.connections:
        source = add_deferred_filter_nodes(builder, stream)
        builder.add_node(step, node("subflow-output", name=source.port), [("data", source)])
    return {}


def translate_property_setter(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    builder.warn(step, tr("It is left out, so the settings remain as in this file. A setting can refer to a variable."))
    return {}
