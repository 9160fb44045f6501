from typing import Literal

lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool import prep
from flowtool.data import Column, ColumnType, Table
from flowtool.data.value_formatting import format_percent
from flowtool.engine import Context, Info, Node, param
from flowtool.language import mark_translatable, tr, tr_plural
from flowtool.prep.outliers import Bounds, OutlierRule
from flowtool.utils import parallel
from flowtool.utils.formatting import format_count, format_display_number, format_name_list, quote_value
from flowtool.utils.setting_names import format_setting
from nodes.filters._base import make_columns_param
lazy from flowtool.expression import CompiledFormula, quote_column_name
lazy from flowtool.prep.row_filters import RowFilter, record_row_filter

_MAX_REPORTED_COLUMNS = 3
_MAX_FRACTION_WITHOUT_WARNING = 0.05


class RemoveOutliers(Node):
    """Remove rows with an outlier in a numeric column, or cap the values. Outliers distort the centroids."""

    info = Info(
        "remove-outliers",
        "Remove Outliers",
        "Row Filters",
        "selection-remove",
        ("InterquartileRange", "winsorize", "clip"),
    )

    columns: tuple[str, ...] | None = make_columns_param(ColumnType.NUMERIC)
    method: OutlierRule = param(
        "gap",
        "Measure by",
        "Gap finds only values that are detached from the rest. The others also cut the tail of a skewed column.",
        options={"gap": "Gap", "iqr": "Quartiles", "z-score": "Z-score"},
    )
    factor: float = param(
        3.0,
        "Threshold",
        "The gap as a multiple of the previous value's distance from the median, interquartile ranges beyond a "
        "quartile, or standard deviations from the mean.",
        ge=0,
    )
    action: Literal["remove", "cap"] = param(
        "remove",
        "Action",
        "Capping keeps every row and replaces an outlier with the nearer bound. A model caps new rows too.",
        options={"remove": "Remove rows", "cap": "Cap values"},
    )

    def run(self, ctx: Context, data: Table) -> Table:
        def find_outliers(column: Column) -> tuple[Bounds | None, NDArray[np.bool_]]:
            values = data.cells(column.name)
            bounds = prep.compute_outlier_bounds(values, self.method, self.factor, len(columns))
            if bounds:
                return bounds, (values < bounds.low) | (values > bounds.high)
            return None, np.isinf(values) & (self.action == "remove")

        columns = data.schema.pick(self.columns, [ColumnType.NUMERIC])
        if not columns:
            ctx.warn(tr("Nothing changed: there is no {types} column to work on.", types=tr(ColumnType.NUMERIC)))
            return data
        has_outlier = np.zeros(len(data), bool)
        bounds_by_name = {}
        column_reports = []
        low_spread_names = []
        for column, (bounds, is_outlier) in zip(
            columns, parallel.imap_parallel(find_outliers, columns, ctx.tick), strict=True
        ):
            has_outlier |= is_outlier
            if not bounds:
                low_spread_names.append(column.name)
                continue
            bounds_by_name[column.name] = bounds
            if outlier_count := np.count_nonzero(is_outlier):
                column_reports.append(
                    (outlier_count, column.name, format_display_number(bounds.low), format_display_number(bounds.high))
                )
        self._report_outlier_row_count(ctx, int(has_outlier.sum()), len(data))
        for outlier_count, name, low, high in sorted(column_reports, reverse=True)[:_MAX_REPORTED_COLUMNS]:
            ctx.note(
                tr(
                    "{name}: {count:,} outside {low} to {high}.",
                    name=quote_value(name),
                    count=outlier_count,
                    low=low,
                    high=high,
                )
            )
        if (unreported_count := len(column_reports) - _MAX_REPORTED_COLUMNS) > 0:
            ctx.note(
                tr(
                    "More outliers are in {columns}.",
                    columns=tr_plural("{count:,} other column", "{count:,} other columns", unreported_count),
                )
            )
        ctx.note(
            tr("Skipped because most values are equal: {columns}.", columns=format_name_list(low_spread_names))
            if low_spread_names
            else ""
        )
        if self.action == "cap":
            return data.apply(prep.CapStep(bounds_by_name), ctx.tick)
        conditions = (
            CompiledFormula(f"{name} < {bounds.low:.17e} or {name} > {bounds.high:.17e}", data.schema)  # not translated
            for name, bounds in zip(map(quote_column_name, bounds_by_name), bounds_by_name.values(), strict=True)
            if np.isfinite([bounds.low, bounds.high]).all()
        )
        return record_row_filter(data.keep(~has_outlier, ctx.tick), RowFilter("remove", match="any"), conditions)

    def _report_outlier_row_count(self, ctx: Context, outlier_row_count: int, row_count: int) -> None:
        rows_text = format_count(outlier_row_count, "row")
        if self.action == "cap":
            ctx.note(tr("Capped values in {rows} of {count:,}.", rows=rows_text, count=row_count))
            return
        ctx.note(tr("Removed {rows} of {count:,}.", rows=rows_text, count=row_count))
        if outlier_row_count > _MAX_FRACTION_WITHOUT_WARNING * row_count:
            ctx.warn(
                tr(
                    "{percent} of the rows were removed, which may include valid ones. To keep them, raise "
                    '{factor} or set {action} to "Cap values" (cap).',
                    percent=format_percent(outlier_row_count / row_count),
                    factor=format_setting("factor", mark_translatable("Threshold")),
                    action=format_setting("action", mark_translatable("Action")),
                )
            )

    def get_caption(self) -> str:
        threshold = {
            "gap": tr("Beyond a {factor:g}× gap", factor=self.factor),
            "iqr": tr("Beyond {factor:g} IQR", factor=self.factor),
            "z-score": tr("Beyond {factor:g} SD", factor=self.factor),
        }[self.method]
        return tr("{threshold}: capped", threshold=threshold) if self.action == "cap" else threshold
