"""The file of verdicts: one JSON line for each change, only ever appended to."""

import codecs
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from robolens import limits
from robolens.errors import RobolensError
from robolens.files import as_int, parse_json
from robolens.findings import Finding

VERSION = 1
VERDICTS = ("keep", "drop", "unsure")
_LINE_START = '{"version": '


@dataclass(frozen=True)
class Mark:
    """What a person has said of an episode. `trim` is the first and last frame kept, counted from 0."""

    episode: int
    verdict: str | None = None
    trim: tuple[int, int] | None = None
    note: str = ""

    @property
    def is_blank(self) -> bool:
        """Whether it says nothing."""
        return not (self.verdict or self.trim or self.note)


@dataclass(frozen=True)
class Record:
    """A mark, with what is needed to know its episode again.

    Attributes:
        length: The episode's frames.
        twins: The other episodes that had the same digest.
        total: How many episodes the dataset had.
        features: Those that the digest covers. None stands for all that the dataset has.
    """

    mark: Mark
    digest: str
    length: int
    twins: tuple[int, ...] = ()
    total: int = 0
    features: tuple[str, ...] | None = None


def read_records(path: Path) -> tuple[list[Record], list[Finding]]:
    """The records in the order written, and a finding for any lines that hold none."""
    lines = [
        (n, text)
        for n, line in enumerate(re.split("\r\n?|\n", _text(path)), 1)
        if (text := line.strip("\ufeff\0 \t"))
    ]
    parsed = [(number, _parse(text, path)) for number, text in lines]
    records = [record for _, record in parsed if record]
    if not records and not all(text.startswith(_LINE_START[: len(text)]) for _, text in lines):
        raise RobolensError(f"{path} is not a file of verdicts. Move it away, or name another with --review.")
    bad = [str(number) for number, record in parsed if not record]
    if not bad:
        return records, []
    which = f"Line {bad[0]}" if len(bad) == 1 else f"Lines {', '.join(bad[:8])}{', …' * (len(bad) > 8)}"
    message = f"{which} of {path} cannot be read: cut short, or not written by robolens. The others count."
    remedy = "Mark that episode again with `robolens mark`. Deleting the line ends this warning."
    return records, [Finding("review_line", "warning", message, path=str(path), remedy=remedy)]


def append_records(path: Path, records: Iterable[Record]) -> None:
    """Add lines and wait for the disk. The caller holds the folder's lock."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    text = "".join(f"{json.dumps(_fields(record) | {'time': time})}\n" for record in records)
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        encoding = _encoding(file.read(2))
        newline = "\n".encode(encoding)
        file.seek(max(0, size - len(newline)))
        # A line that an interrupted writer left open must not swallow ours.
        opening = b"" if file.read() in (b"", newline) else b" " * (size % len(newline)) + newline
        try:
            rest = opening + text.encode(encoding)
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)  # what is reported as not saved must not count later
            raise


def _fields(record: Record) -> dict[str, Any]:
    twins = {"twins": record.twins, "total_episodes": record.total} if record.twins else {}
    return {
        "version": VERSION,
        **vars(record.mark),
        "length": record.length,
        "digest": record.digest,
        "features": record.features,
        **twins,
    }


def _parse(text: str, path: Path) -> Record | None:
    try:
        line = parse_json(text, str(path))
    except RobolensError:
        return None
    if not isinstance(line, dict) or (version := as_int(line.get("version"))) is None:
        return None
    if version > VERSION:
        raise RobolensError(
            f"{path} is in version {version} of its format, from a newer robolens; this one reads version "
            f"{VERSION}. Upgrade robolens, or name another file with --review."
        )
    episode, length = as_int(line.get("episode")), as_int(line.get("length"))
    verdict, note, digest = line.get("verdict"), line.get("note") or "", line.get("digest")
    verdict = verdict.strip().lower() if isinstance(verdict, str) else verdict
    trim, twins = _whole_numbers(line.get("trim")), _whole_numbers(line.get("twins"))
    if episode is None or length is None or trim is None or twins is None:
        return None
    if verdict not in (None, *VERDICTS) or not isinstance(note, str) or not isinstance(digest, str):
        return None
    if trim and not (len(trim) == 2 and 0 <= trim[0] <= trim[1] < length):
        return None
    features = line.get("features")
    if features is not None and not (isinstance(features, list) and all(type(k) is str for k in features)):
        return None
    mark = Mark(episode, verdict, (trim[0], trim[1]) if trim else None, note)
    total = as_int(line.get("total_episodes")) or 0
    return Record(mark, digest.lower(), length, twins, total, None if features is None else tuple(features))


def _whole_numbers(value: object) -> tuple[int, ...] | None:
    if not isinstance(value, list):
        return () if value is None else None
    numbers = tuple(number for number in map(as_int, value) if number is not None)
    return numbers if len(numbers) == len(value) else None


def _text(path: Path) -> str:
    try:
        if not path.is_file():
            raise RobolensError(f"{path} is not a file. Name a file for the verdicts, as in review.jsonl.")
        if path.stat().st_size > limits.JSON_LINES_BYTES:
            raise RobolensError(f"{path} is past the limit of {limits.JSON_LINES_BYTES >> 20:,} MiB.")
        data = path.read_bytes()
    except OSError as error:
        raise RobolensError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    # Unlike other files, this one is read leniently: a damaged byte must cost only its line.
    return data.decode(_encoding(data[:2]), errors="replace")


def _encoding(head: bytes) -> str:
    if head in (codecs.BOM_UTF16_LE, b"{\0"):
        return "utf-16-le"
    return "utf-16-be" if head in (codecs.BOM_UTF16_BE, b"\0{") else "utf-8"
