"""Which state dimension follows each action dimension: by name, else by position, else by motion."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from robolens.datasets import feature_names as names
from robolens.datasets.feature_names import Words
from robolens.datasets.features import Feature
from robolens.embodiments.evidence import FrameSample, Relation
from robolens.embodiments.grouping import Cluster, dimension_words
from robolens.embodiments.model import Dimension

_MOST_COMPARED = 256 * 256
_CLOSE, _VERY_CLOSE = 0.6, 0.25
_CLEAR_MARGIN = 1.3


@dataclass(frozen=True)
class Match:
    """The state that follows an action, and how that is known: `name`, `position` or `motion`."""

    state: Dimension
    way: str


@dataclass(frozen=True)
class _Name:
    key: Words
    own: Words


def match(
    states: Sequence[Feature], actions: Sequence[Feature], groups: Sequence[Cluster], sample: FrameSample
) -> dict[Dimension, Match]:
    """A state for each action dimension in `groups` that surely has one."""
    search = _Search(_positions(states), _positions(actions), sample)
    search.groups = [[p for dim in g.dims if (p := (g.feature, dim)) in search.actions] for g in groups]
    # A pose's rotation wraps or flips sign, so its values say little.
    search.turning = {(g.feature, dim) for g in groups if g.pose for dim in g.dims[3:]}
    search.by_name()
    state_places, action_places = _places(states), _places(actions)
    if len(state_places) == len(action_places):
        search.by_position(dict(zip(action_places, state_places, strict=True)))
    search.by_motion()
    search.beside_their_neighbours()
    return search.found


def _places(features: Sequence[Feature]) -> list[Dimension]:
    return [(feature.key, dim) for feature in features for dim in range(feature.width)]


def _positions(features: Sequence[Feature]) -> dict[Dimension, _Name]:
    """The dimensions that may be positions, with their names."""
    found = {}
    for feature in features:
        key = names.words(feature.key)
        for dim, own in enumerate(dimension_words(feature)):
            if not names.is_rate(key + own):
                found[feature.key, dim] = _Name(key, own if names.stem(own) else (str(dim),))
    return found


def _by_spelling(places: dict[Dimension, _Name], spell: Callable[[_Name], Words]) -> dict[object, Dimension]:
    """The places by name. `motor_3` of six is not `motor_3` of seven, so a name includes its series' size."""
    spelled = {place: names.without_role(spell(name)) for place, name in places.items()}
    series = Counter(map(names.stem, spelled.values()))
    first: dict[Words, Words] = {}
    for name in spelled.values():
        first.setdefault(names.stem(name), name)  # nor is `joint_1` of 0 to 5 that of 1 to 6
    repeats: Counter[Words] = Counter()
    found: dict[object, Dimension] = {}
    for place, name in spelled.items():
        repeats[name] += 1
        if stem := names.stem(name):
            found[name, repeats[name], series[stem], first[stem] if series[stem] > 1 else ()] = place
    return found


