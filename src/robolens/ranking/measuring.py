"""The one pass over the frames, which leaves a few numbers for each episode."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from robolens.datasets.block import Part
from robolens.findings import Finding
from robolens.ranking import signals
from robolens.ranking.batch import Batch, batches
from robolens.ranking.outline import Outline
from robolens.ranking.profile import Profile
from robolens.ranking.signals import duplicate

Measured = dict[str, tuple[np.ndarray, ...]]
"""Arrays with an entry for each episode: under "ids", "outline", and each signal's module name."""


def signals_for(profile: Profile) -> tuple[ModuleType, ...]:
    return (*signals.TRACKING, *signals.OTHERS) if len(profile.joints.followers) else signals.OTHERS


def measure_part(part: Part, profile: Profile) -> tuple[list[Measured], list[Finding]]:
    columns = profile.joints.columns
    measuring = [each for each in (*signals_for(profile), duplicate) if hasattr(each, "measure")]
    measured = []
    findings: list[Finding] = []
    for block in part.blocks(columns.keys):
        findings += block.findings
        if not block.rows:
            continue
        values = columns(block)
        episodes = [values[rows].T for _, rows in block.spans()]
        for group in batches(block.lengths.tolist(), columns.width):
            with np.errstate(all="ignore"):
                batch = Batch([episodes[at] for at in group], profile)
                measured.append(
                    {"ids": (block.episodes[group],), "outline": tuple(Outline.of(batch))}
                    | {each.__name__: each.measure(batch) for each in measuring}
                )
    return measured, findings


def joined(pieces: Sequence[Measured]) -> Measured:
    """All of them as one, by rising id."""
    order = np.argsort(np.concatenate([piece["ids"][0] for piece in pieces]))
    return {
        name: tuple(
            np.concatenate(arrays)[order] for arrays in zip(*(piece[name] for piece in pieces), strict=True)
        )
        for name in pieces[0]
    }
