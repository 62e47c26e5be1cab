"""LeRobot datasets: v2.0, v2.1 and v3.0."""

import os
from pathlib import Path
from types import MappingProxyType

from robolens.datasets.dataset import Dataset
from robolens.formats.format import Format
from robolens.registry import register


@register
class LeRobotFormat(Format):
    name, label, versions = "lerobot", "LeRobot", ("v2.0", "v2.1", "v3.0")
    writes = MappingProxyType(
        {
            "v2.1": "For GR00T, openpi and LeRobot 0.3: a file for each episode.",
            "v3.0": "For LeRobot 0.4 and later: many episodes in a file.",
        }
    )

    def nearest_version(self, dataset: Dataset) -> str:
        return "v2.1" if dataset.format == "v2.0" else dataset.format

    def detect(self, path: Path) -> bool:
        return os.path.lexists(path / "meta" / "info.json")

    def open(self, path: Path) -> Dataset:
        from robolens.formats.lerobot.reader import LeRobotDataset

        return LeRobotDataset(path, path.name)
