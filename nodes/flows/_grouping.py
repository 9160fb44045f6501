"""Split a table by the values of a column."""

import numpy as np

from flowtool.data import ColumnType, Table
from flowtool.engine import Context, Info, Node
from flowtool.model.clustering.label_columns import factorize_column
from flowtool.utils.typing import LabelArray

_ABSENT_CODE = -2


def find_groups(table: Table, column_name: str) -> tuple[LabelArray, dict[str | None, int]]:
    """Return each row's code, and the codes that occur by label. The label of the rows without a value is None."""
    column = table.schema[column_name]
    codes, labels = factorize_column(table, column)
    if column.type == ColumnType.NUMERIC:  # those labels are rounded for display
        labels = [f"{value:z.0f}" for value in np.unique(table.cells(column.name)[codes >= 0]).tolist()]
    used_codes = (np.flatnonzero(np.bincount(codes + 1)) - 1).tolist()
    return codes, {labels[code] if code >= 0 else None: code for code in sorted(used_codes, key=lambda code: code < 0)}


class GroupFilter(Node):
    """Keep the rows of one group. It is a node so that cross-validation finds it in the table's history."""

    info = Info("for-each", "For Each", "Row Filters")

    column: str
    label: str | None

    def run(self, ctx: Context, data: Table) -> Table:
        codes, codes_by_label = find_groups(data, self.column)
        return data.keep(codes == codes_by_label.get(self.label, _ABSENT_CODE), ctx.tick)

    def selects_population(self) -> bool:
        return True
