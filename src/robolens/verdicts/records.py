"""Reads and appends the lines of a verdict file, which has one JSON line for each change."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from robolens import limits
from robolens.errors import RobolensError
from robolens.files import as_int, parse_json, write_atomic
from robolens.verdicts.marks import VERDICTS, Mark

VERSION = 1
EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(9999, 1, 1, tzinfo=UTC)
_PADDING = "\ufeff\0 \t"
_LINE_START = '{"version": '
_NOTE_TEXT = re.compile(r'"note"\s*:\s*"(?!")(\\.?|[^"\\])*"?')
_FIELDS = {
    *("version", "episode", "verdict", "trim", "note", "length", "digest", "features", "twins", "time"),
    *("total_episodes", "columns", "before", "after", "twins_unknown", "id", "author", "replaces", "note_id"),
    "task",
}


@dataclass(frozen=True)
class EpisodeIdentity:
    """The digests by which a marked episode is found again, taken when it was marked.

    Attributes:
        episode: Its id at that time.
        length: Its number of frames.
        digest: A digest of the names and values of `features` together.
        features: The features that were digested. None stands for all that the dataset has.
        columns: A digest of the values of each of `features`. Some lines have none.
        before: The `columns` of the episode before it, if there was one.
        after: The same for the episode after it.
        twins: Other episodes that had the same digest: the nearest, and the last.
        twins_unknown: Whether the search for twins had not finished.
        total: How many episodes the dataset had; 0 if the line does not say.
    """

    episode: int
    length: int
    digest: str
    features: tuple[str, ...] | None = None
    columns: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    twins: tuple[int, ...] = ()
    twins_unknown: bool = False
    total: int = 0


@dataclass(frozen=True)
class VerdictRecord:
    """One line: a mark, the episode that it is about, and the lines that it replaces.

    Attributes:
        mark: Its `note` is the text in the line itself, and `has_note` says whether the line has that field.
        replaces: The ids of the lines whose mark the author saw. None for a line without an id of its own.
        note_id: The name of a note in its author's data folder.
        line: Its number in the file, counted from 1.
    """

    mark: Mark
    identity: EpisodeIdentity
    id: str
    time: datetime
    replaces: tuple[str, ...] | None = None
    author: str | None = None
    has_note: bool = False
    note_id: str | None = None
    line: int = 0


@dataclass
class VerdictFile:
    """The content of one verdict file.

    Attributes:
        records: In the order of their lines.
        damaged: An id for each line that cannot be read, by line number.
        set_aside: The ids of the stale and damaged lines that `clear_stale` has set aside.
        has_notes: Whether any line has a note's text.
        modified: The file's modification time, in nanoseconds.
    """

    path: Path
    records: list[VerdictRecord] = field(default_factory=list)
    damaged: dict[int, str] = field(default_factory=dict)
    set_aside: set[str] = field(default_factory=set)
    has_notes: bool = False
    modified: int = 0


def read_verdict_file(path: Path, *, must_be_verdicts: bool = False) -> VerdictFile:
    """Read all lines of `path`. With `must_be_verdicts`, refuse a file of another kind."""
    lines = read_lines(path)
    file = VerdictFile(path, modified=path.stat().st_mtime_ns)
    for number, raw in enumerate(lines, 1):
        text = raw.strip(_PADDING)
        fields = parse_line(text, path)
        file.has_notes |= bool(fields.get("note") or _NOTE_TEXT.search(text))
        record, set_aside = parse_record(fields, number), _texts(fields.get("set_aside"))
        file.records += [record] if record else []
        file.set_aside.update(set_aside or ())
        # After a crash, a file system may give zero bytes in the place of whole lines.
        if (text and not (record or set_aside)) or "\0" * 8 in raw:
            file.damaged[number] = _short_digest(number, "" if record else without_note(text))
    if must_be_verdicts and not (file.records or file.set_aside):
        texts = [raw.strip(_PADDING) for raw in lines]
        if not all(text.startswith(_LINE_START[: len(text)]) or '"verdict"' in text for text in texts):
            raise RobolensError(f"{path} is not a file of verdicts. Name another with --review.")
    return file


def is_broken_link(path: Path) -> bool:
    """Whether `path` is a link to nothing, as for a share that is not mounted or a file not yet fetched."""
    return os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114 - these never raise


def read_lines(path: Path) -> list[str]:
    """The file's lines. Unlike other files it is decoded leniently: a damaged byte costs only its line."""
    try:
        if not path.is_file():
            raise RobolensError(f"{path} is not a file. Name a file for the verdicts, as in review.jsonl.")
        if path.stat().st_size > limits.JSON_LINES_BYTES:
            raise RobolensError(f"{path} is past the limit of {limits.JSON_LINES_BYTES >> 20:,} MiB.")
        data = path.read_bytes()
    except OSError as error:
        raise RobolensError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    return re.split("\r\n?|\n", data.decode(_encoding(data[:2]), errors="replace"))


def parse_line(text: str, path: Path) -> dict[str, Any]:
    """The fields of one line of `path`; none if it is not a JSON object with a version."""
    try:
        fields = parse_json(text.strip(_PADDING), str(path))
    except RobolensError:
        return {}
    if not isinstance(fields, dict) or (version := as_int(fields.get("version"))) is None:
        return {}
    if version > VERSION:
        raise RobolensError(
            f"{path} is in version {version} of its format, from a newer robolens; this one reads version "
            f"{VERSION}. Upgrade robolens, or name another file with --review."
        )
    return fields


