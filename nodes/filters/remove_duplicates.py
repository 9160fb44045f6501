from typing import Literal

lazy import numpy as np

from flowtool.data import Role, Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr, tr_plural
from flowtool.prep.key_matching import KeyMatching, factorize_keys
from nodes.filters._key_matching import make_key_matching_param, report_merged_spellings
lazy from flowtool.prep.row_filters import RowFilter, record_row_filter


class RemoveDuplicates(Node):
    """Keep one row of each set of duplicates."""

    info = Info(
        "remove-duplicates", "Remove Duplicates", "Row Filters", "content-duplicate", ("RemoveDuplicates", "unique")
    )

    # Id columns are compared by default: rows that differ only in their id are different customers.
    columns: tuple[str, ...] | None = param(
        None, "Columns to compare", names=Columns(automatic="All columns", roles=tuple(Role))
    )
    keep: Literal["first", "last"] = param("first", "Keep", options={"first": "The first", "last": "The last"})
    key_matching: KeyMatching = make_key_matching_param()

    def run(self, ctx: Context, data: Table) -> Table:
        columns = data.schema.pick(data.schema.names if self.columns is None else self.columns)
        if not columns:
            raise FlowtoolError(tr("Choose at least one column to compare."))
        values = [data.cells(column.name) for column in columns]
        group_indices, retained_rows, merged_row_counts = factorize_keys(columns, values, self.key_matching, ctx.tick)
        names = tuple(column.name for column in columns)
        data = record_row_filter(data, RowFilter(self.keep, names, key_matching=self.key_matching))
        if len(retained_rows) == len(data):
            ctx.note(tr("No row is a duplicate."))
            return data
        if self.keep == "last":
            np.maximum.at(retained_rows, group_indices, np.arange(len(data)))
            retained_rows.sort()
        ctx.note(
            tr(
                "Removed {rows} of {count:,}.",
                rows=tr_plural("{count:,} duplicate row", "{count:,} duplicate rows", len(data) - len(retained_rows)),
                count=len(data),
            )
        )
        report_merged_spellings(ctx, merged_row_counts)
        return data.take(retained_rows, ctx.tick)

    def selects_population(self) -> bool:
        return True

    def get_caption(self) -> str:
        return tr("Whole rows") if self.columns is None else ", ".join(self.columns)
