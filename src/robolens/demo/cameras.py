"""The pictures of the demo's two cameras, rendered from the joint values."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from PIL import Image, ImageDraw

from robolens.demo.kinematics import (
    FOREARM,
    HAND,
    SHOULDER_HEIGHT,
    UPPER_ARM,
    WIDEST_GRIP,
    LinkPoses,
    link_poses,
    rotation,
    translation,
)
from robolens.demo.renderer import (
    PinholeCamera,
    Polygon,
    Solid,
    box,
    disc,
    shadow_polygons,
    table_polygons,
    visible_faces,
)
from robolens.demo.simulation import CUBE, PLATE, DemoEpisode

CAMERAS = ("front", "wrist")
SIZE = (320, 240)

_SUPERSAMPLING = 2  # drawn this many times larger, then averaged, for smooth edges
_CANVAS = (SIZE[0] * _SUPERSAMPLING, SIZE[1] * _SUPERSAMPLING)
_SHELL, _MOTOR, _METAL, _ACCENT = (250, 250, 252), (52, 58, 70), (150, 158, 172), (255, 150, 46)
_MAT, _GRID, _SHADE, _BENCH = (62, 122, 124), (92, 148, 148), (44, 94, 99), (226, 200, 164)
_CUBES = {"red": (244, 78, 68), "blue": (84, 150, 255)}
_BENCH_CENTRE = (0.28, 0.0)
_MAT_CENTRE, _MAT_SIZE, _SQUARE = (0.17, 0.0), (0.6, 0.8), 0.1


def render_frames(
    episode: DemoEpisode, camera: str, frames: Sequence[int] | None = None
) -> Iterator[Image.Image]:
    """The RGB pictures of `camera` at `frames` (by default all), of `SIZE` (width, height)."""
    chosen = slice(None) if frames is None else list(frames)
    joints = episode.joints[chosen].astype(float)
    arm = link_poses(joints)
    cube = Solid(box(CUBE, CUBE), (-CUBE / 2, CUBE / 2), episode.cube[chosen], _CUBES[episode.color])
    draw = partial(_render_front, episode.is_bumped) if camera == "front" else _render_wrist
    return draw(arm, _fingers(arm, joints[:, -1]), cube)


def _render_front(
    is_bumped: bool, arm: LinkPoses, fingers: list[Solid], cube: Solid
) -> Iterator[Image.Image]:
    pinhole = _front_camera(len(cube.pose), is_bumped)
    body, fixed = _body(arm), [*_plate(), *_base()]
    layers = zip(
        shadow_polygons([*_base(), *body, *_hand(arm), *fingers, cube], pinhole, _SHADE),
        visible_faces(body, pinhole, in_order=True),
        visible_faces([*fingers, cube], pinhole),
        visible_faces(_hand(arm), pinhole, in_order=True),
        strict=True,
    )
    fixed_faces = next(visible_faces(fixed, _front_camera(1, is_bumped), in_order=True))
    background, canvas = _background(is_bumped), _background(is_bumped).copy()
    backdrop = _draw_polygons(background.copy(), fixed_faces).reduce(_SUPERSAMPLING)
    for shade, limbs, grasp, hand in layers:
        # Only the part that the arm and its shadow cover is drawn again.
        corners = np.concatenate([outline for outline, _ in [*shade, *limbs, *grasp, *hand]]).reshape(-1, 2)
        low, high = (
            np.clip([corners.min(axis=0), corners.max(axis=0) + _SUPERSAMPLING], 0, _CANVAS).astype(int)
            // _SUPERSAMPLING
        )
        area = tuple(np.concatenate([low, high]) * _SUPERSAMPLING)
        canvas.paste(background.crop(area), area)
        _draw_polygons(canvas, [*shade, *fixed_faces, *limbs, *grasp, *hand])
        picture = backdrop.copy()
        picture.paste(canvas.reduce(_SUPERSAMPLING, area), tuple(low))
        yield picture


def _render_wrist(arm: LinkPoses, fingers: list[Solid], cube: Solid) -> Iterator[Image.Image]:
    mount = arm.hand @ translation(x=-0.062, z=0.02) @ rotation("y", 0.36) @ rotation("z", -np.pi / 2)
    pinhole = PinholeCamera(mount, 0.72, _CANVAS)
    layers = zip(
        _grid_lines(pinhole),
        shadow_polygons([cube], pinhole, _SHADE),
        visible_faces(_plate(), pinhole, in_order=True),
        visible_faces([cube, *fingers], pinhole, in_order=True),
        strict=True,
    )
    canvas = Image.new("RGB", _CANVAS)
    for layer in layers:
        canvas.paste(_MAT, (0, 0, *_CANVAS))
        yield _draw_polygons(canvas, (polygon for part in layer for polygon in part)).reduce(_SUPERSAMPLING)


def _body(arm: LinkPoses) -> list[Solid]:
    """In the order that the front camera sees them, far to near."""

    def motor(link: np.ndarray, radius: float, width: float) -> Solid:
        return Solid(
            disc(radius, 14), (-width / 2, width / 2), link @ rotation("x", np.pi / 2), _MOTOR, _ACCENT
        )

    return [
        Solid(box(0.062, 0.06, 0.014), (0.04, SHOULDER_HEIGHT - 0.015), arm.turret, _SHELL),
        motor(arm.upper_arm, 0.034, 0.072),
        Solid(box(0.042, 0.046, 0.01), (0.027, UPPER_ARM - 0.02), arm.upper_arm, _SHELL),
        motor(arm.forearm, 0.029, 0.064),
        Solid(box(0.034, 0.038, 0.008), (0.023, FOREARM - 0.015), arm.forearm, _SHELL),
    ]


def _hand(arm: LinkPoses) -> list[Solid]:
    return [
        Solid(box(0.032, WIDEST_GRIP + 0.024), (0.052, 0.072), arm.hand, _SHELL),
        Solid(disc(0.017, 10), (0.015, 0.052), arm.hand, _METAL),
        Solid(disc(0.023, 14), (-0.027, 0.027), arm.wrist @ rotation("x", np.pi / 2), _MOTOR, _ACCENT),
    ]


def _fingers(arm: LinkPoses, grip: np.ndarray) -> list[Solid]:
    offset = grip * WIDEST_GRIP / 2 + 0.005
    poses = (arm.hand @ translation(y=side * offset) for side in (-1, 1))
    return [Solid(box(0.02, 0.01), (0.072, HAND + 0.012), pose, _MOTOR) for pose in poses]


def _base() -> list[Solid]:
    return [Solid(disc(0.062, 18), (0, 0.04), translation(), _MOTOR, _METAL)]


def _plate() -> list[Solid]:
    pose = rotation("z", PLATE[0]) @ translation(x=PLATE[1])
    rings = [(0.068, (255, 255, 255)), (0.054, (232, 235, 240))]
    return [Solid(disc(radius, 32), (0.006, 0.006001), pose, color) for radius, color in rings]


def _grid_lines(pinhole: PinholeCamera) -> list[list[Polygon]]:
    """The lines on the mat."""
    lines = []
    for axis in (0, 1):
        size = (0.0022, _MAT_SIZE[1]) if axis == 0 else (_MAT_SIZE[0], 0.0022)
        steps = np.arange(_SQUARE, _MAT_SIZE[axis] - 1e-9, _SQUARE) - _MAT_SIZE[axis] / 2
        lines += [box(*size) + _MAT_CENTRE + np.eye(2)[axis] * step for step in steps]
    return table_polygons(np.array(lines), pinhole, _GRID)


def _front_camera(frames: int, is_bumped: bool) -> PinholeCamera:
    pose = (
        translation(0.15, 0, 0.125)
        @ rotation("z", 0.72)
        @ rotation("x", -np.pi / 2 - 0.42)
        @ translation(z=-1.0)
    )
    if is_bumped:
        pose = pose @ rotation("y", 0.055) @ rotation("x", -0.02)
    return PinholeCamera(np.tile(pose, (frames, 1, 1)), 1.5, _CANVAS)


@cache
def _background(is_bumped: bool) -> Image.Image:
    """The wall, the bench and the mat, as the front camera sees them."""
    pinhole = _front_camera(1, is_bumped)
    wall = np.linspace((222, 228, 236), (120, 132, 150), _CANVAS[1]).astype(np.uint8)
    background = Image.fromarray(wall[:, None]).resize(_CANVAS)
    for outline, color in [
        (box(1.1, 1.6) + _BENCH_CENTRE, _BENCH),
        (box(*_MAT_SIZE, 0.012) + _MAT_CENTRE, _MAT),
    ]:
        _draw_polygons(background, table_polygons(outline[None], pinhole, color)[0])
    return _draw_polygons(background, _grid_lines(pinhole)[0])


def _draw_polygons(canvas: Image.Image, polygons: Iterable[Polygon]) -> Image.Image:
    pen = ImageDraw.Draw(canvas)
    for outline, color in polygons:
        pen.polygon(outline, color)
    return canvas
