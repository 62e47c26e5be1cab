"""The joints that the report draws."""

from dataclasses import replace

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.model import Dimension, Embodiment, Joint


def joints_to_draw(dataset: Dataset, embodiment: Embodiment | None) -> list[Joint]:
    """The embodiment's, or without one every dimension. Only comparable dimensions share a plot."""
    joints = []
    for joint in embodiment.joints if embodiment else ():
        is_split = joint.state and joint.action and not joint.is_comparable
        joints += [replace(joint, state=None), replace(joint, action=None)] if is_split else [joint]
    return joints or [
        Joint(key, dim, action=(key, dim)) if "action" in key else Joint(key, dim, state=(key, dim))
        for key in dataset.numeric_keys
        if key not in BOOKKEEPING
        for dim in range(dataset.features[key].width)
    ]


def joint_sides(joint: Joint) -> dict[str, Dimension]:
    """Its dimensions by their CSS class: "state", "action" or both."""
    return {side: each for side, each in (("state", joint.state), ("action", joint.action)) if each}
