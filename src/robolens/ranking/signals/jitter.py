"""Shaking or noise that lasts."""

import numpy as np

from robolens.display import number
from robolens.ranking.batch import Batch, ahead, extent, peak
from robolens.ranking.evidence import Clue, Evidence, Scene, Trait, Verdicts


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """The shaking that each curve keeps up for four beats, its frames, and the level of its quiet beats."""
    beat = batch.profile.scales.beat
    bends = ahead(batch.steps)
    # Speeding up or slowing down bends a curve one way. Only what goes to and fro is shaking.
    net = np.abs(np.diff(batch.steps[..., ::beat], append=np.float32(0)))
    shaking = (batch.by_beat(np.abs(bends, out=bends)) - net).clip(0) / beat
    pairs = (shaking[..., :-1] + shaking[..., 1:]) / 2
    lasting = np.minimum(
        np.minimum(pairs[..., :-2], pairs[..., 2:]), 2 * np.minimum(shaking[..., 1:-2], shaking[..., 2:-1])
    )
    level, at = peak(lasting)
    frames = (extent(lasting, at, 0.3) + np.array([0, 4], np.int32)) * beat
    ordered = np.sort(np.where(batch.inside(shaking.shape[2], beat), shaking, np.inf), axis=2)
    quiet = ordered[np.arange(len(level)), :, batch.lengths // beat // 3]
    return level, frames, quiet


def judge(scene: Scene, level: np.ndarray, frames: np.ndarray, quiet: np.ndarray) -> Verdicts:
    scales, cohorts = scene.profile.scales, scene.cohorts
    noisy = (
        scales.moving & scene.shared(quiet > 0.03) & (np.arange(level.shape[1]) < scene.profile.joints.states)
    )
    if len(curves := np.flatnonzero(noisy)):
        text = f"The state of {scene.names(curves)} is noisy in nearly every episode."
        yield Trait("jitter", text, "Look at the sensor, or filter these dimensions.", curves[0])

    def says(at: int, curve: int, sizes: np.ndarray, floor: float) -> str:
        times = sizes[at, curve] / max(usual[id(sizes)][at, curve], floor / 1000)
        how = (
            f"{number(float(times), 2)} times as much as usual"
            if times < 100
            else "where it is usually smooth"
        )
        return f"{scene.name(curve)} jitters by about {scene.amount(curve, sizes[at, curve] / 2)}, {how}"

    usual = {id(level): cohorts.usual(level), id(quiet): cohorts.usual(quiet)}
    bursts = cohorts.excess(level, np.where(scales.gripper, 0.02, 0.008) * scales.leeway, gross=0.2, times=2)
    steady = cohorts.excess(quiet, 0.004 * scales.leeway, gross=0.03)
    yield Evidence.by_curve(
        "jitter", bursts, lambda at, c: Clue(f"{says(at, c, level, 0.01)}.", c, frames[at, c])
    )
    yield Evidence.by_curve(
        "jitter",
        steady,
        lambda at, c: Clue(f"{says(at, c, quiet, 0.01)}, all along.", c, (0, scene.outline.lengths[at] - 1)),
    )
