"""Saying where NaN and infinity are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from robolens.datasets.block import Block
from robolens.display import counted, episodes_named
from robolens.findings import Finding

CHECK = "non_finite"
_MOST_PER_FEATURE = 20
_REMEDY = "They are left out of the statistics. Drop or trim what holds them, and train on an export."


def locate_non_finite(block: Block, key: str) -> Iterator[Finding]:
    """One finding for each episode in which feature `key` has values that aren't finite."""
    bad = ~np.isfinite(block.flat(key))
    if not bad.any():
        return
    for (episode, rows), offset in zip(block.spans(), block.first_frames.tolist(), strict=True):
        if count := int(bad[rows].sum()):
            frames, dims = (
                np.flatnonzero(bad[rows].any(axis=1)) + offset,
                np.flatnonzero(bad[rows].any(axis=0)),
            )
            first, last = frames[0], frames[-1]
            when = f"frame {first}" if first == last else f"frames {first}-{last}"
            where = f"dimension {dims[0]}" if len(dims) == 1 else f"{len(dims)} dimensions"
            message = (
                f"{key} has {counted(count, 'NaN or infinite value')} in episode {episode}: {when}, {where}."
            )
            dimension = dims[0] if len(dims) == 1 else None
            yield Finding(CHECK, "warning", message, episode, (first, last), key, dimension, remedy=_REMEDY)


def condensed(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The findings by episode, with a feature that is not finite in many episodes told once."""
    by_feature: dict[str | None, list[Finding]] = {}
    for finding in sorted(findings, key=lambda each: each.episodes):
        if finding.check == CHECK:
            by_feature.setdefault(finding.feature, []).append(finding)
        else:
            yield finding
    for key, found in by_feature.items():
        if len(found) <= _MOST_PER_FEATURE:
            yield from found
            continue
        episodes = tuple(episode for finding in found for episode in finding.episodes)
        message = f"{key} has NaN or infinite values in {episodes_named(episodes)}."
        dimension = found[0].dimension if len({finding.dimension for finding in found}) == 1 else None
        yield replace(found[0], message=message, episodes=episodes, frames=None, dimension=dimension)
