"""Association rules, with the table that they were found in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from flowtool.association.rules import METRICS, Rule, compute_metric
from flowtool.charts.chart import Chart
from flowtool.charts.selection.itemset_predicate import ItemsetPredicate
from flowtool.data import Column, ColumnType, Role, Table
from flowtool.data.redaction import mask_labels
from flowtool.language import mark_translatable, use_invariant_numbers
from flowtool.prep.baskets.layout import BasketLayout
lazy from flowtool.charts.association.drawing import draw_rules
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.selection.predicates import Highlight
lazy from flowtool.data import arrow


@dataclass(frozen=True, eq=False)
class AssociationRulesChart(Chart):
    title = mark_translatable("Support and Confidence")

    table: Table
    layout: BasketLayout
    rules: tuple[Rule, ...]
    """From the best to the worst."""
    item_names: tuple[str, ...]
    id_items: frozenset[str]
    """The items that are values of an id or an ignored column. `redact` hides them, like `rare_items`."""
    rare_items: frozenset[str]
    min_support: float
    summary: str
    format_text: Callable[[Sequence[str]], str]
    """Returns the text for the item names that it is given."""
    selected_itemsets: frozenset[tuple[str, ...]] = frozenset()

    def format_items(self, items: tuple[int, ...]) -> str:
        return ", ".join(self.item_names[item] for item in items)

    def format_rule(self, rule: Rule) -> str:
        return f"{self.format_items(rule.premise)} → {self.format_items(rule.consequence)}"

    def get_itemset(self, rule: Rule) -> tuple[str, ...]:
        return tuple(self.item_names[item] for item in sorted(rule.premise + rule.consequence))

    def make_predicate(self, rule: Rule) -> ItemsetPredicate:
        """Return the predicate for the rows that have both the premise and the consequence of `rule`."""
        name, columns, transaction_column, separator = self.layout
        return ItemsetPredicate.model_construct(
            items=self.get_itemset(rule),
            layout=name,
            columns=columns,
            transaction_column=transaction_column,
            separator=separator,
        )

    @cached_property
    def rule_table(self) -> Table:
        rules, role = self.rules, Role.ID if self.id_items else Role.FEATURE
        texts = {
            "premise": [self.format_items(rule.premise) for rule in rules],
            "consequence": [self.format_items(rule.consequence) for rule in rules],
        }
        premise_counts, counts, consequence_counts, totals = (
            np.array([getattr(rule, name) for rule in rules], np.float64)
            for name in ("premise_count", "joint_count", "consequence_count", "transaction_count")
        )
        numbers = {"support": counts / totals}
        for metric in METRICS:
            numbers[metric] = compute_metric(metric, counts, premise_counts, consequence_counts, totals)
        numbers |= {"premise_count": premise_counts, "count": counts}
        columns = [Column(name, ColumnType.STRING, role=role) for name in texts]
        columns += [Column(name, ColumnType.NUMERIC) for name in numbers]
        values = [*map(arrow.from_strings, texts.values()), *numbers.values()]
        return Table.from_columns(columns, values, name=f"{self.table.name}-rules")  # not translated

    def redact(self, show_ids: bool) -> Self:
        private_items = self.rare_items - self.id_items if show_ids else self.rare_items | self.id_items
        return replace(self, item_names=mask_labels(self.item_names, private_items))

    def with_highlight(self, highlight: Highlight | None) -> Self:
        predicates = highlight.predicates if highlight else ()
        itemsets = frozenset(predicate.items for predicate in predicates if isinstance(predicate, ItemsetPredicate))
        return self if itemsets == self.selected_itemsets else replace(self, selected_itemsets=itemsets)

    def draw(self, figure: ChartFigure) -> None:
        draw_rules(self, figure)

    def get_min_height(self, width: int) -> int:
        return 200

    @use_invariant_numbers()
    def text(self) -> str:
        return self.format_text(self.item_names)
