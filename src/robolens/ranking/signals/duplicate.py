"""An episode that is another one again: exactly, but for noise, or cut differently."""

from functools import lru_cache, reduce

import numpy as np

from robolens.ranking.batch import Batch, peak, weighted_sum
from robolens.ranking.evidence import NEARLY_ALL, Clue, Conclusions, Evidence, Trait
from robolens.ranking.robust import median

_WIDTH = 24
_NEIGHBOURS = 4
_CLOSE = 0.004
_SAME = 1e-6


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """Two fingerprints of the moving curves, `[episodes, _WIDTH]` and `[episodes, 4]`.

    The first is of the whole. The second is of the poses at the two fastest moments that lie well
    apart, which a trim leaves as they are.
    """
    scales = batch.profile.scales
    curves = scales.moving | ~scales.moving.any()
    weights = curves.astype(np.float32)
    speed = reduce(np.add, (weighted_sum(piece.speeds, weights[at]) for at, piece in batch.by_curves()))
    first = peak(speed)[1]
    speed[np.abs(np.arange(speed.shape[1]) - first[:, None]) < 2 * scales.tempo] = 0
    moments = np.sort(np.stack([first, peak(speed)[1]], axis=1))
    poses = batch.values[np.arange(len(first))[:, None], :, moments][..., curves]
    poses[speed.max(axis=1) == 0] = np.nan
    return _projected(batch.sketch(batch.values)[:, curves], _WIDTH), _projected(poses, 4)


def judge(ids: np.ndarray, lengths: np.ndarray, prints: np.ndarray, moments: np.ndarray) -> Conclusions:
    """Over the whole dataset. Sorting brings copies together, so that no episode meets every other."""
    nearest, twin, usual = _nearest(lengths, prints)
    # Scripted episodes are all much alike, so a copy must also be far closer than neighbours usually are.
    copy = (nearest < max(min(_CLOSE, usual / 10), _SAME)) & (lengths > 1)
    if len(ids) > 2 and copy.mean() >= NEARLY_ALL:
        text = "Nearly every episode has an exact copy."
        yield Trait("duplicate", text, "See whether the dataset was merged with itself.", severity="warning")
        return

    order = np.argsort(moments[:, 0], kind="stable")
    same = np.pad(np.abs(np.diff(moments[order], axis=0)).max(axis=1) < _SAME / 100, 1)
    # What more than two episodes share, or many pairs do, is a scripted part of the task.
    pairs = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    recut = np.zeros(len(ids), bool)
    if same.sum() < 0.25 * len(ids):
        for one, other in ((order[pairs], order[pairs + 1]), (order[pairs + 1], order[pairs])):
            recut[one], twin[one] = ~copy[one], np.where(copy[one], twin[one], other)

    def clue(at: int) -> Clue:
        how = ", cut differently" if recut[at] else "" if nearest[at] < _SAME else ", but for noise"
        later = "the later " if twin[at] > at else ""
        text = f"It holds the same motion as {later}episode {ids[twin[at]]}{how}."
        return Clue(text, None, (0, lengths[at] - 1))

    yield Evidence("duplicate", np.where(copy | recut, np.where(ids[twin] < ids, 8.0, 2.5), 0), clue)


def _nearest(lengths: np.ndarray, prints: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each one's distance to the nearest of its length, that one's position, and the usual distance."""
    count = len(lengths)
    nearest, anyone, twin = np.full(count, np.inf), np.full(count, np.inf), np.arange(count)
    for key in prints.T[:3]:
        order = np.lexsort((key.round(6), lengths))
        ordered = prints[order]
        for gap in range(1, _NEIGHBOURS + 1):
            distance = np.sqrt(np.square(ordered[gap:] - ordered[:-gap]).mean(axis=1))
            for one, two in ((order[:-gap], order[gap:]), (order[gap:], order[:-gap])):
                anyone[one] = np.minimum(anyone[one], distance)
                closer = (lengths[one] == lengths[two]) & (distance < nearest[one])
                nearest[one[closer]], twin[one[closer]] = distance[closer], two[closer]
    return nearest, twin, float(median(anyone)) if count > 4 else np.inf


def _projected(values: np.ndarray, width: int) -> np.ndarray:
    """`[episodes, width]`, whose rms difference is about that of `[episodes, ...]`."""
    flat = values.reshape(len(values), -1).astype(float)
    return np.einsum("ef,wf->ew", flat, _signs(width, flat.shape[1])) / np.sqrt(flat.shape[1])


@lru_cache(maxsize=4)
def _signs(rows: int, columns: int) -> np.ndarray:
    """They look random, and are the same in every process and version."""
    return np.where(np.arange(rows * columns) ** 2 * 0.7548776662466927 % 1 < 0.5, -1.0, 1.0).reshape(
        rows, -1
    )
