"""LeRobot datasets: v2.0, v2.1 and v3.0."""

import os
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.formats.format import Format
from robolens.registry import register


@register
class LeRobotFormat(Format):
    name, label, versions = "lerobot", "LeRobot", ("v2.0", "v2.1", "v3.0")

    def detect(self, path: Path) -> bool:
        return os.path.lexists(path / "meta" / "info.json")

    def open(self, path: Path) -> Dataset:
        from robolens.formats.lerobot.reader import LeRobotDataset

        return LeRobotDataset(path, path.name)
