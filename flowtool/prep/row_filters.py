"""Records of the row filters that a table has been through.

They matter only before an aggregation: there they change each customer's totals, so a model must repeat them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from flowtool import store
from flowtool.data import Block, ColumnType, Table
from flowtool.prep.formula import FormulaStep
from flowtool.prep.key_matching import KeyMatching, factorize_keys
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import Mask
lazy from flowtool.expression import CompiledFormula


@dataclass(frozen=True)
class RowFilter:
    action: Annotated[Literal["keep", "remove", "first", "last"], Field(alias="action")]
    """Keep or remove the rows that meet the conditions, or keep the first or last of duplicate rows."""
    names: Annotated[tuple[str, ...], Field(alias="columns")] = ()
    """The columns that hold the conditions as 1, 0 or missing, or those that duplicates share."""
    match: Annotated[Literal["all", "any"], Field(alias="match")] = "all"
    key_matching: Annotated[KeyMatching, Field(alias="key_matching")] = "auto"

    @property
    def removes_duplicates(self) -> bool:
        return self.action in ("first", "last")

    def apply(self, table: Table, progress_callback: ProgressCallback) -> Table:
        """Return the remaining rows. Duplicates are compared in the source table, since a step may drop a column."""
        if self.removes_duplicates:
            source = table.get_untransformed_rows()
            columns = [source.schema[name] for name in self.names]
            values = [source.cells(column.name) for column in columns]
            codes, rows, _ = factorize_keys(columns, values, self.key_matching, progress_callback)
            if self.action == "last":
                np.maximum.at(rows, codes, np.arange(len(codes)))
            return table.take(np.sort(rows), progress_callback)

        def find_remaining_rows(block: Block) -> Mask:
            combine = np.logical_and if self.match == "all" else np.logical_or
            return np.asarray(
                combine.reduce([block.cells[name] == 1 for name in self.names]) == (self.action == "keep")
            )

        return table.keep(store.derived(find_remaining_rows, table.blocks), progress_callback)


class RecordedRowFilter(NamedTuple):
    step_count: int
    """The number of steps that the table had."""
    row_filter: RowFilter
    conditions: tuple[FormulaStep, ...]
    """Steps without a name, which compute the conditions."""


def record_row_filter(table: Table, row_filter: RowFilter, conditions: Iterable[CompiledFormula] = ()) -> Table:
    """Return `table` with the record that it is the result of `row_filter`, which tests the fitted `conditions`."""
    steps = tuple(
        FormulaStep(
            "",
            f"not (not ({condition.text.strip().lstrip('=')}))",  # not translated; converts a flag to a condition
            {column.name: column.type for column in condition.columns},
            condition.aggregates,
            ColumnType.NUMERIC,
        )
        for condition in conditions
    )
    return replace(table, row_filters=(*table.row_filters, RecordedRowFilter(len(table.steps), row_filter, steps)))
