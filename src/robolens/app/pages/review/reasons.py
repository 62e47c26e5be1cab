"""What the ranking and the checks hold against each episode."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from robolens.findings import Finding
from robolens.ranking.result import LABELS

if TYPE_CHECKING:
    from robolens.ranking.result import Ranking


def label(check: str) -> str:
    """A word or two for a kind of finding."""
    return LABELS.get(check) or check.replace("_", " ").capitalize()


class Reasons:
    """Findings by episode: errors, then the ranking's. Either source may be absent."""

    def __init__(self, episodes: int, ranking: "Ranking | None", checked: Iterable[Finding] | None) -> None:
        ranked = ranking.episodes if ranking else ()
        self.flagged = [each.episode for each in ranked if each.flagged]
        self.trims = {each.episode: each.trim for each in ranked if each.trim}
        self._findings = defaultdict(list, {e.episode: list(e.findings) for e in ranked if e.findings})
        for finding in checked or ():
            # What holds for most episodes tells none apart. Overview has it.
            if finding.severity != "note" and len(finding.episodes) <= max(1, episodes // 2):
                for id in finding.episodes:
                    self._findings[id].append(finding)
        self.kinds: dict[str, set[int]] = {}
        for id, findings in self._findings.items():
            findings.sort(key=lambda finding: finding.severity != "error")
            for finding in findings:
                self.kinds.setdefault(finding.check, set()).add(id)

    def of(self, episode: int) -> list[Finding]:
        """That episode's findings."""
        return self._findings.get(episode, [])
