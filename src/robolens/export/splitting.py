"""Deals a copy's episodes into parts: seeded, balanced by task and session, with duplicates on one side."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robolens.display import join_names, pluralize
from robolens.embodiments.loading import embodiment_or_none
from robolens.errors import RobolensError
from robolens.export.content import CopyContent
from robolens.export.mixing import duplicate_groups
from robolens.files import as_float
from robolens.findings import Finding
from robolens.ranking.rank import find_sessions

Fractions = str | Mapping[str, float]

_EXAMPLE = "as in train=0.9,val=0.1"
_TOLERANCE = 1.5e-3  # three times 0.333 is 1
_Unit = tuple[int, ...]  # episodes that stay together


@dataclass(frozen=True)
class SplitRequest:
    """The share of the episodes that each part gets, by its name, and the seed of the choice."""

    fractions: Mapping[str, float]
    seed: int = 0

    @classmethod
    def of(cls, fractions: Fractions, seed: int = 0) -> "SplitRequest":
        """What a user gave. Raises unless there are two or more parts whose fractions add up to 1."""
        if isinstance(fractions, str):
            pairs = [
                each.partition("=")[::2]
                for each in re.sub(r"\s*=\s*", "=", fractions).replace(",", " ").split()
            ]
        else:
            pairs = [(str(name), str(share)) for name, share in fractions.items()]
        shares: dict[str, float] = {}
        for name, text in pairs:
            if (share := as_float(text)) is None or not 0 < share < 1 + _TOLERANCE:
                raise RobolensError(f"The part {name!r} needs a fraction above 0 and below 1, {_EXAMPLE}.")
            if not re.fullmatch(r"\w[\w-]{0,99}", name):
                raise RobolensError(f"{name!r} cannot name a part's folder. Use letters, digits, _ and -.")
            if name.casefold() in map(str.casefold, shares):
                raise RobolensError(f"The part {name!r} is named twice. Give each once, {_EXAMPLE}.")
            shares[name] = share
        if len(shares) < 2:
            raise RobolensError(f"A split needs two or more parts, {_EXAMPLE}.")
        if abs((total := math.fsum(shares.values())) - 1) > _TOLERANCE:
            raise RobolensError(f"The fractions add up to {total:.4g}, and must add up to 1, {_EXAMPLE}.")
        if seed < 0:
            raise RobolensError(f"A seed is a whole number from 0, not {seed}.")
        return cls(shares, seed)

    def arguments(self) -> list[str]:
        """The same as a command's flags."""
        fractions = ",".join(f"{name}={share:g}" for name, share in self.fractions.items())
        return ["--fractions", fractions, *["--seed", str(self.seed)] * bool(self.seed)]


@dataclass(frozen=True)
class Strata:
    """What a split goes by. The ids are those of a `CopyContent.dataset`.

    Attributes:
        tasks, sessions: Each episode's.
        duplicates: The groups of episodes with the same motion.
    """

    tasks: Mapping[int, Hashable]
    sessions: Mapping[int, Hashable]
    duplicates: Sequence[_Unit]

    @classmethod
    def of(cls, content: CopyContent, save: bool = True) -> "Strata":
        """Each source is at least one session. They are found before the edits and the trims."""
        sessions: dict[tuple[int, int], Hashable] = {}
        for at, source in enumerate(content.sources):
            found = find_sessions(source.stored, embodiment_or_none(source.stored), save=save)
            sessions |= {(at, id): (at, session) for session, ids in enumerate(found) for id in ids}
        tasks = {id: episode.tasks for id, episode in content.dataset.episodes.items()}
        return cls(
            tasks, {id: sessions[place] for id, place in content.places.items()}, duplicate_groups(content)
        )


def split_content(
    content: CopyContent, request: SplitRequest, save: bool = True
) -> tuple[dict[str, tuple[int, ...]], Strata]:
    """The ids of each part, and the strata that they were drawn from."""
    part_sizes(len(content.dataset.episodes), request.fractions)  # refuses before the long work
    strata = Strata.of(content, save)
    return assign_parts(strata, request), strata