@dataclass
class _Search:
    states: dict[Dimension, _Name]
    actions: dict[Dimension, _Name]
    sample: FrameSample
    groups: list[list[Dimension]] = field(default_factory=list)
    turning: set[Dimension] = field(default_factory=set)
    found: dict[Dimension, Match] = field(default_factory=dict)

    def by_name(self) -> None:
        """Equal names pair unless the values contradict it."""
        proposed: dict[Dimension, Dimension] = {}
        for spell in (lambda name: name.key + name.own, lambda name: name.own):
            states, taken = _by_spelling(self.states, spell), set(proposed.values())
            for name, action in _by_spelling(self.actions, spell).items():
                if name in states and states[name] not in taken:
                    proposed.setdefault(action, states[name])
        relations = self._judged({a: s for a, s in proposed.items() if a not in self.turning})
        overall = Counter(relations.values())
        for group in self.groups:
            votes = Counter(relations[place] for place in group if place in relations)
            if votes and not votes[Relation.FOLLOWS] and not votes[Relation.CONTRADICTS]:
                votes = overall
            if votes[Relation.FOLLOWS] >= votes[Relation.CONTRADICTS]:
                for place in (place for place in group if place in proposed):
                    # A name such as `motor_6` is too weak to stand against its own values.
                    if relations.get(place) is not Relation.CONTRADICTS or names.body_part(
                        self.actions[place].own
                    ):
                        self.found[place] = Match(proposed[place], "name")

    def by_position(self, proposed: dict[Dimension, Dimension]) -> None:
        """Where the widths agree, dimensions pair with those opposite that are seen to follow them."""
        free = self._free(proposed)
        relations = self._judged(free)
        for group in self.groups:
            votes = Counter(relations[place] for place in group if place in relations)
            if votes[Relation.FOLLOWS] > votes[Relation.CONTRADICTS]:
                followed = [place for place in group if relations.get(place) is Relation.FOLLOWS]
                self.found |= {place: Match(free[place], "position") for place in followed}

    def by_motion(self) -> None:
        """What is left pairs where each is clearly the other's closest."""
        taken = {each.state for each in self.found.values()}
        states = [place for place in self.states if place not in taken]
        actions = [p for group in self.groups for p in group if p not in self.found and p not in self.turning]
        if not 0 < len(actions) * len(states) <= _MOST_COMPARED:
            return
        distances = self.sample.distances(actions, states)
        closest = {}
        for row, column in enumerate(distances.argmin(axis=1)):
            best = distances[row, column]
            rivals = np.concatenate([np.delete(distances[row], column), np.delete(distances[:, column], row)])
            if best < _CLOSE and (rivals > best * _CLEAR_MARGIN + 1e-6).all():
                closest[actions[row]] = (states[column], best)
        relations = self._judged({action: state for action, (state, _) in closest.items()})
        closest = {place: each for place, each in closest.items() if relations[place] is Relation.FOLLOWS}
        moving = {place for place, row in zip(actions, distances, strict=True) if np.isfinite(row).any()}
        for group in self.groups:
            # One loose match among many dimensions that have none is chance.
            matched = sum(place in closest or place in self.found for place in group)
            enough = matched > sum(place in moving and place not in closest for place in group)
            for place in group:
                if place in closest and (enough or closest[place][1] < _VERY_CLOSE):
                    self.found[place] = Match(closest[place][0], "motion")

    def beside_their_neighbours(self) -> None:
        """A parked joint shows nothing by itself, but lies where the joints around it lie."""
        shifts: dict[str, set[Dimension]] = defaultdict(set)
        for place in self.found:
            shifts[place[0]].add(self._shift(place))
        for group in filter(None, self.groups):
            known = [place for place in group if place in self.found]
            shift = {self._shift(place) for place in known} or shifts[group[0][0]]
            if len(shift) != 1:
                continue
            [(key, offset)] = shift
            free = self._free({place: (key, place[1] + offset) for place in group})
            relations = self._judged(free)
            votes = Counter(relations.values())
            if (
                len(known) + votes[Relation.FOLLOWS]
                >= votes[Relation.UNRELATED] + votes[Relation.CONTRADICTS]
            ):
                for place, state in free.items():
                    if relations[place] is not Relation.CONTRADICTS:
                        self.found[place] = Match(state, "position")

    def _shift(self, action: Dimension) -> Dimension:
        key, dim = self.found[action].state
        return key, dim - action[1]

    def _free(self, proposed: dict[Dimension, Dimension]) -> dict[Dimension, Dimension]:
        taken = {each.state for each in self.found.values()}
        return {
            action: state
            for action, state in proposed.items()
            if action in self.actions
            and action not in self.found
            and state in self.states
            and state not in taken
        }

    def _judged(self, proposed: dict[Dimension, Dimension]) -> dict[Dimension, Relation]:
        relations: dict[Dimension, Relation] = {}
        for group in self.groups:
            actions = [place for place in group if place in proposed]
            relations |= zip(
                actions, self.sample.relations(actions, [proposed[a] for a in actions]), strict=True
            )
        return relations
