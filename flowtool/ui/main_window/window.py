"""The empty main window, which needs no slow imports and so shows immediately."""

from collections.abc import Callable

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow


class MainWindow(QMainWindow):
    activated = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.confirm_close: Callable[[], bool] = lambda: True
        self.setWindowTitle("flowtool")
        self.resize(QSize(1440, 900).boundedTo(self.screen().availableSize() - QSize(0, 32)))
        if isinstance(geometry := QSettings().value("window/geometry"), QByteArray):
            self.restoreGeometry(geometry)

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.confirm_close())

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.activated.emit()
