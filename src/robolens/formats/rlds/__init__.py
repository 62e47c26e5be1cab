"""RLDS datasets, as TensorFlow Datasets writes them: `features.json` and shards of TFRecords."""

import os
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.formats.recordings.format import RecordingFormat, entry_names
from robolens.formats.rlds.checks import ChecksumCheck
from robolens.registry import register

FEATURES, INFO = "features.json", "dataset_info.json"


def shard_names(folder: Path) -> list[str]:
    """The names of the files in a folder that may be shards."""
    return entry_names(folder, lambda name: ".tfrecord" in name)


@register
class RldsFormat(RecordingFormat):
    name, label = "rlds", "RLDS"
    extra, libraries = "rlds", ("tfrecord",)
    expects = "features.json and its shards"
    file_pattern = r"(features|dataset_info)\.json|[^/]*\.tfrecord[^/]*"
    checks = (ChecksumCheck,)
    inner_paths = (FEATURES, INFO, "*.tfrecord*")

    def detect(self, path: Path) -> bool:
        has_metadata = any(os.path.isfile(path / name) for name in (FEATURES, INFO))  # noqa: PTH113 - never raises
        return has_metadata and bool(shard_names(path))

    def read(self, path: Path, options: OpenOptions) -> Dataset:
        from robolens.formats.rlds.reader import RldsDataset

        return RldsDataset(path, options)
