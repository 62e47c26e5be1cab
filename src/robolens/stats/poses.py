"""Poses relative to other poses: `inverse(T_state) @ T_action`, in each notation.

Arrays hold their components first and their frames last, so that each operation runs along memory.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robolens.embodiments.model import Pose

_TINY = 1e-8


@dataclass(frozen=True)
class Notation:
    """How one way of writing poses is read, inverted and written back.

    A rotation is held as a quaternion `[4, 1, frames]` with w first, or as a matrix `[3, 3, frames]`.

    Attributes:
        position: The dimensions that hold x, y and z.
        read: `[dims, frames]` to the rotations, and the `[frames]` size that each was written with.
        invert: From rotations to their inverses: `[3, 3, frames]` for a position, and the
            square one for a rotation.
        write: Puts rotations `[rows, columns, steps, frames]` into `[dims, steps, frames]`.
    """

    position: slice
    read: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    invert: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    write: Callable[[np.ndarray, np.ndarray], None]


def is_zero(sizes: np.ndarray) -> np.ndarray:
    """Where the stored values are too near to zero to be a rotation. NaN is counted later."""
    return np.abs(sizes) < _TINY


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("i...,i...->...", vectors, vectors))


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array([first[i - 2] * second[i - 1] - first[i - 1] * second[i - 2] for i in range(3)])


def _read_rot6d(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first two rows, made orthonormal by Gram-Schmidt."""
    first_length = _length(values[3:6])
    first = values[3:6] / np.maximum(first_length, _TINY)
    second = values[6:9] - first * (first * values[6:9]).sum(axis=0)
    second_length = _length(second)
    second /= second_length
    return np.array([first, second, _cross(first, second)]), np.fmin(first_length, second_length)


def _invert_orthonormal(rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    transposed = rotations.swapaxes(0, 1)
    return transposed, transposed[:2]  # the third row is never written


def _write_rot6d(rotations: np.ndarray, out: np.ndarray) -> None:
    out[3:6], out[6:9] = rotations


def _read_matrix(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = values.reshape(4, 4, -1)[:3, :3]
    return rows, (rows[0] * _cross(rows[1], rows[2])).sum(axis=0)


def _invert_matrix(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true inverse, since stored matrices are only nearly orthonormal."""
    columns = np.array([_cross(rows[i - 2], rows[i - 1]) for i in range(3)])
    inverse = columns.swapaxes(0, 1) / (rows[0] * columns[0]).sum(axis=0)
    return inverse, inverse


def _write_matrix(rotations: np.ndarray, out: np.ndarray) -> None:
    out[0:3], out[4:7], out[8:11] = rotations
    out[12:15], out[15] = 0, 1


def _invert_quaternion(quaternions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    w, x, y, z = quaternions[:, 0]
    half = np.array(
        [
            [0.5 - y * y - z * z, x * y + w * z, x * z - w * y],
            [x * y - w * z, 0.5 - x * x - z * z, y * z + w * x],
            [x * z + w * y, y * z - w * x, 0.5 - x * x - y * y],
        ]
    )
    return 2 * half, np.array([[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]])


def _quaternion_notation(w: int, xyz: slice) -> Notation:
    def read(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        quaternions = np.concatenate([values[w, None], values[xyz]])
        length = _length(quaternions)
        return (quaternions / length)[:, None], length

    def write(rotations: np.ndarray, out: np.ndarray) -> None:
        # q and -q are one rotation: the one with w >= 0 is written.
        out[w] = np.abs(rotations[0, 0])
        out[xyz] = rotations[1:, 0] * np.copysign(1, rotations[0, 0])

    return Notation(slice(3), read, _invert_quaternion, write)


def _read_rotvec(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    angle = np.maximum(_length(values[3:]), 1e-30)
    quaternions = np.concatenate([np.cos(angle / 2)[None], values[3:] * (np.sin(angle / 2) / angle)])
    return quaternions[:, None], np.ones(len(angle))


def _write_rotvec(rotations: np.ndarray, out: np.ndarray) -> None:
    w, axis = rotations[0, 0], rotations[1:, 0]
    sine = np.maximum(_length(axis), 1e-30)
    # The arctangent takes w's sign, which picks the turn of at most half a circle.
    out[3:] = axis * (2 * np.arctan(sine / w) / sine)


def _euler_notation(radians_per_unit: float) -> Notation:
    """Roll, pitch and yaw: turns about the fixed x, y and z, in that order."""

    def read(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        halves = values[3:] * (radians_per_unit / 2)
        (cr, cp, cy), (sr, sp, sy) = np.cos(halves), np.sin(halves)
        w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
        y, z = cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy
        return np.array([w, x, y, z])[:, None], np.ones(len(w))

    def write(rotations: np.ndarray, out: np.ndarray) -> None:
        # By half the sum and half the difference of yaw and roll, which holds at gimbal lock too.
        w, x, y, z = rotations[:, 0]
        a, b, c, d = w - y, z + x, w + y, z - x
        total, difference = np.arctan2(b, a), np.arctan2(d, c)
        pitch = 2 * np.arctan(np.sqrt((c * c + d * d) / (a * a + b * b))) - np.pi / 2
        out[4] = pitch / radians_per_unit
        for dim, angle in ((3, total - difference), (5, total + difference)):
            out[dim] = (angle - 2 * np.pi * np.rint(angle / (2 * np.pi))) / radians_per_unit

    return Notation(slice(3), read, _invert_quaternion, write)


NOTATIONS: dict[Pose, Notation] = {
    "xyz_rot6d": Notation(slice(3), _read_rot6d, _invert_orthonormal, _write_rot6d),
    "matrix": Notation(slice(3, 12, 4), _read_matrix, _invert_matrix, _write_matrix),
    "xyz_rotvec": Notation(slice(3), _read_rotvec, _invert_quaternion, _write_rotvec),
    "xyz_quat_xyzw": _quaternion_notation(6, slice(3, 6)),
    "xyz_quat_wxyz": _quaternion_notation(3, slice(4, 7)),
    "xyz_euler": _euler_notation(1),
    "xyz_euler_degrees": _euler_notation(np.pi / 180),
}
