"""A small renderer of convex solids, with flat shading, shadows on the table and the painter's algorithm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

Color = tuple[int, int, int]
Polygon = tuple[list[float], int]
"""Flat x, y pixel coordinates, and a colour packed as Pillow takes it."""

_LIGHT = np.array([0.35, -0.45, 0.82]) / np.linalg.norm([0.35, -0.45, 0.82])
_MIN_DEPTH = 0.004
_MIN_TABLE_DEPTH = 0.06  # the table is never nearer than this within the picture


@dataclass(frozen=True)
class Solid:
    """A convex, anticlockwise `[corners, 2]` outline, extruded along z, at one pose or `[frames, 4, 4]`."""

    outline: np.ndarray
    z: tuple[float, float]
    pose: np.ndarray
    color: Color
    cap: Color | None = None

    def corners(self, frames: int) -> np.ndarray:
        """`[frames, 2 * corners, 3]`: the bottom ring, then the top one."""
        local = np.concatenate([np.insert(self.outline, [2, 2], (z, 1), axis=1) for z in self.z])
        return (local @ np.broadcast_to(self.pose, (frames, 4, 4)).mT)[..., :3]

    def faces(self) -> list[tuple[np.ndarray, Color]]:
        """The sides, then the caps, each `[faces, corners]` anticlockwise from outside."""
        ring = np.arange(count := len(self.outline))
        after = np.roll(ring, -1)
        sides = np.stack([ring, after, after + count, ring + count], axis=1)
        return [(sides, self.color), (np.stack([ring[::-1], ring + count]), self.cap or self.color)]


@dataclass(frozen=True)
class PinholeCamera:
    """A camera at poses `[frames, 4, 4]`: x is right, y down and z ahead. `focal` is in picture widths."""

    pose: np.ndarray
    focal: float
    size: tuple[int, int]

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels `[frames, points, 2]` and depths `[frames, points]` of `[frames, points, 3]`."""
        local = (points - self.pose[:, None, :3, 3]) @ self.pose[:, :3, :3]
        return self.pixels(local), local[..., 2]

    def pixels(self, local: np.ndarray) -> np.ndarray:
        """`[..., 2]` for points `[..., 3]` in the camera's own frame."""
        scale = self.focal * self.size[0] / np.maximum(local[..., 2:], _MIN_DEPTH)
        return np.rint(local[..., :2] * scale + np.divide(self.size, 2))


def box(width: float, depth: float, bevel: float = 0) -> np.ndarray:
    """A rectangle's outline, with its corners cut off by `bevel`."""
    x, y = width / 2, depth / 2
    half = [(x, y - bevel), (x - bevel, y), (bevel - x, y), (-x, y - bevel)] if bevel else [(x, y), (-x, y)]
    return np.concatenate([half, np.negative(half)])


def disc(radius: float, corners: int = 16) -> np.ndarray:
    """A circle's outline."""
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def visible_faces(
    solids: Sequence[Solid], pinhole: PinholeCamera, *, in_order: bool = False
) -> Iterator[list[Polygon]]:
    """For each frame, the faces that the camera sees, in the order to paint them."""
    layers, depths = [], []
    for solid in solids:
        corners = solid.corners(len(pinhole.pose))
        pixels, depth = pinhole.project(corners)
        layer: list[list[Polygon]] = [[] for _ in pinhole.pose]
        for faces, color in solid.faces():
            normals = _normals(corners[:, faces])
            facing = np.sum(normals * (pinhole.pose[:, None, :3, 3] - corners[:, faces[:, 0]]), axis=-1) > 0
            light = 0.76 + 0.24 * (normals @ _LIGHT)
            shown = facing & (depth[:, faces] > _MIN_DEPTH).all(axis=-1)
            _add_polygons(layer, pixels[:, faces], shown, light[..., None] * color, pinhole)
        layers.append(layer)
        depths.append(depth.mean(axis=1))
    for frame, far_first in enumerate(np.argsort(np.negative(depths), axis=0).T):
        yield [face for at in (range(len(solids)) if in_order else far_first) for face in layers[at][frame]]


def shadow_polygons(solids: Sequence[Solid], pinhole: PinholeCamera, color: Color) -> list[list[Polygon]]:
    """For each frame, the solids' shadows on the table."""
    layer: list[list[Polygon]] = [[] for _ in pinhole.pose]
    # A shadow is convex, so its farthest corners in enough directions trace it.
    directions = disc(1, 20).T
    for solid in solids:
        corners = solid.corners(len(pinhole.pose))
        pixels, depth = pinhole.project(corners - corners[..., 2:] / _LIGHT[2] * _LIGHT)
        outline = np.take_along_axis(pixels, np.argmax(pixels @ directions, axis=1)[..., None], axis=1)
        shown = depth.min(axis=1, keepdims=True) > _MIN_DEPTH
        _add_polygons(layer, outline[:, None], shown, np.broadcast_to(color, (*shown.shape, 3)), pinhole)
    return layer


def table_polygons(outlines: np.ndarray, pinhole: PinholeCamera, color: Color) -> list[list[Polygon]]:
    """For each frame, the shapes `[shapes, corners, 2]` that lie on the table."""
    points = np.insert(outlines, 2, 0, axis=-1)
    local = (points - pinhole.pose[:, None, None, :3, 3]) @ pinhole.pose[:, None, :3, :3]
    # A corner behind the camera slides along its longer edge until it is in front.
    depth, edges = local[..., 2], [np.roll(local, step, axis=2) - local for step in (1, -1)]
    edge = np.where(np.abs(edges[0][..., 2:]) > np.abs(edges[1][..., 2:]), *edges)
    share = np.clip((_MIN_TABLE_DEPTH - depth) / np.maximum(edge[..., 2], 1e-9), 0, 1)
    local = local + share[..., None] * edge
    layer: list[list[Polygon]] = [[] for _ in pinhole.pose]
    shown = (depth > _MIN_TABLE_DEPTH).any(axis=-1)
    _add_polygons(layer, pinhole.pixels(local), shown, np.broadcast_to(color, (*shown.shape, 3)), pinhole)
    return layer


def _normals(faces: np.ndarray) -> np.ndarray:
    normals = np.cross(faces[..., 1, :] - faces[..., 0, :], faces[..., 2, :] - faces[..., 1, :])
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


def _add_polygons(
    layer: list[list[Polygon]],
    pixels: np.ndarray,
    shown: np.ndarray,
    colors: np.ndarray,
    pinhole: PinholeCamera,
) -> None:
    """Add the polygons `[frames, faces, corners, 2]` that are `shown` and reach into the picture."""
    shown = shown & ((pixels.max(axis=2) >= 0) & (pixels.min(axis=2) < pinhole.size)).all(axis=-1)
    outlines = pixels[shown].reshape(-1, 2 * pixels.shape[2]).tolist()
    packed = (colors[shown].astype(int) @ (1, 1 << 8, 1 << 16)).tolist()
    for frame, outline, color in zip(np.nonzero(shown)[0].tolist(), outlines, packed, strict=True):
        layer[frame].append((outline, color))
