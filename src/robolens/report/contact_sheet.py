"""Many episodes in one picture: side by side, or on top of each other."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from robolens import limits
from robolens.datasets.batching import by_count
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Episodes
from robolens.errors import RobolensError
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.ranking.result import Ranking
from robolens.ranking.robust import sample_indices
from robolens.report.thumbnails import Thumbnails
from robolens.video.sampling import frame_at

if TYPE_CHECKING:
    from PIL.Image import Image

Moment = float | Literal["first", "last"]

OVERLAID_EPISODES = 1000
OVERLAY_WIDTH = 480

_TILE_WIDTH, _GAP = 160, 4
_BACKGROUND_EPISODES = 48
_DIFFERENT = 36  # of 255, in any of red, green and blue
_INK, _PAPER, _FLAGGED = (255, 255, 255), (24, 28, 36), (240, 170, 40)
_HEAT = np.array([(40, 90, 200), (40, 190, 190), (250, 220, 60), (240, 70, 40)])


def gallery(
    dataset: DatasetSource,
    camera: str | None = None,
    moment: Moment = "last",
    *,
    episodes: Episodes = None,
    ranking: Ranking | None = None,
    columns: int = 10,
) -> "Image":
    """A contact sheet with one picture of each episode, as a Pillow image.

    Args:
        camera: Its key. The default is the first.
        moment: "first", "last", or a number from 0 to 1 for the frames between.
        episodes: Those to show. The default is all.
        ranking: If given, the worst come first, and the flagged ones have their first reason.
    """
    from PIL import Image, ImageDraw, ImageOps

    dataset = open_dataset(dataset)
    ids = list(dataset.select(episodes).episodes)
    if len(ids) > limits.GALLERY_EPISODES:
        raise RobolensError(
            f"{len(ids):,} episodes are past the limit of {limits.GALLERY_EPISODES:,} for one picture. "
            'Give `episodes`, or scroll through them all in `robolens.explore(dataset, view="gallery")`.'
        )
    if columns < 1:
        raise RobolensError(f"There must be at least 1 column, not {columns}.")
    places = {each.episode: at for at, each in enumerate(ranking or ())}
    ids.sort(key=lambda id: places.get(id, len(places)))
    pictures = dict(_pictures(Thumbnails(dataset, _camera(dataset, camera), _TILE_WIDTH), ids, moment))
    width, height = next(iter(pictures.values())).size if pictures else (_TILE_WIDTH, _TILE_WIDTH * 3 // 4)
    columns = min(columns, len(ids))
    size = (columns * (width + _GAP) + _GAP, math.ceil(len(ids) / columns) * (height + _GAP) + _GAP)
    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    for at, id in enumerate(ids):
        left, top = _GAP + at % columns * (width + _GAP), _GAP + at // columns * (height + _GAP)
        if id in pictures:
            sheet.paste(ImageOps.pad(pictures[id], (width, height), color=_PAPER), (left, top))
        text = str(id) if id in pictures else f"{id}  no picture"
        if ranking and id in places and ranking.episode(id).flagged:
            text += f"  {ranking.episode(id).labels[0]}"
            pen.rectangle((left, top, left + width - 1, top + height - 1), outline=_FLAGGED, width=2)
        pen.text((left + 5, top + 3), text, _INK, font_size=12, stroke_width=2, stroke_fill=_PAPER)
    return sheet


def overlay(
    dataset: DatasetSource, camera: str | None = None, moment: Moment = "first", *, episodes: Episodes = None
) -> "Image":
    """One moment of all episodes on top of each other, as a Pillow image. The arguments are `gallery`'s.

    The left half shows all that differs from the usual picture, in its own colours. The right half shows in
    how many episodes it does: from blue for one to red for many. Grey is the same in every episode. If the
    camera moved, give the `episodes` of one session.
    """
    from PIL import Image

    dataset = open_dataset(dataset)
    thumbnails = Thumbnails(dataset, _camera(dataset, camera), OVERLAY_WIDTH)
    both = Overlay.of(thumbnails, dataset.select(episodes).episodes, moment)
    return Image.fromarray(np.hstack([both.objects, both.heat]))


@dataclass(frozen=True, eq=False)
class Overlay:
    """The two halves of `overlay`, as RGB arrays.

    Attributes:
        episodes: How many had a picture.
        most: The number of episodes that red stands for.
    """

    objects: np.ndarray
    heat: np.ndarray
    episodes: int
    most: int

    @classmethod
    def of(cls, thumbnails: Thumbnails, ids: Sequence[int], moment: Moment) -> "Overlay":
        """Of more than `OVERLAID_EPISODES`, it takes that many from all over."""
        ids = [ids[at] for at in sample_indices(len(ids), OVERLAID_EPISODES)]
        some = [ids[at] for at in sample_indices(len(ids), _BACKGROUND_EPISODES)]
        first = dict(_pictures(thumbnails, some, moment)) or dict(_pictures(thumbnails, ids, moment))
        if not first:
            raise RobolensError(f"None of these episodes has a picture of {thumbnails.camera}.")
        size = next(iter(first.values())).size
        usual = np.median([np.asarray(each.resize(size)) for each in first.values()], axis=0).astype(
            np.float32
        )
        sums, weights, counts, episodes = np.zeros(usual.shape), *np.zeros((2, *usual.shape[:2], 1)), 0
        for _, picture in _pictures(thumbnails, ids, moment):
            values = np.asarray(picture.resize(size), np.float32)
            change = values - usual
            change = np.abs(change - np.median(change[::8, ::8], axis=(0, 1))).max(axis=2, keepdims=True)
            weight = np.where(change > _DIFFERENT, (change / _DIFFERENT) ** 4, 0)  # the most unlike shows
            sums, weights, counts = sums + weight * values, weights + weight, counts + (weight > 0)
            episodes += 1
        grey = (0.25 * 255 + 0.45 * usual.mean(axis=2, keepdims=True)).repeat(3, axis=2)
        most = max(2, round(float(np.quantile(counts[counts > 0], 0.99))) if counts.any() else 0)
        levels = np.log(counts[..., 0].clip(1, most)) / np.log(most) * (len(_HEAT) - 1)
        heat = np.stack([np.interp(levels, np.arange(len(_HEAT)), channel) for channel in _HEAT.T], axis=2)
        objects = np.where(counts > 0, sums / np.maximum(weights, 1e-9), grey)
        heat = np.where(counts > 0, 0.75 * heat + 0.25 * grey, grey)
        return cls(objects.astype(np.uint8), heat.astype(np.uint8), episodes, most)


def _camera(dataset: Dataset, camera: str | None) -> str:
    if camera is None and not dataset.cameras:
        raise RobolensError(f"{dataset.name} has no cameras.")
    dataset.require_camera(camera := camera or dataset.cameras[0])
    return camera


def _pictures(thumbnails: Thumbnails, ids: Sequence[int], moment: Moment) -> Iterator[tuple[int, "Image"]]:
    """Those that exist, in no fixed order."""
    from PIL import Image

    share = {"first": 0, "last": 1}.get(moment, -1) if isinstance(moment, str) else moment
    if not 0 <= share <= 1:
        raise RobolensError(f'A moment is "first", "last" or a number from 0 to 1, not {moment!r}.')
    for batch in by_count(ids, 256):
        for each in thumbnails.read(
            [(id, frame_at(share, thumbnails.dataset.episodes[id].length)) for id in batch]
        ):
            if isinstance(each.jpeg, bytes):
                yield each.episode, Image.open(io.BytesIO(each.jpeg))
