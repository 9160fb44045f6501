from flowtool import prep
from flowtool.data import Column, Table, TransformStep
from flowtool.engine import Context, Info, param
from flowtool.language import tr
from nodes.filters._base import ColumnTransformNode


class Normalize(ColumnTransformNode):
    """Rescale each numeric column to run from 0 to 1, or over another range."""

    info = Info("normalize", "Normalize", "Filters", "arrow-expand-horizontal", ("min-max", "rescale"))

    scale: float = param(1.0, "Width of the range", "2 with a lower bound of -1 gives -1 to 1.")
    translation: float = param(0.0, "Lower bound")

    def fit(self, ctx: Context, data: Table, columns: list[Column]) -> TransformStep:
        return prep.RescaleStep.fit_min_max(data, columns, self.scale, self.translation, ctx.tick)

    def get_caption(self) -> str:
        return tr("{low} to {high}", low=f"{self.translation:g}", high=f"{self.translation + self.scale:g}")