def parse_record(fields: Mapping[str, Any], line: int = 0) -> VerdictRecord | None:
    """The record that a line's fields describe, or None if they describe none."""
    identity, trim = _parse_identity(fields), _whole_numbers(fields.get("trim"))
    verdict, note, task = fields.get("verdict"), fields.get("note") or "", fields.get("task") or ""
    verdict = verdict.strip().lower() if isinstance(verdict, str) else verdict
    if identity is None or trim is None or verdict not in (None, *VERDICTS):
        return None
    if not (isinstance(note, str) and isinstance(task, str)):
        return None
    if trim and not (len(trim) == 2 and 0 <= trim[0] <= trim[1] < identity.length):
        return None
    if not fields.keys() >= {"verdict", "trim"} and fields.keys() - _FIELDS:
        return None  # the unknown field may be one of these two, with a damaged name
    id, author, note_id = names = [fields.get(key) for key in ("id", "author", "note_id")]
    replaces = _texts(fields.get("replaces"))
    if replaces is None or not all(name is None or isinstance(name, str) for name in names):
        return None
    mark = Mark(identity.episode, verdict, (trim[0], trim[1]) if trim else None, note, task)
    time = _parse_time(fields.get("time"))
    if not id:
        id, replaces = (
            _short_digest(identity.digest, mark.episode, time.isoformat(), verdict, mark.trim),
            None,
        )
    return VerdictRecord(mark, identity, id, time, replaces, author, "note" in fields, note_id, line)


def record_fields(record: VerdictRecord) -> dict[str, Any]:
    """The line that stores `record`."""
    mark, identity = record.mark, record.identity
    optional = {
        "task": mark.task,
        "columns": identity.columns,
        "before": identity.before,
        "after": identity.after,
        "twins": identity.twins,
        "twins_unknown": identity.twins_unknown,
        "total_episodes": identity.total,
        "id": record.id,
        "replaces": record.replaces,
        "author": record.author,
        "note_id": record.note_id,
    }
    return {
        "version": VERSION,
        "episode": mark.episode,
        "verdict": mark.verdict,
        "trim": mark.trim,
        **({"note": mark.note} if record.has_note else {}),
        "length": identity.length,
        "digest": identity.digest,
        "features": identity.features,
        **{key: value for key, value in optional.items() if value},
        "time": record.time.isoformat(timespec="microseconds"),
    }


def set_aside_fields(ids: Iterable[str]) -> dict[str, Any]:
    """The line that sets aside the stale and damaged lines with these ids."""
    return {"version": VERSION, "set_aside": list(ids), "time": datetime.now(UTC).isoformat()}


def without_note(text: str) -> str:
    """A damaged line, without what can be recognised as a note's text."""
    return _NOTE_TEXT.sub('"note": ""', text)


def append_lines(path: Path, lines: Iterable[Mapping[str, Any]]) -> None:
    """Add lines and wait for the disk. The caller holds the folder's lock."""
    if path.exists():
        with path.open("rb") as file:
            encoding = _encoding(file.read(2))
        if encoding != "utf-8":  # an editor has saved it as UTF-16
            write_atomic(path.resolve(), "\n".join(read_lines(path)).lstrip("\ufeff"))
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 1))
        # If an interrupted writer left its line unfinished, ours must start on a new one.
        rest = b"" if file.read() in (b"", b"\n") else b"\n"
        rest += "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        try:
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)  # what is reported as not saved must not count later
            raise


def new_id() -> str:
    """A random name for a line or a note."""
    return os.urandom(8).hex()


def _parse_identity(fields: Mapping[str, Any]) -> EpisodeIdentity | None:
    episode, length = as_int(fields.get("episode")), as_int(fields.get("length"))
    digest, twins = fields.get("digest"), _whole_numbers(fields.get("twins"))
    features, columns, before, after = (
        _texts(fields.get(k)) for k in ("features", "columns", "before", "after")
    )
    if episode is None or length is None or twins is None or not isinstance(digest, str):
        return None
    if features is None or columns is None or before is None or after is None:
        return None
    if any(digests and len(digests) != len(features) for digests in (columns, before, after)):
        return None
    named = None if fields.get("features") is None else features
    unknown, total = bool(fields.get("twins_unknown")), as_int(fields.get("total_episodes")) or 0
    return EpisodeIdentity(
        episode, length, digest.lower(), named, columns, before, after, twins, unknown, total
    )


def _parse_time(value: Any) -> datetime:
    try:
        time = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return EARLIEST
    return min(time if time.tzinfo else time.replace(tzinfo=UTC), _LATEST)


def _whole_numbers(value: object) -> tuple[int, ...] | None:
    if not isinstance(value, list):
        return () if value is None else None
    numbers = tuple(number for number in map(as_int, value) if number is not None)
    return numbers if len(numbers) == len(value) else None


def _texts(value: object) -> tuple[str, ...] | None:
    if not isinstance(value, list):
        return () if value is None else None
    return tuple(value) if all(isinstance(each, str) for each in value) else None


def _short_digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def _encoding(start: bytes) -> str:
    """The encoding, from a file's first two bytes. Zero bytes that a crash left there do not mean UTF-16."""
    return json.detect_encoding(start if b"{" in start else start.strip(b"\0"))
