"""A k-distance plot: the neighborhood radius that each row needs, which shows the effect of DBSCAN's radius."""

from dataclasses import dataclass

from flowtool.charts.chart import Chart
from flowtool.language import mark_translatable
from flowtool.utils.typing import FloatArray
lazy from flowtool.charts.clustering.k_distances_drawing import draw_k_distances
lazy from flowtool.charts.rendering.figure import ChartFigure


@dataclass(frozen=True, eq=False)
class KDistanceChart(Chart):
    title = mark_translatable("K-Distance")

    distances: FloatArray
    """The minimum radius at which each row is a core row, in ascending order, for all rows or a sample."""
    min_points: float
    radius: float
    is_automatic: bool
    stable_range: tuple[float, float] | None
    """The range of radii that give nearly the same clusters as the automatic radius."""
    summary: str

    def draw(self, figure: ChartFigure) -> None:
        draw_k_distances(self, figure)

    def get_min_height(self, width: int) -> int:
        return 190
