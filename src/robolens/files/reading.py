"""Reading text and JSON in the encodings and spellings that editors and other tools save."""

import io
import json
import math
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from robolens import limits
from robolens.errors import RobolensError

LFS_POINTER = b"version https://git-lfs"


def read_text(path: Path) -> str:
    """A file's text with plain newlines, from UTF-8 or UTF-16, with or without a byte-order mark."""
    with _open_text(path, limits.JSON_BYTES) as file:
        return file.read()


def read_json(path: Path) -> Any:
    """A JSON file's value, or an error that names the file and the line."""
    return parse_json(read_text(path), str(path))


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """The number and value of each line that is not blank. The value of an invalid line is its error."""
    with _open_text(path, limits.JSON_LINES_BYTES) as file:
        for number, line in enumerate(iter(lambda: file.readline(limits.JSON_BYTES + 1), ""), start=1):
            if len(line) > limits.JSON_BYTES:
                raise RobolensError(
                    f"Line {number} of {path} is past the limit of {limits.JSON_BYTES >> 20} MiB, and the "
                    "file is read no further. Restore it from the original."
                )
            if text := line.strip().lstrip("\ufeff"):
                try:
                    yield number, parse_json(text, str(path), first_line=number)
                except RobolensError as error:
                    yield number, error


def parse_json(text: str, source: str, first_line: int = 1) -> Any:
    """The value of the JSON `text`. Errors name `source`. A key with two different values is refused."""
    if not text.strip():
        raise RobolensError(f"{source} is empty. Restore it from the original.")
    try:
        value = _decoder.decode(text)
        too_deep = text.count("[") + text.count("{") > limits.JSON_DEPTH and _is_too_deep(value)
    except json.JSONDecodeError as error:
        raise RobolensError(
            f"{source} is not valid JSON at line {error.lineno + first_line - 1}, column {error.colno}: "
            f"{error.msg}. Mend it there, or restore it from the original."
        ) from None
    except ValueError as error:
        raise RobolensError(f"{source} cannot be read: {error}. Mend the file.") from None
    except RecursionError:
        too_deep = True
    if too_deep:
        raise RobolensError(f"{source} nests deeper than the limit of {limits.JSON_DEPTH} levels.")
    return value


def as_float(value: object) -> float | None:
    """`value`, which may be text, as a finite number; None if it is not one."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_int(value: object) -> int | None:
    """`value` (30, 30.0 or "30") as an integer; None if it is not a whole number."""
    number = as_float(value)
    return int(number) if number is not None and number.is_integer() and abs(number) <= 2**53 else None


def _dict_of_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if result[key] is not value and result[key] != value:
                raise ValueError(f"the key {key!r} stands twice, with different values")
    return result


_decoder = json.JSONDecoder(object_pairs_hook=_dict_of_distinct_keys)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [each for each in level if isinstance(each, list | dict)]
        if not containers:
            return False
        level = [
            child for each in containers for child in (each.values() if isinstance(each, dict) else each)
        ]
    return True


@contextmanager
def _open_text(path: Path, max_bytes: int) -> Iterator[TextIO]:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise RobolensError(f"{path} is not a file. Give the path of the file itself.")
        if status.st_size > max_bytes:
            raise RobolensError(
                f"{path} has {status.st_size >> 20:,} MiB, past the limit of {max_bytes >> 20:,} MiB."
            )
        with path.open("rb") as raw:
            head = raw.read(len(LFS_POINTER))
            if head == LFS_POINTER:
                raise RobolensError(f"{path} is a Git LFS pointer, not the file. Run `git lfs pull`.")
            raw.seek(0)
            yield io.TextIOWrapper(raw, json.detect_encoding(head))
    except FileNotFoundError:
        raise RobolensError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise RobolensError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise RobolensError(f"{path} is neither UTF-8 nor UTF-16 text. Save it as UTF-8.") from None
