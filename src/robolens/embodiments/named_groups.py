"""Pairing for groups that a modality file or a config has already named."""

from collections import Counter
from dataclasses import replace

from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.datasets.modality import ModalityFile
from robolens.embodiments.evidence import Relation, Sample
from robolens.embodiments.grouping import Cluster, clusters, described, dimension_words
from robolens.embodiments.model import ActionGroup, Dimension, Embodiment, Group
from robolens.embodiments.notes import NO_MATCH, RATE, ROTATION, pairing_notes
from robolens.embodiments.rotations import recognised


def from_modality(file: ModalityFile) -> Embodiment:
    """A modality file's groups, with what it leaves open inferred: pairs, poses, and what is relative."""
    actions = tuple(ActionGroup(name, *file.locate("action", name)) for name in file.entries("action"))
    states = tuple(Group(name, *file.locate("state", name)) for name in file.entries("state"))
    notes = (f"The groups are those of {file.path.name}.",)
    embodiment = Embodiment(file.path.name, states, actions, notes=notes, inferred=True)
    embodiment = with_pairs(embodiment, file)
    actions = tuple(
        replace(group, relative=bool(group.state and (group.pose or not names.is_gripper(group.name))))
        for group in embodiment.actions
    )
    return replace(embodiment, actions=actions)


def with_pairs(embodiment: Embodiment, file: ModalityFile) -> Embodiment:
    """`embodiment` with each unpaired action group paired, where a state group surely follows it."""
    dataset = file.dataset
    keys = tuple(dict.fromkeys(group.feature for group in (*embodiment.states, *embodiment.actions)))
    sample = Sample(dataset, keys)
    actions, reasons = list(embodiment.actions), {}
    for position, action in enumerate(actions):
        if action.state is None:
            actions[position], reason = _paired(action, embodiment, file, sample)
            reasons[action.name] = [reason]
    embodiment = replace(embodiment, actions=tuple(actions))
    return replace(embodiment, notes=embodiment.notes + pairing_notes(dataset, embodiment, reasons))


def _paired(
    action: ActionGroup, embodiment: Embodiment, file: ModalityFile, sample: Sample
) -> tuple[ActionGroup, str]:
    entry = file.entries("action")[action.name]
    how = embodiment.config.action_config(action.name) if embodiment.config else None
    if entry.get("absolute") is False or (how and how.rep == "DELTA") or _is_rate(file.dataset, action):
        return action, RATE
    if not action.pose:
        shape = _shape(file.dataset, action, sample)
        if shape.rotation or (entry.get("rotation_type") and len(action.dims) > 1 and not shape.pose):
            return action, ROTATION
        posed = replace(action, pose=shape.pose)
    else:
        posed = action
    wanted = names.essence(names.words(how.state_key if how and how.state_key else action.name))
    states = [
        s for s in embodiment.states if len(s.dims) == len(action.dims) and not _is_rate(file.dataset, s)
    ]
    namesakes = [state for state in states if names.essence(names.words(state.name)) == wanted]
    if namesakes:
        state = min(namesakes, key=lambda state: state.name != action.name)
        votes = _votes(posed, state, sample)
        if votes[Relation.FOLLOWS] >= votes[Relation.CONTRADICTS]:
            return replace(posed, state=state.name), "name"
    spoken_for = {group.name for group in embodiment.actions}
    others = [state for state in states if state.name not in spoken_for]
    following = [state for state in others if _mostly_follow(_votes(posed, state, sample))]
    if len(following) == 1:
        return replace(posed, state=following[0].name), "motion"
    return action, NO_MATCH


def _shape(dataset: Dataset, group: Group, sample: Sample) -> Cluster:
    """Whether the group is joints, a pose or a rotation: by its dimensions' names, its own, or its values."""
    for cluster in clusters(dataset.features[group.feature], alone=True):
        if cluster.dims == group.dims and (cluster.pose or cluster.rotation):
            return recognised(cluster, sample)
    title = names.words(group.name)
    cluster = described(Cluster(group.name, group.feature, group.dims), group.name, title)
    return recognised(cluster, sample)


def _is_rate(dataset: Dataset, group: Group) -> bool:
    own = dimension_words(dataset.features[group.feature])[group.dims[0]]
    return names.is_rate(names.words(group.name) + names.words(group.feature) + own)


def _votes(action: ActionGroup, state: Group, sample: Sample) -> Counter[Relation]:
    def places(group: Group) -> list[Dimension]:
        return [(group.feature, group.dims[position]) for position in action.comparable_positions]

    return Counter(sample.relations(places(action), places(state)))


def _mostly_follow(votes: Counter[Relation]) -> bool:
    return votes[Relation.FOLLOWS] > votes[Relation.UNRELATED] + votes[Relation.CONTRADICTS]
