"""A synthetic dataset to try everything on: an arm putting cubes on a plate, with a few faults planted."""

import os
from collections.abc import Callable
from pathlib import Path

from robolens.errors import CancelledError, RobolensError
from robolens.files import cache_folder, is_inside, require_empty
from robolens.formats.opening import is_dataset

# Raise it when the episodes or the pictures change, so that nobody is shown an older demo from the cache.
_VERSION = 2


def write_demo(out: str | os.PathLike[str]) -> Path:
    """Write the demo as a LeRobot v3.0 dataset into the new or empty folder `out`, and return that."""
    from robolens.demo.lerobot import write_lerobot_demo

    require_empty(Path(out))
    write_lerobot_demo(Path(out))
    return Path(out)


def cached_demo(announce: Callable[[str], object] | None = None) -> Path:
    """The demo's folder in the user's cache. It is written on first use, of which `announce` is told."""
    out = _cache_folder() / "demo"
    if announce and not is_dataset(out):
        announce(f"Building the synthetic demo in {out}. This takes a few seconds, once.")
    return _write_once(out, write_demo)


def cached_recording() -> Path:
    """The folder in the user's cache of the raw recording that the demo was converted from."""
    from robolens.demo.raw import write_raw_demo

    return _write_once(_cache_folder() / "raw", write_raw_demo)


def is_cached_demo(root: Path) -> bool:
    """Whether `root` is the one that `cached_demo` gives."""
    return is_inside(root, _cache_folder() / "demo")


def _cache_folder() -> Path:
    return cache_folder() / f"demo-{_VERSION}"


def _write_once(out: Path, write: Callable[[Path], Path]) -> Path:
    try:
        return out if is_dataset(out) else write(out)
    except CancelledError:
        raise
    except RobolensError as error:
        if is_dataset(out):
            return out  # another process wrote it first
        raise RobolensError(
            f"The demo could not be written to the cache; delete {out} if it is there. {error}"
        ) from error
