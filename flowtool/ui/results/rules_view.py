"""A sortable table of association rules, in which a rule selects the rows that it was found in."""

from flowtool.charts import Highlight
from flowtool.charts.association.chart import AssociationRulesChart
from flowtool.charts.selection.itemset_predicate import ItemsetPredicate
from flowtool.language import tr
from flowtool.ui.results.table_page import SearchableTablePage
from flowtool.ui.results.table_view import TableView

_MAX_SELECTED_RULES = 20


class RulesView(SearchableTablePage):
    def __init__(self) -> None:
        super().__init__()
        self._chart: AssociationRulesChart | None = None
        self._last_highlight: Highlight | None = None
        self.view.setSelectionBehavior(TableView.SelectionBehavior.SelectRows)
        self.search_edit.setPlaceholderText(tr("Search the rules"))

    def set_content(self, chart: AssociationRulesChart) -> None:
        self._chart = chart
        self.set_table(chart.rule_table)

    def set_highlight(self, highlight: Highlight | None) -> None:
        """Clear the table's selection unless `highlight`, which refers to the transactions, came from it."""
        is_changed, self._last_highlight = highlight is not self._last_highlight, highlight
        if is_changed and (highlight is None or highlight.predicates != self._make_predicates()):
            self._is_clearing = True
            self.view.clearSelection()
            self._is_clearing = False

    def _make_predicates(self) -> tuple[ItemsetPredicate, ...]:
        chart, rows = self._chart, self.view.make_selected_rows_getter()()[:_MAX_SELECTED_RULES]
        return tuple(dict.fromkeys(chart.make_predicate(chart.rules[row]) for row in rows)) if chart else ()

    def _on_selection_changed(self) -> None:
        if not self._is_clearing:
            self.selection_requested.emit((self._make_predicates(), False))
