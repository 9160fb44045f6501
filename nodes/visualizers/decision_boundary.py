from flowtool.data import ColumnType, Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from nodes.visualizers._base import sample_if_larger_than_memory
lazy from flowtool.charts.decision_boundary import DecisionBoundaryChart
lazy from flowtool.model import Model

_AXIS_TYPES = (ColumnType.NUMERIC,)


class DecisionBoundary(Node):
    """Color the plane of two numeric columns by the class or cluster that a model gives each point."""

    info = Info("decision-boundary", "Decision Boundary", "Visualizers", "texture-box", ("BoundaryPlotter", "regions"))

    x: str | None = param(None, "X axis", names=Columns(_AXIS_TYPES, "Automatic"))
    y: str | None = param(None, "Y axis", names=Columns(_AXIS_TYPES, "Automatic"))

    def run(self, ctx: Context, model: Model, data: Table) -> DecisionBoundaryChart:
        table = sample_if_larger_than_memory(ctx, data).get_untransformed_rows()
        chosen = [
            None if name is None else table.schema.pick([table.schema[name].name], _AXIS_TYPES)[0]
            for name in (self.x, self.y)
        ]
        input_names = {column.name for column in model.inputs}
        others = [column for column in table.schema.pick(None, _AXIS_TYPES) if column not in chosen]
        defaults = iter(sorted(others, key=lambda column: column.name not in input_names))
        x, y = (column or next(defaults, None) for column in chosen)
        if x is None or y is None or x == y:
            message = tr("The chart needs two different numeric columns.")
            raise FlowtoolError(message, fixes=[Fix(tr("Choose columns"), focus="y")])
        return DecisionBoundaryChart.from_model(model, table, [x, y], ctx.tick)

    def get_caption(self) -> str:
        return tr("{y} by {x}", y=self.y, x=self.x) if self.x and self.y else ""
