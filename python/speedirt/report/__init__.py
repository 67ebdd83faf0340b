"""The report of an analysis: one HTML file that needs no network and no scripts."""

from speedirt.report.page import render

__all__ = ["render"]
