"""Writing at a path that the user typed, without changing any dataset."""

import os
import re
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files import write_atomic
from robolens.formats.format import each_format
from robolens.formats.opening import detect_format, is_dataset

# These belong to a dataset of any format: its card, its licence, and files of rows, video or pictures.
_COMMON_FILES = r"README\.md|LICEN[CS]E.*|.*\.(parquet|mp4|mkv|avi|mov|webm|tar|np[yz]|jpe?g|png)"


def write_output(path: Path, content: str | bytes, *, way_out: str = "") -> dict[Path, Path | None]:
    """Like `write_atomic`, but it refuses a dataset's own files, and writes through a link."""
    refuse_dataset_file(path)
    return write_atomic(
        path.resolve() if path.is_symlink() and path.is_file() else path, content, way_out=way_out
    )


def refuse_dataset_file(path: Path) -> None:
    """Raise if `path` is one of a dataset's own files, or would be read as one."""
    # A Hub snapshot's files are links to elsewhere, so both the link and its target count.
    for file in (Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))):
        if root := _owning_dataset(file):
            raise RobolensError(
                f"{path} belongs to the dataset in {root}, so nothing is written there. "
                "Give a name outside the dataset."
            )


def refuse_dataset_folder(path: Path) -> None:
    """Raise if a new folder at `path` would be read as part of a dataset's rows, videos or metadata."""
    for spelling in (Path(os.path.abspath(path)), Path(os.path.realpath(path))):  # noqa: PTH100 - links stay
        for folder in spelling.parents:
            if any(folder.name in each.folders and each.detect(folder.parent) for each in each_format()):
                raise RobolensError(
                    f"{path} lies inside the dataset in {folder.parent}. Choose a folder outside."
                )


def _owning_dataset(file: Path) -> Path | None:
    """The root of the dataset that `file` is, or is a part of."""
    if os.path.isfile(file) and is_dataset(file):  # noqa: PTH113 - pathlib raises where access is denied
        return file
    for root in filter(lambda folder: os.access(folder, os.X_OK), file.parents):
        if format := detect_format(root):
            pattern = f"{_COMMON_FILES}|" * format.owns_folder + format.file_pattern
            if re.fullmatch(pattern, file.relative_to(root).as_posix(), re.IGNORECASE):
                return root
    return None
