"""A small painter of convex solids: flat shading, shadows on the table, far before near."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

Color = tuple[int, int, int]
Polygon = tuple[list[float], int]
"""Flat x, y pixel coordinates, and a colour packed as Pillow takes it."""

_SUN = np.array([0.35, -0.45, 0.82]) / np.linalg.norm([0.35, -0.45, 0.82])
_NEAREST = 0.004
_NEAREST_FLAT = 0.06  # the table is never nearer than this within the picture


@dataclass(frozen=True)
class Solid:
    """A convex outline `[corners, 2]`, anticlockwise, drawn out along z, at `[frames, 4, 4]` or one pose."""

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
class Lens:
    """A pinhole at `[frames, 4, 4]`, with x to the right, y down and z ahead. `focal` is in widths."""

    pose: np.ndarray
    focal: float
    size: tuple[int, int]

    def seen(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels `[frames, points, 2]` and depths `[frames, points]` of `[frames, points, 3]`."""
        local = (points - self.pose[:, None, :3, 3]) @ self.pose[:, :3, :3]
        return self.pixels(local), local[..., 2]

    def pixels(self, local: np.ndarray) -> np.ndarray:
        """`[..., 2]` for points `[..., 3]` in the lens's own frame."""
        scale = self.focal * self.size[0] / np.maximum(local[..., 2:], _NEAREST)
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


def painted(solids: Sequence[Solid], lens: Lens, *, in_order: bool = False) -> Iterator[list[Polygon]]:
    """For each frame, the faces that the lens sees, in the order to paint them."""
    layers, depths = [], []
    for solid in solids:
        corners = solid.corners(len(lens.pose))
        pixels, depth = lens.seen(corners)
        layer: list[list[Polygon]] = [[] for _ in lens.pose]
        for faces, color in solid.faces():
            normals = _normals(corners[:, faces])
            facing = np.sum(normals * (lens.pose[:, None, :3, 3] - corners[:, faces[:, 0]]), axis=-1) > 0
            light = 0.76 + 0.24 * (normals @ _SUN)
            shown = facing & (depth[:, faces] > _NEAREST).all(axis=-1)
            _collect(layer, pixels[:, faces], shown, light[..., None] * color, lens)
        layers.append(layer)
        depths.append(depth.mean(axis=1))
    for frame, far_first in enumerate(np.argsort(np.negative(depths), axis=0).T):
        yield [face for at in (range(len(solids)) if in_order else far_first) for face in layers[at][frame]]


def shadows(solids: Sequence[Solid], lens: Lens, color: Color) -> list[list[Polygon]]:
    """For each frame, what the solids shade of the table."""
    layer: list[list[Polygon]] = [[] for _ in lens.pose]
    # A shadow is convex, so its farthest corners in enough directions trace it.
    directions = disc(1, 20).T
    for solid in solids:
        corners = solid.corners(len(lens.pose))
        pixels, depth = lens.seen(corners - corners[..., 2:] / _SUN[2] * _SUN)
        outline = np.take_along_axis(pixels, np.argmax(pixels @ directions, axis=1)[..., None], axis=1)
        shown = depth.min(axis=1, keepdims=True) > _NEAREST
        _collect(layer, outline[:, None], shown, np.broadcast_to(color, (*shown.shape, 3)), lens)
    return layer


def flat(outlines: np.ndarray, lens: Lens, color: Color) -> list[list[Polygon]]:
    """For each frame, the shapes `[shapes, corners, 2]` that lie on the table."""
    points = np.insert(outlines, 2, 0, axis=-1)
    local = (points - lens.pose[:, None, None, :3, 3]) @ lens.pose[:, None, :3, :3]
    # A corner behind the lens slides along its longer edge until it is in front.
    depth, edges = local[..., 2], [np.roll(local, step, axis=2) - local for step in (1, -1)]
    edge = np.where(np.abs(edges[0][..., 2:]) > np.abs(edges[1][..., 2:]), *edges)
    share = np.clip((_NEAREST_FLAT - depth) / np.maximum(edge[..., 2], 1e-9), 0, 1)
    local = local + share[..., None] * edge
    layer: list[list[Polygon]] = [[] for _ in lens.pose]
    shown = (depth > _NEAREST_FLAT).any(axis=-1)
    _collect(layer, lens.pixels(local), shown, np.broadcast_to(color, (*shown.shape, 3)), lens)
    return layer


def _normals(faces: np.ndarray) -> np.ndarray:
    normals = np.cross(faces[..., 1, :] - faces[..., 0, :], faces[..., 2, :] - faces[..., 1, :])
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


def _collect(
    layer: list[list[Polygon]], pixels: np.ndarray, shown: np.ndarray, colors: np.ndarray, lens: Lens
) -> None:
    """Add the polygons `[frames, faces, corners, 2]` that are `shown` and reach into the picture."""
    shown = shown & ((pixels.max(axis=2) >= 0) & (pixels.min(axis=2) < lens.size)).all(axis=-1)
    outlines = pixels[shown].reshape(-1, 2 * pixels.shape[2]).tolist()
    packed = (colors[shown].astype(int) @ (1, 1 << 8, 1 << 16)).tolist()
    for frame, outline, color in zip(np.nonzero(shown)[0].tolist(), outlines, packed, strict=True):
        layer[frame].append((outline, color))
