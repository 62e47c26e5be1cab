"""Learning a dataset's profile from a sample of its episodes."""

from collections.abc import Sequence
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
from robolens.ranking.profile import Profile
from robolens.ranking.robust import median, spread_out
from robolens.ranking.rotations import find_rotations, unflip, unwrap
from robolens.ranking.scales import fit_scales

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
    scales = fit_scales(episodes_read, joints)
    scaled = [
        ((each - scales.centre[:, None]) / scales.range[:, None]).astype(np.float32) for each in episodes_read
    ]

    return Profile(joints, dataset.fps, rotations, scales, fit_following(scaled, scales, joints))


def _read(part: Part, columns: Columns, frames: int) -> tuple[dict[int, np.ndarray], list[Finding]]:
    episodes = {}
    findings: list[Finding] = []
    for block in part.blocks(columns.keys):
        findings += block.findings
        features = columns.pieces(block) if block.rows else []
        for id, rows in block.spans():
            values = np.hstack([feature[rows][:frames] for feature in features])
            curves = np.array(values.T, np.result_type(values, np.float32), order="C")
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
