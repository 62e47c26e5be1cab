"""The Normalisation page: the values that the network will get, and the trainer's files."""

from robolens.app.pages import Page
from robolens.app.pages.normalisation.view import NormalisationView
from robolens.app.session import Session
from robolens.findings import Finding
from robolens.registry import register


@register
class NormalisationPage(Page):
    name = "normalisation"
    label = "Normalisation"
    order = 40
    view = NormalisationView
    commands = ("norm",)

    def button_for(self, session: Session, finding: Finding) -> str | None:
        """None for another trainer's files, since the page would change the session's trainer."""
        is_own = finding.action and session.trainer in (None, *finding.action.arguments[1:2])
        return super().button_for(session, finding) if is_own else None
