"""The options for parsing a file's columns, and the result of loading it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from flowtool.corrections import Correction
from flowtool.data import Role, SourceFile, Table
from flowtool.language import mark_translatable
from flowtool.utils.setting_names import format_setting
lazy from flowtool.data.roles import is_unambiguous_id_name

DecimalSeparator = Literal["auto", "point", "comma"]
DayOrder = Literal["auto", "day-first", "month-first"]
CsvSeparator = Literal[",", ";", "\t", "|"]
QuoteStyle = Literal["double", "single", "both"]
Percentages = Literal["auto", "fraction", "number"]
TotalsMode = Literal["auto", "keep", "skip"]
TextRowsMode = Literal["skip", "keep"]
MergedCellsMode = Literal["fill", "first"]
TwoDigitYears = Literal["auto", "past", "future"]

LOADER_LABELS = {
    "header_row": mark_translatable("Header row"),
    "separator": mark_translatable("Separator"),
    "decimal": mark_translatable("Decimal separator"),
    "day_order": mark_translatable("Day order"),
    "two_digit_years": mark_translatable("Two-digit years"),
    "merge_labels": mark_translatable("Merge label variants"),
    "types": mark_translatable("Columns"),
    "encoding": mark_translatable("Encoding"),
}


def format_loader_setting_name(name: str) -> str:
    """Return the text with which a message refers to the loader parameter `name`."""
    return format_setting(name, LOADER_LABELS[name])


@dataclass(frozen=True)
class ParseDefaults:
    """The conventions of an earlier file of the same kind, which resolve ambiguous values in this one."""

    decimal: DecimalSeparator = "auto"
    day_order: DayOrder = "auto"
    percentages: Percentages = "auto"
    times_in_utc: bool = False
    """Whether times with a zone were converted to UTC, as in version 1. A model converts new rows after loading."""


@dataclass(frozen=True)
class ParseOptions:
    """The user's choices of column types, roles, decimal separator and day order."""

    types: Mapping[str, str] = field(default_factory=dict)
    decimal: str = "auto"
    day_order: str = "auto"
    fallback_decimal: str = "point"
    """The separator for numbers that parse under both, when no other column determines it."""
    defaults: ParseDefaults = ParseDefaults()
    roles: Mapping[str, str] = field(default_factory=dict)
    two_digit_years: str = "auto"
    merge_labels: bool = True
    """Whether labels that differ only in case, spacing, a final dot or Unicode form are one label."""
    percentages: str = "auto"
    """Whether 12% is the fraction 0.12 or the number 12."""

    @property
    def resolved_percentages(self) -> str:
        return next((mode for mode in (self.percentages, self.defaults.percentages) if mode != "auto"), "fraction")

    def is_id_column(self, name: str) -> bool:
        """Whether the role or, failing that, the name makes the column an id. An explicit type overrides both."""
        role = self.roles.get(name)
        return name not in self.types and (role == Role.ID or (role != Role.FEATURE and is_unambiguous_id_name(name)))


@dataclass(frozen=True)
class FileOptions:
    """The user's choices of how a file is split into rows and columns. Each format uses some of them."""

    encoding: str = "utf-8"
    separator: str = "auto"
    quotes: QuoteStyle = "double"
    header_row: int | None = None
    """The 1-based row of the column names: 0 for no header, None to infer it."""
    sheet: str = ""
    header_row_count: int | None = None
    """The number of non-empty rows in the header, or None to infer it."""
    totals: TotalsMode = "auto"
    text_rows: TextRowsMode = "skip"
    """What to do with footers and repeated headers."""
    merged_cells: MergedCellsMode = "fill"


@dataclass
class LoadResult:
    table: Table
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    inferred_options: dict[str, Any] = field(default_factory=dict)
    """The value that the reader inferred, by option name."""
    available_values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that are valid for this file, by option name."""
    corrections: list[Correction] = field(default_factory=list)
    """`read_path` adds each one's message to `notes` or `warnings`, so a producer appends only here."""


def get_parse_defaults(source_file: SourceFile | None) -> ParseDefaults:
    """Return the decimal separator and day order with which a table was loaded from `source_file`."""
    if source_file is None:
        return ParseDefaults()
    explicit_options = {name: value for name, value in source_file.options.items() if value != "auto"}
    options = {"decimal": "auto", "day_order": "auto", **source_file.inferred_options, **explicit_options}
    return ParseDefaults(options["decimal"], options["day_order"], options.get("percentages", "auto"))
