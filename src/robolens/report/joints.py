"""The dimensions that the report draws, each state with the action that commands it."""

from dataclasses import dataclass

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.model import Embodiment, Place
from robolens.embodiments.pairs import pairs


@dataclass(frozen=True)
class Joint:
    """`sides` has its place as "state", as "action", or both."""

    group: str
    label: str
    sides: dict[str, Place]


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
        Joint(
            pair.group,
            pair.label,
            {"state": (pair.state_feature, pair.state_dim), "action": (pair.action_feature, pair.action_dim)},
        )
        for pair in pairs(dataset, embodiment)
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
