from dataclasses import replace

lazy import numpy as np

from flowtool import prep
from flowtool.engine import Aggregate, Columns, Context, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.prep.key_matching import KeyMatching
from flowtool.utils.formatting import format_count, quote_value
from nodes.filters._key_matching import make_key_matching_param, report_merged_spellings
lazy from flowtool.data import Schema, Table, get_missing_mask, reduce_blocks


def _validate_and_build_aggregate_spec(aggregate: Aggregate, schema: Schema) -> prep.AggregateSpec:
    function = aggregate.function
    column = None if aggregate.column is None else schema[aggregate.column]
    if column is None and function != "count":
        raise FlowtoolError(tr("Choose the column to take the {function} of.", function=tr(function)))
    if column and not aggregate.supports_column_type(column):
        raise FlowtoolError(
            tr(
                "Column {column} is of type {type}, so it has no {function}. Choose another column or function.",
                column=quote_value(column.name),
                type=tr(column.type),
                function=tr(function),
            )
        )
    return prep.AggregateSpec(aggregate.output_name, function, column)


class GroupBy(Node):
    """Make one row for each group, such as one for each customer in a list of purchases."""

    info = Info("group-by", "Group By", "Row Filters", "sigma", ("aggregate", "summarize"))

    by: tuple[str, ...] = param((), "One row for each", names=Columns())
    aggregates: tuple[Aggregate, ...] = param((Aggregate(),), "Results")
    key_matching: KeyMatching = make_key_matching_param()

    def run(self, ctx: Context, data: Table) -> Table:
        keys = list({data.schema[name]: None for name in self.by})
        if not keys and not self.aggregates:
            raise FlowtoolError(tr("Select a column to group by, or add a result."))
        if not keys:
            ctx.note(tr("All rows form one group. Select a column to get a row for each of its values."))
        missing_counts = reduce_blocks(
            data,
            [key.name for key in keys],
            lambda name, block, _: np.count_nonzero(get_missing_mask(block.cells[name])),
        )
        for key, missing_count in zip(keys, missing_counts, strict=True):
            if missing_count:
                template = mark_translatable("{name} is missing in {rows}. That counts as a value of its own.")
                ctx.note(tr(template, name=quote_value(key.name), rows=format_count(int(missing_count), "row")))
        if data.is_weighted:
            ctx.note(tr("The aggregates use the row weights. Each output row has weight 1."))
        table, merged_row_counts = prep.aggregate_groups(
            data,
            keys,
            [_validate_and_build_aggregate_spec(aggregate, data.schema) for aggregate in self.aggregates],
            ctx.tick,
            self.key_matching,
        )
        report_merged_spellings(ctx, merged_row_counts)
        return replace(table, group_keys=tuple(key.name for key in keys))

    def get_caption(self) -> str:
        return ", ".join(self.by) or tr("All rows")
