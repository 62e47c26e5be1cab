"""A dataset made of arrays: the short way to a format of one's own."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from robolens.datasets.batching import by_size
from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset, Episode
from robolens.datasets.features import Feature
from robolens.datasets.fingerprint import Fingerprint
from robolens.datasets.open_options import valid_fps
from robolens.errors import MissingPictureError, RobolensError
from robolens.findings import Fault, Finding, Findings, fold
from robolens.video.pictures import ArrayPictures, NoPictures, Pictures, VideoWindow

EpisodeSource = Mapping[str, Any] | Callable[[], Mapping[str, Any]]

_TASK = "task"
_PART_FRAMES = 1 << 16
_UNREADABLE = Fault(
    "damaged_episode", "error", "The rows of {} cannot be read", "Mend the episode, or leave it out."
)


class ArrayDataset(Dataset):
    """A dataset whose episodes are mappings from a feature's key to its values.

    The first episode that can be read decides the features. In an episode, a value is one of:

    - numbers, `[frames]` or `[frames, *shape]`;
    - a camera: uint8 `[frames, height, width, 3]`, or the `Path` of a video file;
    - under the key "task", the task's text.

    Args:
        episodes: For each episode its mapping, or a function that loads it when it is needed. Ids count
            from 0. The arrays must not change afterwards.
        fps: Frames per second.
        root: The file or folder that the episodes come from. Results are refused once it has changed.
        name: By default that of `root`.
        names: The names of the dimensions, by feature key.
    """

    format = "arrays"
    format_label = "arrays"

    def __init__(
        self,
        episodes: Iterable[EpisodeSource],
        fps: float,
        *,
        root: str | os.PathLike[str] | None = None,
        name: str | None = None,
        names: Mapping[str, Sequence[str]] | None = None,
        robot_type: str | None = None,
    ) -> None:
        self.root = None if root is None else Path(root).absolute()
        self.name = name or (self.root.name if self.root else "arrays")
        self.fps, self.robot_type = valid_fps(fps), robot_type
        # Without files, nothing tells whether two datasets are the same, so each gets its own fingerprint.
        folder = self.root.parent if self.root else Path(uuid.uuid4().hex)
        self.fingerprint = Fingerprint.take(folder, self._files(None))
        self._sources = list(episodes)
        self._episodes: dict[int, Episode] = {}
        self.features, unreadable = {}, []
        for id, source in enumerate(self._sources):
            try:
                self._add_episode(id, _load(source))
            except Exception as error:  # the user's own code loads it, and may raise anything
                unreadable.append(_unreadable(id, error))
        self._findings = fold(unreadable)
        self.features = _with_names(self.features, names or {})
        self.tasks = dict(enumerate(dict.fromkeys(t for each in self._episodes.values() for t in each.tasks)))

    @property
    def episodes(self) -> Mapping[int, Episode]:
        return self._episodes

    @cached_property
    def findings(self) -> Findings:
        return self._findings

    def pictures(self, episode: int, camera: str) -> Pictures:
        self.require_camera(camera)
        length = self.episodes[self.select([episode]).episodes[0]].length
        self.require_unchanged([episode])
        try:
            stored = _load(self._sources[episode])[camera]
        except Exception as error:
            return NoPictures(f"{camera} cannot be loaded ({type(error).__name__}: {error}).")
        if isinstance(stored, Path):
            from robolens.video.video_pictures import VideoPictures

            return VideoPictures(VideoWindow(stored), self.timestamps(episode), self.fps)
        return ArrayPictures(length, stored)

    def video_window(self, episode: int, camera: str) -> VideoWindow | None:
        if self.features[camera].dtype != "video":
            return None
        stored = _load(self._sources[episode]).get(camera)
        return VideoWindow(stored) if isinstance(stored, Path) else None

    def _add_episode(self, id: int, values: Mapping[str, Any]) -> None:
        features = self.features or {key: _feature(key, values[key]) for key in values if key != _TASK}
        numeric = [key for key, feature in features.items() if feature.is_numeric]
        if not numeric:
            raise RobolensError("it has no array of numbers")
        if not (length := len(values[numeric[0]])):
            raise RobolensError("it has no frames")
        self.features = features
        self._episodes[id] = Episode(id, length, (str(values[_TASK]),) if _TASK in values else ())

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        sources = [(self.episodes[id], self._sources[id]) for id in episodes]
        groups = by_size(sources, lambda source: source[0].length, _PART_FRAMES)
        return [_ArrayPart(group, self.features) for group in groups]

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        return [self.root.name] if self.root else []


@dataclass(frozen=True)
class _ArrayPart:
    episodes: Sequence[tuple[Episode, EpisodeSource]]
    features: Mapping[str, Feature]

    @property
    def rows(self) -> int:
        return sum(episode.length for episode, _ in self.episodes)

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        loaded, findings = {}, []
        for episode, source in self.episodes:
            try:
                values = _load(source)
                loaded[episode] = {k: exact_column(self.features[k], values[k], episode.length) for k in keys}
            except Exception as error:
                findings.append(_unreadable(episode.id, error))
        ids = np.array([episode.id for episode in loaded], np.int64)
        bounds = np.cumsum([0, *(episode.length for episode in loaded)])
        columns = {key: np.concatenate([each[key] for each in loaded.values()]) for key in keys if loaded}
        yield Block(ids, bounds, np.zeros_like(ids), columns, tuple(findings))


def _load(source: EpisodeSource) -> Mapping[str, Any]:
    return source() if callable(source) else source


def _feature(key: str, values: Any) -> Feature:
    if isinstance(values, Path):
        from robolens.video.probe import probe_video

        try:
            probe = probe_video(values)
        except MissingPictureError:
            return Feature(key, "video", (0, 0, 3))
        size = (probe.width, probe.height) if probe.quarter_turns % 2 else (probe.height, probe.width)
        return Feature(key, "video", (*size, 3))
    if np.isscalar(values) or getattr(values, "shape", None) == ():
        return Feature(key, "constant", (1,))  # one value for the whole episode, which is not read
    first = np.asarray(values[:1])
    if first.dtype == np.uint8 and first.ndim == 4 and first.shape[3] == 3:
        return Feature(key, "image", first.shape[1:])
    return Feature(key, first.dtype.name if first.dtype.kind in "fiub" else "string", first.shape[1:] or (1,))


def _with_names(features: Mapping[str, Feature], names: Mapping[str, Sequence[str]]) -> dict[str, Feature]:
    for key, its_names in names.items() if features else ():
        if key not in features or len(its_names) != features[key].width:
            widths = ", ".join(f"{f.key} has {f.width}" for f in features.values() if f.is_numeric)
            raise RobolensError(f"{len(its_names)} names for {key} do not fit its dimensions: {widths}.")
    return {key: Feature(key, f.dtype, f.shape, tuple(names.get(key, ()))) for key, f in features.items()}


def exact_column(feature: Feature, values: Any, length: int) -> np.ndarray:
    """`[length, *shape]`, in the feature's type. Raises if `values` have another shape, or do not fit."""
    array, wanted = np.asarray(values), (length, *feature.shape)
    if array.shape != wanted and (array.shape, feature.shape) != ((length,), (1,)):
        raise RobolensError(f"{feature.key} has the shape {list(array.shape)}, not {list(wanted)}")
    column = array.reshape(wanted).astype(feature.dtype, copy=False)
    if array.dtype != column.dtype and not np.array_equal(column, array.reshape(wanted), equal_nan=True):
        raise RobolensError(f"{feature.key} holds {array.dtype} values that {feature.dtype} cannot hold")
    return column


def _unreadable(episode: int, error: Exception) -> Finding:
    cause = str(error) if isinstance(error, RobolensError) else f"{type(error).__name__}: {error}"
    return _UNREADABLE.at([episode], cause.rstrip("."))
