"""The population stability index (PSI) of new rows against a model's training histograms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flowtool.data import Column, ColumnType, Table
from flowtool.language import format_number, tr
from flowtool.model.histograms import Histogram, Sample, sample_rows
from flowtool.utils.formatting import format_count, format_display_number, quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray

MODERATE_PSI, MAJOR_PSI = 0.1, 0.25
"""The customary thresholds in credit scoring."""
MIN_ROW_COUNT = 20

_CRITICAL_Z = 4.3  # a p of 1e-5, since every column is tested
_PRIOR_ROW_COUNT = 2
_MAX_LISTED_COLUMNS = 5


class DistributionShift(NamedTuple):
    """One column's distribution in training and in the new rows."""

    name: str
    bin_names: tuple[str, ...]
    training_fractions: tuple[float, ...]
    new_fractions: tuple[float, ...]
    psi: float
    is_significant: bool
    """Whether sampling noise cannot explain `psi`."""

    @property
    def is_major(self) -> bool:
        return self.is_significant and self.psi >= MAJOR_PSI

    @property
    def is_moderate(self) -> bool:
        return self.is_significant and MODERATE_PSI <= self.psi < MAJOR_PSI

    def describe_level(self) -> str:
        if self.is_major:
            return tr("major shift")
        if self.is_moderate:
            return tr("moderate shift")
        return tr("stable") if self.psi < MODERATE_PSI else tr("within sampling noise")

    def describe_largest_change(self) -> str:
        if not self.bin_names:
            return ""
        index = int(np.abs(np.subtract(self.new_fractions, self.training_fractions)).argmax())
        return f"{self.bin_names[index]}: {self.training_fractions[index]:.0%} → {self.new_fractions[index]:.0%}"


@dataclass(frozen=True)
class DriftResult:
    row_count: int
    prediction: DistributionShift | None
    """The shift of the segment sizes, or of the predictions."""
    columns: tuple[DistributionShift, ...]
    """In descending order of PSI."""

    @property
    def shifts(self) -> list[DistributionShift]:
        return [*filter(None, [self.prediction]), *self.columns]

    def format_warning(self) -> str:
        """Return the warning that refitting is due, or an empty string."""
        shifted = [
            f"{quote_value(shift.name)} (PSI {format_number(shift.psi, '.2f')})"
            for shift in self.shifts
            if shift.is_major
        ]
        if not shifted:
            return ""
        return tr(
            "The new rows have drifted from the training rows in {columns}. Unless they are a deliberate selection, "
            "fit the model again.",
            columns=", ".join(shifted[:_MAX_LISTED_COLUMNS] + ["…"] * (len(shifted) > _MAX_LISTED_COLUMNS)),
        )

    def format_summary(self) -> str:
        rows = format_count(self.row_count, "row")
        if self.row_count < MIN_ROW_COUNT:
            return tr("Too few rows to measure drift: {rows}.", rows=rows)
        summary = self.format_warning() or tr("No major shift in {rows}. Refitting is not due.", rows=rows)
        if self.columns:
            return summary
        return f"{summary} " + tr("The model has no histograms of its columns. Fit it again to compare them too.")


def measure_drift(
    histograms: Mapping[str, Histogram],
    sample: Sample,
    prediction_histogram: Histogram | None,
    scored: Table,
    prediction_column: Column | None,
    progress_callback: ProgressCallback,
) -> DriftResult:
    """Compare the input `sample` with `histograms`, and the predictions in `scored` with `prediction_histogram`."""
    shifts = []
    for name in (name for name in histograms if name in sample):
        progress_callback()
        shifts.append(_measure_shift(histograms[name], sample[name], name))
    prediction_shift = None
    if prediction_histogram and prediction_column and len(scored):
        predictions = sample_rows(scored, [prediction_column], progress_callback)
        prediction_shift = _measure_shift(prediction_histogram, predictions, prediction_column.name)
    return DriftResult(len(scored), prediction_shift, tuple(sorted(shifts, key=lambda shift: -shift.psi)))


def _measure_shift(histogram: Histogram, sample: Table, name: str) -> DistributionShift:
    """Compare the column `name` of `sample`, which has at least one row, with its training `histogram`."""
    training_counts, new_counts = np.array(histogram.counts, np.float64), histogram.count_rows(sample, name)
    bin_names = _format_bin_names(histogram, sample.schema[name].type)
    used_bins = np.flatnonzero(training_counts + new_counts)
    training_counts, new_counts = training_counts[used_bins], new_counts[used_bins]
    training_total, new_total = max(training_counts.sum(), 1), max(new_counts.sum(), 1)
    # An empty bin would make the index infinite, so both sides are shrunk toward their average.
    prior_counts = _PRIOR_ROW_COUNT * (training_counts / training_total + new_counts / new_total) / 2
    expected = (training_counts + prior_counts) / (training_total + _PRIOR_ROW_COUNT)
    actual = (new_counts + prior_counts) / (new_total + _PRIOR_ROW_COUNT)
    psi = float(((actual - expected) * np.log(actual / expected)).sum())
    noise_limit = _compute_chi_squared_limit(max(1, len(used_bins) - 1))
    is_significant = len(sample) >= MIN_ROW_COUNT and _compute_g_statistic(training_counts, new_counts) > noise_limit
    return DistributionShift(
        name,
        tuple(bin_names[index] for index in used_bins),
        tuple((training_counts / training_total).tolist()),
        tuple((new_counts / new_total).tolist()),
        psi,
        is_significant,
    )


def _compute_g_statistic(first_counts: FloatArray, second_counts: FloatArray) -> float:
    """Return the likelihood-ratio statistic of two histograms, which is chi-squared if they share a distribution."""
    observed = np.array([first_counts, second_counts])
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / max(observed.sum(), 1)
    is_used = observed > 0
    return float(2 * (observed[is_used] * np.log(observed[is_used] / expected[is_used])).sum())


def _compute_chi_squared_limit(degrees_of_freedom: int) -> float:
    """Return the quantile for `_CRITICAL_Z` by the Wilson-Hilferty approximation, which avoids importing scipy."""
    variance = 2 / (9 * degrees_of_freedom)
    return degrees_of_freedom * (1 - variance + _CRITICAL_Z * math.sqrt(variance)) ** 3


def _format_bin_names(histogram: Histogram, column_type: ColumnType) -> list[str]:
    if column_type == ColumnType.NOMINAL or not histogram.edges:
        return [*histogram.labels, tr("other values"), tr("missing")]
    edges = [format_display_number(edge if abs(edge) < 100 else round(edge)) for edge in histogram.edges]
    return [f"≤ {edges[0]}", *(f"({low}, {high}]" for low, high in pairwise(edges)), f"> {edges[-1]}", tr("missing")]
