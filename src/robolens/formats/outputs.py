"""Writing a file at a path that the user typed, without harm to any dataset."""

import os
import re
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files import write_atomic
from robolens.formats.opening import is_dataset

# The paths within a dataset that its readers, the trainers and the Hub take as part of it.
_DATASET_FILE = re.compile(
    r"meta/(info|(relative_|episodes_)?stats|episodes|(sub)?tasks|modality|review|robolens_(norm|export))"
    r"\.jsonl?|(\d+/metadata|manifest|tasks)\.json|README\.md|LICEN[CS]E.*"
    r"|.*\.(parquet|mp4|mkv|avi|mov|webm|tar|np[yz]|jpe?g|png)",
    re.IGNORECASE,
)


def write_output(path: Path, content: str | bytes, *, way_out: str = "") -> dict[Path, Path | None]:
    """As `write_atomic`, but it refuses a dataset's own files, and writes through a link."""
    refuse_dataset_file(path)
    return write_atomic(
        path.resolve() if path.is_symlink() and path.is_file() else path, content, way_out=way_out
    )


def refuse_dataset_file(path: Path) -> None:
    """Raise if `path` is one of a dataset's own files, or would be read as one."""
    # A Hub snapshot's files are links to elsewhere, so both the link and its target count.
    for place in (Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))):
        for root in place.parents:
            if _DATASET_FILE.fullmatch(place.relative_to(root).as_posix()) and is_dataset(root):
                raise RobolensError(
                    f"{path} belongs to the dataset in {root}, so nothing is written there. "
                    "Give a name outside the dataset."
                )


def refuse_dataset_folder(path: Path) -> None:
    """Raise if a new folder at `path` would be read as part of a dataset's rows, videos or metadata."""
    for place in (Path(os.path.abspath(path)), Path(os.path.realpath(path))):  # noqa: PTH100 - links stay
        for folder in place.parents:
            if folder.name in ("data", "videos", "meta") and os.path.isfile(folder.parent / "meta/info.json"):  # noqa: PTH113
                raise RobolensError(
                    f"{path} lies inside the dataset in {folder.parent}. Choose a folder outside."
                )
