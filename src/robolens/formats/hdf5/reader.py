"""An HDF5 file, or a folder of them, as a `Dataset`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np

from robolens.datasets.dataset import Episode
from robolens.datasets.open_options import OpenOptions
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding
from robolens.formats.hdf5 import hdf5_names
from robolens.formats.hdf5.access import OutsideError, is_cut, open_file, open_object, read_numbers, walk
from robolens.formats.hdf5.layouts import (
    RATE_NAMES,
    TASK_NAMES,
    FileLayout,
    UnknownLayoutError,
    episode_labels,
    read_layout,
    task_texts,
)
from robolens.formats.hdf5.probing import encoded_picture, probe_files
from robolens.formats.recordings.dataset import RecordedDataset
from robolens.formats.recordings.episode import (
    COPY_AGAIN,
    DAMAGED_EPISODE,
    DAMAGED_FILE,
    ReadArrays,
    StoredEpisode,
    cause_of,
    why_unreadable,
)
from robolens.formats.recordings.pictures import ReadPicture, require_picture_size

_ALOHA_FPS, _ROBOMIMIC_FPS = 50, 20
_READ_ATTRIBUTES = {"success", "num_samples", "num_demos", "total", "compress", *TASK_NAMES, *RATE_NAMES}
_UNEVEN = Fault(
    "array_length",
    "error",
    "The arrays of {} differ in length",
    "It is left out, since nothing says which rows belong together. Correct it or record it again.",
)
_LAST_STATE = Fault(
    "last_state",
    "note",
    "The state has a row more than the action in {}",
    "Row t is read with action t, and the last row is left out as what followed the last action.",
)


@dataclass(frozen=True)
class Hdf5Episode(StoredEpisode):
    """`group` is its path in the file."""

    group: str

    @classmethod
    @contextmanager
    def reader(cls, episodes: Sequence[Self], names: Sequence[str]) -> Iterator[ReadArrays]:
        with open_file(episodes[0].path) as file:

            def read(episode: Self) -> dict[str, np.ndarray]:
                group = open_object(file.id, episode.group)
                return {name: read_numbers(group, name) for name in names}

            yield read

    @contextmanager
    def camera(self, name: str) -> Iterator[tuple[int, ReadPicture]]:
        with open_file(self.path) as file:
            array = h5py.Dataset(open_object(open_object(file.id, self.group), name))
            require_picture_size(array.shape[1:])
            yield len(array), lambda frame: array[frame] if array.ndim > 2 else encoded_picture(array, frame)

    def frame_tasks(self) -> Sequence[str]:
        with open_file(self.path) as file:
            return task_texts(open_object(file.id, self.group))[: self.episode.length]


class _Found(NamedTuple):
    """A demo or an episode's file, before ids are known: its episode if that can be read, and any fault."""

    name: str
    path: Path
    stored: Hdf5Episode | None = None
    fault: Fault | None = None
    figures: str = ""


