"""The rows of the profile's heat map: the means of a numeric column, or the proportions of one label."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flowtool.data.value_formatting import format_percent
from flowtool.language import tr
from flowtool.model.profile.column_statistics import NominalStatistics, NumericStatistics

_MAX_COLUMNS = 40
_RESERVED_UNCLUSTERED_COLUMNS = 10
_MAX_LABELS_PER_COLUMN = 5
_MAX_UNFILTERED_ROWS, _MIN_PROPORTION_DIFFERENCE = 30, 0.12
"""In a longer heat map, a label's proportion must differ this much from the overall one in some segment."""


class HeatmapRow(NamedTuple):
    column: str
    title: str
    is_clustered: bool
    texts: tuple[str, ...]
    """The formatted value for each requested segment."""
    z_scores: tuple[float, ...]
    """Each segment's difference from the overall value in standard deviations, or NaN."""
    overall_text: str
    is_first: bool
    """Whether this is the first row of its column."""
    importance: float | None
    """The column's feature importance. Set on its first row only."""
    values: tuple[float, ...]
    """The numbers that `texts` show. A date is in milliseconds since 1970."""
    overall_value: float

    @property
    def importance_text(self) -> str:
        if not self.is_clustered:
            return tr("not clustered")
        return "" if self.importance is None else format_percent(self.importance)


def build_heatmap_rows(
    statistics: Sequence[NumericStatistics | NominalStatistics],
    importances: Mapping[str, float],
    segment_indices: Sequence[int],
    class_name: str | None,
) -> list[HeatmapRow]:
    """Build the rows in descending order of importance, with the unclustered columns last.

    The column `class_name` comes first, since its distribution over the segments is often the main question.
    """
    ranked = sorted(statistics, key=lambda stats: (-importances.get(stats.column.name, 0), -stats.explained_variance))
    leading, unclustered = (
        [stats for stats in ranked if stats.is_clustered == is_clustered and stats.non_missing_weights.any()]
        for is_clustered in (True, False)
    )
    class_statistics = [stats for stats in leading + unclustered if stats.column.name == class_name]
    leading = class_statistics + [stats for stats in leading if stats not in class_statistics]
    unclustered = [stats for stats in unclustered if stats not in class_statistics]
    leading = leading[: _MAX_COLUMNS - min(len(unclustered), _RESERVED_UNCLUSTERED_COLUMNS)]

    def generate_rows(min_difference: float) -> Iterator[HeatmapRow]:
        for stats in (leading + unclustered)[:_MAX_COLUMNS]:
            name = stats.column.name
            for index, (title, format_value, values, z_scores, overall) in enumerate(
                _generate_column_rows(stats, list(segment_indices), min_difference, name == class_name)
            ):
                importance = None if index else importances.get(name)
                yield HeatmapRow(
                    name,
                    title,
                    stats.is_clustered,
                    tuple(map(format_value, values)),
                    tuple(z_scores),
                    format_value(overall),
                    not index,
                    importance,
                    tuple(values),
                    overall,
                )

    all_rows = list(generate_rows(0))
    return all_rows if len(all_rows) <= _MAX_UNFILTERED_ROWS else list(generate_rows(_MIN_PROPORTION_DIFFERENCE))


def _generate_column_rows(
    stats: NumericStatistics | NominalStatistics, segment_indices: list[int], min_difference: float, is_class: bool
) -> Iterator[tuple[str, Callable[[float], str], list[float], list[float], float]]:
    """Yield the title, the formatter, the segments' values and z-scores, and the overall value for a column's rows."""
    if isinstance(stats, NumericStatistics) and stats.binary_statistics:
        stats = stats.binary_statistics
    if isinstance(stats, NumericStatistics):
        means = stats.means[segment_indices].tolist()
        yield stats.title, stats.format_value, means, stats.z_scores[segment_indices].tolist(), stats.mean
        return
    differences = stats.proportions[segment_indices] - stats.overall_proportions
    observed_labels = np.flatnonzero(stats.overall_proportions > 0)
    if len(stats.column.labels) == 2 and (stats.is_flag or not is_class):
        label_indices = [stats.positive_index]
    else:
        max_differences = np.nan_to_num(np.abs(differences[:, observed_labels])).max(axis=0, initial=0)
        label_count = min(_MAX_LABELS_PER_COLUMN, max(1, int((max_differences >= min_difference).sum())))
        label_indices = sorted(observed_labels[np.argsort(-max_differences, kind="stable")[:label_count]].tolist())
    for label_index in label_indices:
        overall = float(stats.overall_proportions[label_index])
        # The lower bound keeps a change from 0% to 2% from being colored like one from 50% to 100%.
        z_scores = differences[:, label_index] / max(0.3, (overall * (1 - overall)) ** 0.5 if overall < 1 else 0)
        proportions = stats.proportions[segment_indices, label_index].tolist()
        yield stats.format_label_proportion_title(label_index), format_percent, proportions, z_scores.tolist(), overall
