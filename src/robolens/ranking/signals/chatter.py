"""A gripper that opens and closes again and again."""

import numpy as np

from robolens.ranking.batch import Batch, compact, extent, peak, per_curve
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait

_BEATS = 8


@per_curve
def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """For each gripper, the most strokes in two tempos and their frames; and the strokes in all."""
    scales = batch.profile.scales
    grippers = np.flatnonzero(scales.gripper)
    values = batch.values[:, compact(grippers)]
    # A stroke crosses the middle quarter of this episode's values. No encoder's step lands on an odd share.
    low, high = batch.low[:, grippers, None], batch.high[:, grippers, None]
    middle, margin = (
        (low + high) / 2,
        np.maximum(0.1273 * (high - low), np.where(scales.moving, 0.12, 1.5)[grippers, None]),
    )
    side = (values > middle + margin).view(np.int8) - (values < middle - margin).view(np.int8)
    flat = side.reshape(-1)
    entries = np.flatnonzero((flat != 0) & ((flat != np.roll(flat, 1)) | _starts(side.shape)))
    owner = entries // side.shape[2]
    strokes = entries[1:][(flat[entries[1:]] != flat[entries[:-1]]) & (owner[1:] == owner[:-1])]
    shape = (*side.shape[:2], side.shape[2] // scales.beat)
    counts = np.bincount(strokes // scales.beat, minlength=np.prod(shape)).reshape(shape)
    total = np.cumsum(np.pad(counts, [(0, 0), (0, 0), (_BEATS, 0)]), axis=2)
    recent = total[..., _BEATS:] - total[..., :-_BEATS]
    most, at = peak(recent)
    frames = (extent(recent, at, 0.6) + np.array([-_BEATS * 0.6, 1 - _BEATS * 0.4])) * scales.beat
    return most.astype(np.float32), frames.astype(np.int32), total[..., -1].astype(np.float32)


def judge(scene: Scene, most: np.ndarray, frames: np.ndarray, total: np.ndarray) -> Conclusions:
    grippers = np.flatnonzero(scene.profile.scales.gripper)
    if len(curves := grippers[scene.shared(most > 6)]):
        text = f"In nearly every episode {scene.names(curves)} opens and closes many times in a row."
        yield Trait("chatter", text, "Debounce the gripper's trigger.", curves[0])
    usual = scene.cohorts.usual(total)

    def clue(at: int, which: int) -> Clue:
        text = f"{scene.name(grippers[which])} chatters: it opens or closes {total[at, which]:.0f} times"
        return Clue(f"{text}, where {usual[at, which]:.0f} is usual.", grippers[which], frames[at, which])

    quick, many = (
        scene.cohorts.excess(most, 4.5, gross=8, times=2),
        scene.cohorts.excess(total, 9.5, times=2.5),
    )
    yield Evidence.by_curve("chatter", scene.beyond_quirks(np.maximum(quick, many), grippers) ** 2, clue)


def _starts(shape: tuple[int, ...]) -> np.ndarray:
    starts = np.zeros(shape, bool)
    starts[..., 0] = True
    return starts.reshape(-1)
