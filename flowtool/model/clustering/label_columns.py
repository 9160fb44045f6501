"""Find the cluster or class column of a table, and encode it as integer labels."""

from collections.abc import Sequence
from typing import NamedTuple

lazy import numpy as np

from flowtool import data
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_compact_number, format_count, quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import IndexArray, LabelArray
lazy from flowtool.data import CLUSTER_COLUMN, NOISE_LABEL, Column, ColumnType, Table, sum_row_weights
lazy from flowtool.model.clustering.model import ClusterColumn, ClusteringModel
lazy from flowtool.model.output_column import ScoringRecord, get_scoring_record
lazy from flowtool.model.preprocessing import recover_model_input

LABEL_COLUMN_TYPES = (ColumnType.NOMINAL, ColumnType.NUMERIC, ColumnType.STRING)

_MAX_CLUSTER_COUNT = 10_000


def factorize_column(table: Table, column: Column) -> tuple[LabelArray, Sequence[str]]:
    """Return the values of `column` as integer codes (-1 for missing), and the label of each code."""
    column_values = table.cells(table.schema.pick([column.name], LABEL_COLUMN_TYPES)[0].name)
    if column.type == ColumnType.NOMINAL:
        return column_values, column.labels
    if column.type == ColumnType.STRING:
        encoded = column_values.dictionary_encode()
        return data.arrow.to_numpy(encoded.indices, -1), encoded.dictionary.to_pylist()
    unique_values = np.unique(column_values[~np.isnan(column_values)])
    if (unique_values != np.floor(unique_values)).any():
        message = tr(
            "Column {column} holds fractions, not groups. Choose a categorical column.", column=quote_value(column.name)
        )
        raise FlowtoolError(message)
    codes = np.where(np.isnan(column_values), -1, np.searchsorted(unique_values, column_values)).astype(np.int32)
    return codes, [format_compact_number(value) for value in unique_values.tolist()]


def factorize_class_column(
    table: Table, column: Column, rows: IndexArray | slice = slice(None)
) -> tuple[LabelArray, Sequence[str]]:
    """Factorize `column` and select `rows`. Raise FlowtoolError if none of those rows has a class."""
    codes, names = factorize_column(table, column)
    if not (codes[rows] >= 0).any():
        message = tr(
            "The class column {column} is empty. Choose another to compare with.", column=quote_value(column.name)
        )
        raise FlowtoolError(message)
    return codes[rows], names


class ClusterLabels(NamedTuple):
    """A cluster column recoded to consecutive labels, without noise and empty clusters."""

    labels: LabelArray
    """Each row's index into `names`, or -1 for a row without a cluster."""
    names: tuple[str, ...]
    """The names of the clusters with nonzero weight."""
    original_codes: tuple[int, ...]
    """Each cluster's code in the cluster column, which determines its color."""


def recode_nonempty_cluster_labels(table: Table, column: Column, weight_table: Table | None = None) -> ClusterLabels:
    """Recode `column` as `ClusterLabels`, using the weights of `weight_table` (the same rows) if it is given."""
    codes, names = factorize_column(table, column)
    weight_table = table if weight_table is None else weight_table
    if not sum_row_weights(weight_table):
        raise FlowtoolError(tr("The table has no rows with any weight, so there is nothing to score."))
    weights = np.bincount(codes + 1, weight_table.weights, len(names) + 1)[1:]
    original_codes = np.flatnonzero(weights * [name != NOISE_LABEL for name in names]).tolist()
    if not 0 < len(original_codes) <= _MAX_CLUSTER_COUNT:
        message = tr(
            "Column {column} holds {count}, but scores need from 1 to {maximum}. "
            "Choose the column that holds the clusters.",
            column=quote_value(column.name),
            count=format_count(len(original_codes), "cluster"),
            maximum=f"{_MAX_CLUSTER_COUNT:,}",
        )
        raise FlowtoolError(message)
    code_map = np.full(len(names) + 1, -1, np.int32)
    code_map[original_codes] = np.arange(len(original_codes))
    return ClusterLabels(code_map[codes], tuple(names[code] for code in original_codes), tuple(original_codes))


def ensure_cluster_column(table: Table, model: ClusteringModel | None, progress_callback: ProgressCallback) -> Table:
    """Return `table` labeled by `model`, or unchanged if `model` is None or has already labeled it."""
    if model is None or get_cluster_column_model(find_cluster_column(table)) is model:
        return table
    prediction = model.predict(table, progress_callback=progress_callback)
    prediction.emit_warnings()
    return prediction.table


def require_cluster_column(table: Table, name: str | None) -> Column:
    """Return the column `name`, or the detected cluster column if `name` is None. Raise if there is none."""
    column = find_cluster_column(table) if name is None else table.schema[name]
    if column is None:
        message = tr(
            "The table has no column {column}. Wire a clusterer's data here, or choose the column "
            "that holds the clusters.",
            column=quote_value(CLUSTER_COLUMN),
        )
        raise FlowtoolError(message)
    return column


def find_cluster_column(table: Table) -> Column | None:
    """Return the column named `cluster` (ignoring case), else a renamed `ClusterColumn`, else None."""
    name_matches = (column for column in table.schema if column.name.casefold() == CLUSTER_COLUMN)
    clusterer_columns = (column for column in table.schema if isinstance(column, ClusterColumn))
    return (
        table.schema[CLUSTER_COLUMN]
        if table.schema.has_column(CLUSTER_COLUMN)
        else next(name_matches, None) or next(clusterer_columns, None)
    )


def find_scoring_record(table: Table, model: ClusteringModel) -> ScoringRecord | None:
    """Return the record of how `model` scored `table`, or None if it was trained on these rows or never saw them."""
    columns = (column for column in reversed(table.schema) if get_cluster_column_model(column) is model)
    return get_scoring_record(next(columns, None))


def recover_clustered_rows(table: Table, model: ClusteringModel, progress_callback: ProgressCallback) -> Table:
    """Return the rows of `table`, which `model` has labeled, with the values that the model saw."""
    return recover_model_input(model, table, find_scoring_record(table, model), progress_callback)


def get_cluster_column_model(column: Column | None) -> ClusteringModel | None:
    return column.model if isinstance(column, ClusterColumn) else None
