"""The profile of a clustered table: statistics, descriptions and rules for each segment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
lazy import pandas as pd

from flowtool.data import Column, ColumnType, Role, Table
from flowtool.data.redaction import PrivateLabels, find_private_labels, mask_column
from flowtool.data.roles import list_id_columns
from flowtool.errors import FlowtoolError, require_type
from flowtool.language import format_number, tr
from flowtool.model.profile.column_statistics import NominalStatistics, NumericStatistics, compute_column_statistics
from flowtool.model.profile.decision_rules import RuleSet, fit_decision_rules
from flowtool.model.profile.distinguishing_features import find_distinguishing_features
from flowtool.model.profile.feature_phrases import select_top_features
from flowtool.model.profile.heatmap import HeatmapRow, build_heatmap_rows
from flowtool.model.profile.measures import CLASS_TYPES, SegmentOutcomes, TotalMeasure
from flowtool.model.profile.name_suggestions import suggest_segment_names
from flowtool.model.profile.representatives import (
    MAX_DISPLAYED_VALUES,
    build_representative_row,
    compute_distances_and_importances,
    find_representative_rows,
)
from flowtool.model.profile.segment_summary import SegmentSummary
from flowtool.model.profile.segmented_table import SegmentedTable
from flowtool.model.profile.stratified_sample import StratifiedSample
from flowtool.model.profile.summary_table import build_summary_table
from flowtool.utils.elision import DistinctElider
from flowtool.utils.formatting import format_count, format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.prep.aggregation import mask_pivot_names

MAX_DISPLAYED_SEGMENTS = 48
"""Only this many of the largest segments get a card, rules and a column in the heat map."""
_MAX_STATISTIC_COUNT = 5_000_000
_MAX_RULE_COLUMNS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    column: Column
    segments: tuple[SegmentSummary, ...]
    """The segments with nonzero weight, in order of index."""
    displayed_segments: tuple[SegmentSummary, ...]
    column_statistics: tuple[NumericStatistics | NominalStatistics, ...]
    drivers: Mapping[str, float]
    """The feature importance of each clustered column as a fraction of the total, in descending order."""
    uses_model_distance: bool
    """Whether `drivers` come from the model's distance instead of each column's explained variance."""
    is_clustering_known: bool
    """Whether a model tells which columns were clustered. Otherwise all features are assumed to have been."""
    rules: RuleSet
    heatmap_rows: tuple[HeatmapRow, ...]
    unassigned_count: int
    weighted: bool
    sample_size: int | None
    """The number of rows used for the rules, representative rows and `drivers`, or None if all were used."""
    class_measure: SegmentOutcomes | None
    total_measure: TotalMeasure | None

    @classmethod
    def of(
        cls,
        table: Table,
        cluster_column: str | None = None,
        progress_callback: ProgressCallback = ignore_progress,
        *,
        class_column: str | None = None,
        class_label: str | None = None,
        total_column: str | None = None,
        redact: bool = False,
        show_ids: bool = True,
    ) -> Profile:
        """Profile the segments in `cluster_column`, which is detected if it is None.

        Each segment's `outcome` is its rate of `class_label` in `class_column`, or that column's mean. They default
        to the column with the class role and to its "yes" or rarer label. `total` is its share of `total_column`.
        `redact` hides rare labels. Without `show_ids`, ids and unused columns are omitted.
        """
        require_type(table, Table, "a profile takes a table")  # not translated
        segmented = SegmentedTable.from_table(table, cluster_column)
        sizes = segmented.sizes
        segment_column = segmented.column
        segment_indices = _find_nonempty_segments(segmented)
        class_name = _resolve_column_name(segmented, class_column, CLASS_TYPES)
        total_name = _resolve_column_name(segmented, total_column, [ColumnType.NUMERIC])
        sample = StratifiedSample.from_segments(segmented, progress_callback)
        sample_distances = compute_distances_and_importances(segmented, sample, progress_callback)

        features_are_known = segmented.model is not None and sample_distances.importances is not None
        feature_names = (
            set(sample_distances.importances or ()) if features_are_known else {c.name for c in segmented.features}
        )
        columns = [
            c
            for c in segmented.data_columns
            if c.type != ColumnType.STRING
            and (c.role != Role.ID or c.name in feature_names or c.name in (class_name, total_name))
        ]
        used_names = {*feature_names, class_name, total_name, *(c.name for c in columns if c.role == Role.CLASS)}
        columns = [c for c in columns if show_ids or c.name in used_names]
        if redact:
            private_labels = find_private_labels(segmented.original_table, columns, show_ids)
            class_label = _mask_class_label(columns, class_name, class_label, private_labels)
            columns = [mask_column(column, private_labels) for column in columns]
        is_clustered = {
            c.name: c.name in feature_names or (not features_are_known and c.role == Role.FEATURE) for c in columns
        }
        statistics = compute_column_statistics(segmented, columns, is_clustered, progress_callback)
        if redact and table.aggregations:  # sentences reword a title, so it cannot be replaced in the finished text
            titles = {old: new for old, new in mask_pivot_names(table.aggregations, show_ids).items() if old != new}
            statistics = [replace(stats, title=titles.get(stats.column.name, stats.title)) for stats in statistics]
        statistics_by_name = {stats.column.name: stats for stats in statistics}
        class_measure = _build_class_column_measure(statistics, class_name, class_label)
        total_statistics = statistics_by_name[total_name] if total_name else None
        total_measure = (
            TotalMeasure.from_statistics(total_statistics) if isinstance(total_statistics, NumericStatistics) else None
        )
        varying_statistics = [stats for stats in statistics if not stats.is_constant]
        ranked_statistics = sorted(
            (stats for stats in varying_statistics if stats.is_clustered), key=lambda stats: -stats.explained_variance
        )
        importances = (
            sample_distances.importances
            if sample_distances.determines_assignment
            else {stats.column.name: stats.explained_variance for stats in ranked_statistics}
        )

        displayed_indices = sorted(
            sorted(segment_indices, key=lambda index: (index != segmented.noise_index, -sizes[1, index]))[
                :MAX_DISPLAYED_SEGMENTS
            ]
        )
        rule_indices = [index for index in displayed_indices if index != segmented.noise_index]
        rules = fit_decision_rules(sample, ranked_statistics[:_MAX_RULE_COLUMNS], rule_indices, progress_callback)
        features = find_distinguishing_features(statistics, sizes, sample, progress_callback)
        representatives = find_representative_rows(
            sample,
            sample_distances,
            [stats for stats in statistics if stats.is_clustered],
            {index: select_top_features(features[index]) for index in segment_indices},
        )
        id_columns = list_id_columns(segmented.data_columns)[:1] if show_ids else []
        suggested_names = suggest_segment_names(
            {
                index: features[index]
                for index in sorted(segment_indices, key=lambda index: -sizes[1, index])
                if index != segmented.noise_index
            },
            segment_column.labels,
            progress_callback,
        )
        segments = {}
        total_weight = float(sizes[1].sum())
        for index in segment_indices:
            progress_callback()
            is_noise = index == segmented.noise_index
            (row_count, weight) = sizes[:, index].tolist()
            display_columns = [stats.column for stats in (*features[index], *ranked_statistics[:MAX_DISPLAYED_VALUES])]
            if not show_ids:
                display_columns = [c for c in display_columns if c.role != Role.ID]
            representative = (
                build_representative_row(sample, representatives[index], id_columns, display_columns)
                if index in representatives and not is_noise
                else None
            )
            if representative:
                titled_values = tuple((statistics_by_name[name].title, text) for name, text in representative.values)
                representative = representative._replace(values=titled_values)
            size_fields = (int(row_count), weight, weight / total_weight)
            segment_rules = rules.by_segment.get(index, ())
            segments[index] = SegmentSummary(
                index,
                segment_column.labels[index],
                is_noise,
                *size_fields,
                features[index],
                representative,
                segment_rules,
                suggested_names.get(index, ""),
                class_measure.outcomes[index] if class_measure else None,
                total_measure.totals[index] if total_measure else None,
            )

        constant_names = {stats.column.name for stats in statistics if stats.is_constant}
        normalized_importances = _normalize_importances(
            {name: importance for name, importance in (importances or {}).items() if name not in constant_names},
            len(segment_indices),
        )
        heatmap_rows = build_heatmap_rows(
            varying_statistics,
            normalized_importances,
            displayed_indices,
            class_measure.statistics.column.name if class_measure else None,
        )
        return cls(
            column=segment_column,
            segments=tuple(segments.values()),
            displayed_segments=tuple(segments[index] for index in displayed_indices),
            column_statistics=tuple(statistics),
            drivers=normalized_importances,
            uses_model_distance=sample_distances.determines_assignment,
            is_clustering_known=features_are_known,
            rules=rules,
            heatmap_rows=tuple(heatmap_rows),
            unassigned_count=len(table) - int(sizes[0].sum()),
            weighted=not np.array_equal(sizes[0], sizes[1]),
            sample_size=None if sample.is_complete else len(sample.row_indices),
            class_measure=class_measure,
            total_measure=total_measure,
        )

    def __repr__(self) -> str:
        sizes = format_count(len(self.segments), "segment"), format_count(len(self.column_statistics), "column")
        return f"<{type(self).__name__}: {', '.join(sizes)}>"

    @property
    def means(self) -> pd.DataFrame:
        """The mean of each numeric and date column, with one row per segment."""
        segment_indices, row_index = self._build_pandas_segment_index()
        means = {
            stats.column.name: pd.to_datetime(stats.means[segment_indices].round(), unit="ms")
            if stats.column.type == ColumnType.DATE
            else stats.means[segment_indices]
            for stats in self.column_statistics
            if isinstance(stats, NumericStatistics)
        }
        return pd.DataFrame(means, row_index)

    @property
    def shares(self) -> pd.DataFrame:
        """The proportion of each label of each nominal column, with one row per segment."""
        segment_indices, row_index = self._build_pandas_segment_index()
        proportions = {
            (stats.column.name, stats.get_label(label_index)): values[segment_indices]
            for stats in self.column_statistics
            if isinstance(stats, NominalStatistics)
            for label_index, values in enumerate(stats.proportions.T)
        }
        column_index = pd.MultiIndex.from_tuples(list(proportions), names=["column", "label"])
        return pd.DataFrame(proportions, row_index, column_index)

    def to_table(self) -> Table:
        """Return one row per segment and a last one for all rows, with the figures as unformatted numbers."""
        return build_summary_table(self.segments, self.column_statistics, self.weighted)

    @property
    def suggested_names(self) -> dict[str, str]:
        """The suggestions for the segments that have no name yet, in the form of a clusterer's `names`."""
        return {
            segment.name: segment.suggested_name_if_unnamed
            for segment in self.segments
            if segment.suggested_name_if_unnamed
        }

    @property
    def headline(self) -> str:
        """The main findings on the class column and the total. Empty if there is neither."""
        names = {segment.index: segment.name for segment in self.segments if not segment.is_noise}
        sentences = []
        if measure := self.class_measure:
            sentences += [measure.describe_range(names)]
            if measure.statistics.is_clustered and self.is_clustering_known:
                sentences += [tr("That column was itself clustered, which inflates the differences.")]
        if self.total_measure:
            proportions = {segment.index: segment.proportion for segment in self.segments}
            sentences += [self.total_measure.describe_largest_share_segment(names, proportions)]
        return " ".join(filter(None, sentences))

    @cached_property
    def title_elider(self) -> DistinctElider:
        """Elides the titles of the columns, of the cards' lines and of the heat map's rows."""
        lines = [line for segment in self.displayed_segments for line in (*segment.measures, *segment.features)]
        return DistinctElider(item.title for item in (*self.column_statistics, *self.heatmap_rows, *lines))

    @cached_property
    def name_elider(self) -> DistinctElider:
        """Elides the segments' names and suggested names."""
        segments = self.displayed_segments
        return DistinctElider(
            [
                *(s.name for s in segments),
                *(s.suggested_name_if_unnamed for s in segments if s.suggested_name_if_unnamed),
            ]
        )

    def _build_pandas_segment_index(self) -> tuple[list[int], pd.Index[str]]:
        """Return the indices of the segments, and a pandas index of their names."""
        row_index = pd.Index([segment.name for segment in self.segments], name=self.column.name)
        return [segment.index for segment in self.segments], row_index

    @property
    def importance_note(self) -> str:
        if self.uses_model_distance:
            return tr("Influence is a column's fraction of the reduction in the rows' distances to their centroids.")
        return tr(
            "Influence is how strongly a column differs between the segments, as a fraction of the total over "
            "all columns."
        )

    @property
    def heatmap_notes(self) -> list[str]:
        """The footnotes for the heat map."""
        legend = tr("Means and proportions in the data's own units: orange is above the overall value, blue is below.")
        return [legend, self.importance_note, *self.notes] if self.heatmap_rows else self.notes

    @property
    def notes(self) -> list[str]:
        """The caveats that a reader needs to interpret the statistics."""
        notes = [note for measure in (self.class_measure, self.total_measure) if measure for note in measure.notes]
        if len(self.displayed_segments) < len(self.segments):
            count_text = format_number(len(self.segments))
            notes += [
                tr(
                    "The {displayed_count} largest of {count} segments are shown.",
                    displayed_count=len(self.displayed_segments),
                    count=count_text,
                )
            ]
        heatmap_column_count = len({row.column for row in self.heatmap_rows})
        nonempty_column_count = sum(
            1 for stats in self.column_statistics if stats.non_missing_weights.any() and not stats.is_constant
        )
        if heatmap_column_count < nonempty_column_count:
            count_text = format_number(nonempty_column_count)
            notes += [
                tr(
                    "The heat map has the {displayed_count} most important of {count} columns.",
                    displayed_count=heatmap_column_count,
                    count=count_text,
                )
            ]
        if constant_titles := [stats.title for stats in self.column_statistics if stats.is_constant]:
            notes += [tr("Left out as constant: {columns}.", columns=format_name_list(constant_titles))]
        if self.unassigned_count:
            notes += [tr("Left out: {rows} without a segment.", rows=format_count(self.unassigned_count, "row"))]
        if self.weighted:
            notes += [tr("Proportions and means use the row weights.")]
        if self.sample_size:
            notes += [
                tr(
                    "Sizes, means and proportions cover all rows. The rules, the typical members, the influence and the"
                    " choice of distinguishing features use a sample of {rows}.",
                    rows=format_count(self.sample_size, "row"),
                )
            ]
        return notes


