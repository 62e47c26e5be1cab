"""The demo's two cameras, drawn from the joint values."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from robolens.demo.arm import (
    FOREARM,
    HAND,
    SHOULDER_HEIGHT,
    UPPER_ARM,
    WIDEST_GRIP,
    Links,
    links,
    moved,
    turned,
)
from robolens.demo.simulation import CUBE, PLATE, Take
from robolens.demo.solids import Lens, Polygon, Solid, box, disc, flat, painted, shadows

CAMERAS = ("front", "wrist")
SIZE = (320, 240)

_FINER = 2  # drawn this many times larger, then averaged, for smooth edges
_CANVAS = (SIZE[0] * _FINER, SIZE[1] * _FINER)
_SHELL, _MOTOR, _METAL, _ACCENT = (250, 250, 252), (52, 58, 70), (150, 158, 172), (255, 150, 46)
_MAT, _RULING, _SHADE, _BENCH = (62, 122, 124), (92, 148, 148), (44, 94, 99), (226, 200, 164)
_CUBES = {"red": (244, 78, 68), "blue": (84, 150, 255)}
_BENCH_CENTRE = (0.28, 0.0)
_MAT_CENTRE, _MAT_SIZE, _SQUARE = (0.17, 0.0), (0.6, 0.8), 0.1


def pictures(take: Take, camera: str, frames: Sequence[int] | None = None) -> Iterator[Image.Image]:
    """What `camera` sees of each of `frames` (all, if not given), in RGB at `SIZE`."""
    chosen = slice(None) if frames is None else list(frames)
    joints = take.joints[chosen].astype(float)
    arm = links(joints)
    cube = Solid(box(CUBE, CUBE), (-CUBE / 2, CUBE / 2), take.cube[chosen], _CUBES[take.color])
    draw = {"front": _from_front, "wrist": _from_wrist}[camera]
    return draw(arm, _fingers(arm, joints[:, -1]), cube)


def _from_front(arm: Links, fingers: list[Solid], cube: Solid) -> Iterator[Image.Image]:
    lens = _front_lens(len(cube.pose))
    body, fixed = _body(arm), [*_plate(), *_base()]
    layers = zip(
        shadows([*_base(), *body, *_hand(arm), *fingers, cube], lens, _SHADE),
        painted(body, lens, in_order=True),
        painted([*fingers, cube], lens),
        painted(_hand(arm), lens, in_order=True),
        strict=True,
    )
    furniture = next(painted(fixed, _front_lens(1), in_order=True))
    room, canvas = _room(), _room().copy()
    backdrop = _drawn(room.copy(), furniture).reduce(_FINER)
    for shade, limbs, grasp, hand in layers:
        # Only the part that the arm and its shadow cover is drawn again.
        corners = np.concatenate([outline for outline, _ in [*shade, *limbs, *grasp, *hand]]).reshape(-1, 2)
        low, high = (
            np.clip([corners.min(axis=0), corners.max(axis=0) + _FINER], 0, _CANVAS).astype(int) // _FINER
        )
        area = tuple(np.concatenate([low, high]) * _FINER)
        canvas.paste(room.crop(area), area)
        _drawn(canvas, [*shade, *furniture, *limbs, *grasp, *hand])
        picture = backdrop.copy()
        picture.paste(canvas.reduce(_FINER, area), tuple(low))
        yield picture


def _from_wrist(arm: Links, fingers: list[Solid], cube: Solid) -> Iterator[Image.Image]:
    mount = arm.hand @ moved(x=-0.062, z=0.02) @ turned("y", 0.36) @ turned("z", -np.pi / 2)
    lens = Lens(mount, 0.72, _CANVAS)
    layers = zip(
        _rulings(lens),
        shadows([cube], lens, _SHADE),
        painted(_plate(), lens, in_order=True),
        painted([cube, *fingers], lens, in_order=True),
        strict=True,
    )
    canvas = Image.new("RGB", _CANVAS)
    for layer in layers:
        canvas.paste(_MAT, (0, 0, *_CANVAS))
        yield _drawn(canvas, (polygon for part in layer for polygon in part)).reduce(_FINER)


def _body(arm: Links) -> list[Solid]:
    """In the order that the front camera sees them, far to near."""

    def motor(link: np.ndarray, radius: float, width: float) -> Solid:
        return Solid(
            disc(radius, 14), (-width / 2, width / 2), link @ turned("x", np.pi / 2), _MOTOR, _ACCENT
        )

    return [
        Solid(box(0.062, 0.06, 0.014), (0.04, SHOULDER_HEIGHT - 0.015), arm.turret, _SHELL),
        motor(arm.upper_arm, 0.034, 0.072),
        Solid(box(0.042, 0.046, 0.01), (0.027, UPPER_ARM - 0.02), arm.upper_arm, _SHELL),
        motor(arm.forearm, 0.029, 0.064),
        Solid(box(0.034, 0.038, 0.008), (0.023, FOREARM - 0.015), arm.forearm, _SHELL),
    ]


def _hand(arm: Links) -> list[Solid]:
    return [
        Solid(box(0.032, WIDEST_GRIP + 0.024), (0.052, 0.072), arm.hand, _SHELL),
        Solid(disc(0.017, 10), (0.015, 0.052), arm.hand, _METAL),
        Solid(disc(0.023, 14), (-0.027, 0.027), arm.wrist @ turned("x", np.pi / 2), _MOTOR, _ACCENT),
    ]


def _fingers(arm: Links, grip: np.ndarray) -> list[Solid]:
    offset = grip * WIDEST_GRIP / 2 + 0.005
    poses = (arm.hand @ moved(y=side * offset) for side in (-1, 1))
    return [Solid(box(0.02, 0.01), (0.072, HAND + 0.012), pose, _MOTOR) for pose in poses]


def _base() -> list[Solid]:
    return [Solid(disc(0.062, 18), (0, 0.04), moved(), _MOTOR, _METAL)]


def _plate() -> list[Solid]:
    pose = turned("z", PLATE[0]) @ moved(x=PLATE[1])
    rings = [(0.068, (255, 255, 255)), (0.054, (232, 235, 240))]
    return [Solid(disc(radius, 32), (0.006, 0.006001), pose, color) for radius, color in rings]


def _rulings(lens: Lens) -> list[list[Polygon]]:
    """The lines on the mat."""
    lines = []
    for axis in (0, 1):
        size = (0.0022, _MAT_SIZE[1]) if axis == 0 else (_MAT_SIZE[0], 0.0022)
        steps = np.arange(_SQUARE, _MAT_SIZE[axis] - 1e-9, _SQUARE) - _MAT_SIZE[axis] / 2
        lines += [box(*size) + _MAT_CENTRE + np.eye(2)[axis] * step for step in steps]
    return flat(np.array(lines), lens, _RULING)


def _front_lens(frames: int) -> Lens:
    pose = moved(0.15, 0, 0.125) @ turned("z", 0.72) @ turned("x", -np.pi / 2 - 0.42) @ moved(z=-1.0)
    return Lens(np.tile(pose, (frames, 1, 1)), 1.5, _CANVAS)


@cache
def _room() -> Image.Image:
    """The wall, the bench and the mat, as the front camera sees them."""
    lens = _front_lens(1)
    wall = np.linspace((222, 228, 236), (120, 132, 150), _CANVAS[1]).astype(np.uint8)
    room = Image.fromarray(wall[:, None]).resize(_CANVAS)
    for outline, color in [
        (box(1.1, 1.6) + _BENCH_CENTRE, _BENCH),
        (box(*_MAT_SIZE, 0.012) + _MAT_CENTRE, _MAT),
    ]:
        _drawn(room, flat(outline[None], lens, color)[0])
    return _drawn(room, _rulings(lens)[0])


def _drawn(canvas: Image.Image, polygons: Iterable[Polygon]) -> Image.Image:
    pen = ImageDraw.Draw(canvas)
    for outline, color in polygons:
        pen.polygon(outline, color)
    return canvas
