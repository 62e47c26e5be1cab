"""An episode that is another one again, exactly or but for noise."""

import numpy as np

from robolens.ranking.evidence import Clue, Evidence, Scene, Trait, Verdicts
from robolens.ranking.robust import median

_WIDTH = 24
_NEIGHBOURS = 4
_CLOSE = 0.004


def fingerprints(scene: Scene) -> np.ndarray:
    """`[episodes, _WIDTH]` projections, whose rms difference is about that of the moving curves."""
    moving = scene.profile.scales.moving
    sketch = scene.outline.sketch[:, moving if moving.any() else slice(None)]
    flat = sketch.reshape(len(sketch), -1)
    # Signs that look random, and are the same in every run and version.
    signs = np.where(np.arange(flat.shape[1] * _WIDTH) ** 2 * 0.7548776662466927 % 1 < 0.5, -1.0, 1.0)
    return flat @ signs.reshape(-1, _WIDTH) / np.sqrt(flat.shape[1])


def judge(ids: np.ndarray, lengths: np.ndarray, prints: np.ndarray) -> Verdicts:
    """Over the whole dataset. Sorting brings copies together, so that no episode meets every other."""
    count = len(ids)
    nearest, twin = np.full(count, np.inf), np.arange(count)
    other = np.full(count, np.inf)
    for key in prints.T[:3]:
        order = np.lexsort((key.round(6), lengths))
        for gap in range(1, _NEIGHBOURS + 1):
            left, right = order[:-gap], order[gap:]
            distance = np.sqrt(((prints[left] - prints[right]) ** 2).mean(axis=1))
            for one, two in ((left, right), (right, left)):
                other[one] = np.minimum(other[one], distance)
                closer = (lengths[one] == lengths[two]) & (distance < nearest[one])
                nearest[one[closer]], twin[one[closer]] = distance[closer], two[closer]
    # Scripted episodes are all much alike, so a copy must also be far closer than neighbours usually are.
    usual = float(median(other)) if count > 4 else np.inf
    copy = (nearest < max(min(_CLOSE, usual / 10), 1e-6)) & (lengths > 1)
    if count > 2 and copy.mean() >= 0.8:
        text = "Nearly every episode has an exact copy."
        yield Trait("duplicate", text, "See whether the dataset was merged with itself.", severity="warning")
        return

    def clue(at: int) -> Clue:
        how = "the same motion as" if nearest[at] < 1e-6 else "the same motion, but for noise, as"
        which = "this one came first" if ids[twin[at]] > ids[at] else "that one came first"
        return Clue(f"It holds {how} episode {ids[twin[at]]}; {which}.", None, (0, lengths[at] - 1))

    yield Evidence("duplicate", np.where(copy, np.where(ids[twin] < ids, 8.0, 2.0), 0), clue)
