from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

lazy import numpy as np

from flowtool import prep
from flowtool.engine import Context, Info, Node, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_count, format_name_list
from flowtool.utils.parallel import run_in_thread_with_cancellation
from nodes.filters._base import make_columns_param
from nodes.filters._class_labels import make_class_column_param, read_class_values
lazy from flowtool.charts.attribute_ranking import AttributeRankingChart
lazy from flowtool.data import Block, ColumnType, Table, compute_stats_requiring_finite, get_missing_mask
lazy from flowtool.exchange.weka.options import parse_option_string

_TYPES = ColumnType.NUMERIC, ColumnType.NOMINAL
_METHOD_LABELS = {
    "info-gain": mark_translatable("Information gain"),
    "gain-ratio": mark_translatable("Gain ratio"),
    "correlation": mark_translatable("Correlation"),
    "cfs": mark_translatable("Best subset (CFS)"),
}
_RANKING_ONLY = {"method": ("info-gain", "gain-ratio", "correlation")}


class SelectAttributesResult(NamedTuple):
    chart: "AttributeRankingChart"
    data: Table


class SelectAttributes(Node):
    """Rank the columns by how well they predict the class, and keep the best."""

    info = Info(
        "select-attributes",
        "Select Attributes",
        "Filters",
        "sort-descending",
        ("AttributeSelection", "InfoGainAttributeEval", "CfsSubsetEval", "Ranker", "feature selection"),
    )

    class_column: str | None = make_class_column_param()
    method: Literal["info-gain", "gain-ratio", "correlation", "cfs"] = param(
        "info-gain",
        "Method",
        "CFS chooses the number of columns itself, and avoids redundant ones. Only correlation takes a numeric class.",
        options=_METHOD_LABELS,
    )
    count: int | None = param(10, "Columns to keep", "Empty keeps all.", ge=1, only_if=_RANKING_ONLY)
    min_score: float | None = param(
        None, "Minimum score", "A column must score more than this.", advanced=True, only_if=_RANKING_ONLY
    )
    columns: tuple[str, ...] | None = make_columns_param(*_TYPES, class_parameter="class_column")
    reorder: bool = param(
        False, "Best columns first", "Move the kept columns to the start of the table, as Weka does.", advanced=True
    )
    weka_compatible: bool = param(
        False,
        "Follow Weka",
        "Rank negative correlations last, instead of by their magnitude. Weka's options set this.",
        advanced=True,
    )

    @classmethod
    def expand_weka_options(cls, text: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
        """`text` has the options of the search, such as "-N 5", and `method` decides which search that is."""
        params: dict[str, Any] = {"weka_compatible": True}
        if values.get("method") == "cfs":
            options = parse_option_string(text, "BestFirst", "-D -N")
            options.require_default_value("-D", 1)
            options.require_default_value("-N", 5)
            return params
        options = parse_option_string(text, "Ranker", "-N -T")  # not translated
        count, threshold = options.get_int("-N", -1), options.get_float("-T", -1e308)
        if "-N" in options or "count" not in values:
            params["count"] = count if count > 0 else None
        if "-T" in options:
            params["min_score"] = threshold if threshold > -1e308 else None
        return params

    def run(self, ctx: Context, data: Table) -> SelectAttributesResult:
        requires_labels = self.method != "correlation"
        class_column, classes = read_class_values(data, self.class_column, requires_labels=requires_labels)
        columns = [column for column in data.schema.pick(self.columns, _TYPES) if column.name != class_column.name]
        if not columns:
            raise FlowtoolError(
                tr("There is no numeric or categorical column to score."),
                fixes=[Fix(tr("Choose columns"), focus="columns")],
            )
        if not requires_labels:
            compute_stats_requiring_finite(data, [c for c in columns if c.type == ColumnType.NUMERIC], ctx.tick)
        all_rows = data.whole()
        cells = {column.name: all_rows.cells[column.name] for column in columns} | {class_column.name: classes}
        rows = Block(cells, all_rows.row_ids, all_rows.weights)
        if (is_missing := get_missing_mask(classes)).any():
            rows = rows.take(np.flatnonzero(~is_missing), ctx.tick)
        scores, subset = run_in_thread_with_cancellation(
            lambda: prep.score_columns(rows, columns, class_column, self.method, ctx.tick), ctx.tick
        )
        strengths = scores if self.weka_compatible else np.abs(scores)
        ranking = np.argsort(-strengths, kind="stable").tolist()
        if subset is None:
            subset = [i for i in ranking if self.min_score is None or strengths[i] > self.min_score][: self.count]
        chart = AttributeRankingChart(
            {columns[index].name: float(scores[index]) for index in ranking},
            [columns[index].name for index in subset],
            mark_translatable("Symmetric uncertainty") if self.method == "cfs" else _METHOD_LABELS[self.method],
            class_column.name,
            is_subset_search=self.method == "cfs",
            private_labels=prep.find_private_indicator_labels(data),
            aggregations=data.aggregations,
        )
        if subset:
            ctx.note(tr("Kept {columns}.", columns=format_name_list(chart.selected)))
        else:
            ctx.warn(tr("No column scores more than the minimum, so none was kept."))
        selected = set(chart.selected)
        dropped = tuple(column.name for column in columns if column.name not in selected)
        step = prep.DropColumnsStep(dropped, tuple(chart.selected) if self.reorder else ())
        return SelectAttributesResult(chart, data.apply(step))

    def get_caption(self) -> str:
        method = tr(_METHOD_LABELS[self.method])
        return method if self.method == "cfs" or not self.count else f"{method}, {format_count(self.count, 'column')}"
