"""Where a pack keeps its files. Every dataset that opens asks this, so it imports little."""

import os
from pathlib import Path

MANIFEST = "manifest.json"
TASKS = "tasks.json"
CAMERAS = {"observation.images.cam0": "cam0.jpg", "observation.images.cam1": "cam1.jpg"}
OPTIONAL_PICTURE = "cam1.jpg"
META = "meta.npz"
MEMBERS = (*CAMERAS.values(), META)


def recognises(folder: Path) -> bool:
    """Whether `folder` has shards, or both of the files that describe them."""
    names = _names(folder)
    return any(map(_is_shard, names)) or {MANIFEST, TASKS} <= set(names)


def shard_names(folder: Path) -> list[str]:
    """The shards on disk, in the order of their numbers."""
    return sorted(filter(_is_shard, _names(folder)), key=lambda name: (len(name), name))


def _is_shard(name: str) -> bool:
    return name.startswith("shard-") and name.endswith(".tar")


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 - only names are wanted
    except OSError:
        return []
