"""Opens one bag of any kind, and decodes the standard messages in it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from robolens.errors import RobolensError
from robolens.formats.rosbag import METADATA, storage_names


class Bag:
    """An open bag. A message's time is when the recorder received it, in nanoseconds.

    Attributes:
        types: The message type of each topic that has messages, as in `JointState`. Of a type that is not
            one of ROS's own, it is the full name: its definition in the bag is never compiled and run.
    """

    def __init__(self, reader: Any) -> None:
        self._reader, is_ros1 = reader, isinstance(reader, rosbag1.Reader)
        store = _typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
        self._deserialize = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr
        self._full_types = {each.topic: each.msgtype for each in reader.connections if each.msgcount}
        self.types = {
            topic: name.rpartition("/")[2] if name in store.fielddefs else name
            for topic, name in sorted(self._full_types.items())
        }

    @property
    def only_file(self) -> Path | None:
        """The file that can be opened in its place. That is quicker, since parsing the metadata is slow."""
        reader, names = self._reader, storage_names(self._reader.path)
        return Path(reader.path, names[0]) if len(names) == 1 and not reader.compression_mode else None

    @property
    def start(self) -> int:
        return int(self._reader.start_time)

    def messages(
        self, topics: Collection[str], start: int | None = None, stop: int | None = None
    ) -> Iterator[tuple[str, int, bytes]]:
        """The topic, time and bytes of each message from `start` up to `stop`, by time."""
        own = (each for each in self._reader.connections if each.topic in topics)
        if connections := [each for each in own if each.msgtype == self._full_types.get(each.topic)]:
            for connection, time, data in self._reader.messages(connections, start, stop):
                yield connection.topic, time, data

    def decode(self, topic: str, data: bytes) -> Any:
        """A message of one of ROS's own types."""
        return self._deserialize(data, self._full_types[topic])


class _QuotedPath(type(Path())):  # type: ignore[misc]
    """rosbags formats a path into SQLite's URI as it is, where `#`, `?` and `%` mean something else."""

    def __format__(self, specification: str) -> str:
        return quote(self.as_posix(), "/: ")


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """The bag in a file or a folder. The library raises many kinds of error for a damaged one."""
    if path.is_dir() and not (path / METADATA).exists():
        if len(names := storage_names(path)) != 1:
            raise RobolensError(f"it has {len(names):,} files of messages and no {METADATA}")
        path /= names[0]
    with (rosbag1.Reader if path.suffix == ".bag" else rosbag2.Reader)(_QuotedPath(path)) as reader:
        yield Bag(reader)


_typestore = cache(get_typestore)
