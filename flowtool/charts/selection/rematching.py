"""Rematching of a selection to its rows after a refit renumbers the segments or the data file changes."""

import hashlib
from collections.abc import Sequence

from flowtool import model
from flowtool.charts.selection.predicates import (
    Highlight,
    LabelPredicate,
    RowNumberPredicate,
    SelectionPredicate,
    evaluate_selection,
)
from flowtool.data import CLUSTER_COLUMN, NOISE_LABEL, Column, Table
from flowtool.engine import SegmentName
from flowtool.language import tr
from flowtool.utils.formatting import format_name_list


def _compute_centroids_digest(table: Table) -> str:
    """Return a digest of the centroids of the table's clustering, or an empty string if it has none."""
    column = table.schema[CLUSTER_COLUMN] if table.schema.has_column(CLUSTER_COLUMN) else None
    if not isinstance(column, model.ClusterColumn):
        return ""
    return f"{len(column.labels)}-{hashlib.sha256(column.model.centroid_matrix.tobytes()).hexdigest()[:8]}"


def needs_signature(predicate: SelectionPredicate, table: Table) -> bool:
    """Return whether `predicate` has only row or cluster numbers, which may later refer to other rows."""
    if isinstance(predicate, RowNumberPredicate):
        return not predicate.row_digests
    if (
        not isinstance(predicate, LabelPredicate)
        or predicate.column != CLUSTER_COLUMN
        or NOISE_LABEL in predicate.labels
    ):
        return False
    return not predicate.clustering_digest and bool(_compute_centroids_digest(table))


def attach_signatures(predicates: Sequence[SelectionPredicate], table: Table) -> tuple[SelectionPredicate, ...]:
    """Return `predicates` with the cluster signatures or row digests that identify their rows. Scans the table."""
    cluster_codes = [
        code
        for predicate in predicates
        if isinstance(predicate, LabelPredicate) and needs_signature(predicate, table)
        for code in predicate.numbers
    ]
    signatures = (
        dict(zip(cluster_codes, model.compute_cluster_signatures(table, cluster_codes), strict=True))
        if cluster_codes
        else {}
    )

    def attach_signature(predicate: SelectionPredicate) -> SelectionPredicate:
        if isinstance(predicate, LabelPredicate):
            return predicate.model_copy(
                update={
                    "clustering_digest": _compute_centroids_digest(table),
                    "signatures": tuple(signatures[code] for code in predicate.numbers),
                }
            )
        return RowNumberPredicate.from_table_rows(
            table, Highlight.from_mask(table, evaluate_selection(table, [predicate])[0]).row_ids
        )

    return tuple(
        attach_signature(predicate) if needs_signature(predicate, table) else predicate for predicate in predicates
    )


def remap_predicate_segment_codes(
    predicates: Sequence[SelectionPredicate], table: Table
) -> tuple[tuple[SelectionPredicate, ...], list[str]]:
    """Return `predicates` with each segment's current code, and a warning about segments that have no match."""
    if not (clustering_digest := _compute_centroids_digest(table)):
        return tuple(predicates), []
    entries = [
        SegmentName(name=name, cluster=code, signature=signature)
        for predicate in predicates
        if isinstance(predicate, LabelPredicate) and predicate.clustering_digest not in ("", clustering_digest)
        for name, code, signature in zip(predicate.labels, predicate.numbers, predicate.signatures, strict=False)
    ]
    code_by_name = (
        {entry.name: new_code for new_code, entry in model.match_cluster_signatures(entries, table).items()}
        if entries
        else {}
    )
    column, rematched = table.schema[CLUSTER_COLUMN], list[SelectionPredicate]()
    for predicate in predicates:
        if not (isinstance(predicate, LabelPredicate) and predicate.clustering_digest):
            rematched.append(predicate)
            continue
        codes = (
            predicate.numbers
            if predicate.clustering_digest == clustering_digest
            else [code_by_name[name] for name in predicate.labels if name in code_by_name]
        )
        if codes := [code for code in codes if code < len(column.labels)]:
            rematched.append(LabelPredicate.from_codes(column, codes))
    unmatched_names = [entry.name for entry in entries if entry.name not in code_by_name]
    warning = tr(
        "The clusters have changed, and none matches the selected {names}. Select again.",
        names=format_name_list(unmatched_names),
    )
    return tuple(rematched), [warning] * bool(unmatched_names)


def get_or_create_segment_predicates(
    column: Column, codes: Sequence[int], stored_predicates: Sequence[LabelPredicate]
) -> tuple[LabelPredicate, ...]:
    """Return a predicate for each segment in `codes`: its stored predicate, or else one for its current label."""
    stored_by_codes = {stored.numbers: stored for stored in stored_predicates if stored.column == column.name}
    valid_codes = (code for code in codes if (code,) in stored_by_codes or code in range(len(column.labels)))
    return tuple(stored_by_codes.get((code,)) or LabelPredicate.from_codes(column, [code]) for code in valid_codes)
