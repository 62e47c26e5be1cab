"""The files and folders of a raw recording. `detect` runs for every dataset, so this imports little."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

METADATA = "metadata.json"
NUMBERS = "lowdim"
PICTURES = "rgb"
STREAM = "head"
ARRAY = "joints"
DIGITS = 10
CAMERA_PREFIX = "observation.images."


def is_recording(root: Path) -> bool:
    """Whether `root` has a numbered folder with an episode's files."""
    # Unlike `os.path`, pathlib raises where access is denied.
    return any(
        os.path.isdir(folder / NUMBERS)  # noqa: PTH112
        or (os.path.isfile(folder / METADATA) and os.path.isdir(folder / PICTURES))  # noqa: PTH112, PTH113
        for folder in (root / name for name in _numbered_folders(root))
    )


def episode_names(root: Path) -> list[str]:
    """The names of the episodes' folders, sorted as text. The k-th is episode k."""
    return sorted(_numbered_folders(root))


def npz_folder(episode: Path) -> Path:
    """The folder of an episode's npz files: `lowdim/head`, else the first in `lowdim`, else `lowdim`."""
    parent = episode / NUMBERS
    if os.path.isdir(parent / STREAM):  # noqa: PTH112
        return parent / STREAM
    if others := subfolders(parent):
        return parent / others[0]
    return parent if frame_files(parent, ("npz",)) else parent / STREAM


def camera_folder(episode: Path, camera: str) -> Path:
    """The folder with an episode's pictures of the feature `camera`."""
    return episode / PICTURES / camera.removeprefix(CAMERA_PREFIX)


def picture_files(episode: Path, camera: str) -> dict[int, str]:
    """The name of each frame's file in `camera_folder`."""
    return frame_files(camera_folder(episode, camera), ("jpg", "jpeg", "png"))


def frame_name(frame: int, suffix: str) -> str:
    """The usual name of a frame's file."""
    return f"{frame:0{DIGITS}d}.{suffix}"


def other_entries(folder: Path, known: Collection[str]) -> list[Path]:
    """The files and folders in `folder` whose names are not `known`, sorted."""
    return sorted(folder / each.name for each in _entries(folder) if each.name not in known)


def subfolders(folder: Path) -> list[str]:
    """The names of the folders in `folder` that are not hidden, sorted."""
    return sorted(
        each.name for each in _entries(folder) if _holds(each.is_dir) and not each.name.startswith(".")
    )


def frame_files(folder: Path, suffixes: tuple[str, ...]) -> dict[int, str]:
    """The name of each frame's file in `folder`, however many zeros pad its number."""
    names = {}
    for entry in _entries(folder):
        stem, _, suffix = entry.name.partition(".")
        if _is_number(stem) and suffix.lower() in suffixes and _holds(entry.is_file):
            frame = int(stem)
            if frame not in names or len(stem) == DIGITS:
                names[frame] = entry.name
    return names


def _numbered_folders(folder: Path) -> Iterator[str]:
    return (each.name for each in _entries(folder) if _is_number(each.name) and _holds(each.is_dir))


def _holds(test: Callable[[], bool]) -> bool:
    try:
        return test()
    except OSError:  # a circular link, or access is denied
        return False


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from entries
    except OSError:
        return
