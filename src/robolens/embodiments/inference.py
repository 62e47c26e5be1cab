"""Infers an embodiment from a dataset, or the parts of one that a modality file or a config leaves open."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.datasets.feature_names import dimension_words
from robolens.datasets.features import Feature
from robolens.datasets.keys import action_features, find_keys, state_features
from robolens.datasets.modality import ModalityFile, has_modality_file
from robolens.embodiments.control import find_rate_controls
from robolens.embodiments.evidence import FrameSample, Relation
from robolens.embodiments.grouping import Cluster, classify_group, cluster_features, find_rotations
from robolens.embodiments.model import ActionGroup, Dimension, Embodiment, Group
from robolens.embodiments.pairing import StateMatch, match_states
from robolens.errors import RobolensError

INFERRED = "inferred"

_METHODS = {"name": "by name", "position": "by position", "motion": "by how closely they move together"}
_RATE = "velocities, deltas and torques cannot be compared with positions"
_ROTATION = "the notation of the rotation is unknown, or differs from the state's"
_NO_MATCH = "no state follows in the same units, as happens with deltas, velocities and torques"
_POSE_TEXTS = {
    "xyz_euler": "roll, pitch and yaw in radians, about the fixed x, y and z",
    "xyz_euler_degrees": "roll, pitch and yaw in degrees, about the fixed x, y and z",
    "xyz_rot6d": "the first two rows of a rotation matrix",
    "xyz_rotvec": "a rotation vector in radians",
    "xyz_quat_xyzw": "a quaternion with w last",
    "xyz_quat_wxyz": "a quaternion with w first",
}
_MAX_PAIRS_LISTED = 8


def infer_keys(
    dataset: Dataset, state_key: str | None = None, action_key: str | None = None
) -> tuple[str, str]:
    """The state key and the action key: each as given, else found from the metadata."""
    found = find_keys(dataset)
    state, action = state_key or found[0], action_key or found[1]
    if state is None or action is None:
        missing = [side for side, key in (("state", state), ("action", action)) if key is None]
        raise RobolensError(
            f"No feature of {dataset.name} looks like the {' or the '.join(missing)}. Name the "
            f"{' and '.join(missing)} key among its numeric features: {', '.join(dataset.numeric_keys)}."
        )
    return state, action


def infer_embodiment(
    dataset: Dataset, state_key: str | None = None, action_key: str | None = None
) -> Embodiment:
    """Group the dimensions by their names, and pair each action with the state that clearly follows it."""
    states = [dataset.numeric_feature(state_key)] if state_key else state_features(dataset)
    actions = [dataset.numeric_feature(action_key)] if action_key else action_features(dataset)
    sample = FrameSample(dataset, tuple(dict.fromkeys(feature.key for feature in (*states, *actions))))
    commanded = cluster_features(actions)
    if states:
        commanded = [each for cluster in commanded for each in find_rotations(cluster, sample)]
    matches = match_states(states, actions, [each for each in commanded if not each.rotation], sample)
    measured = cluster_features(states)
    matches = _without_misread_rotations(matches, measured)

    state_groups: dict[str, Group] = {}
    action_groups: dict[str, ActionGroup] = {}
    reasons: dict[str, list[str]] = {}
    for cluster, state in (piece for each in commanded for piece in _split_by_state(dataset, each, matches)):
        name = names.unused_name(cluster.name or ("joints" if state else "action"), action_groups)
        group = ActionGroup(name, cluster.feature, cluster.dims, name if state else None, pose=cluster.pose)
        action_groups[name] = _with_usual_relative(group)
        if state:
            state_groups[name] = Group(name, state[0][0], tuple(dim for _, dim in state))
            reasons[name] = list(dict.fromkeys(matches[cluster.feature, dim].method for dim in cluster.dims))
        else:
            reasons[name] = [_unpaired_reason(dataset.features[cluster.feature], cluster)]

    taken = {each for group in state_groups.values() for each in group.dimensions}
    for cluster in measured:
        if dims := tuple(dim for dim in cluster.dims if (cluster.feature, dim) not in taken):
            name = cluster.name if dims == cluster.dims else _remainder_name(dataset, cluster, dims)
            name = names.unused_name(name or "state", state_groups)
            state_groups[name] = Group(name, cluster.feature, dims)

    order = {feature.key: position for position, feature in enumerate(states)}
    in_order = sorted(state_groups.values(), key=lambda group: (order[group.feature], group.dims))
    notes = (f"{_keys_note('state', states)} {_keys_note('action', actions)}",)
    embodiment = Embodiment(
        INFERRED, tuple(in_order), tuple(action_groups.values()), notes=notes, inferred=True
    )
    return _with_rates_and_notes(embodiment, sample, reasons) if states else embodiment


def _with_usual_relative(group: ActionGroup) -> ActionGroup:
    """A paired group starts as relative, unless it is a gripper or a hand."""
    return replace(group, relative=bool(group.state and (group.pose or not names.is_gripper(group.name))))


def _without_misread_rotations(
    matches: Mapping[Dimension, StateMatch], measured: Sequence[Cluster]
) -> dict[Dimension, StateMatch]:
    """Small rotations look alike in every format, so a state named as a rotation pairs only by name."""
    rotations = {each for cluster in measured if cluster.rotation for each in cluster.dimensions}
    rotations |= {each for cluster in measured if cluster.pose for each in cluster.dimensions[3:]}
    return {action: m for action, m in matches.items() if m.method == "name" or m.state not in rotations}


def _split_by_state(
    dataset: Dataset, cluster: Cluster, matches: Mapping[Dimension, StateMatch]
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
            yield from _split_by_state(dataset, position, matches)
            name = f"{cluster.name or 'eef'}_rotation"
            yield Cluster(name, cluster.feature, cluster.dims[3:], rotation=True), []
        return
    largest = max(by_feature.values(), key=len)
    for key, dims in by_feature.items():
        unnamed_joints = key and not cluster.name and len(dims) > 1
        name = cluster.name if dims is largest or unnamed_joints else _remainder_name(dataset, cluster, dims)
        piece = replace(cluster, name=name or ("eef" if cluster.pose else ""), dims=tuple(dims))
        yield piece, [matches[cluster.feature, dim].state for dim in dims] if key else []


def _remainder_name(dataset: Dataset, cluster: Cluster, dims: Sequence[int]) -> str:
    """A name for the few `dims` that are split from their cluster."""
    if len(dims) > 1:
        return names.join_name(["other", cluster.name])
    label = names.words(dataset.features[cluster.feature].labels[dims[0]])
    return names.join_name(names.without_role(label) if names.stem(label) else label)


def _unpaired_reason(feature: Feature, cluster: Cluster) -> str:
    if names.is_rate(names.words(feature.key) + dimension_words(feature)[cluster.dims[0]]):
        return _RATE
    return _ROTATION if cluster.rotation else _NO_MATCH


def _keys_note(side: str, features: Sequence[Feature]) -> str:
    if not features:
        return f"No feature looks like the {side}."
    return f"The {side} is read from {', '.join(repr(feature.key) for feature in features)}."


def from_modality(file: ModalityFile) -> Embodiment:
    """A modality file's groups, with inferred pairs, poses and relative groups."""
    actions = tuple(ActionGroup(name, *file.locate("action", name)) for name in file.entries("action"))
    states = tuple(Group(name, *file.locate("state", name)) for name in file.entries("state"))
    notes = (f"The groups are those of {file.path.name}.",)
    embodiment = with_pairs(Embodiment(file.path.name, states, actions, notes=notes, inferred=True), file)
    return replace(embodiment, actions=tuple(map(_with_usual_relative, embodiment.actions)))


