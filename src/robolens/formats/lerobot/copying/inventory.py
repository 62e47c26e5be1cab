"""Everything that a source holds, and what the copy does with each item."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from robolens.findings import Finding, Severity
from robolens.formats.lerobot.export_record import RECORD_FILE

_MOST_NAMED = 40
_FEW_FILES = 3


class Kind(Enum):
    """The kinds of item, each with the words that a message puts before its name."""

    FILE = ""
    FEATURE = "the feature "
    INFO_FIELD = "the info.json field "
    EPISODE_FIELD = "the episode field "
    TASK_FIELD = "the task field "
    EPISODE = "the episode "
    SPLIT = "the split "
    STATISTIC = "the statistic "


@dataclass(frozen=True)
class Reason:
    """Why some items are not in the copy, or may be wrong there. `text` starts a sentence that names them."""

    text: str
    remedy: str | None = None
    severity: Severity = "warning"


KEEP_SOURCE = "Keep the source if you need them."
_UNKNOWN = Reason("Left behind, since robolens does not know how to copy them", KEEP_SOURCE)
_LATE = Reason("Left behind, since they appeared during the export", "Export again if you need them.")
MAY_BE_OLD = Reason(
    "Copied unchanged, though they may refer to frames, times, episodes or tasks that have moved",
    f"Correct them in the copy if they do. Its {RECORD_FILE} has the new ids and the trims.",
)


class Inventory:
    """The source's items. One that no part of the export accounts for is reported as left behind."""

    def __init__(self) -> None:
        self._left: dict[Kind, dict[str, Reason]] = {kind: {} for kind in Kind}
        self._files: set[str] = set()
        self._doubts: dict[Kind, dict[str, Reason]] = {kind: {} for kind in Kind}

    def add(self, kind: Kind, names: Iterable[str]) -> None:
        """List items of the source."""
        self._left[kind] |= dict.fromkeys(names, _UNKNOWN)
        if kind is Kind.FILE:
            self._files.update(self._left[kind])

    def add_late(self, files: Iterable[str]) -> None:
        """List the files that have appeared since the inventory was taken."""
        self.leave(Kind.FILE, (file for file in files if file not in self._files), _LATE)

    def pending(self, kind: Kind) -> list[str]:
        """The items that are not yet accounted for."""
        return [name for name, reason in self._left[kind].items() if reason is _UNKNOWN]

    def left(self, kind: Kind) -> dict[str, Reason]:
        """The items that are known to be left behind, each with its reason."""
        return {name: reason for name, reason in self._left[kind].items() if reason is not _UNKNOWN}

    def carry(self, kind: Kind, names: Iterable[str]) -> None:
        """These are in the copy, or belong to episodes and frames that the user left out."""
        for name in names:
            self._left[kind].pop(name, None)

    def leave(self, kind: Kind, names: Iterable[str], reason: Reason) -> None:
        """These are not in the copy."""
        for name in names:
            self._left[kind][name] = reason
            self._doubts[kind].pop(name, None)

    def doubt(self, kind: Kind, names: Iterable[str], reason: Reason) -> None:
        """These are in the copy, but may not be true of it."""
        self._doubts[kind] |= dict.fromkeys(names, reason)

    @property
    def findings(self) -> list[Finding]:
        """One finding for each reason, which names its items."""
        findings = []
        for check, items in (("left_behind", self._left), ("copied_unchanged", self._doubts)):
            by_reason = defaultdict(list)
            for kind, reason, name in _folded(items):
                by_reason[reason].append(kind.value + name)
            for reason, names in by_reason.items():
                more = f", and {len(names) - _MOST_NAMED:,} more that {RECORD_FILE} lists"
                named = ", ".join(names[:_MOST_NAMED]) + more * (len(names) > _MOST_NAMED)
                message = f"{reason.text}: {named}."
                findings.append(Finding(check, reason.severity, message, remedy=reason.remedy))
        return findings

    def to_dict(self) -> dict[str, Any]:
        """`left_behind` and `copied_unchanged` for the export's record, where they have items."""
        lists = {
            check: [
                {"kind": kind.name.lower(), "name": name, "reason": reason.text}
                for kind, reason, name in _folded(items)
            ]
            for check, items in (("left_behind", self._left), ("copied_unchanged", self._doubts))
        }
        return {check: items for check, items in lists.items() if items}


def _folded(items: dict[Kind, dict[str, Reason]]) -> Iterator[tuple[Kind, Reason, str]]:
    """Each item, but one pattern for many files that differ only in their numbers."""
    for kind, reasons in items.items():
        alike = defaultdict(list)
        for name, reason in reasons.items():
            alike[reason, _pattern(name) if kind is Kind.FILE else name].append(name)
        for (reason, pattern), names in alike.items():
            shown = names if len(names) <= _FEW_FILES else [f"{pattern} ({len(names):,} files)"]
            yield from ((kind, reason, name) for name in shown)


def _pattern(file: str) -> str:
    stem, dot, suffix = file.rpartition(".")
    return re.sub(r"\d+", "*", stem) + dot + suffix if dot else re.sub(r"\d+", "*", file)
