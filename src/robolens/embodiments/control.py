"""Finds the actions that command a velocity or a delta, and the state dimension that each one moves."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np

from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.datasets.feature_names import Words, dimension_words
from robolens.embodiments.evidence import MAX_COMPARISONS, FrameSample
from robolens.embodiments.model import Dimension, Embodiment, Group, Rate, RateControl

# The correlation between an action and a state's change that a pair needs:
_WITH_NAME = 0.5  # if they have the same name
_IN_A_ROW = 0.65  # if other actions move the states at the same offset
_ALONE = 0.9  # otherwise
_TIE = 0.1  # a correlation this close to the best one may belong to the true state
_VELOCITY_TOLERANCE = 1.3  # the factor by which an unnamed velocity may differ from the state's
_QUATERNION = {"quat", "quaternion", "qx", "qy", "qz", "qw"}  # no action is added to one
_AXIS_OF_RATE = {
    prefix + axis: axis
    for prefix in "dv"
    for axis in ("x", "y", "z", "rx", "ry", "rz", "roll", "pitch", "yaw")
}

_Pairs = dict[Dimension, Dimension]
"""The state of each action."""


def find_rate_controls(
    embodiment: Embodiment, sample: FrameSample, deltas: Collection[str] = ()
) -> tuple[RateControl, ...]:
    """The velocities and deltas among the action groups that have no state group.

    Args:
        deltas: The names of the action groups that a modality file or a config declares to be deltas.
    """
    dataset = sample.dataset
    unpaired = [group for group in embodiment.actions if group.state is None]
    actions = _names(dataset, unpaired, (None, "position", "velocity", "delta"))
    states = _names(dataset, embodiment.states, (None, "position"))
    if not 0 < len(actions) * len(states) <= MAX_COMPARISONS:
        return ()
    turns = _in_quaternions(list(states), sample)
    states = {s: name for s, name in states.items() if s not in turns and _QUATERNION.isdisjoint(name[0])}
    if not states:
        return ()
    declared = {each for group in unpaired if group.name in deltas for each in group.dimensions}
    stated = {action: "delta" if action in declared else _stated_rate(actions[action]) for action in actions}
    correlation, slope, is_position = sample.fit_rates(list(actions), list(states))
    row, column = ({each: at for at, each in enumerate(side)} for side in (actions, states))

    # A parked joint shows nothing, so a name that says "velocity" counts unless the values are positions.
    pairs = {
        action: state
        for action, state in _pair_by_name(actions, states).items()
        if correlation[row[action], column[state]] > _WITH_NAME
        or (stated[action] and not is_position[row[action], column[state]])
    }
    pairs |= _pair_by_motion(correlation, list(actions), list(states), pairs)
    pairs |= {a: s for a, s in _pair_between_neighbours(pairs).items() if a in actions and s in states}

    runs: dict[tuple[str, str, Rate | None], _Pairs] = defaultdict(dict)
    for action in sorted(pairs):
        runs[action[0], pairs[action][0], stated[action]][action] = pairs[action]
    controls = []
    for (action_key, state_key, rate), run in runs.items():
        # A velocity of 1 moves its state by 1 in a second. An action on any other scale counts as a delta.
        gain = np.median([slope[row[action], column[state]] for action, state in run.items()]) * dataset.fps
        rate = rate or ("velocity" if 1 / _VELOCITY_TOLERANCE < gain < _VELOCITY_TOLERANCE else "delta")
        action_dims, state_dims = (tuple(dim for _, dim in side) for side in (run, run.values()))
        controls.append(RateControl(rate, action_key, action_dims, state_key, state_dims))
    return tuple(controls)


def _in_quaternions(states: Sequence[Dimension], sample: FrameSample) -> set[Dimension]:
    """Those that are one of four in a row whose length is always 1."""
    if not (episodes := sample.values(states)):
        return set()
    squares = np.concatenate(episodes).astype(float) ** 2
    firsts = (
        at for at in range(len(states) - 3) if np.allclose(squares[:, at : at + 4].sum(1), 1, atol=1e-4)
    )
    return {state for at in firsts for state in states[at : at + 4]}


def _names(
    dataset: Dataset, groups: Sequence[Group], quantities: Collection[str | None]
) -> dict[Dimension, list[Words]]:
    """For each dimension that may hold one of `quantities`, three names to find its counterpart by.

    They are its feature's and its own, its own alone, and its group's with its position there.
    """
    found = {}
    for group in groups:
        own, key = dimension_words(dataset.features[group.feature]), names.words(group.feature)
        title = names.words(group.name)
        for position, dim in enumerate(group.dims):
            in_group = (*title, str(position), str(len(group.dims))) if not own[dim] else title + own[dim]
            if names.quantity(key + own[dim] + title) in quantities:
                found[group.feature, dim] = [key + (own[dim] or (str(dim),)), own[dim], in_group]
    return found


def _stated_rate(spellings: Sequence[Words]) -> Rate | None:
    quantity = names.quantity(tuple(word for name in spellings for word in name))
    return "velocity" if quantity == "velocity" else "delta" if quantity == "delta" else None


def _pair_by_name(
    actions: Mapping[Dimension, list[Words]], states: Mapping[Dimension, list[Words]]
) -> _Pairs:
    """Pair names that differ only in role and quantity, as `dx` and `x`, or `elbow.vel` and `elbow.pos`."""

    def joint_name(name: Words) -> Words:
        words = (_AXIS_OF_RATE.get(word, word) for word in names.without_role(name))
        return tuple(word for word in words if not names.quantity((word,)))

    pairs: _Pairs = {}
    for spelling in range(3):
        namesakes = defaultdict(list)
        for state, spellings in states.items():
            namesakes[joint_name(spellings[spelling])].append(state)
        for action, spellings in actions.items():
            name = joint_name(spellings[spelling])
            if names.stem(name) and len(namesakes[name]) == 1:
                pairs.setdefault(action, namesakes[name][0])
    return pairs


def _pair_by_motion(
    correlation: np.ndarray, actions: Sequence[Dimension], states: Sequence[Dimension], known: _Pairs
) -> _Pairs:
    """Pair the other actions by `correlation`, which is `[actions, states]`.

    Joints move together, so the best correlation may be with the wrong state. Among the nearly best ones,
    it takes the state at the offset that most actions agree on, and none if that is a tie.
    """
    best = np.maximum(correlation.max(axis=1, keepdims=True), correlation.max(axis=0))
    cells = np.argwhere((correlation > _IN_A_ROW) & (correlation > best - _TIE))
    candidates = {(actions[row], states[column]): correlation[row, column] for row, column in cells}
    support = Counter(_offset(*pair) for pair in {*candidates, *known.items()})
    votes = {pair: support[_offset(*pair)] for pair in candidates}
    rivals: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for (action, state), count in votes.items():
        rivals["action", action].append(count)
        rivals["state", state, action[0]].append(count)
    taken = {(state, action[0]) for action, state in known.items()}
    return {
        action: state
        for (action, state), count in votes.items()
        if action not in known
        and (state, action[0]) not in taken
        and (count > 1 or candidates[action, state] > _ALONE)
        and sum(other >= count for other in rivals["action", action] + rivals["state", state, action[0]]) == 2
    }


def _pair_between_neighbours(pairs: _Pairs) -> _Pairs:
    """Pair a joint that shows nothing itself, if both its neighbours have their states at one offset."""
    taken = set(pairs.values())
    return {
        (action[0], action[1] + 1): between
        for (action, state), following in pairwise(sorted(pairs.items()))
        if _offset(action, state) == _offset(*following) and following[0][1] == action[1] + 2
        if (between := (state[0], state[1] + 1)) not in taken
    }


def _offset(action: Dimension, state: Dimension) -> tuple[str, str, int]:
    return action[0], state[0], state[1] - action[1]
