"""A source's files other than its rows, videos and tables: the card, masks, sound, calibration."""

import json
import os
import re
import shutil
import stat
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robolens import limits
from robolens.datasets.lerobot.layout import inside
from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.errors import RobolensError
from robolens.export.blueprint import CHUNK_SIZE
from robolens.export.inventory import KEEP_SOURCE, Inventory, Kind, Reason
from robolens.export.renumbering import Cut, Renumbering
from robolens.files import is_inside, read_json
from robolens.parallel import map_parts

_ANY_EPISODE = re.compile(
    r"(?:.*?chunk[_-](?P<chunk>\d{1,15})/)?(?:.*?[\W_])??(?:episode|ep)[_-]?(?P<episode>\d{1,15})(?!\d).*",
    re.IGNORECASE,
)
_TEMPLATE_FIELD = re.compile(r"\{(\w+)(?::[^{}]*)?\}")
_LAST_NUMBER = re.compile(r"(.*/[^/]*?)(\d{1,15})([^/\d]*(?:\.\w+)?)")
_OF_THE_ROWS = re.compile(r"(data|videos|meta/episodes)/.*|meta/(episodes|tasks)\.(jsonl|parquet)")
_STATISTICS = re.compile(r"meta/(relative_stats\.json|.*\.bak)")
_ABOUT_THE_DATASET = re.compile(
    r"(.*/)?(readme|licen[cs]e|copying|notice|citation|authors)[^/]*|\.gitattributes", re.IGNORECASE
)
_DESCRIPTION = re.compile(
    r".*\.(md|rst|pdf|bib|cff|py|sh|ipynb|urdf|xacro|srdf|mjcf|stl|obj|dae|glb|usda?|ya?ml|toml|xml|ini|cfg)"
    r"|.*(calib|intrinsic|extrinsic|embodiment|config).*|meta/subtasks\.\w+"
    r"|(assets|docs|media|figures)/\D*\.(png|jpe?g|gif|svg|webp|mp4)",
    re.IGNORECASE,
)
_MOST_SEARCHED_BYTES = 16 << 20

_HIDDEN = Reason("Left behind, as hidden files of other tools", severity="note")
_NOT_READ = Reason("Left behind, since no episode or camera of the dataset claims them", KEEP_SOURCE)
_NOT_A_FILE = Reason("Left behind, since they cannot be read or lead out of the dataset", KEEP_SOURCE)
PRIVATE = Reason("Left behind, since they may hold private notes", severity="note")
_OF_OLD_ROWS = Reason(
    "Left behind, as statistics of the source's rows", "Run `robolens norm` on the copy.", "note"
)
_OF_SETTINGS = Reason(
    "Left behind, so the copy's statistics are of all its rows as they are, whatever the source's were",
    "If those were of relative actions, run `robolens norm` on the copy with the same settings.",
)
_MAY_REFER = Reason(
    "Left behind, since they may refer to episodes, frames or tasks that have moved", KEEP_SOURCE
)
_CANNOT_TRIM = Reason(
    "Left behind, since robolens cannot trim them with their episode",
    "Trim them yourself, export without trims, or keep the source.",
)
_RENAMED = Reason(
    "Renamed with their episodes, and otherwise copied unchanged",
    "Correct any episode ids inside them.",
    "note",
)
_OLD_CARD = Reason("Copied unchanged, with the source's totals in it", "Bring it up to date.", "note")


def list_files(dataset: LeRobotDataset, remote: Collection[str]) -> list[str]:
    """Every file of the source, on disk or on the Hub. A hidden or linked folder counts as one file."""
    files = {re.sub(r"((?:^|/)\.[^/]*)/.*", r"\1", file) for file in remote if inside(file) == file}
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(dataset.root / folder) as entries:
                for entry in entries:
                    if entry.name[0] != "." and _is_folder_to_list(dataset, folder, entry):
                        waiting.append(f"{folder}{entry.name}/")
                    else:
                        files.add(folder + entry.name)
        except OSError:
            files.add(folder.rstrip("/"))
    return sorted(files)


def _is_folder_to_list(dataset: LeRobotDataset, parent: str, entry: os.DirEntry[str]) -> bool:
    if not entry.is_symlink():
        return entry.is_dir()
    # The readers follow such links too. One that leads to a folder above it would never end.
    is_read = (parent + entry.name).partition("/")[0] in ("data", *dataset.other_files())
    return is_read and entry.is_dir() and not is_inside(dataset.root / parent, Path(entry.path))


@dataclass(frozen=True)
class _EpisodeFile:
    """A file that is named after an episode. `template` is the field of `info.json` that names it."""

    match: re.Match[str]
    template: str | None

    @property
    def episode(self) -> int:
        return int(self.match["episode"])


