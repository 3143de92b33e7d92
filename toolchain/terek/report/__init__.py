"""One self-contained HTML page about an evaluation."""

from terek.report.page import write_report

__all__ = ["write_report"]
