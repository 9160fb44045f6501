from typing import Literal, NamedTuple

from flowtool.data import Table
from flowtool.engine import Context, Info, Node, param
from nodes.clusterers._base.clusterer import make_add_distance_columns_param
lazy from flowtool.charts import DriftChart
lazy from flowtool.model import Model, parse_as_of_date


class ApplyModelOutputs(NamedTuple):
    data: Table
    chart: "DriftChart"


class ApplyModel(Node):
    """Add a model's predictions, such as segments, to raw rows. They are preprocessed like the training rows."""

    info = Info(
        "apply-model",
        "Apply Model",
        "Clusterers",
        "account-arrow-right-outline",
        ("PredictionAppender", "score", "predict", "assign", "drift"),
    )

    values: Literal["original", "prepared"] = param(
        "original", "Output values", "Prepared outputs the values after the model's preprocessing steps.", advanced=True
    )
    distances: bool = make_add_distance_columns_param(postprocessing=False)
    as_of: str = param(
        "",
        "As of",
        "A date such as 2024-12-31, for the model's formulas with today() or a column's latest date.",
        advanced=True,
    )
    allow_mismatch: bool = param(
        False,
        "Score mismatched rows",
        "Only warn about a column that is nearly empty or in another unit, or about rows that are not grouped.",
        advanced=True,
    )

    def is_date_dependent(self) -> bool:
        return not self.as_of  # a formula of the model may call today()

    def run(self, ctx: Context, model: Model, data: Table) -> ApplyModelOutputs:
        result = model.score(
            data,
            distances=self.distances,
            prepare=self.values == "prepared",
            as_of=parse_as_of_date(self.as_of),
            allow_mismatch=self.allow_mismatch,
            progress_callback=ctx.tick,
        )
        ctx.notes += result.notes
        ctx.warnings += result.warnings
        return ApplyModelOutputs(result.table, DriftChart(result.drift))
