"""The Export view: a cleaned copy, and the verdicts for other tools."""

from robolens.app.export.view import ExportPanel

__all__ = ["ExportPanel"]
