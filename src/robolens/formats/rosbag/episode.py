"""One bag on an even clock. Each row has the last message that was received at or before its time."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from robolens import limits
from robolens.datasets.dataset import Episode
from robolens.display import join_names
from robolens.errors import MissingPictureError, RobolensError
from robolens.formats.recordings.episode import ReadArrays, StoredEpisode, require_size
from robolens.formats.recordings.pictures import ReadPicture
from robolens.formats.rosbag.bag import Bag, open_bag
from robolens.formats.rosbag.messages import Sample, picture_of
from robolens.formats.rosbag.topics import Publishers, Stream, usual_period

_SECOND = 10**9
_PAUSE_PERIODS, _PAUSE_SECONDS = 4, 0.1  # a pause is longer than both
_TASK_TOPIC = re.compile(r".*/(task|task_description|instruction|language_instruction|prompt)")
_SUCCESS_TOPIC = re.compile(r".*[/_]success")


class Pause(NamedTuple):
    """The first and last row that hold one message, and its age in the last."""

    frames: tuple[int, int]
    seconds: float


class Staleness(NamedTuple):
    """The most `seconds` by which a topic's message is older than its row, and the topic's long pauses."""

    seconds: float
    pauses: tuple[Pause, ...]


@dataclass(frozen=True)
class BagEpisode(StoredEpisode):
    """Row n is at `start` + n / `fps`.

    Attributes:
        start: In nanoseconds: when the last of the chosen topics and joints had its first message.
        file: What to open for its messages: `path`, or the one file in that.
        streams: The chosen ones, by name.
        staleness: For each topic of numbers. That of a camera takes a read of its pictures.
        wait: The seconds from the state's first message to `start`, and the topic that came last.
    """

    file: Path
    start: int
    fps: float
    streams: Mapping[str, Stream]
    staleness: Mapping[str, Staleness] = field(default_factory=dict)
    wait: tuple[float, str] = (0.0, "")

    @property
    def decodes_in_parallel(self) -> bool:
        return has_camera(self.streams)

    @property
    def row_times(self) -> np.ndarray:
        """int64 `[frames]`, in nanoseconds."""
        return self.start + (np.arange(self.episode.length) * (_SECOND / self.fps)).astype(np.int64)

    @classmethod
    @contextmanager
    def reader(cls, episodes: Sequence[Self], names: Sequence[str]) -> Iterator[ReadArrays]:
        with open_bag(episodes[0].file) as bag:
            yield lambda episode: episode._read(bag, {name: episode.streams[name] for name in names})

    @contextmanager
    def camera(self, name: str) -> Iterator[tuple[int, ReadPicture]]:
        with open_bag(self.file) as bag:
            cursor, times = _LastMessage(bag, name), self.row_times
            yield len(times), lambda frame: picture_of(bag.decode(name, cursor.at(int(times[frame]))))

    def camera_staleness(self) -> dict[str, Staleness]:
        """For each camera's topic."""
        times: dict[str, list[int]] = {
            name: [] for name, each in self.streams.items() if each.array.is_camera
        }
        if times:
            with open_bag(self.file) as bag:
                for topic, time, _ in bag.messages(times):
                    times[topic].append(time)
        return {topic: _staleness([np.array(own)], self.row_times) for topic, own in times.items() if own}

    def _read(self, bag: Bag, streams: Mapping[str, Stream]) -> dict[str, np.ndarray]:
        rows = self.row_times
        require_size("it", (len(rows), sum(each.array.shape[0] for each in streams.values())))
        publishers = {each.topic: Publishers(bag, each.topic) for each in streams.values()}
        received: dict[tuple[str, int], tuple[list[int], list[bytes]]] = defaultdict(lambda: ([], []))
        for topic, time, data in bag.messages(publishers, stop=int(rows[-1]) + 1):
            times, messages = received[topic, publishers[topic].number(data)]
            times.append(time)
            messages.append(data)
        values = {name: np.full((len(rows), *each.array.shape), np.nan) for name, each in streams.items()}
        newest = {name: np.full(each.shape, -1) for name, each in values.items()}  # when each was received
        for (topic, _), (times, messages) in received.items():
            used, held = np.unique(np.searchsorted(times, rows, side="right") - 1, return_inverse=True)
            samples = [publishers[topic].read(messages[at]) for at in used.tolist()]
            since = np.where(used >= 0, np.array(times)[used], -1)[held]
            for name, stream in streams.items():
                if stream.topic == topic and (dims := _dimensions(stream, samples[0])):
                    own = _held_values(samples, stream.field, held, (rows - since) / _SECOND)
                    is_newer = since[:, None] > newest[name][:, dims.to]
                    values[name][:, dims.to] = np.where(is_newer, own[:, dims.of], values[name][:, dims.to])
                    newest[name][:, dims.to] = np.where(is_newer, since[:, None], newest[name][:, dims.to])
        return values


