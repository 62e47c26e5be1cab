"""Whether it makes sense for a trainer to subtract the state from the action."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.datasets.feature_names import dimension_words
from robolens.display import names_listed
from robolens.embodiments.evidence import FrameSample, Relation
from robolens.embodiments.model import ActionGroup, Dimension, Embodiment, Group
from robolens.findings import Finding

CHECK = "pairs_not_by_position"
_LIKE_RATE, _LIKE_LEVEL = 0.5, 0.8  # correlations of the action with the state's change, and with the state


def position_faults(
    dataset: Dataset, embodiment: Embodiment, state: str, action: str, dims: Sequence[int], remedy: str
) -> Iterator[Finding]:
    """For LeRobot and openpi, which subtract from each of `dims` the state at the same position."""
    partners = {
        dim: (follower.feature, at)
        for group in embodiment.actions
        if group.feature == action and group.state and (follower := embodiment.state(group.state))
        for dim, at in zip(group.dims, follower.dims, strict=True)
    }
    labels, lead = dataset.features[action].labels, "The trainer subtracts the state by position, but"
    if moved := [dim for dim in dims if partners.get(dim, (state, dim)) != (state, dim)]:
        key, at = partners[dim := moved[0]]
        driven = dataset.features[key].labels[at] + ("" if key == state else f" of {key}")
        cause = f"{labels[dim]} (position {dim}) drives {driven} (position {at})"
        yield _fault(f"{lead} in {dataset.name} {cause}.", action, remedy)
    for group in embodiment.actions:
        compared = [group.dims[at] for at in group.comparable_positions]
        masked = tuple(dim for dim in compared if dim in dims and partners.get(dim) == (state, dim))
        if group.feature == action and masked:
            pair = replace(group, dims=masked, pose=None), Group(group.name, state, masked)
            if evidence := _evidence_against(dataset, *pair):
                yield _fault(f"{lead} for {group.name} of {dataset.name}, {evidence}.", action, remedy)
    unpaired = [dim for dim in dims if dim not in partners]
    actions, states = [(action, dim) for dim in unpaired], [(state, dim) for dim in unpaired]
    relations = FrameSample(dataset, tuple(dict.fromkeys((state, action)))).relations(actions, states)
    if wrong := [
        labels[ours[1]]
        for ours, theirs, relation in zip(actions, states, relations, strict=True)
        if relation not in (Relation.FOLLOWS, Relation.SILENT)
        or _is_rate(dataset, ours) != _is_rate(dataset, theirs)
    ]:
        cause = f"no state follows {names_listed(wrong, 3)} in the same units"
        yield _fault(f"{lead} in {dataset.name} {cause}.", action, remedy)


def group_faults(dataset: Dataset, embodiment: Embodiment) -> Iterator[Finding]:
    """For GR00T. Its config names each pair, so only clear evidence against a pair counts."""
    for group in embodiment.actions:
        if group.relative and (cause := _evidence_against(dataset, group, embodiment.state(group.state))):
            message = (
                f"GR00T subtracts the state {group.state!r} from the action {group.name!r}, but {cause}."
            )
            remedy = "Make that group absolute in the config or embodiment, or mend its slices."
            yield _fault(message, group.feature, remedy)


def _evidence_against(dataset: Dataset, group: ActionGroup, state: Group) -> str | None:
    """Why `state` cannot be what `group` commands, going by their names and then by their values."""
    actions, states = (
        [(each.feature, each.dims[at]) for at in group.comparable_positions] for each in (group, state)
    )
    if all(_is_rate(dataset, a) != _is_rate(dataset, s) for a, s in zip(actions, states, strict=True)):
        return "one side is named as a velocity or delta, and the other is not"
    ours, theirs = ([dataset.features[key].labels[dim] for key, dim in each] for each in (actions, states))
    commanded, measured = dataset.features[group.feature].names, dataset.features[state.feature].names
    if ours != theirs and (_is_shuffle(ours, theirs) or _is_shuffle(commanded, measured)):
        return "the action and the state have their names in different orders"
    sample = FrameSample(dataset, tuple(dict.fromkeys((group.feature, state.feature))))
    contradicts = np.array(sample.relations(actions, states)) == Relation.CONTRADICTS
    if contradicts.mean() <= 0.5:
        return None
    episodes = [
        (a, s) for a, s in zip(sample.values(actions), sample.values(states), strict=True) if len(a) > 8
    ]
    rates = _usual_correlation([(a[:-1], np.diff(s, axis=0)) for a, s in episodes])
    if (contradicts & (rates > _LIKE_RATE)).mean() > 0.5:
        return "the action is that state's velocity or delta"
    if (contradicts & (_usual_correlation(episodes) > _LIKE_LEVEL)).mean() > 0.5:
        return "the action and the state are in different units"
    return None


def _is_shuffle(first: Sequence[str], second: Sequence[str]) -> bool:
    return first != second and sorted(first) == sorted(second)


def _usual_correlation(episodes: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray | float:
    """`[dims]`, the median over pairs of `[frames, dims]`. A dimension that stands still has 0."""
    correlations = []
    for first, second in episodes:
        covariance = ((first - first.mean(axis=0)) * (second - second.mean(axis=0))).mean(axis=0)
        correlations.append(covariance / np.maximum(first.std(axis=0) * second.std(axis=0), 1e-300))
    return np.median(correlations, axis=0) if correlations else 0.0


def _is_rate(dataset: Dataset, place: Dimension) -> bool:
    key, dim = place
    return names.is_rate(names.words(key) + dimension_words(dataset.features[key])[dim])


def _fault(message: str, feature: str, remedy: str) -> Finding:
    return Finding(CHECK, "error", message, feature=feature, remedy=remedy)
