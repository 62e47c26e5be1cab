"""Sentences that tell the user how groups were paired, and why some were not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import ActionGroup, Embodiment

RATE, ROTATION, NO_MATCH = "rate", "rotation", "no match"

_WAYS = {"name": "by name", "position": "by position", "motion": "by how closely they move together"}
_UNPAIRED = {
    RATE: "velocities, deltas and torques have no matching position",
    ROTATION: "the notation of the rotation is not known, or the state's is another",
    NO_MATCH: "no state follows in the same units, as happens with deltas, velocities and torques",
}
_POSES = {
    "xyz_euler": "roll, pitch and yaw in radians, about the fixed x, y and z",
    "xyz_euler_degrees": "roll, pitch and yaw in degrees, about the fixed x, y and z",
    "xyz_rot6d": "the first two rows of a rotation matrix",
    "xyz_rotvec": "a rotation vector in radians",
    "xyz_quat_xyzw": "a quaternion with w last",
    "xyz_quat_wxyz": "a quaternion with w first",
}
_MOST_SPELLED = 8


def pairing_notes(
    dataset: Dataset, embodiment: Embodiment, reasons: Mapping[str, Sequence[str]]
) -> tuple[str, ...]:
    """`reasons` has, for each action group, the ways in which it was paired or the one reason why not."""
    alike: dict[tuple[str, ...], list[ActionGroup]] = defaultdict(list)
    for name, reason in reasons.items():
        alike[tuple(reason)].append(embodiment.action(name))
    notes = []
    for reason, groups in alike.items():
        if reason[0] in _UNPAIRED:
            notes.append(f"Not paired: {', '.join(group.name for group in groups)}; {_UNPAIRED[reason[0]]}.")
        else:
            listed = ", ".join(_spelled(dataset, embodiment, g, "motion" in reason) for g in groups)
            notes.append(f"Paired {' and '.join(_WAYS[way] for way in reason)}: {listed}.")
    if embodiment.inferred:
        for group in embodiment.actions:
            if group.state and group.pose in _POSES:
                notes.append(f"{group.name} is read as a pose: x, y, z, then {_POSES[group.pose]}.")
    return tuple(notes)


def _spelled(dataset: Dataset, embodiment: Embodiment, action: ActionGroup, in_full: bool) -> str:
    state = embodiment.state(action.state)
    if not in_full or len(action.dims) > _MOST_SPELLED:
        return action.name if state.name == action.name else f"{action.name} with {state.name}"
    commanded, measured = dataset.features[action.feature].labels, dataset.features[state.feature].labels
    couples = (f"{commanded[a]} → {measured[s]}" for a, s in zip(action.dims, state.dims, strict=True))
    return f"{action.name} ({', '.join(couples)})"
