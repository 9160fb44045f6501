from flowtool import prep
from flowtool.data import Column, ColumnType, Table, TransformStep
from flowtool.engine import Context, Info
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_name_list
from nodes.filters._base import ColumnTransformNode, make_columns_param


class ReplaceMissing(ColumnTransformNode):
    """Replace each missing value with its column's mean, or with its most frequent category."""

    info = Info(
        "replace-missing", "Replace Missing", "Filters", "format-color-fill", ("ReplaceMissingValues", "impute")
    )
    default_caption = mark_translatable("Mean or mode")

    columns: tuple[str, ...] | None = make_columns_param(ColumnType.NUMERIC, ColumnType.NOMINAL)

    def fit(self, ctx: Context, data: Table, columns: list[Column]) -> TransformStep:
        step, empty_names = prep.ImputeStep.fit(data, columns, ctx.tick)
        if empty_names and len(data):
            ctx.warn(
                tr("Empty in every row, so filled with 0 as in Weka: {names}.", names=format_name_list(empty_names))
            )
        return step
