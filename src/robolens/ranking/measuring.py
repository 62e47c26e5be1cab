"""The one pass over the frames, which leaves a few numbers for each episode."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.parallel import settings
from robolens.ranking import signals
from robolens.ranking.batch import Batch, batches
from robolens.ranking.columns import Columns
from robolens.ranking.outline import Outline
from robolens.ranking.profile import Profile
from robolens.ranking.signals import duplicate

_WORK_PER_FRAME = 100  # bytes that the signals take for one pair of curves

Measured = dict[str, tuple[np.ndarray, ...]]
"""Arrays with an entry for each episode: under "ids", "outline", and each signal's module name."""


def signals_for(profile: Profile) -> tuple[ModuleType, ...]:
    return (*signals.TRACKING, *signals.OTHERS) if len(profile.joints.followers) else signals.OTHERS


def workers_that_fit(dataset: Dataset, ids: Sequence[int], columns: Columns) -> int:
    """How many of the longest episode can be measured at once in the memory budget. None is a refusal."""
    longest = max((dataset.episodes[id] for id in ids), key=lambda episode: episode.length)
    narrow = all(dataset.features[key].dtype in ("float16", "float32") for key in columns.keys)
    rows = longest.length * columns.width * (4 if narrow else 8)
    # Measuring takes a scaled copy, which is then rounded to float32 if it is wider.
    needed = int(rows * (1 if narrow else 1.5)) + longest.length * _WORK_PER_FRAME
    if needed > (budget := settings().memory):
        raise RobolensError(
            f"Episode {longest.id} of {dataset.name} has {longest.length:,} frames, and ranking it takes "
            f"more memory than the budget of {budget / 1e6:,.0f} MB. Give --memory {needed // 10**6 + 1}MB "
            "or more, or leave that episode out with --episodes."
        )
    return max(1, min(settings().workers, budget // max(rows + needed, 1)))


def measure_part(part: Part, profile: Profile) -> tuple[list[Measured], list[Finding]]:
    columns = profile.joints.columns
    measuring = [each for each in (*signals_for(profile), duplicate) if hasattr(each, "measure")]
    measured = []
    findings: list[Finding] = []
    for block in part.blocks(columns.keys):
        findings += block.findings
        if not block.rows:
            continue
        features = columns.pieces(block)
        episodes = [[feature[rows] for feature in features] for _, rows in block.spans()]
        for group in batches(block.lengths.tolist(), columns.width):
            with np.errstate(all="ignore"):
                batch = Batch([episodes[at] for at in group], profile)
                measured.append(
                    {"ids": (block.episodes[group],), "outline": tuple(Outline.of(batch))}
                    | {each.__name__: each.measure(batch) for each in measuring}
                )
        del block, features, episodes, batch  # or two long episodes are held while the next is read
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
