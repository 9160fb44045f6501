from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel


def create_class_label(model):
    return QLabel(model.label, textFormat=Qt.TextFormat.PlainText)
