"""Migrations of flow documents, which keep a saved flow's results when a default changes its meaning.

The rules describe the nodes as they were in the old version, so they read no node class. They also apply to
placeholders, and they run before validation: an entry of the wrong structure is left for the schema to report.
"""

from collections.abc import Callable, Mapping
from typing import Any

from flowtool.utils.document_format import Document

type MigrationRule = Callable[[Document], Document]
"""A function from a node's stored parameters to those that the migration sets."""


def _pin_range_scale(params: Document, *, keep_scaled: bool = True) -> Document:
    """Replace `scale="auto"`, which meant range scaling in version 1. `weka_options` sets its own scale."""
    if params.get("scale", "auto") != "auto" or "weka_options" in params:
        return {}
    return {"scale": "range"} | ({"keep_scaled": True} if keep_scaled else {})


def _pin_range_scale_for_all_columns(params: Document) -> Document:
    """Like Weka, the methods that reproduce it also rescaled the columns that a filter had scaled."""
    return _pin_range_scale(params, keep_scaled=False)


def _pin_kmeans_scale(params: Document) -> Document:
    return _pin_range_scale(params, keep_scaled=params.get("method") != "classic")


def _pin_em_scale(params: Document) -> Document:
    return _pin_range_scale(params, keep_scaled=params.get("covariance") == "full")


def _pin_fallback_scale(params: Document) -> Document:
    """An evaluator follows its model's scale in both versions. Without a model, version 1 used range scaling."""
    return {"fallback_scale": "range"} if params.get("scale", "auto") == "auto" else {}


def _pin_iqr_method(params: Document) -> Document:
    return {} if "method" in params else {"method": "iqr"}


def _pin_include_rows(params: Document) -> Document:
    """Version 1 saved a model's training rows without asking."""
    return {} if "include_rows" in params else {"include_rows": True}


def _pin_chart_ids(params: Document) -> Document:
    """Version 1 saved a chart as the window showed it."""
    return {} if "ids" in params else {"ids": True}


_VERSION_1_RULES: Mapping[str, MigrationRule] = {
    "choose-k": _pin_kmeans_scale,
    "compare": _pin_fallback_scale,
    "constrained-kmeans": _pin_range_scale,
    "dbscan": _pin_range_scale,
    "em": _pin_em_scale,
    "evaluate": _pin_fallback_scale,
    "farthest-first": _pin_range_scale_for_all_columns,
    "fuzzy-cmeans": _pin_range_scale,
    "grid": _pin_range_scale,
    "hdbscan": _pin_range_scale,
    "hierarchical": _pin_range_scale_for_all_columns,
    "incremental-kmeans": _pin_range_scale,
    "kmeans": _pin_kmeans_scale,
    "kmeans-steps": _pin_range_scale_for_all_columns,
    "kmedoids": _pin_range_scale,
    "remove-outliers": _pin_iqr_method,
    "save-chart": _pin_chart_ids,
    "save-model": _pin_include_rows,
    "silhouette-plot": _pin_fallback_scale,
}


def migrate_version_1(document: Document) -> Document:
    if not isinstance(entries := document.get("nodes"), list):
        return document
    return document | {"nodes": _pin_parse_options([migrate_version_1_node(entry) for entry in entries])}


def _pin_parse_options(entries: list[Any]) -> list[Any]:
    """Read 12% as 12 and keep label variants apart, as version 1 did, if a node of the flow may depend on that."""
    nodes = [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("params"), dict)]
    type_overrides = [types for node in nodes if isinstance(types := node["params"].get("types"), dict)]
    has_numeric_cast = any("numeric" in types.values() for types in type_overrides)
    edit_changes: Document = {"percentages": "number"} if has_numeric_cast else {}
    loader_changes = edit_changes | ({"merge_labels": False} if any(map(_may_name_labels, nodes)) else {})

    def pin_options(entry: Any) -> Any:
        match entry:
            case {"type": "csv-loader" | "excel-loader", "params": dict(params)}:
                return entry | {"params": loader_changes | params}
            case {"type": "edit-columns", "params": dict(params)}:
                return entry | {"params": edit_changes | params}
        return entry

    return list(map(pin_options, entries))


def _may_name_labels(node: Document) -> bool:
    params = node["params"]
    has_text_literal = any(quote in str(params.get("expression", "")) for quote in "\"'")
    return has_text_literal or bool(params.get("merge") or params.get("conditions"))


def migrate_version_1_node(entry: Any) -> Any:
    """Return a version 1 `entry`, which has a node's `type` and `params`, with the parameters of version 2."""
    match entry:
        case {"type": str(node_type)} if node_type in _VERSION_1_RULES:
            params = entry.get("params", {})
            if isinstance(params, dict) and (changes := _VERSION_1_RULES[node_type](params)):
                return entry | {"params": params | changes}
    return entry