class SideFiles:
    """Decides what becomes of each file that the inventory has not accounted for, and copies them.

    Attributes:
        moves: The path in the copy of each file that is carried.
        templates_left: The fields of `info.json` that name files which the copy does not have.
    """

    def __init__(
        self, dataset: LeRobotDataset, renumbering: Renumbering, same_format: bool, inventory: Inventory
    ) -> None:
        self._dataset, self._renumbering, self._inventory = dataset, renumbering, inventory
        self.moves: dict[str, str] = {}
        self._cuts: dict[str, Cut] = {}
        self._old_ids: dict[str, int] = {}
        templates = dict(_templates(dataset))
        of_template: dict[str, list[str]] = {name: [] for name in templates}
        of_episode: dict[int, dict[str, _EpisodeFile]] = defaultdict(dict)
        for file in inventory.pending(Kind.FILE):
            template = next((name for name, each in templates.items() if each.fullmatch(file)), None)
            match = (templates[template] if template else _ANY_EPISODE).fullmatch(file)
            if template:
                of_template[template].append(file)
            if reason := _reason_to_leave(file, template):
                inventory.leave(Kind.FILE, [file], reason)
            elif match and "episode" in match.groupdict():
                found = _EpisodeFile(match, template)
                of_episode[found.episode][file] = found
            elif template and (renumbering.moves_anything or not same_format):
                inventory.leave(Kind.FILE, [file], _MAY_REFER)  # many episodes share it
            else:
                self._place_shared(file, template)
        for id, files in of_episode.items():
            self._place_episode(id, files)
        self.templates_left = self._leave_incomplete(of_template, of_episode)
        inventory.carry(Kind.FILE, self.moves)

    def has_files_of(self, key: str) -> bool:
        """Whether a carried file is named after the feature `key`."""
        return any(key in file for file in self.moves)

    def write(self, folder: Path) -> None:
        """Copy the files into `folder`, which has the rest of the copy."""
        files = list(self.moves)
        list(map_parts(lambda file: self._write(file, folder), files, "Copying other files", local=True))

    def _place_shared(self, file: str, template: str | None) -> None:
        if not self._is_readable(file, template):
            return
        moved, path = self._renumbering, self._dataset.root / file
        if _ABOUT_THE_DATASET.fullmatch(file):
            if (moved.moves_episodes or moved.moves_frames) and _mentions(path, rb"total_(episodes|frames)"):
                self._inventory.doubt(Kind.FILE, [file], _OLD_CARD)
        elif moved.moves_anything:
            is_about_tasks = file.startswith("meta/tasks") and not moved.moves_tasks
            words = rb"(?i)episode|frame_ind" + rb"|(?<!sub)task_ind" * moved.moves_tasks
            if not (is_about_tasks or _DESCRIPTION.fullmatch(file)) or _mentions(path, words):
                self._inventory.leave(Kind.FILE, [file], _MAY_REFER)
                return
        self.moves[file] = file

    def _place_episode(self, id: int, files: Mapping[str, _EpisodeFile]) -> None:
        if id not in self._renumbering.episodes:
            if id in self._dataset.episodes or id in self._dataset.listed:
                self._inventory.carry(Kind.FILE, files)  # they go with their episode
            else:
                self._inventory.leave(Kind.FILE, files, _NOT_READ)
            return
        cut, new = self._renumbering.cut(id), self._renumbering.episodes[id]
        frames = _frame_numbers(files, cut) if cut.is_trimmed else {}
        for file, found in files.items():
            if file in frames and frames[file] is None:
                self._inventory.carry(Kind.FILE, [file])  # its frame is trimmed away
            elif not self._is_readable(file, found.template):
                continue
            elif (
                cut.is_trimmed and file not in frames and not _trimmed_arrays(self._dataset.root / file, cut)
            ):
                self._inventory.leave(Kind.FILE, [file], _CANNOT_TRIM)
            else:
                self.moves[file] = _renamed(frames.get(file) or file, found, new, self._dataset)
                if cut.is_trimmed and file not in frames:
                    self._cuts[file] = cut
                if new != id:
                    self._old_ids[file] = id
                    if not found.template:
                        self._inventory.doubt(Kind.FILE, [file], _RENAMED)

    def _leave_incomplete(
        self, of_template: Mapping[str, list[str]], of_episode: Mapping[int, Collection[str]]
    ) -> list[str]:
        """A template promises a file for every episode, so its files are carried all or none."""
        lost = self._inventory.left(Kind.FILE)
        unclaimed = {f for id, files in of_episode.items() if id not in self._dataset.episodes for f in files}
        left = []
        for name, files in of_template.items():
            reason = next((lost[file] for file in files if file in lost and file not in unclaimed), None)
            if reason or not any(file in self.moves for file in files):
                left.append(name)
            if reason:
                self._inventory.leave(Kind.FILE, (f for f in files if self.moves.pop(f, None)), reason)
        return left

    def _is_readable(self, file: str, template: str | None) -> bool:
        """A link is followed only where the dataset asks for it: it could lead to any private file."""
        dataset = self._dataset
        path = dataset.fetched(file)
        home = dataset.root.parents[1] if dataset.root.parent.name == "snapshots" else dataset.root
        if (template or is_inside(path, home)) and os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113
            return True
        self._inventory.leave(Kind.FILE, [file], _NOT_A_FILE)
        return False

    def _write(self, file: str, folder: Path) -> None:
        source, target = self._dataset.root / file, folder / self.moves[file]
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            raise RobolensError(f"{source} would replace {self.moves[file]} of the copy. Move it away.")
        if file in self._cuts:
            arrays = _trimmed_arrays(source, self._cuts[file])
            with target.open("wb") as out:
                np.save(out, arrays[""]) if "" in arrays else np.savez_compressed(out, **arrays)  # type: ignore[arg-type]
        elif (document := _naming_episode(source, self._old_ids.get(file))) is not None:
            new = self._renumbering.episodes[self._old_ids[file]]
            target.write_bytes(json.dumps(document | {"episode_index": new}, indent=2).encode())
        else:
            shutil.copyfile(source, target)
        target.chmod(target.stat().st_mode & (source.stat().st_mode | stat.S_IRWXU))


