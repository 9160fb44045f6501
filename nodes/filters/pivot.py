from typing import Annotated, Literal

from pydantic import BeforeValidator

from flowtool.data import ColumnType, Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.prep.key_matching import KeyMatching
from flowtool.prep.transaction_columns import guess_category_column, guess_customer_column
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.setting_names import format_setting
from nodes.filters._key_matching import make_key_matching_param, report_merged_spellings
lazy from flowtool.prep.aggregation import attach_aggregation
lazy from flowtool.prep.pivot import PivotOperation


def _wrap_single_name(value: object) -> object:
    return (value,) if isinstance(value, str) else value


class Pivot(Node):
    """Make a column for each category, such as each customer's spending on each kind of product."""

    info = Info("pivot", "Pivot", "Row Filters", "table-pivot", ("crosstab", "spread", "wide", "Denormalize"))

    by: Annotated[tuple[str, ...] | None, BeforeValidator(_wrap_single_name)] = param(
        None, "One row for each", names=Columns(automatic=mark_translatable("The customer"), roles=())
    )
    column: str | None = param(None, "One column for each", names=Columns(automatic=mark_translatable("Automatic")))
    value: str | None = param(None, "Values", names=Columns(automatic=mark_translatable("Count the rows")))
    function: Literal["sum", "count", "mean", "median", "min", "max", "distinct"] = param("sum", "Function")
    max_categories: int = param(
        50, "Category limit", "The less frequent categories share one more column.", ge=1, le=2000
    )
    key_matching: KeyMatching = make_key_matching_param()

    def run(self, ctx: Context, data: Table) -> Table:
        schema = data.schema
        keys = schema.pick(self.by) if self.by is not None else list(filter(None, [guess_customer_column(schema)]))
        key_names = tuple(key.name for key in keys)
        value = schema[self.value] if self.value else None
        column = schema[self.column] if self.column else guess_category_column(schema, key_names)
        if not keys or not column or column.name in key_names:
            message = tr(
                "Choose different columns for {rows} and {columns}.",
                rows=format_setting("by", "One row for each"),
                columns=format_setting("column", "One column for each"),
            )
            raise FlowtoolError(message, fixes=[Fix(tr("Choose columns"), focus="column" if keys else "by")])
        if not value and self.function not in ("sum", "count"):
            raise FlowtoolError(tr("Choose the column to take the {function} of.", function=tr(self.function)))
        if value and value.type != ColumnType.NUMERIC and self.function not in ("count", "distinct"):
            message = tr(
                "Column {column} is of type {type}, so it has no {function}. Choose another column or function.",
                column=quote_value(value.name),
                type=tr(value.type),
                function=tr(self.function),
            )
            raise FlowtoolError(message)
        operation = PivotOperation(
            key_names, column.name, value.name if value else None, self.function, self.key_matching
        ).fit_categories(data, self.max_categories, ctx.tick)
        _, result = operation.aggregate(data, ctx.tick)
        ctx.note(
            tr(
                "One row for each {keys}, and one column for each {column}.",
                keys=format_name_list(key_names),
                column=quote_value(column.name),
            )
        )
        if len(operation.output_names) > len(operation.categories):
            ctx.note(
                tr(
                    "{name} holds the rows whose category is missing or not among the {count:,} most frequent.",
                    name=quote_value(operation.output_names[-1]),
                    count=len(operation.categories),
                )
            )
        ctx.notes += result.notes
        report_merged_spellings(ctx, result.merged_row_counts)
        return attach_aggregation(result.table, data, operation)

    def get_caption(self) -> str:
        return " × ".join(filter(None, [", ".join(self.by or ()), self.column]))
