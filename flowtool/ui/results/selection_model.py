"""The row selection shared by all result views of a flow.

A selection is made on one node's output, and is evaluated again when that output changes. If the node has a
selection parameter, it is stored there, so that it is saved with the flow and can be undone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from flowtool import charts, engine
from flowtool.data import CLUSTER_COLUMN, NOISE_LABEL, Column, ColumnType, Table
from flowtool.engine import Link
from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised import SupervisedEvaluation
from flowtool.language import tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
lazy from flowtool.charts import (
    Highlight,
    LabelPredicate,
    RowNumberPredicate,
    SelectionPredicate,
    evaluate_selection,
    get_cached_preview,
)
lazy from flowtool.charts.segments import SegmentProfileChart

Predicates = tuple[SelectionPredicate, ...]

_MAX_STORED_ROW_RANGES = 20_000


class OutputRef(NamedTuple):
    """A reference to one output port of one node."""

    node_id: str
    port: str


class _ResolvedSelection(NamedTuple):
    table: Table
    source_highlight: Highlight
    related_highlight: Highlight
    """The highlight for other tables of the lineage. It has no predicates, as their columns may differ there."""


def get_full_table(output: object) -> Table | None:
    table = output if isinstance(output, Table) else getattr(output, "table", None)
    return table if isinstance(table, Table) else None


def get_preview_table(output: object) -> Table | None:
    """Return the rows that views display for `output`. None if it has no table or its sample is not loaded yet."""
    table = get_full_table(output)
    return None if table is None else get_cached_preview(table)


def get_segment_column(output: object) -> Column | None:
    """Return the nominal column that defines the segments of `output`, or None.

    A Segment Profile can group by a column other than `cluster`, which need not be nominal.
    """
    table = get_full_table(output)
    name = output.profile.column.name if isinstance(output, SegmentProfileChart) else CLUSTER_COLUMN
    return table.schema[name] if table is not None and table.schema.has_column(name, ColumnType.NOMINAL) else None


def get_selected_segments(predicates: Predicates, column: Column) -> tuple[int, ...] | None:
    """Return the segment numbers if `predicates` select only whole segments of `column`, or else None."""
    by_label = [
        predicate
        for predicate in predicates
        if isinstance(predicate, LabelPredicate) and predicate.column == column.name
    ]
    return (
        tuple(sorted({code for predicate in by_label for code in predicate.resolve_codes(column, [])}))
        if len(by_label) == len(predicates)
        else None
    )


class RowSelectionModel(QObject):
    changed = Signal()

    def __init__(self, document: Document, run_controller: RunController, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._run_controller = document, run_controller
        self._worker, self._bind_worker = BackgroundWorker(self), BackgroundWorker(self)
        self._pending_predicates: Predicates | None = None
        """The predicates that are being bound to the table."""
        self._source: OutputRef | None = None
        self._transient_predicates: Predicates | None = None
        """The predicates, or None if the source node stores them in its parameters."""
        self._requested: tuple[Table | None, Predicates] = None, ()
        self._resolved: _ResolvedSelection | None = None
        document.changed.connect(self._refresh)
        run_controller.changed.connect(self._refresh)

    def get_highlight(self, table: Table | None) -> Highlight | None:
        """Return the selection's highlight for `table`, or None if there is none for its lineage."""
        resolved = self._resolved
        if table is None or resolved is None or table.lineage_id != resolved.table.lineage_id:
            return None
        return resolved.source_highlight if table is resolved.table else resolved.related_highlight

    def is_stored_in(self, node_id: str) -> bool:
        return self._transient_predicates is None and self._source is not None and self._source.node_id == node_id

    def get_stored_predicates(self, source: OutputRef) -> Predicates:
        """Return the selection stored in the parameters of the node of `source`."""
        node = self._document.flow[source.node_id]
        if (segments := getattr(node, "segments", None)) and (column := get_segment_column(self._get_output(source))):
            return charts.get_or_create_segment_predicates(column, segments, getattr(node, "anchors", ()))
        return _get_selection_parameter(node) or ()

    def load_stored_selection(self, source: OutputRef, force: bool) -> None:
        """Switch to the selection stored in the node. Unless `force`, keep a transient one on its table."""
        if force or not (self._transient_predicates and self.get_highlight(self._get_output_preview_table(source))):
            self._source, self._transient_predicates = source, None
            self._refresh()

    @property
    def is_empty(self) -> bool:
        return not self._requested[1]

    def select(self, source: OutputRef, predicates: Sequence[SelectionPredicate], extend: bool = False) -> None:
        """Select `predicates` on `source`. With `extend`, toggle each one in the current selection."""
        if extend:
            current = self._get_current_selection_predicates(source)
            predicates = [
                predicate
                for predicate in (*current, *predicates)
                if (predicate in current) != (predicate in predicates)
            ]
        self._attach_refit_signatures(source, tuple(predicates), self._store_selection)

    def _attach_refit_signatures(
        self, source: OutputRef, predicates: Predicates, on_bound: Callable[[OutputRef, Predicates], None]
    ) -> None:
        """Bind `predicates` to the current table, so that they survive a refit, then call `on_bound`."""

        def on_result(bound_predicates: Predicates) -> None:
            if predicates is self._pending_predicates and source.node_id in self._document.flow.nodes:
                on_bound(source, bound_predicates)

        table, self._pending_predicates = self._get_output_preview_table(source), predicates
        if table is not None and any(charts.needs_signature(predicate, table) for predicate in predicates):
            self._bind_worker.submit(partial(charts.attach_signatures, predicates, table), on_result)
        else:
            on_result(predicates)

    def _store_selection(self, source: OutputRef, predicates: Predicates) -> None:
        params = self._convert_selection_to_node_params(source, predicates)
        self._source = source
        self._transient_predicates = predicates if params is None else None
        if params is not None:
            # Successive row selections merge into one undo step.
            by_row = bool(predicates) and all(isinstance(predicate, RowNumberPredicate) for predicate in predicates)
            flow = self._document.flow.with_params(source.node_id, params)
            self._document.apply_edit(tr("Select rows"), flow, (source, "selection") if by_row else None)
        self._refresh()

    def clear(self) -> None:
        if self._transient_predicates is not None:
            self._source = self._transient_predicates = self._pending_predicates = None
            self._refresh()
        elif self._source:
            self.select(self._source, ())

    def store_selection_as_node_output(self, source: OutputRef) -> None:
        """Store the selection in the node of `source`, or in a new Table Viewer if that node cannot store it."""
        predicates = self._get_current_selection_predicates(source)
        if _has_too_many_ranges(predicates):
            raise FlowtoolError(
                tr("The selection has too many row ranges to store. Select the rows in a chart, or use Filter Rows.")
            )
        self._attach_refit_signatures(
            source,
            predicates,
            self._add_table_viewer
            if self._convert_selection_to_node_params(source, predicates) is None
            else self._store_selection,
        )

    def _add_table_viewer(self, source: OutputRef, predicates: Predicates) -> None:
        flow = self._document.flow
        if (port := flow[source.node_id].outputs.get(source.port)) is None:
            return  # a parameter change has removed the port
        if issubclass(port.value_type, SupervisedEvaluation):
            source = OutputRef(source.node_id, "data")  # the selection names its result columns
        elif port.value_type is not Table:
            link = next(link for link in flow.get_incoming_links(source.node_id) if link.input == "data")
            source = OutputRef(link.source, link.output)
        viewer = engine.node("table-viewer", selection=predicates)
        node_id, (x, y) = flow.make_unique_id(viewer.info.type), flow.nodes[source.node_id].position or (0, 0)
        occupied = [entry.position for entry in flow.nodes.values() if entry.position]
        x += 240
        while any(abs(x - left) < 200 and abs(y - top) < 90 for left, top in occupied):
            y += 100
        flow = flow.with_node(node_id, viewer, (x, y)).with_link(Link(*source, node_id, "data"))
        self._document.apply_edit(tr("Send the selected rows to an output"), flow)

    def _get_current_selection_predicates(self, source: OutputRef) -> Predicates:
        highlight = self.get_highlight(self._get_output_preview_table(source))
        if highlight is None or not (highlight.predicates or len(highlight.row_ids)):
            return ()
        return highlight.predicates or (RowNumberPredicate.from_row_ids(highlight.row_ids),)

    def _convert_selection_to_node_params(self, source: OutputRef, predicates: Predicates) -> dict[str, object] | None:
        """Return the parameter values that store `predicates` in the node of `source`, or None if it cannot."""
        parameters = getattr(node := self._document.flow[source.node_id], "parameters", {})
        if _get_selection_parameter(node) is not None and not _has_too_many_ranges(predicates):
            return {"selection": predicates}
        column = get_segment_column(self._get_output(source)) if {"segments", "anchors"} <= parameters.keys() else None
        segments = get_selected_segments(predicates, column) if column else None
        anchors = tuple(
            predicate
            for predicate in predicates
            if isinstance(predicate, LabelPredicate)
            and (predicate.clustering_digest or NOISE_LABEL in predicate.labels)
        )
        return None if segments is None else {"segments": segments, "anchors": anchors}

    def _get_output(self, source: OutputRef) -> object:
        result = self._run_controller.get_status(source.node_id).result
        return result.outputs.get(source.port) if result else None

    def _get_output_preview_table(self, source: OutputRef) -> Table | None:
        return get_preview_table(self._get_output(source))

    def _refresh(self) -> None:
        source = self._source
        if source and source.node_id not in self._document.flow.nodes:
            source = self._source = self._transient_predicates = None
        table = self._get_output_preview_table(source) if source else None
        predicates = (
            ()
            if source is None
            else self.get_stored_predicates(source)
            if self._transient_predicates is None
            else self._transient_predicates
        )
        if (table, predicates) == self._requested:
            return
        request = self._requested = table, predicates

        def resolve_selection() -> _ResolvedSelection | None:
            if table is None or not predicates:
                return None
            rematched = charts.remap_predicate_segment_codes(predicates, table)[0]
            highlight = Highlight.from_mask(table, evaluate_selection(table, rematched)[0], rematched)
            return _ResolvedSelection(table, highlight, replace(highlight, predicates=()))

        def on_result(resolved: _ResolvedSelection | None) -> None:
            if request is self._requested and (resolved or self._resolved):
                self._resolved = resolved
                self.changed.emit()

        if predicates or self._resolved:
            self._worker.submit(resolve_selection, on_result)


def _get_selection_parameter(node: object) -> Predicates | None:
    """Return None if `node` stores no rows. Linear Regression's `selection` is a method of choosing columns."""
    selection = getattr(node, "selection", None)
    return selection if isinstance(selection, tuple) else None


def _has_too_many_ranges(predicates: Predicates) -> bool:
    return (
        sum(len(predicate.runs) for predicate in predicates if isinstance(predicate, RowNumberPredicate))
        > _MAX_STORED_ROW_RANGES
    )
