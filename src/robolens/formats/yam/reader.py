"""A raw recording as a `Dataset`. It has the rows that a correct conversion of the recording has."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset, Episode
from robolens.datasets.features import BOOKKEEPING_TYPES, Feature, bookkeeping_columns
from robolens.datasets.fingerprint import Fingerprint
from robolens.datasets.source import Source
from robolens.display import pluralize
from robolens.errors import MissingPictureError, RobolensError
from robolens.files import read_json
from robolens.findings import Finding, Findings
from robolens.formats.npz import NpzError
from robolens.formats.yam import layout
from robolens.formats.yam.episode_folder import EpisodeFolder, open_episode_folder, read_joints, read_npz
from robolens.video.pictures import NoPictures, Pictures

_STATE, _ACTION = "observation.state", "action"
_PROBES = 5  # the files or folders that are read to find a feature's shape


class RawDataset(Dataset):
    """A raw recording. An episode of N frames has N - 1 rows.

    Row t has the joints of frame t as its state, and those of frame t + 1 as its action.

    Attributes:
        folders: Every numbered folder, by episode id. Those that have no rows are included.
    """

    root: Path
    format, format_label = "raw", "raw recording"
    fps = 30.0  # the files store none
    is_recording = True

    def __init__(self, root: Path) -> None:
        self.root = Path(root).absolute()
        self.name = self.root.resolve().name
        self.fingerprint = Fingerprint.take(self.root, self._files(None))
        names = layout.episode_names(self.root)
        self.folders = [open_episode_folder(id, self.root / name) for id, name in enumerate(names)]
        self.tasks = dict(enumerate(dict.fromkeys(_task(each) for each in self.folders if each.frames > 1)))

    @cached_property
    def features(self) -> Mapping[str, Feature]:  # type: ignore[override]
        names = {name for f in self.folders for name in layout.subfolders(Path(f.path, layout.PICTURES))}
        cameras = [layout.CAMERA_PREFIX + name for name in sorted(names)]
        features = [Feature(key, "float64", (self._width,)) for key in (_STATE, _ACTION) if self._width]
        features += [Feature(key, "image", self._picture_shape(key)) for key in cameras]
        features += [Feature(key, dtype, (1,)) for key, dtype in BOOKKEEPING_TYPES.items()]
        return {feature.key: feature for feature in features}

    @cached_property
    def episodes(self) -> Mapping[int, Episode]:
        return {f.id: Episode(f.id, f.frames - 1, f.tasks[:1]) for f in self.folders if f.frames > 1}

    @cached_property
    def findings(self) -> Findings:
        findings = [finding for folder in self.folders for finding in folder.findings]
        for folder in self.folders:
            if folder.frames < 2 and not folder.findings:
                message = f"Folder {folder.name} has {pluralize(folder.frames, 'frame')}, too few for a row."
                findings.append(Finding("empty_episode", "warning", message, folder.id, path=folder.path))
        if not self._width and self.episodes:
            findings += self.folders[next(iter(self.episodes))].read().findings
        return Findings(findings)

    def pictures(self, episode: int, camera: str) -> Pictures:
        self.require_camera(camera)
        folder = self.folders[self.select([episode]).episodes[0]]
        if not (camera_folder := folder.camera_folder(camera)).is_dir():
            return NoPictures(f"{folder.name} has no folder {layout.PICTURES}/{camera_folder.name}.")
        return folder.pictures(camera)

    def as_source(self, array: str | None, action_shift: int | None, keys: Sequence[str]) -> Source:
        """Its episodes have the last frame too, and all of their prompts."""
        array = layout.ARRAY if array is None else array
        folders = [replace(each, array=array) for each in self.folders]
        shift = 1 if action_shift is None else action_shift
        return Source(folders, array, array, shift, episode_noun="folder")

    def other_files(self) -> Iterable[str]:
        return [f"{folder.name}/{layout.PICTURES}" for folder in self.folders]

    def unread_content(self) -> Sequence[str]:
        """Of an episode's npz files, only the first is searched for other arrays."""
        paths = layout.other_entries(self.root, {each.name for each in self.folders})
        contents = {"the last picture of each episode"} if self.cameras else set()
        for folder in self.folders:
            paths += self._unread_paths(folder)
            contents.update(_unread_values(folder))
        return [*(path.relative_to(self.root).as_posix() for path in paths), *sorted(contents)]

    def _unread_paths(self, folder: EpisodeFolder) -> Iterator[Path]:
        path, cameras = Path(folder.path), [key for key in self.cameras if folder.camera_folder(key).is_dir()]
        files = {folder.camera_folder(key): folder.picture_files(key) for key in cameras}
        yield from layout.other_entries(path, {layout.METADATA, layout.NUMBERS, layout.PICTURES})
        yield from layout.other_entries(path / layout.PICTURES, {each.name for each in files})
        if folder.npz_folder != path / layout.NUMBERS:
            yield from layout.other_entries(path / layout.NUMBERS, {folder.npz_folder.name})
        for parent, names in (files | {folder.npz_folder: folder.npz_files()}).items():
            yield from layout.other_entries(parent, {names[t] for t in names if t < folder.frames})

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        lengths = (episode.length for episode in self.episodes.values())
        first_indices = dict(zip(self.episodes, accumulate(lengths, initial=0), strict=False))
        task_ids = {text: id for id, text in self.tasks.items()}
        return [
            _FolderPart(folder, self._width, self.fps, first_indices[folder.id], task_ids[_task(folder)])
            for folder in map(self.folders.__getitem__, episodes)
        ]

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        if episodes is None:
            names = layout.episode_names(self.root)
        else:
            names = [self.folders[id].name for id in episodes]
        return [f"{name}/{part}" for name in names for part in (layout.METADATA, layout.NUMBERS)]

    @cached_property
    def _width(self) -> int:
        """The number of joints in most of the first readable files, so that one odd file does not decide."""
        widths: list[int] = []
        for folder in self.folders:
            for _, name in sorted(folder.npz_files().items())[:_PROBES]:
                with suppress(NpzError):
                    widths.append(len(read_joints(str(folder.npz_folder / name), layout.ARRAY)))
            if len(widths) >= 3 * _PROBES:
                break
        return Counter(widths).most_common(1)[0][0] if widths else 0

    def _picture_shape(self, camera: str) -> tuple[int, ...]:
        for folder in islice((each for each in self.folders if each.camera_folder(camera).is_dir()), _PROBES):
            with folder.pictures(camera) as pictures:
                for frame in range(min(folder.frames, _PROBES)):
                    with suppress(MissingPictureError):
                        return pictures.picture(frame).shape
        return (0, 0, 3)


