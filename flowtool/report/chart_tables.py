"""The tables and native charts that replace a chart's image in a workbook.

A chart of single rows has none, since they would put the rows' values in cells.
"""

from functools import singledispatch

from flowtool.charts import Chart, DriftChart, get_group_color
from flowtool.charts.attribute_ranking import MAX_BAR_COUNT, AttributeRankingChart
from flowtool.charts.clustering.k_scores import KScoresChart
from flowtool.charts.style import NO_GROUP_COLOR
from flowtool.charts.supervised import ConfusionChart, ImportanceChart, ModelComparisonChart, PerformanceCurvesChart
from flowtool.charts.supervised.curves import CURVE_TITLES
from flowtool.charts.supervised.importance import MAX_DRAWN_COLUMNS
from flowtool.data import truncate_text
from flowtool.evaluation.supervised.scores import Metric, ModelScores, SupervisedEvaluation
from flowtool.evaluation.supervised.summary import format_metric_and_deviation
from flowtool.language import tr
from flowtool.report.document import Cell, CellLike, NativeChart, Paragraph, ReportBlock, ReportTable, Series
lazy from flowtool.charts.supervised.curves_drawing import AXIS_TITLES, compute_curve_points


@singledispatch
def build_chart_tables(chart: Chart) -> list[ReportBlock]:
    return []


def build_comparison_blocks(evaluation: SupervisedEvaluation) -> list[ReportBlock]:
    def build_cell(scores: ModelScores, metric: Metric) -> Cell:
        text, deviation_text = format_metric_and_deviation(evaluation, scores, metric)
        detail = Cell(deviation_text, scores.compute_fold_deviation(metric)) if deviation_text else None
        return Cell(text, getattr(scores, metric.attribute), detail=detail)

    models, metrics = (*evaluation.models, evaluation.baseline), evaluation.metrics
    names = [truncate_text(scores.name, 80) for scores in models]
    rows = [
        [
            Cell(name, style="strong" if index == evaluation.best_index else ""),
            *(build_cell(models[index], metric) for metric in metrics),
        ]
        for index, name in enumerate(names)
    ]
    values = [float("nan") if row[1].value is None else row[1].value for row in rows]
    colors = [*map(get_group_color, range(len(evaluation.models))), NO_GROUP_COLOR]
    title = tr(metrics[0].title)
    return [
        ReportTable.from_rows([tr("Model"), *(tr(metric.title) for metric in metrics)], rows, detail_title="±"),
        NativeChart("bar", title, [Series(title, names, values, point_colors=colors)]),
    ]


@build_chart_tables.register
def _build_model_comparison(chart: ModelComparisonChart) -> list[ReportBlock]:
    return build_comparison_blocks(chart.evaluation)


@build_chart_tables.register
def _build_confusion_matrices(chart: ConfusionChart) -> list[ReportBlock]:
    codes = chart.class_codes
    labels = [truncate_text(chart.evaluation.class_column.labels[code]) for code in codes]
    blocks: list[ReportBlock] = []
    for scores in chart.evaluation.models:
        counts = scores.confusion_matrix[codes][:, codes].tolist()
        rows = [[label, *row] for label, row in zip(labels, counts, strict=True)]
        blocks.append(ReportTable.from_rows([truncate_text(scores.name, 80), *labels], rows))
    return [Paragraph(tr("Rows are the actual classes, and columns are the predicted ones."), "note"), *blocks]


@build_chart_tables.register
def _build_curves(chart: PerformanceCurvesChart) -> list[ReportBlock]:
    curve_type, series = chart.settings.curve, []
    header, *texts = chart.build_rows(chart.threshold)
    rows: list[list[CellLike]] = []
    for index, (model, (name, *cells)) in enumerate(zip(chart.model_curves, texts, strict=True)):
        counts = model.curve.get_counts(chart.threshold)
        area = model.average_precision if curve_type == "precision-recall" else model.roc_area
        values = area, counts.recall, counts.precision, chart.compute_cost(counts)
        rows.append([name, *map(Cell, cells, values, strict=True)])
        x, y = compute_curve_points(curve_type, model)
        series.append(Series(name, x.tolist(), y.tolist(), get_group_color(index)))
    x_title, y_title = map(tr, AXIS_TITLES[curve_type])
    title = f"{tr(CURVE_TITLES[curve_type])}: {truncate_text(chart.positive_label)}"
    return [
        Paragraph(chart.describe_threshold(chart.threshold), "note"),
        ReportTable.from_rows(header, rows),
        NativeChart("curve", title, series, x_title=x_title, y_title=y_title),
    ]


@build_chart_tables.register
def _build_importances(chart: ImportanceChart) -> list[ReportBlock]:
    names, model_names = list(map(truncate_text, chart.column_names)), list(map(truncate_text, chart.model_names))
    columns = [
        [by_name[name].value if name in by_name else 0.0 for name in chart.column_names]
        for by_name in chart.importances
    ]
    series = [
        Series(model_name, names[:MAX_DRAWN_COLUMNS], values[:MAX_DRAWN_COLUMNS], get_group_color(index))
        for index, (model_name, values) in enumerate(zip(model_names, columns, strict=True))
    ]
    cells = ([Cell(f"{value:z,.3f}", value) for value in values] for values in columns)
    table = ReportTable.from_rows([tr("Column"), *model_names], list(zip(names, *cells, strict=True)))
    note = Paragraph(chart.description, "note")
    return [note, table, NativeChart("bar", tr(chart.title), series)] if names else [note]


@build_chart_tables.register
def _build_ranking(chart: AttributeRankingChart) -> list[ReportBlock]:
    title, names, scores = tr(chart.score_name), list(map(truncate_text, chart.scores)), list(chart.scores.values())
    rows = [
        (truncate_text(name), Cell(f"{score:.5f}", score), tr("yes") * (name in chart.selected))
        for name, score in chart.scores.items()
    ]
    return [
        Paragraph(chart.summary, "note"),
        ReportTable.from_rows([tr("Column"), title, tr("Kept")], rows),
        NativeChart("bar", title, [Series(title, names[:MAX_BAR_COUNT], scores[:MAX_BAR_COUNT])]),
    ]


@build_chart_tables.register
def _build_k_scores(chart: KScoresChart) -> list[ReportBlock]:
    rows = [(t.k, t.sse, t.silhouette, t.calinski_harabasz, t.davies_bouldin) for t in chart.trials]
    k_texts = [str(trial.k) for trial in chart.trials]
    line_charts = [
        NativeChart("line", title, [Series(title, k_texts, [row[index] for row in rows])], x_title="K")
        for index, title in enumerate(chart.headings[:2], 1)
    ]
    return [ReportTable.from_rows(["K", *chart.headings[:4]], rows), *line_charts]


@build_chart_tables.register
def _build_drift(chart: DriftChart) -> list[ReportBlock]:
    names = [truncate_text(shift.name) for shift in chart.shifts]
    rows = [
        (name, Cell(f"{shift.psi:.2f}", shift.psi), shift.describe_level(), shift.describe_largest_change())
        for name, shift in zip(names, chart.shifts, strict=True)
    ]
    return [
        ReportTable.from_rows([tr("Column"), "PSI", tr("Drift"), tr("Largest change")], rows),
        Paragraph(chart.describe_index(), "note"),
        NativeChart("bar", "PSI", [Series("PSI", names, [shift.psi for shift in chart.shifts])]),
    ]
