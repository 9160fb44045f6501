from collections.abc import Sequence

from flowtool import prep
from flowtool.data import Table
from flowtool.engine import Context, Info, Node
from flowtool.language import format_number, tr
from flowtool.utils.formatting import format_count, format_name_list


class AppendTables(Node):
    """Concatenate the rows of several tables, in the order in which they were connected. Columns match by name."""

    info = Info("append", "Append", "Row Filters", "table-row-plus-after", ("Appender", "concatenate", "union"))

    def run(self, ctx: Context, data: Sequence[Table]) -> Table:
        table = prep.concatenate_tables(data, ctx.tick)
        if len(data) == 1:
            ctx.note(tr("Only one table is connected. Connect another to append its rows."))
        else:
            terms = " + ".join(format_number(len(input_table)) for input_table in data)
            ctx.note(f"{terms} = {format_count(len(table), 'row')}.")
        if partial_columns := [
            name for name in table.schema.names if not all(input_table.schema.has_column(name) for input_table in data)
        ]:
            ctx.warn(
                tr(
                    "Not in every table, so missing in the rows of the others: {columns}.",
                    columns=format_name_list(partial_columns),
                )
            )
        return table
