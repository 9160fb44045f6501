"""Icons drawn from the Material Design Icons font.

The font file is read from qtawesome without importing it, which would load eleven more fonts at startup.
"""

import json
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QIconEngine, QPainter, QPainterPath, QPixmap, QRawFont, QTransform
from PySide6.QtWidgets import QToolButton

from flowtool.engine import Info
from flowtool.ui.style.theme import get_category_color, get_theme

_EM_SIZE = 512
_GLYPH_SCALE = 0.875
"""The size of a glyph as a fraction of its rectangle."""


@cache
def _load_font() -> tuple[QRawFont, dict[str, str]]:
    package = find_spec("qtawesome")
    assert package and package.origin
    directory = Path(package.origin).with_name("fonts")
    (font_path,), (charmap_path,) = (
        directory.glob(f"materialdesignicons6-*.{extension}") for extension in ("ttf", "json")
    )
    return QRawFont(font_path.read_bytes(), _EM_SIZE), json.loads(charmap_path.read_bytes())


@cache
def _get_glyph_path(name: str) -> QPainterPath:
    """Return the icon's path, centered on the origin in a unit square. An unknown `name` gives a puzzle icon."""
    font, code_points = _load_font()
    (glyph,) = font.glyphIndexesForString(chr(int(code_points.get(name, code_points["puzzle-outline"]), 16)))
    transform = QTransform.fromScale(_GLYPH_SCALE / _EM_SIZE, _GLYPH_SCALE / _EM_SIZE).translate(
        -_EM_SIZE / 2, _EM_SIZE * 3 / 8
    )
    path = transform.map(font.pathForGlyph(glyph))
    path.setFillRule(Qt.FillRule.WindingFill)
    return path


def paint_icon(painter: QPainter, rect: QRectF, name: str, color: str) -> None:
    size = min(rect.width(), rect.height())
    painter.fillPath(
        QTransform(size, 0, 0, size, rect.center().x(), rect.center().y()).map(_get_glyph_path(name)), QColor(color)
    )


def paint_icon_on_rounded_square(painter: QPainter, rect: QRectF, name: str, color: str) -> None:
    """Paint a white icon on a rounded square of `color`."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(color))
    painter.drawRoundedRect(rect, rect.width() / 4.5, rect.width() / 4.5)
    inset = rect.width() * 0.14
    paint_icon(painter, rect.adjusted(inset, inset, -inset, -inset), name, "#FFFFFF")


class _VectorIconEngine(QIconEngine):
    """An icon engine that paints vector paths, so icons are sharp at any size and device pixel ratio."""

    def __init__(
        self, draw: Callable[[QPainter, QRectF, str, str], None], name: str, color: str, disabled_color: str
    ) -> None:
        super().__init__()
        self._draw = draw
        self._name = name
        self._color = color
        self._disabled_color = disabled_color

    def clone(self) -> QIconEngine:
        return _VectorIconEngine(self._draw, self._name, self._color, self._disabled_color)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        color = self._disabled_color if mode == QIcon.Mode.Disabled else self._color
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._draw(painter, QRectF(rect), self._name, color)
        painter.restore()

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        if pixmap.isNull():  # QPainter logs warnings on an empty pixmap
            return pixmap
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            self.paint(painter, pixmap.rect(), mode, state)
        return pixmap


@cache
def _get_cached_icon(name: str, color: str, disabled_color: str) -> QIcon:
    return QIcon(_VectorIconEngine(paint_icon, name, color, disabled_color))


def get_icon(name: str, color: str = "") -> QIcon:
    return _get_cached_icon(name, color or get_theme().text, get_theme().wire)


@cache
def get_tile_icon(name: str, color: str) -> QIcon:
    return QIcon(_VectorIconEngine(paint_icon_on_rounded_square, name, color, color))


def get_node_icon(info: Info) -> QIcon:
    return get_tile_icon(info.icon, get_category_color(info.category))


def create_icon_button(icon_name: str, text: str) -> QToolButton:
    """Create an icon-only button with `text` as its tooltip and accessible name."""
    button = QToolButton()
    button.setObjectName("iconButton")
    button.setIcon(get_icon(icon_name, get_theme().wire))
    button.setToolTip(text)
    button.setAccessibleName(text)
    return button
