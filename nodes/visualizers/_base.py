"""The base class of viewers that output the rows that the user selects."""

from collections.abc import Mapping
from typing import Any

from flowtool.data import Table
from flowtool.engine import Context, Node, param
from flowtool.language import format_number, tr
lazy from flowtool.charts import (
    Chart,
    Highlight,
    SelectionPredicate,
    evaluate_selection,
    format_sample_note,
    load_preview,
    remap_predicate_segment_codes,
    select_matching_rows,
)


class RowSelectingViewerNode(Node):
    """A node whose `run` returns a view with a `table`, then all rows as `selected`, which are filtered later."""

    selection: tuple[SelectionPredicate, ...] = param(
        (),
        "Selection",
        "Lassos, labels, value ranges and row numbers. A row that matches any of them is selected.",
        postprocessing=True,
        hidden=True,
    )

    def selects_population(self) -> bool:
        return True

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        (port, view), full_table = next(iter(outputs.items())), outputs["selected"]
        display_table = view.table
        predicates, unmatched_warnings = remap_predicate_segment_codes(self.selection, display_table)
        mask, selection_warnings = evaluate_selection(display_table, predicates, ctx.tick)
        ctx.warnings += [*unmatched_warnings, *selection_warnings]
        if not self.selection:
            return {port: view, "selected": display_table.keep(mask)}
        is_sampled = len(display_table) < len(full_table)
        selected = (
            select_matching_rows(full_table, display_table, predicates, ctx.tick)
            if is_sampled
            else display_table.keep(mask, ctx.tick)
        )
        ctx.note(
            tr(
                "Rows selected: {count} of {total}.",
                count=format_number(len(selected)),
                total=format_number(len(full_table)),
            )
        )
        if isinstance(view, Chart):
            view = view.with_highlight(Highlight.from_mask(display_table, mask, predicates))
        return {port: view, "selected": selected}


def sample_if_larger_than_memory(ctx: Context, data: Table) -> Table:
    """Return `data`, or a sample of it with a note if it is larger than memory."""
    display_table = load_preview(data, ctx.tick)
    ctx.note(format_sample_note(display_table))
    return display_table
