"""A bag, or a folder of bags, as a `Dataset`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from robolens import limits
from robolens.datasets.dataset import FeatureSource
from robolens.datasets.open_options import OpenOptions
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding
from robolens.formats.recordings.dataset import RecordedDataset
from robolens.formats.recordings.episode import DAMAGED_FILE, why_unreadable
from robolens.formats.recordings.roles import bare_name, with_use
from robolens.formats.rosbag import bag_names, is_one_bag
from robolens.formats.rosbag.bag import open_bag
from robolens.formats.rosbag.episode import (
    AbsentTopicError,
    BagEpisode,
    Staleness,
    has_camera,
    label_topics,
    scan_bag,
)
from robolens.formats.rosbag.topics import Stream, choose_topics, describe_streams, other_fields
from robolens.parallel import map_parts, running

_PROBES = 3  # the bags that decide the topics
_LONG_WAIT_SECONDS, _LONG_WAIT_SHARE = 1, 0.2
_REPAIRS = "`ros2 bag reindex`, `mcap recover` or `rosbag reindex` may restore it."
_ABSENT = Fault(
    "missing_episode",
    "error",
    "A chosen topic is absent in {}",
    "It is left out. To read it, choose other topics with --use.",
)
_LATE = Fault(
    "late_topic",
    "warning",
    "The start of {} is left out, because a topic began late",
    "Rows start once each chosen topic has had a message. To keep the start, leave that one out with --use.",
)


class BagDataset(RecordedDataset):
    """Its episodes count from 0, in the order of the bags' names.

    Attributes:
        streams: All that can be chosen, by name.
    """

    format, format_label = "rosbag", "ROS bag"
    is_recording = has_made_clock = True

    def __init__(self, root: Path, options: OpenOptions) -> None:
        super().__init__(root, options)
        is_one = self.folder != self.root or is_one_bag(self.root)
        self._paths = [self.root] if is_one else [self.root / name for name in bag_names(self.root)]
        self.streams, types = self._probe_streams()
        arrays = {name: each.array for name, each in self.streams.items()}
        roles = with_use(choose_topics(self.streams), options.use, arrays, self.name)
        if not roles["state"]:
            listed = (
                join_names([f"{topic} ({type})" for topic, type in types.items()], 30) if types else "none"
            )
            raise RobolensError(
                f"No topic of {self.root} is a JointState of the robot. Name the state's topic with "
                f"--use state=TOPIC. It has: {listed}."
            )
        self._assign_roles(
            arrays,
            roles
            | {"others": other_fields(self.streams, [*map(bare_name, roles["state"] + roles["action"])])},
        )
        chosen = {name: each for name, each in self.streams.items() if name in self._used_names()}
        fps = options.fps or self._own_rate()
        if fps > limits.FPS:
            raise RobolensError(
                f"A clock of {fps:g} fps is past the limit of {limits.FPS:,}. Give a lower --fps."
            )
        scan = partial(_scan, chosen, self.names_in("state"), fps)
        with running(workers=None if has_camera(chosen) else 1):
            found = list(map_parts(scan, list(enumerate(self._paths)), "Listing messages"))
        self.bags = [each for each in found if isinstance(each, BagEpisode)]
        findings = [
            *(each for each in found if isinstance(each, Finding)),
            *self._late_starts(fps),
            *self._doubts(),
        ]
        self._add_episodes(self.bags, findings, fps, fps)

    @cached_property
    def staleness(self) -> Mapping[int, Mapping[str, Staleness]]:
        """By episode and topic. With cameras, this reads all of each bag."""
        bags = [each for each in self.bags if each.episode.id in self.episodes]
        cameras = map_parts(_camera_staleness, bags, "Timing the cameras")
        return {each.episode.id: {**each.staleness, **own} for each, own in zip(bags, cameras, strict=True)}

    def feature_sources(self) -> Mapping[str, FeatureSource]:
        return {
            key: each._replace(
                remark="; ".join(filter(None, [each.remark, *self._describe_timing(each.names)]))
            )
            for key, each in super().feature_sources().items()
        }

    def unread_content(self) -> Sequence[str]:
        topics, used = set[str](), {self.streams[name].topic for name in self._used_names()}
        for each in self.bags:
            with open_bag(each.path) as bag:
                topics.update(bag.types.keys() - {*used, *label_topics(bag)})
        fields = [
            name
            for name, each in self.streams.items()
            if each.topic in used and name not in self._used_names()
        ]
        return [
            *(f"the topic {name}" for name in sorted([*topics, *fields])),
            "the messages that no row holds, and all times and headers",
            *(self._other_entries() if self._paths != [self.root] else ()),
        ]

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        if self.folder == self.root and is_one_bag(self.root):
            return ["."]
        return super()._files(episodes)

    def _list_files(self) -> Iterable[str]:
        return bag_names(self.root)

    def _probe_streams(self) -> tuple[dict[str, Stream], dict[str, str]]:
        """The streams, and the type of each topic, of the one among the first sound bags that has most."""
        probes, causes = [], []
        named = [bare_name(name).strip("/") for names in self.open_options.use.values() for name in names]

        def has_named(probe: tuple[Mapping[str, Stream], object]) -> bool:
            return all(any(f"/{each}".endswith(f"/{name}") for each in probe[0]) for name in named)

        for path in self._paths:
            try:
                with open_bag(path) as bag:
                    probes.append((describe_streams(bag), bag.types))
            except Exception as error:  # rosbags, SQLite and the decompressors each have their own
                causes.append(why_unreadable(path, error))
            if len(probes) >= _PROBES and any(map(has_named, probes)):
                break
        if not probes:
            raise RobolensError(
                f"{self.root} cannot be read: {(causes or ['it has no bags'])[0]}. {_REPAIRS}"
            )
        return max(probes, key=lambda probe: (has_named(probe), len(probe[0])))

    def _own_rate(self) -> float:
        """That of the slowest colour camera, so that few pictures repeat; without one, that of the state."""
        cameras = [self.streams[name] for name in self.names_in("cameras")]
        periods = [each.period for each in cameras if each.array.shape[2] == 3 and each.period < 1]
        return max(
            1,
            round(
                1 / (max(periods) if periods else min(self.streams[n].period for n in self.names_in("state")))
            ),
        )

    def _late_starts(self, fps: float) -> Iterator[Finding]:
        for each in self.bags:
            (seconds, topic), kept = each.wait, each.episode.length / fps
            if seconds > max(_LONG_WAIT_SECONDS, _LONG_WAIT_SHARE * (seconds + kept)):
                yield _LATE.at([each.episode.id], f"{topic}, by {seconds:.1f} s", size=seconds)

    def _doubts(self) -> Iterator[Finding]:
        used = {self.streams[name].topic for name in self._used_names()}
        unused = [each for name, each in self.streams.items() if name == each.topic and name not in used]
        if topics := [each.topic for each in unused if each.array.is_camera and not each.array.shape[0]]:
            message = f"The pictures of {join_names(topics)} cannot be decoded, so they are left out."
            yield Finding("unread_camera", "warning", message, remedy="Record them raw, or as JPEG or PNG.")
        of_robot = (each for each in unused if each.type == "JointState" or each.is_command)
        if (topics := [each.topic for each in of_robot]) and not self.open_options.use:
            message = f"These states or commands are not used: {join_names(topics)}."
            yield Finding(
                "unused_topic", "warning", message, remedy="If one is needed, choose it with --use."
            )
        unnamed = [name for name, array in self.arrays.items() if array.shape != (1,) and not array.names]
        if topics := [name for name in self.roles["action"] if name in unnamed]:
            message = f"No joints are named on {join_names(topics)}, so the order may not be the state's."
            remedy = "Compare them in Review. Slices give another order, as in action=TOPIC[2:3],TOPIC[0:2]."
            yield Finding("unnamed_action", "warning", message, remedy=remedy)

    def _describe_timing(self, names: Sequence[str]) -> Iterator[str]:
        for stream in (self.streams[bare_name(name)] for name in names):
            worst = max(
                (own[stream.topic].seconds for own in self.staleness.values() if stream.topic in own),
                default=0,
            )
            rate = f"{1 / stream.period:.3g} Hz, " if stream.period < float("inf") else ""
            yield f"{rate}up to {1000 * worst:,.0f} ms stale"


def _scan(
    streams: Mapping[str, Stream], state: Sequence[str], fps: float, bag: tuple[int, Path]
) -> BagEpisode | Finding:
    id, path = bag
    try:
        return scan_bag(streams, state, fps, id, path)
    except AbsentTopicError as error:
        return _ABSENT.at([id], str(error), path=path.name)
    except Exception as error:
        damaged = Fault(
            DAMAGED_FILE.check, "error", DAMAGED_FILE.template, f"The other bags are used. {_REPAIRS}"
        )
        return damaged.at([id], why_unreadable(path, error), path=path.name)


def _camera_staleness(bag: BagEpisode) -> Mapping[str, Staleness]:
    try:
        return bag.camera_staleness()
    except Exception:  # the check of the pictures reports a damaged one
        return {}
