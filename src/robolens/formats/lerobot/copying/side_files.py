"""Copies a LeRobot source's files other than rows, videos and tables: the card, masks, calibration."""

import filecmp
import json
import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath

from robolens.datasets.feature_names import words
from robolens.datasets.fingerprint import Fingerprint
from robolens.errors import RobolensError
from robolens.files import is_inside, read_json
from robolens.formats.lerobot.copying import episode_files
from robolens.formats.lerobot.copying.episode_files import EpisodeFile
from robolens.formats.lerobot.copying.inventory import MAY_BE_OUTDATED, Notice
from robolens.formats.lerobot.copying.lerobot_source import LeRobotSource
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.source import list_files
from robolens.parallel import map_parts

_ROWS_AND_TABLES = re.compile(r"(data|videos|meta/episodes)/.*|meta/(episodes|tasks)\.(jsonl|parquet)")
_STATISTICS = re.compile(r"meta/(relative_stats\.json|.*\.bak)")
_ABOUT_THE_DATASET = re.compile(
    r"(.*/)?(readme|licen[cs]e|copying|notice|citation|authors)[^/]*|\.gitattributes", re.IGNORECASE
)
_MODEL_OR_DOCUMENT = re.compile(
    r".*\.(urdf|xacro|srdf|mjcf|stl|obj|dae|glb|usda?|pdf|bib|cff)"
    r"|(assets|docs|media|figures)/\D*\.(png|jpe?g|gif|svg|webp|mp4)",
    re.IGNORECASE,
)
# These seldom refer to rows, and people need them. A long number in the name may be an episode's.
_SETTINGS = re.compile(
    r"(?!.*\d{3})(.*\.(md|rst|py|sh|ipynb|ya?ml|toml|xml|ini|cfg)|meta/(sub)?tasks\W.*"
    r"|.*(calib|intrinsic|extrinsic|embodiment|config).*)",
    re.IGNORECASE,
)
_ROW_REFERENCES = (
    rb'(?i)episode|"ep"|(start|end)_frame|frame_ind|\b(splits?|train|test|val)"?\s*[:=]\s*["\[\d-]'
)
_MEDIA = re.compile(r".*\.(npy|png|jpe?g|tiff?|exr|webp|mp4|mkv|m4a|wav|flac|mp3|ogg|ply|pcd)", re.IGNORECASE)
_MOST_SEARCHED_BYTES = 16 << 20

_HIDDEN = Notice("Left behind, as hidden files of other tools", None, "note")
_UNUSED = Notice("Left behind, because no episode or camera of the dataset uses them")
_NOT_A_FILE = Notice("Left behind, because they cannot be read or lead out of the dataset")
PRIVATE = Notice("Left behind, because they may hold private notes", None, "note")
_OLD_STATISTICS = Notice(
    "Left behind, as statistics of the source's rows", "Run `robolens norm` on the copy.", "note"
)
_NORM_SETTINGS = Notice(
    "Left behind, so the copy has the default statistics of all its rows",
    "If the source's were of relative actions, run `robolens norm` on the copy with the same settings.",
)
_MAY_REFER = Notice("Left behind, because they may refer to episodes, frames or tasks that have moved")
_CANNOT_TRIM = Notice(
    "Left behind, because robolens cannot trim or resample them with their episode",
    "Cut them yourself, export without trims and on the old clock, or keep the source.",
)
_RENAMED = Notice(
    "Copied under their episodes' new ids, but other ids and frame numbers in them are unchanged",
    "Correct those if they have any.",
    "note",
)
_EPISODE_LEFT_OUT = Notice("Left behind with the episodes that they are named after", None, "note")
_PARTLY_TRIMMED = Notice(
    "Trimmed only in the arrays that have a row for each frame", "Trim the others yourself if they need it."
)
_APPEARED = Notice("Left behind, because they appeared during the export", "Export again if you need them.")
_OLD_FEATURES = Notice(
    "Copied unchanged, though they may name features or dimensions that were renamed or dropped",
    "Correct them in the copy if they do.",
)
_OLD_EMBODIMENT = Notice(
    "Left behind, because the features or dimensions that they describe have changed",
    "Save the copy's embodiment with `robolens embodiment`.",
)
_OWN_FOLDER = Notice(
    "Copied into sources/, because an earlier dataset has other files of these names", None, "note"
)
_OLD_CARD = Notice("Copied unchanged, with the source's totals in it", "Bring it up to date.", "note")


