"""Sorts dimensions into groups by their names, and recognises poses by their names or values."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.datasets import feature_names as names
from robolens.datasets.feature_names import Words, dimension_words
from robolens.datasets.features import Feature
from robolens.embodiments.evidence import FrameSample
from robolens.embodiments.model import POSE_WIDTHS, Group, Pose

_ROTATION_WORDS = r"\b(?:quat|quaternion|ori|orientation|rotation|rot|rotvec|euler|rpy)\b"
# How the names of a rotation's dimensions end. None is a rotation whose names do not say its format.
_QUATERNION = r"(?:q|quat|quaternion|r|rot|rotation|ori|orient|orientation)?"
_ROTATIONS: tuple[tuple[Pose | None, tuple[str, ...]], ...] = (
    ("xyz_quat_xyzw", tuple(f"{_QUATERNION} ?{axis}" for axis in "xyzw")),
    ("xyz_quat_wxyz", tuple(f"{_QUATERNION} ?{axis}" for axis in "wxyz")),
    ("xyz_euler", ("roll", "pitch", "yaw")),
    ("xyz_euler", (r"(?:euler|rpy) (?:\d|[xyz])",) * 3),
    ("xyz_rotvec", ("wx", "wy", "wz")),
    ("xyz_rotvec", (r"(?:rotvec|rot vec|axis angle|axisangle) (?:\d|[xyz])",) * 3),
    ("xyz_rot6d", (r"(?:6 d|rot 6) \w+",) * 6),
    (None, (r"(?:quat|quaternion) \d",) * 4),
    (None, tuple(f"(?:r|(?:rot|rotation|ori|orientation) ){axis}" for axis in "xyz")),
)
# The words in the name of a feature or a group that say which pose it is, if it has that pose's width.
_POSE_TITLES: dict[Pose, str] = {
    "xyz_rot6d": "rot 6|9 d|rotation 6",
    "xyz_rotvec": "rotvec|axis angle",
    "xyz_euler": "euler|rpy",
    "xyz_quat_xyzw": "xyzw",
    "xyz_quat_wxyz": "wxyz",
    "matrix": "matrix|transform|pose",
}
_TOLERANCE = 0.01
_MAX_RADIANS = 4 * np.pi


@dataclass(frozen=True)
class Cluster(Group):
    """Dimensions that belong together. The `name` is empty if the dimensions' names suggest none.

    Attributes:
        rotation: Whether it is a rotation without a position, or in an unknown format.
    """

    pose: Pose | None = None
    rotation: bool = False


def cluster_features(features: Sequence[Feature]) -> list[Cluster]:
    """The dimensions of all state features, or of all action features, in groups by their names."""
    return [each for feature in features for each in _cluster_by_names(feature, alone=len(features) == 1)]


def classify_group(group: Group, sample: FrameSample) -> Cluster:
    """Whether the group is joints, a pose or a rotation: by its dimensions' names, its own, or its values."""
    for cluster in cluster_features([sample.dataset.features[group.feature]]):
        if cluster.dims == group.dims and (cluster.pose or cluster.rotation):
            return _with_pose_from_values(cluster, sample)
    cluster = Cluster(group.name, group.feature, group.dims)
    return _with_pose_from_values(_with_pose_from_title(cluster, group.name, names.words(group.name)), sample)


def _cluster_by_names(feature: Feature, *, alone: bool) -> list[Cluster]:
    """A feature's dimensions in groups. Their names start with its key, unless it is `alone` on its side."""
    own, key = dimension_words(feature), names.words(feature.key)
    prefix = "" if alone else names.join_name(names.without_role(key)) or names.join_name(key)
    found = _find_poses(feature.key, own)
    taken = {dim for cluster in found for dim in cluster.dims}
    members: dict[str, list[int]] = defaultdict(list)
    for dim, name in _group_names(own, [dim for dim in range(feature.width) if dim not in taken]).items():
        members[name].append(dim)
    found += [Cluster(name, feature.key, tuple(dims)) for name, dims in members.items()]
    if len(found) == 1 and not found[0].pose:
        return [_with_pose_from_title(found[0], prefix or found[0].name, key)]
    found.sort(key=lambda cluster: cluster.dims)
    if len(found) == 1 and prefix:
        return [replace(found[0], name=prefix)]
    return [replace(each, name=names.join_name([prefix, each.name])) for each in found]


