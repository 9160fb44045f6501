from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

lazy import numpy as np

from flowtool import association, prep
from flowtool.data import Role, Table, format_percent
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import format_number, tr, tr_plural
from flowtool.prep.baskets.layout import ITEM_TYPES
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.parallel import run_in_thread_with_cancellation
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import Mask
lazy from flowtool.charts.association.chart import AssociationRulesChart
lazy from flowtool.charts.association.weka_text import format_apriori_text
lazy from flowtool.data.redaction import is_private_column, select_rare_labels
lazy from flowtool.exchange.weka.apriori import translate_apriori_options

_PURCHASES_ONLY = {"layout": ("auto", "purchases")}
_WEKA_ONLY = {"weka_compatible": True}
_WEKA_MIN_SUPPORT = 0.1
_MIN_TESTED_TRANSACTIONS = 100


class AssociationRulesResult(NamedTuple):
    chart: "AssociationRulesChart"
    data: Table


class AssociationRules(Node):
    """Find items that occur together, as rules such as "who buys pasta also buys tomato sauce"."""

    info = Info(
        "association-rules",
        "Association Rules",
        "Associators",
        "cart-outline",
        ("Apriori", "FPGrowth", "market basket", "frequent itemsets"),
    )

    weka_class_names: ClassVar[tuple[str, ...]] = ("Apriori",)  # not translated

    min_support: float | None = param(
        None,
        "Minimum support",
        "The fraction of the transactions that must contain a rule. Empty lowers it until there are enough rules.",
        ge=0,
        le=1,
    )
    min_confidence: float = param(
        0.2,
        "Minimum confidence",
        "Of the transactions with the premise, the fraction with the consequence.",
        ge=0,
        le=1,
    )
    metric: Literal["confidence", "lift", "leverage", "conviction"] = param(
        "lift",
        "Rank by",
        "Lift is how many times as likely the premise makes the consequence.",
        options={"confidence": "Confidence", "lift": "Lift", "leverage": "Leverage", "conviction": "Conviction"},
    )
    max_rules: int = param(100, "Number of rules", ge=1, le=100_000)
    consequence_column: str | None = param(
        None,
        "Consequence column",
        "Find only the rules that predict this column.",
        names=Columns(ITEM_TYPES, automatic="Any column"),
    )
    layout: Literal["auto", "columns", "flags", "purchases", "baskets"] = param(
        "auto",
        "Layout of the data",
        options={
            "auto": "Automatic",
            "columns": "Each column=value is an item",
            "flags": "A yes/no column for each item",
            "purchases": "A row for each purchased item",
            "baskets": "A row lists its items",
        },
    )
    transaction_column: str | None = param(
        None,
        "Transaction column",
        "The invoice or customer that a purchased item belongs to.",
        names=Columns(automatic="Automatic", roles=tuple(Role)),
        only_if=_PURCHASES_ONLY,
    )
    item_column: str | None = param(
        None, "Item column", names=Columns(ITEM_TYPES, "Automatic", tuple(Role)), only_if=_PURCHASES_ONLY
    )
    columns: tuple[str, ...] | None = param(
        None,
        "Columns",
        names=Columns(ITEM_TYPES, "All features and the class", (Role.FEATURE, Role.CLASS)),
        only_if={"layout": ("auto", "columns", "flags", "baskets")},
    )
    pruning: Literal["insignificant", "redundant", "none"] = param(
        "insignificant",
        "Leave out",
        "A rule is redundant if it is no more confident than with one premise item fewer.",
        options={"insignificant": "Redundant and chance rules", "redundant": "Redundant rules", "none": "Nothing"},
        advanced=True,
    )
    max_items: int | None = param(4, "Maximum items in a rule", "Empty sets no limit.", ge=2, le=16, advanced=True)
    min_metric: float | None = param(None, "Minimum of the ranking metric", advanced=True)
    max_support: float = param(1.0, "Maximum support", ge=0, le=1, advanced=True)
    list_itemsets: bool = param(False, "List the itemsets", "Adds the frequent itemsets to the text.", advanced=True)
    weka_compatible: bool = param(
        False,
        "Follow Weka",
        "Lower the support in steps to its minimum, as Apriori does. Weka's options set this.",
        advanced=True,
    )
    support_step: float = param(0.05, "Support step", ge=0.0001, le=1, advanced=True, only_if=_WEKA_ONLY)
    skip_first_label: bool = param(
        False, "Skip each column's first label", "For labels that mean absent.", advanced=True, only_if=_WEKA_ONLY
    )
    positive_label: int | None = param(
        None,
        "Label that means present",
        "1 or 2. In a column with two labels, only this one is an item, as in FPGrowth.",
        ge=1,
        le=2,
        advanced=True,
        only_if=_WEKA_ONLY,
    )

    @classmethod
    def expand_weka_options(cls, text: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
        return translate_apriori_options(text)

    def run(self, ctx: Context, data: Table) -> AssociationRulesResult:
        if not len(data):
            raise FlowtoolError(tr("The table has no rows, so there are no rules to find."))
        # Sorting millions of purchases and compiling the kernels cannot be interrupted.
        chart = run_in_thread_with_cancellation(lambda: self._build_chart(ctx, data), ctx.tick)
        return AssociationRulesResult(chart, chart.rule_table)

    def _build_chart(self, ctx: Context, data: Table) -> AssociationRulesChart:
        layout, transactions = self._read_transactions(ctx, data)
        criteria = association.RuleCriteria(
            self.metric,
            self.max_rules,
            self.min_confidence,
            self.min_metric,
            self.max_support,
            self.pruning,
            self._find_consequence_items(data, transactions),
        )
        miner = association.ItemsetMiner(
            transactions.entry_transactions,
            transactions.entry_items,
            transactions.transaction_count,
            len(transactions.item_names),
            ctx.tick,
        )
        if self.pruning == "insignificant" and miner.transaction_count < _MIN_TESTED_TRANSACTIONS:
            criteria = replace(criteria, pruning="redundant")
            ctx.note(tr("There are too few transactions to test the rules, so some may be due to chance."))
        result = self._search(ctx, miner, criteria)
        if not result.rules and criteria.pruning == "insignificant":
            message = tr(
                "No rule is stronger than chance. Lower the minimum support or confidence, check the layout of the "
                "data, or change {setting}.",
                setting=format_setting("pruning", self.parameters["pruning"].label),
            )
            ctx.warn(message)
        elif not result.rules:
            ctx.warn(tr("No rule was found. Lower the minimum support or confidence, or check the layout of the data."))
        summary = tr(
            "{rules} from {transactions}, at a minimum support of {support} ({count:,}).",
            rules=tr_plural("{count:,} rule", "{count:,} rules", len(result.rules)),
            transactions=tr_plural("{count:,} transaction", "{count:,} transactions", miner.transaction_count),
            support=f"{format_number(100 * result.min_support, '.3g')}%",
            count=result.itemsets.min_count,
        )
        ctx.note(summary)
        return AssociationRulesChart(
            data,
            layout,
            tuple(result.rules),
            tuple(transactions.item_names),
            *_find_private_items(data, transactions),
            result.min_support,
            summary,
            partial(
                format_apriori_text,
                result,
                criteria,
                is_weka_search=self.weka_compatible,
                lists_itemsets=self.list_itemsets,
            ),
        )

    def _read_transactions(self, ctx: Context, data: Table) -> tuple[prep.BasketLayout, prep.Transactions]:
        layout = prep.detect_basket_layout(
            data,
            self.layout,
            self.columns,
            self.transaction_column,
            self.item_column,
            detects_flags=not self.weka_compatible,
        )
        positive_index = self.positive_label - 1 if self.weka_compatible and self.positive_label else None
        skips_first_label = self.weka_compatible and self.skip_first_label
        transactions = prep.extract_transactions(data, layout, skips_first_label, ctx.tick, positive_index)
        if not transactions.transaction_count:
            raise FlowtoolError(tr("Column {column} is empty.", column=quote_value(layout.transaction_column or "")))
        if layout.transaction_column is not None:
            names = {"transaction": quote_value(layout.transaction_column), "item": quote_value(layout.columns[0])}
            ctx.note(tr("The rows with the same {transaction} are a transaction, and {item} names its items.", **names))
        elif layout.name == "baskets":
            ctx.note(tr("Each row lists its items in {columns}.", columns=format_name_list(layout.columns, 3)))
        elif layout.name == "flags":
            ctx.note(tr("A column is an item where it is yes or above 0. Absent items make no rules."))
        if binned_columns := transactions.binned_columns:
            ctx.note(
                tr("Split into three bins of equal frequency: {columns}.", columns=format_name_list(binned_columns))
            )
        if data.is_weighted:
            ctx.warn(tr("The row weights are ignored: each transaction counts once."))
        return layout, transactions

    def _find_consequence_items(self, data: Table, transactions: prep.Transactions) -> Mask | None:
        if self.consequence_column is None:
            return None
        name = data.schema[self.consequence_column].name
        if name not in transactions.item_columns:
            message = tr("The consequence column {column} gives no item.", column=quote_value(name))
            raise FlowtoolError(message, fixes=[Fix(tr("Choose columns"), focus="consequence_column")])
        return np.array([column == name for column in transactions.item_columns])

    def _search(
        self, ctx: Context, miner: association.ItemsetMiner, criteria: association.RuleCriteria
    ) -> association.SearchResult:
        try:
            if self.weka_compatible:
                min_support = _WEKA_MIN_SUPPORT if self.min_support is None else self.min_support
                return association.search_like_weka(
                    miner, criteria, min_support, self.support_step, self.max_items, ctx.tick
                )
            return association.search_support_levels(miner, criteria, self.min_support, self.max_items, ctx.tick)
        except association.TooManyItemsets as error:
            message = tr(
                "There are too many frequent itemsets at a support of {support}. Raise the minimum support, allow "
                "fewer items in a rule, or leave out the columns that are nearly constant.",
                support=format_percent(error.min_count / miner.transaction_count),
            )
            max_items = max(2, min(self.max_items or 5, 5) - 1)
            fixes = [
                Fix(tr("At most {count} items in a rule", count=max_items), {"max_items": max_items}),
                Fix(tr("Set the minimum support"), focus="min_support"),
            ]
            raise FlowtoolError(message, fixes=fixes[self.max_items == 2 :]) from None

    def get_caption(self) -> str:
        return tr(
            "Best {count:,}: {metric}", count=self.max_rules, metric=tr(self.parameters["metric"].options[self.metric])
        )


def _find_private_items(data: Table, transactions: prep.Transactions) -> tuple[frozenset[str], frozenset[str]]:
    """Return the items that are values of id or ignored columns, and those that are rare values."""
    private_columns = {column.name for column in data.schema if is_private_column(column)}
    counts = np.bincount(transactions.entry_items, minlength=len(transactions.item_names)).tolist()
    columns_by_item = dict(zip(transactions.item_names, transactions.item_columns, strict=True))
    return (
        frozenset(item for item, column in columns_by_item.items() if column in private_columns),
        frozenset(item for item in select_rare_labels(columns_by_item, counts) if item != columns_by_item[item]),
    )
