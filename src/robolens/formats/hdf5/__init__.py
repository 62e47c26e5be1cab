"""HDF5 recordings: robomimic's layout, which LIBERO and Isaac Lab write too, and ALOHA's."""

import os
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.formats.recordings.format import RecordingFormat, entry_names
from robolens.registry import register

_SUFFIXES = (".hdf5", ".h5")


def hdf5_names(folder: Path) -> list[str]:
    """The names of the HDF5 files in a folder."""
    return entry_names(folder, lambda name: name.lower().endswith(_SUFFIXES))


@register
class Hdf5Format(RecordingFormat):
    name, label = "hdf5", "HDF5"
    extra, libraries = "hdf5", ("h5py",)
    expects = "a .hdf5 file, or a folder of them"
    file_pattern, owns_folder = r"[^/]*\.(hdf5|h5)", False

    def detect(self, path: Path) -> bool:
        return path.suffix.lower() in _SUFFIXES if os.path.isfile(path) else bool(hdf5_names(path))  # noqa: PTH113 - never raises

    def read(self, path: Path, options: OpenOptions) -> Dataset:
        from robolens.formats.hdf5.reader import Hdf5Dataset

        return Hdf5Dataset(path, options)
