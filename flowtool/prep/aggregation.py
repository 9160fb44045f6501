"""The record of how transactions became one row for each customer, from which a model repeats it on new ones."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from flowtool.data import Column, ColumnType, Role, Schema, Table, TransformStep
from flowtool.parsing.options import ParseDefaults, get_parse_defaults
from flowtool.prep.columnwise import ColumnwiseStep
from flowtool.prep.edit_columns import ColumnEdit, EditColumnsStep
from flowtool.prep.formula import FormulaStep
from flowtool.prep.join import JoinType
from flowtool.prep.join_lineage import name_right_columns
from flowtool.prep.lineage import find_source_columns, prune_steps
from flowtool.prep.pivot import PivotOperation
from flowtool.prep.rfm import RfmOperation
from flowtool.prep.row_filters import RowFilter
from flowtool.prep.transaction_columns import is_time_column
from flowtool.prep.unique_names import make_unique_names

_RELATIVE_TIME_CALL = re.compile(r"(?i)\b(?:max|today|weekday|hour)\s*\(")


@dataclass(frozen=True)
class Aggregation:
    """An RFM or Pivot operation with the preprocessing before it. It holds no key's value."""

    inputs: tuple[Column, ...]
    """The raw columns that it needs, without labels. Those whose values are only compared have the role id."""
    parse_defaults: ParseDefaults
    steps: tuple[TransformStep, ...]
    row_filters: tuple[RowFilter, ...]
    """They run after `steps`, which compute their conditions."""
    operation: RfmOperation | PivotOperation
    join_type: JoinType = "left"
    """How its rows are joined to those of the aggregations before it."""
    new_names: Mapping[str, str] = field(default_factory=dict)
    """The names that its outputs get in that join, where they differ."""
    source_id: object = field(default=None, compare=False, repr=False)
    """Equal for aggregations of the same transactions. It is not saved."""

    @property
    def output_names(self) -> list[str]:
        return [self.new_names.get(name, name) for name in self.operation.output_names]

    @property
    def prepared_names(self) -> list[str]:
        """The columns that `steps` must output."""
        conditions = (f.names for f in self.row_filters if not f.removes_duplicates)
        return [*self.operation.input_names, *(name for names in conditions for name in names)]


def attach_aggregation(result: Table, transactions: Table, operation: RfmOperation | PivotOperation) -> Table:
    """Return `result` with the record that `operation` made it from `transactions`."""
    raw_schema = (transactions if transactions.source is None else transactions.source).schema
    steps, row_filters = _convert_conditions_to_steps(transactions, raw_schema, operation.key_names)
    source_file = transactions.source_file
    aggregation = Aggregation(
        (),
        get_parse_defaults(source_file),
        (),
        row_filters,
        operation,
        source_id=(source_file.path, source_file.options.get("sheet")) if source_file else transactions.lineage_id,
    )
    steps = _remove_id_values(prune_steps(steps, aggregation.prepared_names), operation.id_names)
    names = find_source_columns(steps, aggregation.prepared_names)
    compared_names = {name for row_filter in row_filters if row_filter.removes_duplicates for name in row_filter.names}
    value_names = find_source_columns(steps, set(aggregation.prepared_names) - set(operation.id_names))
    # A column that the raw table lacks came from a node that adds no step, such as a clusterer.
    columns = {column.name: column for column in (*transactions.schema, *raw_schema)}
    inputs = tuple(
        Column(name, column.type, role=Role.FEATURE if name in value_names else Role.ID)
        for name, column in columns.items()
        if name in names | compared_names
    )
    return replace(result, aggregations=(replace(aggregation, inputs=inputs, steps=steps),))


def mask_pivot_names(aggregations: Sequence[Aggregation], show_ids: bool) -> dict[str, str]:
    """Return the name that a report shows for each column that a pivot has named after a category."""
    masked_names = {}
    for aggregation in aggregations:
        if isinstance(aggregation.operation, PivotOperation):
            for name, masked_name in aggregation.operation.mask_output_names(show_ids).items():
                new_name = aggregation.new_names.get(name, name)  # a join may have made it unique
                masked_names[new_name] = new_name.replace(name, masked_name)
    return masked_names