def has_camera(streams: Mapping[str, Stream]) -> bool:
    """Then most of a read is decompressing, which threads can share."""
    return any(each.array.is_camera for each in streams.values())


class _Dimensions(NamedTuple):
    """Positions in a message, and those that they have in the stream."""

    of: list[int]
    to: list[int]


def _dimensions(stream: Stream, sample: Sample) -> _Dimensions | None:
    """None if such messages hold nothing for the stream."""
    if stream.field not in sample.fields:
        return None
    width, joints = sample.fields[stream.field].shape[1], stream.array.names
    if not joints:
        return _Dimensions([*range(width)], [*range(width)]) if (width,) == stream.array.shape else None
    own = [at for at, joint in enumerate(sample.names[:width]) if joint in joints]
    return _Dimensions(own, [joints.index(sample.names[at]) for at in own]) if own else None


def _held_values(samples: Sequence[Sample], name: str, held: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """`[frames, dims]`. `held` is each frame's position in `samples`, and `ages` its age in seconds."""
    values = np.concatenate([each.fields[name][:1] for each in samples])[held]
    for at, sample in enumerate(samples):
        if sample.times is not None:
            frames = slice(*np.searchsorted(held, [at, at + 1]))
            values[frames] = sample.at(name, ages[frames])
    return values


def scan_bag(
    streams: Mapping[str, Stream], state: Sequence[str], fps: float, id: int, path: Path
) -> BagEpisode:
    """The episode in a bag. It ends with the last message of the `state`. Raises if a stream is absent."""
    with open_bag(path) as bag:
        if absent := sorted({s.topic for s in streams.values() if bag.types.get(s.topic) != s.type}):
            raise AbsentTopicError(f"{path.name} has no messages on {join_names(absent)}")
        publishers = {s.topic: Publishers(bag, s.topic) for s in streams.values() if not s.array.is_camera}
        received: dict[str, dict[int, list[int]]] = {topic: defaultdict(list) for topic in publishers}
        for topic, time, data in bag.messages(publishers):
            received[topic][publishers[topic].number(data)].append(time)
        times = {
            name: _times_of_joints(each, publishers[each.topic].samples, received[each.topic], path)
            for name, each in streams.items()
            if not each.array.is_camera
        }
        firsts = {streams[name].topic: max(int(each[0]) for each in own) for name, own in times.items()}
        firsts |= {name: next(bag.messages([name]))[1] for name in streams if name not in times}
        (tasks, success), file = _labels(bag), bag.only_file or path
    latest, start = max(firsts.items(), key=lambda item: item[1])
    of_state = [each for name in state for each in times[name]]
    length = max(0, math.floor((max(int(each[-1]) for each in of_state) - start) * fps / _SECOND + 1e-6) + 1)
    wait = (start - min(int(each[0]) for each in of_state)) / _SECOND
    episode = Episode(id, length, tasks, path.name if path.is_dir() else path.stem, success=success)
    stored = BagEpisode(episode, path, file, start, fps, streams, wait=(wait, latest))
    if not 0 < length <= limits.EPISODE_FRAMES:
        return stored
    rows, of_topic = stored.row_times, defaultdict[str, list[np.ndarray]](list)
    for name, own in times.items():
        of_topic[streams[name].topic] += own
    return replace(stored, staleness={topic: _staleness(own, rows) for topic, own in of_topic.items()})


class AbsentTopicError(RobolensError):
    """A sound bag lacks a chosen topic or joint."""


def _times_of_joints(
    stream: Stream, samples: Sequence[Sample], received: Mapping[int, Sequence[int]], path: Path
) -> list[np.ndarray]:
    """The times of the messages that have a joint, once for each set of joints that come together."""
    carriers: list[list[int]] = [[] for _ in range(stream.array.shape[0])]
    for number, sample in enumerate(samples):
        for dimension in dims.to if (dims := _dimensions(stream, sample)) else ():
            carriers[dimension].append(number)
    if absent := [at for at, own in enumerate(carriers) if not own]:
        joints = (
            join_names([stream.array.names[at] for at in absent])
            if stream.array.names
            else f"{len(absent)} values"
        )
        raise AbsentTopicError(f"{stream.topic} of {path.name} has no {stream.field} for {joints}")
    return [np.sort(np.concatenate([received[each] for each in own])) for own in set(map(tuple, carriers))]


def _staleness(sources: Sequence[np.ndarray], rows: np.ndarray) -> Staleness:
    """`sources` has the times of the messages of each set of a topic's joints."""
    worst, pauses = 0.0, set[Pause]()
    for times in sources:
        held = np.searchsorted(times, rows, side="right") - 1
        ages, is_last = (rows - times[held]) / _SECOND, np.diff(held, append=-1) != 0
        worst, least = max(worst, float(ages.max())), _PAUSE_PERIODS * min(usual_period(times), 1)
        for last in np.flatnonzero(is_last & (ages > max(least, _PAUSE_SECONDS))).tolist():
            pauses.add(Pause((int(np.searchsorted(held, held[last])), last), float(ages[last])))
    return Staleness(worst, tuple(sorted(pauses)))


def _labels(bag: Bag) -> tuple[tuple[str, ...], bool | None]:
    """The last text on a topic such as `/task`, and the last value on one such as `/success`."""
    messages = {bag.types[topic]: (topic, data) for topic, _, data in bag.messages(label_topics(bag))}
    values = {type: bag.decode(*message).data for type, message in messages.items()}
    return tuple(filter(None, [values.get("String", "").strip()])), values.get("Bool")


def label_topics(bag: Bag) -> list[str]:
    """The topics that give an episode's task and its success."""
    patterns = {"String": _TASK_TOPIC, "Bool": _SUCCESS_TOPIC}
    return [
        topic for topic, type in bag.types.items() if type in patterns and patterns[type].fullmatch(topic)
    ]


class _LastMessage:
    """Finds a topic's last message at or before a time. For rising times it reads each message once."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag, self._topic = bag, topic
        self._messages: Iterator[tuple[str, int, bytes]] = iter(())
        self._last: tuple[str, int, bytes] | None = None
        self._next: tuple[str, int, bytes] | None = None

    def at(self, time: int) -> bytes:
        if self._last and self._last[1] <= time and (not self._next or time - self._next[1] < _SECOND // 2):
            self._advance(time)
        else:
            self._seek(time)
        if not self._last:
            raise MissingPictureError("The camera had sent no picture yet.")
        return self._last[2]

    def _advance(self, time: int) -> None:
        while self._next and self._next[1] <= time:
            self._last, self._next = self._next, next(self._messages, None)

    def _seek(self, time: int) -> None:
        self._last, start, reach = None, time + 1, _SECOND // 16
        while not self._last and start > self._bag.start:
            start, reach = max(time - reach, self._bag.start), 8 * reach
            self._messages = self._bag.messages([self._topic], start)
            self._next = next(self._messages, None)
            self._advance(time)
