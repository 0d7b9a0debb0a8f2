"""Figures, and the offline HTML report made of them."""

from varisource.report.page import render_report

__all__ = ["render_report"]
