"""From what a user types to an open dataset."""

import os
import re
from itertools import islice
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.files import typed_path

DatasetSource = Dataset | str | os.PathLike[str]

_REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_MOST_LOOKED_AT = 500


def open_dataset(
    source: DatasetSource,
    *,
    root: str | os.PathLike[str] | None = None,
    revision: str | None = None,
    force_download: bool = False,
    fps: float | None = None,
) -> Dataset:
    """Open a LeRobot dataset, a raw recording or a training pack. Opening changes nothing.

    Args:
        source: A folder, or a repo id such as "lerobot/pusht". A repo id is looked for in `root`,
            LeRobot's home, its Hub cache, and last on the Hub.
        root: The dataset's own folder, for a repo id.
        revision: The branch, tag or commit to take from the Hub.
        force_download: Fetch from the Hub even what is on disk.
        fps: The frame rate of a raw recording, which stores none. The default is 30.
    """
    if isinstance(source, Dataset):
        return source
    if not isinstance(source, str | os.PathLike):
        raise RobolensError(f"Give one dataset, folder or repo id here, not a {type(source).__name__}.")
    text = os.fspath(source)
    if not text.strip():
        raise RobolensError("No dataset is named. Give a folder or a repo id.")
    path = typed_path(text)
    is_repo_id = isinstance(source, str) and bool(_REPO_ID.fullmatch(text))
    try:
        if root is not None:
            folder = typed_path(root)
            folder = folder / text if is_repo_id and (folder / text).is_dir() else folder
            if not is_repo_id or (folder.is_dir() and any(folder.iterdir())):
                return _open_folder(folder, text if is_repo_id else None, fps)
        elif path.exists() or not is_repo_id:
            return _open_folder(path, None, fps)
        if _kind(lerobot_home() / text) and not (revision or force_download):
            return _open_folder(lerobot_home() / text, text, fps)
    except (OSError, ValueError) as error:
        raise RobolensError(f"{text} cannot be opened: {getattr(error, 'strerror', error)}.") from error

    from robolens.formats.lerobot.hub import open_repo

    return open_repo(text, lerobot_home() / "hub", revision, force_download)


def lerobot_home() -> Path:
    """Where LeRobot keeps datasets."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    hugging_face = Path(os.environ.get("HF_HOME") or cache / "huggingface")
    return typed_path(os.environ.get("HF_LEROBOT_HOME") or hugging_face / "lerobot")


def is_dataset(folder: Path) -> bool:
    """Whether `folder` is itself a dataset of any format."""
    return _kind(folder) is not None


def _open_folder(path: Path, name: str | None, fps: float | None) -> Dataset:
    folder, kind = _find(path)
    if kind == "raw":
        from robolens.formats.yam.reader import RawDataset

        return RawDataset(folder, 30 if fps is None else fps)
    if kind == "pack":
        from robolens.formats.webdataset.reader import PackDataset

        return PackDataset(folder)
    from robolens.formats.lerobot.reader import LeRobotDataset

    if not name and folder.parent.name == "snapshots" and folder.parts[-3].startswith("datasets--"):
        name = folder.parts[-3].removeprefix("datasets--").replace("--", "/")
    return LeRobotDataset(folder, name or folder.name)


def _find(given: Path) -> tuple[Path, str]:
    """The dataset at `given`, around it (for `meta/` and the like), or alone beneath it."""
    if not given.exists():
        raise RobolensError(
            f"{given} does not exist. Give a dataset's folder, or a repo id such as lerobot/pusht."
        )
    path = Path(os.path.abspath(given))  # noqa: PTH100 - a link keeps the name that the user knows
    if kind := _kind(path):
        return path, kind
    if path.name in ("meta", "data", "videos", "manifest.json") and (kind := _kind(path.parent)):
        return path.parent, kind
    if path.parent.name == "meta" and (kind := _kind(path.parents[1])):
        return path.parents[1], kind
    level = [path]
    for _ in range(2):
        level = list(islice((child for folder in level for child in _folders(folder)), _MOST_LOOKED_AT))
        found = [(child, kind) for child in level if (kind := _kind(child))]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(str(given / child.relative_to(path)) for child, _ in found[:10])
            raise RobolensError(f"{given} holds {len(found)} datasets. Name one of them: {names}.")
    raise RobolensError(
        f"{given} is not a dataset. Give a folder that has meta/info.json (LeRobot), numbered episode "
        "folders (a raw recording) or manifest.json and shards (a pack), or give a repo id."
    )


def _kind(folder: Path) -> str | None:
    if os.path.lexists(folder / "meta" / "info.json"):
        return "lerobot"
    if not folder.is_dir():
        return None
    from robolens.formats.webdataset import layout as pack
    from robolens.formats.yam import layout as raw

    return "pack" if pack.recognises(folder) else "raw" if raw.recognises(folder) else None


def _folders(folder: Path) -> list[Path]:
    try:
        return sorted(child for child in folder.iterdir() if child.name[0] != "." and child.is_dir())
    except OSError:
        return []
