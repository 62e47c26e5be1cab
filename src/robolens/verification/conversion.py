"""`Conversion`: which features of the converted dataset are compared with the source, and how closely."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.display import join_names
from robolens.errors import RobolensError, unknown
from robolens.findings import Finding, Severity

STATE, ACTION = "observation.state", "action"
DEFAULT_ATOL, DEFAULT_SAMPLES = 1e-5, 5
_CAMERA_PREFIX = "observation.images."


@dataclass(frozen=True)
class Conversion:
    """Row t holds the source's state of frame t, and its action of frame t + `action_shift`.

    Attributes:
        state_key, action_key: The features of the converted dataset.
        state_name, action_name: The arrays of the source.
        atol: The tolerance, as `numpy.allclose` takes it.
        samples: The number of evenly spaced pictures that are compared, for each camera and episode.
        cameras: The converted dataset's key for each source camera that is compared, by the source's key.
    """

    state_key: str
    action_key: str
    state_name: str
    action_name: str
    action_shift: int
    atol: float
    samples: int
    cameras: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (math.isfinite(self.atol) and self.atol >= 0):
            raise RobolensError(f"The tolerance must be a number from 0 up, not {self.atol:g}.")
        if not 0 <= self.action_shift <= limits.HORIZON:
            raise RobolensError(
                f"The action's shift must be from 0 to {limits.HORIZON:,} frames, not {self.action_shift}."
            )
        if self.samples < 1:
            raise RobolensError(
                f"At least 1 picture of each video must be compared, not {self.samples}. "
                "To compare none, give --no-check-videos."
            )

    @property
    def keys(self) -> tuple[str, str]:
        return self.state_key, self.action_key


def short_name(key: str) -> str:
    """A feature's key without LeRobot's prefixes, as in "state" and "head"."""
    return key.removeprefix("observation.").removeprefix("images.")


def choose_keys(dataset: Dataset, state_key: str | None, action_key: str | None) -> tuple[str, str]:
    """The keys of the state and the action: those given, else the usual ones, else those inferred."""
    if not dataset.episodes:
        return STATE, ACTION
    state = state_key or (STATE if STATE in dataset.features else None)
    action = action_key or (ACTION if ACTION in dataset.features else None)
    if not (state and action):
        from robolens.embodiments.inference import infer_keys

        state, action = infer_keys(dataset, state, action)
    if state == action:
        raise RobolensError(f"The state and the action cannot both be {state!r}. Name two features.")
    return dataset.numeric_feature(state).key, dataset.numeric_feature(action).key


def parse_cameras(texts: Iterable[str]) -> dict[str, str]:
    """The key for each source camera, from texts as in `head=observation.images.top`, or just `head`."""
    pairs = [
        (name.strip(), key.strip() or name.strip()) for name, _, key in (t.partition("=") for t in texts)
    ]
    if len(dict(pairs)) < len(pairs):
        raise RobolensError("A camera is named twice. Give each once, as in head=observation.images.top.")
    return dict(pairs)


def pair_cameras(
    source: Dataset, dataset: Dataset, given: Mapping[str, str] | None
) -> tuple[dict[str, str], list[Finding]]:
    """`Conversion.cameras`, and findings on the cameras that are left over.

    With `given`, only those cameras are paired. Otherwise all of the source's are, by name.
    """
    if given:
        pairs = {_require_camera(name, source): _require_camera(key, dataset) for name, key in given.items()}
    else:
        found = {
            key: _find_camera(key, dataset) or _find_camera(short_name(key), dataset)
            for key in source.cameras
        }
        pairs = {source_key: key for source_key, key in found.items() if key}
        if source.roles and len(source.cameras) == len(dataset.cameras) == 1:  # its key is only our choice
            pairs = {source.cameras[0]: dataset.cameras[0]}
    remedy = "Name the cameras to compare with --camera RAW=KEY, or give --no-check-videos."
    if not given and (absent := [short_name(key) for key in source.cameras if key not in pairs]):
        message = f"The dataset has no camera for the source's {join_names(absent)}."
        details = (f"Its cameras are: {', '.join(dataset.cameras) or 'none'}.",)
        return pairs, [Finding("missing_camera", "error", message, remedy=remedy, details=details)]
    if others := [key for key in dataset.cameras if key not in pairs.values()]:
        message = f"No camera of the source was compared with {join_names(others, 4)}."
        severity: Severity = "note" if given else "warning" if pairs else "error"
        return pairs, [Finding("camera_not_compared", severity, message, remedy=None if given else remedy)]
    return pairs, []


def _require_camera(name: str, dataset: Dataset) -> str:
    if key := _find_camera(name, dataset):
        return key
    names: Sequence[str] = list(map(short_name, dataset.cameras)) if dataset.is_recording else dataset.cameras
    raise unknown("camera", name, names, dataset.name)


def _find_camera(name: str, dataset: Dataset) -> str | None:
    """The camera whose key is `name`, or else the only one whose key ends in it."""
    for key in (name, _CAMERA_PREFIX + name):
        if key in dataset.cameras:
            return key
    matches = [key for key in dataset.cameras if key.endswith(f".{name}")]
    return matches[0] if len(matches) == 1 else None
