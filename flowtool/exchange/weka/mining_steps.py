"""Translation of Weka's steps for association rules and attribute selection."""

from dataclasses import replace

from flowtool.engine import node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.apriori import translate_fpgrowth_options
from flowtool.exchange.weka.attribute_selection import make_selection_node
from flowtool.exchange.weka.document import WekaStep
from flowtool.exchange.weka.filter_steps import add_filter_node
from flowtool.exchange.weka.filters import TranslatedFilter
from flowtool.exchange.weka.flow_builder import (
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
from flowtool.exchange.weka.options import get_simple_class_name, join_options
from flowtool.exchange.weka.table_steps import get_single_table_input
from flowtool.language import tr
from flowtool.utils.formatting import quote_value


def translate_associator(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    settings = step.settings.get_nested("associator")
    name, tokens = get_simple_class_name(settings.java_class), settings.options
    if name == "FPGrowth":
        rules_node = node("association-rules", **translate_fpgrowth_options(tokens))
        builder.warn(step, tr("The rules are searched as by Apriori, so their order and their number may differ."))
    elif name == "Apriori":  # not translated
        rules_node = node("association-rules", weka_options=join_options(tokens))
    else:
        raise FlowtoolError(
            tr("flowtool has no equivalent of Weka's {name}.", name=quote_value(step.display_class_name))
        )
    source = get_single_table_input(builder, inputs)
    node_id = builder.add_node(step, rules_node, to_input_links(source))
    return {TEXT_CONNECTION: [DataStream(node_id, "chart", is_blocked=source is None or source.is_blocked)]}


def translate_search_strategy(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """The search is a setting of the evaluator's node, which finds this step with `list_predecessors`."""
    return {}


def translate_attribute_evaluator(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    training = inputs.get_single_stream((DATA_SET, TRAINING_SET))
    evaluator = step.settings.get_nested("evaluator")
    searches = (other.settings.get_nested("searchStrategy") for other in builder.list_predecessors(step, "info"))
    search = next(([search.java_class, *search.options] for search in searches if search.java_class), [])
    class_column = (training or DataStream("")).class_reference
    selection_node, difference = make_selection_node([evaluator.java_class, *evaluator.options], search, class_column)
    outputs = add_filter_node(builder, step, inputs, TranslatedFilter(selection_node, difference=difference))
    if training and training.folds and step.connections.get(TEXT_CONNECTION):
        builder.warn(step, tr("Weka summarizes the selections of the folds. Here the selection on all rows is shown."))
    report = replace(outputs[TRAINING_SET][0], port="chart", folds=None)
    return {key: outputs[key] for key in (DATA_SET, TRAINING_SET, TEST_SET)} | {TEXT_CONNECTION: [report]}
