"""A profile as a table with one row per segment, for spreadsheets and scripts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from flowtool import prep
from flowtool.data import Column, ColumnType, ColumnValues, Table
from flowtool.language import tr
from flowtool.model.profile.column_statistics import NominalStatistics, NumericStatistics
from flowtool.model.profile.segment_summary import SegmentSummary
lazy from flowtool.data import arrow

_MAX_LABELS_PER_COLUMN = 20

type _Field = tuple[str, ColumnType, ColumnValues]


def build_summary_table(
    segments: Sequence[SegmentSummary], statistics: Sequence[NumericStatistics | NominalStatistics], is_weighted: bool
) -> Table:
    indices = [segment.index for segment in segments]
    fields = list(_generate_segment_fields(segments, is_weighted))
    for stats in statistics:
        if stats.non_missing_weights.any() and not stats.is_constant:
            fields += _generate_column_fields(stats, indices)
    titles, types, values = zip(*fields, strict=True)
    return Table.from_columns(map(Column, prep.make_unique_names(titles, ()), types, strict=True), values)


def _generate_segment_fields(segments: Sequence[SegmentSummary], is_weighted: bool) -> Iterator[_Field]:
    yield _make_text_field(tr("Segment"), [*(segment.name for segment in segments), tr("All")])
    yield _make_text_field(tr("Suggested name"), [*(segment.suggested_name for segment in segments), ""])
    yield _make_text_field(tr("Description"), [*(segment.sentence for segment in segments), ""])
    row_counts, weights = [segment.rows for segment in segments], [segment.weight for segment in segments]
    yield _make_numeric_field_with_overall(tr("Rows"), row_counts, sum(row_counts))
    if is_weighted:
        yield _make_numeric_field_with_overall(tr("Weight"), weights, sum(weights))
    yield _make_numeric_field_with_overall(tr("Share of rows"), [segment.proportion for segment in segments], 1)
    if outcomes := [segment.outcome for segment in segments if segment.outcome]:
        first, lifts = outcomes[0], [outcome.lift for outcome in outcomes]
        title = first.title if first.label is None else tr("Rate of {label}", label=first.title)
        yield _make_numeric_field_with_overall(title, [outcome.value for outcome in outcomes], first.overall_value)
        if not all(map(math.isnan, lifts)):
            yield _make_numeric_field_with_overall(tr("Lift"), lifts, 1)
    if totals := [segment.total for segment in segments if segment.total]:
        title = tr("Total {column}", column=totals[0].column_title)
        yield _make_numeric_field_with_overall(title, [total.value for total in totals], totals[0].overall_value)
        if not math.isnan(totals[0].share):
            yield _make_numeric_field_with_overall(totals[0].title, [total.share for total in totals], 1)


def _generate_column_fields(stats: NumericStatistics | NominalStatistics, indices: list[int]) -> Iterator[_Field]:
    """Yield the means of a numeric or date column, or the proportions of a nominal column's most frequent labels."""
    name = stats.column.name
    if isinstance(stats, NominalStatistics):
        frequent_indices = np.argsort(-stats.overall_proportions, kind="stable")[:_MAX_LABELS_PER_COLUMN]
        for index in sorted(frequent_indices.tolist()):
            if overall := stats.overall_proportions[index]:
                yield _make_numeric_field_with_overall(
                    f"{name}: {stats.get_label(index)}", stats.proportions[indices, index], overall
                )
    elif stats.column.type == ColumnType.DATE:
        seconds = np.round(np.append(stats.means[indices], stats.mean) / 1000)
        yield name, ColumnType.DATE, seconds.astype("datetime64[s]").astype("datetime64[ms]")
    else:
        yield _make_numeric_field_with_overall(name, stats.means[indices], stats.mean)


def _make_text_field(title: str, texts: Sequence[str]) -> _Field:
    return title, ColumnType.STRING, arrow.from_strings(texts)


def _make_numeric_field_with_overall(title: str, values: Sequence[float] | ColumnValues, overall: float) -> _Field:
    """Append `overall` to `values`, and round off the summation error, which depends on the blocks."""
    return title, ColumnType.NUMERIC, np.array([float(f"{value:.13g}") for value in (*values, overall)])
