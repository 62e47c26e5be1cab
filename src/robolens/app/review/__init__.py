"""The Review view: ranked episodes beside the player, and verdicts on them."""

from robolens.app.review.view import ReviewView

__all__ = ["ReviewView"]
