"""The output types of the viewers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from flowtool.data import Table
from flowtool.engine import get_output_presentation, register_output_type
from flowtool.engine.output_types import summarize_output_table
from flowtool.language import mark_translatable
from flowtool.report.text import format_table_preview


@dataclass(frozen=True)
class TextOutput:
    port_name: ClassVar[str] = "text"

    content: str
    format_redacted: Callable[[bool], str] | None = field(default=None, kw_only=True, compare=False, repr=False)
    """Given `show_ids`, returns `content` without its ids and rare labels. None if it has none."""

    def redact(self, show_ids: bool) -> Self:
        """Return the text for a file that others will read. See `Chart.redact`."""
        return replace(self, content=self.format_redacted(show_ids)) if self.format_redacted else self

    def __str__(self) -> str:
        return self.content


@dataclass(frozen=True)
class TableOutput:
    port_name: ClassVar[str] = "rows"

    table: Table


def as_text(output: object) -> str | None:
    """Format `output` for the terminal. Return None if its type has no text form."""
    format_text = get_output_presentation(type(output)).format_text
    return format_text(output) if format_text else None


register_output_type(TextOutput, name=mark_translatable("text"), format_text=str)
register_output_type(
    TableOutput,
    name=mark_translatable("rows"),
    format_text=lambda output: format_table_preview(output.table),
    summarize=summarize_output_table,
)
