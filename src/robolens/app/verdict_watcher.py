"""Keeps a session's verdicts up to date with what other tabs and processes write."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from robolens.app import computations
from robolens.findings import Finding

if TYPE_CHECKING:
    from robolens.app.session import Session
    from robolens.verdicts.marks import Mark
    from robolens.verdicts.review import Review

_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True)
class VerdictSnapshot:
    """All that the pages show of a `Review`, at one moment."""

    marks: Mapping[int, "Mark"]
    published: Mapping[int, "Mark"]
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, review: "Review") -> "VerdictSnapshot":
        """The review as its files are now."""
        return cls(dict(review.marks_as_opened), dict(review.published), tuple(review.findings))

    def keeps_the_same(self, other: "VerdictSnapshot") -> bool:
        """Whether both leave the same frames of the dataset, with the same findings."""
        return (self._left_out(), self.findings) == (other._left_out(), other.findings)

    def _left_out(self) -> dict[int, object]:
        marks = self.marks.items()
        return {id: (m.verdict == "drop", m.trim) for id, m in marks if m.verdict == "drop" or m.trim}


def sync_verdicts(session: "Session") -> None:
    """Look at the files of verdicts on a thread until the session ends. A script has no page to update."""
    if session.dispatch is None:
        return

    def look() -> object:
        """False while the session is up to date. Otherwise a new value each time, so that `Poll` calls."""
        review = session.verdicts.value
        if session.verdicts.error:
            computations.verdicts(session.dataset, session.review_file)  # raises while unreadable
        elif review is None or VerdictSnapshot.of(review) == session.verdict_snapshot:
            return False
        return object()

    def take_in() -> None:
        if session.verdicts.error:
            session.invalidate_verdicts()
        else:
            session.reload_verdicts()

    # Also on a page that shows only what the verdicts leave, and so never asks for them.
    session.verdicts.param.watch(lambda event: session.verdicts.request(), "outdated")
    session.verdicts.request()
    session.poll().start(look, take_in, seen=False, seconds=_SECONDS_BETWEEN_LOOKS)
