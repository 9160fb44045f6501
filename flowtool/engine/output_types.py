"""The registry of how each type of node output is named, printed, reported and displayed.

A type is registered in the module that defines it, so its presentation does not depend on which modules are loaded.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from flowtool.data import Table
from flowtool.language import mark_translatable
from flowtool.utils.formatting import format_count


class ResultView(NamedTuple):
    """An additional result tab in the window."""

    title: str
    """The untranslated title."""
    create_widget: Callable[[Any], Any]
    """Returns a QWidget for an output. Only the window calls it, so it can import Qt lazily."""


class OutputPresentation(NamedTuple):
    """What is registered for a class. The fields are the arguments of `register_output_type`."""

    name: str
    format_text: Callable[[Any], str] | None = None
    summarize: Callable[[Any], str] | None = None
    add_to_report: Callable[[Any, Any], None] | None = None
    get_scores: Callable[[Any], Mapping[str, float | None]] | None = None
    views: tuple[ResultView, ...] = ()


_fields_by_class: dict[type, dict[str, Any]] = {}
_views_by_class: dict[type, dict[str, ResultView]] = {}


def register_output_type(
    value_type: type,
    *,
    name: str | None = None,
    format_text: Callable[[Any], str] | None = None,
    summarize: Callable[[Any], str] | None = None,
    add_to_report: Callable[[Any, Any], None] | None = None,
    get_scores: Callable[[Any], Mapping[str, float | None]] | None = None,
    views: Sequence[ResultView] = (),
) -> None:
    """Register how outputs of `value_type` and its subclasses are presented. Several calls add up.

    `name` is the untranslated display name. `format_text` gives the text for the terminal, exported scripts, Text
    Viewer and the Report tab, and `summarize` the line beside the result tabs. `add_to_report` is called with the
    output and the `ReportContents` of an HTML report. `get_scores` gives the numbers that For Each compares, by column
    name. An omitted argument is inherited from the nearest registered base class, and `views` are added to the
    inherited ones.
    """
    fields = {
        "name": name,
        "format_text": format_text,
        "summarize": summarize,
        "add_to_report": add_to_report,
        "get_scores": get_scores,
    }
    _fields_by_class.setdefault(value_type, {}).update({key: value for key, value in fields.items() if value})
    _views_by_class.setdefault(value_type, {}).update({view.title: view for view in views})


def get_output_presentation(value_type: type) -> OutputPresentation:
    """Merge the registrations of `value_type` and its base classes."""
    fields: dict[str, Any] = {"name": value_type.__name__.lower()}
    views: dict[str, ResultView] = {}
    for base in reversed(value_type.__mro__):
        fields |= _fields_by_class.get(base, {})
        views |= _views_by_class.get(base, {})
    return OutputPresentation(**fields, views=tuple(views.values()))


def _summarize_table(table: Table) -> str:
    return f"{format_count(len(table), 'row')}, {format_count(len(table.schema), 'column')}"


def summarize_output_table(output: Any) -> str:
    """Summarize an output by the size of its `table`."""
    return _summarize_table(output.table)


register_output_type(Table, name=mark_translatable("table"), summarize=_summarize_table)
