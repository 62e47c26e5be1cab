"""ROS bags, an episode each: ROS 2's in MCAP or SQLite, and ROS 1's."""

import os
from collections.abc import Sequence
from pathlib import Path

from robolens.datasets.check import Check
from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.formats.recordings.format import RecordingFormat, entry_names
from robolens.registry import register

METADATA = "metadata.yaml"
_SUFFIXES = (".bag", ".mcap", ".db3")
_ENTRIES_TRIED = 50


def storage_names(folder: Path) -> list[str]:
    """The names of the files in a folder that hold messages."""
    return entry_names(folder, lambda name: name.removesuffix(".zstd").endswith(_SUFFIXES))


def is_one_bag(folder: Path) -> bool:
    """Whether it is a ROS 2 bag with its metadata."""
    return os.path.isfile(folder / METADATA) and bool(storage_names(folder))  # noqa: PTH113 - never raises


def bag_names(folder: Path) -> list[str]:
    """The names of the bags in a folder: files, and folders of them. A killed recorder leaves no metadata."""
    return entry_names(folder, lambda name: name.endswith(_SUFFIXES) or storage_names(folder / name))


@register
class RosbagFormat(RecordingFormat):
    name, label = "rosbag", "ROS bag"
    extra, libraries = "ros", ("rosbags",)
    expects = "a bag, or a folder of them"
    file_pattern, owns_folder = r"([^/]*/)?(metadata\.yaml|[^/]*\.(bag|mcap|db3)(\.zstd)?)", False
    inner_paths = (METADATA,)

    @property
    def checks(self) -> Sequence[type[Check]]:  # type: ignore[override]
        from robolens.formats.rosbag.checks import StalenessCheck

        return (StalenessCheck,)

    def detect(self, path: Path) -> bool:
        if not os.path.isdir(path):  # noqa: PTH112 - never raises
            return path.name.endswith(_SUFFIXES) and os.path.isfile(path)  # noqa: PTH113
        folders = list(filter(os.path.isdir, (path / name for name in entry_names(path)[:_ENTRIES_TRIED])))
        # One file among many folders, as in Downloads, does not make a home folder a recording.
        are_bags = 2 * sum(len(storage_names(each)) == 1 for each in folders) >= max(len(folders), 1)
        return bool(storage_names(path)) or are_bags or any(map(is_one_bag, folders))

    def read(self, path: Path, options: OpenOptions) -> Dataset:
        from robolens.formats.rosbag.reader import BagDataset

        return BagDataset(path, options)
