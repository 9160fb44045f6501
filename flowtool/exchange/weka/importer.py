"""Import of a KnowledgeFlow file as a flow."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from flowtool.engine import Flow, Note
from flowtool.engine.flow_schema import MAX_NODES, MAX_NOTE_CHARACTERS
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka import (
    classifier_steps,
    cluster_steps,
    filter_steps,
    job_steps,
    mining_steps,
    output_steps,
    row_steps,
    table_steps,
)
from flowtool.exchange.weka.document import WekaStep, read_kf_document
from flowtool.exchange.weka.flow_builder import (
    BATCH_CLASSIFIER,
    BATCH_CLUSTERER,
    DATA_SET,
    INCREMENTAL_CLASSIFIER,
    TABLE_CONNECTIONS,
    TEST_SET,
    TRAINING_SET,
    DataStream,
    FlowBuilder,
    StepInputs,
    StepOutputs,
)
from flowtool.exchange.weka.variables import collect_variables
from flowtool.language import tr
from flowtool.utils.files import StrPath, make_absolute
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.json_validation import prefix_errors


def _translate_prediction_appender(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    if any(connection_type in (BATCH_CLASSIFIER, INCREMENTAL_CLASSIFIER) for connection_type, _ in inputs.connections):
        return classifier_steps.translate_classifier_appender(builder, step, inputs)
    return cluster_steps.translate_prediction_appender(builder, step, inputs)


_PASS_THROUGH_STEPS = (
    "InstanceStreamToBatchMaker",
    "Block",
    "Dummy",
    "MakeResourceIntensive",
    "AlterRelationName",
)  # not translated
_TRANSLATORS: dict[str, Callable[[FlowBuilder, WekaStep, StepInputs], StepOutputs]] = {  # not translated
    "Loader": table_steps.translate_loader,
    "DataGrid": table_steps.translate_data_grid,
    "TrainingSetMaker": table_steps.translate_train_or_test_set_maker,
    "TestSetMaker": table_steps.translate_train_or_test_set_maker,
    "TrainTestSplitMaker": table_steps.translate_train_test_split,
    "Saver": table_steps.translate_saver,
    "Filter": filter_steps.translate_filter,
    "ClassAssigner": filter_steps.translate_class_assigner,
    "ClassValuePicker": filter_steps.translate_class_value_picker,
    "Sorter": row_steps.translate_sorter,
    "Appender": row_steps.translate_appender,
    "Join": row_steps.translate_join,
    "FlowByExpression": row_steps.translate_flow_by_expression,
    **dict.fromkeys(_PASS_THROUGH_STEPS, row_steps.translate_pass_through),
    "Clusterer": cluster_steps.translate_clusterer,
    "ClustererPerformanceEvaluator": cluster_steps.translate_evaluator,
    "PredictionAppender": _translate_prediction_appender,
    "CrossValidationFoldMaker": classifier_steps.translate_fold_maker,
    "Classifier": classifier_steps.translate_classifier,
    "ClassifierPerformanceEvaluator": classifier_steps.translate_classifier_evaluator,
    "IncrementalClassifierEvaluator": classifier_steps.translate_incremental_evaluator,
    "ModelPerformanceChart": classifier_steps.translate_performance_chart,
    "CostBenefitAnalysis": classifier_steps.translate_performance_chart,
    "Associator": mining_steps.translate_associator,
    "ASSearchStrategy": mining_steps.translate_search_strategy,
    "ASEvaluator": mining_steps.translate_attribute_evaluator,
    "SetVariables": job_steps.translate_variable_setter,
    "Job": job_steps.translate_job,
    "GetDataFromResult": job_steps.translate_result_reader,
    "WriteDataToResult": job_steps.translate_result_writer,
    "SetPropertiesFromEnvironment": job_steps.translate_property_setter,
    "BoundaryPlotter": output_steps.translate_boundary_plotter,
    "TextViewer": output_steps.translate_text_viewer,
    "WriteWekaLog": output_steps.translate_text_viewer,
    "GraphViewer": output_steps.translate_graph_viewer,
    "ImageViewer": output_steps.translate_image_viewer,
    "StripChart": output_steps.translate_image_viewer,
    **dict.fromkeys(output_steps.CHART_NODE_TYPES, output_steps.translate_chart),
    "TextSaver": output_steps.translate_text_saver,
    "ImageSaver": output_steps.translate_image_saver,
    "SerializedModelSaver": output_steps.translate_model_saver,
}
_FOLD_AWARE_STEPS = (
    "Filter",
    "ClassAssigner",
    "ClassValuePicker",
    "Classifier",
    "ASEvaluator",
    *_PASS_THROUGH_STEPS,
)  # not translated
_CONTROL_CONNECTIONS = "info", job_steps.ENVIRONMENT, job_steps.JOB_SUCCESS
"""These need not carry a stream."""
_PORT_BY_CONNECTION = {
    DATA_SET: "data",
    TRAINING_SET: "data",
    TEST_SET: "test",
    BATCH_CLUSTERER: "data",
    BATCH_CLASSIFIER: "model",
}
_NOTE_LINE_HEIGHT, _NOTE_LINE_LENGTH = 18, 30


def read_kf(path: StrPath, encoding: str | None = None) -> tuple[Flow, list[str]]:
    """Return the imported flow, and a warning for each difference from Weka's behavior.

    The flow has no path, so Save cannot overwrite the .kf file. Data files are read, within a budget, to
    resolve Weka's column indices to names. `encoding` applies to a flow or data file that is not in UTF-8.
    """
    path = make_absolute(path)
    document = read_kf_document(path, encoding)
    with prefix_errors(path.name):
        builder = FlowBuilder(path.parent, document.steps, collect_variables(document.steps), encoding)
        steps = {step.name: builder.substitution.substitute_step(step) for step in document.steps if not step.is_note}
    incoming: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for step in steps.values():
        for connection_type, targets in step.connections.items():
            for target in dict.fromkeys(targets):
                incoming[target].append((step.name, _normalize_connection_type(connection_type)))
                if target not in steps:
                    builder.warn(
                        step, tr("It is connected to {name}, which is not in the file.", name=quote_value(target))
                    )
    outputs_by_step: dict[str, StepOutputs] = {}
    with prefix_errors(path.name):
        for name in _sort_topologically({name: [source for source, _ in incoming[name]] for name in steps}):
            outputs_by_step[name] = _translate_step(
                builder, steps[name], _collect_inputs(builder, steps[name], incoming[name], outputs_by_step)
            )
            if len(builder.nodes) > MAX_NODES:
                raise FlowtoolError(
                    tr("it would make over {maximum} nodes, which is too many.", maximum=f"{MAX_NODES:,}")
                )
    for step in document.steps:
        if step.is_note:
            _add_note(builder, step)
    return builder.build(document.flow_name or path.stem), list(dict.fromkeys(builder.warnings))


def _normalize_connection_type(connection_type: str) -> str:
    """A stream of single rows runs as one table."""
    return DATA_SET if connection_type == "instance" else connection_type


def _sort_topologically(predecessors: dict[str, list[str]]) -> list[str]:
    try:
        return list(TopologicalSorter(predecessors).static_order())
    except CycleError as error:
        raise FlowtoolError(
            tr("its steps are connected in a cycle: {names}.", names=format_name_list(error.args[1]))
        ) from None


def _collect_inputs(
    builder: FlowBuilder, step: WekaStep, incoming: Sequence[tuple[str, str]], outputs_by_step: dict[str, StepOutputs]
) -> StepInputs:
    connections: dict[tuple[object, ...], tuple[str, DataStream]] = {}
    for source, connection_type in incoming:
        if not outputs_by_step[source].get(connection_type) and connection_type not in _CONTROL_CONNECTIONS:
            message_args = {"source": quote_value(source), "connection_type": quote_value(connection_type)}
            builder.warn(
                step,
                tr("{source} gives nothing of type {connection_type}, so that connection is left out.", **message_args),
            )
        connections |= {
            (connection_type, stream.node_id, stream.port, len(stream.deferred_filters)): (
                connection_type,
                replace(stream, target_step=""),
            )
            for stream in outputs_by_step[source].get(connection_type, ())
            if stream.target_step in ("", step.name)
        }
    return StepInputs(list(connections.values()))


def _translate_step(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Add the nodes for `step`, or a placeholder if it cannot be translated, and return its output streams."""
    try:
        if step.step_type not in _TRANSLATORS:
            raise FlowtoolError(
                tr("flowtool has no equivalent of Weka's {name}.", name=quote_value(step.display_class_name))
            )
        outputs = _TRANSLATORS[step.step_type](builder, step, inputs)
    except FlowtoolError as error:
        node_id = builder.add_placeholder(
            step,
            str(error),
            [(_get_port_name(connection_type), stream) for connection_type, stream in inputs.connections],
        )
        return _make_placeholder_outputs(node_id, step, inputs)
    has_folds = any(stream.folds and key in TABLE_CONNECTIONS for key, stream in inputs.connections)
    if has_folds and step.step_type not in _FOLD_AWARE_STEPS:
        builder.warn(step, tr("In Weka each fold reaches this step separately. Here it gets all rows at once."))
    return outputs


