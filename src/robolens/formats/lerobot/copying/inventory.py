"""The list of all that a source holds, and of what the copy does with each item."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from robolens.display import counted
from robolens.findings import MESSAGE_CHARACTERS, Finding, Severity
from robolens.formats.lerobot.export_record import RECORD_FILE

_MOST_NAMED = 40
_MOST_FILES_APART = 3


class ItemKind(Enum):
    """The kinds of item, each with the words that a message puts before an item's name."""

    FILE = ""
    FEATURE = "the feature "
    INFO_FIELD = "the info.json field "
    EPISODE_FIELD = "the episode field "
    TASK_FIELD = "the task field "
    EPISODE = "the episode "
    SPLIT = "the split "
    STATISTIC = "the statistic "


@dataclass(frozen=True)
class ItemNotice:
    """Why some items are not in the copy, or may be wrong there. Their names follow `text`."""

    text: str
    remedy: str | None = None
    severity: Severity = "warning"


KEEP_SOURCE = "Keep the source if you need them."
MAY_BE_OUTDATED = ItemNotice(
    "Copied unchanged, though they may refer to frames, times, episodes or tasks that have moved",
    f"Correct them in the copy if they do. Its {RECORD_FILE} has the new ids and the trims.",
)
_PENDING = ItemNotice("Left behind, because robolens does not know how to copy them", KEEP_SOURCE)
_APPEARED = ItemNotice(
    "Left behind, because they appeared during the export", "Export again if you need them."
)

_Notices = dict[ItemKind, dict[str, ItemNotice]]


class Inventory:
    """A source's items. An item that is never marked as copied is reported as left behind."""

    def __init__(self) -> None:
        self._left_behind: _Notices = {kind: {} for kind in ItemKind}
        self._uncertain: _Notices = {kind: {} for kind in ItemKind}
        self._files: set[str] = set()

    def add(self, kind: ItemKind, names: Iterable[str]) -> None:
        """List items of the source."""
        self._left_behind[kind] |= dict.fromkeys(names, _PENDING)
        if kind is ItemKind.FILE:
            self._files.update(self._left_behind[kind])

    def add_new_files(self, files: Iterable[str]) -> None:
        """Leave behind those of `files` that have appeared since the source was listed."""
        self.leave_behind(ItemKind.FILE, (file for file in files if file not in self._files), _APPEARED)

    def pending(self, kind: ItemKind) -> list[str]:
        """The items about which nothing is decided yet."""
        return [name for name, notice in self._left_behind[kind].items() if notice is _PENDING]

    def left_behind(self, kind: ItemKind) -> dict[str, ItemNotice]:
        """The items that were given to `leave_behind`."""
        return {name: notice for name, notice in self._left_behind[kind].items() if notice is not _PENDING}

    def mark_copied(self, kind: ItemKind, names: Iterable[str]) -> None:
        """These items are in the copy, or belong to episodes and frames that the user left out."""
        for name in names:
            self._left_behind[kind].pop(name, None)

    def leave_behind(self, kind: ItemKind, names: Iterable[str], notice: ItemNotice) -> None:
        """These items are not in the copy."""
        for name in names:
            self._left_behind[kind][name] = notice
            self._uncertain[kind].pop(name, None)

    def mark_uncertain(self, kind: ItemKind, names: Iterable[str], notice: ItemNotice) -> None:
        """These items are in the copy, but may be wrong there."""
        self._uncertain[kind] |= dict.fromkeys(names, notice)

    @property
    def findings(self) -> list[Finding]:
        """One finding for each notice, which names its items."""
        names = defaultdict(list)
        for check, kind, name, notice in self._items():
            names[check, notice].append(kind.value + name)
        return [_finding(check, notice, its_names) for (check, notice), its_names in names.items()]

    def to_dict(self) -> dict[str, Any]:
        """`left_behind` and `copied_unchanged` for the export's record, where they have items."""
        lists = defaultdict(list)
        for check, kind, name, notice in self._items():
            lists[check].append({"kind": kind.name.lower(), "name": name, "reason": notice.text})
        return dict(lists)

    def _items(self) -> Iterator[tuple[str, ItemKind, str, ItemNotice]]:
        """Each item with its check. Many files that differ only in their numbers give one pattern."""
        for check, notices in (("left_behind", self._left_behind), ("copied_unchanged", self._uncertain)):
            groups = defaultdict(list)
            for kind in ItemKind:
                for name, notice in notices[kind].items():
                    groups[kind, notice, _file_pattern(name) if kind is ItemKind.FILE else name].append(name)
            for (kind, notice, pattern), names in groups.items():
                shown = names if len(names) <= _MOST_FILES_APART else [f"{pattern} ({len(names):,} files)"]
                yield from ((check, kind, name, notice) for name in shown)


def _finding(check: str, notice: ItemNotice, names: list[str]) -> Finding:
    """The message names as many items as fit into it, and the details name the others."""
    for count in range(min(len(names), _MOST_NAMED), -1, -1):
        rest = [counted(len(names) - count, "more item" if count else "item")] if count < len(names) else []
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
