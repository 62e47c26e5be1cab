"""Shaking or noise that lasts."""

import numpy as np

from robolens.ranking.batch import Batch, ahead, extent, peak, per_curve
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait


@per_curve
def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """The shaking that each curve keeps up for four beats, its frames, and the level of its quiet beats."""
    beat = batch.profile.scales.beat
    bends = ahead(batch.steps)
    # Speeding up or slowing down bends a curve one way. Only what goes to and fro is shaking.
    net = np.abs(np.diff(batch.steps[..., ::beat], append=np.float32(0)))
    net += 0.15 * np.abs(np.diff(batch.values[..., ::beat], append=batch.values[..., -1:]))  # haste is uneven
    shaking = (batch.by_beat(np.abs(bends, out=bends)) - net).clip(0) / beat
    pairs = (shaking[..., :-1] + shaking[..., 1:]) / 2
    lasting = np.minimum(
        np.minimum(pairs[..., :-2], pairs[..., 2:]), 2 * np.minimum(shaking[..., 1:-2], shaking[..., 2:-1])
    )
    level, at = peak(lasting)
    frames = (extent(pairs[..., :-2] + pairs[..., 2:], at, 0.3) + np.array([1, 3], np.int32)) * beat
    ordered = np.sort(np.where(batch.inside(shaking.shape[2], beat), shaking, np.inf), axis=2)
    quiet = ordered[np.arange(len(level)), :, batch.lengths // beat // 3]
    return level, frames, quiet


def judge(scene: Scene, level: np.ndarray, frames: np.ndarray, quiet: np.ndarray) -> Conclusions:
    profile, cohorts = scene.profile, scene.cohorts
    noisy = (profile.scales.moving & scene.shared(quiet > 0.015))[: profile.joints.states]
    if len(curves := np.flatnonzero(noisy)):
        text = f"The state of {scene.names(curves)} is noisy in nearly every episode."
        yield Trait("jitter", text, "Look at the sensor, or filter these dimensions.", curves[0])
    usual_level, usual_quiet = cohorts.usual(level), cohorts.usual(quiet)

    def says(curve: int, size: float, usual: float) -> str:
        often = (
            f"{size / usual:.0f} times as much as usual"
            if size < 100 * usual
            else "where it is usually smooth"
        )
        return f"{scene.name(curve)} jitters by about {scene.amount(curve, size / 2)}, {often}"

    def burst(at: int, curve: int) -> Clue:
        return Clue(f"{says(curve, level[at, curve], usual_level[at, curve])}.", curve, frames[at, curve])

    def steady(at: int, curve: int) -> Clue:
        text = f"{says(curve, quiet[at, curve], usual_quiet[at, curve])}, all along."
        return Clue(text, curve, scene.whole(at))

    floor = scene.floor(0.025, gripper=0.03)
    yield Evidence.by_curve(
        "jitter", scene.beyond_quirks(cohorts.excess(level, floor, gross=10 * floor, times=2)), burst
    )
    floor = scene.floor(0.004)
    yield Evidence.by_curve(
        "jitter", scene.beyond_quirks(cohorts.excess(quiet, floor, gross=8 * floor)), steady
    )