def _make_placeholder_outputs(node_id: str, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Keep the class, the folds and the test rows, so that the later nodes suit a replacement of the placeholder."""
    source = next((stream for key, stream in inputs.connections if key in TABLE_CONNECTIONS), DataStream(""))
    test = next((stream for key, stream in inputs.connections if key == TEST_SET), None)
    blocked = DataStream(node_id, is_blocked=True, has_class=source.has_class, folds=source.folds)
    clustered_test = test and replace(blocked, port=_PORT_BY_CONNECTION[TEST_SET])
    return {
        key: [
            replace(blocked, port=_get_port_name(key), test_stream=test if key == BATCH_CLASSIFIER else clustered_test)
        ]
        for key in map(_normalize_connection_type, step.connections)
    }


def _get_port_name(connection_type: str) -> str:
    return _PORT_BY_CONNECTION.get(connection_type) or re.sub(r"\W", "_", connection_type) or "data"


def _add_note(builder: FlowBuilder, step: WekaStep) -> None:
    text = step.settings.get_string("noteText")
    if len(text) > MAX_NOTE_CHARACTERS:
        builder.warn(step, tr("The note is cut to {maximum} characters.", maximum=f"{MAX_NOTE_CHARACTERS:,}"))
        text = text[:MAX_NOTE_CHARACTERS]
    if re.search(r"(?i)<html>|<br ?/?>", text):
        text = re.sub(r"(?i)<br ?/?>|</(?:p|li|h[1-6]|div)>", "\n", text)
        text = html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", "", text)).strip()
    line_count = sum(len(line) // _NOTE_LINE_LENGTH + 1 for line in text.splitlines())
    builder.add_note(step, Note(text), min(1000, _NOTE_LINE_HEIGHT * line_count + 20))
