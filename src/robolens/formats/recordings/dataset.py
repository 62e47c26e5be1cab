"""`RecordedDataset`: a recording's arrays as a `Dataset`, under the keys that trainers expect."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from robolens import limits
from robolens.datasets.batching import by_size
from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset, Episode, FeatureSource
from robolens.datasets.features import Feature
from robolens.datasets.fingerprint import Fingerprint
from robolens.datasets.open_options import OpenOptions, valid_fps
from robolens.datasets.source import Source
from robolens.datasets.success import SUCCESS
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding, Findings, fold
from robolens.formats.recordings.arrays import StoredArray
from robolens.formats.recordings.columns import ACTION, STATE, Column, RecordedPart, build_columns
from robolens.formats.recordings.episode import StoredEpisode
from robolens.formats.recordings.pictures import RecordedPictures
from robolens.formats.recordings.roles import Roles, bare_name, choose_roles, with_use
from robolens.video.pictures import Pictures

_PART_FRAMES, _PART_EPISODES = 1 << 16, 256
_EMPTY = Fault("empty_episode", "warning", "There are no frames in {}", "Nothing: it is left out.")
_NO_SUCCESS = Fault(
    "unknown_success",
    "warning",
    "No success is recorded for {}",
    "So `success` is no feature, and no copy has it.",
)
_TOO_LONG = Fault(
    "episode_too_long",
    "error",
    f"There are more frames than the limit of {limits.EPISODE_FRAMES:,} in {{}}",
    "It is left out. Check its times or its length, or split it.",
)


class RecordedDataset(Dataset):
    """A subclass's `__init__` calls this one, then `_assign_roles`, and last `_add_episodes`.

    Attributes:
        arrays: By name, the arrays that each episode has for each frame.
        has_language: False if its tasks are only the names of environments, which a conversion may replace.
    """

    root: Path
    arrays: Mapping[str, StoredArray]
    has_language = True

    def __init__(self, root: Path, options: OpenOptions) -> None:
        self.root, self.open_options = Path(root).absolute(), options
        self.folder = self.root if self.root.is_dir() else self.root.parent
        self.name = self.root.name
        self.fingerprint = Fingerprint.take(self.folder, self._files(None))
        self._notes: list[Finding] = []

    @property
    def episodes(self) -> Mapping[int, Episode]:
        return self._episodes

    @cached_property
    def findings(self) -> Findings:
        return self._findings

    def pictures(self, episode: int, camera: str) -> Pictures:
        self.require_camera(camera)
        stored = self._stored[self.select([episode]).episodes[0]]
        self.require_unchanged([episode])
        [(name, array)] = self._columns[camera].pieces.items()
        return RecordedPictures(stored.episode.length, partial(stored.camera, name), array.is_swapped)

    def feature_sources(self) -> Mapping[str, FeatureSource]:
        entries = {STATE: self.roles["state"], ACTION: self.roles["action"] or self.roles["state"]}
        return {
            key: FeatureSource(tuple(entries.get(key) or column.pieces), self._remark(column))
            for key, column in self._columns.items()
            if column.pieces
        }

    def role_choices(self) -> Mapping[str, Sequence[str]]:
        return {
            role: [name for name, array in self.arrays.items() if array.is_camera == (role == "cameras")]
            for role in self.roles
        }

    def as_source(self, array: str | None, action_shift: int | None, keys: Sequence[str]) -> Source:
        """`array` may be a stored name. A conversion need not have a frame rate that was only assumed."""
        own = (key for key, column in self._columns.items() if list(column.pieces) == [array])
        source = super().as_source(next(own, array), action_shift, keys)
        episodes = [each if self.has_language else replace(each, tasks=()) for each in source.episodes]
        return replace(source, episodes=episodes, fps=None if self.has_assumed_fps else self.fps)

    def _assign_roles(self, arrays: Mapping[str, StoredArray], roles: Roles | None = None) -> None:
        """Make the features. `roles` is the format's own choice, if it does not go by the arrays' names."""
        if len(arrays) > limits.FEATURES:
            raise RobolensError(f"{self.root} has more arrays than the limit of {limits.FEATURES:,}.")
        wide = [n for n, a in arrays.items() if not a.is_camera and math.prod(a.shape) > limits.DIMENSIONS]
        if wide:
            message = f"Left out, with over {limits.DIMENSIONS:,} dimensions: {join_names(wide)}."
            self._notes.append(Finding("wide_feature", "note", message))
        self.arrays = {name: array for name, array in arrays.items() if name not in wide}
        roles, guesses = (roles, []) if roles else choose_roles(self.arrays)
        self.roles = with_use(roles, self.open_options.use, self.arrays, self.name)
        for role in (role for role in guesses if role not in self.open_options.use):
            message = f"The {role} is a guess among several: {', '.join(self.roles[role])}."
            remedy = f"If that is wrong, name it with --use {role}=NAME,NAME."
            self._notes.append(Finding(f"guessed_{role}", "warning", message, remedy=remedy))
        self._columns = build_columns(self.arrays, self.roles)
        if ACTION not in self._columns:
            raise RobolensError(
                f"No array of {self.root} looks like the state or the action. Name them, as in "
                f"--use state=NAME --use action=NAME. It has: {join_names(list(arrays), 30) or 'none'}."
            )

    def _add_episodes(
        self,
        stored: Iterable[StoredEpisode],
        findings: Iterable[Finding],
        fps: float | None,
        usual_fps: float,
    ) -> None:
        """`fps` is the frame rate that the files give, if any. `usual_fps` is assumed otherwise."""
        self._stored, findings = {}, list(findings)
        for each in sorted(stored, key=lambda each: each.episode.id):
            if 0 < each.episode.length <= limits.EPISODE_FRAMES:
                self._stored[each.episode.id] = each
            else:
                findings.append((_TOO_LONG if each.episode.length else _EMPTY).at([each.episode.id]))
        self._episodes = {id: each.episode for id, each in self._stored.items()}
        episodes = self._episodes.values()
        self.tasks = dict(enumerate(dict.fromkeys(text for each in episodes for text in each.tasks)))
        if unknown := [each.id for each in episodes if each.success is None]:
            findings += [_NO_SUCCESS.at(unknown)] if len(unknown) < len(episodes) else []
        elif episodes:
            self._columns.setdefault(SUCCESS, Column(Feature(SUCCESS, "bool", (1,)), {}))
        if any(len(each.tasks) > 1 for each in episodes):
            self._columns["task_index"] = Column(Feature("task_index", "int64", (1,)), {})
        known = self.open_options.fps or self._rate_of_timestamps() or fps
        self.fps, self.has_assumed_fps = valid_fps(known or usual_fps), not known
        self.features = {key: column.feature for key, column in self._columns.items()}
        self._findings = fold([*findings, *self._notes, *self._assumptions(), *self._other_actions()])

    def _rate_of_timestamps(self) -> float | None:
        """The rate of the first episode's `timestamp`. One that is not in seconds gets another key."""
        if not (column := self._columns.get("timestamp")) or not self._stored:
            return None
        blocks = self._parts([next(iter(self._stored))])[0].blocks(["timestamp"])
        steps = [np.diff(block.flat("timestamp")[:, 0].astype(float)) for block in blocks if block.rows > 1]
        step = float(np.median(steps[0])) if steps else math.nan
        if column.feature.dtype.startswith("float") and column.feature.width == 1 and 1e-4 < step < 1:
            return round(1 / step, 0 if abs(1 / step - round(1 / step)) * step < 0.02 else 2)
        feature = replace(self._columns.pop("timestamp").feature, key="recorded.timestamp")
        self._columns[feature.key] = replace(column, feature=feature)
        return None

    def _assumptions(self) -> Iterator[Finding]:
        if self.has_assumed_fps:
            message = f"The files have no frame rate, so {self.fps:g} fps is assumed."
            remedy = "Give the true one with --fps. An export needs it."
            yield Finding("assumed_fps", "note", message, remedy=remedy)
        if STATE not in self._columns:
            message = "No array looks like the state."
            yield Finding(
                "no_state", "warning", message, remedy="Name its arrays with --use state=NAME,NAME."
            )
        elif self._columns[ACTION].is_next:
            message = "No action is recorded, so each frame's action is the next frame's state."
            yield Finding(
                "action_from_state", "note", message, remedy="If there is one, give --use action=NAME."
            )

    def _other_actions(self) -> Iterator[Finding]:
        """Arrays beside the action that a policy may need too, such as a mobile base's."""
        others = [key for key, each in self._columns.items() if key.endswith("_action") and "." not in key]
        if others and "action" not in self.open_options.use:
            message = f"A policy will not learn {join_names(others)}, which is a feature beside the action."
            yield Finding(
                "other_action", "warning", message, remedy="To join them, give --use action=NAME,NAME."
            )

    def _remark(self, column: Column) -> str:
        is_swapped = any(each.is_swapped for each in column.pieces.values())
        return "of the next frame" if column.is_next else "red and blue swapped" if is_swapped else ""

    def names_in(self, *roles: str) -> list[str]:
        """The names of the arrays that have these roles."""
        return [bare_name(each) for role in roles for each in self.roles[role]]

    def _used_names(self) -> set[str]:
        """The names of the arrays that are in a feature."""
        return {name for column in self._columns.values() for name in column.pieces}

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        task_ids = {text: id for id, text in self.tasks.items()} if "task_index" in self._columns else {}
        stored = map(self._stored.__getitem__, episodes)
        groups = by_size(stored, lambda each: each.episode.length, _PART_FRAMES, _PART_EPISODES)
        return [RecordedPart(group, self._columns, task_ids) for group in groups]

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        if self.folder != self.root:
            return [self.root.name]
        if episodes is None:
            return self._list_files()
        return dict.fromkeys(self._stored[id].path.name for id in episodes)

    def _list_files(self) -> Iterable[str]:
        """The paths within a `root` that is a folder of all files that it would read now."""
        raise NotImplementedError

    def _other_entries(self) -> list[str]:
        """What a `root` that is a folder holds besides its `_list_files`."""
        own = {path.partition("/")[0] for path in self._files(None)}
        entries = self.root.iterdir() if self.folder == self.root else ()
        return sorted(each.name for each in entries if each.name not in own and each.name[0] != ".")
