"""Checks that reject a result that would not fit in memory, before it is allocated."""

from flowtool import store
from flowtool.data import Table
from flowtool.errors import FlowtoolError
from flowtool.language import tr

MAX_VALUE_COUNT = 250_000_000


def validate_result_size(row_count: int, column_count: int, hint: str) -> None:
    if row_count * column_count > MAX_VALUE_COUNT:
        raise FlowtoolError(
            tr(
                "The result would have {rows:,} rows of {columns:,} columns, and the limit is {maximum:,} values. "
                "{hint}",
                rows=row_count,
                columns=column_count,
                maximum=MAX_VALUE_COUNT,
                hint=hint,
            )
        )


def check_step_output_fits_in_memory(table: Table, column_count: int, hint: str) -> None:
    """Validate the size of a step's output of `column_count` columns.

    For a partitioned table the limit applies to its largest block, since one block at a time is in memory.
    """
    validate_result_size(
        max(store.get_row_counts(table.blocks)) if table.is_out_of_core else len(table), column_count, hint
    )
