from flowtool import prep
from flowtool.data import Table
from flowtool.engine import Context, Info, Node
from flowtool.language import tr


class ApplyFilters(Node):
    """Give rows the column filters that a training table has been through, without fitting them again."""

    info = Info("apply-filters", "Apply Filters", "Filters", "filter-multiple-outline", ("batch filtering", "test set"))

    def run(self, ctx: Context, data: Table, train: Table) -> Table:
        if not train.steps:
            ctx.note(tr("The training table has been through no column filter, so nothing changed."))
            return data
        return prep.replay_steps(data, train.steps, ctx.tick)
