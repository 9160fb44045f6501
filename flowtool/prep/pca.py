"""Principal component analysis with Weka's preprocessing: imputation, one-hot encoding, no constant columns."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import compress, groupby
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from flowtool import store
from flowtool.data import (
    Block,
    Column,
    ColumnType,
    ColumnValues,
    OriginalColumn,
    Schema,
    Table,
    compute_stats_requiring_finite,
    normalize_nfc,
    sum_label_weights_by_column,
    sum_row_weights,
    track_original_columns,
)
from flowtool.data.stats import compute_variance_divisor
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.prep.blas import limit_blas_to_one_thread
from flowtool.prep.columnwise import require_column_type
from flowtool.prep.one_hot import (
    encode_one_hot,
    get_labels_with_indicator_column,
    lookup_label_codes,
    validate_one_hot_size,
)
from flowtool.prep.size_limits import check_step_output_fits_in_memory
from flowtool.prep.unique_names import make_unique_names
from flowtool.utils import parallel
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import run_in_thread_with_cancellation
from flowtool.utils.setting_names import format_setting

_MAX_TERMS = 3000
_VALUES_PER_CHUNK = 250_000  # fits in the CPU cache


class PcaInputFeature(NamedTuple):
    """One input feature of the PCA: a numeric column, or the indicator of `label` in a nominal column."""

    column: Annotated[str, Field(alias="column")]
    label: Annotated[str | None, Field(alias="label")]
    fill: Annotated[float, Field(alias="fill")]
    mean: Annotated[float, Field(alias="mean")]
    divisor: Annotated[float, Field(alias="divisor")] = 1.0

    @property
    def name(self) -> str:
        return self.column if self.label is None else f"{self.column}={self.label}"


@dataclass(frozen=True)
class PcaStep:
    replaced: Annotated[tuple[str, ...], Field(alias="replaced")]
    terms: Annotated[tuple[PcaInputFeature, ...], Field(alias="terms")]
    loadings: Annotated[dict[str, tuple[float, ...]], Field(alias="loadings")]
    """For each component, keyed by its column name, the coefficient of each term."""
    shares: Annotated[tuple[float, ...], Field(alias="shares")]
    """The explained variance ratio of each component."""

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: Sequence[Column],
        variance_fraction: float,
        center_only: bool,
        progress_callback: parallel.ProgressCallback,
    ) -> PcaStep:
        terms = _find_nonconstant_input_features(table, columns, progress_callback)
        covariance = _compute_covariance(table, terms, progress_callback) if terms else np.zeros((0, 0))
        if not covariance.any():
            raise FlowtoolError(tr("All selected columns are constant, so there are no principal components."))
        divisors = np.ones(len(terms)) if center_only else np.sqrt(covariance.diagonal())
        divisors[divisors == 0] = 1
        eigenvalues, eigenvectors = run_in_thread_with_cancellation(
            lambda: np.linalg.eigh(covariance / divisors / divisors[:, None]), progress_callback
        )
        variance_ratios = eigenvalues[::-1].clip(0) / eigenvalues.clip(0).sum()
        # The epsilon excludes components that are only rounding error when `variance_fraction` is 1.
        component_count = min(len(terms), int(np.searchsorted(variance_ratios.cumsum(), variance_fraction - 1e-14)) + 1)
        setting = format_setting("variance", mark_translatable("Variance to keep"))
        check_step_output_fits_in_memory(
            table, component_count, tr("Lower {setting}, or choose fewer columns.", setting=setting)
        )
        components = eigenvectors.T[::-1][:component_count]
        # A component's sign is arbitrary. Making the first of its largest loadings positive makes it deterministic.
        largest_loadings = components[np.arange(component_count), np.abs(components).round(9).argmax(axis=1)]
        components *= np.sign(largest_loadings)[:, None]
        replaced = tuple(column.name for column in columns)
        names = make_unique_names(
            (f"PC{i + 1}" for i in range(component_count)), set(table.schema.names) - set(replaced)
        )
        return cls(
            replaced,
            tuple(term._replace(divisor=divisor) for term, divisor in zip(terms, divisors.tolist(), strict=True)),
            dict(zip(names, _iter_row_tuples(components, progress_callback), strict=True)),
            tuple(variance_ratios[:component_count].tolist()),
        )

    @property
    def scaled_output_columns(self) -> Iterable[str]:
        return self.loadings

    def _get_passthrough_columns(self, input_schema: Schema) -> list[Column]:
        replaced = set(map(normalize_nfc, self.replaced))
        return [column for column in input_schema if normalize_nfc(column.name) not in replaced]

    def transform_schema(self, input_schema: Schema) -> Schema:
        for term in self.terms:
            require_column_type(
                input_schema[term.column], ColumnType.NUMERIC if term.label is None else ColumnType.NOMINAL
            )
        return Schema(
            [
                *self._get_passthrough_columns(input_schema),
                *(Column(name, ColumnType.NUMERIC) for name in self.loadings),
            ]
        )

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        return track_original_columns(input_schema, dict.fromkeys(self.replaced, tuple(self.loadings)))

    def transform_block(self, input_schema: Schema, block: Block) -> dict[str, ColumnValues]:
        progress_callback = parallel.get_cancellation_callback()
        coefficients = np.empty((len(self.loadings), len(self.terms)))
        for row, loadings in zip(coefficients, self.loadings.values(), strict=True):
            progress_callback()
            row[:] = loadings
        coefficients /= [term.divisor for term in self.terms]
        center_rows = _make_centering_function(self.terms, input_schema)
        scores = np.empty((len(coefficients), len(block)))

        def project_chunk(row_slice: slice) -> None:
            np.matmul(coefficients, center_rows(block, row_slice), out=scores[:, row_slice])

        with limit_blas_to_one_thread():
            parallel.map_parallel(project_chunk, _split_into_chunks(block, self.terms), progress_callback)
        retained = {column.name: block.cells[column.name] for column in self._get_passthrough_columns(input_schema)}
        return retained | dict(zip(self.loadings, scores, strict=True))


def _iter_row_tuples(
    rows: NDArray[np.float64], progress_callback: parallel.ProgressCallback
) -> Iterator[tuple[float, ...]]:
    for row in rows:
        progress_callback()
        yield tuple(row.tolist())


def _find_nonconstant_input_features(
    table: Table, columns: Sequence[Column], progress_callback: parallel.ProgressCallback
) -> list[PcaInputFeature]:
    stats = compute_stats_requiring_finite(
        table, [column for column in columns if column.type == ColumnType.NUMERIC], progress_callback
    )
    nominal_columns = [column for column in columns if column.name not in stats]
    total = sum_row_weights(table)
    histograms = dict(
        zip(
            (column.name for column in nominal_columns),
            sum_label_weights_by_column(table, nominal_columns, progress_callback=progress_callback),
            strict=True,
        )
    )
    observed_columns = [replace(c, labels=tuple(compress(c.labels, histograms.get(c.name, ())))) for c in columns]
    validate_one_hot_size(observed_columns, _MAX_TERMS)

    def make_terms(column: Column) -> list[PcaInputFeature]:
        if column_stats := stats.get(column.name):
            return (
                [PcaInputFeature(column.name, None, column_stats.mean, column_stats.mean)]
                if column_stats.minimum < column_stats.maximum
                else []
            )
        histogram = histograms[column.name]
        if np.count_nonzero(histogram) < 2:
            return []
        mode = column.labels[int(histogram.argmax())]
        histogram[histogram.argmax()] += total - histogram.sum()
        frequencies = dict(zip(column.labels, (histogram / total).tolist(), strict=True))
        return [
            PcaInputFeature(column.name, label, float(label == mode), frequencies[label])
            for label in get_labels_with_indicator_column(column)
            if frequencies[label]
        ]

    return [term for column in columns for term in make_terms(column)]


def _split_into_chunks(block: Block, terms: Sequence[PcaInputFeature]) -> list[slice]:
    return parallel.split_range(len(block), max(512, _VALUES_PER_CHUNK // len(terms)))


def _make_centering_function(
    terms: Sequence[PcaInputFeature], schema: Schema
) -> Callable[[Block, slice], NDArray[np.float64]]:
    """Return a function that computes the mean-centered terms of a slice of a block, one matrix row per term."""
    fills, means = np.array([(term.fill, term.mean) for term in terms]).T[:, :, None]
    column_layouts, start = [], 0
    for name, column_terms in groupby(terms, lambda term: term.column):
        column = schema[name]
        labels = [term.label for term in column_terms]
        column_layouts.append((column, slice(start, start + len(labels)), lookup_label_codes(column, labels)))
        start += len(labels)

    def center_rows(block: Block, row_slice: slice) -> NDArray[np.float64]:
        chunk = np.empty((len(terms), row_slice.stop - row_slice.start))
        for column, term_slice, codes in column_layouts:
            values = block.cells[column.name][row_slice]
            if column.type == ColumnType.NOMINAL:
                encode_one_hot(values, codes, fills[term_slice], chunk[term_slice])
                continue
            chunk[term_slice] = values
            if not (is_finite := np.isfinite(values)).all():
                if np.isinf(values).any():
                    message = mark_translatable("Column {name} has an infinite value. Correct it, or remove the row.")
                    raise FlowtoolError(tr(message, name=quote_value(column.name)))
                chunk[term_slice, ~is_finite] = fills[term_slice]
        chunk -= means
        return chunk

    return center_rows


def _compute_covariance(
    table: Table, terms: Sequence[PcaInputFeature], progress_callback: parallel.ProgressCallback
) -> NDArray[np.float64]:
    center_rows = _make_centering_function(terms, table.schema)

    def compute_chunk_scatter(block: Block, row_slice: slice) -> NDArray[np.float64]:
        chunk = center_rows(block, row_slice)
        if block.weights is not None:
            chunk *= np.sqrt(block.weights[row_slice])
        return chunk @ chunk.T

    def compute_block_scatter(block: Block) -> NDArray[np.float64]:
        with limit_blas_to_one_thread():
            return sum_matrices(
                parallel.imap_parallel(
                    partial(compute_chunk_scatter, block), _split_into_chunks(block, terms), inner_callback
                )
            )

    def sum_matrices(matrices: Iterable[NDArray[np.float64]]) -> NDArray[np.float64]:
        return reduce(operator.iadd, matrices, np.zeros((len(terms), len(terms))))

    inner_callback = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)
    total = sum_row_weights(table)
    scatter_matrix = sum_matrices(
        store.imap_partitions(compute_block_scatter, table.blocks, progress_callback=progress_callback)
    )
    return scatter_matrix / compute_variance_divisor(total)
