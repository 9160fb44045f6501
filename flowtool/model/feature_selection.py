"""Select the feature columns to cluster, and report the excluded columns."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from flowtool.data.column_ranges import resolve_column_ranges
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_name_list, quote_value
lazy from flowtool.data import Column, ColumnType, Role, Schema, Table, normalize_nfc, sum_row_weights

FEATURE_TYPES = (ColumnType.NUMERIC, ColumnType.NOMINAL)
SELECTABLE_FEATURE_TYPES = (*FEATURE_TYPES, ColumnType.DATE)
"""A date is clustered only if it is selected explicitly."""

_CLASS_COLUMN_NAMES = "class", "label", "target", "lớp", "nhãn"  # not translated
_EXCLUSION_REASON_BY_ROLE = {
    Role.ID: mark_translatable("id"),
    Role.CLASS: mark_translatable("class"),
    Role.IGNORED: mark_translatable("ignored"),
}
_EXCLUSION_REASON_BY_TYPE = {
    ColumnType.STRING: mark_translatable("free text"),
    ColumnType.DATE: mark_translatable("date"),
}


def select_feature_columns(table: Table, names: Sequence[str] | None) -> tuple[list[Column], str]:
    """Return the columns to cluster, and a note that lists the excluded columns ("" if there are none).

    If `names` is None, all numeric and nominal features are selected.
    """
    if not len(table):
        raise FlowtoolError(tr("The table has no rows, so there is nothing to cluster."))
    if not sum_row_weights(table):
        raise FlowtoolError(tr("Every row has weight 0, so there is nothing to cluster."))
    if names is not None:  # a range such as #first-last skips dates
        names = resolve_column_ranges(table.schema, names, FEATURE_TYPES)
    columns = table.schema.pick(names, FEATURE_TYPES if names is None else SELECTABLE_FEATURE_TYPES)
    excluded_text = describe_excluded_columns(table.schema, {column.name for column in columns}, {})
    if not columns:
        explanation = [tr("Left out: {columns}.", columns=excluded_text)] if excluded_text else []
        sentences = [
            tr("There is no column to cluster."),
            *explanation,
            tr("Choose at least one numeric or categorical column."),
        ]
        raise FlowtoolError(" ".join(sentences), fixes=[Fix(tr("Choose columns"), focus="columns")])
    return columns, tr("Kept but not clustered: {left_out}.", left_out=excluded_text) if excluded_text else ""


def describe_excluded_columns(schema: Schema, selected_names: Collection[str], reasons: Mapping[str, str]) -> str:
    """List the columns that are not in `selected_names`, by their entry in `reasons`, or else by role or type."""
    excluded_by_reason = defaultdict(list)
    for column in schema:
        if column.name not in selected_names:
            excluded_by_reason[
                reasons.get(column.name)
                or _EXCLUSION_REASON_BY_ROLE.get(column.role)
                or _EXCLUSION_REASON_BY_TYPE.get(column.type, mark_translatable("not chosen"))
            ].append(column.name)
    return "; ".join(f"{format_name_list(names)} ({tr(reason)})" for reason, names in excluded_by_reason.items())


def suggest_class_role(columns: Sequence[Column]) -> str:
    """Return a hint if one of `columns` is named like a class column, else "". It stays a feature, as in Weka."""
    class_like_names = [
        column.name for column in columns if normalize_nfc(column.name).casefold() in _CLASS_COLUMN_NAMES
    ]
    hint = mark_translatable("Column {column} is clustered too. If it holds the known answer, give it the role class.")
    return tr(hint, column=quote_value(class_like_names[0])) if class_like_names else ""