def _task(folder: EpisodeFolder) -> str:
    return folder.tasks[0] if folder.tasks else ""


def _unread_values(folder: EpisodeFolder) -> Iterator[str]:
    """In words, what the episode's metadata and first npz file hold that the dataset does not show."""
    if len(folder.tasks) > 1:
        yield "the prompts after an episode's first"
    with suppress(RobolensError):  # damage is among the dataset's findings
        if isinstance(metadata := read_json(Path(folder.path, layout.METADATA)), dict):
            fields = list(metadata)
            if isinstance(language := metadata.get("language"), dict):
                fields += (f"language.{name}" for name in language)
            read = ("num_frames", "language", "language.prompt")
            yield from (f"the {layout.METADATA} field {name}" for name in fields if name not in read)
    with suppress(NpzError):
        for _, file in sorted(folder.npz_files().items())[:1]:
            arrays = read_npz(str(folder.npz_folder / file)).names
            yield from (f"the array {name!r} of the npz files" for name in arrays if name != folder.array)


@dataclass(frozen=True)
class _FolderPart:
    """The rows of one episode. `first_index` is the `index` of its first row."""

    folder: EpisodeFolder
    width: int
    fps: float
    first_index: int
    task_index: int

    @property
    def rows(self) -> int:
        return self.folder.frames - 1

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        tasks = np.full(self.rows, self.task_index)
        columns = bookkeeping_columns(self.folder.id, self.first_index, tasks, self.fps)
        findings: tuple[Finding, ...] = ()
        if _STATE in keys or _ACTION in keys:
            values = self.folder.read(self.width)
            findings = values.findings
            if not values.readable.any():
                yield Block(findings=findings)
                return
            columns |= {_STATE: values.state[:-1], _ACTION: values.action[1:]}
        ids, bounds = np.array([self.folder.id]), np.array([0, self.rows])
        yield Block(ids, bounds, np.zeros(1, np.int64), {key: columns[key] for key in keys}, findings)
