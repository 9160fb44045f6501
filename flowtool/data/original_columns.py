"""Track the original values of columns that preprocessing steps have transformed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from flowtool.data.column import OriginalColumn
from flowtool.data.schema import Schema


def track_original_columns(input_schema: Schema, derived_names: Mapping[str, Sequence[str]]) -> list[OriginalColumn]:
    """Return the original columns after a step that replaces each key of `derived_names` by its listed columns."""
    derived_names = {
        input_schema[name].name: derived for name, derived in derived_names.items() if input_schema.has_column(name)
    }
    updated = [
        replace(
            original,
            derived_names=tuple(
                dict.fromkeys(derived for n in original.derived_names for derived in derived_names.get(n, [n]))
            ),
        )
        for original in input_schema.original_columns
    ]
    tracked_names = {name for original in input_schema.original_columns for name in original.derived_names}
    used_keys = {original.key for original in updated}
    free_keys = (key for key in map(str, count()) if key not in used_keys)
    untracked_columns = (input_schema[name] for name in derived_names if name not in tracked_names)
    return [
        *updated,
        *(OriginalColumn(c, tuple(derived_names[c.name]), next(free_keys), c.labels) for c in untracked_columns),
    ]


def prune_original_columns(originals: Iterable[OriginalColumn], names: Iterable[str]) -> list[OriginalColumn]:
    """Return the `originals` that still have a derived column among `names`, without the other derived names."""
    existing_names = set(names)
    pruned = (
        original
        if existing_names.issuperset(original.derived_names)
        else replace(original, derived_names=tuple(filter(existing_names.__contains__, original.derived_names)))
        for original in originals
    )
    return [original for original in pruned if original.derived_names]
