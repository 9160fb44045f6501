"""Validate the `column_weights` parameter against the clustered columns."""

from collections.abc import Mapping, Sequence

from flowtool.data import Column, Schema
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_did_you_mean, format_name_list, quote_value
from flowtool.utils.setting_names import format_setting

_MAX_WEIGHT = 1_000_000


def resolve_column_weights(weights: Mapping[str, float], schema: Schema, columns: Sequence[Column]) -> dict[str, float]:
    """Return `weights` keyed by the names in `schema`. A weight outside `columns` is valid but has no effect."""
    setting = format_setting("column_weights", mark_translatable("Column weights"))
    for name, weight in weights.items():
        arguments = {"setting": setting, "column": quote_value(name), "weight": f"{weight:.15g}"}
        if not schema.has_column(name):
            message = tr("{setting} gives {column} the weight {weight}, but there is no such column.", **arguments)
            message += format_did_you_mean(name, schema.names)
        elif not 0 <= weight <= _MAX_WEIGHT:
            message = tr(
                "{setting} gives {column} the weight {weight}, but a weight must be from 0 to {maximum}.",
                maximum=format_number(_MAX_WEIGHT),
                **arguments,
            )
        else:
            continue
        other_weights = {key: value for key, value in weights.items() if key != name}
        raise FlowtoolError(message, fixes=[Fix(tr("Remove this weight"), {"column_weights": other_weights})])
    resolved_weights = {schema[name].name: weight for name, weight in weights.items()}
    if not any(resolved_weights.get(column.name, 1) for column in columns):
        message = tr(
            "{setting} gives every clustered column the weight 0: {columns}. Give at least one a positive weight.",
            setting=setting,
            columns=format_name_list([column.name for column in columns]),
        )
        raise FlowtoolError(message, fixes=[Fix(tr("Reset the weights"), {"column_weights": {}})])
    return resolved_weights
