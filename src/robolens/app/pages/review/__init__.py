"""The Review page: the ranked episodes beside the player, and verdicts on them."""

from robolens.app.pages import Page
from robolens.app.pages.review.review_page import ReviewView
from robolens.app.session import Session
from robolens.app.verdict_watcher import is_dropped
from robolens.findings import Finding
from robolens.registry import register


@register
class ReviewPage(Page):
    name = "review"
    label = "Review"
    order = 30
    view = ReviewView
    commands = ("mark",)

    def button_for(self, session: Session, finding: Finding) -> str | None:
        return None if is_dropped(session.verdict_snapshot, finding) else super().button_for(session, finding)
