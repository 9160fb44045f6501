"""The loaders' parameters as options, shared by `cluster`, `apply` and `convert`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import BadParameter, Option

from flowtool.language import tr

Encoding = Annotated[str | None, Option(help="The data's text encoding, such as cp1258. [default: utf-8]")]

OPTIONS_BY_PARAMETER = {
    "encoding": "--encoding",
    "sheet": "--sheet",
    "separator": "--separator",
    "quotes": "--quotes",
    "header_row": "--header-row",
    "header_row_count": "--header-row-count",
    "totals": "--totals",
    "text_rows": "--text-rows",
    "merged_cells": "--merged-cells",
    "decimal": "--decimal",
    "day_order": "--day-order",
    "two_digit_years": "--two-digit-years",
    "merge_labels": "--merge-labels",
    "percentages": "--percentages",
    "types": "--type",
    "roles": "--role",
}


def _collect_loader_options(
    *,
    encoding: Encoding = None,
    sheet: Annotated[str | None, Option(help="The sheet of an Excel workbook.")] = None,
    separator: Annotated[str | None, Option(help="One character, or tab.")] = None,
    quotes: Annotated[str | None, Option(metavar="double|single|both", help="The quotes around cells.")] = None,
    header_row: Annotated[int | None, Option(min=0, help="The row with the names, or 0 for none.")] = None,
    header_row_count: Annotated[int | None, Option(min=1, help="The number of rows in the header.")] = None,
    totals: Annotated[str | None, Option(metavar="auto|keep|skip", help="For total and subtotal rows.")] = None,
    text_rows: Annotated[str | None, Option(metavar="skip|keep", help="For footers and repeated headers.")] = None,
    merged_cells: Annotated[str | None, Option(metavar="fill|first", help="For cells merged across rows.")] = None,
    decimal: Annotated[str | None, Option(metavar="point|comma", help="The decimal separator.")] = None,
    day_order: Annotated[str | None, Option(metavar="day-first|month-first", help="For dates like 01/02/2024.")] = None,
    two_digit_years: Annotated[str | None, Option(metavar="past|future", help="For dates like 21/03/38.")] = None,
    merge_labels: Annotated[bool | None, Option(help="Whether Male and MALE are one.")] = None,
    percentages: Annotated[str | None, Option(metavar="fraction|number", help="Whether 12% is 0.12 or 12.")] = None,
    types: Annotated[
        list[str] | None,
        Option("--type", metavar="COL=TYPE", help="Read a column as numeric, nominal, string or date."),
    ] = None,
    roles: Annotated[
        list[str] | None,
        Option("--role", metavar="COL=ROLE", help="Give a column the role feature, id, class or ignored."),
    ] = None,
) -> dict[str, Any]:
    """Return the options that are set, by parameter name. The reader validates their values."""
    options = {
        "encoding": encoding,
        "sheet": sheet,
        "separator": separator,
        "quotes": quotes,
        "header_row": header_row,
        "header_row_count": header_row_count,
        "totals": totals,
        "text_rows": text_rows,
        "merged_cells": merged_cells,
        "decimal": decimal,
        "day_order": day_order,
        "two_digit_years": two_digit_years,
        "merge_labels": merge_labels,
        "percentages": percentages,
        "types": parse_column_assignments(types, "--type", "COL=TYPE") if types else None,
        "roles": parse_column_assignments(roles, "--role", "COL=ROLE") if roles else None,
    }
    return {name: value for name, value in options.items() if value is not None}


def parse_column_assignments(assignments: list[str], option: str, syntax: str) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        column, equals, value = assignment.rpartition("=")  # a column name may contain "="
        if not equals:
            raise BadParameter(tr("write {text!r} as {syntax}.", text=assignment, syntax=syntax), param_hint=option)
        values[column] = value
    return values


def add_loader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `loader_options` of `command` with one option each, since Typer has no option groups."""
    shared = inspect.signature(_collect_loader_options).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "loader_options"]

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        loader_options = _collect_loader_options(**{name: arguments.pop(name) for name in shared})
        command(**arguments, loader_options=loader_options)

    run_command.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run_command