def _with_pose_from_title(cluster: Cluster, name: str, title: Words) -> Cluster:
    """`cluster` as `name`, marked as the pose or rotation that the `title` of its feature or group says."""
    text, width = " ".join(title), len(cluster.dims)
    for pose, pattern in _POSE_TITLES.items():
        if width == POSE_WIDTHS[pose] and re.search(pattern, text):
            return Cluster(name, cluster.feature, cluster.dims, pose)
    names_rotation = bool(re.search(_ROTATION_WORDS, text)) or "pose" in title
    rotation = cluster.rotation or (names_rotation and width > 2 and names.body_part(title) != "arm")
    return Cluster(name, cluster.feature, cluster.dims, rotation=rotation)


def _find_poses(key: str, own: Sequence[Words]) -> list[Cluster]:
    texts = [" ".join(names.without_role(name)) for name in own]

    def has_endings(start: int, endings: Sequence[str]) -> bool:
        run = texts[start : start + len(endings)]
        return len(run) == len(endings) and all(
            re.search(f"(?:^| ){ending}$", text) for ending, text in zip(endings, run, strict=True)
        )

    found, dim = [], 0
    while dim < len(own) - 2:
        quaternion = has_endings(dim, "xyzw") and texts[dim][:-1] == texts[dim + 3][:-1]
        is_rotation = quaternion or re.search(_ROTATION_WORDS, texts[dim])
        has_position = has_endings(dim, "xyz") and not is_rotation
        start = dim + 3 * has_position
        pose, endings = next((each for each in _ROTATIONS if has_endings(start, each[1])), (None, ()))
        dims = tuple(range(dim, start + len(endings)))
        # A shoulder's roll, pitch and yaw are three joints.
        joints = not has_position and pose == "xyz_euler" and names.body_part(own[dim]) not in ("", "eef")
        if not endings or joints or names.is_rate(own[dim]):
            dim += 1
            continue
        part = names.body_part(own[dim])
        name = names.join_name([names.side(own[dim]), part if part in ("base", "head") else "eef"])
        if has_position and pose:
            found.append(Cluster(name, key, dims, pose))
        else:
            found += [Cluster(f"{name}_position", key, dims[:3])] * has_position
            found.append(Cluster(f"{name}_rotation", key, dims[3 * has_position :], rotation=True))
        dim = dims[-1] + 1
    return found


def _group_names(own: Sequence[Words], dims: Sequence[int]) -> dict[int, str]:
    stems = Counter(names.stem(own[dim]) for dim in dims)
    owners = {names.limb_number(own[dim]) for dim in dims} - {""}
    repeats: Counter[Words] = Counter()
    result = {}
    for dim in dims:
        name = own[dim]
        side, part, stem = names.side(name), names.body_part(name), names.stem(name)
        repeats[name] += 1
        if part in ("waist", "base") and _starts_an_arm(own, dim):
            part = "arm"
        elif not part and stem[-1:] in (("x",), ("y",), ("z",)) and not names.is_rate(name):
            part = names.join_name([word for word in stem[:-1] if word != side]) or "position"
        elif not part and len(stems) > 1 and stems[stem] > 1:
            part = names.join_name([word for word in stem if word != side])
        number = names.limb_number(name) if len(owners) > 1 else ""
        if part and repeats[name] > 1:
            number = str(repeats[name])
        rate = names.quantity(name) if names.is_rate(name) else ""
        result[dim] = names.join_name([side, part, number, rate or ""])
    return result


