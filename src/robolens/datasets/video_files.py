"""Which video file holds which episodes, for the checks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product, starmap
from pathlib import Path

from robolens.datasets.batching import by_count
from robolens.datasets.check import CheckContext
from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding
from robolens.parallel import map_parts
from robolens.video.pictures import VideoWindow

_EPISODES_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class EpisodeWindow:
    """One episode's part of a video file. `rows` is 0 for an episode whose rows are lost."""

    episode: int
    window: VideoWindow
    rows: int


@dataclass(frozen=True, slots=True)
class VideoFile:
    """A camera's file, with every episode in it. `name` is its path within the dataset, if it lies there."""

    camera: str
    name: str
    path: Path
    windows: list[EpisodeWindow] = field(default_factory=list)

    @property
    def episodes(self) -> tuple[int, ...]:
        """Those that have rows."""
        return tuple(each.episode for each in self.windows if each.rows)

    def finding(self, fault: Fault, figures: str = "", size: float = 0) -> Finding:
        """The finding for a fault of the whole file."""
        return fault.of(self.camera).at(self.episodes, figures, path=self.name, size=size)


def why_not_located(context: CheckContext) -> str | None:
    """The reason to skip a check that would download videos, where the option `download` is 0."""
    pairs = product(context.selection.episodes, context.subset.cameras)
    if context.options.get("download", 1) or all(starmap(context.dataset.has_pictures_on_disk, pairs)):
        return None
    return "some videos are still on the Hub"


def locate_videos(context: CheckContext) -> list[VideoFile]:
    """The video files of the selected episodes and cameras. Of a dataset on the Hub, they are fetched."""
    dataset, files = context.dataset, {}
    root = dataset.root.parts if dataset.root else ()
    for camera in context.subset.cameras:
        if dataset.features[camera].dtype != "video":
            continue
        ids = sorted(dataset.episodes_in_same_videos(camera, context.selection.episodes))
        batches = by_count(ids, _EPISODES_AT_ONCE)
        for windows in map_parts(partial(_windows, dataset, camera), batches, "Finding videos", local=True):
            for each in windows:
                if (camera, path := each.window.path) not in files:
                    is_inside = dataset.root and path.parts[: len(root)] == root
                    name = (is_inside and "/".join(path.parts[len(root) :])) or str(path)
                    files[camera, path] = VideoFile(camera, name, path)
                files[camera, path].windows.append(each)
    selected = set(context.selection.episodes)
    return [file for file in files.values() if not selected.isdisjoint(file.episodes)]


def _windows(dataset: Dataset, camera: str, ids: Sequence[int]) -> list[EpisodeWindow]:
    windows = []
    for id in ids:
        try:
            window = dataset.video_window(id, camera)
        except RobolensError:
            continue  # asking for the episode's pictures gives the reason
        if window:
            rows = dataset.episodes[id].length if id in dataset.episodes else 0
            windows.append(EpisodeWindow(id, window, rows))
    return windows
