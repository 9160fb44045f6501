"""Histograms of a model's training data, against which new rows are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from flowtool import prep
from flowtool.data import Column, ColumnType, ColumnValues, Role, Table, TransformStep
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray
lazy from flowtool.model.encoding.sampling import sample_random_rows

_MAX_SAMPLE_ROWS, _MIN_SAMPLE_ROWS, _MAX_SAMPLE_CELLS = 5_000, 1_000, 500_000
_MAX_BIN_COUNT = 10
_MAX_LABEL_COUNT = 20
_MIN_BIN_ROWS = 5  # a rarer label could identify a person
_QUARTILE_LEVELS = 0, 0.25, 0.5, 0.75, 1

type Sample = dict[str, Table]
"""By column name, a table of sampled rows that has the column."""


@dataclass(frozen=True)
class Histogram:
    """The distribution of a numeric or nominal column, with one bin more than it has `edges` or `labels`."""

    counts: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**53)], ...], Field(alias="counts")]
    """The row count of each bin, followed by that of the missing values."""
    edges: Annotated[tuple[float, ...], Field(alias="edges")] = ()
    """The inclusive upper bounds of a numeric column's bins."""
    labels: Annotated[tuple[str, ...], Field(alias="labels")] = ()
    """The frequent labels of a nominal column. The others share the last bin."""
    magnitudes: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(alias="magnitudes")] = ()
    """The result of `compute_magnitudes`, which indicates a numeric column's unit."""

    def __post_init__(self) -> None:
        if len(self.counts) != len(self.edges) + len(self.labels) + 2 or len(self.magnitudes) not in (0, 5):
            raise ValueError('"counts", "edges", "labels" and "magnitudes" are inconsistent')  # not translated

    @classmethod
    def fit(cls, sample: Table, name: str) -> Histogram:
        column, values = sample.schema[name], sample.cells(name)
        if column.type == ColumnType.NOMINAL:
            label_counts = np.bincount(values + 1, minlength=len(column.labels) + 1)[1:]
            codes = np.argsort(-label_counts, kind="stable")[:_MAX_LABEL_COUNT]
            labels = tuple(column.labels[code] for code in sorted(codes) if label_counts[code] >= _MIN_BIN_ROWS)
            return cls((0,) * (len(labels) + 2), labels=labels).add_rows(sample, name)
        sorted_values = np.sort(values)
        edges = _compute_edges(sorted_values[np.isfinite(sorted_values)])
        magnitudes = tuple(float(f"{min(magnitude, 1e300):.2g}") for magnitude in compute_magnitudes(values))
        if sample.weights is None:
            return cls(_count_sorted_values(sorted_values, edges), edges, magnitudes=magnitudes)
        return cls((0,) * (len(edges) + 2), edges, magnitudes=magnitudes).add_rows(sample, name)

    def count_rows(self, sample: Table, name: str) -> FloatArray:
        """Return the counts of the column `name` in these bins, with row weights rescaled to a mean of 1."""
        column, values, weights = sample.schema[name], sample.cells(name), sample.weights
        missing_bin = len(self.counts) - 1
        if column.type == ColumnType.NOMINAL:
            bins = prep.remap_codes(values, column.labels, self.labels, unseen_code=missing_bin - 1)
            bins = np.where(values < 0, missing_bin, bins)
        elif weights is None:  # sorting is several times faster than a search for each value
            return np.array(_count_sorted_values(np.sort(values), self.edges), np.float64)
        else:
            bins = np.where(np.isnan(values), missing_bin, np.searchsorted(self.edges, values))
        counts = np.bincount(bins, weights, len(self.counts)).astype(np.float64)
        return counts * (len(sample) / (counts.sum() or 1))

    def add_rows(self, sample: Table, name: str) -> Self:
        return replace(self, counts=tuple(map(round, (self.counts + self.count_rows(sample, name)).tolist())))


def _count_sorted_values(sorted_values: FloatArray, edges: Sequence[float]) -> tuple[int, ...]:
    ends = sorted_values.searchsorted([*edges, np.inf, np.nan], "right").tolist()
    return tuple(end - start for start, end in pairwise([0, *ends]))


def _compute_edges(sorted_values: FloatArray) -> tuple[float, ...]:
    """Return the deciles, or fewer quantiles for few values. A frequent value, such as 0, gets a bin of its own."""
    bin_count = min(_MAX_BIN_COUNT, len(sorted_values) // _MIN_BIN_ROWS)
    edges = sorted_values[np.arange(1, bin_count) * len(sorted_values) // max(bin_count, 1)]
    starts, ends = sorted_values.searchsorted(edges), sorted_values.searchsorted(edges, "right")
    is_frequent = ((ends - starts) * bin_count >= len(sorted_values)) & (starts > 0)
    return tuple(sorted({*edges.tolist(), *sorted_values[starts[is_frequent] - 1].tolist()}))


def select_nonzero_values(values: ColumnValues) -> FloatArray:
    """Return the finite, nonzero `values`: those that a change of unit affects."""
    return np.asarray(values[np.isfinite(values) & (values != 0)])


def compute_magnitudes(values: ColumnValues) -> list[float]:
    """Return the minimum, quartiles and maximum of the nonzero absolute `values`, or nothing if there are none."""
    magnitudes = np.sort(np.abs(select_nonzero_values(values)))
    return [float(magnitudes[round(level * (len(magnitudes) - 1))]) for level in _QUARTILE_LEVELS if len(magnitudes)]


def sample_rows(table: Table, columns: Sequence[Column], progress_callback: ProgressCallback) -> Table:
    """Return `columns` of a bounded random sample, which does not depend on the blocks of `table`."""
    row_count = min(_MAX_SAMPLE_ROWS, max(_MIN_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(columns)))
    return sample_random_rows(table, columns, progress_callback, row_count).table


def sample_monitored_columns(
    raw_table: Table,
    input_names: Sequence[str],
    steps: Sequence[TransformStep],
    progress_callback: ProgressCallback = ignore_progress,
) -> Sample:
    """Sample the numeric and nominal columns among `input_names`, and those that `steps` compute from dates.

    A date itself always shifts, so a column such as recency is monitored in its place.
    """
    if not input_names or not len(raw_table):
        return {}
    rows = sample_rows(raw_table, [raw_table.schema[name] for name in input_names], progress_callback)
    sample = dict.fromkeys(input_names, rows)
    for index, step in enumerate(steps, 1):
        if (
            isinstance(step, prep.FormulaStep)
            and ColumnType.DATE in step.inputs.values()
            and prep.find_source_columns(steps[:index], [step.name]) <= set(input_names)
        ):
            sample[step.name] = prep.replay_steps(rows, prep.prune_steps(steps[:index], [step.name]))
    monitored_types = ColumnType.NUMERIC, ColumnType.NOMINAL
    return {name: table for name, table in sample.items() if table.schema[name].type in monitored_types}


def fit_histograms(sample: Sample) -> dict[str, Histogram]:
    """Return a histogram of each feature. Ids, names and contact columns have other roles, and so get none."""
    return {
        name: Histogram.fit(table, name) for name, table in sample.items() if table.schema[name].role == Role.FEATURE
    }
