"""The stack of result views in a pane, and the tabs for each output type."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollArea, QStackedWidget, QWidget

from flowtool.data import CLUSTER_COLUMN, Column, ColumnType, Table
from flowtool.engine import ResultView, get_output_presentation
from flowtool.language import mark_translatable, tr
from flowtool.ui.results.selection_model import get_segment_column, get_selected_segments
from flowtool.ui.results.summary_label import SELECTED_PORT
from flowtool.ui.results.text_view import TextView
from flowtool.ui.widgets import create_label, move_in_tab_order
lazy from flowtool.charts import Chart, Highlight, KMeansStepsChart, LabelPredicate, ScatterChart
lazy from flowtool.charts.association.chart import AssociationRulesChart
lazy from flowtool.charts.segments import SegmentProfileChart
lazy from flowtool.charts.supervised import ImportanceChart, PerformanceCurvesChart
lazy from flowtool.charts.trees.chart import TreeChart, get_trees
lazy from flowtool.report import TableOutput, format_table_summary
lazy from flowtool.report.predictions import PredictionScoresOutput
lazy from flowtool.ui.results.chart_view import ChartView, DistributionsView
lazy from flowtool.ui.results.kmeans_steps_view import KMeansStepsView
lazy from flowtool.ui.results.prediction_views import ImportanceView, PerformanceCurvesView
lazy from flowtool.ui.results.rules_view import RulesView
lazy from flowtool.ui.results.scatter_view import ScatterView
lazy from flowtool.ui.results.segments_view import SegmentProfileView
lazy from flowtool.ui.results.table_page import SearchableTablePage
lazy from flowtool.ui.results.tree_view import TreeView

_SEGMENTS_TITLE = mark_translatable("Segments")
_TABLE_TITLE = mark_translatable("Table")
_SCATTER_TITLE = mark_translatable("Scatter")
_REPORT_TITLE = mark_translatable("Report")
_STATISTICS_TITLE = mark_translatable("Statistics")


class ResultTab(NamedTuple):
    title: str
    """The untranslated title."""
    get_view: Callable[[], QWidget]
    content: object = None
    display: Callable[[Any, Any], None] = lambda *_: None
    """Called with the view and the content."""
    port: str = ""
    uses_preview: bool = False
    """Whether `content` is a table that is displayed as a sample when it is larger than memory."""


class _RegisteredViewScrollArea(QScrollArea):
    """Holds the widget of a registered view, which is created again for each output."""

    def __init__(self, view: ResultView) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self._view = view

    def set_content(self, output: object) -> None:
        self.setWidget(self._view.create_widget(output))


class ViewStack(QStackedWidget):
    """Each view is imported and created on first use, since all of them would delay the launch and each new tab."""

    params_requested = Signal(object)
    """Emitted with the parameter values that a view sets on its node."""
    selection_requested = Signal(object)
    """Emitted with (predicates, extend), where `extend` adds them to the current selection."""
    rename_requested = Signal(object)
    """Emitted with (table, names by segment number)."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("pages")
        # otherwise the widest hidden view pushes a third pane out of the window, and the tallest keeps it high
        self.setMinimumSize(200, 30)
        self.message_label = create_label(style="muted")
        self.message_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message_label.setContentsMargins(12, 0, 12, 0)
        self.message_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._content_by_view: dict[QWidget, object] = {}
        self._containers: dict[ResultView, _RegisteredViewScrollArea] = {}
        self._segment_column: Column | None = None
        self._card_highlight: Highlight | None = None
        self.addWidget(self.message_label)

    def _add_view[View: QWidget](self, view: View) -> View:
        self.addWidget(view)
        move_in_tab_order(view, self.message_label)
        return view

    @cached_property
    def segments_view(self) -> SegmentProfileView:
        view = self._add_view(SegmentProfileView())
        view.params_requested.connect(self.params_requested)
        view.rename_requested.connect(self.rename_requested)
        view.segments_selected.connect(self._on_segments_selected)
        return view

    @cached_property
    def table_page(self) -> SearchableTablePage:
        view = self._add_view(SearchableTablePage())
        view.selection_requested.connect(self.selection_requested)
        return view

    @cached_property
    def scatter_view(self) -> ScatterView:
        view = self._add_view(ScatterView())
        view.params_requested.connect(self.params_requested)
        view.canvas.selection_requested.connect(self.selection_requested)
        return view

    @cached_property
    def curves_view(self) -> PerformanceCurvesView:
        view = self._add_view(PerformanceCurvesView())
        view.params_requested.connect(self.params_requested)
        return view

    @cached_property
    def importance_view(self) -> ImportanceView:
        return self._add_view(ImportanceView())

    @cached_property
    def distributions_view(self) -> DistributionsView:
        view = self._add_view(DistributionsView())
        view.canvas.selection_requested.connect(self.selection_requested)
        return view

    @cached_property
    def chart_view(self) -> ChartView:
        view = self._add_view(ChartView())
        view.canvas.params_requested.connect(self.params_requested)
        view.canvas.selection_requested.connect(self.selection_requested)
        return view

    @cached_property
    def kmeans_steps_view(self) -> KMeansStepsView:
        return self._add_view(KMeansStepsView())

    @cached_property
    def text_view(self) -> TextView:
        return self._add_view(TextView(tr("Report")))

    @cached_property
    def rules_view(self) -> RulesView:
        view = self._add_view(RulesView())
        view.selection_requested.connect(self.selection_requested)
        return view

    @cached_property
    def tree_view(self) -> TreeView:
        view = self._add_view(TreeView())
        view.params_requested.connect(self.params_requested)
        view.canvas.selection_requested.connect(self.selection_requested)
        return view

    def create_tabs(self, outputs: Mapping[str, object]) -> dict[str, ResultTab]:
        """Return the tabs for `outputs`, keyed by title, with the port name appended to duplicate titles."""
        tabs = {tab.title: tab for tab in self._iter_tree_model_tabs(outputs)}
        for port, output in outputs.items():
            if isinstance(chart := outputs.get("chart"), AssociationRulesChart) and output is chart.rule_table:
                continue  # the Rules tab shows it
            if port == SELECTED_PORT and isinstance(output, Table):
                port_tabs = [self._make_table_tab(mark_translatable("Selected"), output)] if len(output) else []
            else:
                port_tabs = [*self._iter_registered_tabs(output), *self._iter_builtin_tabs(output)]
            for tab in port_tabs:
                tabs[f"{tab.title} ({port})" if tab.title in tabs else tab.title] = tab._replace(port=port)
        return tabs

    def _iter_tree_model_tabs(self, outputs: Mapping[str, Any]) -> Iterator[ResultTab]:
        """Yield the tree of a tree model. Its nodes select rows if the node also outputs the labeled table."""
        if (model := outputs.get("model")) is not None and get_trees(model):
            tab = ResultTab(TreeChart.title, lambda: self.tree_view, model, TreeView.set_model, "model")
            if "data" in outputs:
                tab = tab._replace(content=outputs["data"], port="data", uses_preview=True)
                tab = tab._replace(display=lambda view, table: view.set_model(model, table))
            yield tab

    def _iter_registered_tabs(self, output: object) -> Iterator[ResultTab]:
        for view in get_output_presentation(type(output)).views:
            if view not in self._containers:
                self._containers[view] = _RegisteredViewScrollArea(view)
                self.addWidget(self._containers[view])
            yield ResultTab(
                view.title, partial(self._containers.__getitem__, view), output, _RegisteredViewScrollArea.set_content
            )

    def _iter_builtin_tabs(self, output: object) -> Iterator[ResultTab]:
        """Yield the tabs that use the stack's shared views. By default, that is the output's text form."""
        match output:
            case Table():
                yield from self._iter_table_tabs(output)
            case Chart():
                yield from self._iter_chart_tabs(output)
            case TableOutput():
                yield ResultTab(_TABLE_TITLE, lambda: self.table_page, output.table, SearchableTablePage.set_table)
            case PredictionScoresOutput():
                yield from self._iter_prediction_scores_tabs(output)
            case _:
                yield from self._iter_text_tabs(_REPORT_TITLE, output)

    def _iter_table_tabs(self, table: Table) -> Iterator[ResultTab]:
        if table.schema.has_column(CLUSTER_COLUMN, ColumnType.NOMINAL):
            yield ResultTab(_SEGMENTS_TITLE, lambda: self.segments_view, table, SegmentProfileView.set_content)
        yield self._make_table_tab(_TABLE_TITLE, table)
        yield ResultTab(_SCATTER_TITLE, lambda: self.scatter_view, table, ScatterView.set_content, uses_preview=True)
        yield ResultTab(
            mark_translatable("Distributions"),
            lambda: self.distributions_view,
            table,
            DistributionsView.set_table,
            uses_preview=True,
        )
        yield self._make_text_tab(mark_translatable("Summary"), table, format_table_summary)

    def _iter_chart_tabs(self, chart: Chart) -> Iterator[ResultTab]:
        text_title = _STATISTICS_TITLE
        match chart:
            case ScatterChart():
                yield ResultTab(_SCATTER_TITLE, lambda: self.scatter_view, chart, ScatterView.set_content)
                return
            case AssociationRulesChart():
                yield ResultTab(mark_translatable("Rules"), lambda: self.rules_view, chart, RulesView.set_content)
                yield ResultTab(chart.title, lambda: self.chart_view, chart, ChartView.set_content)
                yield ResultTab(
                    mark_translatable("Transactions"),
                    lambda: self.table_page,
                    chart.table,
                    SearchableTablePage.set_table,
                )
                text_title = _REPORT_TITLE
            case KMeansStepsChart():
                yield ResultTab(chart.title, lambda: self.kmeans_steps_view, chart, KMeansStepsView.set_content)
            case TreeChart():
                yield ResultTab(chart.title, lambda: self.tree_view, chart, TreeView.set_content)
                text_title = _REPORT_TITLE
            case SegmentProfileChart():
                yield ResultTab(chart.title, lambda: self.segments_view, chart, SegmentProfileView.set_content)
            case PerformanceCurvesChart():
                yield ResultTab(chart.title, lambda: self.curves_view, chart, PerformanceCurvesView.set_node_chart)
            case _:
                yield ResultTab(chart.title, lambda: self.chart_view, chart, ChartView.set_content)
        yield from self._iter_text_tabs(text_title, chart)

    def _iter_prediction_scores_tabs(self, scores: PredictionScoresOutput) -> Iterator[ResultTab]:
        for chart in scores.charts:
            if isinstance(chart, PerformanceCurvesChart):
                yield ResultTab(chart.title, lambda: self.curves_view, chart, PerformanceCurvesView.set_scores_chart)
            else:
                yield ResultTab(chart.title, lambda: self.chart_view, chart, ChartView.set_content)
        yield ResultTab(ImportanceChart.title, lambda: self.importance_view, scores, ImportanceView.set_evaluation)
        yield from self._iter_text_tabs(_REPORT_TITLE, scores)

    def _iter_text_tabs(self, title: str, output: object) -> Iterator[ResultTab]:
        if format_text := get_output_presentation(type(output)).format_text:
            yield self._make_text_tab(title, output, format_text)

    def _make_text_tab(self, title: str, output: object, format_text: Callable[[Any], str]) -> ResultTab:
        return ResultTab(
            title,
            lambda: self.text_view,
            output,
            lambda view, content: view.generate_text_in_background(partial(format_text, content)),
        )

    def _make_table_tab(self, title: str, table: Table) -> ResultTab:
        return ResultTab(title, lambda: self.table_page, table, SearchableTablePage.set_table, uses_preview=True)

    def show_tab(self, tab: ResultTab, table: Table | None, highlight: Highlight | None) -> None:
        """Show `tab`. Views are filled only when they are shown, and only if their content has changed."""
        if tab.uses_preview and table is None:
            self.setCurrentWidget(self.message_label)
            return
        view = tab.get_view()
        is_new = self._content_by_view.get(view) is not tab.content
        self.setCurrentWidget(view)
        if is_new:
            self._content_by_view[view] = tab.content
            tab.display(view, table if tab.uses_preview else tab.content)
        if view is self.message_label:
            return
        if isinstance(view, SearchableTablePage | ScatterView | ChartView | TreeView):
            view.set_highlight(highlight)
        elif isinstance(view, SegmentProfileView):
            self._segment_column = get_segment_column(tab.content)
            if self._segment_column and (is_new or highlight is not self._card_highlight):
                self._show_selection_on_segment_cards(self._segment_column, highlight)

    def _show_selection_on_segment_cards(self, column: Column, highlight: Highlight | None) -> None:
        """Select the cards of whole selected segments. For any other selection, show a row count on each card."""
        self._card_highlight = highlight
        numbers = get_selected_segments(highlight.predicates, column) if highlight else None
        self.segments_view.set_selected_segments(numbers or ())
        self.segments_view.set_selected_rows(None if highlight is None or numbers else highlight.row_ids)

    def _on_segments_selected(self, numbers: tuple[int, ...]) -> None:
        if column := self._segment_column:
            self.selection_requested.emit(
                (tuple(LabelPredicate.from_codes(column, [number]) for number in numbers), False)
            )
        else:
            self.params_requested.emit({"segments": numbers})
