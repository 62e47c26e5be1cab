"""The Review page: the ranked episodes beside the player, and verdicts on them."""

from robolens.app.pages import Page
from robolens.app.pages.review.review_page import ReviewView
from robolens.registry import register


@register
class ReviewPage(Page):
    name = "review"
    label = "Review"
    order = 30
    view = ReviewView
    commands = ("mark",)
