"""Encode the columns of a table as the numeric matrix that the algorithms take."""

import math
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from flowtool import cluster, prep, store
from flowtool.cluster.points import Points, Space, StoredPoints
from flowtool.data import (
    Block,
    Column,
    ColumnType,
    ColumnValues,
    NumericStats,
    Table,
    compute_standard_deviations,
    compute_stats_requiring_finite,
)
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.encoding.balanced_fit import fit_balanced_columns
from flowtool.model.encoding.coordinates import build_space, decode_coordinates, estimate_variances
from flowtool.model.encoding.dates import (
    convert_date_columns_to_days,
    convert_dates_to_days,
    convert_days_to_dates,
    format_days_as_iso_date,
)
from flowtool.model.encoding.descriptions import ColumnDescription, describe_encoding
from flowtool.model.encoding.sampling import sample_distinct_rows, sample_random_rows
from flowtool.model.encoding.transforms import (
    ColumnScaling,
    ColumnTransform,
    LabelIndicators,
    NumericTransform,
    count_coordinates,
)
from flowtool.prep.columnwise import require_column_type
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.model.encoding import kernel

ScalingMethod = Literal["balanced", "range", "standard", "none"]


@dataclass(frozen=True)
class FeatureEncoder:
    """The fitted conversion of feature columns to points: imputation, transforms, scaling and distance metric.

    The fields have one entry per column. Points, centroids and `space` have one per *coordinate*, and a nominal column
    can have several. *Values* are in the data's own units, one per column: numbers, label codes, and days for a date.
    """

    columns: tuple[Column, ...]
    scalings: tuple[ColumnScaling, ...]
    fill_values: tuple[float, ...] | None
    """The value imputed for a missing value in each column, or None to disable imputation."""
    manhattan: bool
    transforms: tuple[ColumnTransform, ...]
    """All None, except under the balanced distance."""
    column_weights: tuple[float, ...]
    """The user's factors on the squared differences."""
    variances: tuple[float, ...] | None = None
    """The estimated variances of the training rows in `space`, or None if they are unknown."""

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: Sequence[Column],
        *,
        scale: ScalingMethod = "range",
        unscaled_names: Collection[str] = (),
        column_weights: Mapping[str, float] | None = None,
        keep_label_codes: bool = False,
        keep_shapes: bool = False,
        replace_missing: bool = True,
        manhattan: bool = False,
        progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
    ) -> FeatureEncoder:
        """Fit the encoding of `columns`. The numeric ones in `unscaled_names` are neither transformed nor scaled.

        With `keep_label_codes`, the balanced distance gives a nominal column one coordinate, as the other scales do.
        With `keep_shapes`, it uses ranks only for heavy tails, since they flatten a distribution.
        """
        numeric_table = convert_date_columns_to_days(table, columns, progress_callback)
        inputs = [c if c.type != ColumnType.DATE else numeric_table.schema[c.name] for c in columns]
        stats = compute_stats_requiring_finite(
            numeric_table, [column for column in inputs if column.type == ColumnType.NUMERIC], progress_callback
        )
        if not any(column.labels for column in columns) and all(
            column_stats.is_empty for column_stats in stats.values()
        ):
            raise FlowtoolError(tr("Every value in the selected columns is missing, so there is nothing to cluster."))
        if scale == "balanced":
            sample = sample_distinct_rows(numeric_table, inputs, progress_callback)
            fits = fit_balanced_columns(
                numeric_table, inputs, stats, sample, unscaled_names, keep_shapes, progress_callback
            )
            scalings, fill_values = tuple(fit.scaling for fit in fits), [fit.fill_value for fit in fits]
            transforms = tuple(
                None if keep_label_codes and isinstance(fit.transform, LabelIndicators) else fit.transform
                for fit in fits
            )
        else:
            sample = sample_random_rows(numeric_table, inputs, progress_callback)
            scalings = _fit_scalings(numeric_table, inputs, stats, scale, unscaled_names, progress_callback)
            fill_values = (
                prep.compute_fill_values(numeric_table, inputs, stats, progress_callback) if replace_missing else []
            )
            transforms = (None,) * len(columns)
        weights = tuple(float((column_weights or {}).get(column.name, 1)) for column in columns)
        encoder = cls(
            tuple(inputs), scalings, tuple(fill_values) if replace_missing else None, manhattan, transforms, weights
        )
        variances = estimate_variances(encoder.encode(sample.table), encoder.source_indices)
        return replace(encoder, columns=tuple(columns), variances=tuple(variances.tolist()))

    def select_columns(self, indices: Sequence[int]) -> FeatureEncoder:
        """Return the encoder of the columns at `indices`."""

        def select_entries[T](entries: tuple[T, ...]) -> tuple[T, ...]:
            return tuple(entries[index] for index in indices)

        return FeatureEncoder(
            select_entries(self.columns),
            select_entries(self.scalings),
            self.fill_values and select_entries(self.fill_values),
            self.manhattan,
            select_entries(self.transforms),
            select_entries(self.column_weights),
            self.variances and select_entries(self.variances),
        )

    def with_rounded_fill_values(self) -> FeatureEncoder:
        """Return a copy whose `fill_values` are rounded to 13 significant digits.

        The last bits of a mean depend on the row order, and would otherwise break ties between centroids. The fill
        value of a transformed column is independent of the order already.
        """
        fill_values = self.fill_values and tuple(
            fill_value if transform else float(f"{fill_value:.13g}")
            for fill_value, transform in zip(self.fill_values, self.transforms, strict=True)
        )
        return replace(self, fill_values=fill_values)

    def with_equal_standardized_ranges(self) -> FeatureEncoder:
        """Return a copy in which the numbers that are only standardized all span their mean range instead.

        A standard deviation grows with the gaps between clusters, so dividing by it narrows the gaps that DBSCAN looks
        for (Milligan and Cooper, 1988). Such columns have no far outliers, so their ranges are reliable.
        """
        ranges = {
            j: self.scalings[j].high - self.scalings[j].low
            for j, transform in enumerate(self.transforms)
            if isinstance(transform, NumericTransform) and not transform.is_flag and not transform.rank_fraction
        }
        mean_range = sum(ranges.values()) / max(1, len(ranges))
        factors = [(mean_range / ranges[j]) ** 2 if j in ranges else 1 for j in range(len(self.columns))]
        return replace(
            self,
            scalings=tuple(map(ColumnScaling.apply_weight, self.scalings, factors, strict=True)),
            variances=self.variances and tuple(map(operator.mul, self.variances, factors, strict=True)),
        )

    def compute_ranges(self) -> dict[str, tuple[float, float]]:
        """Return the minimum and maximum of each numeric column in the training rows."""
        return {
            column.name: (transform.minimum, transform.maximum)
            if isinstance(transform, NumericTransform)
            else scaling.compute_range()
            for column, transform, scaling in zip(self.columns, self.transforms, self.scalings, strict=True)
            if column.type == ColumnType.NUMERIC
        }

    def describe_columns(self) -> list[ColumnDescription]:
        """Return how each column is encoded, and its influence on the distance."""
        total_variance = sum(self.variances or ()) or math.inf
        return [
            ColumnDescription(
                column.name,
                describe_encoding(column, self.transforms[j], self.scalings[j], self.column_weights[j]),
                None if self.variances is None else self.variances[j] / total_variance,
                self.column_weights[j],
            )
            for j, column in enumerate(self.columns)
        ]

    @cached_property
    def coordinates_equal_values(self) -> bool:
        """Whether the coordinates are the values themselves, so that a centroid is in the data's own units."""
        return not any(self.transforms) and all(self.column_weights)

    def format_scaled_distance_note(self) -> str:
        """Return a note for displayed distances, or "" if they are in the data's own units."""
        is_unscaled = all(scaling.scale == 1 for scaling in self.scalings) and set(self.column_weights) <= {0, 1}
        if is_unscaled and not any(self.transforms):
            return ""
        return tr("Distances are in scaled units, not in the data's own.")

    @cached_property
    def source_indices(self) -> IndexArray:
        """The index in `columns` of each coordinate, ascending. Every column has at least one coordinate."""
        return np.arange(len(self.columns)).repeat(count_coordinates(self.transforms))

    @cached_property
    def space(self) -> Space:
        return build_space(self.columns, self.transforms, self.scalings, self.column_weights, self.manhattan)

    @cached_property
    def _transform_tables(self) -> kernel.TransformTables:
        return kernel.build_transform_tables(self.columns, self.transforms, self.fill_values)

    def encode(self, table: Table, progress_callback: parallel.ProgressCallback = parallel.ignore_progress) -> Points:
        """Encode all rows of `table` as points in memory.

        Columns are matched by name and labels by text. A label unseen in training matches no centroid's label.
        """
        input_columns, weights = self._get_type_checked_input_columns(table), table.weights
        return Points(
            self.space,
            [self._encode_block(input_columns, block, progress_callback) for block in table.blocks],
            weights,
        )

    def make_block_encoder(
        self, table: Table, progress_callback: parallel.ProgressCallback = parallel.ignore_progress
    ) -> Callable[[Block], Points]:
        """Return a function that encodes one block of `table`, and can run on the worker that holds the block."""
        input_columns = self._get_type_checked_input_columns(table)
        weighted = table.is_weighted
        block_progress = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)

        def encode_block(block: Block) -> Points:
            weights = np.ones(len(block)) if weighted and block.weights is None else block.weights
            return Points(
                self.space,
                [self._encode_block(input_columns, block, block_progress)],
                None if weights is None else weights.copy(),
            )

        return encode_block

    def encode_for_kmeans(
        self, table: Table, progress_callback: parallel.ProgressCallback = parallel.ignore_progress
    ) -> Points:
        """Encode like `encode`, but as `StoredPoints` or `ColumnPoints` where they apply."""
        if not table.is_out_of_core:
            needs_matrix = len(table.blocks) > 1 or table.is_weighted or any(self.transforms)
            if needs_matrix or not self.fill_values or not cluster.ColumnPoints.is_suitable(self.space, len(table)):
                return self.encode(table, progress_callback)
            columns = self._read_columns(self._get_type_checked_input_columns(table), table.blocks[0])
            return cluster.ColumnPoints.from_columns(self.space, columns, self.fill_values, progress_callback)
        partitions = store.derived(
            self.make_block_encoder(table),
            table.blocks,
            progress_callback=progress_callback,
            text=tr("Preparing the rows"),
        )
        return StoredPoints(self.space, partitions, table.is_weighted)

    def _get_type_checked_input_columns(self, table: Table) -> list[Column]:
        for column in self.columns:
            require_column_type(table.schema[column.name], column.type)
        return [table.schema[column.name] for column in self.columns]

    def _read_columns(self, input_columns: list[Column], block: Block) -> list[ColumnValues]:
        # A column of weight 0 becomes constant, so that it also has no effect on EM, Grid and duplicate detection.
        return [
            _read_as_training_values(column, block, training_column)
            if weight
            else np.zeros(len(block), np.int32 if column.type == ColumnType.NOMINAL else np.float64)
            for column, training_column, weight in zip(input_columns, self.columns, self.column_weights, strict=True)
        ]

    def _encode_block(
        self, input_columns: list[Column], block: Block, progress_callback: parallel.ProgressCallback
    ) -> FloatArray:
        column_arrays = self._read_columns(input_columns, block)
        if any(self.transforms):
            return kernel.encode_columns(column_arrays, self._transform_tables, progress_callback)
        fill_values = self.fill_values or [math.nan] * len(self.columns)
        return cluster.stack_columns(column_arrays, fill_values, progress_callback)

    def decode_values(self, rows: FloatArray) -> FloatArray:
        """Convert encoded `rows` to values. Label proportions become the most frequent label.

        NaN is a missing value, a label unseen in training, or any value of a column of weight 0. The result for a
        centroid is not its members' mean if the column is transformed: see `ClusteringModel.centroid_values`.
        """
        values = decode_coordinates(rows, self.columns, self.transforms)
        values[:, np.equal(self.column_weights, 0)] = np.nan
        return values

    def decode_table(self, rows: FloatArray, weights: FloatArray | None = None, name: str = "data") -> Table:
        """Convert encoded `rows` to a table of the feature columns."""
        return self.build_table(self.decode_values(rows), weights, name)

    def decode_row(self, row: FloatArray) -> list[float | str | None]:
        """Convert an encoded `row` to numbers in the data's units, labels and dates as text, and None if missing."""
        return self.format_values(self.decode_values(row[None])[0])

    def build_table(self, values: FloatArray, weights: FloatArray | None = None, name: str = "data") -> Table:
        """Convert rows of `values` to a table of the feature columns."""
        column_arrays = [
            np.where(column_values < len(column.labels), column_values, -1).astype(np.int32)
            if column.type == ColumnType.NOMINAL
            else convert_days_to_dates(column_values)
            if column.type == ColumnType.DATE
            else column_values.copy()
            for column, column_values in zip(self.columns, values.T, strict=True)
        ]
        return Table.from_columns(self.columns, column_arrays, weights, name)

    def format_values(self, values: FloatArray) -> list[float | str | None]:
        """Convert one row of `values` to numbers, labels and dates as text, and None for missing values."""
        return [_format_value(column, value) for column, value in zip(self.columns, values.tolist(), strict=True)]

    def make_value_reader(self, table: Table) -> Callable[[Block, int], ColumnValues]:
        """Return a function from a block of `table` and an index in `columns` to that column's unimputed values."""
        input_columns = self._get_type_checked_input_columns(table)
        return lambda block, index: _read_as_training_values(input_columns[index], block, self.columns[index])


