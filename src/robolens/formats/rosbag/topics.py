"""What a bag's topics hold and how often, and which of them are the state, the action and the cameras."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from robolens.datasets import feature_names as names
from robolens.errors import MissingPictureError
from robolens.formats.recordings.arrays import StoredArray
from robolens.formats.recordings.roles import Roles
from robolens.formats.rosbag.bag import Bag
from robolens.formats.rosbag.messages import (
    ARRAY_TYPES,
    CAMERAS,
    JOINT_FIELDS,
    JOINT_TYPES,
    SAMPLE_READERS,
    Sample,
    picture_of,
)
from robolens.video.stills import decode_still

_COMMANDS = {
    *("command", "commands", "cmd", "cmds", "target", "targets", "goal", "desired", "setpoint", "reference"),
    *("action", "actions", "master", "leader", "teleop", "gello", "trajectory"),
}
_CAMERA_WORDS = {"image", "raw", "rect", "compressed", "color", "colour", "rgb", "compresseddepth"}
_PICTURES_TIMED = 60


class Publishers:
    """Tells apart the messages of one topic by the joints that they name, mostly without decoding them.

    Several nodes may publish on one topic, such as an arm and its gripper on `/joint_states`.

    Attributes:
        samples: A message of each set of joints. A message without numbers counts as a set of its own.
    """

    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag, self._topic = bag, topic
        self.samples: list[Sample] = []
        self._known: dict[int, list[tuple[bytes, int]]] = defaultdict(list)  # by the length of a message

    def number(self, data: bytes) -> int:
        """The position in `samples` of the joints that a message has."""
        for spelled, number in self._known[len(data)]:
            if spelled in data:
                return number
        sample = self.read(data)
        kinds = [_kind(each) for each in self.samples]
        if _kind(sample) not in kinds:
            self.samples.append(sample)
        number, data = [*kinds, _kind(sample)].index(_kind(sample)), bytes(data)
        joints = sample.names if self._bag.types[self._topic] in JOINT_TYPES else ()
        first, last = (joints[0].encode(), joints[-1].encode()) if joints else (b"", b"")
        # With the four bytes of its length, so that a name is not found within another one.
        spelled = data[data.find(first) - 4 : data.rfind(last) + len(last)] if joints else b""
        self._known[len(data)].append((spelled, number))
        return number

    def read(self, data: bytes) -> Sample:
        return SAMPLE_READERS[self._bag.types[self._topic]](self._bag.decode(self._topic, data))


def _kind(sample: Sample) -> object:
    return list(sample.names), {name: values.shape[1] for name, values in sample.fields.items()}


@dataclass(frozen=True)
class Stream:
    """One field of a topic. Its name is the topic's for the main field, and otherwise as in `/arm:effort`.

    Attributes:
        period: The usual seconds between two messages; of the most frequent joints, if they come apart.
        is_filled: False if its first values are not finite, as a driver gives what it does not measure.
    """

    topic: str
    type: str
    field: str
    array: StoredArray
    period: float
    is_filled: bool = True

    @property
    def is_command(self) -> bool:
        return _is_command(self.topic, self.type)


def _is_command(topic: str, type: str) -> bool:
    return type == "JointTrajectory" or not _COMMANDS.isdisjoint(names.words(topic))


def usual_period(times: Sequence[int] | np.ndarray) -> float:
    """The mean seconds between messages at these times, without the pauses. Infinite for a single one."""
    steps = np.diff(times) / 1e9
    usual = steps[steps <= 3 * np.quantile(steps, 0.75)] if len(steps) else steps
    return float(usual.mean()) if len(usual) and usual.any() else np.inf


def describe_streams(bag: Bag) -> dict[str, Stream]:
    """By name, all streams of numbers and of pictures."""
    publishers = {
        topic: Publishers(bag, topic) for topic, type in bag.types.items() if type in SAMPLE_READERS
    }
    times: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for topic, time, data in bag.messages(publishers):
        times[topic][publishers[topic].number(data)].append(time)
    streams = {
        name: stream
        for topic, own in sorted(times.items())
        for name, stream in _number_streams(
            topic, bag.types[topic], publishers[topic].samples, usual_period(max(own.values(), key=len))
        )
    }
    return streams | {topic: _camera(bag, topic) for topic, type in bag.types.items() if type in CAMERAS}


def choose_topics(streams: Mapping[str, Stream]) -> Roles:
    """Joint states and commands by their types and names, with their other fields; each camera once."""
    main = {name: each for name, each in streams.items() if name == each.topic}
    states = {name: each for name, each in main.items() if each.type == "JointState" and not each.is_command}
    commands = {name: each for name, each in main.items() if each.is_command and not each.array.is_camera}
    of_joints = {name: each for name, each in commands.items() if each.type in JOINT_TYPES + ARRAY_TYPES}
    of_hands = {name: each for name, each in commands.items() if each.type.startswith(("Twist", "Pose"))}
    state = _without_repeats(states, 0)
    action = _without_repeats(of_joints or of_hands, sum(streams[name].array.shape[0] for name in state))
    if action:  # a gripper's command is often a single number
        single = (
            name for name, each in commands.items() if each.array.shape == (1,) and name not in of_joints
        )
        action += tuple(filter(names.is_gripper, single))
    cameras: dict[str, str] = {}
    for name, each in sorted(main.items(), key=lambda item: item[1].type != "Image"):
        if each.array.is_camera and each.array.shape[0]:
            cameras.setdefault(re.sub(r"/(compressed|compressedDepth)$", "", name), name)
    return {"state": state, "action": action, "cameras": tuple(sorted(cameras.values())), "others": ()}


def other_fields(streams: Mapping[str, Stream], chosen: Collection[str]) -> tuple[str, ...]:
    """The streams that share a topic with the chosen ones, such as their velocities."""
    topics = {streams[name].topic for name in chosen}
    return tuple(
        name
        for name, each in streams.items()
        if each.topic in topics and each.is_filled and name not in chosen
    )


def _without_repeats(streams: Mapping[str, Stream], room: int) -> tuple[str, ...]:
    """Without those that repeat a wider or more frequent one's joints. Two like arms are no repeat.

    Args:
        room: For commands, the width of the state: only those past it can repeat others. For states it
            is 0, and a topic can only repeat one whose namespace holds its own or lies in it.
    """
    kept: dict[str, Stream] = {}
    for each in sorted(streams.values(), key=lambda s: (-s.array.shape[0], not s.array.names, s.period)):
        others = [other.array for other in kept.values() if room or _is_nested(other.topic, each.topic)]
        if each.array.names:
            is_known = set(each.array.names) <= {joint for other in others for joint in other.names}
        else:
            is_known = any(other.shape == each.array.shape for other in others)
        if not is_known or sum(other.shape[0] for other in (*others, each.array)) <= room:
            kept[each.topic] = each
    return tuple(sorted(kept, key=lambda name: (_arm(name), names.is_gripper(name), name)))


def _is_nested(*topics: str) -> bool:
    outer, inner = sorted((each.rpartition("/")[0] + "/" for each in topics), key=len)
    return inner.startswith(outer) and (outer != inner or len(set(map(_arm, topics))) == 1)


def _arm(topic: str) -> tuple[str, ...]:
    """The words that tell one arm's topics from another's."""
    return tuple(word for word in names.words(topic) if word in ("left", "right", "l", "r") or word.isdigit())


def _number_streams(
    topic: str, type: str, samples: Sequence[Sample], period: float
) -> Iterator[tuple[str, Stream]]:
    filled = {name: [each for each in samples if name in each.fields] for name in JOINT_FIELDS}
    is_finite = {
        name: all(np.isfinite(s.fields[name]).all() for s in own) for name, own in filled.items() if own
    }
    is_used = {name: any(np.isfinite(s.fields[name]).any() for s in filled[name]) for name in is_finite}
    main = next((name for name in is_used if is_used[name]), next(iter(is_used), None))
    for name in is_finite:
        joints = tuple(dict.fromkeys(joint for each in filled[name] for joint in each.names))
        width = len(joints) or filled[name][0].fields[name].shape[1]
        side = "action" if _is_command(topic, type) else "observation"
        key = ".".join([side, _plain(topic), *[name] * (name != main)])
        array = StoredArray(key, "float64", (width,), joints)
        yield (
            topic if name == main else f"{topic}:{name}",
            Stream(topic, type, name, array, period, is_finite[name]),
        )


def _camera(bag: Bag, topic: str) -> Stream:
    times = []
    shape: tuple[int, ...] = (0, 0, 3)
    for _, time, data in islice(bag.messages([topic]), _PICTURES_TIMED):
        times.append(time)
        with suppress(MissingPictureError, ValueError):
            if not shape[0]:
                picture = picture_of(bag.decode(topic, data))
                shape = (*(decode_still(picture) if isinstance(picture, bytes) else picture).shape, 1)[:3]
    pieces = [each for each in re.split("[/_]", topic) if each and each.lower() not in _CAMERA_WORDS]
    key = f"observation.images.{_plain('_'.join(dict.fromkeys(pieces))) or 'camera'}"
    return Stream(topic, bag.types[topic], "", StoredArray(key, "image", shape), usual_period(times))


def _plain(topic: str) -> str:
    return re.sub(r"\W", "_", topic.strip("/"))