class SideFiles:
    """Decides which of the files that are pending in the inventory are copied, and copies them.

    Args:
        taken: The files that earlier sources put into the copy, by their paths there. It adds its own.

    Attributes:
        new_paths: The path in the copy of each file that is copied.
        dropped_templates: The fields of `info.json` that name files which the copy does not have.
    """

    def __init__(self, source: LeRobotSource, same_format: bool, taken: dict[str, Path]) -> None:
        dataset = source.dataset
        self._source, self._root, self._files = source, dataset.root, source.inventory.files
        # A dataset made of links, as in the Hub cache, has its files where its info.json is.
        self._own_folders = (dataset.root, (dataset.root / "meta/info.json").resolve().parent.parent)
        self.new_paths: dict[str, str] = {}
        self._trims: dict[str, KeptFrames] = {}
        self._old_ids: dict[str, int] = {}
        templates = list(episode_files.find_templates(dataset.info))
        of_template: dict[str, list[str]] = {each.name: [] for each in templates}
        named: list[EpisodeFile] = []
        for file in self._files.pending:
            if template := next((each for each in templates if each.pattern.fullmatch(file)), None):
                of_template[template.name].append(file)
                found = template.episode_file(file)
            else:
                found = EpisodeFile.from_path(file, dataset.layout.chunks_size)
            if reason := _reason_to_leave(file, bool(template)):
                self._files.leave_behind(reason, file)
            elif found and (template or source.moves_anything):
                named.append(found)
            elif template and (source.moves_anything or not same_format):
                self._files.leave_behind(_MAY_REFER, file)  # many episodes share it
            elif self._is_readable(file, bool(template)):
                self._plan_shared_file(file)
        for id, files in self._group_by_episode(named).items():
            self._plan_episode_files(id, files)
        unused = {file.path for file in named if file.episode not in dataset.episodes}
        self.dropped_templates = [n for n, files in of_template.items() if not self._keep_all(files, unused)]
        self._files.mark_copied(*self.new_paths)
        self._avoid(taken)
        # A log at the top of the folder may grow during the export, which does no harm.
        self._fingerprint = Fingerprint.take(dataset.root, (file for file in self.new_paths if "/" in file))

    def write(self, folder: Path) -> None:
        """Copy the files into `folder`, which has the rest of the copy, and name those that are new."""
        try:
            write = partial(self._write_file, folder)
            list(map_parts(write, self.new_paths, "Copying other files", local=True))
        finally:
            self._fingerprint.require_unchanged()
        new = (file for file in list_files(self._source.dataset) if file not in self._source.files)
        self._files.leave_behind(_APPEARED, *(f for f in new if not f.startswith(("videos/", "meta/"))))

    def _avoid(self, taken: dict[str, Path]) -> None:
        """A file that an earlier source has too is copied once. One that differs gets its own folder."""
        source = self._source
        name = re.sub(r"[^\w.-]+", "_", source.dataset.name)[:80]
        folder = f"sources/{name}_{min(source.new_ids.values())}"
        for file, new in list(self.new_paths.items()):
            if new in taken and filecmp.cmp(taken[new], self._root / file, shallow=False):
                del self.new_paths[file]
            elif new in taken:
                self._refuse_other_labels(file)
                self.new_paths[file] = f"{folder}/{new}"
                self._files.mark_uncertain(_OWN_FOLDER, file)
        taken |= {new: self._root / file for file, new in self.new_paths.items()}

    def _refuse_other_labels(self, file: str) -> None:
        """A column of ids such as `subtask_index` would point into the earlier source's table."""
        source, table = self._source, PurePath(file)
        named = {word.rstrip("s") for word in words(table.stem)}
        for key in source.new_keys if table.suffix in (".parquet", ".jsonl", ".csv") else ():
            if named == set(words(key)) - {"index"} and "int" in source.dataset.features[key].dtype:
                raise RobolensError(
                    f"{file} of {source.dataset.name} differs from that of an earlier dataset, so the ids in "
                    f"{key} would get the wrong texts. Give both one table, or give --drop-feature {key}."
                )

    def _group_by_episode(self, files: Sequence[EpisodeFile]) -> dict[int, dict[str, EpisodeFile]]:
        """Files that count episodes differently from the dataset, such as from 1, are left behind."""
        ids = defaultdict(set)
        for file in files:
            ids[file.series].add(file.episode)
        known = {*self._source.dataset.episodes, *self._source.dataset.listed}
        shifted = {series for series, its in ids.items() if its - known and min(known) not in its}
        by_episode: dict[int, dict[str, EpisodeFile]] = defaultdict(dict)
        for file in files:
            if file.series in shifted and not file.template:
                self._files.leave_behind(_MAY_REFER, file.path)
            else:
                by_episode[file.episode][file.path] = file
        return by_episode

    def _plan_shared_file(self, file: str) -> None:
        moved, path = self._source, self._root / file
        if _ABOUT_THE_DATASET.fullmatch(file):
            if (moved.moves_episodes or moved.moves_frames) and _contains(path, rb"total_(episodes|frames)"):
                self._files.mark_uncertain(_OLD_CARD, file)
        elif moved.moves_anything and not _MODEL_OR_DOCUMENT.fullmatch(file):
            references = _ROW_REFERENCES + rb"|(?<!sub)task_ind" * moved.moves_tasks
            if not _SETTINGS.fullmatch(file) or _contains(path, references):
                self._files.leave_behind(_MAY_REFER, file)
                return
            self._files.mark_uncertain(MAY_BE_OUTDATED, file)
        if moved.changes_features and _SETTINGS.fullmatch(file) and not _ABOUT_THE_DATASET.fullmatch(file):
            if "embodiment" in file:
                self._files.leave_behind(_OLD_EMBODIMENT, file)
                return
            self._files.mark_uncertain(_OLD_FEATURES, file)
        self.new_paths[file] = file

    def _plan_episode_files(self, id: int, files: Mapping[str, EpisodeFile]) -> None:
        if id not in self._source.dataset.episodes:
            self._files.leave_behind(_UNUSED, *files)
        elif id not in self._source.new_ids:
            self._files.mark_copied(*files)
            guessed = (path for path, file in files.items() if not file.template)
            self._files.leave_behind(_EPISODE_LEFT_OUT, *guessed)
        else:
            kept = self._source.kept_frames(id)
            is_only_trimmed = kept.moves_frames and not kept.clock
            frames = episode_files.renumber_frame_files(files, kept) if is_only_trimmed else {}
            for path, file in files.items():
                if path in frames and frames[path] is None:
                    self._files.mark_copied(path)  # its frame is trimmed away
                elif self._is_readable(path, bool(file.template)):
                    self._plan_episode_file(file, kept, frames.get(path))

    def _plan_episode_file(self, file: EpisodeFile, kept: KeptFrames, as_frame: str | None) -> None:
        """`as_frame` is its path with its new frame number, if it is one frame's."""
        path, new = file.path, self._source.new_ids[file.episode]
        if new != file.episode:
            self._old_ids[path] = file.episode
        has_moved = new != file.episode or self._source.moves_tasks or as_frame not in (None, path)
        if has_moved and not _MEDIA.fullmatch(path) and not (file.template and path.endswith(".npz")):
            self._files.mark_uncertain(_RENAMED, path)
        if kept.moves_frames and not as_frame:
            arrays = episode_files.read_arrays(self._root / path).values()
            if not any(kept.has_row_per_frame(each) for each in arrays):
                self._files.leave_behind(_CANNOT_TRIM, path)
                return
            if any(each.ndim and not kept.has_row_per_frame(each) for each in arrays):
                self._files.mark_uncertain(_PARTLY_TRIMMED, path)
            self._trims[path] = kept
        self.new_paths[path] = file.new_path(new, as_frame)

    def _keep_all(self, files: Sequence[str], unused: Collection[str]) -> bool:
        """Whether a template's `files` are copied: all or none, since it promises one for each episode."""
        lost = self._files.left_behind
        for file in files:
            if file in lost and file not in self.new_paths and file not in unused:
                self._files.leave_behind(lost[file], *(f for f in files if self.new_paths.pop(f, None)))
                return False
        return any(file in self.new_paths for file in files)

    def _is_readable(self, file: str, has_template: bool) -> bool:
        """A link out of the dataset could lead to any private file, so it is followed only for a template."""
        path = self._source.dataset.fetch_file(file)
        is_own = has_template or any(is_inside(path, home) for home in self._own_folders)
        if is_own and os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113 - never raises
            return True
        self._files.leave_behind(_NOT_A_FILE, file)
        return False

    def _write_file(self, folder: Path, file: str) -> None:
        source, target = self._root / file, folder / self.new_paths[file]
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            raise RobolensError(f"{source} would replace {self.new_paths[file]} of the copy. Move it away.")
        if file in self._trims:
            episode_files.write_trimmed(source, target, self._trims[file])
        elif (document := _json_of_episode(source, self._old_ids.get(file))) is not None:
            new = self._source.new_ids[self._old_ids[file]]
            target.write_bytes(json.dumps(document | {"episode_index": new}, indent=2).encode())
        else:
            shutil.copyfile(source, target)
        target.chmod(target.stat().st_mode & (source.stat().st_mode | stat.S_IRWXU))


def _reason_to_leave(file: str, has_template: bool) -> Notice | None:
    name = file.rpartition("/")[2]
    if name.startswith(".") and file != ".gitattributes":
        return _HIDDEN
    if re.search(r"(?<![a-z])(review|verdicts|notes).*\.jsonl", name):
        return PRIVATE
    if file == "meta/robolens_norm.json":
        return _NORM_SETTINGS
    if _STATISTICS.fullmatch(file):
        return _OLD_STATISTICS
    return _UNUSED if _ROWS_AND_TABLES.fullmatch(file) and not has_template else None


def _contains(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file:
        return bool(re.search(pattern, file.read(_MOST_SEARCHED_BYTES)))


def _json_of_episode(path: Path, episode: int | None) -> dict[str, object] | None:
    """A JSON file's object, if its `episode_index` is `episode`."""
    if episode is not None and path.suffix == ".json":
        with suppress(RobolensError):
            if isinstance(document := read_json(path), dict) and document.get("episode_index") == episode:
                return document
    return None
