"""A replay buffer as a `Dataset`: the arrays under `data/`, cut at `meta/episode_ends`."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from robolens import limits
from robolens.datasets.dataset import Episode
from robolens.datasets.open_options import OpenOptions
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding
from robolens.formats.recordings.arrays import StoredArray, describe_array
from robolens.formats.recordings.dataset import RecordedDataset
from robolens.formats.recordings.episode import (
    COPY_AGAIN,
    DAMAGED_EPISODE,
    ReadArrays,
    StoredEpisode,
    cause_of,
    require_size,
    why_unreadable,
)
from robolens.formats.recordings.format import entry_names
from robolens.formats.recordings.pictures import ReadPicture, require_picture_size
from robolens.formats.zarr.store import ARRAY_FILES, EPISODE_ENDS, ChunkedPictures, ReplayStore, open_store

_DATA = "data/"
_USUAL_FPS, _UMI_FPS = 10, 60
_VALUES_AT_ONCE = 1 << 22
_NOT_OBSERVED = re.compile(r"actions?(\W.*|_.*)?|timestamps?|rewards?|dones?|success")
_ABSENT = Fault(
    "missing_chunk",
    "error",
    "Chunks of {feature} are absent in {}",
    "They read as the fill value. Copy the buffer again, unless those rows do have only that value.",
)


@dataclass(frozen=True)
class ZarrEpisode(StoredEpisode):
    """`start` is its first row in each array."""

    start: int

    @property
    def stop(self) -> int:
        return self.start + self.episode.length

    @property
    def decodes_in_parallel(self) -> bool:
        return True

    @classmethod
    @contextmanager
    def reader(cls, episodes: Sequence[Self], names: Sequence[str]) -> Iterator[ReadArrays]:
        """Consecutive episodes are read together, since they share chunks."""
        store = open_store(episodes[0].path)
        arrays = {name: store.array(_DATA + name) for name in names}
        width = sum(math.prod(each.shape[1:]) for each in arrays.values())
        next_stops = {each.start: each.stop for each in episodes}
        held, values = range(0), dict[str, np.ndarray]()

        def read(episode: Self) -> dict[str, np.ndarray]:
            nonlocal held, values
            require_size("it", (episode.episode.length, width))
            if episode.start not in held:
                stop = episode.stop
                while stop in next_stops and (next_stops[stop] - episode.start) * width < _VALUES_AT_ONCE:
                    stop = next_stops[stop]
                try:
                    values = {name: each[episode.start : stop] for name, each in arrays.items()}
                except Exception:  # a damaged chunk must cost only its own episodes
                    next_stops.clear()
                    stop = episode.stop
                    values = {name: each[episode.start : stop] for name, each in arrays.items()}
                held = range(episode.start, stop)
            return {
                n: each[episode.start - held.start : episode.stop - held.start] for n, each in values.items()
            }

        yield read

    @contextmanager
    def camera(self, name: str) -> Iterator[tuple[int, ReadPicture]]:
        store = open_store(self.path)
        rows, *shape = store.array(_DATA + name).shape
        require_picture_size(tuple(shape))
        yield max(0, min(rows, self.stop) - self.start), ChunkedPictures(store, _DATA + name, self.start)


class ZarrDataset(RecordedDataset):
    format, format_label = "zarr", "Zarr replay buffer"

    def __init__(self, root: Path, options: OpenOptions) -> None:
        self._cameras: Sequence[str] = ()
        super().__init__(root, options)
        try:
            store = open_store(self.root)
            self._names, self._has_attributes = store.array_names, store.has_attributes()
            ends = _read_ends(store)
        except RobolensError:
            raise
        except Exception as error:  # zarr, its codecs and zipfile have many errors for a damaged file
            cause = why_unreadable(self.root, error)
            raise RobolensError(f"{self.root} cannot be read: {cause}. Copy or download it again.") from error
        self._assign_roles(self._describe_arrays(store, int(ends[-1])))
        self._cameras = [_DATA + name for name, array in self.arrays.items() if array.is_camera]
        stamps = self.fingerprint.stamps
        self.fingerprint = replace(
            self.fingerprint, stamps={p: stamps[p] for p in stamps if p not in self._cameras}
        )
        numeric = [name for name in self._used_names() if not self.arrays[name].is_camera]
        rows, shortest = min((store.array(_DATA + name).shape[0], name) for name in numeric)
        spans = list(enumerate(zip([0, *ends[:-1].tolist()], ends.tolist(), strict=True)))
        episodes = [ZarrEpisode(Episode(id, stop - start), self.root, start) for id, (start, stop) in spans]
        findings = [
            *(
                DAMAGED_EPISODE.at([each.episode.id], f"{shortest} ends at row {rows:,}")
                for each in episodes
                if each.stop > rows
            ),
            *self._absent_chunks(store, ends[ends <= rows]),
            *self._content_beside(store, int(ends[-1])),
        ]
        is_umi = "robot0_eef_rot_axis_angle" in self.arrays
        whole = (each for each in episodes if each.stop <= rows)
        self._add_episodes(whole, findings, None, _UMI_FPS if is_umi else _USUAL_FPS)

    def other_files(self) -> Iterable[str]:
        return self._cameras if self.folder == self.root else ()

    def unread_content(self) -> Sequence[str]:
        used = {EPISODE_ENDS, *(_DATA + name for name in self._used_names())}
        arrays = [f"the array {name}" for name in self._names if name not in used]
        return [*arrays, *["the attributes of the root"] * self._has_attributes]

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        """All episodes share all files, so the quick look is at the metadata alone."""
        if self.folder != self.root:
            return [self.root.name]
        folders = [_DATA + name for name in entry_names(self.root / _DATA)]
        metadata = ["meta", *(f"{folder}/{file}" for folder in folders for file in ARRAY_FILES)]
        return [*metadata, *(each for each in folders if each not in self._cameras and episodes is None)]

    def _describe_arrays(self, store: ReplayStore, rows: int) -> dict[str, StoredArray]:
        """The arrays with a row for each frame, or with over half as many: those are cut short."""
        arrays, refused = {}, []
        for name in (name.removeprefix(_DATA) for name in self._names if name.startswith(_DATA)):
            try:
                array = store.array(_DATA + name)
            except Exception as error:
                refused.append(
                    cause_of(error) if isinstance(error, RobolensError) else f"{name}: {cause_of(error)}"
                )
                continue
            path = name if _NOT_OBSERVED.fullmatch(name) or name.startswith("obs") else f"obs/{name}"
            if (
                array.ndim
                and 2 * array.shape[0] > rows
                and (found := describe_array(path, array.dtype, array.shape[1:]))
            ):
                arrays[name] = found
        if refused and (not arrays or any(each.startswith("action") for each in refused)):
            raise RobolensError(
                f"{self.root} cannot be read: {'; '.join(refused)}. Write it again with Blosc."
            )
        if refused:
            message = f"Some arrays are left out: {'; '.join(refused)}."
            self._notes.append(
                Finding("unread_array", "warning", message, remedy="Write them again with Blosc.")
            )
        return arrays

    def _absent_chunks(self, store: ReplayStore, ends: np.ndarray) -> Iterator[Finding]:
        """An error where the state or the action has several dimensions: those are hardly all zero."""
        for key, column in self._columns.items() if len(ends) else ():
            for name, array in (
                column.pieces.items() if not (column.feature.is_camera or column.is_next) else ()
            ):
                ids: set[int] = set()
                for rows in store.absent_rows(_DATA + name, 0, int(ends[-1])):
                    first, last = np.searchsorted(ends, [rows[0], min(rows[-1], ends[-1] - 1)], side="right")
                    ids.update(range(first, last + 1))
                if ids:
                    is_main = name in self.names_in("state", "action") and array.shape != (1,)
                    yield (
                        replace(_ABSENT, severity="error" if is_main else "warning")
                        .of(key)
                        .at(sorted(ids), name)
                    )

    def _content_beside(self, store: ReplayStore, rows: int) -> Iterator[Finding]:
        if longer := [name for name in self.arrays if store.array(_DATA + name).shape[0] > rows]:
            message = f"{join_names(longer)} go on after the last episode's end at row {rows:,}."
            remedy = "Those rows are not read. A recording that was interrupted leaves them."
            yield Finding("rows_after_end", "warning", message, remedy=remedy)
        if (self.root.parent / "videos" / "0").is_dir() and not self._cameras:
            message = "The folder videos beside the buffer is not read, so the dataset has no cameras."
            yield Finding(
                "videos_not_read", "warning", message, remedy="Write their pictures into the buffer."
            )


def _read_ends(store: ReplayStore) -> np.ndarray:
    """int64 `[episodes]`, the row after each episode's last."""
    if EPISODE_ENDS not in store.array_names:
        raise RobolensError(
            f"{store.path} is no replay buffer, because it has no {EPISODE_ENDS}. It holds: "
            f"{join_names(store.array_names, 20) if store.array_names else 'no arrays'}."
        )
    try:
        array = store.array(EPISODE_ENDS)
    except RobolensError as error:
        raise RobolensError(f"{store.path} cannot be read: {error}. Write it again with Blosc.") from None
    problem = "is not a list of whole numbers" if array.ndim != 1 or array.dtype.kind not in "iu" else ""
    problem = problem or ("lists no episodes" if not array.size else "")
    problem = problem or (
        f"is past the limit of {limits.ARRAY_BYTES >> 20} MiB" if array.nbytes > limits.ARRAY_BYTES else ""
    )
    ends = np.zeros(0, np.int64) if problem else np.asarray(array[:], np.int64)
    if problem or (np.diff(ends, prepend=0) < 0).any() or not ends[-1]:
        way_out = COPY_AGAIN.partition(". ")[0]
        raise RobolensError(f"{EPISODE_ENDS} of {store.path} {problem or 'does not rise'}. {way_out}.")
    return ends
