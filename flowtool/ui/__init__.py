"""The desktop window. No other package imports PySide6."""

lazy from flowtool.ui.application.launcher import launch_gui

__all__ = ["launch_gui"]
