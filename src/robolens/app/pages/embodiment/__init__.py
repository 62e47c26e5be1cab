"""The Embodiment page: an editor for the groups of state and action dimensions."""

from robolens.app.pages import Page
from robolens.app.pages.embodiment.view import EmbodimentView
from robolens.app.session import Session
from robolens.findings import Finding
from robolens.registry import register


@register
class EmbodimentPage(Page):
    name = "embodiment"
    label = "Embodiment"
    order = 50
    view = EmbodimentView

    def button_for(self, session: Session, finding: Finding) -> str | None:
        return "Write modality.json" if finding.check == "no_modality" else None