def _convert_conditions_to_steps(
    table: Table, raw_schema: Schema, key_names: Collection[str]
) -> tuple[tuple[TransformStep, ...], tuple[RowFilter, ...]]:
    """Return the steps of `table` with one for each condition of its row filters, and the filters to repeat.

    A condition on the keys or on a period only chooses what to train on, so it is omitted.
    """
    key_source_names = find_source_columns(table.steps, key_names)
    time_names = {column.name for column in raw_schema if is_time_column(column)}
    steps, row_filters = list(table.steps), list[RowFilter]()
    used_names = [*raw_schema.names, *table.schema.names]
    for step_count, row_filter, conditions in reversed(table.row_filters):
        earlier_steps = table.steps[:step_count]
        if row_filter.removes_duplicates:
            names = tuple(sorted(find_source_columns(earlier_steps, row_filter.names)))
            row_filters.append(replace(row_filter, names=names))
            continue
        repeated = []
        for condition in conditions:
            source_names = find_source_columns(earlier_steps, condition.inputs)
            is_period = len(source_names) == 1 and source_names <= time_names
            if source_names.isdisjoint(key_source_names) and (
                not is_period or _RELATIVE_TIME_CALL.search(condition.expression)
            ):
                repeated.append(condition)
        if repeated:
            names = tuple(make_unique_names(["row filter"] * len(repeated), used_names))  # not translated
            used_names += names
            steps[step_count:step_count] = [replace(c, name=name) for c, name in zip(repeated, names, strict=True)]
            row_filters.append(replace(row_filter, names=names))
    return tuple(steps), tuple(reversed(row_filters))


def _remove_id_values(steps: Sequence[TransformStep], id_names: Collection[str]) -> tuple[TransformStep, ...]:
    """Return `steps` without what they fitted on the outputs `id_names`: it holds ids, and would reject new ones."""
    names, result = set(id_names), list[TransformStep]()
    for step in reversed(steps):
        input_names = find_source_columns([step], names)
        match step:
            case FormulaStep(type=ColumnType.NOMINAL) if step.name in names:
                step = replace(step, type=ColumnType.STRING, labels=())
            case EditColumnsStep():
                edits = {
                    name: ColumnEdit(edit.name, ColumnType.STRING)
                    for name, edit in step.edits.items()
                    if (edit.name or name) in names and edit.type == ColumnType.NOMINAL
                }
                step = replace(step, edits=step.edits | edits)
            case ColumnwiseStep():
                (step,) = prune_steps([step], set(step.column_names) - names)
        names = input_names
        result.append(step)
    return tuple(reversed(result))


def join_aggregations(
    left: Table, right: Table, key_pairs: Sequence[tuple[Column, Column]], how: JoinType
) -> tuple[Aggregation, ...]:
    """Return the aggregations that reproduce columns of a join."""
    raw_left, raw_right = (table if table.source is None else table.source for table in (left, right))
    raw_names = [name for name in raw_right.schema.names if name not in {column.name for _, column in key_pairs}]
    right_names = dict(zip(raw_names, name_right_columns(raw_names, raw_left), strict=True))
    right_aggregations = []
    for aggregation in right.aggregations:
        names = zip(aggregation.operation.output_names, aggregation.output_names, strict=True)
        new_names = {
            name: new_name for name, current in names if (new_name := right_names.get(current, current)) != name
        }
        right_aggregations.append(replace(aggregation, new_names=new_names))
    if not (left.aggregations and right_aggregations):
        return left.aggregations or tuple(right_aggregations)
    first_left, (first_right, *other_right) = left.aggregations[0], right_aggregations
    is_joined_on_keys = all(
        find_source_columns(table.steps, [pair[side].name for pair in key_pairs]) == set(first.operation.key_names)
        for side, (table, first) in enumerate([(left, first_left), (right, first_right)])
    )
    if not is_joined_on_keys or first_left.source_id != first_right.source_id:
        return left.aggregations
    return *left.aggregations, replace(first_right, join_type=how), *other_right
