"""Discretization of numeric columns into bins, with Weka's cut points."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from flowtool.data import Column, ColumnType, ColumnValues, Table, compute_stats_requiring_finite
from flowtool.data.quantiles import QuantileIndex, build_quantile_index
from flowtool.prep.columnwise import ColumnwiseStep
from flowtool.prep.mdl import compute_mdl_cuts
from flowtool.store.order_statistics import ValueRank
from flowtool.utils import parallel
from flowtool.utils.formatting import format_decimal
from flowtool.utils.typing import LabelArray

_MAX_LINEAR_SCAN_CUTS = 100


@dataclass(frozen=True)
class DiscretizeStep(ColumnwiseStep):
    cuts: Annotated[dict[str, tuple[float, ...]], Field(alias="cuts")]
    """The cut points of each column, in ascending order. A value equal to a cut point is in the lower bin."""
    weka_precision: Annotated[int | None, Field(alias="weka_precision")] = None
    """The number of decimal places for labels in Weka's format, or None for flowtool's format."""

    @classmethod
    def fit_equal_width(
        cls,
        table: Table,
        columns: Sequence[Column],
        bin_count: int,
        progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
    ) -> DiscretizeStep:
        def compute_cuts(low: float, high: float) -> tuple[float, ...]:
            return (
                tuple(sorted({low + (high - low) / bin_count * i for i in range(1, bin_count)})) if low < high else ()
            )

        return cls(
            {
                name: compute_cuts(stats.minimum, stats.maximum)
                for name, stats in compute_stats_requiring_finite(table, columns, progress_callback).items()
            }
        )

    @classmethod
    def fit_equal_frequency(
        cls, table: Table, columns: Sequence[Column], bin_count: int, progress_callback: parallel.ProgressCallback
    ) -> DiscretizeStep:
        names = list(compute_stats_requiring_finite(table, columns, progress_callback))
        cuts = parallel.map_columns(
            lambda name: _compute_equal_frequency_cuts(build_quantile_index(table, name, progress_callback), bin_count),
            names,
            len(table),
            progress_callback,
        )
        return cls(dict(zip(names, cuts, strict=True)))

    @classmethod
    def fit_mdl(
        cls,
        table: Table,
        columns: Sequence[Column],
        classes: LabelArray,
        progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
    ) -> DiscretizeStep:
        """Fit the cut points that best separate `classes`, which has one code for each row, or -1."""
        names, rows = list(compute_stats_requiring_finite(table, columns, progress_callback)), table.whole()
        weights, class_count = np.ones(len(rows)) if rows.weights is None else rows.weights, int(classes.max()) + 1
        cuts = parallel.map_columns(
            lambda name: compute_mdl_cuts(rows.cells[name], classes, weights, class_count, progress_callback),
            names,
            len(table),
            progress_callback,
        )
        return cls(dict(zip(names, cuts, strict=True)))

    @property
    def column_names(self) -> Collection[str]:
        return self.cuts

    def transform_column(self, column: Column) -> Column:
        cuts = self.cuts[column.name]
        labels = (
            _format_bin_labels(cuts)
            if self.weka_precision is None
            else _format_weka_bin_labels(cuts, self.weka_precision)
        )
        return replace(column, type=ColumnType.NOMINAL, labels=labels)

    def transform_values(self, column: Column, values: ColumnValues) -> ColumnValues:
        cuts = self.cuts[column.name]
        if len(cuts) > _MAX_LINEAR_SCAN_CUTS:
            return np.where(np.isnan(values), -1, np.searchsorted(cuts, values)).astype(np.int32)
        # Comparing with every cut point is branchless, and several times faster than a binary search.
        codes = -np.isnan(values).view(np.int8)
        for chunk in parallel.split_range(len(values), 100_000):
            for cut in cuts:
                codes[chunk] += (values[chunk] > cut).view(np.int8)
        return codes.astype(np.int32)


def _compute_equal_frequency_cuts(order_statistics: QuantileIndex, bin_count: int) -> tuple[float, ...]:
    """Return cut points, each midway between two adjacent values.

    Each bin targets an equal fraction of the remaining weight.
    """
    total_weight, max_value, _ = order_statistics.rank_value(math.inf)
    boundaries: list[ValueRank] = []
    candidate = start = order_statistics.rank_value(-math.inf)
    while len(boundaries) < bin_count - 1 and candidate.next_value < max_value:
        last_boundary = boundaries[-1] if boundaries else start
        target_weight = (total_weight - last_boundary.weight) / (bin_count - len(boundaries))
        candidate = order_statistics.rank_value(
            max(candidate.next_value, order_statistics.find_value_at_weight(last_boundary.weight + target_weight))
        )
        if candidate.floor_value < max_value:
            previous = order_statistics.rank_value(math.nextafter(candidate.floor_value, -math.inf))
            shortfall = target_weight - (previous.weight - last_boundary.weight)
            excess = candidate.weight - last_boundary.weight - target_weight
            boundaries.append(
                previous if previous.floor_value > last_boundary.floor_value and shortfall < excess else candidate
            )
    if len(boundaries) < bin_count - 1 and start.next_value < max_value:
        boundaries.append(order_statistics.rank_value(math.nextafter(max_value, -math.inf)))
    return tuple(sorted({(boundary.floor_value + boundary.next_value) / 2 for boundary in boundaries}))


def _format_bin_labels(cuts: Sequence[float]) -> tuple[str, ...]:
    if not cuts:
        return ("all",)
    # Three significant digits of the narrowest bin's width distinguish all adjacent cut points.
    min_width = min((high - low for low, high in pairwise(cuts)), default=abs(cuts[0]) or 1)
    decimal_places = max(2, 2 - math.floor(math.log10(min_width)))
    texts = [
        format_decimal(cut, decimal_places) if decimal_places < 13 and abs(cut) < 1e15 else repr(cut) for cut in cuts
    ]
    return f"<= {texts[0]}", *(f"({low}, {high}]" for low, high in pairwise(texts)), f"> {texts[-1]}"


def _format_weka_bin_labels(cuts: Sequence[float], decimal_places: int) -> tuple[str, ...]:
    """Return labels in Weka's format, including its quotes.

    If `decimal_places` does not distinguish the cut points, they are written with full precision.
    """
    if not cuts:
        return ("'All'",)
    texts = [format_decimal(cut, decimal_places) if decimal_places else f"{cut:.0f}" for cut in cuts]
    texts = texts if len(set(texts)) == len(texts) else list(map(repr, cuts))
    return *(f"'({low}-{high}]'" for low, high in pairwise(["-inf", *texts])), f"'({texts[-1]}-inf)'"
