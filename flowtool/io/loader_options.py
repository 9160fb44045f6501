"""The options of each file format. The loader nodes inherit them, and `load` and the commands validate with them."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.parameters import ColumnChanges, Inferred, Parameter, param
from flowtool.parsing.options import (
    LOADER_LABELS,
    DayOrder,
    DecimalSeparator,
    FileOptions,
    MergedCellsMode,
    ParseOptions,
    Percentages,
    QuoteStyle,
    TextRowsMode,
    TotalsMode,
    TwoDigitYears,
)
from flowtool.utils.formatting import format_did_you_mean, quote_value
from flowtool.utils.json_validation import format_validation_error
from flowtool.utils.setting_names import format_setting

TypeOverrides = dict[str, Literal["numeric", "nominal", "string", "date"]]
RoleOverrides = dict[str, Literal["feature", "id", "class", "ignored"]]

ENCODINGS = {
    "utf-8": "UTF-8",
    "cp1258": "Vietnamese Windows",
    "cp1252": "Western Windows",
    "utf-16": "UTF-16",
}
SEPARATORS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Space"}


def make_encoding_param() -> Any:
    return param(FileOptions.encoding, LOADER_LABELS["encoding"], options=ENCODINGS)


def make_header_row_param() -> Any:
    options = {"0": "No header"} | {str(row): f"Row {row}" for row in range(1, 31)}  # not translated
    return param(FileOptions.header_row, LOADER_LABELS["header_row"], ge=0, names=Inferred(), options=options)


def make_header_row_count_param() -> Any:
    options = {str(count): str(count) for count in range(1, 6)}
    return param(
        FileOptions.header_row_count,
        "Rows in the header",
        ge=1,
        le=10,
        advanced=True,
        names=Inferred(),
        options=options,
    )


def make_totals_param() -> Any:
    options = {"auto": "Skip if they add up", "keep": "Read as data", "skip": "Skip even if they do not add up"}
    return param(FileOptions.totals, "Total rows", advanced=True, options=options)


def make_text_rows_param() -> Any:
    options = {"skip": "Skip", "keep": "Read as data"}
    return param(FileOptions.text_rows, "Footers and repeated headers", advanced=True, options=options)


def make_decimal_param(advanced: bool = False) -> Any:
    options = {"point": "1,234.5", "comma": "1.234,5"}
    return param(ParseOptions.decimal, LOADER_LABELS["decimal"], advanced=advanced, names=Inferred(), options=options)


def make_day_order_param(advanced: bool = False) -> Any:
    options = {"day-first": "Day first", "month-first": "Month first"}
    return param(
        ParseOptions.day_order, LOADER_LABELS["day_order"], advanced=advanced, names=Inferred(), options=options
    )


def make_two_digit_years_param() -> Any:
    options = {"auto": "Automatic", "past": "Never in the future", "future": "Up to 20 years ahead"}
    return param(ParseOptions.two_digit_years, LOADER_LABELS["two_digit_years"], advanced=True, options=options)


def make_percentages_param() -> Any:
    options = {"auto": "Automatic", "fraction": "12% is 0.12", "number": "12% is 12"}
    return param(ParseOptions.percentages, "Percentages", advanced=True, options=options)


def make_merge_labels_param() -> Any:
    help = "Labels that differ only in case, spacing, a final dot or Unicode form become one."
    return param(ParseOptions.merge_labels, LOADER_LABELS["merge_labels"], help, advanced=True)


def make_types_param(help: str = "Click a type or a role to change it.") -> Any:
    return param({}, LOADER_LABELS["types"], help, names=ColumnChanges())


def make_roles_param() -> Any:
    return param({}, "Roles", "By column: feature, id, class or ignored.", names=ColumnChanges())


class LoaderOptions(BaseModel):
    """The base of each format's options. The order of a subclass's fields is their order in the inspector."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class ColumnOptions(LoaderOptions):
    """The options of a source that is not a text file or a worksheet, such as Parquet."""

    types: TypeOverrides = make_types_param()
    roles: RoleOverrides = make_roles_param()
    decimal: DecimalSeparator = make_decimal_param(advanced=True)
    day_order: DayOrder = make_day_order_param(advanced=True)


class ArffOptions(LoaderOptions):
    encoding: str = make_encoding_param()
    types: TypeOverrides = make_types_param()
    roles: RoleOverrides = make_roles_param()
    decimal: DecimalSeparator = make_decimal_param(advanced=True)
    day_order: DayOrder = make_day_order_param(advanced=True)


class CsvOptions(LoaderOptions):
    encoding: str = make_encoding_param()
    separator: str = param(FileOptions.separator, LOADER_LABELS["separator"], names=Inferred(), options=SEPARATORS)
    header_row: int | None = make_header_row_param()
    decimal: DecimalSeparator = make_decimal_param()
    day_order: DayOrder = make_day_order_param()
    types: TypeOverrides = make_types_param()
    roles: RoleOverrides = make_roles_param()
    header_row_count: int | None = make_header_row_count_param()
    totals: TotalsMode = make_totals_param()
    text_rows: TextRowsMode = make_text_rows_param()
    two_digit_years: TwoDigitYears = make_two_digit_years_param()
    merge_labels: bool = make_merge_labels_param()
    percentages: Percentages = make_percentages_param()
    quotes: QuoteStyle = param(
        FileOptions.quotes,
        "Quotes",
        "The characters that enclose a cell. Weka writes single quotes.",
        options={"double": "Double quotes", "single": "Single quotes", "both": "Either kind"},
        advanced=True,
    )


class ExcelOptions(LoaderOptions):
    sheet: str = param(FileOptions.sheet, "Sheet", names=Inferred())
    header_row: int | None = make_header_row_param()
    decimal: DecimalSeparator = make_decimal_param()
    day_order: DayOrder = make_day_order_param()
    types: TypeOverrides = make_types_param()
    roles: RoleOverrides = make_roles_param()
    header_row_count: int | None = make_header_row_count_param()
    totals: TotalsMode = make_totals_param()
    text_rows: TextRowsMode = make_text_rows_param()
    merged_cells: MergedCellsMode = param(
        FileOptions.merged_cells,
        "Merged cells",
        advanced=True,
        options={"fill": "Repeat in each row", "first": "First row only"},
    )
    two_digit_years: TwoDigitYears = make_two_digit_years_param()
    merge_labels: bool = make_merge_labels_param()
    percentages: Percentages = make_percentages_param()


def validate_options(options_class: type[LoaderOptions], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` as `options_class` converts them, without adding its defaults."""
    parameters = {name: Parameter.from_field(name, field) for name, field in options_class.model_fields.items()}
    # Every format accepts an encoding. Binary formats define their own, and ignore it.
    options = {name: value for name, value in options.items() if name != "encoding" or name in parameters}
    for name in options:
        if name not in parameters:
            names = ", ".join(format_setting(known, parameter.label) for known, parameter in parameters.items())
            hint = format_did_you_mean(name, parameters) or " " + tr("It has: {names}.", names=names)
            raise FlowtoolError(tr("This format has no option {name}.{hint}", name=quote_value(name), hint=hint))
    try:
        return options_class(**options).model_dump(exclude_unset=True)
    except ValidationError as error:
        first_error = error.errors()[0]
        name = str(first_error["loc"][0])
        raise FlowtoolError(
            tr(
                "{setting} cannot be {value}: {reason}.",
                setting=format_setting(name, parameters[name].label),
                value=quote_value(str(first_error["input"])),
                reason=format_validation_error(first_error),
            )
        ) from None
