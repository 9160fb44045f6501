"""A recorded K-Means run as teaching steps: the initialization, then three steps for each iteration."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from flowtool.charts.chart import Chart
from flowtool.charts.clustering.distance_formula import format_distance_formula
from flowtool.language import format_number, mark_translatable, tr, tr_plural
from flowtool.model import IterationHistory, KMeansIteration, format_default_cluster_name
from flowtool.utils.formatting import escape_control_characters, format_count, format_display_number, format_text_table
from flowtool.utils.typing import FloatArray
lazy from flowtool.charts.clustering.kmeans_iterations_drawing import draw_kmeans_step
lazy from flowtool.charts.rendering.figure import ChartFigure

IterationStage = Literal["start", "distances", "assignment", "update"]

_STAGES: tuple[IterationStage, ...] = "distances", "assignment", "update"
_MAX_FORMULA_COUNT = 30


class StepDescription(NamedTuple):
    """The title, explanation and table of one step."""

    stage: IterationStage
    iteration_number: int
    """From 1, or 0 for the initialization."""
    title: str
    explanation: str
    table: list[list[str]]
    """The first row contains the headings."""
    row_clusters: list[int]
    """The cluster of each table row after the headings."""
    omitted_row_count: int = 0
    """The number of data rows that `table` omits."""


@dataclass(frozen=True, eq=False)
class KMeansStepsChart(Chart):
    title = mark_translatable("Steps")

    history: IterationHistory
    step: int = -1
    """The index of the step to draw. The default is the last."""
    cluster_names: tuple[str, ...] = ()
    """The names of the final clusters."""

    def with_cluster_names(self, names: tuple[str, ...]) -> KMeansStepsChart:
        return replace(self, cluster_names=names)

    def redact(self, show_ids: bool) -> KMeansStepsChart:
        return replace(self, history=self.history.redact(show_ids))

    def _get_cluster_name(self, index: int, cluster_count: int) -> str:
        """Return the name of cluster `index`.

        Dropping a centroid renumbers the clusters, so the final names apply only once `cluster_count` is final.
        """
        return (
            self.cluster_names[index]
            if cluster_count == len(self.cluster_names)
            else format_default_cluster_name(index)
        )

    @property
    def step_count(self) -> int:
        return 1 + len(_STAGES) * len(self.history.iterations)

    def with_step(self, step: int) -> KMeansStepsChart:
        return replace(self, step=step)

    def describe_step(self, step: int) -> StepDescription:
        step %= self.step_count
        if step == 0:
            return self._describe_initialization()
        index, stage = divmod(step - 1, len(_STAGES))
        return (self._describe_distance_step, self._describe_assignment, self._describe_centroid_update_step)[stage](
            index + 1, self.history.iterations[index]
        )

    def draw(self, figure: ChartFigure) -> None:
        draw_kmeans_step(self, figure)

    def get_min_height(self, width: int) -> int:
        return 190

    def text(self) -> str:
        lines = []
        for step in range(self.step_count):
            description = self.describe_step(step)
            omitted_note = (
                [tr_plural("… and {count:,} more row", "… and {count:,} more rows", description.omitted_row_count)]
                if description.omitted_row_count
                else []
            )
            table = format_text_table(
                [list(map(escape_control_characters, row)) for row in description.table],
                left_aligned=(0, 2) if description.stage == "assignment" else (0,),
            )
            formulas = [
                escape_control_characters(formula)
                for row in self.select_example_rows(description)
                for formula in self.format_distance_formulas(description, row)
            ]
            lines += [
                tr("Step {number}. {title}", number=step + 1, title=description.title),
                description.explanation,
                *formulas,
                *table,
                *omitted_note,
                "",
            ]
        return "\n".join(lines[:-1])

    def select_example_rows(self, description: StepDescription) -> list[int]:
        """Return the listed rows whose distances are written out, starting with those that are not centroids."""
        if description.stage != "distances":
            return []
        distances = self.history.iterations[description.iteration_number - 1].distances
        rows = sorted(range(len(distances)), key=lambda row: not distances[row].all())
        return rows if distances.size <= _MAX_FORMULA_COUNT else rows[:1]

    def format_distance_formulas(self, description: StepDescription, row: int, max_terms: int = 12) -> list[str]:
        """Return the calculation of the distance from the listed `row` to each centroid."""
        history, (headings, *table_rows) = self.history, description.table
        centroids = history.iterations[description.iteration_number - 1].old_centroids
        formulas = (
            format_distance_formula(
                history.encoder.space, history.values[row], centroid, max_terms, history.feature_count
            )
            for centroid in centroids
        )
        row_name, *distances = table_rows[row]
        return [
            f"d({row_name}, {name}) = {formula} = {distance}"
            for name, formula, distance in zip(headings[1:], formulas, distances, strict=False)
        ]

    def _format_centroid_table(self, centroids: FloatArray) -> list[list[str]]:
        encoder = self.history.encoder
        hidden_column_count = self.history.feature_count - len(self.history.encoder.columns)
        rows = [
            [
                tr("Centroid"),
                *(column.name for column in encoder.columns),
                *[tr("{count} more", count=format_number(hidden_column_count))] * bool(hidden_column_count),
            ]
        ]
        for index, centroid in enumerate(centroids):
            cells = (
                "?" if v is None else v if isinstance(v, str) else format_display_number(v)
                for v in encoder.decode_row(centroid)
            )
            rows.append([self._get_cluster_name(index, len(centroids)), *cells, *["…"] * bool(hidden_column_count)])
        return rows

    def _describe_initialization(self) -> StepDescription:
        table = self._format_centroid_table(self.history.iterations[0].old_centroids)
        for row, name in zip(table, (tr("From"), *self.history.start_row_names), strict=True):
            row.insert(1, name)
        explanation = tr("Each cluster begins with one row as its centroid.")
        return StepDescription("start", 0, tr("Initial centroids"), explanation, table, list(range(len(table) - 1)))

    def _describe_distance_step(self, iteration_number: int, iteration: KMeansIteration) -> StepDescription:
        history = self.history
        nearest = iteration.labels[: len(history.row_names)].tolist()
        names = [
            self._get_cluster_name(index, len(iteration.old_centroids)) for index in range(len(iteration.old_centroids))
        ]
        table = [[tr("Row"), *names, tr("Nearest")]]
        decimal_places = _choose_distance_decimal_places(iteration.distances)
        for name, distances, cluster in zip(history.row_names, iteration.distances.tolist(), nearest, strict=True):
            table.append(
                [
                    name,
                    *(
                        format_number(d, f".{decimal_places}f") if d < 1e15 else format_display_number(d)
                        for d in distances
                    ),
                    names[cluster],
                ]
            )
        metric_name = tr("Manhattan") if history.encoder.manhattan else tr("Euclidean")
        explanation = tr("Measure the {metric} distance from each row to each centroid.", metric=metric_name)
        if history.is_scaled:
            explanation = tr(
                "Measure the {metric} distance from each row to each centroid, on scaled columns.", metric=metric_name
            )
        title = tr("Iteration {number}: distances", number=iteration_number)
        return StepDescription(
            "distances", iteration_number, title, explanation, table, nearest, history.row_count - len(nearest)
        )

    def _describe_assignment(self, iteration_number: int, iteration: KMeansIteration) -> StepDescription:
        row_names, table = self.history.row_names, [[tr("Cluster"), tr("Rows"), tr("Members")]]
        for cluster, count in enumerate(iteration.counts.tolist()):
            members = [name for name, label in zip(row_names, iteration.labels, strict=False) if label == cluster]
            table.append(
                [
                    self._get_cluster_name(cluster, len(iteration.counts)),
                    format_number(count),
                    f"{{{', '.join(members + ['…'] * (count > len(members)))}}}",
                ]
            )
        explanation = tr("Each row is assigned to its nearest centroid.")
        if iteration_number > 1:
            changed_note = tr("{rows} changed cluster.", rows=format_count(iteration.reassigned_count, "row"))
            explanation += " " + (changed_note if iteration.reassigned_count else tr("No row changed cluster."))
        title = tr("Iteration {number}: assignment", number=iteration_number)
        return StepDescription(
            "assignment", iteration_number, title, explanation, table, list(range(len(iteration.counts)))
        )

    def _describe_centroid_update_step(self, iteration_number: int, iteration: KMeansIteration) -> StepDescription:
        encoder = self.history.encoder
        statistic_name = tr("median") if encoder.manhattan else tr("mean")
        explanation = tr("Each centroid moves to its cluster's {statistic}.", statistic=statistic_name)
        if any(column.labels for column in encoder.columns):
            explanation = tr(
                "Each centroid moves to its cluster's {statistic}, or to its mode in a categorical column.",
                statistic=statistic_name,
            )
        if dropped_count := len(iteration.old_centroids) - len(iteration.nonempty_clusters):
            explanation += " " + tr_plural(
                "{count:,} empty cluster is dropped, and the others are renumbered.",
                "{count:,} empty clusters are dropped, and the others are renumbered.",
                dropped_count,
            )
        title = tr("Iteration {number}: updated centroids", number=iteration_number)
        if iteration_number == len(self.history.iterations):
            title = tr("Iteration {number}: final centroids", number=iteration_number)
            converged_note = tr("No row changed cluster, so the centroids do not move: the run has converged.")
            limit_note = explanation + " " + tr("The run stops here, at the iteration limit.")
            explanation = (
                limit_note
                if not self.history.converged
                else explanation
                if iteration.reassigned_count
                else converged_note
            )
        return StepDescription(
            "update",
            iteration_number,
            title,
            explanation,
            self._format_centroid_table(iteration.new_centroids),
            list(range(len(iteration.nonempty_clusters))),
        )


def _choose_distance_decimal_places(distances: FloatArray) -> int:
    """Return 2, as in a calculation by hand, or more if the distances are small."""
    median_distance = float(np.median(distances[distances > 0])) if distances.any() else 1
    return max(2, 2 - math.floor(math.log10(median_distance)))
