"""Small JPEG pictures of episodes, kept in the user's cache."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from robolens import cache
from robolens.datasets.dataset import Dataset
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.parallel import map_parts
from robolens.video.sampling import as_rgb, encode_jpeg, sample_pictures

ON_THE_HUB = "The video is not downloaded."

_FRAME_BYTES = 4


class Thumbnail(NamedTuple):
    """The picture of `frame`, which is the one asked for unless a video ends a frame or two early.

    Attributes:
        jpeg: A JPEG file's bytes, or the reason why there is no picture.
    """

    episode: int
    asked: int
    frame: int
    jpeg: bytes | str


@dataclass(frozen=True)
class Thumbnails:
    """One camera's pictures, at most `width` pixels wide and high.

    Attributes:
        download: Whether to fetch the videos of a dataset on the Hub that are not on disk.
        save: Whether to add to the cache.
    """

    dataset: Dataset
    camera: str
    width: int
    download: bool = True
    save: bool = True

    def read(self, wanted: Sequence[tuple[int, int]]) -> Iterator[Thumbnail]:
        """For each episode and frame: first those that the cache has, then the others in the given order."""
        self.dataset.require_unchanged([])
        keys = {each: self._key(*each) for each in wanted}
        stored = cache.load_thumbnails(keys.values())
        for (episode, asked), key in keys.items():
            if content := stored.get(key):
                yield Thumbnail(
                    episode, asked, int.from_bytes(content[:_FRAME_BYTES]), content[_FRAME_BYTES:]
                )
        fresh = {}
        try:
            missing = [each for each, key in keys.items() if key not in stored]
            for each in map_parts(self._decode, missing, "Reading pictures", local=True):
                if isinstance(each.jpeg, bytes):
                    fresh[keys[each.episode, each.asked]] = each.frame.to_bytes(_FRAME_BYTES) + each.jpeg
                yield each
        finally:
            if self.save and fresh:
                cache.save_thumbnails(fresh)

    def _key(self, episode: int, frame: int) -> str:
        content = self.dataset.cache_key, self.dataset.picture_key(episode, self.camera)
        return hashlib.sha256(ascii((content, self.camera, episode, frame, self.width)).encode()).hexdigest()

    def _decode(self, wanted: tuple[int, int]) -> Thumbnail:
        (episode, frame), dataset = wanted, self.dataset
        if not (self.download or dataset.has_pictures_on_disk(episode, self.camera)):
            return Thumbnail(episode, frame, frame, ON_THE_HUB)
        try:
            pictures, length = dataset.pictures(episode, self.camera), dataset.episodes[episode].length
            [sample] = sample_pictures(pictures, length, [frame], (self.width, self.width))
        except (CancelledError, DatasetChangedError):
            raise
        except RobolensError as error:
            sample = str(error)
        if isinstance(sample, str):
            return Thumbnail(episode, frame, frame, sample)
        return Thumbnail(episode, frame, sample[0], encode_jpeg(as_rgb(sample[1])))