class Hdf5Dataset(RecordedDataset):
    """Episode N is `demo_N` of a single file, or the file `episode_N`. Otherwise ids count from 0."""

    format, format_label = "hdf5", "HDF5"

    def __init__(self, root: Path, options: OpenOptions) -> None:
        super().__init__(root, options)
        paths = [self.folder / name for name in self._files(None)]
        arrays, findings, self._is_file_per_episode = probe_files(self.root, paths)
        self._assign_roles(arrays)
        self._layouts: dict[Path, FileLayout] = {}
        self.has_language = self._has_unread_texts = False
        found = [each for path in paths for each in self._search_file(path, len(paths) > 1)]
        stored = []
        for id, each in zip(_numbers([each.name for each in found]), found, strict=True):
            if each.stored:
                stored.append(replace(each.stored, episode=replace(each.stored.episode, id=id)))
            if each.fault:
                findings.append(each.fault.at([id], each.figures, path=each.path.name))
        if len(rates := {each.fps for each in self._layouts.values() if each.fps}) > 1 and not options.fps:
            raise RobolensError(f"The files in {self.root} have several frame rates. Name one file.")
        self.robot_type = next((each.robot for each in self._layouts.values()), None)
        usual = _ALOHA_FPS if self._is_file_per_episode else _ROBOMIMIC_FPS
        self._add_episodes(stored, findings, min(rates, default=None), usual)

    def unread_content(self) -> Sequence[str]:
        unread, used = set[str](), {*self._used_names(), *TASK_NAMES, "compress_len"}
        for path, layout in self._layouts.items():
            with open_file(path) as file:
                unread.update(self._unread_in_file(file, layout))
                for stored in (each for each in self._stored.values() if each.path == path):
                    assert isinstance(stored, Hdf5Episode)
                    group = open_object(file.id, stored.group)
                    unread.update(_unread_attributes(h5py.Group(group)))
                    for name, array in walk(group):
                        if name not in used:
                            unread.add("the array " + re.sub("^(next_obs|initial_state)/.*", r"\1/*", name))
                        elif name in self.arrays and not isinstance(array, OutsideError):
                            unread.update([f"the last row of {name}"] * (len(array) > stored.episode.length))
        unread.update(["the instructions after an episode's first"] * self._has_unread_texts)
        return [*self._other_entries(), *sorted(unread)]

    def _unread_in_file(self, file: h5py.File, layout: FileLayout) -> Iterator[str]:
        yield from _unread_attributes(file)
        if layout.groups[0].startswith("/data/"):
            yield from _unread_attributes(h5py.Group(open_object(file.id, "data")))
            demos = {each.rpartition("/")[2] for each in layout.groups}
            yield from (f"the group {name}" for name in file if name not in ("data", "mask"))
            yield from (
                f"data/{name}" for name in h5py.Group(open_object(file.id, "data")) if name not in demos
            )

    def _list_files(self) -> Iterable[str]:
        return hdf5_names(self.root)

    def _search_file(self, path: Path, has_others: bool) -> list[_Found]:
        try:
            with open_file(path) as file:
                if (layout := read_layout(file)).is_one_episode != self._is_file_per_episode:
                    raise UnknownLayoutError
                self._layouts[path] = layout
                if (cut := is_cut(file)) and not layout.is_one_episode:
                    self._report_file(
                        path, f"{path.name} is cut short, and only the episodes before the cut are read"
                    )
                return [self._read_group(file, path, group, has_others, cut) for group in layout.groups]
        except UnknownLayoutError:
            cause = f"{path.name} has another layout than the other files"
        except Exception as error:  # h5py has several errors for a damaged file
            cause = why_unreadable(path, error)
        if self._is_file_per_episode and path.stem[-1:].isdigit():
            return [_Found(path.stem, path, None, DAMAGED_FILE, cause)]
        self._report_file(path, cause)
        return []

    def _report_file(self, path: Path, cause: str) -> None:
        self._notes.append(
            Finding(DAMAGED_FILE.check, "error", f"{cause}.", path=path.name, remedy=COPY_AGAIN)
        )

    def _read_group(
        self, file: h5py.File, path: Path, group: str, has_others: bool, may_be_cut: bool
    ) -> _Found:
        layout, name = self._layouts[path], group.rpartition("/")[2] or path.stem
        try:
            opened = open_object(file.id, group)
            lengths, (texts, success) = self._lengths(opened, may_be_cut), episode_labels(opened)
        except Exception as error:
            if may_be_cut:
                return _Found(name, path, None, DAMAGED_FILE, f"{path.name} is cut short")
            return _Found(name, path, None, DAMAGED_EPISODE, cause_of(error))
        length = next(iter(lengths.values()))
        if any(each not in (length, length + 1) for each in lengths.values()):
            counts = ", ".join(f"{array} has {count:,} rows" for array, count in lengths.items())
            return _Found(name, path, None, _UNEVEN, counts)
        own = tuple(filter(None, dict.fromkeys(texts if len(texts) in (length, length + 1) else texts[:1])))
        self._has_unread_texts |= len(set(texts) - {""}) > len(own)
        self.has_language |= bool(own or layout.task)
        tasks = own or tuple(filter(None, [layout.task or layout.environment]))
        label = f"{name} of {path.stem}" if has_others and not layout.is_one_episode else name
        stored = Hdf5Episode(
            Episode(0, length, tasks, label, layout.splits.get(name, ()), success), path, group
        )
        return _Found(name, path, stored, _LAST_STATE if max(lengths.values()) > length else None)

    def _lengths(self, group: Any, may_be_cut: bool) -> dict[str, int]:
        """The rows of the action's first array, and of the state's."""
        for name in self._used_names() if may_be_cut else ():
            h5py.Dataset(open_object(group, name))[-1:]
        names = (*self.names_in("action")[:1], *self.names_in("state")[:1])
        return {name: open_object(group, name).shape[0] for name in names}


def _unread_attributes(group: h5py.Group) -> Iterator[str]:
    return (f"the attribute {name}" for name in group.attrs if name not in _READ_ATTRIBUTES)


def _numbers(names: Sequence[str]) -> Sequence[int]:
    """The number at the end of each name, if they tell all names apart; else their positions."""
    numbers = [int(found[1]) for name in names if (found := re.fullmatch(r"\D*([0-9]{1,7})", name))]
    return numbers if len(set(numbers)) == len(names) else range(len(names))
