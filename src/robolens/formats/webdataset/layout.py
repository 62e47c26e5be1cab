"""The names of a pack's files, and of the members of a sample."""

import os
from pathlib import Path

MANIFEST = "manifest.json"
TASKS = "tasks.json"
CAMERAS = {"observation.images.cam0": "cam0.jpg", "observation.images.cam1": "cam1.jpg"}
OPTIONAL_PICTURE = "cam1.jpg"
ARRAYS = "meta.npz"
MEMBERS = (*CAMERAS.values(), ARRAYS)


def is_pack(folder: Path) -> bool:
    """Whether `folder` has shards, or both of the files that describe them."""
    return bool(shard_names(folder)) or all(os.path.lexists(folder / name) for name in (MANIFEST, TASKS))


def shard_names(folder: Path) -> list[str]:
    """The shards on disk, in the order of their numbers."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 - only names are needed
    except OSError:
        return []
    shards = [name for name in names if name.startswith("shard-") and name.endswith(".tar")]
    return sorted(shards, key=lambda name: (len(name), name))
