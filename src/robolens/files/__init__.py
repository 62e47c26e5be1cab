"""Tolerant reading of text and JSON, atomic writing of files and folders, and the user's folders."""

from robolens.files.folders import cache_folder, data_folder, is_inside, typed_path
from robolens.files.reading import as_float, as_int, parse_json, read_json, read_json_lines, read_text
from robolens.files.staging import require_empty, staged_folder
from robolens.files.writing import locked, write_atomic, write_together

__all__ = [
    "as_float",
    "as_int",
    "cache_folder",
    "data_folder",
    "is_inside",
    "locked",
    "parse_json",
    "read_json",
    "read_json_lines",
    "read_text",
    "require_empty",
    "staged_folder",
    "typed_path",
    "write_atomic",
    "write_together",
]
