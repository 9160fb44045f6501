"""Render a report with the HTML templates."""

import base64
from functools import cache
from typing import BinaryIO

import jinja2

from flowtool import language
from flowtool.charts import DARK_STYLE, LIGHT_STYLE
from flowtool.charts.segments import get_heatmap_color
from flowtool.data import format_percent
from flowtool.language import tr
from flowtool.report.document import ChartImage, Report
from flowtool.report.flow_diagram import NODE_HEIGHT, NODE_WIDTH


def write_html(report: Report, file: BinaryIO) -> None:
    file.write(_load_template().render(report=report, language=language.get_language()).encode(errors="replace"))


def _format_heatmap_style(z_score: float) -> str:
    return f"--light:{get_heatmap_color(z_score, LIGHT_STYLE)};--dark:{get_heatmap_color(z_score, DARK_STYLE)}"


def _encode_data_url(image: ChartImage) -> str:
    return f"data:image/png;base64,{base64.b64encode(image.png).decode()}"


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": format_percent,
        "data_url": _encode_data_url,
        "class_name": lambda block: type(block).__name__,
    }
    environment.globals |= {
        "tr": tr,
        "format_heatmap_style": _format_heatmap_style,
        "node_size": (NODE_WIDTH, NODE_HEIGHT),
    }
    return environment.get_template("report.html")
