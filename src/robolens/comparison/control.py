"""Whether an action is a target position in one dataset, and a velocity or a delta in the other."""

from collections.abc import Iterator

from robolens.datasets.dataset import Dataset
from robolens.display import join_names
from robolens.embodiments.inference import declared_deltas
from robolens.embodiments.loading import embodiment_or_none
from robolens.findings import Finding

CONTROL = "control"

_LEAST_FRAMES = 100  # fewer fit any kind of control by chance

Controls = dict[tuple[str, str], str]


def find_controls(dataset: Dataset) -> Controls:
    """By feature and label, what each action is, as far as the dataset declares it or its values show it."""
    if (embodiment := embodiment_or_none(dataset)) is None:
        return {}
    declared = declared_deltas(dataset, embodiment)
    is_shown = dataset.frames >= _LEAST_FRAMES
    return {
        (joint.action[0], dataset.features[joint.action[0]].labels[joint.action[1]]): control
        for joint in embodiment.joints
        if joint.action and (control := "delta" if joint.group in declared else is_shown and joint.control)
    }


def control_findings(first: Controls, other: Controls, first_name: str) -> Iterator[Finding]:
    """A velocity and a delta differ only by a factor, which is a matter of calibration."""
    differing = [
        key for key in first if key in other and (first[key] == "position") != (other[key] == "position")
    ]
    if differing:
        key, labels = differing[0], join_names([label for _, label in differing], 3)
        message = f"The action is a {other[key]} in {labels}, and in {first_name} a {first[key]}."
        remedy = "A policy cannot tell the two apart. Convert the actions of one, or train on one."
        yield Finding(CONTROL, "warning", message, feature=key[0], remedy=remedy)
