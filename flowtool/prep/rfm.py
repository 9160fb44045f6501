"""Recency, frequency and monetary value of each customer in a table of transactions."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from flowtool.data import Block, Column, ColumnType, Role, Table, factorize_rows, get_missing_mask, take_values
from flowtool.data.block import concatenate_blocks
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.prep.group_reduction import reduce_groups
from flowtool.prep.grouping import count_distinct_per_group
from flowtool.prep.key_matching import KeyMatching, MatchedGroups
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, Mask
lazy from flowtool.expression.values import MILLISECONDS_PER_DAY

MEASURE_NAMES = "recency", "frequency", "monetary"
SCORE_NAMES = tuple(f"{name}_score" for name in MEASURE_NAMES)

_EPOCH = date(1970, 1, 1)
_QUINTILES = 0.2, 0.4, 0.6, 0.8
_MAX_MISDATED_FRACTION = 0.01
_LATEST_ROW_COUNT = 2000
_ROW_NOTES = {
    "no_customer": mark_translatable("Left out: {rows} without a customer."),
    "no_date": mark_translatable("Left out: {rows} without a date."),
    "late": mark_translatable("Left out: {rows} after {date}."),
    "early": mark_translatable("Left out: {rows} before the window."),
    "refund": mark_translatable("Refunds, which lower monetary and are not purchases: {rows}."),
    "no_amount": mark_translatable("Counted as purchases of 0: {rows} without an amount."),
}

type _ScoreCuts = tuple[float, float, float, float]


class AggregatedRows(NamedTuple):
    table: Table
    notes: list[str]
    warnings: list[str]
    merged_row_counts: dict[str, int]


@dataclass(frozen=True)
class RfmOperation:
    """The resolved settings of an RFM node, and the score cuts that it fitted."""

    customer: Annotated[str, Field(alias="customer")]
    date: Annotated[str, Field(alias="date")]
    amount: Annotated[str, Field(alias="amount")]
    quantity: Annotated[str | None, Field(alias="quantity")]
    invoice: Annotated[str | None, Field(alias="invoice")]
    as_of_day: Annotated[int, Field(alias="as_of_day", ge=-(10**7), le=10**7)]
    """In days since 1970."""
    is_as_of_fixed: Annotated[bool, Field(alias="as_of_fixed")]
    window_days: Annotated[int | None, Field(alias="window_days", ge=1, le=100_000)]
    key_matching: Annotated[KeyMatching, Field(alias="key_matching")]
    score_cuts: Annotated[tuple[_ScoreCuts, _ScoreCuts, _ScoreCuts] | None, Field(alias="cuts")] = None
    """For each measure, the inclusive upper bounds of its first four quintiles. None before fitting."""
    kind: Annotated[Literal["rfm"], Field(alias="kind")] = "rfm"

    @property
    def key_names(self) -> tuple[str, ...]:
        return (self.customer,)

    @property
    def id_names(self) -> tuple[str, ...]:
        """The inputs whose values are only compared with each other."""
        return tuple(filter(None, (self.customer, self.invoice)))

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.id_names, self.date, self.amount, self.quantity)))

    @property
    def output_names(self) -> tuple[str, ...]:
        return *MEASURE_NAMES, *SCORE_NAMES

    def aggregate(self, table: Table, progress_callback: ProgressCallback) -> tuple[RfmOperation, AggregatedRows]:
        """Return this operation with its score cuts fitted, if it has none, and one row for each customer."""
        customer = table.schema[self.customer]
        operation = _use_table_spelling(self, table)
        (ids,), measures, merged_row_counts = reduce_groups(
            table,
            [customer],
            operation.input_names,
            operation._reduce_customers,
            progress_callback,
            self.key_matching,
            drop_missing_keys=True,
        )
        row_counts = sum(table.map(operation._count_special_rows, progress_callback), Counter[str]())
        as_of_text = format_day(self.as_of_day)
        notes = [
            tr(template, rows=format_count(row_counts[key], "row"), date=as_of_text)
            for key, template in _ROW_NOTES.items()
            if row_counts[key]
        ]
        buyers = np.flatnonzero(measures[1])
        if not len(buyers):
            raise FlowtoolError(" ".join([tr("No customer has a purchase as of {date}.", date=as_of_text), *notes]))
        if inactive_count := len(ids) - len(buyers):
            notes.append(
                tr("Customers left out for having no purchase in the period: {count:,}.", count=inactive_count)
            )
            ids, *measures = (take_values(values, buyers) for values in (ids, *measures))
        recency_cuts, frequency_cuts, monetary_cuts = self.score_cuts or map(_compute_quintile_cuts, measures)
        scores = [
            5.0 - np.searchsorted(recency_cuts, measures[0]),
            1.0 + np.searchsorted(frequency_cuts, measures[1]),
            1.0 + np.searchsorted(monetary_cuts, measures[2]),
        ]
        columns = [
            replace(customer, role=Role.ID),
            *(Column(name, ColumnType.NUMERIC) for name in MEASURE_NAMES),
            # A score is a coarser copy of its measure, so clustering both would count it twice.
            *(Column(name, ColumnType.NUMERIC, role=Role.IGNORED) for name in SCORE_NAMES),
        ]
        result = Table.from_columns(columns, [ids, *measures, *scores], name=table.name)
        fitted = replace(self, score_cuts=(recency_cuts, frequency_cuts, monetary_cuts))
        return fitted, AggregatedRows(result, notes, [], merged_row_counts)

    def _compute_amounts(self, block: Block) -> FloatArray:
        with np.errstate(all="ignore"):
            return np.asarray(block.cells[self.amount] * (block.cells[self.quantity] if self.quantity else 1))

    def _find_late_and_early_rows(self, days: NDArray[np.int64]) -> tuple[Mask, Mask]:
        """A missing date is early."""
        return days > self.as_of_day, days <= self.as_of_day - (self.window_days or 10**10)

    def _reduce_customers(
        self, block: Block, groups: MatchedGroups, progress_callback: ProgressCallback
    ) -> list[FloatArray]:
        codes, group_count = groups.codes, len(groups.first_rows)
        days, amounts = _to_days(block.cells[self.date]), self._compute_amounts(block)
        is_included = ~np.logical_or(*self._find_late_and_early_rows(days))
        if block.weights is not None:
            is_included &= block.weights > 0
            amounts = amounts * block.weights
        monetary = np.bincount(codes, np.where(is_included & np.isfinite(amounts), amounts, 0), group_count)
        # Rounding removes the noise of summation, which would give equal totals different scores.
        monetary = np.where(np.abs(monetary) < 1e6, monetary.round(8), monetary.round(4))
        is_purchase = is_included & ~(amounts <= 0)
        last_days = np.full(group_count, -(10**10))
        np.maximum.at(last_days, codes[is_purchase], days[is_purchase])
        progress_callback()
        frequency = np.zeros(group_count)
        if self.invoice:
            has_invoice = ~get_missing_mask(block.cells[self.invoice])
            rows = np.flatnonzero(is_purchase & has_invoice)
            frequency += count_distinct_per_group(
                codes[rows], group_count, take_values(block.cells[self.invoice], rows)
            )
            is_purchase &= ~has_invoice
        frequency += np.bincount(codes, is_purchase * (1 if block.weights is None else block.weights), group_count)
        return [(self.as_of_day - last_days).astype(np.float64), frequency, monetary]

    def _count_special_rows(self, block: Block) -> Counter[str]:
        """Count the rows by the first key of `_ROW_NOTES` that applies."""
        dates, amounts = block.cells[self.date], self._compute_amounts(block)
        masks = (
            get_missing_mask(block.cells[self.customer]),
            np.isnat(dates),
            *self._find_late_and_early_rows(_to_days(dates)),
            amounts < 0,
            ~np.isfinite(amounts),
        )
        counts, is_remaining = Counter[str](), np.ones(len(block), bool)
        for key, mask in zip(_ROW_NOTES, masks, strict=True):
            counts[key] = int(np.count_nonzero(mask & is_remaining))
            is_remaining &= ~mask
        return counts


def _use_table_spelling(operation: RfmOperation, table: Table) -> RfmOperation:
    """Return `operation` with its column names in the Unicode normal form that `table` has."""
    names = {field: getattr(operation, field) for field in ("customer", "date", "amount", "quantity", "invoice")}
    return replace(operation, **{field: name and table.schema[name].name for field, name in names.items()})


def _to_days(dates: NDArray[np.datetime64]) -> NDArray[np.int64]:
    """Return the local calendar days since 1970. A missing date is less than any other."""
    return dates.view(np.int64) // int(MILLISECONDS_PER_DAY)


def to_epoch_day(day: date) -> int:
    return (day - _EPOCH).days


def format_day(epoch_day: int) -> str:
    return str(np.datetime64(epoch_day, "D"))


def _compute_quintile_cuts(values: FloatArray) -> _ScoreCuts:
    return tuple(np.quantile(values, _QUINTILES, method="inverted_cdf").tolist())


def find_latest_days(table: Table, customer: str, date_name: str, progress_callback: ProgressCallback) -> list[int]:
    """Return the last day of each of the most recent customers, in descending order.

    A few dates in the future are typing errors or placeholders, and are skipped.
    """
    customer, date_name = table.schema[customer].name, table.schema[date_name].name
    future_start = np.datetime64(date.today() + timedelta(days=2), "ms")
    future_count = sum(table.map(lambda block: int(np.count_nonzero(block.cells[date_name] >= future_start))))
    end = future_start if future_count <= _MAX_MISDATED_FRACTION * len(table) else np.datetime64(10**7, "D")

    def select_latest_rows(block: Block) -> Block:
        dates = block.cells[date_name]
        is_candidate = dates < end
        # A sample gives a threshold that about twice the needed number of rows pass.
        stride = 1 + len(dates) // (8 * _LATEST_ROW_COUNT)
        sample, rank = np.sort(dates[::stride][is_candidate[::stride]]), 2 * _LATEST_ROW_COUNT // stride + 1
        rows = np.flatnonzero(is_candidate & (dates >= sample[-rank]) if len(sample) > rank else is_candidate)
        rows = rows[np.argsort(dates[rows], kind="stable")[-_LATEST_ROW_COUNT:]]
        return Block({customer: take_values(block.cells[customer], rows)}, _to_days(dates[rows]))

    latest = concatenate_blocks(table.map(select_latest_rows, progress_callback))  # its row ids are the days
    latest = latest.take(np.argsort(-latest.row_ids, kind="stable"))
    return list(latest.row_ids[factorize_rows([latest.cells[customer]]).first_rows].tolist())