def _find_nonempty_segments(segmented: SegmentedTable) -> list[int]:
    """Return the indices of the segments with nonzero weight. Raise if there are none, or too many to profile."""
    segment_indices: list[int] = np.flatnonzero(segmented.sizes[1]).tolist()
    if not segment_indices:
        name = quote_value(segmented.column.name)
        raise FlowtoolError(tr("No row has a segment in column {name}, so there is nothing to describe.", name=name))
    if len(segmented.column.labels) * len(segmented.data_columns) > _MAX_STATISTIC_COUNT:
        raise FlowtoolError(tr("There are too many segments and columns to describe. Lower K, or remove columns."))
    return segment_indices


def _resolve_column_name(segmented: SegmentedTable, name: str | None, types: Sequence[ColumnType]) -> str | None:
    """Return the schema's spelling of `name`. Raise unless it is a data column of one of `types`."""
    if name is None:
        return None
    schema = segmented.original_table.schema
    (column,) = schema.pick([schema[name].name], types)
    if column not in segmented.data_columns:
        message = tr(
            "Column {name} is a result of the clustering. Choose a column of the data.", name=quote_value(name)
        )
        raise FlowtoolError(message)
    return column.name


def _mask_class_label(
    columns: Sequence[Column], name: str | None, label: str | None, private_labels: PrivateLabels
) -> str | None:
    """Return the placeholder of `label` if it is private in the column `name`, or else `label`."""
    for column in columns:
        if column.name == name and label in column.labels:
            return mask_column(column, private_labels).labels[column.labels.index(label)]
    return label


def _build_class_column_measure(
    statistics: Sequence[NumericStatistics | NominalStatistics], name: str | None, label: str | None
) -> SegmentOutcomes | None:
    """Measure the column `name`, or by default the first usable one with the class role."""
    for stats in statistics:
        column = stats.column
        is_requested = column.name == name if name else column.role == Role.CLASS and column.type in CLASS_TYPES
        if is_requested and stats.non_missing_weights.any():
            return SegmentOutcomes.from_statistics(stats, label)
    if name:
        raise FlowtoolError(
            tr("The class column {column} is empty. Choose another to compare with.", column=quote_value(name))
        )
    if label is not None:
        raise FlowtoolError(tr("The class label {label} needs a class column. Choose one.", label=quote_value(label)))
    return None


def _normalize_importances(importances: Mapping[str, float], segment_count: int) -> dict[str, float]:
    importances = {
        name: importance if importance > 0 and segment_count > 1 else 0.0 for name, importance in importances.items()
    }
    total = sum(importances.values()) or 1
    return {name: importances[name] / total for name in sorted(importances, key=lambda name: -importances[name])}
