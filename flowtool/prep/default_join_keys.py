"""Choose the keys of a join for which the user named none."""

from collections.abc import Sequence

from flowtool.data import Column, Role, Table, factorize_rows
from flowtool.data.roles import is_id_name, names, normalize_to_ascii_words
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

type KeyPair = tuple[Column, Column]


def choose_default_keys(left: Table, right: Table) -> list[KeyPair]:
    """Return the ids that both tables have, or else all their common columns.

    A bare `id` or a row counter belongs to its own table, so it is used only if nothing suggests another key.
    """
    common = _pair_columns_by_name(left, right)
    id_pairs = [pair for pair in common if Role.ID in (pair[0].role, pair[1].role)]
    local_pairs = [pair for pair in id_pairs if _is_local_id(pair[0])]
    shared_pairs = [pair for pair in id_pairs if pair not in local_pairs]
    named_pairs = [pair for pair in shared_pairs if is_id_name(pair[0].name)]
    if (keys := named_pairs or shared_pairs) and (not local_pairs or _is_unique_in_either_table(left, right, keys)):
        return keys
    paired_names = {column.name for pair in common for column in pair}
    to_left = _find_references(left, right, paired_names)
    to_right = [(reference, key) for key, reference in _find_references(right, left, paired_names)]
    certain = [pair for pair in to_left if _refers_to_table(pair[1], left)]
    certain += [pair for pair in to_right if _refers_to_table(pair[0], right)]
    if len(certain) == 1:
        return certain
    if local_pairs and (alternatives := [*named_pairs, *to_left, *to_right]):
        raise _make_ambiguity_error(local_pairs[0], alternatives)
    if not common:
        raise FlowtoolError(tr("The tables have no column name in common. Choose the key of each."))
    return [pair for pair in local_pairs if _is_primary_key(pair[0])] or local_pairs or common


def _pair_columns_by_name(left: Table, right: Table) -> list[KeyPair]:
    """Pair equal names, and ids whose names differ only in case, spacing or diacritics."""
    right_ids = {
        _compact_name(column.name): column
        for column in right.schema
        if column.role == Role.ID and not left.schema.has_column(column.name)
    }
    pairs = []
    for column in left.schema:
        if right.schema.has_column(column.name):
            pairs.append((column, right.schema[column.name]))
        elif (name := _compact_name(column.name)) and (match := right_ids.pop(name, None)):
            pairs.append((column, match))
    return pairs


def _compact_name(name: str) -> str:
    return normalize_to_ascii_words(name).replace(" ", "")


def _is_primary_key(column: Column) -> bool:
    return names.BARE_ID.fullmatch(normalize_to_ascii_words(column.name)) is not None


def _is_local_id(column: Column) -> bool:
    words = normalize_to_ascii_words(column.name)
    is_counter = names.BARE_COUNTER.fullmatch(words) or names.UNNAMED_INDEX.fullmatch(words)
    return _is_primary_key(column) or bool(is_counter) or column.name in ("#", "column 1")  # not translated


def _is_unique_in_either_table(left: Table, right: Table, keys: Sequence[KeyPair]) -> bool:
    """Whether 90% of one table's rows have their own key, which allows for a few missing or duplicate ones."""
    return any(
        len(factorize_rows([table.cells(pair[side].name) for pair in keys]).first_rows) >= 0.9 * len(table)
        for side, table in enumerate((left, right))
    )


def _find_references(table: Table, other: Table, paired_names: set[str]) -> list[KeyPair]:
    """Pair the bare `id` of `table` with each column of `other` that is named like a foreign key."""
    return [
        (key, column)
        for key in [column for column in table.schema if _is_primary_key(column)][:1]
        for column in other.schema
        if column.name not in paired_names and is_id_name(column.name) and not _is_local_id(column)
    ]


def _refers_to_table(reference: Column, table: Table) -> bool:
    """Whether `reference` is named after `table`, as customer_id is after customers, or names a customer."""
    entity = names.ID_WORD.sub("", normalize_to_ascii_words(reference.name))
    is_named_after_table = len(entity) > 2 and _compact_name(table.name).startswith(entity.replace(" ", ""))
    return is_named_after_table or names.CUSTOMER.fullmatch(entity) is not None


def _make_ambiguity_error(local_pair: KeyPair, alternatives: Sequence[KeyPair]) -> FlowtoolError:
    message = tr(
        "Column {column} may number different things in the two tables. Choose the key of each.",
        column=quote_value(local_pair[0].name),
    )
    fixes = [
        Fix(f"{first.name} = {second.name}", {"left_on": (first.name,), "right_on": (second.name,)})
        for first, second in (*alternatives[:3], local_pair)
    ]
    return FlowtoolError(message, fixes=fixes)
