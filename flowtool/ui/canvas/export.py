"""Export the canvas as a PNG, SVG or PDF file."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSizeF
from PySide6.QtGui import QColor, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.canvas.scene import FlowScene
from flowtool.ui.style.theme import get_theme
from flowtool.utils.files import write_atomically

IMAGE_EXTENSIONS = ".png", ".svg", ".pdf"
_MAX_SIDE_LENGTH = 16_000
_MAX_PIXEL_COUNT = 30_000_000


def export_image(scene: FlowScene, path: Path) -> None:
    """Write the whole flow to `path`, regardless of the viewport and the selection."""
    extension, bounds = path.suffix.lower(), scene.compute_bounds().adjusted(-30, -30, 30, 36)
    if extension not in IMAGE_EXTENSIONS:
        raise FlowtoolError(tr("Cannot save {file}: an image's name must end in .png, .svg or .pdf.", file=path.name))
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    if extension == ".svg":
        svg_generator = QSvgGenerator()
        svg_generator.setOutputDevice(buffer)
        svg_generator.setSize(bounds.size().toSize())
        svg_generator.setViewBox(QRectF(0, 0, svg_generator.width(), svg_generator.height()))
        _render_scene(scene, bounds, svg_generator)
    elif extension == ".pdf":
        pdf_writer = QPdfWriter(buffer)
        size = QSizeF(bounds.size() * 0.75)
        pdf_writer.setPageSize(QPageSize(size, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch))
        pdf_writer.setPageMargins(QMarginsF())
        _render_scene(scene, bounds, pdf_writer)
    else:
        width, height = bounds.width(), bounds.height()
        scale = min(2, _MAX_SIDE_LENGTH / max(width, height), (_MAX_PIXEL_COUNT / (width * height)) ** 0.5)
        image = QImage(max(1, round(width * scale)), max(1, round(height * scale)), QImage.Format.Format_RGB32)
        _render_scene(scene, bounds, image)
        image.save(buffer, "PNG")  # type: ignore[call-overload]
    with write_atomically(path) as file:
        file.write(buffer.data().data())


def _render_scene(scene: FlowScene, bounds: QRectF, device: QPaintDevice) -> None:
    selection, zoom = (scene.selected_node_ids, scene.selected_note_indices, scene.selected_links), scene.zoom
    scene.set_selection()
    scene.set_zoom(1)
    with QPainter(device) as painter:
        target_rect = QRectF(0, 0, device.width(), device.height())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(target_rect, QColor(get_theme().canvas))
        scene.render(painter, target_rect, bounds)
    scene.set_zoom(zoom)
    scene.set_selection(*selection)
