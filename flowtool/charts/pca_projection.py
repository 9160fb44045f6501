"""A two-dimensional PCA projection of the rows, in the feature space that a clusterer uses.

Each label of a coded column is a vertex of a simplex whose squared edge length is the column's mismatch cost.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

lazy import numpy as np

from flowtool import prep
from flowtool.data import CLUSTER_COLUMN, ColumnType, Table
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.clustering.label_columns import recover_clustered_rows
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray
lazy from flowtool.model import ClusterColumn, FeatureEncoder, select_feature_columns

_MAX_SAMPLE_ROWS = 10_000
_MAX_SAMPLE_VALUES = 3_000_000
_VALUES_PER_CHUNK = 1_000_000
_MAX_LABELS_PER_COLUMN = 100
_MAX_TOTAL_LABELS = 10_000
_SUBSPACE_DIMENSION = 48
_SUBSPACE_ITERATIONS = 5


class Projection(NamedTuple):
    x: FloatArray
    y: FloatArray
    explained_variance_ratio: tuple[float, float]
    """The fraction of the total variance along each axis."""
    dominant_columns: tuple[tuple[str, ...], ...]
    """For each axis, the few columns that contribute most to it."""
    transform: Callable[[Table, parallel.ProgressCallback], FloatArray]
    """Computes `x` and `y` for other rows with the same schema."""


_projection_cache: WeakKeyDictionary[Table, Projection] = WeakKeyDictionary()


def get_cached_pca_projection(
    table: Table, progress_callback: parallel.ProgressCallback = parallel.ignore_progress
) -> Projection:
    """Return the projection of `table`, cached for its lifetime so that its plot and its lassos share one."""
    if table not in _projection_cache:
        prepared, encoder = prepare_projection_input(table, progress_callback)
        _projection_cache[table] = _fit_projection(prepared, replace(encoder, manhattan=False), progress_callback)
    return _projection_cache[table]


def prepare_projection_input(
    table: Table, progress_callback: parallel.ProgressCallback
) -> tuple[Table, FeatureEncoder]:
    """Return the prepared table and the encoder of its model, or those that K-Means would use if it has none."""
    if not len(table) or (table.weights is not None and not table.weights.any()):
        raise FlowtoolError(tr("The table has no rows, so there is nothing to project."))
    if table.schema.has_column(CLUSTER_COLUMN) and isinstance(column := table.schema[CLUSTER_COLUMN], ClusterColumn):
        with suppress(FlowtoolError):  # the model's columns have been removed or changed since the fit
            prepared = recover_clustered_rows(table, column.model, progress_callback)
            column.model.encoder.encode(prepared.take(np.arange(1)))
            return prepared, column.model.encoder
    if not table.schema.pick(None, (ColumnType.NUMERIC, ColumnType.NOMINAL)):
        raise FlowtoolError(tr("A projection needs a numeric or categorical feature, and the table has none."))
    return table, FeatureEncoder.fit(
        table,
        select_feature_columns(table, None)[0],
        scale="balanced",
        unscaled_names=prep.find_scaled_columns(table),
        progress_callback=progress_callback,
    )


def _fit_projection(table: Table, encoder: FeatureEncoder, progress_callback: parallel.ProgressCallback) -> Projection:
    space = encoder.space
    label_counts, simplex_scales = space.category_counts.tolist(), np.sqrt(space.mismatch_costs / 2)
    nominal_indices = np.flatnonzero(space.category_counts).tolist()
    numeric_indices = np.flatnonzero(space.category_counts == 0).tolist()
    max_labels = min(_MAX_LABELS_PER_COLUMN, max(2, _MAX_TOTAL_LABELS // max(1, len(nominal_indices))))
    feature_count = len(numeric_indices) + sum(min(max_labels, label_counts[j] + 1) for j in nominal_indices)
    values, weights = _sample_encoded_rows(
        table, encoder, min(_MAX_SAMPLE_ROWS, max(200, _MAX_SAMPLE_VALUES // feature_count)), progress_callback
    )

    def scale_numeric(rows: FloatArray) -> FloatArray:
        return np.asarray((rows[:, numeric_indices] - space.offset[numeric_indices]) / space.scale[numeric_indices])

    def get_codes(rows: FloatArray, j: int) -> np.ndarray:
        """Return the codes in column `j`. Missing values and unseen labels share the code after the last label."""
        return np.asarray(np.fmin(rows[:, j], label_counts[j]), np.intp)

    scaled_values = scale_numeric(values)
    is_finite = np.isfinite(scaled_values)
    means = weights @ np.where(is_finite, scaled_values, 0) / np.maximum(weights @ is_finite, 1e-300)
    feature_blocks = [np.where(is_finite, scaled_values - means, 0)]
    if np.abs(feature_blocks[0]).max(initial=0) > 1e100:
        raise FlowtoolError(tr("The numbers are too large to project. Normalize them first."))
    total_variance = float((weights @ feature_blocks[0] ** 2).sum())
    feature_coordinates = list(numeric_indices)
    label_statistics = []
    for j in nominal_indices:
        progress_callback()
        frequencies = np.bincount(label_codes := get_codes(values, j), weights)
        # Rare labels get no feature of their own, but their variance counts as unexplained.
        top_codes = np.argsort(-frequencies, kind="stable")[: min(max_labels, np.count_nonzero(frequencies))]
        feature_blocks.append(((label_codes[:, None] == top_codes) - frequencies[top_codes]) * simplex_scales[j])
        total_variance += float((1 - frequencies @ frequencies) * space.mismatch_costs[j]) / 2
        feature_coordinates += [j] * len(top_codes)
        label_statistics.append((top_codes, frequencies[top_codes]))
    components, variances = _compute_top_two_components(
        np.hstack(feature_blocks) * np.sqrt(weights)[:, None], progress_callback
    )

    label_scores, start = [], len(numeric_indices)
    for j, (top_codes, frequencies) in zip(nominal_indices, label_statistics, strict=True):
        label_loadings = components[start : start + len(top_codes)] * simplex_scales[j]
        score_by_code = np.zeros((label_counts[j] + 1, 2))
        score_by_code[top_codes] = label_loadings
        label_scores.append(score_by_code - frequencies @ label_loadings)
        start += len(top_codes)

    def transform_chunk(chunk: Table) -> FloatArray:
        (rows,) = encoder.encode(chunk).blocks
        centered = scale_numeric(rows) - means
        centered[~np.isfinite(centered)] = 0
        scores: FloatArray = centered @ components[: len(numeric_indices)]
        for j, score_by_code in zip(nominal_indices, label_scores, strict=True):
            scores += score_by_code.take(get_codes(rows, j), axis=0)
        return scores

    def transform_table(data: Table, progress_callback: parallel.ProgressCallback) -> FloatArray:
        data = prep.replay_steps(data, steps, progress_callback)
        chunk_size = max(1, _VALUES_PER_CHUNK // max(len(data.schema), len(label_counts)))
        chunks = (
            replace(data, blocks=(block.take(row_slice),))
            for block in data.blocks
            for row_slice in parallel.split_range(len(block), chunk_size)
        )
        return np.concatenate(
            [np.empty((0, 2)), *parallel.map_parallel(transform_chunk, chunks, progress_callback)]
        ).T.copy()

    steps = table.steps
    x, y = transform_table(table, progress_callback)
    x_ratio, y_ratio = (variances / total_variance).tolist() if total_variance > 1e-300 else (0.0, 0.0)
    dominant_columns = tuple(
        _find_dominant_columns(encoder, np.bincount(encoder.source_indices[feature_coordinates], component**2))
        for component in components.T
    )
    return Projection(x, y, (x_ratio, y_ratio), dominant_columns, transform_table)


def _sample_encoded_rows(
    table: Table, encoder: FeatureEncoder, max_rows: int, progress_callback: parallel.ProgressCallback
) -> tuple[FloatArray, FloatArray]:
    """Return up to `max_rows` encoded rows, and their weights normalized to a sum of 1."""
    weights = np.ones(len(table)) if table.weights is None else table.weights
    rows = np.flatnonzero(weights)
    if len(rows) > max_rows:
        rows = np.sort(np.random.default_rng(0).choice(rows, max_rows, replace=False))
    values = encoder.encode(table.take(rows, progress_callback), progress_callback).blocks[0]
    return values, weights[rows] / weights[rows].sum()


def _compute_top_two_components(
    rows: FloatArray, progress_callback: parallel.ProgressCallback
) -> tuple[FloatArray, FloatArray]:
    """Return the first two principal components of `rows` and their variances, by subspace iteration.

    The result is exact for up to `_SUBSPACE_DIMENSION` features.
    """
    feature_count = rows.shape[1]
    basis = np.eye(feature_count, min(feature_count, _SUBSPACE_DIMENSION))
    if feature_count > _SUBSPACE_DIMENSION:
        basis = np.random.default_rng(0).normal(size=basis.shape)
        for _ in range(_SUBSPACE_ITERATIONS):
            progress_callback()
            basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    reduced = rows @ basis
    eigenvalues, eigenvectors = np.linalg.eigh(reduced.T @ reduced)
    components, variances = np.zeros((feature_count, 2)), np.zeros(2)
    for axis in range(min(2, feature_count)):
        component = basis @ eigenvectors[:, -1 - axis]
        # The sign is arbitrary. Two labels' loadings can differ only by rounding, so make the first of the near-largest
        # loadings positive.
        is_largest = np.abs(component) > 0.99 * np.abs(component).max()
        if eigenvalues[-1 - axis] > 1e-12 * eigenvalues[-1]:
            components[:, axis], variances[axis] = component * np.sign(component[is_largest][0]), eigenvalues[-1 - axis]
    return components, variances


def _find_dominant_columns(encoder: FeatureEncoder, contributions: np.ndarray) -> tuple[str, ...]:
    """Return the fewest columns that contribute over 60% of an axis, or none if that takes more than three."""
    order = np.argsort(-contributions, kind="stable")[:3]
    above_threshold = np.flatnonzero(np.cumsum(contributions[order]) > 0.6)
    return tuple(encoder.columns[j].name for j in order[: above_threshold[0] + 1]) if len(above_threshold) else ()
