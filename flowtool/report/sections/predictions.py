"""The report's sections for supervised models and their scores."""

from flowtool.charts.supervised import ImportanceChart
from flowtool.charts.trees.chart import TreeChart, get_trees
from flowtool.engine import register_output_type
from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised.summary import describe_best_model, describe_method
from flowtool.language import tr
from flowtool.model.supervised.model import SupervisedModel
from flowtool.report.chart_tables import build_comparison_blocks
from flowtool.report.contents import ReportContents
from flowtool.report.document import Paragraph, Preformatted
from flowtool.report.predictions import PredictionScoresOutput


def _add_scores(scores: PredictionScoresOutput, contents: ReportContents) -> None:
    charts = list(scores.charts[1:])  # the comparison is a table here
    if all(model.source for model in scores.models):
        try:
            charts.append(ImportanceChart.from_evaluation(scores, lambda *_: contents.progress_callback()))
        except FlowtoolError as error:
            contents.warnings.append(tr("The report lacks a chart or the scores. {reason}", reason=error))
    contents.add_section(
        tr("Predicting {column}", column=scores.class_column.name),
        Paragraph(describe_best_model(scores), "finding"),
        *build_comparison_blocks(scores),
        Paragraph(describe_method(scores), "note"),
        Preformatted(scores.content, tr("Statistics")),
        *(block for chart in charts for block in contents.build_chart_blocks(chart)),
    )


def _add_model(model: SupervisedModel, contents: ReportContents) -> None:
    # A tree's statistics are the model's text.
    figures = contents.build_chart_blocks(TreeChart.from_model(model))[:1] if len(get_trees(model)) == 1 else []
    contents.add_section(tr("Model"), *figures, model.format_report())


register_output_type(PredictionScoresOutput, add_to_report=_add_scores)
register_output_type(SupervisedModel, add_to_report=lambda model, contents: _add_model(model.redact(), contents))
