from typing import Any

from flowtool import prep
from flowtool.data import Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_count
from flowtool.utils.setting_names import format_setting


def make_stratify_param(**options: Any) -> Any:
    help = "Each value of this column keeps its proportion of the rows."
    return param(None, "Stratify by", help, names=Columns(automatic="Nothing"), **options)


class SampleRows(Node):
    """Keep rows drawn at random, in the order that they had."""

    info = Info("sample", "Sample", "Row Filters", "dice-multiple-outline", ("ReservoirSample", "random"))

    percent: float = param(10.0, "Percent of rows", ge=0, le=100, only_if={"rows": None})
    rows: int | None = param(None, "Row count", "A number of rows. Leave it empty to use the percentage.", ge=0)
    stratify: str | None = make_stratify_param()
    replace: bool = param(False, "With replacement", "A row can be drawn more than once.")
    seed: int = param(1, "Random seed", ge=0, advanced=True)

    def run(self, ctx: Context, data: Table) -> Table:
        sample_size = prep.compute_sample_size(len(data), self.percent) if self.rows is None else self.rows
        if sample_size > len(data):
            if not len(data):
                raise FlowtoolError(tr("The table has no rows to draw from."))
            if not self.replace:
                ctx.warn(tr("The table has only {rows}, so all are kept.", rows=format_count(len(data), "row")))
                return data
            hint = tr("Lower {setting}.", setting=format_setting("rows", mark_translatable("Row count")))
            prep.validate_result_size(sample_size, len(data.schema) + 2, hint)
        report = ctx.note if sample_size else ctx.warn
        template = (
            mark_translatable("Drew {rows} from {total}, with replacement.")
            if self.replace
            else mark_translatable("Drew {rows} from {total}.")
        )
        report(tr(template, rows=format_count(sample_size, "row"), total=format_number(len(data))))
        return prep.sample_table(data, sample_size, self.seed, self.stratify, self.replace, ctx.tick)

    def selects_population(self) -> bool:
        return not self.replace

    def get_caption(self) -> str:
        return (
            tr("{percent}% of rows", percent=f"{self.percent:g}")
            if self.rows is None
            else format_count(self.rows, "row")
        )
