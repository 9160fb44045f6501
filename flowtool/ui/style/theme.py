"""The light and dark themes."""

from pathlib import Path
from string import Template
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from flowtool.charts import DARK_STYLE, LIGHT_STYLE, ChartStyle
from flowtool.language import mark_translatable
from flowtool.ui.preferences import settings

ASSETS_DIRECTORY = Path(__file__).with_name("assets")

_CATEGORY_COLORS = {
    mark_translatable("Loaders"): "#2F7DE1",
    mark_translatable("Filters"): "#12998A",
    mark_translatable("Row Filters"): "#66799E",
    mark_translatable("Clusterers"): "#8659DB",
    mark_translatable("Learners"): "#0E8FB5",
    mark_translatable("Associators"): "#9A7B1C",
    mark_translatable("Evaluators"): "#C9508F",
    mark_translatable("Visualizers"): "#DB7F16",
    mark_translatable("Sub-flows"): "#B5603C",
    mark_translatable("Savers"): "#5A9A32",
}


class Theme(NamedTuple):
    """The colors of the user interface, as hex strings. Each is also a variable in `style.qss`."""

    chart: ChartStyle
    window: str
    canvas: str
    raised: str
    border: str
    wire: str
    hover: str
    selection: str
    accent: str
    success: str
    warning: str
    error: str
    note: str
    note_border: str

    @property
    def surface(self) -> str:
        return self.chart.background

    @property
    def text(self) -> str:
        return self.chart.text

    @property
    def muted(self) -> str:
        return self.chart.muted_text


_LIGHT_THEME = Theme(
    LIGHT_STYLE,
    window="#F4F5F8",
    canvas="#EDEFF4",
    raised="#FFFFFF",
    border="#D5D9E1",
    wire="#98A1B1",
    hover="#E6E9F0",
    selection="#DCE8FC",
    accent="#2468DB",
    success="#1E8E4E",
    warning="#A86500",
    error="#CC3333",
    note="#FFF8DC",
    note_border="#E6D9A3",
)
_DARK_THEME = Theme(
    DARK_STYLE,
    window="#272C35",
    canvas="#191C22",
    raised="#303642",
    border="#414856",
    wire="#6B7586",
    hover="#373E4B",
    selection="#2A4268",
    accent="#4C8DF6",
    success="#45BC78",
    warning="#E8AC45",
    error="#F47B76",
    note="#38352A",
    note_border="#5A5336",
)

_current_theme = _LIGHT_THEME


def get_theme() -> Theme:
    return _current_theme


def get_category_color(category: str) -> str:
    return _CATEGORY_COLORS.get(category, "#7C8697")


def with_opacity(color: str, opacity: float) -> QColor:
    result = QColor(color)
    result.setAlphaF(opacity)
    return result


def apply_saved_theme() -> None:
    global _current_theme
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    system_is_dark = app.styleHints().colorScheme() == Qt.ColorScheme.Dark
    preference = settings.get_saved_preference("theme")
    theme = _current_theme = (
        _DARK_THEME if preference == "dark" or (preference != "light" and system_is_dark) else _LIGHT_THEME
    )
    palette = QPalette(QColor(theme.raised), QColor(theme.window))
    role = QPalette.ColorRole
    for color, roles in (
        (theme.surface, [role.Base, role.ToolTipBase]),
        (theme.window, [role.AlternateBase]),
        (theme.text, [role.Text, role.WindowText, role.ButtonText, role.ToolTipText]),
        (theme.muted, [role.PlaceholderText]),
        (theme.accent, [role.Highlight, role.Accent, role.Link]),
        ("#FFFFFF", [role.HighlightedText]),
    ):
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    for color_role in role.Text, role.WindowText, role.ButtonText:
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(theme.wire))
    if not app.styleSheet():
        app.setStyle("Fusion")  # not translated
    app.setPalette(palette)
    colors = theme._asdict() | {
        "surface": theme.surface,
        "text": theme.text,
        "muted": theme.muted,
        "grid": theme.chart.grid,
    }
    template = Template((ASSETS_DIRECTORY / "style.qss").read_text(encoding="utf-8"))
    app.setStyleSheet(template.substitute(colors, assets=ASSETS_DIRECTORY.as_posix()))
