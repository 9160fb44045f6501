from typing import ClassVar, NamedTuple

from flowtool.data import Table
from flowtool.engine import Columns, Context, Info, Node, param
from nodes.clusterers._base.kmeans import KMeansBase
lazy from flowtool.charts import KMeansStepsChart
lazy from flowtool.model import SELECTABLE_FEATURE_TYPES, ClusteringModel, IterationRecorder

_AXIS_COLUMNS = Columns(SELECTABLE_FEATURE_TYPES, "Automatic")


class KMeansStepsOutputs(NamedTuple):
    chart: "KMeansStepsChart"
    data: Table
    model: "ClusteringModel"


class _KAndAxisParameters(Node):
    """A separate base class, so that these parameters are listed before the inherited ones."""

    k: int = param(3, "Clusters", ge=1, le=50)
    x: str | None = param(None, "X axis", names=_AXIS_COLUMNS)
    y: str | None = param(None, "Y axis", names=_AXIS_COLUMNS)


class KMeansSteps(KMeansBase, _KAndAxisParameters):
    """Replay classic K-Means one step at a time, as it is worked by hand."""

    info = Info("kmeans-steps", "K-Means Steps", "Visualizers", "step-forward", ("by hand", "teaching", "animation"))
    method: ClassVar[str] = "classic"

    def run(self, ctx: Context, data: Table) -> KMeansStepsOutputs:
        encoded = self.encode_table(ctx, data)
        recorder = IterationRecorder(data, encoded.encoder, encoded.points, self.x, self.y)
        clustering = self.fit_clustering(ctx, encoded, self.k, recorder.record_iteration)
        return KMeansStepsOutputs(KMeansStepsChart(recorder.build_history(clustering.model)), *clustering)

    def get_caption(self) -> str:
        return f"K = {self.k}"
