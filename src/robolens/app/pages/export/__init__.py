"""The Export page: a cleaned copy, and the verdicts in forms that other tools read."""

from robolens.app.pages import Page
from robolens.app.pages.export.view import ExportView
from robolens.registry import register


@register
class ExportPage(Page):
    name = "export"
    label = "Export"
    order = 70
    view = ExportView
    commands = ("export",)
