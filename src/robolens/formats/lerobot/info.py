"""`meta/info.json`: what a dataset says of itself."""

import math
from pathlib import Path
from typing import Any

from robolens import limits
from robolens.datasets.features import Feature
from robolens.errors import RobolensError
from robolens.files import as_float, as_int, read_json

_ALIASES = {"float": "float64", "double": "float64", "half": "float16", "int": "int64", "boolean": "bool"}
_MOST_AXES = 8


def read_info(path: Path) -> dict[str, Any]:
    """The file's content, known to have a table of features and a frame rate."""
    info = read_json(path)
    if not isinstance(info, dict) or not isinstance(info.get("features"), dict):
        version = info.get("codebase_version") if isinstance(info, dict) else None
        raise RobolensError(
            f'{path} has no table of "features"{f" (it says {version!r})" if version else ""}. '
            "robolens reads LeRobot v2.0, v2.1 and v3.0: restore the file, or convert the dataset."
        )
    if (storage := info.get("storage_format") or "lerobot") != "lerobot":
        raise RobolensError(
            f'{path} gives {storage!r:.40} for "storage_format", and robolens cannot read that format. '
            "Open a copy in LeRobot's default format (parquet and MP4), such as the one it was made from."
        )
    if len(info["features"]) > limits.FEATURES:
        raise RobolensError(f"{path} has more features than the limit of {limits.FEATURES:,}.")
    if not 1e-3 <= (as_float(info.get("fps")) or 0) <= 1e6:
        raise RobolensError(
            f'{path} gives {info.get("fps")!r} for "fps". Set it to the frames per second, such as 30.'
        )
    return info


def declared_feature(key: str, entry: Any) -> Feature:
    """A feature as `entry` declares it. What makes no sense is left for the rows to settle."""
    entry = entry if isinstance(entry, dict) else {}
    dtype = str(entry.get("dtype", "unknown")).strip().lower()
    shape = _shape(entry.get("shape"))
    return Feature(key, _ALIASES.get(dtype, dtype), shape, names_for(entry, shape), entry)


def names_for(entry: Any, shape: tuple[int, ...]) -> tuple[str, ...]:
    """The entry's names, flattened, where there is exactly one for each dimension of `shape`."""
    names = _flatten(entry.get("names"))
    return tuple(names) if len(names) == math.prod(shape) else ()


def _shape(declared: Any) -> tuple[int, ...]:
    sizes = [as_int(size) for size in (declared if isinstance(declared, list) else [declared])]
    known = tuple(size for size in sizes if size is not None and size >= 0)
    return known if 0 < len(known) == len(sizes) <= _MOST_AXES else (1,)


def _flatten(names: Any) -> list[str]:
    if isinstance(names, dict):
        if all(isinstance(position, int) for position in names.values()):
            return sorted(names, key=names.__getitem__)
        names = list(names.values())
    if isinstance(names, list):
        return [name for each in names for name in _flatten(each)]
    return [] if names is None else [str(names)]
