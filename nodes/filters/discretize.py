from dataclasses import replace
from typing import Literal

from flowtool import prep
from flowtool.data import Column, Table, TransformStep
from flowtool.engine import Context, Info, param
from flowtool.language import tr, tr_plural
from flowtool.utils.formatting import format_name_list
from flowtool.utils.parallel import run_in_thread_with_cancellation
from nodes.filters._base import ColumnTransformNode
from nodes.filters._class_labels import make_class_column_param, read_class_values


class Discretize(ColumnTransformNode):
    """Replace numeric values by their bin, such as an age group."""

    info = Info("discretize", "Discretize", "Filters", "chart-histogram", ("bins", "ranges", "cut", "MDL"))

    method: Literal["unsupervised", "mdl"] = param(
        "unsupervised",
        "Method",
        "MDL cuts where the class changes, and chooses the number of bins itself.",
        options={"unsupervised": "A fixed number of bins", "mdl": "By class (MDL)"},
    )
    class_column: str | None = make_class_column_param(only_if={"method": "mdl"})
    bins: int = param(10, "Bins", ge=1, le=10_000, only_if={"method": "unsupervised"})
    equal_frequency: bool = param(
        False,
        "Equal frequency",
        "About as many rows in each bin, instead of equal widths.",
        only_if={"method": "unsupervised"},
    )
    weka_precision: int | None = param(
        None,
        "Weka's labels, with decimals",
        "With 6, a bin is named '(-inf-11.5]' as in Weka. Empty gives plain labels.",
        ge=0,
        le=15,
        advanced=True,
    )

    def fit(self, ctx: Context, data: Table, columns: list[Column]) -> TransformStep:
        if self.method == "mdl":
            return replace(self._fit_mdl(ctx, data, columns), weka_precision=self.weka_precision)
        if self.equal_frequency:
            step = prep.DiscretizeStep.fit_equal_frequency(data, columns, self.bins, ctx.tick)
        else:
            step = prep.DiscretizeStep.fit_equal_width(data, columns, self.bins, ctx.tick)
        if columns_with_fewer_bins := [name for name, cuts in step.cuts.items() if len(cuts) + 1 < self.bins]:
            ctx.note(
                tr(
                    "Fewer than {bins:,} bins, because values repeat: {columns}.",
                    bins=self.bins,
                    columns=format_name_list(columns_with_fewer_bins),
                )
            )
        return replace(step, weka_precision=self.weka_precision)

    def _fit_mdl(self, ctx: Context, data: Table, columns: list[Column]) -> prep.DiscretizeStep:
        class_column, classes = read_class_values(data, self.class_column, requires_labels=True)
        columns = [column for column in columns if column.name != class_column.name]
        step = run_in_thread_with_cancellation(
            lambda: prep.DiscretizeStep.fit_mdl(data, columns, classes, ctx.tick), ctx.tick
        )
        if uncut_names := [name for name, cuts in step.cuts.items() if not cuts]:
            ctx.note(
                tr("One bin, because no cut separates the classes: {columns}.", columns=format_name_list(uncut_names))
            )
        return step

    def get_caption(self) -> str:
        if self.method == "mdl":
            return tr("By class (MDL)")
        bin_count_text = tr_plural("{count:,} bin", "{count:,} bins", self.bins)
        return tr("{bins} by frequency", bins=bin_count_text) if self.equal_frequency else bin_count_text
