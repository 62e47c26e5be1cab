"""Finds the episodes in an HDF5 file, and what its attributes say of them."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g

from robolens import limits
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.files import as_float, parse_json
from robolens.formats.hdf5.access import OutsideError, member_names, open_object, walk
from robolens.formats.recordings.format import natural_order

TASK_NAMES = (
    *("language_instruction", "instruction", "language_raw", "language", "lang", "prompt"),
    *("task_description", "task", "task_name"),
)
RATE_NAMES = ("fps", "frame_rate", "control_freq", "control_frequency")
_EPISODE_MEMBERS = {"action", "actions", "obs", "observation", "observations"}
_MOST_LISTED = 20


class UnknownLayoutError(RobolensError):
    """A sound HDF5 file that holds no episodes that robolens knows how to find."""


@dataclass(frozen=True)
class FileLayout:
    """What is known of a file before any episode is looked at.

    Attributes:
        groups: The path of each episode's group, in order. It is only "/" in ALOHA's layout.
        task: The language that all its episodes share. `environment` is the simulator's name for the task.
        splits: The names of the masks that list each group's name.
    """

    groups: list[str]
    fps: float | None = None
    task: str = ""
    environment: str = ""
    robot: str | None = None
    splits: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def is_one_episode(self) -> bool:
        return self.groups == ["/"]


def read_layout(file: h5py.File) -> FileLayout:
    """Raises `UnknownLayoutError`, with what the file holds."""
    top = member_names(file.id)
    if not _EPISODE_MEMBERS.isdisjoint(top):
        return FileLayout(["/"], _rate(_attributes(open_object(file.id, "/"), RATE_NAMES)))
    data = open_object(file.id, parent := "/data" if "data" in top else "/")
    names = member_names(data) if isinstance(data, h5g.GroupID) else []
    demos = sorted((name for name in names if re.fullmatch(r"\D*[0-9]+", name)), key=natural_order)
    if not demos or (parent == "/" and not re.match("traj|demo|episode", demos[0])):
        raise UnknownLayoutError(_describe_unknown(file))
    attributes = h5py.Group(data).attrs
    environment = _json_attribute(attributes, "env_args")
    settings = _table(environment.get("env_kwargs")) or _json_attribute(attributes, "env_info")
    simulation = _table(environment.get("sim_args"))
    step = (as_float(simulation.get("dt")) or 0) * (as_float(simulation.get("decimation")) or 0)
    robots = settings.get("robots")
    return FileLayout(
        [posixpath.join(parent, name) for name in demos],
        _rate(settings)
        or (round(1 / step, 3) if 1e-4 < step < 10 else _rate(attributes) or _rate(file.attrs)),
        _task(_json_attribute(attributes, "problem_info")) or _task(attributes),
        _text(environment.get("env_name", "")),
        "+".join(map(str, robots)) if isinstance(robots, list) else _text(robots) or None,
        _splits(file) if "mask" in top else {},
    )


def episode_labels(group: Any) -> tuple[list[str], bool | None]:
    """The texts in a low-level group's array of language or in its attributes; and its `success`, if any."""
    attributes = _attributes(group, (*TASK_NAMES, "ep_meta", "success"))
    outcome = np.ravel(attributes.get("success", []))
    success = bool(outcome[0]) if outcome.size == 1 and outcome.dtype.kind in "biuf" else None
    return task_texts(group) or [_task(attributes) or _task(_json_attribute(attributes, "ep_meta"))], success


def _attributes(group: Any, names: Collection[str]) -> dict[str, Any]:
    """Those of `names` that a low-level group has. Asking h5py for one that it lacks is slow."""
    present: list[bytes] = []
    h5a.iterate(group, present.append)
    own = [name for each in present if (name := each.decode(errors="replace")) in names]
    return {name: h5py.Group(group).attrs[name] for name in own}


def task_texts(group: Any) -> list[str]:
    """All texts of a low-level group's array of language: one, or one for each frame."""
    members = member_names(group)
    for name in (name for name in TASK_NAMES if name in members):
        with suppress(OutsideError, KeyError):
            if isinstance(array := open_object(group, name), h5d.DatasetID) and array.dtype.kind in "SO":
                stored = h5py.Dataset(array)
                return list(map(_text, np.ravel(stored[()]))) if stored.nbytes <= limits.ARRAY_BYTES else []
    return []


def _task(attributes: Mapping[str, Any]) -> str:
    # LIBERO has its instruction within quotation marks.
    return next((text for name in TASK_NAMES if (text := _text(attributes.get(name)).strip('"'))), "")


def _rate(attributes: Mapping[str, Any]) -> float | None:
    values = (attributes.get(name) for name in RATE_NAMES)
    rates = (as_float(each.item() if isinstance(each, np.generic) else each) for each in values)
    return next((rate for rate in rates if rate and 0 < rate <= limits.FPS), None)


def _text(value: object) -> str:
    if isinstance(value, np.ndarray | list) and np.size(value) == 1:
        value = np.ravel(value)[0]
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return str(text).strip() if isinstance(text, str) else ""


def _table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _json_attribute(attributes: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    try:
        return _table(parse_json(text, name)) if (text := _text(attributes.get(name))) else {}
    except RobolensError:
        return {}


def _splits(file: h5py.File) -> dict[str, tuple[str, ...]]:
    splits: dict[str, tuple[str, ...]] = {}
    with suppress(OutsideError, OSError, KeyError):  # masks come last in a file, so a cut takes them first
        for mask, array in walk(open_object(file.id, "mask")):
            if isinstance(array, h5py.Dataset) and array.nbytes <= limits.ARRAY_BYTES:
                for name in map(_text, np.ravel(array[()])):
                    splits[name] = (*splits.get(name, ()), mask)
    return splits


def _describe_unknown(file: h5py.File) -> str:
    def lines() -> Iterator[str]:
        for path, array in walk(file.id):
            if isinstance(array, OutsideError):
                yield f"{path} (in another file)"
            else:
                yield f"{path} {list(array.shape or ())} {array.dtype}"

    try:
        found = list(islice(lines(), _MOST_LISTED + 1))
    except RobolensError:
        found = member_names(file.id)
    listed = ", ".join(found[:_MOST_LISTED]) + " and more" * (len(found) > _MOST_LISTED)
    return listed or join_names(member_names(file.id)) or "nothing"
