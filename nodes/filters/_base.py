"""The base class of filters that fit a step on selected columns and apply it."""

from abc import abstractmethod
from typing import Any, ClassVar

from flowtool.data import Column, ColumnType, Table, TransformStep
from flowtool.engine import Columns, Context, Node, param
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_count

_VALUES_PER_BLOCK = 5_000_000


def make_columns_param(*types: ColumnType, class_parameter: str = "") -> Any:
    return param(
        None, "Columns", names=Columns(types, f"All {' and '.join(types)} features", class_parameter=class_parameter)
    )


class ColumnTransformNode(Node):
    columns: tuple[str, ...] | None = make_columns_param(ColumnType.NUMERIC)

    default_caption: ClassVar[str] = mark_translatable("Numeric columns")

    @abstractmethod
    def fit(self, ctx: Context, data: Table, columns: list[Column]) -> TransformStep: ...

    def run(self, ctx: Context, data: Table) -> Table:
        column_spec = self.parameters["columns"].names
        assert isinstance(column_spec, Columns)
        columns = data.schema.pick(self.columns, column_spec.types)
        if not columns:
            types_text = f" {tr('or')} ".join(map(tr, column_spec.types))
            ctx.warn(tr("Nothing changed: there is no {types} column to work on.", types=types_text))
            return data
        step = self.fit(ctx, data, columns)
        block_count = len(data) * self.count_computed_values_per_row(columns) // _VALUES_PER_BLOCK
        if not data.is_out_of_core and block_count > max(4, len(data.blocks)):
            data = data.split_into_blocks(block_count)  # cancellation is checked between blocks
        return data.apply(step, ctx.tick)

    def count_computed_values_per_row(self, columns: list[Column]) -> int:
        """Return the number of values that the step computes for each row."""
        return len(columns)

    def get_caption(self) -> str:
        if self.columns is None:
            return tr(self.default_caption)
        return ", ".join(self.columns) if 0 < len(self.columns) < 3 else format_count(len(self.columns), "column")
