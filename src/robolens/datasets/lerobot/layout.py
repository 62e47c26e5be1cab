"""Which files make up a dataset, going by what is on disk as well as by its templates."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robolens.files import as_int

V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
V3_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
V3_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"

_FIELD = re.compile(r"\{(\w+)(?::0?(\d{1,2})?d?)?\}")
_V2_NAME = re.compile(r"(?:^|/)episode[_-](\d{1,15})\.parquet$")
_V3_NAME = re.compile(r"(?:^|/)file[_-]\d+\.parquet$")


@dataclass(frozen=True)
class Layout:
    """A dataset's format and files. Paths are relative to its folder, with forward slashes.

    Attributes:
        data_files: The files of rows: first those named as they should be, then the `strays`.
        leftovers: Files of the other layout, which are not read.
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
        return fill(self.data_template, self._place(episode, listed, "data"))

    def video_files(self, episode: int, listed: Mapping[str, Any], camera: str) -> list[str]:
        """The file that the metadata names for an episode's video, then where LeRobot would put it."""
        place = self._place(episode, listed, f"videos/{camera}") | {"video_key": camera}
        usual = V3_VIDEO if self.format == "v3.0" else V2_VIDEO
        return [
            file for file in dict.fromkeys([fill(self.video_template, place), fill(usual, place)]) if file
        ]

    def _place(self, episode: int, listed: Mapping[str, Any], prefix: str) -> dict[str, int | str | None]:
        place: dict[str, int | str | None] = {
            name: as_int(listed.get(f"{prefix}/{name}")) for name in ("chunk_index", "file_index")
        }
        return place | {"episode_index": episode, "episode_chunk": episode // self.chunks_size}


def find_layout(root: Path, info: Mapping[str, Any]) -> Layout:
    """The layout that the files have, whatever version `info` claims."""
    template = _template(info.get("data_path"))
    top = template.split("/")[0] if template and "/" in template else "data"
    found = sorted({file for folder in {"data", top} for file in walk(root, folder, ".parquet")})
    v2 = [file for file in found if _V2_NAME.search(file)]
    v3 = [file for file in found if _V3_NAME.search(file)]
    label = str(info.get("codebase_version", "")).strip().lower().removeprefix("v")
    # Files of rows decide; where there are both kinds or neither, the episode tables; then the label.
    has_lines, has_tables = (root / "meta/episodes.jsonl").exists(), (root / "meta/episodes").is_dir()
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

    needed, usual_data, usual_video = (
        ("{file_index", V3_DATA, V3_VIDEO) if is_v3 else ("{episode_index", V2_DATA, V2_VIDEO)
    )
    template = template if template and needed in template else usual_data
    video = _template(info.get("video_path"))
    leftovers = v2 if is_v3 else v3
    pattern = re.compile(r"\d+".join(map(re.escape, _FIELD.split(template)[::3])))
    named = [file for file in found if pattern.fullmatch(file)] or (v3 if is_v3 else v2)
    strays = sorted(set(found) - set(named) - set(leftovers))
    return Layout(
        format,
        template,
        video if video and needed in video else usual_video,
        max(as_int(info.get("chunks_size")) or 1000, 1),
        (*named, *strays),
        frozenset(strays),
        tuple(leftovers),
    )


def episode_in_name(file: str) -> int | None:
    """The episode that a v2 file is named after."""
    match = _V2_NAME.search(file)
    return int(match[1]) if match else None


def fill(template: str, values: Mapping[str, int | str | None]) -> str | None:
    """The path that `template` gives; None where a value is lacking or it would leave the dataset.

    Not `str.format`, with which a template could reach into attributes or ask for a huge width.
    """
    if any(values.get(name) is None for name, _ in _FIELD.findall(template)):
        return None
    return inside(_FIELD.sub(lambda field: str(values[field[1]]).zfill(int(field[2] or 0)), template))


def inside(path: str) -> str | None:
    """`path` with forward slashes, if it is relative and never steps up."""
    path = path.replace("\\", "/")
    if path.startswith("/") or re.match(r"\w:", path) or re.search("[\0\ud800-\udfff]", path):
        return None
    steps = [step for step in path.split("/") if step not in ("", ".")]
    too_long = len(path) > 1000 or any(len(step.encode()) > 255 for step in steps)
    return None if ".." in steps or too_long else "/".join(steps)


def walk(root: Path, folder: str, suffix: str | tuple[str, ...]) -> Iterator[str]:
    """The files under `root / folder` that end in `suffix`, but for hidden ones. Links are followed once."""
    waiting, seen = [folder], set()
    while waiting:
        current = waiting.pop()
        if (real := os.path.realpath(root / current)) in seen:
            continue
        seen.add(real)
        try:
            entries = [entry for entry in os.scandir(real) if not entry.name.startswith(".")]
            waiting += [f"{current}/{entry.name}" for entry in entries if entry.is_dir()]
            # A broken link is kept, to be reported. A pipe is not: opening it would block.
            files = [e.name for e in entries if e.is_file() or (e.is_symlink() and not Path(e.path).exists())]
        except OSError:
            continue
        yield from (f"{current}/{name}" for name in files if name.endswith(suffix))


def _template(declared: Any) -> str | None:
    template = inside(declared.strip()) if isinstance(declared, str) else None
    usable = template and "{" not in _FIELD.sub("", template) and len(_FIELD.findall(template)) <= 8
    return template if usable else None
