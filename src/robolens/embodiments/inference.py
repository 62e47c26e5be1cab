"""An embodiment for a dataset that comes with none."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import Feature
from robolens.datasets.keys import action_features, find_keys, state_features
from robolens.embodiments.evidence import Sample
from robolens.embodiments.grouping import Cluster, clusters, dimension_words
from robolens.embodiments.matching import Match, match
from robolens.embodiments.model import ActionGroup, Dimension, Embodiment, Group
from robolens.embodiments.notes import NO_MATCH, RATE, ROTATION, pairing_notes
from robolens.embodiments.rotations import recognised, without_quaternions
from robolens.errors import RobolensError

INFERRED = "inferred"


def infer_keys(
    dataset: Dataset, state_key: str | None = None, action_key: str | None = None
) -> tuple[str, str]:
    """The state key and the action key: each as given, else going by the metadata alone."""
    found = find_keys(dataset)
    state, action = state_key or found[0], action_key or found[1]
    if state is None or action is None:
        missing = [side for side, key in (("state", state), ("action", action)) if key is None]
        raise RobolensError(
            f"No feature of {dataset.name} looks like the {' or the '.join(missing)}. Name the "
            f"{' and '.join(missing)} key among its numeric features: {', '.join(dataset.numeric_keys)}."
        )
    return state, action


def infer(dataset: Dataset, state_key: str | None = None, action_key: str | None = None) -> Embodiment:
    """Group the dimensions by their names, and pair each action with the state that surely follows it."""
    states = [dataset.numeric_feature(state_key)] if state_key else state_features(dataset)
    actions = [dataset.numeric_feature(action_key)] if action_key else action_features(dataset)
    sample = Sample(dataset, tuple(dict.fromkeys(feature.key for feature in (*states, *actions))))
    commanded = _clusters(actions)
    if states:
        commanded = [each for cluster in commanded for each in _examined(cluster, sample)]
    matches = match(states, actions, [each for each in commanded if not each.rotation], sample)
    measured = _clusters(states)
    matches = _without_misread_rotations(matches, measured)

    state_groups: dict[str, Group] = {}
    action_groups: dict[str, ActionGroup] = {}
    reasons: dict[str, list[str]] = {}
    for cluster, state in (piece for each in commanded for piece in _pieces(dataset, each, matches)):
        name = names.unused(cluster.name or ("joints" if state else "action"), action_groups)
        relative = bool(state) and (bool(cluster.pose) or not names.is_gripper(name))
        action_groups[name] = ActionGroup(
            name, cluster.feature, cluster.dims, name if state else None, relative, cluster.pose
        )
        if state:
            state_groups[name] = Group(name, state[0][0], tuple(dim for _, dim in state))
            reasons[name] = list(dict.fromkeys(matches[cluster.feature, dim].way for dim in cluster.dims))
        else:
            reasons[name] = [_why_unpaired(dataset.features[cluster.feature], cluster)]

    taken = {(group.feature, dim) for group in state_groups.values() for dim in group.dims}
    for cluster in measured:
        if dims := tuple(dim for dim in cluster.dims if (cluster.feature, dim) not in taken):
            name = cluster.name if dims == cluster.dims else _rest_name(dataset, cluster, dims)
            name = names.unused(name or "state", state_groups)
            state_groups[name] = Group(name, cluster.feature, dims)

    order = {feature.key: position for position, feature in enumerate(states)}
    in_order = sorted(state_groups.values(), key=lambda group: (order[group.feature], group.dims))
    embodiment = Embodiment(INFERRED, tuple(in_order), tuple(action_groups.values()), inferred=True)
    notes = (f"{_keys_note('state', states)} {_keys_note('action', actions)}",)
    return replace(embodiment, notes=notes + (pairing_notes(dataset, embodiment, reasons) if states else ()))


def _clusters(features: Sequence[Feature]) -> list[Cluster]:
    return [each for feature in features for each in clusters(feature, alone=len(features) == 1)]


def _examined(cluster: Cluster, sample: Sample) -> list[Cluster]:
    """`cluster` once its values have been looked at for rotations, unless it is named as joints."""
    title = names.words(cluster.name)
    if not cluster.pose and (names.part(title) not in ("", "eef") or names.is_rate(title)):
        return [cluster]
    if names.is_rate(names.words(cluster.feature)):
        return [replace(cluster, pose=None, rotation=False)]
    cluster = recognised(cluster, sample)
    return without_quaternions(cluster, sample) if cluster.rotation else [cluster]


def _without_misread_rotations(
    matches: Mapping[Dimension, Match], measured: Sequence[Cluster]
) -> dict[Dimension, Match]:
    """Small turns look alike in every notation, so a state that is named as a rotation pairs only by name."""
    turning = {
        (cluster.feature, dim)
        for cluster in measured
        if cluster.rotation or cluster.pose
        for dim in cluster.dims[3 if cluster.pose else 0 :]
    }
    return {
        place: found for place, found in matches.items() if found.way == "name" or found.state not in turning
    }


def _pieces(
    dataset: Dataset, cluster: Cluster, matches: Mapping[Dimension, Match]
) -> Iterator[tuple[Cluster, list[Dimension]]]:
    """`cluster` in pieces, each with its states in one feature or with none."""
    by_feature: dict[str | None, list[int]] = defaultdict(list)
    for dim in cluster.dims:
        found = matches.get((cluster.feature, dim))
        by_feature[found.state[0] if found else None].append(dim)
    if cluster.pose and (None in by_feature or len(by_feature) > 1):
        position = Cluster(f"{cluster.name or 'eef'}_position", cluster.feature, cluster.dims[:3])
        if cluster.pose == "matrix" or not any((cluster.feature, dim) in matches for dim in position.dims):
            yield replace(cluster, pose=None), []
        else:
            yield from _pieces(dataset, position, matches)
            yield (
                Cluster(f"{cluster.name or 'eef'}_rotation", cluster.feature, cluster.dims[3:], None, True),
                [],
            )
        return
    largest = max(by_feature.values(), key=len)
    for key, dims in by_feature.items():
        unnamed_joints = key and not cluster.name and len(dims) > 1
        name = cluster.name if dims is largest or unnamed_joints else _rest_name(dataset, cluster, dims)
        piece = replace(cluster, name=name or ("eef" if cluster.pose else ""), dims=tuple(dims))
        yield piece, [matches[cluster.feature, dim].state for dim in dims] if key else []


def _rest_name(dataset: Dataset, cluster: Cluster, dims: Sequence[int]) -> str:
    """A name for the few `dims` that are parted from their cluster."""
    if len(dims) > 1:
        return names.joined(["other", cluster.name])
    label = names.words(dataset.features[cluster.feature].labels[dims[0]])
    return names.joined(names.essence(label) if names.stem(label) else label)


def _why_unpaired(feature: Feature, cluster: Cluster) -> str:
    if names.is_rate(names.words(feature.key) + dimension_words(feature)[cluster.dims[0]]):
        return RATE
    return ROTATION if cluster.rotation else NO_MATCH


def _keys_note(side: str, features: Sequence[Feature]) -> str:
    if not features:
        return f"No feature looks like the {side}."
    return f"The {side} is read from {', '.join(repr(feature.key) for feature in features)}."
