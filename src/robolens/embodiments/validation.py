"""Checks that an embodiment is consistent and fits a dataset, before anything is computed with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.display import pluralize
from robolens.embodiments.model import POSE_WIDTHS, ActionGroup, Embodiment, Group
from robolens.errors import RobolensError, unknown


def validate_embodiment(dataset: Dataset, embodiment: Embodiment, source: str = "") -> Embodiment:
    """Return `embodiment` if it is valid for `dataset`. Otherwise raise an error that names its `source`."""
    for problem in _problems(dataset, embodiment):
        raise RobolensError(
            f"The embodiment {source or embodiment.name} does not fit {dataset.name}. {problem}"
        )
    return embodiment


def _problems(dataset: Dataset, embodiment: Embodiment) -> Iterator[str]:
    for side, groups in (("state", embodiment.states), ("action", embodiment.actions)):
        for name, count in Counter(group.name for group in groups).items():
            if count > 1:
                yield f"{count} {side} groups are named {name!r}. Give each a name of its own."
        for group in groups:
            yield from _group_problems(dataset, side, group)
    for action in embodiment.actions:
        yield from _pairing_problems(embodiment, action)
    for each in embodiment.rate_controls:
        name = f"{each.control} control"
        yield from _group_problems(dataset, "action", Group(name, each.action_feature, each.action_dims))
        yield from _group_problems(dataset, "state", Group(name, each.state_feature, each.state_dims))
        if len(each.action_dims) != len(each.state_dims):
            yield f"The {name} of {each.action_feature} needs one state dimension for each action dimension."
    yield from _step_problems("action", embodiment.action_steps)
    yield from _step_problems("state", embodiment.state_steps)
    first, last = embodiment.action_steps[0], embodiment.state_steps[-1]
    if first != last and any(group.relative for group in embodiment.actions):
        yield (
            f"Its steps do not line up: the last state step is {last} and the first action step is {first}. "
            "Relative actions are relative to the state at their first step, so make the two equal."
        )


def _group_problems(dataset: Dataset, side: str, group: Group) -> Iterator[str]:
    about = f"The {side} group {group.name!r}"
    if not group.name.strip() or group.name.startswith("__"):
        yield f"{about} needs a name that is not empty and does not start with two underscores."
    feature = dataset.features.get(group.feature)
    if feature is None or not feature.is_numeric:
        yield f"{about} cannot be read. {unknown('numeric feature', group.feature, dataset.numeric_keys)}"
    elif not group.dims or len(set(group.dims)) < len(group.dims):
        yield f"{about} needs at least one dimension, and none twice."
    elif outside := [dim for dim in group.dims if not 0 <= dim < feature.width]:
        yield (
            f"{about} is out of range: it takes dimension {outside[-1]} of {feature.key}, "
            f"which has dimensions 0 to {feature.width - 1}."
        )


def _pairing_problems(embodiment: Embodiment, action: ActionGroup) -> Iterator[str]:
    about, width = f"The action group {action.name!r}", len(action.dims)
    states = {group.name: group for group in embodiment.states}
    if action.pose and action.pose not in POSE_WIDTHS:
        yield str(unknown("pose format", action.pose, POSE_WIDTHS))
    elif action.pose and width != POSE_WIDTHS[action.pose]:
        fitting = " or ".join(pose for pose, needed in POSE_WIDTHS.items() if needed == width)
        yield (
            f"{about} has {pluralize(width, 'dimension')}, but a pose written as {action.pose} has "
            f"{POSE_WIDTHS[action.pose]}. Change its dimensions, or make it {fitting or 'joints'}."
        )
    if action.state is None:
        if action.relative:
            yield f"{about} is relative, but to no state group. Pair it with one, or make it absolute."
    elif action.state not in states:
        yield f"{about} names an unknown state group. {unknown('state group', action.state, states)}"
    elif len(states[action.state].dims) != width:
        yield (
            f"{about} has {pluralize(width, 'dimension')}, but its state group {action.state!r} has "
            f"{len(states[action.state].dims)}. Pair groups of the same width."
        )


def _step_problems(side: str, steps: Sequence[int]) -> Iterator[str]:
    if not 1 <= len(steps) <= limits.HORIZON:
        yield f"It has {len(steps):,} {side} steps. Give from 1 to {limits.HORIZON:,}."
    elif any(later <= earlier for earlier, later in pairwise(steps)):
        yield f"Its {side} steps must rise, but they are {list(steps[:16])}."
    elif max(map(abs, steps)) > limits.STEP:
        yield f"Its {side} steps must lie within {limits.STEP:,} frames of the current one."
