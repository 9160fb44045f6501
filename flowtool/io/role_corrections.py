"""Report the inferred ids of a loaded table, and read its numeric category codes as labels."""

from dataclasses import replace

from flowtool import parsing
from flowtool.corrections import Correction
from flowtool.data import ColumnType, Role
from flowtool.data.roles import MIN_RELIABLE_ROWS, IdKind, classify_id_columns, find_category_code_columns
from flowtool.errors import Fix
from flowtool.language import mark_translatable, tr
from flowtool.parsing.options import LoadResult, ParseOptions
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback

_REASONS = {
    IdKind.ROW_COUNTER: mark_translatable("it numbers the rows"),
    IdKind.POSTCODE: mark_translatable("it holds postcodes"),
    IdKind.TELEPHONE: mark_translatable("it holds telephone numbers"),
    IdKind.EMAIL: mark_translatable("it holds e-mail addresses"),
    IdKind.ADDRESS: mark_translatable("it holds addresses"),
    IdKind.PERSON_NAME: mark_translatable("it holds names"),
    IdKind.ACCOUNT: mark_translatable("it holds account numbers or similar codes"),
    IdKind.DISTINCT_TEXT: mark_translatable("nearly every row has its own text"),
}


def report_inferred_ids(result: LoadResult, options: ParseOptions) -> None:
    """Add a warning for each id column that the user did not choose, unless its name already says that it is one."""
    table = result.table
    columns = [column for column in table.schema if column.role == Role.ID and column.name not in options.roles]
    kinds = classify_id_columns(table, columns)
    for column in columns:
        # Free text is left out of models whatever its role, so it needs no warning.
        kind = kinds.get(column.name, IdKind.DISTINCT_TEXT if column.type == ColumnType.NOMINAL else None)
        if kind in _REASONS:
            message = tr(
                "Column {column} is an id and is left out of models, because {reason}.",
                column=quote_value(column.name),
                reason=tr(_REASONS[kind]),
            )
            # The names of a few rows, as in a textbook example, are plainly no feature.
            is_warning = kind != IdKind.DISTINCT_TEXT or len(table) >= MIN_RELIABLE_ROWS
            override = Fix(tr("Use as a feature"), {"roles": {column.name: Role.FEATURE.value}})
            result.corrections.append(Correction(message, is_warning, (override,)))


def convert_category_codes(result: LoadResult, options: ParseOptions, progress_callback: ProgressCallback) -> None:
    """Make a column such as "Region" with 1, 2 and 3 nominal. Not for a format that declares its types."""
    names = [name for name in find_category_code_columns(result.table) if name not in options.types]
    parsing.apply_type_overrides(result, replace(options, types=dict.fromkeys(names, "nominal")), progress_callback)
    for name in names:
        message = tr("Column {column} is read as categories, since its numbers are codes.", column=quote_value(name))
        override = Fix(tr("Read as numbers"), {"types": {name: ColumnType.NUMERIC.value}})
        result.corrections.append(Correction(message, overrides=(override,)))