def _format_value(column: Column, value: float) -> float | str | None:
    if math.isnan(value):
        return None
    if column.type == ColumnType.NOMINAL:
        return column.labels[int(value)] if value < len(column.labels) else None
    return format_days_as_iso_date(value) if column.type == ColumnType.DATE else value


def _read_as_training_values(input_column: Column, block: Block, training_column: Column) -> ColumnValues:
    """Return the values of `input_column` in `block`, with labels recoded to those of `training_column`."""
    values = block.cells[input_column.name]
    if training_column.type == ColumnType.NUMERIC:
        return values
    if training_column.type == ColumnType.DATE:
        return convert_dates_to_days(values)
    return prep.remap_codes(
        values, input_column.labels, training_column.labels, unseen_code=max(1, len(training_column.labels))
    )


def _fit_scalings(
    table: Table,
    columns: Sequence[Column],
    stats: Mapping[str, NumericStats],
    scale: ScalingMethod,
    unscaled_names: Collection[str],
    progress_callback: parallel.ProgressCallback,
) -> tuple[ColumnScaling, ...]:
    methods = {name: "none" if name in unscaled_names else scale for name in stats}
    standard_deviations = compute_standard_deviations(
        table, {name: stats[name] for name in stats if methods[name] == "standard"}, progress_callback
    )
    return tuple(
        ColumnScaling.fit(stats[c.name], methods[c.name], standard_deviations.get(c.name, 0))
        if c.name in stats
        else ColumnScaling()
        for c in columns
    )
