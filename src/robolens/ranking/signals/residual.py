"""A state that strays from its command, once the usual lag is allowed for."""

import numpy as np

from robolens.ranking.batch import Batch, extent, peak, per_pair
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene
from robolens.ranking.robust import median


@per_pair
def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """For each pair: the mean gap; the largest that lasts two beats, and its frames; and the same
    for the largest that no hurry or delay explains, as the command was never there lately.
    """
    beat = batch.profile.scales.beat
    state, expected = batch.by_beat(batch.followers) / beat, batch.by_beat(batch.expected) / beat
    state -= median(batch.sketch(batch.followers) - batch.sketch(batch.expected), axis=2)[
        ..., None
    ]  # offset's
    beats = np.arange(state.shape[2])
    # Until the first command has had time to act, the state owes it nothing.
    counts = batch.inside(len(beats), beat) & ((beats - 2) * beat >= batch.profile.following.lag[:, None])
    gaps = np.abs(state - expected) * counts
    nearby = [expected[..., (beats + shift).clip(0, len(beats) - 1)] for shift in range(-2, 2)]
    beyond = np.maximum(state - np.maximum.reduce(nearby), np.minimum.reduce(nearby) - state).clip(0) * counts
    mean = gaps.sum(axis=2, dtype=float) / np.maximum(counts.sum(axis=2), 1)
    return mean.astype(np.float32), *_worst(gaps, beat), *_worst(beyond, beat)


def _worst(gaps: np.ndarray, beat: int) -> tuple[np.ndarray, np.ndarray]:
    lasting = (gaps[..., :-1] + gaps[..., 1:]) / 2
    largest, at = peak(lasting)
    return largest, (extent(lasting, at, 0.4) + np.array([0, 2], np.int32)) * beat


def judge(scene: Scene, mean: np.ndarray, *worst: np.ndarray) -> Conclusions:
    followers, cohorts = scene.profile.joints.followers, scene.cohorts
    # A gripper that holds something stays short of its command by as much as the thing is wide.
    floor = scene.floor(0.14, gripper=0.9)[followers]

    def evidence(sizes: np.ndarray, largest: np.ndarray, frames: np.ndarray) -> Evidence:
        def clue(at: int, pair: int) -> Clue:
            curve = followers[pair]
            text = f"{scene.name(curve)} strays {scene.amount(curve, largest[at, pair])} from its command"
            return Clue(f"{text}, after the usual lag.", curve, frames[at, pair])

        return Evidence.by_curve("residual", sizes, clue)

    largest, frames, beyond, its_frames = worst
    plain = np.maximum(
        cohorts.excess(largest, floor, gross=5 * floor),
        cohorts.excess(mean, 0.6 * floor, gross=2 * floor, times=3),
    )
    yield evidence(scene.beyond_quirks(plain, followers), largest, frames)
    sizes = cohorts.excess(beyond, 1.45 * floor, gross=5 * floor, times=2)
    yield evidence(scene.beyond_quirks(sizes, followers), beyond, its_frames)
