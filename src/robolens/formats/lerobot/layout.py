"""The version and the files of a LeRobot dataset, from its path templates and from what is on disk."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from string import Formatter
from typing import Any

from robolens.files import as_int

V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
V3_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
V3_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"

_V2_FIELDS = {"episode_chunk": 1, "episode_index": 1}
_V3_FIELDS = {"chunk_index": 1, "file_index": 1}
_MAX_TEMPLATE_FIELDS = 8
_V2_NAME = re.compile(r"(?:^|/)episode[_-](\d{1,15})\.parquet$")
_V3_NAME = re.compile(r"(?:^|/)file[_-]\d+\.parquet$")


@dataclass(frozen=True)
class Layout:
    """A dataset's format and files. Paths are relative to its folder, with forward slashes.

    Attributes:
        data_files: The parquet files of rows: first those that the template names, then the `strays`.
        strays: Data files with other names, such as `file-000 copy.parquet`.
        leftovers: Data files of the other version, left from a conversion. They are not read.
    """

    format: str
    data_template: str
    video_template: str
    chunks_size: int
    data_files: tuple[str, ...]
    strays: frozenset[str]
    leftovers: tuple[str, ...]

    def data_file(self, episode: int, listed: Mapping[str, Any]) -> str | None:
        """The file that the metadata names for an episode's rows."""
        return _fill_template(self.data_template, self._template_values(episode, listed, "data"))

    def video_files(self, episode: int, listed: Mapping[str, Any], camera: str) -> list[str]:
        """The file that the metadata names for an episode's video, then where LeRobot would put it."""
        values = self._template_values(episode, listed, f"videos/{camera}") | {"video_key": camera}
        default = V3_VIDEO if self.format == "v3.0" else V2_VIDEO
        files = (_fill_template(template, values) for template in (self.video_template, default))
        return list(dict.fromkeys(filter(None, files)))

    def episode_in_name(self, file: str) -> int | None:
        """The episode that a data file is named after. Always None in v3.0."""
        if self.format == "v3.0":
            return None
        match = _path_pattern(self.data_template).fullmatch(file) or _V2_NAME.search(file)
        return int(match[match.lastindex]) if match and match.lastindex else None

    def _template_values(self, episode: int, listed: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        values = {name: as_int(listed.get(f"{prefix}/{name}")) for name in _V3_FIELDS}
        return values | {"episode_index": episode, "episode_chunk": episode // self.chunks_size}


def find_layout(root: Path, info: Mapping[str, Any]) -> Layout:
    """The layout that the files have, whatever version `info` declares."""
    has_lines, has_tables = (root / "meta/episodes.jsonl").exists(), (root / "meta/episodes").is_dir()
    v2_template, v3_template = (_safe_template(info.get("data_path"), is_v3) for is_v3 in (False, True))
    found, declared = _find_data_files(root, v2_template or v3_template)
    # A file that the template names is of the template's version, unless only the other version's
    # episode table is there. Any other file is known by its usual name.
    own_v2 = declared if v2_template and (has_lines or not has_tables) else set()
    own_v3 = declared if v3_template and (has_tables or not has_lines) else set()
    v2 = [file for file in found if file in own_v2 or (file not in own_v3 and _V2_NAME.search(file))]
    v3 = [file for file in found if file in own_v3 or (file not in own_v2 and _V3_NAME.search(file))]
    label = str(info.get("codebase_version", "")).strip().lower().removeprefix("v")
    # The data files decide. If there are both kinds or neither, the episode tables do, and then the label.
    if bool(v2) != bool(v3):
        is_v3 = bool(v3)
    else:
        is_v3 = has_tables if has_lines != has_tables else label.startswith("3")
    if is_v3:
        format = "v3.0"
    elif label in ("2.0", "2.1"):
        format = f"v{label}"
    else:
        format = "v2.1" if (root / "meta/episodes_stats.jsonl").exists() else "v2.0"

    template = (v3_template or V3_DATA) if is_v3 else (v2_template or V2_DATA)
    video = _safe_template(info.get("video_path"), is_v3, video=True) or (V3_VIDEO if is_v3 else V2_VIDEO)
    leftovers = v2 if is_v3 else v3
    named = [file for file in found if _path_pattern(template).fullmatch(file)] or (v3 if is_v3 else v2)
    strays = sorted(set(found) - set(named) - set(leftovers))
    chunks_size = max(as_int(info.get("chunks_size")) or 1000, 1)
    files = (*named, *strays)
    return Layout(format, template, video, chunks_size, files, frozenset(strays), tuple(leftovers))


def _fill_template(template: str, values: Mapping[str, int | str | None]) -> str | None:
    """The path that a layout's template gives; None if a value is missing or it leaves the dataset."""
    try:
        return safe_path(template.format(**{name: v for name, v in values.items() if v is not None}))
    except (KeyError, ValueError, OverflowError):
        return None


def safe_path(path: str) -> str | None:
    """`path` with forward slashes, or None if it could lead out of the dataset or is not a valid path."""
    path = path.replace("\\", "/")
    if path.startswith("/") or re.match(r"\w:", path) or re.search("[\0\ud800-\udfff]", path):
        return None
    steps = [step for step in path.split("/") if step not in ("", ".")]
    too_long = len(path) > 1000 or any(len(step.encode()) > 255 for step in steps)
    return None if ".." in steps or too_long else "/".join(steps)


def walk_files(root: Path, folder: str, suffix: str | tuple[str, ...]) -> Iterator[str]:
    """The files under `root / folder` that end in `suffix`, except hidden ones. Links are followed once."""
    waiting, visited = [folder], set()
    while waiting:
        current = waiting.pop()
        if (real := os.path.realpath(root / current)) in visited:
            continue
        visited.add(real)
        try:
            entries = [entry for entry in os.scandir(real) if not entry.name.startswith(".")]
            waiting += [f"{current}/{entry.name}" for entry in entries if entry.is_dir()]
            # A broken link is kept, to be reported. A pipe is not: opening it would block.
            files = [e.name for e in entries if e.is_file() or (e.is_symlink() and not Path(e.path).exists())]
        except OSError:
            continue
        yield from (f"{current}/{name}" for name in files if name.endswith(suffix))


def _safe_template(declared: Any, is_v3: bool, video: bool = False) -> str | None:
    """`declared`, if LeRobot of that version can format it, and it is safe to format.

    A template comes from the dataset, so it must not reach into attributes or ask for a huge width.
    """
    template = safe_path(declared.strip()) if isinstance(declared, str) else None
    values = (_V3_FIELDS if is_v3 else _V2_FIELDS) | ({"video_key": "camera"} if video else {})
    try:
        parsed = Formatter().parse(template or "")
        fields = [(name, spec or "") for _, name, spec, _ in parsed if name is not None]
    except ValueError:
        return None
    safe = len(fields) <= _MAX_TEMPLATE_FIELDS and all(
        name in values and not re.search(r"\{|[1-9]\d\d", spec) for name, spec in fields
    )
    one_file_each = is_v3 or any(name == "episode_index" for name, _ in fields)
    return template if template and safe and one_file_each and _fill_template(template, values) else None


@lru_cache(maxsize=64)
def _path_pattern(template: str) -> re.Pattern[str]:
    """A pattern for the paths of a data template. Its last group, if any, is the episode."""
    pattern = ""
    for text, name, spec, _ in Formatter().parse(template):
        pattern += re.escape(text)
        if name is None:
            continue
        if not re.fullmatch(r"(0?>)?\d*d?", spec or ""):
            pattern += "[^/]+"
        elif name == "episode_index":
            pattern += r" *(\d{1,15})"
        else:
            pattern += r" *\d+"
    return re.compile(pattern)


def _find_data_files(root: Path, template: str | None) -> tuple[list[str], set[str]]:
    """Every file that may hold rows, sorted, and those of them that `template` names."""
    found = set(walk_files(root, "data", ".parquet"))
    if template is None:
        return sorted(found), set()
    first, *rest = PurePosixPath(template).parts
    try:
        tops = [path.name for path in root.iterdir() if _path_pattern(first).fullmatch(path.name)]
    except (OSError, ValueError):
        tops = []
    if not rest:
        found |= {name for name in tops if (root / name).is_file()}
    elif (tops, PurePosixPath(template).suffix) != (["data"], ".parquet"):
        beneath = (file for top in tops for file in walk_files(root, top, ""))
        found |= {
            file
            for file in beneath
            if _path_pattern(template).fullmatch(file) or (file.endswith(".parquet") and "{" not in first)
        }
    return sorted(found), {file for file in found if _path_pattern(template).fullmatch(file)}
