"""Where a raw recording keeps its files. Every dataset that opens asks this, so it imports little."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

METADATA = "metadata.json"
NUMBERS = "lowdim"
PICTURES = "rgb"
STREAM = "head"
ARRAY = "joints"
DIGITS = 10
CAMERA_PREFIX = "observation.images."


def recognises(folder: Path) -> bool:
    """Whether `folder` holds numbered folders with an episode's files."""
    return any(is_take(folder / name) for name in _numbered(folder))


def is_take(folder: Path) -> bool:
    """Whether `folder` is that of one episode."""
    return os.path.isdir(folder / NUMBERS) or (  # noqa: PTH112 - pathlib raises where access is denied
        os.path.isfile(folder / METADATA) and os.path.isdir(folder / PICTURES)  # noqa: PTH112, PTH113
    )


def take_names(root: Path) -> list[str]:
    """The episodes' folders, sorted as text: the k-th is episode k."""
    return sorted(_numbered(root))


def subfolders(folder: Path) -> list[str]:
    """The names of the folders in `folder` that aren't hidden, sorted."""
    return sorted(
        each.name for each in _entries(folder) if _is(each.is_dir) and not each.name.startswith(".")
    )


def frame_files(folder: Path, suffixes: tuple[str, ...]) -> dict[int, str]:
    """The name of each frame's file in `folder`, however many zeros pad its number."""
    names = {}
    for entry in _entries(folder):
        stem, _, suffix = entry.name.partition(".")
        if _is_number(stem) and suffix.lower() in suffixes and _is(entry.is_file):
            frame = int(stem)
            if frame not in names or len(stem) == DIGITS:
                names[frame] = entry.name
    return names


def _numbered(folder: Path) -> Iterator[str]:
    return (each.name for each in _entries(folder) if _is_number(each.name) and _is(each.is_dir))


def _is(kind: Callable[[], bool]) -> bool:
    try:
        return kind()
    except OSError:  # a link that leads in a circle, or where access is denied
        return False


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from entries
    except OSError:
        return
