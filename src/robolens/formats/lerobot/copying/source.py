"""`SourceCopy`: what happens to one source in the copy, whatever its format."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.datasets.dataset import Dataset, Episode
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.fingerprint import VERDICTS_FILE
from robolens.display import episodes_text, number
from robolens.errors import RobolensError
from robolens.files import is_inside
from robolens.findings import Finding
from robolens.formats.lerobot.copying.inventory import Inventory, Notice
from robolens.formats.lerobot.copying.renumbering import KeptFrames, NumberingScan, TaskTable, valid_unicode
from robolens.formats.lerobot.export_record import AcceptedFault, accepted_faults
from robolens.formats.writer import CopySource

DESCRIBES_TASK = re.compile(r".*(task_description|instruction)")
"""The names of the columns besides `task_index` that say what an episode is to do."""

_UNKNOWN_TASK = "unknown task"
_ROUNDING_SECONDS = 1e-4  # LeRobot's tolerance for timestamps

_OFFSET = Notice("Replaced by numbers that count from 0, unlike the source's")
_NOT_READ = Notice("Left behind, because they are in no feature of the dataset")
_ONLY_FEATURES = Notice("Left behind, except for the features that were read from them")


class SourceCopy:
    """One source in a copy, which counts episodes, frames and tasks from 0, and time as frame / fps.

    Args:
        videos: The video files from which the copy takes pictures.
        is_joined: Whether the copy has other sources too.

    Attributes:
        new_ids, new_task_ids: The copy's id of each kept episode, and of each task.
        features, edited, resampled: As in `CopySource`.
        new_keys: The copy's key of each stored feature that it has.
        episode_tasks: The new text of each episode that is given one.
        replaced_texts: For each of those, the texts that it replaces. A label such as "valid" is not one.
        faults: Its errors that the user has accepted.
        inventory: Its files, features and fields. The features are pending at first.
        moved_marks: For each column, the episodes in which a trim has moved its end mark.
        stored_types: For each column of a LeRobot source, its types, each with the episodes that have it.
        modality, own_record: The content of a LeRobot source's `modality.json` and export record.
    """

    stored_types: Mapping[str, Mapping[pa.DataType, Sequence[int]]] = {}
    modality: Any = None
    own_record: dict[str, Any] | None = None

    def __init__(
        self, source: CopySource, tasks: TaskTable, videos: Collection[Path], is_joined: bool
    ) -> None:
        self.dataset, self.selection, self.faults = source.dataset, source.selection, source.faults
        self.new_ids, self._tasks, self.is_joined = source.new_ids, tasks, is_joined
        self.features, self.edited, self.resampled = source.features, source.edited, source.resampled
        self.new_keys = {each.key: key for key, each in self.features.items()}
        self.episode_tasks = {
            id: self.edited.episodes[id].tasks[0] for id in self.new_ids if id in self.edited.episode_tasks
        }
        self.replaced_texts = {id: self._describing_texts(id) for id in self.episode_tasks}
        replaced = self._unused_texts()
        self.new_task_ids = {
            id: tasks.add(replaced.get(text) or self.edited.renamed_task(text), is_listed=True)
            for id, text in sorted(self._listed_tasks())
        }
        self.inventory = Inventory()
        self.moved_marks: dict[str, list[int]] = {}
        root = self.dataset.root
        self._list_items({p.relative_to(root).as_posix() for p in videos if root and p.is_relative_to(root)})

        differences = source.checks.scanned(NumberingScan)
        self._time_shifts = {id: seconds for key, id, seconds in differences if key == "timestamp"}
        self._offset_episodes = {id for key, id, _ in differences if key == "frame_index"}
        if not self.resampled and (shift := max(self._time_shifts.values(), default=0)) > _ROUNDING_SECONDS:
            text = "Replaced by frame / fps, which differs from the source's values by up to"
            self.inventory.features.leave_behind(Notice(f"{text} {number(shift, 3)} s"), "timestamp")
        if self._offset_episodes:
            self.inventory.features.leave_behind(_OFFSET, "frame_index")

    @cached_property
    def moves_episodes(self) -> bool:
        """Whether an episode is left out, is added or gets another id."""
        return self.is_joined or self.new_ids != {id: id for id in self.dataset.episodes}

    @property
    def moves_frames(self) -> bool:
        """Whether an episode is trimmed or resampled, or its frames were not counted from 0."""
        is_resampled = self.resampled and (self.resampled.uneven or self.resampled.fps != self.dataset.fps)
        return bool(self._offset_episodes or self.selection.trims or is_resampled)

    @cached_property
    def moves_tasks(self) -> bool:
        """Whether a task gets another id."""
        return any(old != new for old, new in self.new_task_ids.items())

    @property
    def moves_anything(self) -> bool:
        return self.moves_episodes or self.moves_frames or self.moves_tasks

    @cached_property
    def changes_features(self) -> bool:
        """Whether a feature is renamed, or one of numbers is dropped or has other dimensions or names."""
        stored, own = self.dataset.features, self.edited.features
        return any(
            key not in self.new_keys for key in self.dataset.numeric_keys if key not in BOOKKEEPING
        ) or any(
            each != (key, None) or own[key].names != stored[key].names for key, each in self.features.items()
        )

    def kept_frames(self, episode: int) -> KeptFrames:
        """The frames that the copy has of an episode."""
        length = self.dataset.episodes[episode].length
        first, last = self.selection.trims.get(episode, (0, length - 1))
        is_irregular, is_offset = episode in self._time_shifts, episode in self._offset_episodes
        clock = self.resampled.clock(episode) if self.resampled else None
        clock = None if clock and clock.changes_nothing else clock
        return KeptFrames(self.dataset, episode, first, last, length, is_irregular, is_offset, clock)

    def new_task_id_of(self, episode: int) -> int | None:
        """The id of the text that an episode is given; None if it keeps its tasks."""
        return self._tasks.add(self.episode_tasks[episode]) if episode in self.episode_tasks else None

    def new_texts(self, episode: int) -> Mapping[str, str]:
        """For each task text that changes in an episode, the new one. Columns and fields may repeat them."""
        own = self.episode_tasks.get(episode)
        replaced = dict.fromkeys(self.replaced_texts[episode], own) if own else {}
        return {**self.edited.edits.rename_tasks, **replaced}

    def tasks_of_rows(self, kept: KeptFrames, ids: np.ndarray | None) -> tuple[np.ndarray, tuple[str, ...]]:
        """The new task id of each kept frame, and the texts that the copy's episode table lists.

        `ids` is `[length]`, the task id of each of the source's frames, if it has such a column.
        """
        ids, rename = np.full(kept.length, -1) if ids is None else ids, self.edited.renamed_task
        listed, own_text = self._task_texts(self.dataset.episodes[kept.episode])
        if (own := self.new_task_id_of(kept.episode)) is not None:
            others = (valid_unicode(rename(t)) for t in listed if t not in self.replaced_texts[kept.episode])
            return np.full(kept.count, own), tuple(dict.fromkeys([self._tasks.texts[own], *others]))

        def new_id(id: int) -> int:
            text = own_text or (_UNKNOWN_TASK if id < 0 else f"{_UNKNOWN_TASK} {id}")
            return self.new_task_ids[id] if id in self.new_task_ids else self._tasks.add(rename(text))

        distinct, first_rows, rows = np.unique(ids[kept.rows], return_index=True, return_inverse=True)
        new = np.array([new_id(id) for id in distinct.tolist()])
        used = [self._tasks.texts[id] for id in new[np.argsort(first_rows)]]
        trimmed_away = {rename(self.dataset.tasks.get(id, "")) for id in np.unique(ids).tolist()} - set(used)
        texts = [valid_unicode(text) for text in map(rename, listed) if text not in trimmed_away]
        return new[rows], tuple(dict.fromkeys(texts) if self.edited.edits.rename_tasks else texts) or (*used,)

    def cannot_copy(self, key: str, episode: int, cause: object) -> RobolensError:
        """The error for a column of an episode that cannot be written."""
        return RobolensError(
            f"{key} cannot be copied for episode {episode} of {self.dataset.name}: {cause}. "
            f"Correct those rows, or leave them out with `robolens mark DATASET {episode} drop`."
        )

    def findings(self) -> Iterator[Finding]:
        """What the copy has changed or left behind."""
        for key, ids in self.moved_marks.items():
            message = f"A trim or the new clock removed the mark in {key}, so it is on the nearest frame"
            where = episodes_text(ids)
            yield Finding("mark_moved", "note", f"{message} in {where}.", episodes=tuple(ids), feature=key)
        if ids := self._episodes_without_task():
            message = f'There is no task for {episodes_text(ids)}, so the copy has "{_UNKNOWN_TASK}".'
            remedy = "If the policy is to follow language, give each its text with `robolens mark --task`."
            yield Finding("task_missing", "warning", message, episodes=tuple(ids), remedy=remedy)
        yield from self.inventory.findings()

    def record(self) -> dict[str, Any]:
        """Its part of the export record."""
        record = {"source": self.dataset.name, "episodes": self.new_ids, "trims": self.selection.trims}
        earlier = {"source_record": self.own_record} if self.own_record else {}
        tasks = {"tasks": self.episode_tasks} if self.episode_tasks else {}
        options = {"opened_with": given.to_dict()} if (given := self.dataset.open_options) else {}
        return record | options | tasks | earlier | self.inventory.to_dict()

    def accepted_faults(self) -> list[AcceptedFault]:
        """The faults that were accepted in its own export and in this one, with the copy's ids."""
        dataset = self.dataset
        faults = accepted_faults(self.own_record, dataset.root) if self.own_record and dataset.root else []
        for each in self.faults:
            with_rows = tuple(id for id in each.episodes if id in dataset.episodes)
            faults.append(AcceptedFault(each.check, with_rows, dataset.name, each.text))
        return [fault for each in faults if (fault := each.renumbered(self.new_ids))]

    def _describing_texts(self, episode: int) -> list[str]:
        """The texts that its rows give as their task or its description; without any, all that it lists."""
        dataset = self.dataset
        keys = [key for key in dataset.numeric_keys if key == "task_index" or DESCRIBES_TASK.fullmatch(key)]
        columns = dataset.read(episode, keys).values() if keys else ()
        texts = [dataset.tasks.get(id) for each in columns for id in np.unique(each).tolist()]
        return list(filter(None, texts)) or list(dataset.episodes[episode].tasks)

    def _unused_texts(self) -> dict[str, str]:
        """Each text that no kept episode has any more, with one that replaces it in the table of tasks."""
        episodes = self.dataset.episodes
        remaining = {
            text for id in self.new_ids if id not in self.episode_tasks for text in episodes[id].tasks
        }
        pairs = ((old, new) for id, new in self.episode_tasks.items() for old in self.replaced_texts[id][:1])
        return {old: new for old, new in pairs if old not in remaining}

    def _listed_tasks(self) -> list[tuple[int, str]]:
        """The id and text of each task. An empty text means that there is no task."""
        return [(id, text) for id, text in self.dataset.tasks.items() if text]

    def _task_texts(self, episode: Episode) -> tuple[Sequence[str], str]:
        """The texts that are listed for an episode, and the text for its rows without a known task id."""
        listed = tuple(filter(None, episode.tasks))
        return listed, next(iter(listed), "")

    def _episodes_without_task(self) -> list[int]:
        return [id for id in self.new_ids if not any(self.edited.episodes[id].tasks)]

    def _list_items(self, videos: Collection[str]) -> None:
        """Fill the inventory, except with what the writer makes anew. `videos` are such files."""
        dataset, files = self.dataset, self.inventory.files
        self.inventory.features.add(*dataset.features)
        if (unread := dataset.unread_content()) is not None:
            files.leave_behind(_NOT_READ, *unread)
        elif dataset.root:
            names = list_files(dataset) if dataset.root.is_dir() else [dataset.root.name]
            files.leave_behind(_ONLY_FEATURES, *(n for n in names if n != VERDICTS_FILE and n not in videos))


def list_files(dataset: Dataset) -> list[str]:
    """The paths of all files in the dataset's folder. A hidden or linked folder counts as one file."""
    assert dataset.root
    files, waiting = [], [""]
    read_folders = ("data", *dataset.other_files())

    def is_folder_to_list(parent: str, entry: os.DirEntry[str]) -> bool:
        if not entry.is_symlink():
            return entry.is_dir()
        # The readers follow such links too. A link to a folder above it would never end.
        is_read = (parent + entry.name).partition("/")[0] in read_folders
        return is_read and entry.is_dir() and not is_inside(Path(entry.path).parent, Path(entry.path))

    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(dataset.root / folder) as entries:
                for entry in entries:
                    if entry.name[0] != "." and is_folder_to_list(folder, entry):
                        waiting.append(f"{folder}{entry.name}/")
                    else:
                        files.append(folder + entry.name)
        except OSError:
            files.append(folder.rstrip("/"))
    return sorted(files)
