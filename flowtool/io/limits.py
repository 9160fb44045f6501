"""Memory guards that reject a file before it expands beyond the available memory."""

from dataclasses import dataclass

from flowtool.errors import FlowtoolError, LineError
from flowtool.language import tr
from flowtool.store.settings import format_byte_count, get_physical_memory
from flowtool.utils.formatting import format_count

BYTES_PER_CELL = 8
MAX_COLUMNS = 200_000


def check_memory_limit(file_name: str, required_bytes: float, description: str) -> None:
    """Raise FlowtoolError if `required_bytes` exceeds half of physical memory, since loading copies a table once."""
    if required_bytes > get_physical_memory() / 2:
        raise FlowtoolError(
            tr(
                "Cannot load {name}: {what} would take about {size}, and the limit on this computer is {maximum}, "
                "half of its memory. Load a part of the data.",
                name=file_name,
                what=description,
                size=format_byte_count(required_bytes),
                maximum=format_byte_count(get_physical_memory() / 2),
            )
        )


def check_table_fits_in_memory(
    file_name: str, row_count: float, column_count: int, bytes_per_cell: int = BYTES_PER_CELL
) -> None:
    check_memory_limit(
        file_name,
        row_count * (column_count + 1) * bytes_per_cell,
        tr("{rows:,.0f} rows of {columns}", rows=row_count, columns=format_count(column_count, "column")),
    )


@dataclass
class TableSizeGuard:
    """Extrapolates the table's size from the rows read so far, and checks it against the memory limit."""

    file_name: str
    column_count: int
    row_count: int = 0

    def add_rows(self, row_count: int, fraction_read: float) -> None:
        self.row_count += row_count
        check_table_fits_in_memory(self.file_name, self.row_count / fraction_read, self.column_count)


def check_column_count(line: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise LineError(
            line,
            tr(
                "the row has {columns:,} cells, and the limit is {maximum:,}.",
                columns=column_count,
                maximum=MAX_COLUMNS,
            ),
        )
