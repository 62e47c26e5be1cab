"""Zarr replay buffers, as Diffusion Policy and UMI write them: a folder or a zip."""

import os
import zipfile
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.formats.recordings.format import RecordingFormat
from robolens.registry import register

GROUP_FILES = (".zgroup", "zarr.json")


@register
class ZarrFormat(RecordingFormat):
    name, label = "zarr", "Zarr replay buffer"
    extra, libraries = "zarr", ("zarr",)
    expects = "a folder or a zip with data and meta/episode_ends"
    folders = ("data", "meta")
    inner_paths = ("data", "meta")

    def detect(self, path: Path) -> bool:
        if path.suffix.lower() == ".zip" and os.path.isfile(path):  # noqa: PTH113 - never raises
            return ".zarr" in path.suffixes or _holds_group(path)
        is_inner = path.name in self.inner_paths and _is_group(path.parent)
        return _is_group(path) and not is_inner

    def read(self, path: Path, options: OpenOptions) -> Dataset:
        from robolens.formats.zarr.reader import ZarrDataset

        return ZarrDataset(path, options)


def _is_group(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in GROUP_FILES)  # noqa: PTH113 - never raises


def _holds_group(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.rpartition("/")[2] in GROUP_FILES for name in archive.namelist())
    except zipfile.BadZipFile:  # one that is cut still starts with its first members' names
        with path.open("rb") as file:
            start = file.read(1 << 16)
        return any(name.encode() in start for name in (*GROUP_FILES, ".zarray"))
    except OSError:
        return False
