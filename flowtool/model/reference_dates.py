"""Move a formula's reference dates, today() and the latest date of a column, to the rows being scored."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np

from flowtool import prep
from flowtool.data import Table, TransformStep
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_count, quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.setting_names import format_setting
lazy from flowtool.expression import CompiledFormula
lazy from flowtool.expression.aggregates import to_epoch_milliseconds
lazy from flowtool.expression.values import MILLISECONDS_PER_DAY

LATEST_DATE_COUNT = 11
"""A random sample's latest date falls short of the true one by more than these dates span once in 2¹⁰ times."""


type _FormulaStep = prep.FormulaStep  # an alias is evaluated lazily


class UpdatedFormula(NamedTuple):
    step: _FormulaStep
    notes: list[str]
    warnings: list[str]


def parse_as_of_date(text: str) -> date | None:
    """Parse the setting `as_of`, which is an ISO date or empty."""
    try:
        return date.fromisoformat(text.strip()) if text.strip() else None
    except ValueError:
        message = tr(
            "{setting} cannot be {value}: write the year, month and day, as in 2024-12-31.",
            setting=format_setting("as_of", "As of"),
            value=quote_value(text),
        )
        raise FlowtoolError(message) from None


def update_reference_dates(
    step: prep.FormulaStep,
    table: Table,
    as_of: date | None,
    user_step: prep.FormulaStep | None,
    progress_callback: ProgressCallback,
) -> UpdatedFormula:
    """Return `step` with the reference dates of `table`, its input. Other aggregates keep their training values.

    `as_of` overrides every reference date. `user_step` is the same formula, if the rows have been through it.
    """
    step.transform_schema(table.schema)  # reports a missing input column
    formula, notes, warnings = CompiledFormula(step.expression, table.schema, step.aggregates), [], []
    for key, function_name in formula.find_reference_dates().items():
        training_date, user_date, warning = step.aggregates.get(key), user_step and user_step.aggregates.get(key), ""
        if as_of:
            reference_date = to_epoch_milliseconds(as_of)
        elif function_name == "today":
            reference_date = user_date or to_epoch_milliseconds(date.today())
        elif not (latest_dates := formula.find_largest_inputs(key, table, LATEST_DATE_COUNT, progress_callback)):
            continue
        elif user_date and user_date > latest_dates[0]:  # the formula saw rows that were filtered out later
            reference_date = user_date
        else:
            reference_date, warning = estimate_latest_date(latest_dates, training_date or latest_dates[0])
        formula.aggregates[key] = reference_date
        note = tr(
            "Column {column} is computed as of {date}.",
            column=quote_value(step.name),
            date=_format_date(reference_date),
        )
        if warning:
            hint = tr("For another date, set {setting}.", setting=format_setting("as_of", "As of"))
            warnings.append(f"{note} {warning} {hint}")
        else:
            notes.append(note)
    return UpdatedFormula(replace(step, aggregates=formula.aggregates), notes, warnings)


def copy_reference_dates(
    source_steps: Sequence[TransformStep], steps: Sequence[TransformStep]
) -> tuple[TransformStep, ...]:
    """Return `steps` with each formula that has aggregates replaced by the same formula in `source_steps`."""
    formulas = {(s.name, s.expression): s for s in source_steps if isinstance(s, prep.FormulaStep) and s.aggregates}
    return tuple(formulas.get((s.name, s.expression), s) if isinstance(s, prep.FormulaStep) else s for s in steps)


def estimate_latest_date(latest_dates: list[float], training_date: float) -> tuple[float, str]:
    """Return the date up to which the rows were recorded, and a warning if it is uncertain.

    The rows' latest date is only a lower bound: one customer's last purchase is not the date of the export. So
    `training_date` is kept unless the rows pass it, or clearly end before it. `latest_dates` is descending.
    """
    latest_date = latest_dates[0]
    if latest_date == training_date:
        return latest_date, ""
    if len(latest_dates) < LATEST_DATE_COUNT:
        return max(latest_date, training_date), tr(
            "That is the latest date in training and in the new rows, but {rows} cannot show the current date.",
            rows=format_count(len(latest_dates), "row"),
        )
    if training_date - latest_date <= latest_date - latest_dates[-1] + MILLISECONDS_PER_DAY:
        return max(latest_date, training_date), ""
    return latest_date, tr(
        "That is the latest date in the new rows, but the training rows reached {date}.",
        date=_format_date(training_date),
    )


def _format_date(epoch_milliseconds: float) -> str:
    return str(np.datetime64(int(epoch_milliseconds // MILLISECONDS_PER_DAY), "D"))
