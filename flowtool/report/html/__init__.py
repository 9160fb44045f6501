"""The single-file HTML report."""

lazy from flowtool.report.html.page import write_report

__all__ = ["write_report"]
