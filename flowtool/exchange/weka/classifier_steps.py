"""Translation of Weka's classifiers, and of the steps that evaluate or apply them."""

from dataclasses import replace
from typing import Any

from flowtool.data import Column, ColumnType, Role, Schema
from flowtool.data.column_ranges import ALL_COLUMNS
from flowtool.engine import Node, get_node_types, node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.document import StepSettings, WekaStep
from flowtool.exchange.weka.filter_steps import translate_filter_chain
from flowtool.exchange.weka.flow_builder import (
    BATCH_CLASSIFIER,
    DATA_SET,
    INCREMENTAL_CLASSIFIER,
    TABLE_CONNECTIONS,
    TEST_SET,
    TEXT_CONNECTION,
    TRAINING_SET,
    DataStream,
    FlowBuilder,
    Folds,
    StepInputs,
    StepOutputs,
    to_input_links,
)
from flowtool.exchange.weka.options import WekaOptions, get_simple_class_name, join_options, split_inner_options
from flowtool.exchange.weka.table_steps import get_single_table_input
from flowtool.language import tr
from flowtool.model.supervised.model import PREDICTION_COLUMN, PROBABILITY_PREFIX
from flowtool.utils.formatting import quote_value

_MAX_WRAPPER_DEPTH = 5
_SELECTION_FILTER = "weka.filters.supervised.attribute.AttributeSelection"
_DEFAULT_WRAPPED_FILTER = "weka.filters.supervised.attribute.Discretize"


