"""The user's cache and data folders, and paths that the user types."""

import os
from pathlib import Path

from robolens.errors import RobolensError


def cache_folder() -> Path:
    """Where robolens keeps results that it can compute again."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("ROBOLENS_CACHE") or user_cache_path("robolens"))


def data_folder() -> Path:
    """Where robolens keeps the user's own work: notes, backups, and verdicts on read-only datasets."""
    from platformdirs import user_data_path

    return Path(os.environ.get("ROBOLENS_DATA") or user_data_path("robolens"))


def typed_path(path: str | os.PathLike[str]) -> Path:
    """A path as someone typed it, with `~` expanded. `Path.expanduser` would raise for `~copy`."""
    if not isinstance(path, str | os.PathLike):
        raise RobolensError(f"Give the path of a file or folder here, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` is `folder` or lies under it, once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
