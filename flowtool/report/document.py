"""The description of a report's content, which the HTML, PDF and workbook writers all render."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal

from flowtool.data import Table
from flowtool.data.value_formatting import NO_VALUE_TEXT
from flowtool.language import tr
from flowtool.report.flow_diagram import FlowDiagram
from flowtool.report.node_settings_summary import NodeSettingsSummary
from flowtool.utils.formatting import format_compact_number

_MAX_PRINTED_LINES = 3_000


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["body", "finding", "caption", "note", "quote"] = "body"
    """A workbook repeats each finding on its summary sheet."""


@dataclass(frozen=True)
class Preformatted:
    text: str
    collapsed_title: str = ""
    """If set, the text is a detail: HTML collapses it, a workbook moves it to its own sheet, and a PDF omits it."""

    def split_lines(self) -> list[str]:
        """Return the lines for a format that cannot scroll, up to a limit."""
        lines = self.text.expandtabs().splitlines()
        if len(lines) > _MAX_PRINTED_LINES:
            lines[_MAX_PRINTED_LINES:] = [tr("The first {count:,} lines are shown.", count=_MAX_PRINTED_LINES)]
        return lines


@dataclass(frozen=True)
class RawHtml:
    """A plug-in's own markup. The other formats show its text."""

    markup: str


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    """The number that a workbook stores, in a format like that of `text`. A date is in milliseconds since 1970."""
    style: Literal["", "strong", "muted", "italic"] = ""
    color: str = ""
    """The color of the segment that the cell names."""
    z_score: float | None = None
    """Shades the cell as in a heat map."""
    bar_fraction: float | None = None
    detail: Cell | None = None
    """A second figure, such as a deviation. A workbook gives it a column of its own."""


type CellLike = Cell | str | float | None


def to_cell(value: CellLike) -> Cell:
    if isinstance(value, Cell):
        return value
    if value is None or isinstance(value, str):
        return Cell(value or "")
    if math.isnan(value):
        return Cell(NO_VALUE_TEXT, value)
    return Cell(f"{value:,.0f}" if float(value).is_integer() else format_compact_number(value), value)


@dataclass(frozen=True)
class ReportTable:
    """A table whose numbers stay numbers in a workbook. Create one with `from_rows`."""

    header: tuple[Cell, ...]
    rows: tuple[tuple[Cell, ...], ...]
    detail_title: str = ""
    """The heading of a column of `Cell.detail`."""
    summary_column_count: int = 0
    """The number of last columns that `split_columns` repeats, like the first."""

    @classmethod
    def from_rows(cls, header: Sequence[CellLike], rows: Sequence[Sequence[CellLike]], **options: Any) -> ReportTable:
        return cls(tuple(map(to_cell, header)), tuple(tuple(map(to_cell, row)) for row in rows), **options)

    @property
    def is_heatmap(self) -> bool:
        return any(cell.z_score is not None for row in self.rows for cell in row)

    @property
    def numeric_columns(self) -> set[int]:
        return {index for row in self.rows for index, cell in enumerate(row) if cell.value is not None}

    def split_columns(self, max_count: int = 8) -> list[ReportTable]:
        """Split a table that is too wide for a page into parts with at most `max_count` columns of their own."""
        stop = len(self.header) - self.summary_column_count
        if stop - 1 <= max_count:
            return [self]
        step = math.ceil((stop - 1) / math.ceil((stop - 1) / max_count))
        parts = []
        for start in range(1, stop, step):
            header, *rows = (
                (row[0], *row[start : min(start + step, stop)], *row[stop:]) for row in (self.header, *self.rows)
            )
            parts.append(replace(self, header=header, rows=tuple(rows)))
        return parts


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[str] | Sequence[float]
    y: Sequence[float]
    color: str = ""
    point_colors: Sequence[str] = ()


@dataclass(frozen=True)
class NativeChart:
    """A chart that Excel draws from cells. Only a workbook has it, so it must repeat what other blocks show."""

    kind: Literal["bar", "column", "line", "curve"]
    """A curve has numeric `x` values from 0 to 1, and the others have categories."""
    title: str
    series: Sequence[Series]
    is_percentage: bool = False
    x_title: str = ""
    y_title: str = ""


@dataclass(frozen=True)
class ChartImage:
    png: bytes
    width: int
    height: int
    """Like `width`, in CSS pixels."""


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    images: Sequence[ChartImage]
    """In the light theme, and for HTML also in the dark one."""


@dataclass(frozen=True)
class Metric:
    name: str
    value: Cell
    hint: str


@dataclass(frozen=True)
class Metrics:
    items: Sequence[Metric]


@dataclass(frozen=True)
class CardLine:
    title: str
    value: Cell
    comparison: str
    bar_positions: tuple[float, float] = (0, 0)
    """The segment's value and the overall one, from 0 to 1."""
    is_clustered: bool = True


@dataclass(frozen=True)
class SegmentCard:
    name: str
    short_name: str
    color: str
    row_count: int
    proportion: float
    size_text: str
    suggested_name: str
    description: str
    measures: Sequence[CardLine]
    features: Sequence[CardLine]
    member_caption: str
    member_values: Sequence[str]


@dataclass(frozen=True)
class SegmentCards:
    cards: Sequence[SegmentCard]
    note: str
    """Explains the cards' bars, which a workbook lacks."""


@dataclass(frozen=True)
class Steps:
    items: Sequence[NodeSettingsSummary]


type ReportBlock = (
    Paragraph
    | Preformatted
    | RawHtml
    | ReportTable
    | NativeChart
    | Figure
    | Metrics
    | SegmentCards
    | FlowDiagram
    | Steps
)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[ReportBlock]


@dataclass(frozen=True)
class RowSheet:
    """The rows of a table, which only a workbook has."""

    table: Table
    header: Sequence[str]


@dataclass(frozen=True)
class Report:
    title: str
    byline: str
    headline: str
    summary: str
    sections: Sequence[Section]
    row_sheets: Sequence[RowSheet]


def map_texts(item: Any, function: Callable[[str], str]) -> Any:
    """Return a copy of `item`, a report or a part of one, with `function` applied to every string."""
    if isinstance(item, str):
        return function(item)
    if isinstance(item, list | tuple):
        values = [map_texts(value, function) for value in item]
        return item._make(values) if hasattr(item, "_make") else tuple(values)
    if is_dataclass(item) and not isinstance(item, type | Table):
        return replace(item, **{field.name: map_texts(getattr(item, field.name), function) for field in fields(item)})
    return item
