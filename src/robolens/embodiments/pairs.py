"""The commanded and measured dimensions that can be compared one with one."""

from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import ActionGroup, Embodiment, Pair


def pairs(dataset: Dataset, embodiment: Embodiment) -> tuple[Pair, ...]:
    """Each action dimension that has a state, once, in the order of the groups."""
    found: dict[tuple[str, int], Pair] = {}
    for action in embodiment.actions:
        if action.state is not None:
            state, labels = embodiment.state(action.state), dataset.features[action.feature].labels
            for position in comparable(action):
                dim = action.dims[position]
                pair = Pair(
                    action.name, labels[dim], state.feature, state.dims[position], action.feature, dim
                )
                found.setdefault((action.feature, dim), pair)
    return tuple(found.values())


def comparable(group: ActionGroup) -> range:
    """The positions in `group` where a difference means something. Angles wrap and quaternions flip sign."""
    if group.pose in (None, "xyz_rot6d"):
        return range(len(group.dims))
    return range(12 if group.pose == "matrix" else 3)
