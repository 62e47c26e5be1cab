"""The dimensions that the report draws, each state with the action that commands it."""

from dataclasses import dataclass

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.model import Dimension, Embodiment


@dataclass(frozen=True)
class Joint:
    """`sides` has its place as "state", as "action", or both."""

    group: str
    label: str
    sides: dict[str, Dimension]


def joints_of(dataset: Dataset, embodiment: Embodiment | None) -> list[Joint]:
    """By the embodiment's groups, or without one by feature."""
    if embodiment is None or not (embodiment.states or embodiment.actions):
        features = [dataset.features[key] for key in dataset.numeric_keys if key not in BOOKKEEPING]
        return [
            Joint(feature.key, label, {"action" if "action" in feature.key else "state": (feature.key, dim)})
            for feature in features
            for dim, label in enumerate(feature.labels)
        ]
    joints = [
        Joint(joint.group, joint.label(dataset), {"state": joint.state, "action": joint.action})
        for joint in embodiment.joints
        if joint.is_comparable and joint.state and joint.action
    ]
    taken = {place for joint in joints for place in joint.sides.values()}
    for side, groups in (("action", embodiment.actions), ("state", embodiment.states)):
        for group in groups:
            for place in ((group.feature, dim) for dim in group.dims):
                if place not in taken:
                    taken.add(place)
                    joints.append(
                        Joint(group.name, dataset.features[group.feature].labels[place[1]], {side: place})
                    )
    return joints
