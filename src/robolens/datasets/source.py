"""A dataset as the source of a conversion: what `verify` compares the converted dataset with.

`Dataset.as_source` gives a `Source`. The default, `default_source`, reads the dataset's own rows and
pictures. A format overrides it only if its files hold more than the `Dataset` shows.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.keys import find_keys
from robolens.datasets.selection import Selection
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding
from robolens.video.pictures import ChosenPictures, NoPictures, Pictures

_NO_PICTURE = Fault(
    "missing_source_picture",
    "error",
    "A picture of the source's {feature} cannot be read in {}",
    "Restore the source. Until then, those frames cannot be compared.",
)


@dataclass(frozen=True)
class SourceValues:
    """The numbers of one source episode.

    Attributes:
        state, action: float64 `[frames, dims]`. They may be the same array.
        readable: bool `[frames]`, False for a frame whose numbers could not be read.
        findings: Why frames could not be read.
    """

    state: np.ndarray
    action: np.ndarray
    readable: np.ndarray
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class SourceEpisode(ABC):
    """One episode of a source. It pickles, and holds no open file.

    Attributes:
        id: Its id in the source dataset.
        name: What a person calls it, such as the name of its folder.
        path: Its file or folder, if it has one of its own.
        frames: The frames that it stores, which may be more than its rows. 0 if it cannot be read.
        tasks: The texts that a conversion may give as its task.
        findings: What opening found wrong with it.
    """

    id: int
    name: str
    path: str | None
    frames: int
    tasks: tuple[str, ...]
    findings: tuple[Finding, ...]

    @abstractmethod
    def read(self) -> SourceValues:
        """The numbers of all of its frames. Damage gives findings, and never an exception."""

    @abstractmethod
    def pictures(self, camera: str) -> Pictures:
        """The pictures of all of its frames. `camera` is a key of the source dataset."""

    def check_pictures(self, camera: str, frames: range, failures: Mapping[int, str]) -> Iterable[Finding]:
        """What is wrong with the pictures of `frames`. `failures` says why some could not be decoded."""
        if not failures:
            return []
        first, last = min(failures), max(failures)
        return [_NO_PICTURE.of(camera).at([self.id], failures[first].rstrip("."), (first, last))]


@dataclass(frozen=True)
class Source:
    """What a correct conversion holds. Row t has the state of frame t, and the action of frame t + shift.

    Attributes:
        episodes: In the order in which they should be converted, including those that cannot be read.
        state_name, action_name: The names of the arrays that hold the state and the action.
        action_shift: That shift, in frames. An episode has that many rows fewer than frames.
        fps: None if the files store no frame rate.
        episode_noun: The word for one of `episodes` in a message, such as "folder".
        other_keys: Its numeric features besides the state, the action and the bookkeeping columns.
        findings: The errors that are about none of `episodes`.
    """

    episodes: Sequence[SourceEpisode]
    state_name: str
    action_name: str
    action_shift: int
    fps: float | None = None
    episode_noun: str = "source episode"
    other_keys: Sequence[str] = ()
    findings: tuple[Finding, ...] = ()

    def select(self, selection: Selection) -> "Source":
        """This source with only the selected episodes and rows."""
        episodes, wanted = [], set(selection.episodes)
        for each in (each for each in self.episodes if each.id in wanted):
            if trim := selection.trims.get(each.id):
                frames = max(0, min(trim[1] + 1 + self.action_shift, each.frames) - trim[0])
                fields = (each.id, each.name, each.path, frames, each.tasks, each.findings)
                each = _TrimmedEpisode(*fields, whole=each, first=trim[0])
            episodes.append(each)
        return replace(self, episodes=episodes)


def default_source(
    dataset: Dataset, array: str | None, action_shift: int | None, keys: Sequence[str]
) -> Source:
    """Any dataset as a source. See `Dataset.as_source` for the arguments."""
    if array is None:
        state, action = (
            key if key in dataset.numeric_keys else found
            for key, found in zip(keys, find_keys(dataset), strict=True)
        )
    else:
        state = action = dataset.numeric_feature(array).key
    if not (state and action):
        dataset.select()  # without rows, this names the cause
        raise RobolensError(
            f"No feature of {dataset.name} looks like the {'action' if state else 'state'}. "
            f"Name the one that holds the joints with --array: {', '.join(dataset.numeric_keys)}."
        )
    errors = [each for each in dataset.findings if each.severity == "error"]
    errors_by_id: dict[int, list[Finding]] = {}
    for error in errors:
        for id in error.episodes:
            errors_by_id.setdefault(id, []).append(error)
    episodes = []
    for id in sorted({*dataset.episodes, *errors_by_id}):
        frames, tasks = (rows.length, rows.tasks) if (rows := dataset.episodes.get(id)) else (0, ())
        name = (rows and rows.name) or str(id)
        own_errors = tuple(errors_by_id.get(id, ()))
        episodes.append(_DatasetEpisode(id, name, None, frames, tasks, own_errors, dataset, (state, action)))
    shift = int(array is not None) if action_shift is None else action_shift
    general = tuple(each for each in errors if not each.episodes)
    others = [key for key in dataset.numeric_keys if key not in (state, action, *BOOKKEEPING)]
    return Source(episodes, state, action, shift, dataset.fps, other_keys=others, findings=general)


@dataclass(frozen=True)
class _DatasetEpisode(SourceEpisode):
    """An episode as `dataset` shows it. `keys` are those of the state and the action."""

    dataset: Dataset
    keys: tuple[str, str]

    def read(self) -> SourceValues:
        parts = self.dataset.parts([self.id]) if self.frames else ()
        blocks = [block for part in parts for block in part.blocks(list(dict.fromkeys(self.keys)))]
        findings = tuple(finding for block in blocks for finding in block.findings)
        if block := next((block for block in blocks if block.rows), None):
            state, action = (block.flat(key).astype(np.float64) for key in self.keys)
            return SourceValues(state, action, np.ones(block.rows, bool), findings)
        nothing = np.zeros((self.frames, 0))
        return SourceValues(nothing, nothing, np.zeros(self.frames, bool), findings)

    def pictures(self, camera: str) -> Pictures:
        return (
            self.dataset.pictures(self.id, camera) if self.frames else NoPictures("The episode has no rows.")
        )


@dataclass(frozen=True)
class _TrimmedEpisode(SourceEpisode):
    """Some frames of `whole`, from frame `first` on. Its findings give the frames of `whole`."""

    whole: SourceEpisode
    first: int

    def read(self) -> SourceValues:
        values, kept = self.whole.read(), slice(self.first, self.first + self.frames)
        findings = tuple(
            each
            for each in values.findings
            if not each.frames or (each.frames[0] < kept.stop and each.frames[1] >= kept.start)
        )
        return SourceValues(values.state[kept], values.action[kept], values.readable[kept], findings)

    def pictures(self, camera: str) -> Pictures:
        return ChosenPictures(self.whole.pictures(camera), range(self.first, self.first + self.frames))

    def check_pictures(self, camera: str, frames: range, failures: Mapping[int, str]) -> Iterable[Finding]:
        moved = range(self.first + frames.start, self.first + frames.stop)
        return self.whole.check_pictures(camera, moved, {self.first + t: why for t, why in failures.items()})
