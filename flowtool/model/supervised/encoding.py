"""Convert a table's columns to the arrays of `flowtool.learn`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from flowtool import prep
from flowtool.data import Block, Column, ColumnType, ColumnValues, Schema, Table, normalize_nfc
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.model.encoding.dates import convert_dates_to_days
from flowtool.model.supervised.class_column import factorize_classes, is_class_transformed
from flowtool.prep.columnwise import require_column_type
from flowtool.utils.parallel import ProgressCallback, ignore_progress, map_columns
from flowtool.utils.typing import FloatArray, IndexArray


def count_labels(columns: Sequence[Column]) -> IndexArray:
    """Return `Features.label_counts`. A nominal column without labels is all missing, and counts as numeric."""
    return np.array([len(column.labels) for column in columns], np.int64)


def _make_code_lookup(labels: Sequence[str], training_labels: Sequence[str]) -> FloatArray:
    """Return the training code of each of `labels`, or NaN if it has none, followed by NaN for the code -1."""
    if labels == training_labels:
        return np.append(np.arange(len(labels), dtype=np.float64), np.nan)
    codes = {normalize_nfc(label): code for code, label in enumerate(training_labels)}
    return np.array([*(codes.get(normalize_nfc(label), np.nan) for label in labels), np.nan])


def make_feature_encoder(
    schema: Schema, feature_columns: Sequence[Column], progress_callback: ProgressCallback = ignore_progress
) -> Callable[[Block], Features]:
    """Return a function that encodes a block of `schema`. A label that `feature_columns` lack becomes missing."""
    columns = [schema[column.name] for column in feature_columns]
    lookups = []
    for column, training_column in zip(columns, feature_columns, strict=True):
        require_column_type(column, training_column.type)
        lookups.append(_make_code_lookup(column.labels, training_column.labels))
    label_counts = count_labels(feature_columns)

    def encode_block(block: Block) -> Features:
        values = np.empty((len(columns), len(block)))

        def encode_column(index: int) -> None:
            column = columns[index]
            cells: ColumnValues = block.cells[column.name]
            if column.type == ColumnType.NOMINAL:
                lookups[index].take(cells, out=values[index], mode="wrap")
            else:
                values[index] = convert_dates_to_days(cells) if column.type == ColumnType.DATE else cells

        map_columns(encode_column, range(len(columns)), len(block), progress_callback)
        return Features(values, label_counts)

    return encode_block


def encode_features(
    table: Table, feature_columns: Sequence[Column], progress_callback: ProgressCallback = ignore_progress
) -> Features:
    return make_feature_encoder(table.schema, feature_columns, progress_callback)(table.whole())


def encode_targets(table: Table, class_column: Column) -> FloatArray:
    """Return each row's code in the labels of a model's `class_column`, or its number. Missing or unknown is NaN.

    Labels are matched by text, so the table's column may be numeric, such as 0 and 1, or have another label order.
    """
    if is_class_transformed(table, class_column.name):
        table = prep.restore_original_values(table)
    column = table.schema[class_column.name]
    if class_column.type == ColumnType.NUMERIC:
        require_column_type(column, ColumnType.NUMERIC)
        return np.array(table.cells(column.name), np.float64)
    codes, labels = factorize_classes(table, column)
    return _make_code_lookup(labels, class_column.labels).take(codes, mode="wrap")


def build_training_set(
    table: Table,
    feature_columns: Sequence[Column],
    class_column: Column,
    progress_callback: ProgressCallback = ignore_progress,
) -> TrainingSet:
    """Encode the rows of `table` whose class is not missing."""
    targets, weights = encode_targets(table, class_column), table.weights
    training_set = TrainingSet(
        encode_features(table, feature_columns, progress_callback),
        targets,
        len(class_column.labels),
        np.ones(len(targets)) if weights is None else weights.copy(),
    )
    is_missing = np.isnan(targets)
    if not is_missing.any():
        return training_set
    unlabeled_features = training_set.features.take_rows(np.flatnonzero(is_missing))
    return replace(training_set.take_rows(np.flatnonzero(~is_missing)), unlabeled_features=unlabeled_features)
