"""Reads a recording the way in which a conversion read it: on its clock, and with its choice of arrays."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from robolens.datasets import feature_names
from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.display import command_line
from robolens.errors import DatasetChangedError, RobolensError, UnknownNameError
from robolens.findings import Finding
from robolens.formats.opening import reopen_dataset

_FRAMES = 200
_SHIFTS = (0, 1, -1)  # so that a conversion which is a frame off is reported as that


def as_converted(raw: Dataset, dataset: Dataset, keys: Sequence[str]) -> tuple[Dataset, list[Finding]]:
    """`raw`, with what the user has not said taken from the export's record or from the converted values.

    Args:
        keys: Those of the state and the action in `dataset`.
    """
    given, origin = raw.open_options, dataset.exported_from()
    if not (raw.roles and raw.episodes and dataset.episodes):
        return raw, []
    if origin and (origin.options or origin.source == raw.name):
        with suppress(UnknownNameError):  # it may be the copy of another recording
            return _with(
                raw, OpenOptions(given.fps or origin.options.fps, {**origin.options.use, **given.use})
            ), []
    if raw.has_made_clock and not given.fps and raw.fps != dataset.fps:
        raw = _with(raw, OpenOptions(dataset.fps, given.use))
    use, notes = dict(given.use), []
    for role, key in zip(("state", "action"), keys, strict=True):
        if role not in use and (names := _arrays_in(raw, role, dataset, key)):
            message, remedy = f"The {role} holds the source's {', '.join(names)}", None
            if _is_sound(role, names, raw.roles[role]):
                use[role], message = names, f"{message}, and was compared with that"
            else:
                remedy = (
                    f"If that is intended, give {command_line(OpenOptions(use={role: names}).arguments())}"
                )
            notes.append(Finding("source_arrays", "note", f"{message}.", remedy=remedy))
    return _with(raw, OpenOptions(raw.open_options.fps, use)), notes


def _is_sound(role: str, names: Sequence[str], own: Sequence[str]) -> bool:
    """Whether `names` is as good as robolens' `own` choice, and no conversion that lost or mixed up some.

    That is all of those arrays and more; or for the state, other whole arrays of the robot's positions.
    """

    def is_position(name: str) -> bool:
        words = feature_names.words(name)
        return bool(feature_names.body_part(words)) and not feature_names.is_rate(words)

    if len(set(names)) < len(names) or any(each.endswith("]") for each in names):
        return False
    has_arm = not all(map(feature_names.is_gripper, names))
    keeps_gripper = any(map(feature_names.is_gripper, names)) or not any(map(feature_names.is_gripper, own))
    is_other_state = role == "state" and all(map(is_position, (*own, *names))) and has_arm and keeps_gripper
    return set(own) <= set(names) or (is_other_state and not set(names) < set(own))


def _with(raw: Dataset, options: OpenOptions) -> Dataset:
    return raw if options == raw.open_options else reopen_dataset(raw, options)


def _arrays_in(raw: Dataset, role: str, dataset: Dataset, key: str) -> tuple[str, ...]:
    """The arrays or slices that the first episode's `key` consists of, if they are not `raw`'s own choice.

    Only observations can be the state, and only actions the action: taking one for the other is a fault.
    """
    own, prefix = ("observation.state", "observation.") if role == "state" else ("action", "action")
    if raw.has_made_clock or own not in raw.features:
        return ()
    names = {
        k: each.names
        for k, each in raw.feature_sources().items()
        if k.startswith(prefix) and k in raw.numeric_keys
    }
    try:
        converted = _flat(dataset.read(min(dataset.episodes), key)[key])
        stored = {k: _flat(each) for k, each in raw.read(min(raw.episodes), names).items()}
    except DatasetChangedError:
        raise
    except RobolensError:  # the comparison reports it
        return ()
    if converted.shape[1] == stored[own].shape[1] == _equal_run(converted, stored[own]):
        return ()
    arrays = {names[k][0]: values for k, values in stored.items() if len(names[k]) == 1}
    return _cover(converted, arrays)


def _cover(converted: np.ndarray, arrays: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    """Names as `use` takes them that together give all of `[frames, dims]`; none if there are no such."""
    pieces, done = [], 0
    while done < converted.shape[1]:
        runs = (
            (
                width := _equal_run(converted[:, done:], values[:, first:]),
                width == values.shape[1],
                -first,
                name,
            )
            for name, values in arrays.items()
            for first in range(min(values.shape[1], 64))
        )
        width, is_whole, first, name = max(runs, default=(0, False, 0, ""))
        if not width:
            return ()
        pieces.append(name if is_whole else f"{name}[{-first}:{width - first}]")
        done += width
    return tuple(pieces)


def _equal_run(converted: np.ndarray, stored: np.ndarray) -> int:
    """How many of their first dimensions are equal, at the best of the `_SHIFTS`."""
    width, runs = min(converted.shape[1], stored.shape[1]), [0]
    for shift in _SHIFTS:
        one, other = converted[max(0, -shift) :, :width], stored[max(0, shift) :, :width]
        if frames := min(len(one), len(other)) - 1:  # a conversion may pad its last frame
            is_equal = np.isclose(one[:frames], other[:frames], atol=1e-6, equal_nan=True).all(axis=0)
            runs.append(int(np.argmin([*is_equal, False])))
    return max(runs)


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)[:_FRAMES].astype(np.float64)
