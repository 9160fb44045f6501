from flowtool import prep
from flowtool.data import Column, ColumnType, Table, TransformStep
from flowtool.engine import Context, Info
from flowtool.language import mark_translatable, tr, tr_plural
from flowtool.utils.formatting import format_count
from nodes.filters._base import ColumnTransformNode, make_columns_param


class NominalToBinary(ColumnTransformNode):
    """One-hot encode categorical columns: one column of 0 and 1 per category, or a single one for two categories."""

    info = Info(
        "nominal-to-binary", "Nominal to Binary", "Filters", "numeric-10-box-outline", ("NominalToBinary", "one-hot")
    )
    default_caption = mark_translatable("Categorical columns")

    columns: tuple[str, ...] | None = make_columns_param(ColumnType.NOMINAL)

    def fit(self, ctx: Context, data: Table, columns: list[Column]) -> TransformStep:
        step = prep.OneHotStep.fit(data, columns)
        output_count = sum(map(len, step.outputs.values()))
        ctx.note(
            tr(
                "{columns} became {output_columns} of 0 and 1.",
                columns=tr_plural("{count:,} categorical column", "{count:,} categorical columns", len(columns)),
                output_columns=format_count(output_count, "column"),
            )
        )
        return step

    def count_computed_values_per_row(self, columns: list[Column]) -> int:
        return prep.count_one_hot_columns(columns)
