"""A synthetic dataset to try everything on: an arm putting cubes on a plate, with a few faults planted."""

import os
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files import cache_folder, staged_folder

# Raise it when the takes or the pictures change, so that nobody is shown an older demo from the cache.
_EDITION = 1


def write_demo(out: str | os.PathLike[str]) -> Path:
    """Write the demo as a LeRobot v3.0 dataset into the new or empty folder `out`, and return that."""
    from robolens.demo.lerobot import fill

    with staged_folder(Path(out)) as folder:
        fill(folder)
    return Path(out)


def cached_demo() -> Path:
    """The demo's folder in the user's cache. It is written on first use."""
    out = cache_folder() / f"demo-{_EDITION}" / "demo"
    whole = out / "meta" / "info.json"
    try:
        return out if whole.exists() else write_demo(out)
    except RobolensError as error:
        if whole.exists():
            return out  # another process got there first
        raise RobolensError(
            f"The demo could not be written to the cache; delete {out} if it is there. {error}"
        ) from error