def declared_deltas(dataset: Dataset, embodiment: Embodiment) -> list[str]:
    """The names of the action groups that its config or the dataset's modality file declares to be deltas."""
    try:
        return _deltas_in(embodiment, ModalityFile.read(dataset) if has_modality_file(dataset) else None)
    except RobolensError:  # `check` reports a damaged modality file
        return []


def _deltas_in(embodiment: Embodiment, file: ModalityFile | None) -> list[str]:
    config, entries = embodiment.config, file.entries("action") if file else {}
    return [
        group.name
        for group in embodiment.actions
        if (isinstance(entry := entries.get(group.name), dict) and entry.get("absolute") is False)
        or (config and config.action_config(group.name).rep == "DELTA")
    ]


def with_pairs(embodiment: Embodiment, file: ModalityFile) -> Embodiment:
    """`embodiment` with each unpaired action group paired, where a state group clearly follows it."""
    dataset = file.dataset
    keys = tuple(dict.fromkeys(group.feature for group in (*embodiment.states, *embodiment.actions)))
    sample = FrameSample(dataset, keys)
    deltas = _deltas_in(embodiment, file)
    actions, reasons = list(embodiment.actions), {}
    for position, action in enumerate(actions):
        if action.state is None:
            reason = _RATE
            if action.name not in deltas and not _is_rate(dataset, action):
                actions[position], reason = _pair_named_group(action, embodiment, file, sample)
            reasons[action.name] = [reason]
    return _with_rates_and_notes(replace(embodiment, actions=tuple(actions)), sample, reasons, deltas)


