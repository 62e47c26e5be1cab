"""What a faithful conversion looks like."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError, unknown
from robolens.findings import Finding
from robolens.formats.yam import layout
from robolens.formats.yam.reader import ACTION, STATE, RawDataset


@dataclass(frozen=True)
class Conversion:
    """Row t holds `array[t]` as its state and `array[t + action_shift]` as its action.

    Attributes:
        cameras: The dataset's key for each raw camera that is compared.
        samples: The evenly spaced pictures compared for each camera and episode.
    """

    state_key: str = STATE
    action_key: str = ACTION
    array: str = layout.ARRAY
    action_shift: int = 1
    atol: float = 1e-5
    samples: int = 5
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
    def offsets(self) -> dict[str, int]:
        """The raw frame that row 0 of the state and of the action holds."""
        return {self.state_key: 0, self.action_key: self.action_shift}


def row_keys(dataset: Dataset, state_key: str | None, action_key: str | None) -> tuple[str, str]:
    """The keys given, else the usual ones, else those inferred."""
    state = state_key or (STATE if STATE in dataset.features else None)
    action = action_key or (ACTION if ACTION in dataset.features else None)
    if not (state and action):
        from robolens.embodiments.inference import infer_keys

        state, action = infer_keys(dataset, state, action)
    if state == action:
        raise RobolensError(f"The state and the action cannot both be {state!r}. Name two features.")
    return dataset.numeric_feature(state).key, dataset.numeric_feature(action).key


def parse_cameras(texts: Iterable[str]) -> dict[str, str]:
    """The key for each raw camera, from texts as in `head=observation.images.top`, or just `head`."""
    pairs = [
        (name.strip(), key.strip() or name.strip()) for name, _, key in (t.partition("=") for t in texts)
    ]
    if len(dict(pairs)) < len(pairs):
        raise RobolensError("A raw camera is named twice. Give each once, as in head=observation.images.top.")
    return dict(pairs)


def pair_cameras(
    raw: RawDataset, dataset: Dataset, given: Mapping[str, str] | None
) -> tuple[dict[str, str], list[Finding]]:
    """The key for each raw camera: those `given` and no others, else all of them, by name."""
    if given:
        for name, key in given.items():
            if name not in raw.camera_folders:
                raise unknown("camera", name, raw.camera_folders, str(raw.root))
            if _key_of(key, dataset) is None:
                raise unknown("camera", key, dataset.cameras, dataset.name)
    named = given or {name: name for name in raw.camera_folders}
    pairs = {name: found for name, wanted in named.items() if (found := _key_of(wanted, dataset))}
    findings = []
    remedy = "Name the cameras to compare with --camera RAW=KEY, or give --no-check-videos."
    if absent := [name for name in named if name not in pairs]:
        message = (
            f"{dataset.name} has no camera for the recording's {', '.join(absent)}. "
            f"It has {', '.join(dataset.cameras) or 'none at all'}."
        )
        findings.append(Finding("missing_camera", "error", message, remedy=remedy))
    elif others := [key for key in dataset.cameras if key not in pairs.values()]:
        message = f"Not compared, for want of a raw camera: {', '.join(others)}."
        if given:
            findings.append(Finding("camera_not_compared", "note", message))
        else:
            findings.append(
                Finding("camera_not_compared", "warning" if pairs else "error", message, remedy=remedy)
            )
    return pairs, findings


def _key_of(name: str, dataset: Dataset) -> str | None:
    for key in (name, layout.CAMERA_PREFIX + name):
        if key in dataset.cameras:
            return key
    endings = [key for key in dataset.cameras if key.endswith(f".{name}")]
    return endings[0] if len(endings) == 1 else None
