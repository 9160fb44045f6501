from flowtool import prep
from flowtool.data import Column, Table, TransformStep
from flowtool.engine import Context, Info
from nodes.filters._base import ColumnTransformNode


class NumericToNominal(ColumnTransformNode):
    """Treat each number as a category, for columns such as a branch code whose magnitude has no meaning."""

    info = Info("numeric-to-nominal", "Numeric to Nominal", "Filters", "tag-text-outline", ("NumericToNominal",))

    def fit(self, ctx: Context, data: Table, columns: list[Column]) -> TransformStep:
        return prep.NumericToNominalStep.fit(data, columns, ctx.tick)