def _starts_an_arm(own: Sequence[Words], dim: int) -> bool:
    """Many arms call their first joint `waist` or `base`. A body's waist has no side, and several joints."""
    following = own[dim + 1] if dim + 1 < len(own) else ()
    return (
        "shoulder" in following
        and names.side(following) == names.side(own[dim])
        and (dim == 0 or names.body_part(own[dim - 1]) != names.body_part(own[dim]))
    )


def _with_pose_from_values(cluster: Cluster, sample: FrameSample) -> Cluster:
    """`cluster`, marked as the pose or rotation that its values are, if any."""
    width = len(cluster.dims)
    if cluster.rotation or cluster.pose not in (None, "xyz_euler") or (not cluster.pose and width < 4):
        return cluster
    values = _values(cluster, sample)
    if cluster.pose:
        in_degrees = len(values) and np.median(np.abs(values[:, 3:]).max(axis=1)) > _MAX_RADIANS
        return replace(cluster, pose="xyz_euler_degrees") if in_degrees else cluster
    if width == 9 and _are_orthonormal(values[:, 3:6], values[:, 6:9]):
        return replace(cluster, pose="xyz_rot6d")
    if width == 16 and _are_orthonormal(values[:, 0:3], values[:, 4:7]):
        row_major = _mostly_zero(np.abs(values[:, 12:] - (0, 0, 0, 1)).sum(axis=1))
        return replace(cluster, pose="matrix") if row_major else replace(cluster, rotation=True)
    return replace(cluster, rotation=bool(quaternion_starts(values)))


def find_rotations(cluster: Cluster, sample: FrameSample) -> list[Cluster]:
    """`cluster`, marked or split where its values are a pose or rotation, unless it is named as joints."""
    title = names.words(cluster.name)
    if not cluster.pose and (names.body_part(title) not in ("", "eef") or names.is_rate(title)):
        return [cluster]
    if names.is_rate(names.words(cluster.feature)):
        return [replace(cluster, pose=None, rotation=False)]
    if not (cluster := _with_pose_from_values(cluster, sample)).rotation:
        return [cluster]
    # The values do not show which dimension of a quaternion is w, so it becomes a cluster of its own.
    starts = quaternion_starts(_values(cluster, sample))
    quaternions = [cluster.dims[start : start + 4] for start in starts]
    rest = tuple(dim for dim in cluster.dims if not any(dim in dims for dims in quaternions))
    apart = [Cluster("rotation", cluster.feature, dims, rotation=True) for dims in quaternions]
    return [Cluster(cluster.name, cluster.feature, rest), *apart] if rest and apart else [cluster]


def _values(cluster: Cluster, sample: FrameSample) -> np.ndarray:
    episodes = sample.values(cluster.dimensions)
    values = np.concatenate(episodes) if episodes else np.zeros((0, len(cluster.dims)))
    return values[:: len(values) // 256 + 1]


def _mostly_zero(errors: np.ndarray) -> bool:
    return int((np.abs(errors) < _TOLERANCE).sum()) > 0.9 * len(errors)


def _are_orthonormal(first: np.ndarray, second: np.ndarray) -> bool:
    products = [(first * first, 1), (second * second, 1), (first * second, 0)]
    return all(_mostly_zero(product.sum(axis=1) - expected) for product, expected in products)


def orthonormal_starts(values: np.ndarray) -> list[int]:
    """The first column of each six in `[frames, dims]` that change but stay two rows of a rotation."""
    sixes = ((start, values[:, start : start + 6]) for start in range(values.shape[1] - 5))
    return [at for at, six in sixes if np.ptp(six, axis=0).any() and _are_orthonormal(six[:, :3], six[:, 3:])]


def quaternion_starts(values: np.ndarray) -> list[int]:
    """The first column of each four in `[frames, dims]` that change but keep a norm of 1."""
    starts: list[int] = []
    for start in range(values.shape[1] - 3):
        four = values[:, start : start + 4]
        is_free = not starts or start >= starts[-1] + 4
        if is_free and _mostly_zero((four**2).sum(axis=1) - 1) and np.count_nonzero(np.ptp(four, axis=0)) > 2:
            starts.append(start)
    return starts
