lazy import numpy as np

from flowtool import prep
from flowtool.data import Table
from flowtool.engine import Context, Info, Node, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_count
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import IndexArray
from nodes.filters._class_labels import make_class_column_param, read_class_values
lazy from flowtool.cluster.kmeans.java_random import JavaRandom
lazy from flowtool.cluster.shuffle import draw_indices


class ResampleRows(Node):
    """Draw a bootstrap sample, or a sample with balanced classes. A seed gives the same rows as in Weka."""

    info = Info("resample", "Resample", "Row Filters", "scale-balance", ("bootstrap", "oversample", "balance classes"))

    percent: float = param(100.0, "Percent of rows", ge=0, le=100_000)
    replace: bool = param(True, "With replacement", "A row can be drawn more than once.")
    by_class: bool = param(False, "Draw from each class")
    class_column: str | None = make_class_column_param(only_if={"by_class": True})
    balance: float = param(
        1.0,
        "Balance",
        "0 keeps the proportions of the classes, and 1 makes them equal.",
        ge=0,
        le=1,
        only_if={"by_class": True},
    )
    invert: bool = param(False, "Keep the other rows", advanced=True, only_if={"replace": False})
    seed: int = param(1, "Random seed", advanced=True)

    def run(self, ctx: Context, data: Table) -> Table:
        hint = tr("Lower {setting}.", setting=format_setting("percent", mark_translatable("Percent of rows")))
        if self.percent > 100 and not self.replace:
            message = tr("A sample without replacement cannot exceed 100% of the rows.")
            raise FlowtoolError(f"{message} {hint}", fixes=[Fix(tr("With replacement"), {"replace": True})])
        prep.validate_result_size(int(len(data) * self.percent / 100), len(data.schema) + 2, hint)
        rng, samples = JavaRandom(self.seed), []
        for rows, sample_size in self._list_strata(data):
            samples.append(rows[draw_indices(len(rows), sample_size, rng, self.replace, self.invert, ctx.tick)])
        sample = np.concatenate(samples)
        report = ctx.note if len(sample) else ctx.warn
        report(tr("Drew {rows} from {total}.", rows=format_count(len(sample), "row"), total=format_number(len(data))))
        return data.take(sample, ctx.tick)

    def _list_strata(self, data: Table) -> list[tuple[IndexArray, int]]:
        """Return the row indices and the sample size of each class that has rows, or else of the whole table."""
        if not self.by_class:
            return [(np.arange(len(data)), int(len(data) * (self.percent / 100)))]
        column, codes = read_class_values(data, self.class_column, requires_labels=True)
        strata = [rows for code in range(len(column.labels)) if len(rows := np.flatnonzero(codes == code))]
        uniform_size = self.balance * len(data) / len(strata)
        return [(rows, int(self.percent / 100 * ((1 - self.balance) * len(rows) + uniform_size))) for rows in strata]

    def selects_population(self) -> bool:
        return not (self.replace or self.by_class)

    def get_caption(self) -> str:
        return tr("{percent}% of rows", percent=f"{self.percent:g}")
