"""What a copy takes over from its source besides rows and pictures."""

import json
import re
import shutil
from bisect import bisect_left
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.display import counted
from robolens.embodiments.modality import modality_path
from robolens.errors import RobolensError
from robolens.files import parse_json, read_text
from robolens.findings import Finding

_REWRITTEN_INFO = re.compile(
    "codebase_version|robot_type|fps|features|splits|chunks_size|storage_format|(data|video)_path"
    "|total_(episodes|frames|tasks|videos|chunks)|(data|video)_files_size_in_mb"
)
_REWRITTEN_FIELDS = re.compile(
    "episode_index|tasks|length|stats|dataset_(from|to)_index|(data|videos|meta|stats)/.*|__.*"
)
# These name no episode and sum up no rows, so they are as true of the copy.
_COPIED = ("LICENSE*", "LICENCE*", "meta/subtasks.*")
_REPLACED = re.compile(
    r"\..*|(info|stats|modality|robolens_export)\.json|(episodes|episodes_stats|tasks|review)(\..*)?"
)


def carried_info(dataset: LeRobotDataset, episodes: Sequence[int]) -> dict[str, Any]:
    """The fields of `info.json` that the writer doesn't make, and the splits in the new ids."""
    info = {name: value for name, value in dataset.info.items() if not _REWRITTEN_INFO.fullmatch(name)}
    splits = dataset.info.get("splits")
    if not isinstance(splits, dict) or len(splits) < 2:
        return info
    renumbered: dict[str, str] = {}
    for name, span in splits.items():
        if ends := re.fullmatch(r"\s*(\d{1,18})\s*:\s*(\d{1,18})\s*", str(span)):
            start, stop = (bisect_left(episodes, int(end)) for end in ends.groups())
            renumbered |= {name: f"{start}:{stop}"} if start < stop else {}
    return info | ({"splits": renumbered} if renumbered else {})


def carried_fields(dataset: LeRobotDataset, episodes: Sequence[int]) -> dict[str, list[Any]]:
    """The episode table's own further fields, such as a success flag, for each of `episodes`."""
    entries = [dataset.listed[id].fields if id in dataset.listed else {} for id in episodes]
    names = dict.fromkeys(name for entry in entries for name in entry)
    return {n: [entry.get(n) for entry in entries] for n in names if not _REWRITTEN_FIELDS.fullmatch(n)}


def carried_modality(dataset: LeRobotDataset, cameras: Collection[str]) -> str | None:
    """`modality.json` as UTF-8 text, less the cameras that the copy leaves out."""
    path = modality_path(dataset)
    if not path.exists():
        return None
    try:
        modality = parse_json(text := read_text(path), str(path))
    except RobolensError as error:
        raise RobolensError(f"{error} Or move it away, to export without it.") from None
    videos = modality.get("video") if isinstance(modality, dict) else None
    if not isinstance(videos, dict):
        return text
    gone = [key for key in dataset.cameras if key not in cameras]
    kept = {name: entry for name, entry in videos.items() if _camera_of(name, entry) not in gone}
    return text if kept == videos else json.dumps(modality | {"video": kept}, indent=4) + "\n"


def carry_files(source: Path, folder: Path) -> list[Finding]:
    """Copy the licence and the subtasks, and say which other metadata stays behind."""
    copied = [path for pattern in _COPIED for path in source.glob(pattern) if path.is_file()]
    for path in copied:
        shutil.copyfile(path, folder / path.relative_to(source))
    others = sorted(
        p.name for p in (source / "meta").iterdir() if p not in copied and not _REPLACED.fullmatch(p.name)
    )
    message = (
        f"{counted(len(others), 'file')} in meta/ may describe the old episodes, "
        f"and the copy goes without: {', '.join(others[:8])}{', …' * (len(others) > 8)}."
    )
    remedy = "Run `robolens norm` on the copy for a trainer's files, and copy the rest where they still hold."
    return [Finding("metadata_left_behind", "note", message, remedy=remedy)] if others else []


def _camera_of(name: str, entry: Any) -> Any:
    return (entry.get("original_key") if isinstance(entry, dict) else None) or f"observation.images.{name}"
