from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon

from flowtool.ui.style.icons import _VectorIconEngine, paint_icon


def test_empty_icon_size_logs_no_painter_warning(qapp, qtlog):
    engine = _VectorIconEngine(paint_icon, "close", "#000000", "#000000")
    assert engine.pixmap(QSize(0, 0), QIcon.Mode.Normal, QIcon.State.Off).isNull()
    assert not qtlog.records
