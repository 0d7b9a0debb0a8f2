"""The offline HTML report, and the data of its figures."""

from varisource.report.options import ReportOptions
from varisource.report.page import render_report

__all__ = ["ReportOptions", "render_report"]
