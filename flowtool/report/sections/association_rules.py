"""The report's section for association rules."""

from flowtool.charts.association.chart import AssociationRulesChart
from flowtool.data import format_percent
from flowtool.engine import register_output_type
from flowtool.language import format_number, tr
from flowtool.report.contents import ReportContents
from flowtool.report.document import Cell, CellLike, Paragraph, ReportTable

_MAX_LISTED_RULES = 100


def _add_rules(chart: AssociationRulesChart, contents: ReportContents) -> None:
    rows: list[list[CellLike]] = []
    for rule in chart.rules[:_MAX_LISTED_RULES]:
        lift = float(rule.compute_metric("lift"))
        rows.append(
            [
                chart.format_items(rule.premise),
                chart.format_items(rule.consequence),
                rule.joint_count,
                *(Cell(format_percent(value), value) for value in (rule.support, rule.compute_metric("confidence"))),
                Cell(format_number(lift, ",.2f"), lift),
            ]
        )
    note = tr(
        "Support is the share of all transactions that contain a rule, confidence is how often it holds, and lift is "
        "how many times as likely it makes its consequence."
    )
    if len(chart.rules) > _MAX_LISTED_RULES:
        note += " " + tr("The best {count} rules are listed.", count=_MAX_LISTED_RULES)
    header = [tr("If"), tr("Then"), tr("Count"), tr("Support"), tr("Confidence"), tr("Lift")]
    contents.add_section(
        tr("Association Rules"),
        Paragraph(chart.summary, "finding"),
        ReportTable.from_rows(header, rows),
        Paragraph(note, "note"),
        *contents.build_chart_blocks(chart),
    )


register_output_type(AssociationRulesChart, add_to_report=_add_rules)
