"""Migrations of a model file to the next version. An entry of the wrong structure is left for the schema to report."""

from typing import Any

from flowtool.engine.flow_migrations import migrate_version_1_node
from flowtool.utils.document_format import Document


def migrate_version_1(document: Document) -> Document:
    """Record that version 1 read 12% as 12 and times in UTC, and update the recipe. The encoder is valid as it is."""
    changes: Document = {}
    if isinstance(habits := document.get("habits"), dict):
        changes["habits"] = habits | {"percentages": "number", "times_in_utc": True}
    if isinstance(steps := document.get("steps"), list):
        changes["steps"] = list(map(_pin_percentages, steps))
    if isinstance(training := document.get("training"), dict) and (recipe := training.get("recipe")):
        changes["training"] = training | {"recipe": migrate_version_1_node(recipe)}
    return document | changes


def _pin_percentages(step: Any) -> Any:
    match step:
        case {"step": "edit", "edits": dict(edits)}:
            pinned_edits = {
                name: edit | {"percentages": "number" if edit.get("type") == "numeric" else "auto"}
                for name, edit in edits.items()
                if isinstance(edit, dict)
            }
            return step | {"edits": edits | pinned_edits}
    return step