def _templates(dataset: LeRobotDataset) -> Iterator[tuple[str, re.Pattern[str]]]:
    """The further path templates of `info.json`, such as GR00T's `mask_path`, as patterns."""
    for name, value in dataset.info.items():
        is_own = name.endswith("_path") and name not in ("data_path", "video_path") and isinstance(value, str)
        pieces = _TEMPLATE_FIELD.split(inside(value) or "") if is_own else []
        if 1 < len(pieces) < 20:
            groups = {"episode_index": r"(?P<episode>\d{1,15})", "episode_chunk": r"(?P<chunk>\d{1,15})"}
            patterns = [
                groups.pop(piece, "[^/]+") if at % 2 else re.escape(piece) for at, piece in enumerate(pieces)
            ]
            yield name, re.compile("".join(patterns))


def _reason_to_leave(file: str, template: str | None) -> Reason | None:
    name = file.rpartition("/")[2]
    if name.startswith(".") and file != ".gitattributes":
        return _HIDDEN
    if re.search(r"(review|verdicts|notes).*\.jsonl", name):
        return PRIVATE
    if file == "meta/robolens_norm.json":
        return _OF_SETTINGS
    if _STATISTICS.fullmatch(file):
        return _OF_OLD_ROWS
    return _NOT_READ if _OF_THE_ROWS.fullmatch(file) and not template else None


def _mentions(path: Path, words: bytes) -> bool:
    with path.open("rb") as file:
        return bool(re.search(words, file.read(_MOST_SEARCHED_BYTES)))


def _frame_numbers(files: Mapping[str, _EpisodeFile], cut: Cut) -> dict[str, str | None]:
    """The files that are one for each frame, under their new frame numbers; None for a frame cut away."""
    series: dict[tuple[str, str], dict[int, re.Match[str]]] = defaultdict(dict)
    for file, found in files.items():
        if (match := _LAST_NUMBER.fullmatch(file)) and match.start(2) >= found.match.end("episode"):
            series[match[1], match[3]][int(match[2])] = match
    renamed: dict[str, str | None] = {}
    for (before, after), matches in series.items():
        start = min(matches)
        if start <= 1 and sorted(matches) == list(range(start, start + cut.length)):
            width = len(matches[start][2])
            for number, match in matches.items():
                is_kept = cut.first <= number - start <= cut.last
                renamed[match[0]] = f"{before}{number - cut.first:0{width}d}{after}" if is_kept else None
    return renamed


def _renamed(file: str, found: _EpisodeFile, new: int, dataset: LeRobotDataset) -> str:
    """`file` with the new episode and chunk numbers, padded as they were."""
    numbers = {"episode": new}
    if (chunk := found.match.groupdict().get("chunk")) and (
        found.template or int(chunk) == found.episode // dataset.layout.chunks_size
    ):
        numbers["chunk"] = new // CHUNK_SIZE
    for group in sorted(numbers, key=found.match.start, reverse=True):
        start, stop = found.match.span(group)
        width = stop - start if file[start] == "0" else 0
        file = f"{file[:start]}{numbers[group]:0{width}d}{file[stop:]}"
    return file


def _trimmed_arrays(path: Path, cut: Cut) -> dict[str, np.ndarray]:
    """The arrays of an npz file, or an npy file's under "", trimmed. Empty unless one has a row a frame."""
    arrays = {}
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        if path.suffix.lower() == ".npy":
            arrays = {"": np.load(path, mmap_mode="r")}
        elif path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            if size <= limits.TRIMMED_FILE_BYTES:
                with np.load(path) as stored:
                    arrays = {name: np.asarray(stored[name]) for name in stored}
    per_frame = {name for name, array in arrays.items() if array.shape[:1] == (cut.length,)}
    kept = slice(cut.first, cut.last + 1)
    return {name: array[kept] if name in per_frame else array for name, array in arrays.items() if per_frame}


def _naming_episode(path: Path, episode: int | None) -> dict[str, object] | None:
    """A JSON file's object, if its `episode_index` is `episode`."""
    if episode is not None and path.suffix == ".json":
        with suppress(RobolensError):
            if isinstance(document := read_json(path), dict) and document.get("episode_index") == episode:
                return document
    return None
