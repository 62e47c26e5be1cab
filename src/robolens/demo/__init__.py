"""A synthetic dataset to try everything on: an arm putting cubes on a plate, with a few faults planted."""

import os
from collections.abc import Callable
from pathlib import Path

from robolens.errors import CancelledError, RobolensError
from robolens.files import cache_folder, is_inside, require_empty

# Raise it when the takes or the pictures change, so that nobody is shown an older demo from the cache.
_EDITION = 1


def write_demo(out: str | os.PathLike[str]) -> Path:
    """Write the demo as a LeRobot v3.0 dataset into the new or empty folder `out`, and return that."""
    from robolens.demo.lerobot import write_lerobot_demo

    require_empty(Path(out))
    write_lerobot_demo(Path(out))
    return Path(out)


def cached_demo() -> Path:
    """The demo's folder in the user's cache. It is written on first use."""
    return _cached(_home() / "demo", "meta/info.json", write_demo)


def cached_recording() -> Path:
    """Likewise the raw recording that the demo was converted from."""
    from robolens.demo.raw import write_raw_demo

    return _cached(_home() / "raw", "0001/metadata.json", write_raw_demo)


def is_cached_demo(root: Path) -> bool:
    """Whether that folder is the one that `cached_demo` gives."""
    return is_inside(root, _home() / "demo")


def _home() -> Path:
    return cache_folder() / f"demo-{_EDITION}"


def _cached(out: Path, proof: str, write: Callable[[Path], Path]) -> Path:
    whole = out / proof
    try:
        return out if whole.exists() else write(out)
    except CancelledError:
        raise
    except RobolensError as error:
        if whole.exists():
            return out  # another process got there first
        raise RobolensError(
            f"The demo could not be written to the cache; delete {out} if it is there. {error}"
        ) from error
