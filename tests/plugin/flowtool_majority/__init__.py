"""A plug-in that uses every extension point: nodes, a step, a model kind, a report section, a view and a catalog."""

from pathlib import Path

from markupsafe import Markup

from flowtool.engine import ResultView, register_output_type
from flowtool.language import register_translations, tr
from flowtool_majority.clip import ClipValues
from flowtool_majority.model import MajorityClass, MajorityModel
lazy from flowtool_majority.view import create_class_label


def add_report_section(model, contents):
    contents.add_section(tr("Majority class"), Markup("<p><b>{}</b></p>").format(model.label))


register_translations("flowtool_majority", Path(__file__).with_name("translations"))
register_output_type(
    MajorityModel,
    summarize=lambda model: model.label,
    add_to_report=add_report_section,
    # The lambda defers the import of Qt until the window shows the tab.
    views=[ResultView("Majority class", lambda model: create_class_label(model))],
)

NODES = [ClipValues, MajorityClass]