def part_sizes(count: int, fractions: Mapping[str, float]) -> dict[str, int]:
    """The episodes of each part, by largest remainder. Raises if one gets none."""
    exact = {name: count * share / sum(fractions.values()) for name, share in fractions.items()}
    sizes = {name: math.floor(each + 1e-9) for name, each in exact.items()}
    by_remainder = sorted(exact, key=lambda name: (-round(exact[name] - sizes[name], 9), exact[name]))
    for name in by_remainder[: count - sum(sizes.values())]:
        sizes[name] += 1
    if empty := [name for name, size in sizes.items() if not size]:
        way_out = "Give fewer parts."
        if count >= len(sizes):
            way_out = f"Give each part at least {math.ceil(1000 / count) / 1000:g}."
        raise RobolensError(
            f"Of {pluralize(count, 'episode')}, {join_names(empty)} would be empty. {way_out}"
        )
    return sizes


def assign_parts(strata: Strata, request: SplitRequest) -> dict[str, tuple[int, ...]]:
    """The rising ids of each part. The smallest is drawn first, and the largest gets what is left."""
    sizes, random = part_sizes(len(strata.tasks), request.fractions), np.random.default_rng(request.seed)
    grouped = {id for group in strata.duplicates for id in group}
    units = sorted([*strata.duplicates, *((id,) for id in strata.tasks if id not in grouped)])
    left = [units[at] for at in random.permutation(len(units))]
    *smaller, largest = sorted(sizes, key=sizes.__getitem__)
    parts = {}
    for name in smaller:
        parts[name] = _draw(left, sizes[name], strata)
        drawn = set(parts[name])
        left = [unit for unit in left if unit not in drawn]
    parts[largest] = left
    if empty := [name for name in sizes if not parts[name]]:
        raise RobolensError(
            f"{join_names(empty)} would be empty, because duplicates stay on one side, and there are only "
            f"{pluralize(len(units), 'different episode')}. Give fewer parts, or other fractions."
        )
    return {name: tuple(sorted(id for unit in parts[name] for id in unit)) for name in sizes}


def split_findings(strata: Strata, parts: Mapping[str, Sequence[int]]) -> list[Finding]:
    """Notes on what the parts are balanced by, and on tasks that a part lacks."""
    tasks, sessions = Counter(strata.tasks.values()), set(strata.sessions.values())
    over = f"{pluralize(len(tasks), 'task')} and {pluralize(len(sessions), 'session')}"
    message = f"The parts are balanced over {over}"
    if groups := len(strata.duplicates):
        message += f", and {pluralize(groups, 'group')} of duplicates stay{'s' * (groups == 1)} on one side"
    lacking = {name: len(tasks.keys() - {strata.tasks[id] for id in ids}) for name, ids in parts.items()}
    details = (
        f"{name} has no episode of {count:,} of the tasks." for name, count in lacking.items() if count
    )
    return [Finding("split", "note", f"{message}.", details=tuple(details))]


def _draw(units: Sequence[_Unit], size: int, strata: Strata) -> list[_Unit]:
    """About `size` episodes. Each next is of the task and the session that have had least of their share."""
    cells: dict[tuple[Hashable, Hashable], list[_Unit]] = {}
    for unit in units:
        cells.setdefault((strata.tasks[unit[0]], strata.sessions[unit[0]]), []).append(unit)
    waiting = list(cells.values())
    counts = np.array([sum(map(len, each)) for each in waiting], float)
    numbers: list[dict[Hashable, int]] = [{}, {}]
    # For the tasks, the sessions and the cells: the one that each cell belongs to, and what each is owed.
    owners = [
        np.array([known.setdefault(cell[at], len(known)) for cell in cells], int)
        for at, known in enumerate(numbers)
    ]
    owners.append(np.arange(len(cells)))
    owed = [np.bincount(each, counts) * size / max(counts.sum(), 1) for each in owners]
    is_open, drawn, room = np.ones(len(cells), bool), list[_Unit](), size
    while room > 0 and is_open.any():
        need = sum(each[owner] for each, owner in zip(owed, owners, strict=True))
        cell = int(np.where(is_open, np.round(need, 9), -np.inf).argmax())
        fits = (at for at in reversed(range(len(waiting[cell]))) if len(waiting[cell][at]) <= room)
        if (at := next(fits, None)) is None:
            is_open[cell] = False
            continue
        drawn.append(unit := waiting[cell].pop(at))
        room -= len(unit)
        for each, owner in zip(owed, owners, strict=True):
            each[owner[cell]] -= len(unit)
    return drawn or sorted(units, key=len)[: len(units) > 1]
