"""Where a trainer's statistics are stored, and what is there now."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robolens.errors import RobolensError
from robolens.files import read_json

FINGERPRINTS = "__fingerprints__"


@dataclass(frozen=True)
class Place:
    """A JSON file, or one top-level key of it, whose value is `{entry: {field: numbers}}`.

    Attributes:
        original: The file to start from while there is none at `path`.
        shared: Whether the file also holds what cannot be computed again here, so that a damaged
            one must not be replaced.
        indent, tidy: The trainer's layout. Tidy is sorted keys, all scripts as they are, and a last newline.
    """

    path: Path
    section: str | None = None
    original: Path | None = None
    shared: bool = False
    indent: int = 4
    tidy: bool = False

    @property
    def is_in_dataset(self) -> bool:
        """Whether it is a file of a dataset's `meta/`, and so can be of no other dataset."""
        own = self.original or self.path
        return self.section is None and os.path.realpath(own.parent) == os.path.realpath(self.path.parent)

    def read(self) -> dict[str, Any]:
        """The stored entries, or an error that says why there are none."""
        document = _read_object(self.path)
        entries = document if self.section is None else document.get(self.section, {})
        if not isinstance(entries, dict):
            raise RobolensError(f"{self.section!r} in {self.path} should be a JSON object.")
        return entries

    def document(self) -> dict[str, Any]:
        """The whole file as a writer starts from it: empty where it is absent or past reading."""
        path = self.path if os.path.lexists(self.path) else self.original or self.path
        try:
            return _read_object(path)
        except RobolensError as error:
            if self.shared and os.path.isfile(path) and path.stat().st_size > 4:  # noqa: PTH113 - never raises
                raise RobolensError(
                    f"{error} It may hold other datasets' statistics, so it was left as it is. "
                    "Delete it to start afresh."
                ) from None
            return {}

    def entries(self, document: dict[str, Any] | None = None) -> dict[str, Any]:
        """The entries that a writer starts from."""
        document = self.document() if document is None else document
        entries = document if self.section is None else document.get(self.section)
        return entries if isinstance(entries, dict) else {}

    def is_plain(self) -> bool:
        """Whether `json.load`, which is what trainers call, can read the file."""
        try:
            json.loads(self.path.read_bytes().decode())
        except (OSError, ValueError, RecursionError):
            return False
        return True

    def encode(self, document: dict[str, Any]) -> bytes:
        """The file's content."""
        text = json.dumps(
            document, indent=self.indent, sort_keys=self.tidy, ensure_ascii=not self.tidy, allow_nan=False
        )
        return (text + "\n" * self.tidy).encode(errors="backslashreplace")


def numbers(value: Any) -> np.ndarray | None:
    """A stored field as float64, where it is a number or a regular nest of them. A null is NaN."""
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None


def is_finite(value: Any) -> bool:
    """Whether no NaN or infinity stands anywhere in a JSON value."""
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return True


def _read_object(path: Path) -> dict[str, Any]:
    document = read_json(path)
    if not isinstance(document, dict):
        raise RobolensError(f"{path} should hold a JSON object, in curly brackets.")
    return document