def _pair_named_group(
    action: ActionGroup, embodiment: Embodiment, file: ModalityFile, sample: FrameSample
) -> tuple[ActionGroup, str]:
    """`action`, with its state group if it has one, and the method that paired it or the reason why not."""
    entry, posed = file.entries("action")[action.name], action
    state_key = embodiment.config and embodiment.config.action_config(action.name).state_key
    if not action.pose:
        shape = classify_group(action, sample)
        if shape.rotation or (entry.get("rotation_type") and len(action.dims) > 1 and not shape.pose):
            return action, _ROTATION
        posed = replace(action, pose=shape.pose)
    wanted = names.without_role(names.words(state_key or action.name))
    same_width = (state for state in embodiment.states if len(state.dims) == len(action.dims))
    states = [state for state in same_width if not _is_rate(file.dataset, state)]
    namesakes = [state for state in states if names.without_role(names.words(state.name)) == wanted]
    if namesakes:
        state = min(namesakes, key=lambda state: state.name != action.name)
        votes = _count_relations(posed, state, sample)
        if votes[Relation.FOLLOWS] >= votes[Relation.CONTRADICTS]:
            return replace(posed, state=state.name), "name"
    action_names = {group.name for group in embodiment.actions}
    others = [state for state in states if state.name not in action_names]
    following = [state for state in others if _mostly_follow(_count_relations(posed, state, sample))]
    if len(following) == 1:
        return replace(posed, state=following[0].name), "motion"
    return action, _NO_MATCH


def _is_rate(dataset: Dataset, group: Group) -> bool:
    own = dimension_words(dataset.features[group.feature])[group.dims[0]]
    return names.is_rate(names.words(group.name) + names.words(group.feature) + own)


def _count_relations(action: ActionGroup, state: Group, sample: FrameSample) -> Counter[Relation]:
    compared = len(action.comparable_positions)
    return Counter(sample.relations(action.dimensions[:compared], state.dimensions[:compared]))


def _mostly_follow(votes: Counter[Relation]) -> bool:
    return votes[Relation.FOLLOWS] > votes[Relation.UNRELATED] + votes[Relation.CONTRADICTS]


def _with_rates_and_notes(
    embodiment: Embodiment,
    sample: FrameSample,
    reasons: Mapping[str, Sequence[str]],
    deltas: Sequence[str] = (),
) -> Embodiment:
    """`embodiment` with its velocities and deltas found, and with notes that explain all pairs.

    Args:
        reasons: For each action group, the methods that paired it, or the one reason why it is not paired.
        deltas: The action groups that are declared to be deltas.
    """
    dataset, controls = sample.dataset, find_rate_controls(embodiment, sample, deltas)
    alike: dict[tuple[str, ...], list[ActionGroup]] = defaultdict(list)
    for name, reason in reasons.items():
        alike[tuple(reason)].append(embodiment.action(name))
    notes = [f"{each.control.capitalize()} control: {_list_pairs(dataset, each.pairs)}." for each in controls]
    for reason, groups in alike.items():
        if reason[0] not in _METHODS:
            notes.append(f"Not paired: {', '.join(group.name for group in groups)}; {reason[0]}.")
        else:
            listed = ", ".join(_describe_pair(dataset, embodiment, g, "motion" in reason) for g in groups)
            notes.append(f"Paired {' and '.join(_METHODS[method] for method in reason)}: {listed}.")
    for group in embodiment.actions:
        if embodiment.inferred and group.state and group.pose in _POSE_TEXTS:
            notes.append(f"{group.name} is read as a pose: x, y, z, then {_POSE_TEXTS[group.pose]}.")
    return replace(embodiment, rate_controls=controls, notes=(*embodiment.notes, *notes))


def _describe_pair(dataset: Dataset, embodiment: Embodiment, action: ActionGroup, in_full: bool) -> str:
    state = embodiment.state(action.state)
    if not in_full or len(action.dims) > _MAX_PAIRS_LISTED:
        return action.name if state.name == action.name else f"{action.name} with {state.name}"
    pairs = list(zip(state.dimensions, action.dimensions, strict=True))
    return f"{action.name} ({_list_pairs(dataset, pairs)})"


def _list_pairs(dataset: Dataset, pairs: Sequence[tuple[Dimension, Dimension]]) -> str:
    """As in "elbow_cmd → elbow, wrist_cmd → wrist", from (state, action) pairs."""
    listed = (
        " → ".join(dataset.features[key].labels[dim] for key, dim in reversed(pair))
        for pair in pairs[:_MAX_PAIRS_LISTED]
    )
    more = len(pairs) - _MAX_PAIRS_LISTED
    return ", ".join(listed) + f" and {more} more" * (more > 0)
