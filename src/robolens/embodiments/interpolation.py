"""Decides for each dimension whether resampling treats it as a position, a rotation, a rate or a switch."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.datasets.edited import editable_features
from robolens.datasets.features import Feature
from robolens.datasets.interpolation import SWITCH_STEP, Interpolation, Kind
from robolens.embodiments.evidence import FrameSample
from robolens.embodiments.grouping import (
    cluster_features,
    find_rotations,
    orthonormal_starts,
    quaternion_starts,
)
from robolens.embodiments.inference import declared_deltas
from robolens.embodiments.model import Dimension, Embodiment, Joint, Pose

_MOST_LEVELS = 3
_SAMPLED_FRAMES = 512  # in which rotations are looked for
_WIDEST_WITH_ROTATIONS = 512
_NEVER_ADDED = ("quaternion", "rot6d", "matrix")
_ROTATIONS: dict[Pose, tuple[Kind, tuple[int, ...]]] = {
    "xyz_rot6d": ("rot6d", (3, 4, 5, 6, 7, 8)),
    "xyz_rotvec": ("rotvec", (3, 4, 5)),
    "matrix": ("matrix", (0, 1, 2, 4, 5, 6, 8, 9, 10)),
    "xyz_quat_xyzw": ("quaternion", (3, 4, 5, 6)),
    "xyz_quat_wxyz": ("quaternion", (3, 4, 5, 6)),
    "xyz_euler": ("angles", (3, 4, 5)),
    "xyz_euler_degrees": ("angles", (3, 4, 5)),
}


class InterpolationPlan(NamedTuple):
    """How each feature is resampled.

    Attributes:
        unknown: The actions that are taken as positions, though they look like deltas.
    """

    features: dict[str, list[Interpolation]]
    unknown: list[Dimension]


def plan_interpolation(dataset: Dataset, embodiment: Embodiment | None) -> InterpolationPlan:
    """It goes by the embodiment, then by names, and then by the values of a few episodes."""
    features = [each for each in editable_features(dataset) if each.is_numeric]
    joints = {joint.action: joint for joint in (embodiment.joints if embodiment else ()) if joint.action}
    groups = (*embodiment.states, *embodiment.actions) if embodiment else ()
    of_robot = {dimension for group in groups for dimension in group.dimensions}
    declared = declared_deltas(dataset, embodiment) if embodiment else []
    plan = InterpolationPlan({}, [])
    for feature in features:
        sample = FrameSample(dataset, (feature.key,))
        episodes = sample.values([(feature.key, dim) for dim in range(feature.width)])
        is_switch = _find_switches(episodes, feature.width)
        commands = {dim: joint for (key, dim), joint in joints.items() if key == feature.key}
        kinds = _rates(feature, commands, declared, is_switch)
        rotations, taken = [], set[int]()
        for rotation in _rotations(feature, embodiment, sample, episodes):
            is_rate = rotation.kind not in _NEVER_ADDED and not kinds.keys().isdisjoint(rotation.dims)
            if not is_rate and taken.isdisjoint(rotation.dims):
                rotations.append(rotation)
                taken.update(rotation.dims)
        # A rotation that is a delta would have to be composed, in an order that nothing states.
        plan.unknown.extend((feature.key, dim) for dim in sorted(taken) if kinds.get(dim) == "delta")
        by_kind: dict[Kind, list[int]] = defaultdict(list)
        for dim in (dim for dim in range(feature.width) if dim not in taken):
            if (feature.key, dim) in of_robot:
                kind = kinds.get(dim) or ("switch" if is_switch[dim] else "position")
            else:
                is_measured = feature.dtype.startswith("float") and not is_switch[dim]
                kind = kinds.get(dim) or ("position" if is_measured else "label")
            by_kind[kind].append(dim)
            if (
                kind == "position"
                and dim in commands
                and not commands[dim].state
                and _rests_at_zero(episodes, dim)
            ):
                plan.unknown.append((feature.key, dim))
        plan.features[feature.key] = rotations + [
            Interpolation(
                kind,
                tuple(dims),
                tuple(commands[dim].state if dim in commands else None for dim in dims if kind == "delta"),
            )
            for kind, dims in by_kind.items()
        ]
    return plan


def _rates(
    feature: Feature, commands: Mapping[int, Joint], declared: Collection[str], is_switch: np.ndarray
) -> dict[int, Kind]:
    """The dimensions that are a delta, or a commanded velocity. A measured velocity is like a position."""
    kinds: dict[int, Kind] = {}
    key = names.words(feature.key)
    paired = {joint.control for joint in commands.values() if joint.control}
    for dim, own in enumerate(names.dimension_words(feature)):
        joint = commands.get(dim)
        named, group = names.quantity(own) or names.quantity(key), joint.group if joint else ""
        if joint and joint.control:
            kind = joint.control
        elif is_switch[dim] and not names.quantity(own):
            continue
        elif named == "delta" or group in declared:
            kind = "delta"
        elif joint and named == "velocity":
            kind = "velocity"
        elif joint and len(paired) == 1 and not names.is_gripper(f"{feature.labels[dim]} {group}"):
            [kind] = paired  # such as the turns of a tool whose state is a quaternion
        else:
            continue
        if kind != "position":
            kinds[dim] = kind
    return kinds


def _rotations(
    feature: Feature, embodiment: Embodiment | None, sample: FrameSample, episodes: list[np.ndarray]
) -> Iterator[Interpolation]:
    """The surest first. They may overlap."""
    if not (feature.dtype.startswith("float") and episodes and feature.width <= _WIDEST_WITH_ROTATIONS):
        return
    poses = [
        (side.dims, action.pose)
        for action in (embodiment.actions if embodiment else ())
        for side in (action, *([embodiment.state(action.state)] if embodiment and action.state else []))
        if action.pose and side.feature == feature.key
    ]
    clusters = [each for named in cluster_features([feature]) for each in find_rotations(named, sample)]
    for dims, pose in (*poses, *((each.dims, each.pose) for each in clusters)):
        if pose:
            kind, places = _ROTATIONS[pose]
            yield Interpolation(kind, tuple(dims[at] for at in places))
    values = np.concatenate(episodes)
    values = values[:: len(values) // _SAMPLED_FRAMES + 1]
    pairs = orthonormal_starts(values)
    yield from (Interpolation("matrix", (*range(at, at + 9),)) for at in pairs if at + 3 in pairs)
    yield from (Interpolation("rot6d", (*range(at, at + 6),)) for at in pairs)
    yield from (Interpolation("quaternion", (*range(at, at + 4),)) for at in quaternion_starts(values))
    for each in clusters:
        if each.rotation and len(each.dims) in (3, 4):
            yield Interpolation("angles" if len(each.dims) == 3 else "quaternion", each.dims)


def _find_switches(episodes: list[np.ndarray], width: int) -> np.ndarray:
    """`[dims]`: whether it has only a few levels, or stands still and then jumps."""
    if not episodes:
        return np.zeros(width, bool)
    values, steps = np.concatenate(episodes), np.abs(np.concatenate([np.diff(e, axis=0) for e in episodes]))
    levels = 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
    changes = np.count_nonzero(steps, axis=0)
    jumps = steps.sum(axis=0) >= SWITCH_STEP * np.ptp(values, axis=0) * changes
    # One that is constant here may move in other episodes.
    return (levels > 1) & ((levels <= _MOST_LEVELS) | (jumps & (changes < 0.2 * len(steps))))


def _rests_at_zero(episodes: list[np.ndarray], dim: int) -> bool:
    """Whether a dimension has both signs, and keeps coming back to 0."""
    values = np.concatenate([each[:, dim] for each in episodes])
    low, high = np.quantile(values, [0.01, 0.99])
    crossings = np.mean([np.count_nonzero(np.diff(each[:, dim] > 0)) for each in episodes])
    return bool(low < 0 < high and abs(np.median(values)) < 0.1 * (high - low) and crossings >= 2)
