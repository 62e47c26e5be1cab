"""Learning a dataset's profile from a sample of its episodes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.ranking.batch import bridge
from robolens.ranking.columns import Columns, require_rows
from robolens.ranking.following import fit_following
from robolens.ranking.joints import Joints
from robolens.ranking.profile import Profile, Scales
from robolens.ranking.robust import median, quantiles, spread_out
from robolens.ranking.rotations import find_rotations, unflip, unwrap

_EPISODES = 48
_VALUES = 1 << 22


def survey(dataset: Dataset, ids: Sequence[int], joints: Joints) -> Profile:
    """The profile of the episodes `ids`. The sample goes by id, so the files' layout plays no part."""
    frames = max(256, _VALUES // (_EPISODES * joints.columns.width))
    read = partial(_read, columns=joints.columns, frames=frames)
    sample: dict[int, np.ndarray] = {}
    findings: list[Finding] = []
    left = list(ids)
    while left and not sample:  # again only if every file drawn is damaged
        drawn = {left[at] for at in spread_out(len(left), _EPISODES)}
        left = [id for id in left if id not in drawn]
        for episodes, found in map_parts(read, dataset.parts(drawn), "Learning what is usual", local=True):
            sample |= episodes
            findings += found
    require_rows(dataset, len(sample), findings)

    episodes_read = _in_common_units([sample[id] for id in sorted(sample)], joints)
    rotations = find_rotations(episodes_read)
    for each in episodes_read:
        for curve, turn, usual in rotations.angles:
            unwrap(each[curve], turn, usual)
        for curve, direction in rotations.quaternions:
            unflip(each[curve : curve + 4], direction)
    scales = _scales(episodes_read, joints)
    scaled = [
        ((each - scales.centre[:, None]) / scales.range[:, None]).astype(np.float32) for each in episodes_read
    ]
    scales = replace(scales, tempo=_tempo(scaled, scales, joints))
    return Profile(joints, dataset.fps, rotations, scales, fit_following(scaled, scales, joints))


def _read(part: Part, columns: Columns, frames: int) -> tuple[dict[int, np.ndarray], list[Finding]]:
    episodes, findings = {}, []
    for block in part.blocks(columns.keys):
        findings += block.findings
        values = columns(block) if block.rows else np.zeros(0)
        for id, rows in block.spans():
            curves = np.array(values[rows][:frames].T, np.result_type(values, np.float32), order="C")
            for curve in np.flatnonzero(~np.isfinite(curves).all(axis=1)):
                bridge(curves[curve], 0)
            episodes[id] = curves.clip(-1e30, 1e30, out=curves)
    return episodes, findings


def _in_common_units(episodes: list[np.ndarray], joints: Joints) -> list[np.ndarray]:
    """Those whose numbers are of the usual magnitude."""
    sizes = np.array([np.abs(each).mean(axis=1, dtype=float) for each in episodes])
    usual = median(sizes)
    odd = np.zeros(len(episodes), bool)
    for side in joints.sides.values():
        if (live := usual[side] > 0).any():
            ratio = median(sizes[:, side][:, live] / usual[side][live], axis=1)
            odd |= (ratio > 5) | (ratio < 0.2)
    return (
        episodes
        if odd.all()
        else [each for each, left_out in zip(episodes, odd, strict=True) if not left_out]
    )


def _scales(episodes: list[np.ndarray], joints: Joints) -> Scales:
    points = np.array([each[:, np.arange(64) * (each.shape[1] - 1) // 63] for each in episodes], float)
    lows, highs = quantiles(points, 0.015, 0.985, axis=2)  # one short of the extremes, which spikes own
    steps = [np.diff(each) for each in episodes]
    # Where a curve that is usually smooth leaps, its ends say nothing about its range.
    leap = np.array([np.abs(each).max(axis=1, initial=0) for each in steps]) / (highs - lows)
    torn = (leap > 0.5) & (median(leap) < 0.25)
    lows, highs = np.where(torn, median(lows), lows), np.where(torn, median(highs), highs)
    low, high = quantiles(lows, 0.1)[0], quantiles(highs, 0.9)[0]
    centre, span = (low + high) / 2, high - low
    varies = span > 1e-6 * np.abs(centre)
    # A gripper is open or shut nearly all the time, though how far it shuts depends on what it holds.
    extreme = np.abs(points - (lows + highs)[..., None] / 2) >= 0.42 * (highs - lows)[..., None]
    at_ends = median(extreme.mean(axis=2)) > 0.9
    bends = np.array([np.abs(np.diff(each)).sum(axis=1) / max(each.shape[1] - 1, 1) for each in steps])
    noise, flicker = quantiles(bends, 0.5, 0.95)
    pace = np.sqrt([np.einsum("cf,cf->c", each, each, dtype=float) / max(each.shape[1], 1) for each in steps])

    # A parked joint varies between episodes more than within them, or only flickers. An action with
    # no state may be a delta or a torque, which is rough by nature.
    roughness = median(pace / (points.std(axis=2) + 1e-9 * span + 1e-300))
    free = np.arange(len(span)) >= joints.states
    free[joints.leaders] = False
    smooth = max(0.3, 15 / median(np.array([each.shape[1] for each in episodes])))
    allowed = np.where(free, 1.2, np.where(joints.named_gripper, 2 * smooth, smooth))
    moving = varies & (quantiles(highs - lows, 0.8)[0] > 0.3 * span) & (roughness < allowed)
    moving[joints.followers] &= varies[joints.leaders]
    moving[joints.leaders] &= moving[joints.followers] | ~varies[joints.followers]
    moving[joints.leaders] |= moving[joints.followers]
    for side in joints.sides.values():
        moving[side] = moving[side] if moving[side].any() else varies[side]
    gripper = joints.named_gripper | (moving & at_ends)
    for one, other in ((joints.followers, joints.leaders), (joints.leaders, joints.followers)):
        gripper[one] |= gripper[other]

    # A joint that few episodes use is measured by those few, and a constant by its neighbours.
    rare = np.max([np.ptp(each, axis=1) for each in episodes], axis=0)
    noise = np.where(moving, noise, flicker)
    span = np.where(varies, span, np.where(rare > 1e-6 * np.abs(centre), rare, 0))
    for side in joints.sides.values():
        span[side] = np.where(span[side] > 0, span[side], span[side].max() or np.abs(centre[side]).max() or 1)
    return Scales(centre, span, (noise / span).astype(np.float32), moving, gripper, tempo=0)


def _tempo(episodes: list[np.ndarray], scales: Scales, joints: Joints) -> int:
    measured = np.arange(len(scales.range))[joints.measured]
    arm = measured[(scales.moving & ~scales.gripper)[measured]]
    length = int(median(np.array([each.shape[1] for each in episodes])))
    speeds = np.concatenate([np.abs(each[arm, 3::3] - each[arm, :-3:3]) / 3 for each in episodes], axis=1)
    brisk = float(median(quantiles(speeds, 0.95, axis=1)[0])) if speeds.size else 0
    return max(8, min(round(0.5 / brisk) if brisk > 1e-6 else length, length // 8))
