"""A state that strays from its command, once the usual lag is allowed for."""

import numpy as np

from robolens.ranking.batch import Batch, extent, peak
from robolens.ranking.evidence import Clue, Evidence, Scene, Verdicts
from robolens.ranking.robust import median


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """For each pair: the largest gap that lasts two beats, its frames, and the mean gap."""
    beat = batch.profile.scales.beat
    gaps = batch.followers - batch.expected
    gaps -= median(batch.sketch(gaps), axis=2)[..., None]  # a steady offset has its own signal
    sizes = batch.by_beat(np.abs(gaps, out=gaps)) / beat
    beats = np.arange(sizes.shape[2])
    # Until the first command has had time to act, the state owes it nothing.
    counts = batch.inside(len(beats), beat) & (beats * beat >= batch.profile.following.lag[:, None])
    sizes *= counts
    lasting = (sizes[..., :-1] + sizes[..., 1:]) / 2
    largest, at = peak(lasting)
    frames = (extent(lasting, at, 0.4) + np.array([0, 2], np.int32)) * beat
    return largest, frames, sizes.sum(axis=2) / np.maximum(counts.sum(axis=2), 1).astype(np.float32)


def judge(scene: Scene, largest: np.ndarray, frames: np.ndarray, mean: np.ndarray) -> Verdicts:
    scales, followers = scene.profile.scales, scene.profile.joints.followers
    # A gripper that holds something stays short of its command by as much as the thing is wide.
    floor = (np.where(scales.gripper, 0.9, 0.1) * scales.leeway)[followers]

    def clue(at: int, pair: int) -> Clue:
        curve = followers[pair]
        text = f"{scene.name(curve)} strays {scene.amount(curve, largest[at, pair])} from its command"
        return Clue(f"{text}, after the usual lag.", curve, frames[at, pair])

    brief = scene.cohorts.excess(largest, floor, gross=5 * floor)
    lasting = scene.cohorts.excess(mean, floor / 2, gross=2 * floor, times=3)
    yield Evidence.by_curve("residual", np.maximum(brief, lasting), clue)
