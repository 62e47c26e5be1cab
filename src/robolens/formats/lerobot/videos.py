"""Which file, and which seconds of it, hold a camera's video of an episode."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from robolens.files import as_float
from robolens.formats.lerobot.layout import Layout, walk_files
from robolens.formats.lerobot.metadata import EpisodeEntry
from robolens.video.pictures import VideoWindow


@dataclass
class VideoLocator:
    """Finds a dataset's videos. `download` gets a file that is not on disk yet, by its path in `root`."""

    root: Path
    layout: Layout
    listed: Mapping[int, EpisodeEntry]
    download: Callable[[str], None] | None
    _starts: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    def declared_window(self, episode: int, camera: str) -> VideoWindow | None:
        """The window that the metadata declares, even if its file is missing; None if there is none."""
        files, start, stop = self._table_entry(episode, camera)
        if not files:
            return None
        earliest = self._starts_by_file(camera)[files[0]][0] if self.layout.format == "v3.0" else 0.0
        return VideoWindow(self.root / self._find_file(files, camera), start, stop, earliest)

    def exclusive_window(self, episode: int, camera: str) -> VideoWindow | None:
        """The declared window, cut where the next episode's begins, so that it has no picture of that one."""
        window = self.declared_window(episode, camera)
        if window is None or self.layout.format != "v3.0":
            return window
        starts = self._starts_by_file(camera)[self._table_entry(episode, camera)[0][0]]
        stops = [*starts[bisect_right(starts, window.start) :][:1], window.stop]
        return replace(window, stop=min((stop for stop in stops if stop is not None), default=None))

    def is_on_disk(self, episode: int, camera: str) -> bool:
        """Whether nothing would be downloaded for this video."""
        return all((self.root / file).exists() for file in self._table_entry(episode, camera)[0][:1])

    def episodes_in_same_files(self, camera: str, episodes: Iterable[int]) -> set[int]:
        """`episodes`, and the listed episodes whose video is in the same file as one of theirs."""
        ids = set(episodes)
        if self.layout.format != "v3.0" or ids >= self.listed.keys():
            return ids
        files = {id: tuple(self._table_entry(id, camera)[0]) for id in self.listed}
        wanted = {files.get(id) for id in ids}
        return ids | {id for id in files if files[id] in wanted}

    def _table_entry(self, episode: int, camera: str) -> tuple[list[str], float, float | None]:
        listed = self.listed[episode].fields if episode in self.listed else {}
        files = self.layout.video_files(episode, listed, camera)
        if self.layout.format != "v3.0":
            return files, 0.0, None
        start, stop = (as_float(listed.get(f"videos/{camera}/{end}_timestamp")) for end in ("from", "to"))
        return ([], 0.0, None) if start is None else (files, start, stop)

    def _starts_by_file(self, camera: str) -> dict[str, list[float]]:
        if camera not in self._starts:
            starts: dict[str, list[float]] = {}
            for files, start, _ in (self._table_entry(episode, camera) for episode in self.listed):
                starts.setdefault(files[0] if files else "", []).append(start)
            self._starts[camera] = {file: sorted(times) for file, times in starts.items()}
        return self._starts[camera]

    def _find_file(self, files: Sequence[str], camera: str) -> str:
        for file in files:
            if self.download and not (self.root / file).exists():
                self.download(file)
            if (self.root / file).exists():
                return file
        # A v2 video is recognised by its name and its camera's folder, in whichever chunk it lies.
        tail = (camera, files[0].rpartition("/")[2])
        return files[0] if self.layout.format == "v3.0" else self._files_by_name.get(tail, files[0])

    @cached_property
    def _files_by_name(self) -> Mapping[tuple[str, ...], str]:
        return {tuple(file.split("/")[-2:]): file for file in walk_files(self.root, "videos", "")}
