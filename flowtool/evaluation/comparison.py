"""Score several clusterings on their common rows."""

import math
import re
from collections.abc import Sequence
from itertools import combinations
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from flowtool import cluster
from flowtool.cluster.points import Points
from flowtool.data import NOISE_LABEL, Column, Role, Table
from flowtool.errors import FlowtoolError
from flowtool.evaluation.comparison_points import encode_for_comparison
from flowtool.evaluation.comparison_result import ClusteringScores, ComparisonResult, PairwiseAgreement
from flowtool.evaluation.contingency import Labeling, compare_labelings
from flowtool.evaluation.labeled_points import DistanceOptions
from flowtool.evaluation.row_alignment import find_common_row_indices
from flowtool.language import format_number, tr
from flowtool.model.clustering.label_columns import (
    ClusterLabels,
    factorize_class_column,
    get_cluster_column_model,
    recode_nonempty_cluster_labels,
    require_cluster_column,
)
from flowtool.model.clustering.model import ClusteringModel
from flowtool.utils.formatting import format_count, format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback, make_cancellation_only_callback
from flowtool.utils.typing import IndexArray

_MAX_CLUSTERING_COUNT = 12


class _ClusterColumnSource(NamedTuple):
    table_index: int
    """The index of the table that has `column`."""
    column: Column
    model: ClusteringModel | None


def compare_clusterings(
    tables: Sequence[Table],
    column_names: Sequence[str] | None,
    class_name: str | None,
    distance_options: DistanceOptions,
    max_rows: int | None,
    seed: int,
    progress_callback: ProgressCallback,
) -> ComparisonResult:
    """Score each clustering, and compare it with every other clustering and with the class column.

    `column_names` are the cluster columns, each used in every table that has it. If it is None they are
    detected. `max_rows` and `seed` control the sample for the silhouette.
    """
    sources = _find_cluster_column_sources(tables, column_names)
    cluster_column_names = [source.column.name for source in sources]
    row_indices, alignment_warning = find_common_row_indices(tables, cluster_column_names, progress_callback)
    aligned_tables = [
        _select_rows(table, rows, progress_callback) for table, rows in zip(tables, row_indices, strict=True)
    ]
    class_source = _find_class_column(aligned_tables, class_name)
    excluded_columns = [*cluster_column_names, *([class_source[1].name] if class_source else [])]
    source_tables = [aligned_tables[source.table_index] for source in sources]
    encoded = encode_for_comparison(
        source_tables,
        [source.model for source in sources],
        distance_options._replace(excluded_columns=excluded_columns),
        progress_callback,
    )

    letters, all_scores, labelings, any_sampled = ascii_uppercase[: len(sources)], [], [], False
    for index, (letter, title, source) in enumerate(
        zip(letters, _format_clustering_titles(sources, tables), sources, strict=True)
    ):
        progress_callback(index / len(sources), tr("Scoring {clustering}", clustering=letter))
        # Sizes and scores use the weights of the points, so those decide which clusters are non-empty.
        points, table = encoded.points[index], source_tables[index]
        weight_table = Table.from_columns([source.column], [table.cells(source.column.name)], points.weights)
        cluster_labels = recode_nonempty_cluster_labels(table, source.column, weight_table)
        scores, is_sampled = _score_clustering(
            letter, title, cluster_labels, points, max_rows, seed, make_cancellation_only_callback(progress_callback)
        )
        all_scores.append(scores)
        labelings.append(_to_labeling_with_noise_group(letter, cluster_labels))
        any_sampled |= is_sampled
    pairs = []
    for first, second in combinations(labelings, 2):
        progress_callback()
        pairs.append(compare_labelings(first, second))

    notes, warnings = [encoded.note], [alignment_warning]
    if any(scores.noise_weight for scores in all_scores):
        notes.append(tr("Noise is left out of the scores, and is one more group in the cross tables."))
    if any_sampled:
        notes.append(tr("The silhouettes are estimated from samples."))
    if (max_row_count := max(map(len, tables))) > len(row_indices[0]):
        row_count_text = format_count(len(row_indices[0]), "row")
        warnings.append(
            tr(
                "Only the {rows} that all tables have are compared, of {maximum}.",
                rows=row_count_text,
                maximum=format_number(max_row_count),
            )
        )
    if class_source:
        uses_class_flags = (source.model and class_source[1].name in source.model.columns for source in sources)
        if affected_letters := ", ".join(
            letter for letter, uses_class in zip(letters, uses_class_flags, strict=True) if uses_class
        ):
            warning = tr(
                "The class column {column} was itself clustered in {clusterings}, which inflates the match.",
                column=quote_value(class_source[1].name),
                clusterings=affected_letters,
            )
            warnings.append(warning)
    return ComparisonResult(
        len(row_indices[0]),
        tuple(all_scores),
        tuple(pairs),
        class_source[1].name if class_source else None,
        _compare_with_classes(labelings, *class_source, progress_callback) if class_source else (),
        all(points.space.manhattan for points in encoded.points),
        encoded.is_shared,
        " ".join(notes),
        tuple(filter(None, warnings)),
        any(source.model and source.model.predictor.has_noise for source in sources),
    )