def translate_fold_maker(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Mark the stream with its folds. The evaluator's node divides the rows, so this step needs none."""
    settings, source = step.settings, get_single_table_input(builder, inputs)
    tokens = ["seed", settings.get_string("seed", "1"), "numFolds", settings.get_string("numFolds", "10")]
    options = WekaOptions(step.step_type, tokens, "seed numFolds")
    evaluator = node(
        "cross-validate",
        folds=options.get_int("numFolds", 10),
        seed=options.get_int("seed", 1),
        shuffle=not settings.get_bool("preserveOrder"),
        refit=not (source and (source.fitted_filters or source.has_row_filter)),
    )
    streams = [replace(source, folds=Folds(source, evaluator))] if source else []
    return {TRAINING_SET: streams, TEST_SET: streams}


def _unwrap_meta_classifiers(settings: StepSettings) -> tuple[str, list[str], list[list[str]]]:
    """Return the base classifier's class and options, and the class and options of each filter that precedes it."""
    java_class, tokens, filters = settings.java_class, settings.options, []
    for _ in range(_MAX_WRAPPER_DEPTH):
        name, (own_tokens, inner_tokens) = get_simple_class_name(java_class), split_inner_options(tokens)
        if name == "FilteredClassifier":
            flags = "-F -S -W -batch-size -num-decimal-places", "-doNotCheckForModifiedClassAttribute"
            options = WekaOptions(name, own_tokens, *flags)
            filters.append(options.get_class_with_options("-F", _DEFAULT_WRAPPED_FILTER))
        elif name == "AttributeSelectedClassifier":
            options = WekaOptions(name, own_tokens, "-E -S -W -batch-size -num-decimal-places")
            selection = [
                token for flag in ("-E", "-S") if flag in options for token in (flag, options.get_string(flag))
            ]
            filters.append([_SELECTION_FILTER, *selection])
        else:
            break
        java_class, tokens = options.get_string("-W", "weka.classifiers.trees.J48"), inner_tokens
    return java_class, tokens, filters


def _make_learner_node(java_class: str, tokens: list[str]) -> Node:
    name = get_simple_class_name(java_class)
    if name == "DecisionStump":
        name, tokens = "AdaBoostM1", ["-I", "1", "-W", java_class, "--", *tokens]
    for node_class in get_node_types().values():
        if name in getattr(node_class, "weka_class_names", ()) and hasattr(node_class, "fit_predictor"):
            return node_class.create({"weka_options": join_options([name, *tokens])})
    raise FlowtoolError(tr("flowtool has no equivalent of the classifier {name}.", name=quote_value(name)))


def find_weka_class_column(stream: DataStream) -> Column | None:
    """Return the class column of `stream`, which by default is the last, or None if its schema is unknown."""
    columns = list(stream.schema or ())
    return next((c for c in columns if stream.has_class and c.role == Role.CLASS), columns[-1] if columns else None)


def translate_classifier(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    java_class, tokens, filters = _unwrap_meta_classifiers(step.settings.get_nested("classifier"))
    learner: Any = _make_learner_node(java_class, tokens)
    if model_file := step.settings.get_string("loadClassifierFileName"):
        raise FlowtoolError(tr("flowtool cannot load the Java model {file}.", file=quote_value(model_file, 200)))
    inputs = StepInputs([connection for connection in inputs.connections if connection[0] != "info"])
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    inputs = translate_filter_chain(builder, step, inputs, filters)
    training, test = inputs.get_single_stream((DATA_SET, TRAINING_SET)), inputs.get_single_stream((TEST_SET,))
    source = training or DataStream("")
    params = {"class_column": source.class_reference, "columns": _select_all_columns(source.schema)}
    node_id = builder.add_node(step, learner.with_params(params), to_input_links(training))
    if not learner.reproduces_weka():
        builder.warn(
            step, tr("This learner has Weka's settings but another implementation, so its results differ a little.")
        )
    if source.folds and any(step.connections.get(key) for key in (TEXT_CONNECTION, "graph")):
        builder.warn(step, tr("Weka shows the model of each fold. Here the model of all rows is shown."))
    if test and test.fitted_filters != source.fitted_filters and not (source.is_blocked or test.is_blocked):
        builder.warn(
            step,
            tr(
                "The test rows go through different filters from the training rows, but a model always applies its own."
            ),
        )
    model = replace(source, node_id=node_id, port="model", test_stream=test, training_stream=training)
    model = replace(model, algorithm_name=step.display_class_name)
    return {key: [model] for key in (BATCH_CLASSIFIER, INCREMENTAL_CLASSIFIER, TEXT_CONNECTION, "graph", "info")}


def _select_all_columns(schema: Schema | None) -> list[str] | None:
    """Return the `columns` parameter that, as in Weka, includes the id columns."""
    has_only_features = schema is not None and all(column.role in (Role.FEATURE, Role.CLASS) for column in schema)
    return None if has_only_features else [ALL_COLUMNS]


def _add_evaluation_node(builder: FlowBuilder, step: WekaStep, model: DataStream | None) -> DataStream:
    """Add the node that scores `model` on its folds or on its test rows, and return the stream of its scores."""
    source = model or DataStream("")
    test = source.folds.source if source.folds else source.test_stream
    evaluator = source.folds.evaluator if source.folds else node("evaluate-predictions")
    node_id = builder.add_node(step, evaluator, [*to_input_links(model, "model"), *to_input_links(test)])
    if source.folds and source.has_row_filter and not source.folds.source.has_row_filter:
        builder.warn(step, tr("The relative errors differ from Weka's, whose baseline is fitted on the filtered rows."))
    is_blocked = source.is_blocked or test is None or test.is_blocked
    return replace(source, node_id=node_id, port="scores", is_blocked=is_blocked, folds=None)


def translate_classifier_evaluator(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(BATCH_CLASSIFIER)
    models: list[DataStream | None] = [stream for _, stream in inputs.connections]
    if step.settings.get_bool("evaluateWithRespectToCosts"):
        builder.warn(step, tr("The cost matrix is left out. Set the costs of errors in Performance Curves."))
    scores = [_add_evaluation_node(builder, step, model) for model in models or [None]]
    return dict.fromkeys((TEXT_CONNECTION, "thresholdData", "visualizableError"), scores)


def translate_incremental_evaluator(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(INCREMENTAL_CLASSIFIER)
    model = inputs.get_single_stream((INCREMENTAL_CLASSIFIER,))
    tokens = ["window", step.settings.get_string("chartingEvalWindowSize", "0")]
    window = max(0, WekaOptions(step.step_type, tokens, "window").get_int("window", 0))
    curve_node = node("learning-curve", shuffle=False, window=window or None)
    node_id = builder.add_node(step, curve_node, to_input_links(model, "model"))
    scores = DataStream(node_id, "scores", is_blocked=model is None or model.is_blocked)
    return {TEXT_CONNECTION: [scores], "chart": [replace(scores, port="chart")]}


def translate_performance_chart(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Add the curves of the first class for threshold data, and a plot for each connection of errors."""
    inputs.require_connection_types("thresholdData", "visualizableError")
    curves = [stream for connection_type, stream in inputs.connections if connection_type == "thresholdData"]
    runnable_curves, node_ids = [stream for stream in curves if not stream.is_blocked], []
    for streams in filter(None, [runnable_curves, [stream for stream in curves if stream.is_blocked]]):
        curves_node = node("performance-curves", positive_class="#first")
        node_ids.append(builder.add_node(step, curves_node, [("scores", stream) for stream in streams]))
    for connection_type, stream in inputs.connections:
        if connection_type == "visualizableError":
            node_ids.append(_add_error_plot_node(builder, step, stream))
    node_ids = node_ids or [builder.add_node(step, node("performance-curves", positive_class="#first"), ())]
    return {"image": [DataStream(node_id, "chart") for node_id in node_ids]}


def _add_error_plot_node(builder: FlowBuilder, step: WekaStep, scores: DataStream) -> str:
    column = find_weka_class_column(scores)
    if scores.algorithm_name == "LinearRegression" or (column and column.type == ColumnType.NUMERIC):
        return builder.add_node(step, node("performance-curves"), [("scores", scores)])
    axes = step.get_axis_columns(scores.schema) or ({"x": column.name, "y": PREDICTION_COLUMN} if column else {})
    plot = node(
        "scatter-plot", color="outcome" if column else None, centres=False, **(axes or {"y": PREDICTION_COLUMN})
    )
    return builder.add_node(step, plot, [("data", replace(scores, port="data"))])


def translate_classifier_appender(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Add the predictions for each kind of table that the step outputs, under Weka's column names."""
    inputs.require_connection_types(BATCH_CLASSIFIER, INCREMENTAL_CLASSIFIER)
    model = inputs.get_single_stream((BATCH_CLASSIFIER, INCREMENTAL_CLASSIFIER)) or DataStream("")
    is_incremental, outputs = inputs.connections[0][0] == INCREMENTAL_CLASSIFIER, StepOutputs()
    connection_types = [key for key in (TRAINING_SET, TEST_SET) if step.connections.get(key)] or [TEST_SET]
    for connection_type in [DATA_SET] if is_incremental else connection_types:
        suffix, links = "test" * bool(outputs), [("model", model)]
        if is_incremental:
            predictor = node("learning-curve", shuffle=False)
        elif connection_type == TEST_SET and model.folds:
            predictor, links = model.folds.evaluator, [*links, ("data", model.folds.source)]
            builder.warn(step, tr("Weka outputs each fold separately. Here all rows are in one table."))
        else:
            predictor = node("apply-model", values="prepared", allow_mismatch=True)
            links += to_input_links(model.test_stream if connection_type == TEST_SET else model.training_stream)
        predictor_suffix = f"{suffix} predictions".strip()  # not translated
        node_id = builder.add_node(step, predictor, links, predictor_suffix, column_shift=-2)
        stream = DataStream(node_id, relation=model.relation, has_class=model.has_class, is_blocked=model.is_blocked)
        outputs[connection_type] = [_add_weka_naming_nodes(builder, step, model, stream, suffix)]
    return outputs


def _add_weka_naming_nodes(
    builder: FlowBuilder, step: WekaStep, model: DataStream, stream: DataStream, suffix: str
) -> DataStream:
    column = find_weka_class_column(model)
    probabilities = {
        PROBABILITY_PREFIX + label: f"{model.algorithm_name}_prob_{label}"
        for label in (column.labels if column else ())
    }
    rename, dropped = {PREDICTION_COLUMN: f"class_predicted_by: {model.algorithm_name}"}, list(probabilities)
    if probabilities and step.settings.get_bool("appendProbabilities"):
        rename, dropped = probabilities, [PREDICTION_COLUMN]
    if column is None:
        builder.warn(
            step, tr("The classes are not known before the run, so the probability columns are kept as they are.")
        )
    if dropped:
        removal, removal_suffix = node("remove-columns", columns=dropped), f"{suffix} columns".strip()  # not translated
        node_id = builder.add_node(step, removal, to_input_links(stream), removal_suffix, column_shift=-1)
        stream = replace(stream, node_id=node_id)
    node_id = builder.add_node(step, node("edit-columns", rename=rename), to_input_links(stream), suffix)
    return replace(stream, node_id=node_id, has_predictions=True)
