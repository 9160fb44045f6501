"""Excel's own charts, and the sheet that holds their data."""

import math
from collections.abc import Sequence
from typing import Any

from flowtool.charts import LIGHT_STYLE, get_group_color
from flowtool.report.document import NativeChart

CHART_WIDTH = 640
_CHART_TYPES = {"curve": {"type": "scatter", "subtype": "straight"}}
_FONT = {"size": 9, "color": LIGHT_STYLE.muted_text, "bold": False}
_GRID_LINE = {"color": LIGHT_STYLE.grid}


class NativeChartFactory:
    """Creates charts whose titles, names and values are all references to `columns`.

    XlsxWriter would take a literal title such as "Sale!A1" for a formula.
    """

    def __init__(self, workbook: Any, sheet_name: str) -> None:
        self._workbook, self.sheet_name = workbook, sheet_name
        self.columns: list[Sequence[str | float]] = []

    def _add_column(self, name: str, values: Sequence[str | float] = ()) -> tuple[list[Any], list[Any]]:
        """Return references to the header and the values of a new column."""
        self.columns.append([name, *values])
        index = len(self.columns) - 1
        return [self.sheet_name, 0, index], [self.sheet_name, 1, index, len(values), index]

    def create_chart(self, description: NativeChart) -> Any:
        kind, is_single = description.kind, len(description.series) == 1
        chart = self._workbook.add_chart(_CHART_TYPES.get(kind, {"type": kind}))
        largest = max((abs(y) for series in description.series for y in series.y if math.isfinite(y)), default=0)
        number_format = "0%" if description.is_percentage else "#,##0" if largest >= 100 else "0.00#"
        references = []
        for index, series in enumerate(description.series):
            title, categories = self._add_column(description.title, series.x)
            name, values = self._add_column(series.name, series.y)
            references.append(title)
            color = series.color or get_group_color(index)
            options: dict[str, Any] = {"name": name, "categories": categories, "values": values}
            if kind in ("bar", "column"):
                options |= {"fill": {"color": color}, "gap": 60}
                options["points"] = [{"fill": {"color": point_color}} for point_color in series.point_colors]
                options["data_labels"] = {"value": is_single, "num_format": number_format, "font": _FONT}
            else:
                options["line"] = {"color": color, "width": 2}
            chart.add_series(options)
        chart.set_title({"name": references[0], "name_font": {"size": 12, "color": LIGHT_STYLE.text}})
        category_axis, value_axis = self._create_axis(description.x_title), self._create_axis(description.y_title)
        value_axis |= {"num_format": number_format, "major_gridlines": {"visible": True, "line": _GRID_LINE}}
        if kind == "bar":
            category_axis |= {"reverse": True, "label_position": "low", "interval_unit": 1}
            value_axis["label_position"] = "high"
            if all(not y < 0 for series in description.series for y in series.y):
                value_axis["min"] = 0
            category_axis, value_axis = value_axis, category_axis  # XlsxWriter's x is horizontal
        elif kind == "curve":
            category_axis |= {"min": 0, "max": 1}
            value_axis |= {"min": 0, "max": 1} if largest <= 1 else {}
        chart.set_x_axis(category_axis)
        chart.set_y_axis(value_axis)
        chart.set_legend({"none": is_single, "position": "bottom", "font": _FONT})
        chart.set_chartarea({"border": _GRID_LINE})
        chart.set_size({"width": CHART_WIDTH, "height": compute_chart_height(description)})
        return chart

    def _create_axis(self, title: str) -> dict[str, Any]:
        axis = {"num_font": _FONT, "line": _GRID_LINE, "major_tick_mark": "none", "major_gridlines": {"visible": False}}
        return axis | {"name": self._add_column(title)[0], "name_font": _FONT} if title else axis


def compute_chart_height(description: NativeChart) -> int:
    if description.kind != "bar":
        return 360
    series_count = len(description.series)
    return min(900, 90 + 30 * (series_count > 1) + len(description.series[0].x) * max(24, 8 * series_count + 6))
