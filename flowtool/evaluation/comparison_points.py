"""Encode the rows on which several clusterings are scored, independently of the order of the clusterings."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from flowtool import prep
from flowtool.cluster.points import Points
from flowtool.data import Column, ColumnType, Table
from flowtool.evaluation.labeled_points import DistanceOptions, encode_for_scoring
from flowtool.language import tr
from flowtool.model.clustering.label_columns import recover_clustered_rows
from flowtool.model.clustering.model import ClusteringModel
from flowtool.model.feature_selection import FEATURE_TYPES
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback

_get_distance_state = attrgetter("columns", "scalings", "transforms", "column_weights", "manhattan")


class ComparisonPoints(NamedTuple):
    points: list[Points]
    """For each clustering, the encoded rows."""
    note: str
    is_shared: bool
    """Whether all clusterings have the same points."""


def encode_for_comparison(
    tables: Sequence[Table],
    models: Sequence[ClusteringModel | None],
    options: DistanceOptions,
    progress_callback: ProgressCallback,
) -> ComparisonPoints:
    """Return the points of each clustering, given its table and model. The tables hold the same rows in one order.

    Clusterings with one distance are scored with it. Otherwise they share a neutral distance on their original
    values or, if even those differ, each is scored on its own.
    """
    fitted = [(table, model) for table, model in zip(tables, models, strict=True) if model]
    has_one_distance = bool(fitted) and all(
        _get_distance_state(model.encoder) == _get_distance_state(fitted[0][1].encoder) for _, model in fitted
    )
    if options.columns is not None:
        features = [(table, [name for name in options.columns if table.schema.has_column(name)]) for table in tables]
    elif fitted:
        features = [(recover_clustered_rows(table, model, progress_callback), model.columns) for table, model in fitted]
    else:
        excluded_names = options.excluded_columns
        features = [
            (t, [c.name for c in t.schema.pick(None, FEATURE_TYPES) if c.name not in excluded_names]) for t in tables
        ]
    if not _find_conflict(features) and (has_one_distance or (len(set(tables)) == 1 and not fitted)):
        table, model = fitted[0] if fitted else (tables[0], None)
        points, _, note = encode_for_scoring(table, model, options, progress_callback)
        return ComparisonPoints([points] * len(tables), note, True)

    if options.columns is None:
        features = [_get_original_features(table, names) for table, names in features]
    if conflict_name := _find_conflict(features):
        default_table, default_names = max(features, key=lambda pair: sorted(pair[1]))
        all_points = []
        for table, model in zip(tables, models, strict=True):
            if model or all(map(table.schema.has_column, default_names)):
                own_options = options if model else options._replace(columns=options.columns or default_names)
                all_points.append(encode_for_scoring(table, model, own_options, progress_callback)[0])
            else:
                own_options = options._replace(columns=default_names)
                all_points.append(encode_for_scoring(default_table, None, own_options, progress_callback)[0])
        note = tr(
            "The tables have different values in {column}, so each clustering is measured on its own table.",
            column=quote_value(conflict_name),
        )
        return ComparisonPoints(all_points, note, False)

    merged = _merge_feature_columns(features)
    if options.distance == "auto" and fitted and all(model.encoder.manhattan for _, model in fitted):
        options = options._replace(distance="manhattan")
    options = options._replace(columns=merged.schema.names if options.columns is None else options.columns)
    points, _, note = encode_for_scoring(merged if len(merged.schema) else tables[0], None, options, progress_callback)
    if len(fitted) > 1:
        note += " " + tr("The clusterings were fitted with different distances, so this one is used for all.")
    return ComparisonPoints([points] * len(tables), note, True)


def _get_original_features(table: Table, names: Sequence[str]) -> tuple[Table, list[str]]:
    """Return `table` before scaling and projection, and the names of its columns behind the features `names`."""
    restored = prep.restore_original_values(table)
    originals = table.schema.original_columns
    derived_names = {name for original in originals for name in original.derived_names}
    original_names = {o.column.name for o in originals if not set(o.derived_names).isdisjoint(names)}
    return restored, [name for name in restored.schema.names if name in original_names | (set(names) - derived_names)]


def _find_conflict(features: Sequence[tuple[Table, Sequence[str]]]) -> str:
    """Return the name of a feature whose values differ between two tables, or an empty string."""
    first_tables: dict[str, Table] = {}
    conflicts = (
        name
        for table, names in features
        for name in names
        if (first := first_tables.setdefault(name, table)) is not table and not _has_equal_values(first, table, name)
    )
    return min(conflicts, default="")


def _has_equal_values(first: Table, second: Table, name: str) -> bool:
    columns, values = (first.schema[name], second.schema[name]), (first.cells(name), second.cells(name))
    if columns[0].type != columns[1].type:
        return False
    if columns[0].type == ColumnType.NOMINAL:
        codes = prep.remap_codes(values[1], columns[1].labels, columns[0].labels, unseen_code=-2)
        return np.array_equal(values[0], codes)
    if columns[0].type == ColumnType.NUMERIC:  # a saved file may round its numbers
        return values[0] is values[1] or np.allclose(*values, rtol=1e-6, atol=1e-6, equal_nan=True)
    if columns[0].type == ColumnType.DATE:
        return np.array_equal(values[0], values[1], equal_nan=True)
    return bool(values[0].equals(values[1]))


def _merge_feature_columns(features: Sequence[tuple[Table, Sequence[str]]]) -> Table:
    """Return a table with each feature once. Unless all tables list the same features, they are sorted by name."""
    tables_by_name = {name: table for table, names in reversed(features) for name in names}
    has_one_order = len({tuple(names) for _, names in features if names}) == 1
    names = list(tables_by_name) if has_one_order else sorted(tables_by_name)
    columns: list[Column] = [tables_by_name[name].schema[name] for name in names]
    return Table.from_columns(columns, [tables_by_name[name].cells(name) for name in names], features[0][0].weights)
