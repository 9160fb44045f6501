from flowtool.data import Role, Table
from flowtool.engine import Context, Info
from flowtool.language import tr
from flowtool.utils.formatting import quote_value
from nodes.evaluators._base import SingleClusteringEvaluator, make_class_column_param
lazy from flowtool.evaluation import compute_scores
lazy from flowtool.model import ClusteringModel
lazy from flowtool.report import ScoresOutput


class EvaluateClustering(SingleClusteringEvaluator):
    """Score how well the clusters stand apart, and how well they match known classes."""

    info = Info(
        "evaluate",
        "Evaluate",
        "Evaluators",
        "clipboard-check-outline",
        ("ClustererPerformanceEvaluator", "classes to clusters", "score"),
    )

    class_column: str | None = make_class_column_param()

    def run(self, ctx: Context, data: Table, model: ClusteringModel | None = None) -> ScoresOutput:
        class_role_columns = (column for column in data.schema if column.role == Role.CLASS)
        class_column = next(class_role_columns, None) if self.class_column is None else data.schema[self.class_column]
        labeled_points = self.build_labeled_points(ctx, data, model, [class_column.name] if class_column else [])
        if class_column and class_column.name in labeled_points.feature_names:
            warning = tr(
                "The class column {column} was itself clustered, which inflates the match. Take it out of the "
                "clusterer's columns.",
                column=quote_value(class_column.name),
            )
            ctx.warn(warning)
        scores = compute_scores(labeled_points, class_column, self.sample_size, self.seed, ctx.tick)
        return ScoresOutput.from_scores(scores, labeled_points)

    def get_caption(self) -> str:
        return tr("against {column}", column=self.class_column) if self.class_column else ""
