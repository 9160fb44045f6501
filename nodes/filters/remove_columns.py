from flowtool import prep
from flowtool.data import Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr


class RemoveColumns(Node):
    """Remove columns from the table. An id column can stay: clusterers keep it without using it."""

    info = Info("remove-columns", "Remove Columns", "Filters", "table-column-remove", ("Remove", "drop"))

    columns: tuple[str, ...] = param((), "Columns to remove", names=Columns())

    def run(self, ctx: Context, data: Table) -> Table:
        names = tuple(column.name for column in data.schema.pick(self.columns))
        if len(names) == len(data.schema):
            raise FlowtoolError(tr("That would remove every column. Leave at least one."))
        return data.apply(prep.DropColumnsStep(names)) if names else data

    def get_caption(self) -> str:
        return ", ".join(self.columns) or tr("None chosen")
