"""Rotations that show in the values, where names don't tell of them."""

from dataclasses import replace

import numpy as np

from robolens.embodiments.evidence import Sample
from robolens.embodiments.grouping import Cluster

_TOLERANCE = 0.01
_MORE_THAN_RADIANS = 4 * np.pi


def recognised(cluster: Cluster, sample: Sample) -> Cluster:
    """`cluster`, marked as the pose or rotation that its values are, if any."""
    width = len(cluster.dims)
    if cluster.rotation or cluster.pose not in (None, "xyz_euler") or (not cluster.pose and width < 4):
        return cluster
    values = _values(cluster, sample)
    if cluster.pose:
        in_degrees = len(values) and np.median(np.abs(values[:, 3:]).max(axis=1)) > _MORE_THAN_RADIANS
        return replace(cluster, pose="xyz_euler_degrees") if in_degrees else cluster
    if width == 9 and _orthonormal(values[:, 3:6], values[:, 6:9]):
        return replace(cluster, pose="xyz_rot6d")
    if width == 16 and _orthonormal(values[:, 0:3], values[:, 4:7]):
        row_major = _mostly(np.abs(values[:, 12:] - (0, 0, 0, 1)).sum(axis=1))
        return replace(cluster, pose="matrix") if row_major else replace(cluster, rotation=True)
    return replace(cluster, rotation=bool(_quaternions(values)))


def without_quaternions(cluster: Cluster, sample: Sample) -> list[Cluster]:
    """`cluster` with its quaternions set apart. Their values don't tell which of the four is w."""
    starts = _quaternions(_values(cluster, sample))
    turning = [cluster.dims[start : start + 4] for start in starts]
    rest = tuple(dim for dim in cluster.dims if not any(dim in dims for dims in turning))
    if not turning:
        return [cluster]
    apart = [Cluster("rotation", cluster.feature, dims, rotation=True) for dims in turning]
    return [Cluster(cluster.name, cluster.feature, rest), *apart] if rest else [cluster]


def _values(cluster: Cluster, sample: Sample) -> np.ndarray:
    episodes = sample.values([(cluster.feature, dim) for dim in cluster.dims])
    values = np.concatenate(episodes) if episodes else np.zeros((0, len(cluster.dims)))
    return values[:: len(values) // 256 + 1]


def _mostly(errors: np.ndarray) -> bool:
    return int((np.abs(errors) < _TOLERANCE).sum()) > 0.9 * len(errors)


def _orthonormal(first: np.ndarray, second: np.ndarray) -> bool:
    products = [(first * first, 1), (second * second, 1), (first * second, 0)]
    return all(_mostly(product.sum(axis=1) - expected) for product, expected in products)


def _quaternions(values: np.ndarray) -> list[int]:
    """Where runs of four columns start that turn but keep a length of 1."""
    starts: list[int] = []
    for start in range(values.shape[1] - 3):
        four = values[:, start : start + 4]
        clear = not starts or start >= starts[-1] + 4
        if clear and _mostly((four * four).sum(axis=1) - 1) and np.count_nonzero(np.ptp(four, axis=0)) > 2:
            starts.append(start)
    return starts
