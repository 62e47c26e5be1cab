"""Recognising a folder in the Hugging Face cache: `datasets--OWNER--NAME/snapshots/COMMIT`."""

import os
from pathlib import Path
from typing import NamedTuple


class HubSnapshot(NamedTuple):
    """One commit of a repo in the cache. The Hub's client manages its files, so nothing is saved there.

    Attributes:
        repo_folder: As in `datasets--lerobot--pusht`.
        subfolders: The names that lead from the snapshot to the folder that was asked about.
    """

    repo_folder: str
    commit: str
    subfolders: tuple[str, ...]

    @property
    def repo_id(self) -> str:
        return self.repo_folder.removeprefix("datasets--").replace("--", "/")


def find_hub_snapshot(folder: Path | None) -> HubSnapshot | None:
    """The snapshot that `folder`, such as a dataset's root, is or lies in. Links are followed."""
    parts = () if folder is None else Path(os.path.realpath(folder)).parts
    for at in range(len(parts) - 2):
        if parts[at].startswith("datasets--") and parts[at + 1] == "snapshots":
            return HubSnapshot(parts[at], parts[at + 2], parts[at + 3 :])
    return None
