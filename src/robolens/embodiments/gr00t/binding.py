"""Combines a GR00T config with a dataset's modality file into an embodiment."""

from dataclasses import replace

from robolens.datasets.dataset import Dataset
from robolens.datasets.modality import ModalityFile, has_modality_file, modality_path
from robolens.embodiments.gr00t.config import ActionConfig, Config, Modality, PoseFormat
from robolens.embodiments.gr00t.tags import TAG_NAMES
from robolens.embodiments.model import POSE_WIDTHS, ActionGroup, Embodiment, Encoding, Group, Pose
from robolens.embodiments.validation import validate_embodiment
from robolens.errors import RobolensError

POSES: dict[PoseFormat, Pose] = {"XYZ_ROT6D": "xyz_rot6d", "XYZ_ROTVEC": "xyz_rotvec", "DEFAULT": "matrix"}


def from_config(dataset: Dataset, config: Config) -> Embodiment:
    """The embodiment that GR00T would train with. It reads no rows, and pairs only relative groups."""
    name = TAG_NAMES[config.tag]
    if modality_path(dataset) and not has_modality_file(dataset):
        raise RobolensError(
            f"{modality_path(dataset)} does not exist, and the config of {name} needs it to find its groups "
            f"({', '.join(config.action.keys)}). Copy one there, or export one from the explorer's "
            "Embodiment view."
        )
    file = ModalityFile.read(dataset)
    actions = tuple(_action_group(key, file, config) for key in config.action.keys)
    # A config that was guessed from a fingerprint lists no states.
    named = [action.state for action in actions if action.state and action.state not in config.state.keys]
    states = tuple(
        Group(key, *file.locate("state", key), encoding=_encoding(key, config.state))
        for key in (*config.state.keys, *dict.fromkeys(named))
    )
    notes = (f"The groups are those of GR00T's {name} config, with the slices in meta/modality.json.",)
    embodiment = Embodiment(name, states, actions, config.action.steps, config.state.steps, notes)
    return validate_embodiment(dataset, replace(embodiment, config=config, base_config=config))


def with_matching_config(embodiment: Embodiment) -> Embodiment:
    """`embodiment` with its own steps in its config, or with no config if that describes other groups."""
    config = embodiment.config
    if config is None:
        return embodiment
    if not _describes(config, embodiment):
        return replace(embodiment, config=None, base_config=embodiment.base_config or config)
    state = replace(config.state, steps=embodiment.state_steps)
    action = replace(config.action, steps=embodiment.action_steps)
    return replace(embodiment, config=replace(config, state=state, action=action))


def is_learned_as(group: ActionGroup, action_config: ActionConfig) -> bool:
    """Whether GR00T, with `action_config`, learns the group as the embodiment says."""
    if action_config.rep != "RELATIVE":
        return not group.relative
    state = action_config.state_key or group.name
    return group.relative and group.state == state and group.pose == _pose(action_config)


def _describes(config: Config, embodiment: Embodiment) -> bool:
    sides = ((config.state, embodiment.states), (config.action, embodiment.actions))
    return all(
        modality.keys == tuple(group.name for group in groups)
        and all(group.dims and group.span for group in groups)
        and all(group.encoding == _encoding(group.name, modality) for group in groups)
        for modality, groups in sides
    ) and all(is_learned_as(group, config.action_config(group.name)) for group in embodiment.actions)


def _pose(action_config: ActionConfig) -> Pose | None:
    return POSES[action_config.format] if action_config.type == "EEF" else None


def _action_group(key: str, file: ModalityFile, config: Config) -> ActionGroup:
    (feature, dims), action_config = file.locate("action", key), config.action_config(key)
    relative, pose = action_config.rep == "RELATIVE", _pose(action_config)
    if pose and not relative and len(dims) != POSE_WIDTHS[pose]:
        pose = None  # GR00T takes the format into account only for what is relative
    state = (action_config.state_key or key) if relative else None
    return ActionGroup(key, feature, dims, state, relative, pose, encoding=_encoding(key, config.action))


def _encoding(key: str, modality: Modality) -> Encoding | None:
    if key in modality.sin_cos_keys:
        return "sin_cos"
    return "mean_std" if key in modality.mean_std_keys else None
