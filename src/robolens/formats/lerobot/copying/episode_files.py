"""Files that belong to one episode, such as masks: recognising them by name, renaming and trimming them."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robolens import limits
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.layout import safe_path
from robolens.formats.lerobot.writing.dataset_spec import CHUNK_SIZE

EPISODE_IN_TEXT = re.compile(r"(?<![a-z])(?:episode|ep)[_-]?(\d{1,15})(?![-\d]?\d)", re.IGNORECASE)
_CHUNK = re.compile(r"chunk[_-](\d{1,15})/")
_TEMPLATE_FIELD = re.compile(r"\{(\w+)(?::0?(\d{1,2})?\w?)?\}")
_MOST_FIELDS = 8
_LAST_NUMBER = re.compile(r"(.*/[^/]*?)(\d{1,15})([^/\d]*(?:\.\w+)?)")


class _PathNumber(NamedTuple):
    """An episode's or a chunk's number, at `start` up to `stop` of a path, padded with zeros to `width`."""

    start: int
    stop: int
    width: int
    is_chunk: bool = False


class EpisodeFile(NamedTuple):
    """A file that is named after an episode. `template` is the field of `info.json` that names it."""

    path: str
    episode: int
    numbers: tuple[_PathNumber, ...]
    template: str | None = None

    @classmethod
    def from_path(cls, path: str, chunks_size: int) -> "EpisodeFile | None":
        """The file, if its path names one episode, as `depth/chunk-000/episode_000003/0.png` does."""
        matches = list(EPISODE_IN_TEXT.finditer(path))
        if len(ids := {int(each[1]) for each in matches}) != 1:
            return None
        [id] = ids
        chunks = [each for each in _CHUNK.finditer(path) if int(each[1]) == id // chunks_size]
        numbers = (
            _PathNumber(*each.span(1), len(each[1]) * (each[1][0] == "0"), each in chunks)
            for each in (*matches, *chunks)
        )
        return cls(path, id, tuple(numbers))

    @property
    def series(self) -> str:
        """Its path without numbers, which is the same for the corresponding files of other episodes."""
        return re.sub(r"\d+", "", self.path)

    def new_path(self, episode: int, path: str | None = None) -> str:
        """Its path for a new episode id. `path` is its old path with a new frame number, if it has one."""
        path = path or self.path
        for each in sorted(self.numbers, key=lambda number: -number.start):
            number = episode // CHUNK_SIZE if each.is_chunk else episode
            path = f"{path[: each.start]}{number:0{each.width}d}{path[each.stop :]}"
        return path


class PathTemplate:
    """A further path template of `info.json`, such as GR00T's `mask_path`."""

    def __init__(self, name: str, text: str) -> None:
        self.name, pieces = name, _TEMPLATE_FIELD.split(text)
        self._fields = list(zip(pieces[1::3], pieces[2::3], strict=True))
        groups = [r"(\d{1,15})" if field.startswith("episode_") else "([^/]+)" for field, _ in self._fields]
        texts = map(re.escape, pieces[::3])
        self.pattern = re.compile("".join(map(str.__add__, texts, [*groups, ""])))

    def episode_file(self, path: str) -> EpisodeFile | None:
        """The file at a path that `pattern` matches; None if many episodes share that file."""
        match = self.pattern.fullmatch(path)
        ids, numbers = set(), []
        for group, (field, width) in enumerate(self._fields, start=1):
            if match and field in ("episode_index", "episode_chunk"):
                numbers.append(_PathNumber(*match.span(group), int(width or 0), field == "episode_chunk"))
                ids |= {int(match[group])} if field == "episode_index" else set()
        return EpisodeFile(path, ids.pop(), tuple(numbers), self.name) if len(ids) == 1 else None


def find_templates(info: Mapping[str, Any]) -> Iterator[PathTemplate]:
    """The path templates of `info.json`, except those of its rows and videos."""
    for name, value in info.items():
        if isinstance(value, str) and name not in ("data_path", "video_path") and (text := safe_path(value)):
            is_path = name.endswith("_path") or "{episode_index" in text
            if is_path and 0 < len(_TEMPLATE_FIELD.findall(text)) <= _MOST_FIELDS:
                yield PathTemplate(name, text)


def renumber_frame_files(files: Mapping[str, EpisodeFile], kept: KeptFrames) -> dict[str, str | None]:
    """The path with the new frame number of each file that holds one frame; None for a trimmed frame."""
    series: dict[tuple[str, str], dict[int, re.Match[str]]] = defaultdict(dict)
    for path, file in files.items():
        match = _LAST_NUMBER.fullmatch(path)
        if match and match.start(2) >= max(each.stop for each in file.numbers):
            series[match[1], match[3]][int(match[2])] = match
    renamed: dict[str, str | None] = {}
    for (before, after), matches in series.items():
        start = min(matches)
        if start <= 1 and sorted(matches) == list(range(start, start + kept.length)):
            width = len(matches[start][2])
            for number, match in matches.items():
                is_kept = kept.first <= number - start <= kept.last
                renamed[match[0]] = f"{before}{number - kept.first:0{width}d}{after}" if is_kept else None
    return renamed


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an npz file, or an npy file's under "". Empty for any other file."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        if path.suffix.lower() == ".npy":
            return {"": np.load(path, mmap_mode="r")}
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            if size <= limits.TRIMMED_FILE_BYTES:
                with np.load(path) as stored:
                    return {name: np.asarray(stored[name]) for name in stored}
    return {}


def write_trimmed(source: Path, target: Path, kept: KeptFrames) -> None:
    """Copy an npy or npz file, with only the kept rows of each array that has a row for each frame."""
    arrays: dict[str, Any] = {
        name: array[kept.rows] if kept.has_row_per_frame(array) else array
        for name, array in read_arrays(source).items()
    }
    with target.open("wb") as file:
        if "" in arrays:
            np.save(file, arrays[""])
        else:
            np.savez_compressed(file, **arrays)
