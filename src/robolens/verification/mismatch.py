"""Where one episode differs from its recording, and how many such differences become few findings."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.datasets.features import Feature
from robolens.display import counted, episodes_named, names_listed, number
from robolens.findings import Finding
from robolens.verification.causes import KINDS, Cause

FRAMES, TASK = "frames", "task"
_FEW = 3


@dataclass(frozen=True)
class Mismatch:
    """One check that one episode fails.

    Attributes:
        column: A feature's key, `FRAMES` or `TASK`.
        frames: The first and the last bad frame.
        bad: How many frames are bad, of those `compared`. 0 where the cause says all there is to say.
        largest: The largest difference, which lies in `dimension`; for pictures, the largest mean one.
    """

    episode: int
    column: str
    cause: Cause
    frames: tuple[int, int] | None = None
    bad: int = 0
    compared: int = 0
    largest: float | None = None
    dimension: int | None = None
    path: str | None = None

    def at(self, frames: Sequence[int] | np.ndarray, compared: int) -> "Mismatch":
        """The same, at those rising bad frames."""
        return replace(self, frames=(int(frames[0]), int(frames[-1])), bad=len(frames), compared=compared)


def to_findings(mismatches: Iterable[Mismatch], features: Mapping[str, Feature]) -> list[Finding]:
    """One finding for each cause, those that explain most first."""
    groups: dict[tuple[str, str], list[Mismatch]] = {}
    for each in sorted(mismatches, key=lambda each: (list(KINDS).index(each.cause.check), each.episode)):
        kind = each.cause.kind
        groups.setdefault((each.cause.check, "" if kind.varies else each.cause.why), []).append(each)
    findings = []
    for group in groups.values():
        episodes = dict.fromkeys(each.episode for each in group)
        if group[0].cause.kind.local and len(episodes) <= _FEW:
            findings += [_finding([m for m in group if m.episode == id], features) for id in episodes]
        else:
            findings.append(_finding(group, features))
    return findings


def _finding(group: list[Mismatch], features: Mapping[str, Feature]) -> Finding:
    episodes = sorted({each.episode for each in group})
    first = min(group, key=lambda each: (each.episode, each.frames or (0, 0)))
    worst = max(group, key=lambda each: each.largest or 0)
    columns = list(dict.fromkeys(each.column for each in group))
    kind = first.cause.kind
    if not first.bad:
        rest = episodes[1:]
        message = f"In episode {first.episode}, {first.cause.why}."
        message += f" Likewise in {episodes_named(rest)}." if rest else ""
    else:
        message = _measured(group, first, worst, features)
        if kind.likely:
            whys = Counter(each.cause.why for each in group)
            why = whys.most_common(1)[0][0]
            message += f" Likely cause: {why}."
        elif why := first.cause.why:
            message += f" {why[0].upper()}{why[1:]}."
    spans = [each.frames for each in group if each.frames]
    feature = worst.column if worst.column in features else None
    return Finding(
        first.cause.check,
        "error",
        message,
        episodes=tuple(episodes),
        frames=(min(spans)[0], max(last for _, last in spans)) if spans and len(episodes) == 1 else None,
        feature=feature if worst.dimension is not None or len(columns) == 1 else first.column,
        dimension=worst.dimension,
        path=first.path,
        remedy=kind.remedy,
    )


def _measured(
    group: list[Mismatch], first: Mismatch, worst: Mismatch, features: Mapping[str, Feature]
) -> str:
    episodes = sorted({each.episode for each in group})
    columns = list(dict.fromkeys(each.column for each in group))
    feature = features.get(worst.column)
    pictures = feature is not None and feature.is_camera
    counted_ones = group if pictures else [each for each in group if each.column == first.column]
    bad, compared = sum(each.bad for each in counted_ones), sum(each.compared for each in counted_ones)
    names = names_listed(columns, most=None)
    text = (
        f"{'The task' if columns == [TASK] else names} {'differs' if len(columns) == 1 else 'differ'} "
        f"from the recording in {episodes_named(episodes)}: first at frame {(first.frames or (0,))[0]}"
        f"{f' of episode {first.episode}' if len(episodes) > 1 else ''}, "
        f"in {bad:,} of {counted(compared, 'picture' if pictures else 'frame')}{' compared' * pictures}"
    )
    if worst.largest is not None:
        text += f", by up to {number(worst.largest, 3)}{' in the mean' * pictures}"
    if feature and worst.dimension is not None:
        text += f" ({feature.labels[worst.dimension]})"
    return f"{text}."
