from flowtool import prep
from flowtool.data import Column, Table, TransformStep
from flowtool.engine import Context, Info
from nodes.filters._base import ColumnTransformNode


class Standardize(ColumnTransformNode):
    """Rescale each numeric column to a mean of 0 and a standard deviation of 1."""

    info = Info("standardize", "Standardize", "Filters", "chart-bell-curve", ("z-score",))

    def fit(self, ctx: Context, data: Table, columns: list[Column]) -> TransformStep:
        return prep.RescaleStep.fit_z_score(data, columns, ctx.tick)
