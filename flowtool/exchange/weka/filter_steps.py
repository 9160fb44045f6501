"""Translation of the Weka steps that apply a filter or set the class."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from flowtool.data import CLUSTER_COLUMN
from flowtool.data.column_ranges import EXCLUDE_CLASS
from flowtool.engine import node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.clusterers import (
    CLUSTERABLE_TYPES,
    WEKA_CLUSTERERS,
    list_probability_columns,
    translate_clusterer_options,
)
from flowtool.exchange.weka.document import WekaStep
from flowtool.exchange.weka.filters import TranslatedFilter, make_class_assigner_node, translate_filter_class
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
from flowtool.exchange.weka.options import (
    WekaOptions,
    get_simple_class_name,
    join_options,
    resolve_columns_param,
    tokenize_options,
)
from flowtool.exchange.weka.table_steps import (
    ROW_FILTER_TYPES,
    add_deferred_filter_nodes,
    list_fitted_filters,
    make_filter_output_stream,
)
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

_MAX_CHAINED_FILTERS = 50


def _get_fit_stream(builder: FlowBuilder, inputs: StepInputs) -> DataStream | None:
    """Return the training input, or else the test input."""
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    training, test = inputs.get_single_stream((DATA_SET, TRAINING_SET)), inputs.get_single_stream((TEST_SET,))
    return training or (test and add_deferred_filter_nodes(builder, test))


def translate_class_assigner(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    source = _get_fit_stream(builder, inputs) or DataStream("")
    assigner = make_class_assigner_node(step.settings.get_string("classColumn", "last"), source)
    return add_filter_node(builder, step, inputs, TranslatedFilter(assigner))


def translate_class_value_picker(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    class_column = (_get_fit_stream(builder, inputs) or DataStream("")).class_reference
    picker = node(
        "pick-class-value", class_column=class_column, label=step.settings.get_string("classValue") or "first"
    )
    return add_filter_node(builder, step, inputs, TranslatedFilter(picker))


def translate_filter(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    source, settings = _get_fit_stream(builder, inputs) or DataStream(""), step.settings.get_nested("filter")
    match settings.java_class:
        case "weka.filters.AllFilter":
            return inputs.to_outputs()
        case "weka.filters.MultiFilter":
            tokens = settings.options
            WekaOptions("MultiFilter", tokens, "-F -S", "-D")
            filters = [tokenize_options(value) for flag, value in pairwise(tokens) if flag == "-F"]
            return translate_filter_chain(builder, step, inputs, filters).to_outputs()
        case "weka.filters.unsupervised.attribute.AddCluster":
            return _translate_add_cluster(builder, step, inputs, source)
    return add_filter_node(builder, step, inputs, translate_filter_class(settings.java_class, settings.options, source))


def translate_filter_chain(
    builder: FlowBuilder, step: WekaStep, inputs: StepInputs, filters: Sequence[Sequence[str]]
) -> StepInputs:
    """Add the `filters` that `step` wraps, each a Java class and its options, and return their output."""
    if len(filters) > _MAX_CHAINED_FILTERS:
        raise FlowtoolError(tr("it has over {maximum} steps, which is too many.", maximum=_MAX_CHAINED_FILTERS))
    for index, (java_class, *tokens) in enumerate(filter(None, filters)):
        inner_step = step.make_inner_filter(
            builder.reserve_node_id(f"{step.name} ({get_simple_class_name(java_class)})"),
            java_class,
            join_options(tokens),
            index - len(filters),
        )
        outputs = translate_filter(builder, inner_step, inputs)
        connection_types = [connection_type for connection_type, _ in inputs.connections] or [DATA_SET]
        inputs = StepInputs([(key, stream) for key in connection_types for stream in outputs.get(key, ())])
    return inputs


def add_filter_node(
    builder: FlowBuilder, step: WekaStep, inputs: StepInputs, translated: TranslatedFilter
) -> StepOutputs:
    """Add the filter for the training input, and defer it for the test input. A row filter skips the test rows."""
    source, test = _get_fit_stream(builder, inputs), inputs.get_single_stream((TEST_SET,))
    if translated.difference:
        builder.warn(step, translated.difference)
    node_id = builder.add_node(step, translated.node, to_input_links(source))
    result = make_filter_output_stream(
        builder, step, translated.node, source or DataStream(""), node_id, translated.port
    )
    outputs = {connection_type: [result] for connection_type in TABLE_CONNECTIONS}
    if test and len(inputs.connections) > 1:
        if translated.node.info.type not in ROW_FILTER_TYPES:
            fitted_filters = list_fitted_filters(test, step, translated.node)
            test = replace(test, fitted_filters=fitted_filters, deferred_filters=(*test.deferred_filters, step))
        outputs[TEST_SET] = [test]
    return outputs


def _translate_add_cluster(builder: FlowBuilder, step: WekaStep, inputs: StepInputs, source: DataStream) -> StepOutputs:
    options = WekaOptions("AddCluster", step.settings.get_nested("filter").options, "-W -I -serialized")
    if options.get_string("-serialized").endswith(".model"):
        options.reject("-serialized")
    java_class, *tokens = options.get_class_with_options("-W", "SimpleKMeans")
    name = get_simple_class_name(java_class)
    if (node_type := next((key for key, weka_name in WEKA_CLUSTERERS.items() if weka_name == name), None)) is None:
        raise FlowtoolError(tr("flowtool has no equivalent of the clusterer {name}.", name=quote_value(name)))
    params, column_ranges = translate_clusterer_options(node_type, tokens)
    ignored = [f"#not {ranges[1:]}" for ranges in options.get_column_ranges("-I", "", invert_flag="")]  # not translated
    ranges = [*column_ranges, *ignored, *[EXCLUDE_CLASS] * source.has_class]
    clusterer = node(node_type, columns=resolve_columns_param(ranges, CLUSTERABLE_TYPES, source.schema), **params)
    k = params.get("k")
    names = [f"cluster{number + 1}" for number in range(k)] if isinstance(k, int) and k <= 10_000 else []
    if not names:
        builder.warn(
            step, tr("K is not known before the run, so the clusters and their probabilities keep their names.")
        )
    clusterer = clusterer.with_params({"names": names, "values": "prepared"})
    node_id = builder.add_node(step, clusterer, to_input_links(source if source.node_id else None))
    result = replace(
        source,
        node_id=node_id,
        port="data",
        table=None,
        fitted_filters=(*source.fitted_filters, step.name),
        color_column=CLUSTER_COLUMN,
    )

    def remove_probabilities(stream: DataStream, suffix: str) -> DataStream:
        if not (columns := list_probability_columns(node_type, names, source.schema)):
            return stream
        removal = node("remove-columns", columns=columns)
        return replace(stream, node_id=builder.add_node(step, removal, to_input_links(stream), suffix, column_shift=2))

    output = remove_probabilities(result, "columns")
    outputs = {connection_type: [output] for connection_type in TABLE_CONNECTIONS}
    if (test := inputs.get_single_stream((TEST_SET,))) and len(inputs.connections) > 1 and not test.folds:
        links = [("model", replace(result, port="model")), ("data", test)]
        test_id = builder.add_node(step, node("apply-model", values="prepared"), links, "test", column_shift=1)
        outputs[TEST_SET] = [remove_probabilities(replace(result, node_id=test_id), "test columns")]  # not translated
    return outputs
