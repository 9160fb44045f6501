from functools import partial

from flowtool import prep
from flowtool.data import Role, Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.formatting import format_name_list


class RemoveUseless(Node):
    """Remove constant columns, and categorical or text columns that differ in nearly every row, such as an id."""

    info = Info("remove-useless", "Remove Useless", "Filters", "broom", ("RemoveUseless", "constant"))

    columns: tuple[str, ...] | None = param(
        None, "Columns to check", names=Columns(automatic="All columns", roles=tuple(Role))
    )

    def run(self, ctx: Context, data: Table) -> Table:
        columns = data.schema.pick(data.schema.names if self.columns is None else self.columns)
        if len(data) < 2:
            raise FlowtoolError(tr("Detecting constant columns requires at least 2 rows."))
        find_reason = partial(prep.classify_constant_or_unique_column, data, progress_callback=ctx.tick)
        reasons = parallel.map_columns(find_reason, columns, len(data), ctx.tick)
        reason_by_column = {column.name: reason for column, reason in zip(columns, reasons, strict=True) if reason}
        if len(reason_by_column) == len(data.schema):
            raise FlowtoolError(tr("Every column is constant or different in every row, so none would be left."))
        if not reason_by_column:
            ctx.note(tr("No column is useless."))
            return data
        for reason in dict.fromkeys(reason_by_column.values()):
            names = [name for name in reason_by_column if reason_by_column[name] == reason]
            ctx.note(tr("Removed {names}: {reason}.", names=format_name_list(names), reason=tr(reason)))
        return data.apply(prep.DropColumnsStep(tuple(reason_by_column)))
