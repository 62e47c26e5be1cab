"""The Export page: a cleaned, edited, merged or split copy, and the verdicts for other tools."""

from typing import Any

from robolens.app.components import markup
from robolens.app.pages import Page
from robolens.app.pages.export.copy_form import CopyForm
from robolens.app.pages.export.options import ExportOptions
from robolens.app.pages.export.trim_form import TrimForm
from robolens.app.pages.export.verdict_list import VerdictList
from robolens.app.session import Session
from robolens.app.verdict_watcher import is_dropped
from robolens.app.view import View
from robolens.findings import Finding
from robolens.registry import register


class ExportView(View):
    """The form that writes a copy, beside its preview, the list of verdicts and their downloads."""

    options_class = ExportOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.form, self.verdicts = self.subview(CopyForm), self.subview(VerdictList)
        self.trims, half = self.subview(TrimForm), {"flex": "1 1 0", "min-width": "0"}
        self._layout = markup.row(
            markup.column(self.form, styles=half),
            markup.column(self.form.contents, self.trims, self.verdicts, gap=20, styles=half),
            gap=40,
        )

    def prefill(self, finding: Finding) -> None:
        self.form.prefill(finding)


@register
class ExportPage(Page):
    name = "export"
    label = "Export"
    order = 70
    view = ExportView
    commands = ("export",)

    def button_for(self, session: Session, finding: Finding) -> str | None:
        if finding.severity != "note" and is_dropped(session.verdict_snapshot, finding):
            return "Export without them" if finding.episode is None else "Export without it"
        return super().button_for(session, finding)
