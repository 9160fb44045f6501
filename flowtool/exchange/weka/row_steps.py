"""Translation of the Weka steps that sort, combine and route rows."""

from dataclasses import replace
from itertools import batched

from flowtool.engine import node
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.document import WekaStep
from flowtool.exchange.weka.expressions import resolve_column_reference, translate_routing_rule
from flowtool.exchange.weka.flow_builder import (
    DATA_SET,
    TABLE_CONNECTIONS,
    DataStream,
    FlowBuilder,
    StepInputs,
    StepOutputs,
    to_input_links,
)
from flowtool.exchange.weka.table_steps import add_deferred_filter_nodes, get_single_table_input
from flowtool.language import tr
lazy from flowtool.prep.join_lineage import name_right_columns

_MAX_SORT_KEYS = 20


def translate_pass_through(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Translate a step that affects only when or where Weka runs the others, and so needs no node."""
    return inputs.to_outputs()


def translate_sorter(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    source = get_single_table_input(builder, inputs)
    rules = [rule.partition("@@SR@@") for rule in step.settings.get_string("sortDetails").split("@@sort-rule@@")]
    keys = [
        (resolve_column_reference(name.strip(), source.schema if source else None), direction.strip().upper() == "Y")
        for name, _, direction in rules[:_MAX_SORT_KEYS]
        if name.strip()
    ]
    # A node takes two keys. The sort is stable, so the least significant pair goes first.
    nodes = [
        node(
            "sort",
            **dict(zip(("by", "descending", "then_by", "then_descending"), sum(pair, ()), strict=False)),
        )
        for pair in reversed(list(batched(keys, 2, strict=False)))
    ]
    for sort_node in nodes:
        node_id = builder.add_node(step, sort_node, to_input_links(source))
        source = replace(source or DataStream(""), node_id=node_id, port="data")
    return dict.fromkeys(TABLE_CONNECTIONS, [source] if source else [])


def translate_appender(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    sources = [add_deferred_filter_nodes(builder, stream) for _, stream in inputs.connections]
    append_node, tables = node("append"), [source.table for source in sources if source.table is not None]
    node_id = builder.add_node(step, append_node, [("data", source) for source in sources])
    table = builder.try_combine_tables(append_node, tables) if len(tables) == len(sources) else None
    is_blocked = any(source.is_blocked for source in sources)
    return {DATA_SET: [DataStream(node_id, table=table, relation="Appended", is_blocked=is_blocked)]}  # not translated


def translate_join(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    inputs.require_connection_types(*TABLE_CONNECTIONS)
    if len(inputs.connections) > 2:
        raise FlowtoolError(tr("A Join takes two tables, but more reach this step."))
    streams = (add_deferred_filter_nodes(builder, stream) for _, stream in inputs.connections)
    sources = dict(zip(("left", "right"), streams, strict=False))
    key_lists = step.settings.get_string("keySpec").split("@@KS@@")
    keys = {
        f"{port}_on": [resolve_column_reference(key.strip(), source.schema) for key in key_list.split(",")]
        for (port, source), key_list in zip(sources.items(), key_lists, strict=False)
        if key_list.strip()
    }
    # Later steps refer to columns by index, so the join has all of Weka's columns.
    join_node = node("join", how="inner", key_matching="exact", keep_right_keys=True, **keys)
    is_blocked = any(source.is_blocked for source in sources.values())
    node_id = builder.add_node(step, join_node, sources.items())
    stream = DataStream(node_id, relation="Joined", is_blocked=is_blocked)  # not translated
    if len(tables := [source.table for source in sources.values() if source.table is not None]) == 2:
        left, right = tables
        names = zip(name_right_columns(right.schema.names, left), right.schema.names, strict=True)
        if rename := {output: f"{name}_2" for output, name in names if left.schema.has_column(name)}:
            rename_node = node("edit-columns", rename=rename)
            node_id = builder.add_node(step, rename_node, to_input_links(stream), "columns", column_shift=1)
    return {DATA_SET: [replace(stream, node_id=node_id)]}


def translate_flow_by_expression(builder: FlowBuilder, step: WekaStep, inputs: StepInputs) -> StepOutputs:
    """Add a filter for the rows that meet the condition, and one for the others if a step receives them."""
    source = get_single_table_input(builder, inputs)
    formula = translate_routing_rule(step.settings.get_string("expressionString"), source.schema if source else None)
    if "contains(" in formula:
        builder.warn(step, tr("Weka's text tests distinguish upper and lower case. Here they do not."))
    true_target, false_target = (step.settings.get_string(key) for key in ("trueStepName", "falseStepName"))
    targets = {target for names in step.connections.values() for target in names}
    if true_target not in targets and false_target not in targets:
        true_target = ""
    streams: list[DataStream] = []
    for action, target in ("keep", true_target), ("remove", false_target):
        if target in targets or (action == "keep" and false_target not in targets):
            filter_node = node("filter-rows", action=action, expression=formula)
            node_id = builder.add_node(step, filter_node, to_input_links(source), "false" * bool(streams))
            stream = source or DataStream("")
            streams.append(replace(stream, node_id=node_id, port="data", has_row_filter=True, target_step=target))
    return dict.fromkeys(TABLE_CONNECTIONS, streams)
