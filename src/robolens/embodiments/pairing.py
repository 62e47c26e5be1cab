"""Finds the state dimension that follows each position action: by name, else by position, else by motion."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robolens.datasets import feature_names as names
from robolens.datasets.feature_names import Words, dimension_words
from robolens.datasets.features import Feature
from robolens.embodiments.evidence import MAX_COMPARISONS, FrameSample, Relation
from robolens.embodiments.grouping import Cluster
from robolens.embodiments.model import Dimension

_CLOSE, _VERY_CLOSE = 0.6, 0.25  # limits on `FrameSample.distances`
_CLEAR_MARGIN = 1.3  # the factor by which every other candidate must be further away

_Names = dict[Dimension, Words]


class StateMatch(NamedTuple):
    """The state that follows an action, and how that is known: `name`, `position` or `motion`."""

    state: Dimension
    method: str


def match_states(
    states: Sequence[Feature], actions: Sequence[Feature], groups: Sequence[Cluster], sample: FrameSample
) -> dict[Dimension, StateMatch]:
    """The state of each action dimension in `groups`, where the evidence is clear."""
    search = _PairSearch(_position_names(states), _position_names(actions), groups, sample)
    search.pair_by_name()
    measured, commanded = (
        [(f.key, dim) for f in side for dim in range(f.width)] for side in (states, actions)
    )
    if len(measured) == len(commanded):
        search.pair_by_position(dict(zip(commanded, measured, strict=True)))
    search.pair_by_motion()
    search.pair_by_neighbours()
    return search.found


def _position_names(features: Sequence[Feature]) -> _Names:
    """The dimensions that may be positions, each with the words of its own name, else with its number."""
    return {
        (feature.key, dim): own if names.stem(own) else (str(dim),)
        for feature in features
        for dim, own in enumerate(dimension_words(feature))
        if not names.is_rate(names.words(feature.key) + own)
    }


def _index_by_name(dimensions: _Names, with_key: bool) -> dict[object, Dimension]:
    """The dimensions by name. `motor_3` of 6 is not `motor_3` of 7, so the count is part of the name."""
    prefixes = {key: names.words(key) if with_key else () for key, _ in dimensions}
    spelled = {each: names.without_role(prefixes[each[0]] + own) for each, own in dimensions.items()}
    series = Counter(map(names.stem, spelled.values()))
    first: dict[Words, Words] = {}
    for name in spelled.values():
        first.setdefault(names.stem(name), name)  # nor is `joint_1` of 0 to 5 that of 1 to 6
    repeats: Counter[Words] = Counter()
    found: dict[object, Dimension] = {}
    for dimension, name in spelled.items():
        repeats[name] += 1
        if stem := names.stem(name):
            found[name, repeats[name], series[stem], first[stem] if series[stem] > 1 else ()] = dimension
    return found


class _PairSearch:
    """Each `pair_by_` method adds to `found`, and leaves the pairs in it as they are."""

    def __init__(
        self, states: _Names, actions: _Names, groups: Sequence[Cluster], sample: FrameSample
    ) -> None:
        self.states, self.actions, self.sample = states, actions, sample
        self.groups = [[each for each in group.dimensions if each in actions] for group in groups]
        # A pose's rotation wraps or changes sign, so its values are no evidence.
        self.rotations = {each for group in groups if group.pose for each in group.dimensions[3:]}
        self.found: dict[Dimension, StateMatch] = {}

    def pair_by_name(self) -> None:
        """Pair equal names, unless the values contradict it."""
        proposed: dict[Dimension, Dimension] = {}
        for with_key in (True, False):
            states, taken = _index_by_name(self.states, with_key), set(proposed.values())
            for name, action in _index_by_name(self.actions, with_key).items():
                if name in states and states[name] not in taken:
                    proposed.setdefault(action, states[name])
        relations = self._relations({a: s for a, s in proposed.items() if a not in self.rotations})
        overall = Counter(relations.values())
        for group in self.groups:
            votes = Counter(relations[action] for action in group if action in relations)
            if votes and not votes[Relation.FOLLOWS] and not votes[Relation.CONTRADICTS]:
                votes = overall
            if votes[Relation.FOLLOWS] >= votes[Relation.CONTRADICTS]:
                for action in (action for action in group if action in proposed):
                    # A name such as `motor_6` says too little to outweigh the values.
                    is_contradicted = relations.get(action) is Relation.CONTRADICTS
                    if not is_contradicted or names.body_part(self.actions[action]):
                        self.found[action] = StateMatch(proposed[action], "name")

    def pair_by_position(self, proposed: dict[Dimension, Dimension]) -> None:
        """Pair dimensions at the same position, if the state follows the action."""
        free = self._without_taken(proposed)
        relations = self._relations(free)
        for group in self.groups:
            votes = Counter(relations[action] for action in group if action in relations)
            if votes[Relation.FOLLOWS] > votes[Relation.CONTRADICTS]:
                followed = [action for action in group if relations.get(action) is Relation.FOLLOWS]
                self.found |= {action: StateMatch(free[action], "position") for action in followed}

    def pair_by_motion(self) -> None:
        """Pair the remaining dimensions where each is clearly the other's closest."""
        taken = {each.state for each in self.found.values()}
        states = [state for state in self.states if state not in taken]
        left_out = self.rotations | set(self.found)
        actions = [action for group in self.groups for action in group if action not in left_out]
        if not 0 < len(actions) * len(states) <= MAX_COMPARISONS:
            return
        distances = self.sample.distances(actions, states)
        closest = {}
        for row, column in enumerate(distances.argmin(axis=1)):
            best = distances[row, column]
            rivals = np.concatenate([np.delete(distances[row], column), np.delete(distances[:, column], row)])
            if best < _CLOSE and (rivals > best * _CLEAR_MARGIN + 1e-6).all():
                closest[actions[row]] = (states[column], best)
        relations = self._relations({action: state for action, (state, _) in closest.items()})
        closest = {action: each for action, each in closest.items() if relations[action] is Relation.FOLLOWS}
        moving = {action for action, row in zip(actions, distances, strict=True) if np.isfinite(row).any()}
        for group in self.groups:
            # One loose match among many dimensions that have none is chance.
            matched = sum(action in closest or action in self.found for action in group)
            enough = matched > sum(action in moving and action not in closest for action in group)
            for action in group:
                if action in closest and (enough or closest[action][1] < _VERY_CLOSE):
                    self.found[action] = StateMatch(closest[action][0], "motion")

    def pair_by_neighbours(self) -> None:
        """Pair a parked joint, which shows nothing itself, at the same offset as the joints around it."""
        shifts: dict[str, set[Dimension]] = defaultdict(set)
        for action in self.found:
            shifts[action[0]].add(self._offset(action))
        for group in filter(None, self.groups):
            known = [action for action in group if action in self.found]
            shift = {self._offset(action) for action in known} or shifts[group[0][0]]
            if len(shift) != 1:
                continue
            [(key, offset)] = shift
            free = self._without_taken({action: (key, action[1] + offset) for action in group})
            relations = self._relations(free)
            votes = Counter(relations.values())
            against = votes[Relation.UNRELATED] + votes[Relation.CONTRADICTS]
            if len(known) + votes[Relation.FOLLOWS] >= against:
                possible = [action for action in free if relations[action] is not Relation.CONTRADICTS]
                self.found |= {action: StateMatch(free[action], "position") for action in possible}

    def _offset(self, action: Dimension) -> Dimension:
        key, dim = self.found[action].state
        return key, dim - action[1]

    def _without_taken(self, proposed: dict[Dimension, Dimension]) -> dict[Dimension, Dimension]:
        actions = self.actions.keys() - self.found.keys()
        states = self.states.keys() - {each.state for each in self.found.values()}
        return {action: state for action, state in proposed.items() if action in actions and state in states}

    def _relations(self, proposed: dict[Dimension, Dimension]) -> dict[Dimension, Relation]:
        relations: dict[Dimension, Relation] = {}
        for group in self.groups:
            actions = [action for action in group if action in proposed]
            states = [proposed[action] for action in actions]
            relations |= zip(actions, self.sample.relations(actions, states), strict=True)
        return relations
