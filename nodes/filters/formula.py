from collections.abc import Collection

lazy import numpy as np

from flowtool import prep
from flowtool.data import ColumnType, Table
from flowtool.engine import Context, FormulaText, Info, Node, param
from flowtool.language import tr
from flowtool.utils.formatting import format_count, quote_value
lazy from flowtool.expression.tokenizer import resolve_column_positions


class Formula(Node):
    """Compute a new column from the others, or replace one."""

    info = Info("formula", "Formula", "Filters", "function-variant", ("AddExpression", "MathExpression", "calculate"))

    name: str = param("result", "Column", "A new name adds a column. An existing one replaces it.")
    expression: FormulaText = param("", "Formula")

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        if message := super().describe_missing_input(linked_inputs):
            return message
        if not self.name.strip():
            return tr("Name the column.")
        return "" if self.expression.strip() else tr("Write a formula.")

    def run(self, ctx: Context, data: Table) -> Table:
        if not self.expression.strip():
            return data
        name = self.name if data.schema.has_column(self.name) else self.name.strip()
        result = prep.apply_formula(data, name, resolve_column_positions(self.expression, data.schema), ctx.tick)
        output_column = result.schema[name]
        if output_column.type in (ColumnType.NUMERIC, ColumnType.DATE) and (
            missing_count := sum(
                result.map(lambda block: np.count_nonzero(np.isnan(block.cells[output_column.name])), ctx.tick)
            )
        ):
            (ctx.warn if missing_count == len(data) else ctx.note)(
                tr(
                    "{name} is missing in {rows}, where an input value is missing or the result is undefined, as for x "
                    "/ 0 or log(0).",
                    name=quote_value(name),
                    rows=format_count(int(missing_count), "row"),
                )
            )
        return result

    def get_caption(self) -> str:
        return f"{self.name} = {' '.join(self.expression.split()).lstrip('= ')}" if self.expression.strip() else ""
