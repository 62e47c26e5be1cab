"""LeRobot datasets: v2.0, v2.1 and v3.0."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

from robolens.datasets.check import Check
from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.formats.format import Format
from robolens.formats.hub_snapshot import find_hub_snapshot
from robolens.formats.writer import CopySource, Writer
from robolens.registry import register


@register
class LeRobotFormat(Format):
    name, label, versions = "lerobot", "LeRobot", ("v2.0", "v2.1", "v3.0")
    expects = "a folder with meta/info.json"
    file_pattern = (
        r"meta/(info|(relative_|episodes_)?stats|episodes|(sub)?tasks|modality|review|robolens_(norm|export))"
        r"\.jsonl?"
    )
    folders = ("meta", "data", "videos")
    inner_paths = (*folders, "meta/*")
    writes = MappingProxyType(
        {
            "v2.1": "For GR00T, openpi and LeRobot 0.3: a file for each episode.",
            "v3.0": "For LeRobot 0.4 and later: many episodes in a file.",
        }
    )

    @cached_property
    def checks(self) -> Sequence[type[Check]]:  # type: ignore[override]
        from robolens.formats.lerobot.checks import find_checks

        return find_checks()

    def writer(self, dataset: Dataset, sources: Sequence[CopySource], version: str) -> Writer:
        from robolens.formats.lerobot.copying.writer import LeRobotWriter

        return LeRobotWriter(dataset, sources, version)

    def delete_command(self, dataset: Dataset, episodes: Sequence[int]) -> list[str] | None:
        """It takes only v3.0. If a file is missing, it downloads the repo's newest files over the folder."""
        if dataset.format != "v3.0" or dataset.root is None:
            return None
        root, way_out = dataset.root.absolute(), "Use `robolens export`, which drops and trims episodes."
        if find_hub_snapshot(root):
            raise RobolensError(
                f"{dataset.name} is in the Hub cache. LeRobot's delete command could download other data "
                f"over it, and delete episodes that nobody reviewed. {way_out}"
            )
        videos = [key for key in dataset.cameras if dataset.features[key].dtype == "video"]
        windows = (dataset.video_window(id, key) for id in dataset.episodes for key in videos)
        if not (dataset.findings.ok and all(p and p.is_file() for p in {w and w.path for w in windows})):
            raise RobolensError(
                f"Some rows or videos of {dataset.name} are missing or unreadable, so LeRobot's delete "
                f"command would download other data over it. `robolens check` names them. {way_out}"
            )
        return [
            "lerobot-edit-dataset",
            # A name with no owner, so that no repo of the same name is fetched if a file goes missing later.
            *("--repo_id", root.name.lstrip("-") or "dataset"),
            *("--root", str(root), "--new_root", str(root.with_name(f"{root.name}_pruned"))),
            *("--operation.type", "delete_episodes", "--operation.episode_indices", str(list(episodes))),
        ]

    def detect(self, path: Path) -> bool:
        return os.path.lexists(path / "meta" / "info.json")

    def open(self, path: Path) -> Dataset:
        from robolens.formats.lerobot.reader import LeRobotDataset

        snapshot = find_hub_snapshot(path)
        name = snapshot.repo_id if snapshot and snapshot.commit == path.name else path.name
        return LeRobotDataset(path, name)
