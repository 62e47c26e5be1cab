"""Waiting before the motion starts, or after it has ended."""

from collections.abc import Sequence

import numpy as np

from robolens.findings import Finding
from robolens.ranking.batch import Batch, compact
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait
from robolens.ranking.robust import median


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """`[episodes, 2]`: the frames spent near the first pose and the last; then those spent right at it."""
    scales, measured = batch.profile.scales, batch.profile.joints.measured
    moving, lengths, noise = np.flatnonzero(scales.moving[measured]), batch.lengths, scales.noise[:, None]
    groups = [moving[(moving >= each.start) & (moving < each.stop)] for each, _ in batch.by_curves()]
    rests = []
    for leeway in (np.maximum(np.where(scales.gripper[:, None], 0.1, 0.04), 4 * noise), 1e-4 + 3 * noise):
        counts = []
        for end in (0, -1):
            away = np.zeros((len(lengths), batch.values.shape[2]), bool)
            for curves in groups:
                values = batch.values[:, compact(curves)]
                away |= (np.abs(values - values[..., end, None]) > leeway[curves].astype(np.float32)).any(
                    axis=1
                )
            away[:, :-1] &= away[:, 1:]  # one stray frame is no motion
            count = lengths - away.shape[1] + away[:, ::-1].argmax(axis=1) - 1 if end else away.argmax(axis=1)
            counts.append(np.where(away.any(axis=1), count.clip(0), lengths))
        rests.append(np.stack(counts, axis=1).astype(np.float32))
    return tuple(rests)


def judge(scene: Scene, idle: np.ndarray, frozen: np.ndarray) -> Conclusions:
    tempo, lengths, cohorts = scene.profile.scales.tempo, scene.outline.lengths, scene.cohorts
    usual = cohorts.usual(idle)
    if not scene.profile.scales.moving.any():
        yield Trait(
            "idle_start",
            "Nothing moves in nearly any episode.",
            "See whether the right features were recorded.",
            severity="warning",
        )
        return
    if scene.shared((idle[:, 0] > 2 * tempo) & (idle[:, 0] > 0.15 * lengths)):
        wait = scene.seconds(float(median(idle[:, 0])))
        text = f"Nearly every episode starts with the robot at rest, usually for {wait}."
        yield Trait("idle_start", text, "A policy may learn to wait for ever. Trim the starts.")

    # A final hold is normal, so the end is given more time.
    floor = np.array([1.5, 3]) * (cohorts.usual(lengths) / 12).clip(tempo, 2 * tempo)[:, None]
    sizes = np.maximum(*(_beyond(scene, each, floor) for each in (idle, frozen))) ** 1.5

    # A curve that wanders as fast as ever, but has not yet got far, is not at rest.
    passed = np.stack([scene.outline.path_frames, lengths[:, None] - 1 - scene.outline.path_frames], axis=1)
    sizes /= np.where(((passed < idle[..., None]).mean(axis=2) > 0.8 * idle / lengths[:, None]), 2, 1)

    def start(at: int) -> Clue:
        if idle[at, 0] == lengths[at]:
            return Clue("The robot never moves.", None, (0, lengths[at] - 1))
        own, others = scene.seconds(idle[at, 0]), scene.seconds(usual[at, 0])
        text = f"The robot rests for the first {own}, where {others} is usual."
        return Clue(text, None, (0, int(idle[at, 0]) - 1))

    def end(at: int) -> Clue:
        own, others = scene.seconds(idle[at, 1]), scene.seconds(usual[at, 1])
        text = f"The robot rests for the last {own}, where {others} is usual."
        return Clue(text, None, (lengths[at] - int(idle[at, 1]), lengths[at] - 1))

    never = idle[:, 0] == lengths
    yield Evidence(
        "idle_start", np.where(never & ~scene.shared(never), np.maximum(sizes[:, 0], 8), sizes[:, 0]), start
    )
    yield Evidence("idle_end", np.where(never, 0, sizes[:, 1]), end)


def _beyond(scene: Scene, frames: np.ndarray, floor: np.ndarray) -> np.ndarray:
    extra = frames - scene.cohorts.usual(frames)
    return extra.clip(0) / np.maximum(4 * scene.cohorts.spread(extra), floor)


def suggested_trim(findings: Sequence[Finding], length: int, margin: int) -> tuple[int, int] | None:
    """The frames to keep, given an episode's findings. `margin` spares the slow edges of the motion."""
    idle = {each.check: each.frames for each in findings if each.frames}
    first = max(idle["idle_start"][1] + 1 - margin, 0) if "idle_start" in idle else 0
    last = min(idle["idle_end"][0] - 1 + 2 * margin, length - 1) if "idle_end" in idle else length - 1
    if idle.get("idle_start") == (0, length - 1) or first >= last or (first, last) == (0, length - 1):
        return None
    return first, last
