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

_POLL_SECONDS = 0.5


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

    def keeps_same_frames(self, other: "VerdictSnapshot") -> bool:
        """Whether both keep the same frames of the dataset, and have the same findings."""
        return (self._drops_and_trims(), self.findings) == (other._drops_and_trims(), other.findings)

    def _drops_and_trims(self) -> dict[int, object]:
        marks = self.marks.items()
        return {id: (m.verdict == "drop", m.trim) for id, m in marks if m.verdict == "drop" or m.trim}


def is_dropped(verdicts: VerdictSnapshot | None, finding: Finding) -> bool:
    """Whether the finding is about episodes that are all marked drop."""
    marks = verdicts.marks if verdicts else {}
    return bool(finding.episodes) and all(
        id in marks and marks[id].verdict == "drop" for id in finding.episodes
    )


def watch_verdicts(session: "Session") -> None:
    """Poll the files of verdicts until the session closes. In a script it does nothing."""
    if session.dispatch is None:
        return

    def look() -> object:
        """False while the session is up to date. Otherwise a new value each time, so that `Poll` calls."""
        review = session.verdicts.value
        if session.verdicts.error:
            computations.open_verdicts(session.disk.latest, session.review_file)  # raises while unreadable
        elif review is None or VerdictSnapshot.of(review) == session.verdict_snapshot:
            return False
        return object()

    def update_session() -> None:
        if session.verdicts.error:
            session.invalidate_verdicts()
        else:
            session.reload_verdicts()

    # Also on a page that shows only what the verdicts leave, and so never asks for them.
    session.verdicts.param.watch(lambda event: session.verdicts.request(), "outdated")
    session.verdicts.request()
    session.poll().start(look, update_session, seen=False, seconds=_POLL_SECONDS)