def _find_cluster_column_sources(
    tables: Sequence[Table], column_names: Sequence[str] | None
) -> list[_ClusterColumnSource]:
    if missing_names := [
        name for name in column_names or () if not any(table.schema.has_column(name) for table in tables)
    ]:
        raise FlowtoolError(
            tr("No table has the column {columns}. Choose another.", columns=format_name_list(missing_names))
        )
    sources = []
    for table_index, table in enumerate(tables):
        columns = [table.schema[name] for name in dict.fromkeys(column_names or ()) if table.schema.has_column(name)]
        if not column_names and len(tables) == 1:
            columns = [c for c in table.schema if re.fullmatch(r"cluster|previous_cluster(_\d+)?", c.name)]
        sources += [
            _ClusterColumnSource(table_index, c, get_cluster_column_model(c))
            for c in columns or [require_cluster_column(table, None)]
        ]
    if len(sources) < 2:
        message = tr("There is only one clustering. Connect the data of another clusterer here, or choose two columns.")
        raise FlowtoolError(message)
    if len(sources) > _MAX_CLUSTERING_COUNT:
        raise FlowtoolError(tr("At most {maximum} clusterings can be compared at once.", maximum=_MAX_CLUSTERING_COUNT))
    return sources


def _select_rows(table: Table, rows: IndexArray, progress_callback: ProgressCallback) -> Table:
    return table if np.array_equal(rows, np.arange(len(table))) else table.take(rows, progress_callback)


def _find_class_column(tables: Sequence[Table], name: str | None) -> tuple[Table, Column] | None:
    """Return the column `name` with its table or, if `name` is None, the first column with the class role."""
    if name is None:
        return next(((table, c) for table in tables for c in table.schema if c.role == Role.CLASS), None)
    table = next((table for table in tables if table.schema.has_column(name)), tables[0])
    return table, table.schema[name]


def _format_clustering_titles(sources: Sequence[_ClusterColumnSource], tables: Sequence[Table]) -> list[str]:
    """Title each clustering with its method, and the settings that differ among clusterings of that method."""
    titles = []
    for table_index, column, model in sources:
        if model is None:
            titles.append(f"{tables[table_index].name}: {column.name}")
            continue
        same_method_models = (
            source.model for source in sources if source.model and source.model.method.name == model.method.name
        )
        setting_sets = [set(other.method.settings.split(", ")) for other in same_method_models]
        distinct_settings = [
            setting
            for setting in model.method.settings.split(", ")
            if not all(setting in settings for settings in setting_sets)
        ]
        titles.append(", ".join([model.method.name, *distinct_settings]))
    return titles


def _score_clustering(
    letter: str,
    title: str,
    cluster_labels: ClusterLabels,
    points: Points,
    max_rows: int | None,
    seed: int,
    progress_callback: ProgressCallback,
) -> tuple[ClusteringScores, bool]:
    """Return the scores of one clustering, and whether its silhouette was estimated from a sample."""
    labels, noise_weight = cluster_labels.labels, 0.0
    if (is_noise := labels < 0).any():
        noise_weight = float(is_noise.sum() if points.weights is None else points.weights[is_noise].sum())
        points, labels = points.select_rows(np.flatnonzero(~is_noise)), labels[~is_noise]
    dispersion = cluster.compute_dispersion_scores(points, labels, progress_callback)
    silhouette = (
        cluster.compute_silhouette(points, labels, max_rows, seed, progress_callback)
        if len(cluster_labels.names) > 1
        else None
    )
    metrics = (
        dispersion.sse,
        silhouette.mean if silhouette else math.nan,
        dispersion.calinski_harabasz,
        dispersion.davies_bouldin,
    )
    scores = ClusteringScores(
        letter,
        title,
        cluster_labels.names,
        cluster_labels.original_codes,
        tuple(dispersion.sizes.tolist()),
        noise_weight,
        *metrics,
    )
    return scores, bool(silhouette and silhouette.is_sampled)


def _to_labeling_with_noise_group(letter: str, cluster_labels: ClusterLabels) -> Labeling:
    """Convert `cluster_labels` to a `Labeling`, with any noise as an additional group."""
    if cluster_labels.labels.min() >= 0:
        return Labeling(letter, *cluster_labels)
    labels = np.where(cluster_labels.labels < 0, np.int32(len(cluster_labels.names)), cluster_labels.labels)
    return Labeling(letter, labels, (*cluster_labels.names, NOISE_LABEL), (*cluster_labels.original_codes, -1))


def _compare_with_classes(
    labelings: Sequence[Labeling], table: Table, column: Column, progress_callback: ProgressCallback
) -> tuple[PairwiseAgreement, ...]:
    codes, names = factorize_class_column(table, column)
    has_class = codes >= 0
    classes, pairs = Labeling(column.name, codes[has_class], tuple(names), (-1,) * len(names)), []
    for labeling in labelings:
        progress_callback()
        pairs.append(compare_labelings(labeling._replace(labels=labeling.labels[has_class]), classes, reorder=False))
    return tuple(pairs)
