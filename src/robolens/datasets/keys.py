"""Finds the features that hold the state and the action, by their keys."""

from collections.abc import Sequence

from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING, Feature

_WHOLE_STATES = (("observation", "state"), ("state",), ("observation", "states"), ("observations", "state"))
_WHOLE_ACTIONS = (("action",), ("actions",))
_ACTION = {"action", "actions", "act", "command", "commands", "cmd", "ctrl", "control", "target"}
_STATE = {"state", "states", "proprio", "propri", "proprioception", "qpos", "joint", "joints"}
_OBSERVED = {"observation", "observations", "obs", "pos", "position", "pose", "gripper", "eef", "ee"}
_NEITHER = {
    *("timestamp", "timestamps", "time", "mask", "pad", "is", "annotation", "language", "next", "prev"),
    *("image", "images", "depth", "camera", "intrinsics", "extrinsics", "pointcloud", "tactile", "audio"),
}
_MAX_PIECES = 64
_MAX_DIMENSIONS = 512  # more are a picture, a point cloud or an embedding


def find_keys(dataset: Dataset) -> tuple[str | None, str | None]:
    """The main state key and the main action key, each None where nothing looks like one."""
    states, actions = state_features(dataset), action_features(dataset)
    if not states or not actions:
        return (states[0].key if states else None), (actions[0].key if actions else None)
    couples = ((state, action) for state in states[:_MAX_PIECES] for action in actions[:_MAX_PIECES])
    state, action = max(couples, key=lambda couple: _pair_preference(*couple))
    return state.key, action.key


def state_features(dataset: Dataset) -> list[Feature]:
    """The feature that holds the whole state, else all that hold a piece of it."""
    if whole := _whole_feature(dataset, _WHOLE_STATES):
        return whole
    others = [each for each in _candidates(dataset) if _ACTION.isdisjoint(names.words(each.key))]
    observed = [each for each in others if not (_STATE | _OBSERVED).isdisjoint(names.words(each.key))]
    own = [each for each in observed if {"environment", "env"}.isdisjoint(names.words(each.key))]
    return own or observed


def action_features(dataset: Dataset) -> list[Feature]:
    """The feature that holds the whole action, else all that hold a piece of it."""
    pieces = [each for each in _candidates(dataset) if not _ACTION.isdisjoint(names.words(each.key))]
    return _whole_feature(dataset, _WHOLE_ACTIONS) or pieces


def _whole_feature(dataset: Dataset, spellings: Sequence[names.Words]) -> list[Feature]:
    numeric = [dataset.features[key] for key in dataset.numeric_keys]
    return [each for spelling in spellings for each in numeric if names.words(each.key) == spelling][:1]


def _candidates(dataset: Dataset) -> list[Feature]:
    return [
        feature
        for key, feature in dataset.features.items()
        if feature.is_numeric
        and key not in BOOKKEEPING
        and feature.width <= _MAX_DIMENSIONS
        and _NEITHER.isdisjoint(names.words(key))
    ]


def _pair_preference(state: Feature, action: Feature) -> tuple[int, ...]:
    """A sort key. It is highest for the arm's joint positions on both sides."""
    measured, commanded = names.words(state.key), names.words(action.key)
    return (
        not names.is_rate(measured),
        min(state.width, action.width) > 2,
        not names.is_rate(commanded),
        state.width == action.width,
        names.without_role(measured) == names.without_role(commanded),
        names.body_part(commanded) == "arm",
        action.width,
        state.width,
    )
