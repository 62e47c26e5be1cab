"""Synthetic pictures of a cube that is put on a plate, from a different place each time."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from robolens import ArrayDataset

FRONT, SIDE = "observation.images.front", "observation.images.side"
WIDTH, HEIGHT, FRAMES = 160, 120, 21
PLATE = (120, 60)
_MARGIN = 24


@dataclass
class Take:
    """What an episode's pictures show. Places are in pixels."""

    start: tuple[float, float]
    end: tuple[float, float] = PLATE
    shift: tuple[int, int] = (0, 0)
    gain: tuple[float, float, float] = (1, 1, 1)
    blur: float = 0
    intruder_at: int | None = None  # the frame
    is_swapped: bool = False
    task: str = "put the cube on the plate"


def takes(count=24, seed=0):
    random = np.random.default_rng(seed)
    return [
        Take((random.uniform(20, 60), random.uniform(30, 90)), tuple(PLATE + random.normal(0, 1, 2)))
        for _ in range(count)
    ]


def table(seed, tint):
    """A grained surface, larger than the picture."""
    random = np.random.default_rng(seed)
    size = (WIDTH + 2 * _MARGIN, HEIGHT + 2 * _MARGIN)
    layers = (Image.fromarray(random.integers(0, 255, (n, n), "u1")).resize(size) for n in (6, 24, 100))
    grain = np.mean([np.asarray(each, float) for each in layers], axis=0)[..., None] - 127
    return Image.fromarray((np.array(tint) + 0.6 * grain).clip(0, 255).astype("u1"))


_TABLES = {FRONT: table(1, (130, 115, 95)), SIDE: table(2, (70, 100, 120))}


def film(take, camera, frames=FRAMES):
    """uint8 `[frames, height, width, 3]`."""
    pictures = []
    for frame in range(frames):
        image = _TABLES[camera].copy()
        pen = ImageDraw.Draw(image)
        x, y = _MARGIN + np.array(take.start) + np.subtract(take.end, take.start) * frame / (frames - 1)
        pen.circle(tuple(np.add(PLATE, _MARGIN)), 20, (190, 190, 190))
        if camera == FRONT:
            pen.rectangle((x - 11, y - 11, x + 11, y + 11), (220, 30, 30))
            if frame == take.intruder_at:
                pen.ellipse((_MARGIN + 5, _MARGIN - 5, _MARGIN + 55, _MARGIN + 30), (30, 220, 40))
        left, top = np.subtract(_MARGIN, take.shift)
        image = image.crop((left, top, left + WIDTH, top + HEIGHT)).filter(
            ImageFilter.GaussianBlur(take.blur)
        )
        pictures.append((np.asarray(image) * take.gain).clip(0, 255).astype("u1"))
    return np.array(pictures)


def filmed(listed, cameras=(FRONT,)):
    """A dataset in memory, whose numbers are healthy."""
    random, phase = np.random.default_rng(0), np.linspace(0, 1, FRAMES + 1)[:, None] * (2, 3, 4)
    paths = (np.sin(phase + random.uniform(-0.1, 0.1, 3)).astype("f4") for _ in listed)
    episodes = [{"observation.state": path[:-1], "action": path[1:]} for path in paths]
    for take, episode in zip(listed, episodes, strict=True):
        sources = cameras[::-1] if take.is_swapped else cameras
        episode |= {key: film(take, source) for key, source in zip(cameras, sources, strict=True)}
        episode["task"] = take.task
    return ArrayDataset(episodes, 10)


def reasons(ranking):
    """The first reason of each flagged episode."""
    return {id: ranking.episode(id).findings[0].check for id in ranking.flagged}


def changes(ranking):
    return [(each.finding.check, list(each.finding.episodes)) for each in ranking.changes]
