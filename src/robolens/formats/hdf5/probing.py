"""Finds the arrays that HDF5 files have for each frame, from a few of their episodes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from robolens import limits
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.hdf5.access import OutsideError, open_file, open_object, walk
from robolens.formats.hdf5.layouts import UnknownLayoutError, read_layout
from robolens.formats.recordings.arrays import StoredArray, camera_key, describe_array
from robolens.formats.recordings.episode import cause_of, why_unreadable
from robolens.video.stills import decode_still

_PROBES = 7
_IMAGE_STARTS = (b"\xff\xd8\xff", b"\x89PNG")


class Probe(NamedTuple):
    """The arrays by name, what is left out, and whether each file is one episode."""

    arrays: dict[str, StoredArray]
    findings: list[Finding]
    is_file_per_episode: bool


def probe_files(root: Path, paths: Sequence[Path]) -> Probe:
    """Look at some episodes from all over, and at the first of each file that has several."""
    step, outside, failure = max(1, len(paths) // _PROBES), set[str](), None
    probes: list[dict[str, StoredArray]] = []
    firsts: dict[Path, dict[str, StoredArray]] = {}  # of the files with several episodes
    for at, path in enumerate(paths):
        if at % step and probes and not firsts:
            continue
        try:
            with open_file(path) as file:
                layout = read_layout(file)
                groups = layout.groups[:: max(1, len(layout.groups) * len(paths) // _PROBES)]
                found = list(filter(None, (_probe_group(file, group, outside) for group in groups)))
        except Exception as error:  # it is reported with its episodes
            failure = failure or (path, error)
            continue
        probes += found
        firsts |= {path: found[0]} if found and not layout.is_one_episode else {}
    if not probes:
        raise RobolensError(_why_nothing(root, failure, outside))
    _require_alike(firsts, root)
    arrays, uneven = _shared_arrays(probes)
    findings = []
    if outside:
        message = f"Not read, because they lie in other files: {join_names(sorted(outside))}."
        remedy = "Copy them into the file, as `h5repack --merge` does."
        findings.append(Finding("external_link", "warning", message, remedy=remedy))
    if uneven:
        message = f"Left out, because not all episodes have them in one shape: {join_names(uneven)}."
        findings.append(Finding("uneven_array", "note", message))
    return Probe(arrays, findings, not firsts)


def _probe_group(file: h5py.File, group: str, outside: set[str]) -> dict[str, StoredArray]:
    try:
        return _describe_episode(open_object(file.id, group), outside)
    except (OSError, KeyError, RuntimeError, OutsideError):  # it is reported with its episode
        return {}


def _why_nothing(root: Path, failure: tuple[Path, Exception] | None, outside: set[str]) -> str:
    if failure is None:
        links = f" Links out of a file are not followed: {join_names(sorted(outside))}." if outside else ""
        return f"No episode of {root} has frames that can be read.{links} Copy or record it again."
    path, error = failure
    if isinstance(error, UnknownLayoutError):
        return (
            f"{path} has neither robomimic's layout (data/demo_N/actions) nor ALOHA's (action and "
            f"observations). It holds: {error}. A format of your own can read it: see docs/extending.md."
        )
    cause = cause_of(error) if isinstance(error, RobolensError) else why_unreadable(path, error)
    return f"{root} cannot be read: {cause}. Copy or download it again."


def _shared_arrays(probes: Sequence[Mapping[str, StoredArray]]) -> tuple[dict[str, StoredArray], list[str]]:
    """The cameras, and the arrays that all probes have in one shape; and the names of the others.

    For the action and the state, most probes are enough. An episode without them is then damaged.
    """
    shared, uneven = {}, []
    for name in dict.fromkeys(name for each in probes for name in each):
        arrays = [each[name] for each in probes if name in each]
        shape, count = Counter(each.shape for each in arrays).most_common(1)[0]
        alike = [each for each in arrays if each.shape == shape]
        is_main = re.search(r"(^|/)(actions?|qpos|state)$", name) and 2 * count > len(probes)
        if alike[0].is_camera:
            shared[name] = alike[0]
        elif count == len(probes) or is_main:
            shared[name] = replace(alike[0], dtype=np.result_type(*(each.dtype for each in alike)).name)
        else:
            uneven.append(name)
    return shared, uneven


def _require_alike(arrays: Mapping[Path, Mapping[str, StoredArray]], root: Path) -> None:
    """Files with other arrays are other datasets, or the same demonstrations again, as robomimic has them."""
    if len({frozenset(each) for each in arrays.values()}) > 1:
        names = ", ".join(map(str, list(arrays)[:10]))
        raise RobolensError(f"{root} holds {len(arrays)} datasets with different arrays. Name one: {names}.")


def _describe_episode(group: Any, outside: set[str]) -> dict[str, StoredArray]:
    """The arrays that have a row for each frame. The paths of those in other files are added to `outside`."""
    found = dict(walk(group))
    outside.update(name for name, array in found.items() if isinstance(array, OutsideError))
    arrays = {
        name: array
        for name, array in found.items()
        if isinstance(array, h5py.Dataset) and array.shape
        if not re.match("next_obs|initial_state|compress_len", name)
    }
    lengths = [len(array) for name, array in arrays.items() if re.match("(q|joint_)?actions?(/|$)", name)]
    lengths = lengths or [count for count, _ in Counter(map(len, arrays.values())).most_common(1)]
    described = {name: _describe_array(name, array) for name, array in arrays.items() if len(array)}
    return {
        name: each
        for name, each in described.items()
        # A state that is a few rows off is still the state: its episode is then reported.
        if each and (each.is_camera or abs(len(arrays[name]) - lengths[0]) <= max(1, lengths[0] // 2))
    }


def _describe_array(name: str, array: h5py.Dataset) -> StoredArray | None:
    is_padded = array.dtype == np.uint8 and array.ndim == 2 and array.shape[1] <= limits.ARCHIVE_MEMBER_BYTES
    if is_padded or (array.ndim == 1 and array.dtype.kind in "OSV"):
        try:
            is_picture = (first := encoded_picture(array, 0)).startswith(_IMAGE_STARTS)
            shape = decode_still(first).shape if is_picture else ()
        except (RobolensError, OSError):
            return StoredArray(camera_key(name), "image", (0, 0, 3))
        if is_picture:
            # ALOHA hands RGB pictures to OpenCV, which takes them for BGR, and its loaders undo that.
            is_swapped = name.startswith(("observations/", "observation/")) and len(shape) == 3
            return StoredArray(camera_key(name), "image", (*shape, 1)[:3], is_swapped=is_swapped)
    return describe_array(name, array.dtype, array.shape[1:])


def encoded_picture(array: h5py.Dataset, frame: int) -> bytes:
    """A frame's image file. Decoders stop before the zeros that pad it."""
    stored = array[frame]
    return bytes(stored) if isinstance(stored, bytes) else np.asarray(stored).tobytes()
