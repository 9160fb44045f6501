"""Match user-defined cluster names to the same clusters after a refit has renumbered them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flowtool import prep
from flowtool.data import CLUSTER_COLUMN, NOISE_LABEL, ColumnType, Table, normalize_nfc
from flowtool.data.group_statistics import compute_group_moments, count_labels_by_group
from flowtool.engine import SegmentName
from flowtool.model.clustering.fitted import validate_cluster_names
from flowtool.model.clustering.model import format_default_cluster_name
from flowtool.model.feature_selection import FEATURE_TYPES
from flowtool.utils.typing import FloatArray

_MAX_SIGNATURE_COLUMNS = 30
_MAX_SIGNATURE_LABELS = 200
_MIN_MATCH_THRESHOLD, _MAX_MATCH_THRESHOLD = 0.02, 0.5
"""Bounds on the largest mean squared difference, in standard deviations, at which two clusters match."""


class _SignatureStatistic(NamedTuple):
    """One component of a cluster signature: a column's mean or standard deviation, or a label's proportion."""

    values: FloatArray
    """The value for each cluster."""
    overall: float
    scale: float
    relevant_clusters: Sequence[int] | None = None
    """The clusters whose signatures store this statistic, or None for all."""


def _compute_signature_statistics(table: Table) -> dict[str, _SignatureStatistic]:
    """Compute the signature statistics in original units, so that a name survives a change of scaling."""
    table, statistics = prep.restore_original_values(table), {}
    cluster_column = table.schema[CLUSTER_COLUMN]
    for column in table.schema.pick(None, FEATURE_TYPES)[:_MAX_SIGNATURE_COLUMNS]:
        if column.type == ColumnType.NUMERIC:
            moments = compute_group_moments(table, column, cluster_column)
            mean, deviation = moments.compute_overall_mean_and_deviation()
            statistics[column.name] = _SignatureStatistic(moments.means, mean, deviation)
            statistics[f"{column.name} (deviation)"] = _SignatureStatistic(moments.deviations, deviation, deviation)
        elif 0 < len(column.labels) <= _MAX_SIGNATURE_LABELS:
            label_weights = count_labels_by_group(table, column, cluster_column)
            proportions, overall = (
                weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)
                for weights in (label_weights, label_weights.sum(axis=0))
            )
            for code, label in enumerate(column.labels):
                clusters_with_mode = np.flatnonzero(label_weights.argmax(axis=1) == code).tolist()
                statistics[f"{column.name}={label}"] = _SignatureStatistic(
                    proportions[:, code], overall[code], 0.5, clusters_with_mode
                )
    return {key: statistic for key, statistic in statistics.items() if 0 < statistic.scale < np.inf}


def _match_names_to_clusters(
    entries: Sequence[SegmentName], statistics: dict[str, _SignatureStatistic], k: int
) -> dict[int, SegmentName]:
    """Map each cluster index to the entry that names it, matching the closest pairs first."""
    candidates: list[tuple[float, bool, int, int]] = []
    for entry_index, entry in enumerate(entries):
        comparable = [(value, statistics[key]) for key, value in entry.signature.items() if key in statistics]
        if not comparable:
            candidates += (
                [(0.0, False, entry.cluster, entry_index)] if entry.cluster < k and not entry.signature else []
            )
            continue
        differences = [
            (np.append(statistic.values[:k], statistic.overall) - value) / statistic.scale
            for value, statistic in comparable
        ]
        *distances, overall_distance = np.square(np.nan_to_num(differences, nan=1.0)).mean(axis=0).round(8).tolist()
        # A matching cluster must be much closer to the stored signature than the whole table is.
        threshold = min(max(overall_distance / 2, _MIN_MATCH_THRESHOLD), _MAX_MATCH_THRESHOLD)
        close_clusters = (
            (distance, cluster_index) for cluster_index, distance in enumerate(distances) if distance <= threshold
        )
        candidates += [
            (distance, cluster_index != entry.cluster, cluster_index, entry_index)
            for distance, cluster_index in close_clusters
        ]
    entry_by_cluster: dict[int, int] = {}
    matched_entries: set[int] = set()
    for _, _, cluster_index, entry_index in sorted(candidates):
        if cluster_index not in entry_by_cluster and entry_index not in matched_entries:
            entry_by_cluster[cluster_index] = entry_index
            matched_entries.add(entry_index)
    return {cluster_index: entries[entry_index] for cluster_index, entry_index in entry_by_cluster.items()}


def _build_signature(statistics: dict[str, _SignatureStatistic], cluster_index: int) -> dict[str, float]:
    relevant_values = {
        key: statistic.values[cluster_index]
        for key, statistic in statistics.items()
        if statistic.relevant_clusters is None or cluster_index in statistic.relevant_clusters
    }
    return {key: float(f"{value:.10g}") for key, value in relevant_values.items() if np.isfinite(value)}


def compute_cluster_signatures(table: Table, cluster_indices: Sequence[int]) -> list[dict[str, float]]:
    """Return a signature for each of `cluster_indices`, which identifies the cluster after renumbering."""
    statistics = _compute_signature_statistics(table)
    return [_build_signature(statistics, cluster_index) for cluster_index in cluster_indices]


def match_cluster_signatures(entries: Sequence[SegmentName], table: Table) -> dict[int, SegmentName]:
    """Map cluster indices in `table` to the `entries` that match them. Unmatched entries are omitted."""
    statistics = _compute_signature_statistics(table) if any(entry.signature for entry in entries) else {}
    return _match_names_to_clusters(
        entries, statistics, sum(label != NOISE_LABEL for label in table.schema[CLUSTER_COLUMN].labels)
    )


def resolve_cluster_names(
    entries: Sequence[SegmentName], table: Table, names: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return `names` overridden by the matching `entries`, and the names of the entries that match no cluster."""
    entries = [entry for entry in entries if entry.name.strip()]
    entry_by_cluster = match_cluster_signatures(entries, table)
    names = [
        entry_by_cluster[cluster_index].name.strip() if cluster_index in entry_by_cluster else name
        for cluster_index, name in enumerate(names)
    ]
    validate_cluster_names(names)
    return names, [entry.name for entry in entries if entry not in entry_by_cluster.values()]


def update_cluster_name_entries(
    entries: Sequence[SegmentName], table: Table, new_names: Mapping[int, str]
) -> list[SegmentName]:
    """Return `entries`, the `names` parameter of the clusterer that produced `table`, with `new_names` applied.

    `new_names` is keyed by cluster index. An empty or default name removes the cluster's entry.
    """
    statistics = _compute_signature_statistics(table)
    names = {index: name.strip() or format_default_cluster_name(index) for index, name in new_names.items()}
    labels = [label for label in table.schema[CLUSTER_COLUMN].labels if label != NOISE_LABEL]
    validate_cluster_names([names.get(index, label) for index, label in enumerate(labels)])
    entry_by_cluster = _match_names_to_clusters(entries, statistics, len(labels))
    replaced_ids = {id(entry) for index, entry in entry_by_cluster.items() if index in names}
    used_names = set(map(normalize_nfc, names.values()))
    return [
        *(entry for entry in entries if id(entry) not in replaced_ids and normalize_nfc(entry.name) not in used_names),
        *(
            SegmentName(name=name, cluster=index, signature=_build_signature(statistics, index))
            for index, name in names.items()
            if name != format_default_cluster_name(index)
        ),
    ]
