"""The list of all that a source holds, and of what the copy does with each item."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from robolens.display import pluralize
from robolens.findings import MESSAGE_CHARACTERS, Finding, Severity
from robolens.formats.lerobot.export_record import RECORD_FILE

_MOST_NAMED = 40
_MOST_FILES_APART = 3


class Notice(NamedTuple):
    """Why some items are not in the copy, or may be wrong there. Their names follow `text`."""

    text: str
    remedy: str | None = "Keep the source if you need them."
    severity: Severity = "warning"


MAY_BE_OUTDATED = Notice(
    "Copied unchanged, though they may refer to frames, times, episodes or tasks that have moved",
    f"Correct them in the copy if they do. Its {RECORD_FILE} has the new ids and the trims.",
)
_PENDING = Notice("Left behind, because robolens does not know how to copy them")


class Items:
    """A source's items of one kind. An item that is never marked as copied is reported as left behind.

    Attributes:
        kind: Its name in the export's record.
        prefix: The words that a message puts before an item's name.
    """

    def __init__(self, kind: str, prefix: str) -> None:
        self.kind, self.prefix = kind, prefix
        self.left_behind: dict[str, Notice] = {}
        self.uncertain: dict[str, Notice] = {}

    @property
    def pending(self) -> list[str]:
        """The items about which nothing is decided yet."""
        return [name for name, notice in self.left_behind.items() if notice is _PENDING]

    def add(self, *names: str) -> None:
        """List items of the source. They are pending."""
        self.leave_behind(_PENDING, *names)

    def mark_copied(self, *names: str) -> None:
        """Those that are pending are in the copy, or belong to episodes and frames that the user left out."""
        for name in names:
            if self.left_behind.get(name) is _PENDING:
                del self.left_behind[name]

    def leave_behind(self, notice: Notice, *names: str) -> None:
        """These items are not in the copy."""
        for name in names:
            self.left_behind[name] = notice
            self.uncertain.pop(name, None)

    def mark_uncertain(self, notice: Notice, *names: str) -> None:
        """These items are in the copy, but may be wrong there."""
        self.uncertain |= dict.fromkeys(names, notice)


class Inventory:
    """All items of a source, by kind."""

    def __init__(self) -> None:
        self.files = Items("file", "")
        self.features = Items("feature", "the feature ")
        self.info_fields = Items("info_field", "the info.json field ")
        self.episode_fields = Items("episode_field", "the episode field ")
        self.task_fields = Items("task_field", "the task field ")
        self.episodes = Items("episode", "the episode ")
        self.splits = Items("split", "the split ")
        self.statistics = Items("statistic", "the statistic ")

    def __iter__(self) -> Iterator[Items]:
        return iter(vars(self).values())

    def findings(self) -> list[Finding]:
        """One finding for each notice, which names its items."""
        names = defaultdict(list)
        for check, items, name, notice in self._reported():
            names[check, notice].append(items.prefix + name)
        return [_finding(check, notice, its_names) for (check, notice), its_names in names.items()]

    def to_dict(self) -> dict[str, Any]:
        """`left_behind` and `copied_unchanged` for the export's record, where they have items."""
        lists = defaultdict(list)
        for check, items, name, notice in self._reported():
            lists[check].append({"kind": items.kind, "name": name, "reason": notice.text})
        return dict(lists)

    def _reported(self) -> Iterator[tuple[str, Items, str, Notice]]:
        """Each item with its check. Many files that differ only in their numbers give one pattern."""
        groups = defaultdict(list)
        lists = [("left_behind", items, items.left_behind) for items in self]
        for check, items, notices in lists + [("copied_unchanged", each, each.uncertain) for each in self]:
            for name, notice in notices.items():
                is_file = items is self.files and not name.startswith("the ")  # some content is in words
                pattern = _file_pattern(name) if is_file else name
                groups[check, items, pattern, notice].append(name)
        for (check, items, pattern, notice), names in groups.items():
            shown = names if len(names) <= _MOST_FILES_APART else [f"{pattern} ({len(names):,} files)"]
            yield from ((check, items, name, notice) for name in shown)


def _finding(check: str, notice: Notice, names: list[str]) -> Finding:
    """The message names as many items as fit into it, and the details name the others."""
    for count in range(min(len(names), _MOST_NAMED), -1, -1):
        rest = [pluralize(len(names) - count, "more item" if count else "item")] if count < len(names) else []
        if len(message := f"{notice.text}: {', '.join([*names[:count], *rest])}.") <= MESSAGE_CHARACTERS:
            break
    others = names[count:_MOST_NAMED]
    if len(names) > _MOST_NAMED:
        others.append(f"and {len(names) - _MOST_NAMED:,} more that {RECORD_FILE} lists")
    details = (f"{', '.join(others)}.",) if others else ()
    return Finding(check, notice.severity, message, remedy=notice.remedy, details=details)


def _file_pattern(file: str) -> str:
    """The path with `*` for each number before its suffix."""
    stem, dot, suffix = file.rpartition(".")
    return re.sub(r"\d+", "*", stem) + dot + suffix if dot else re.sub(r"\d+", "*", file)
