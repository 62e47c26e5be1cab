"""`load_embodiment`: turns a tag, a file or nothing into an embodiment that fits the dataset."""

import os
from dataclasses import replace

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.datasets.keys import find_keys
from robolens.datasets.modality import ModalityFile, has_modality_file
from robolens.embodiments.gr00t.binding import from_config, with_matching_config
from robolens.embodiments.gr00t.config import Config
from robolens.embodiments.gr00t.config_file import load_config
from robolens.embodiments.gr00t.tags import BUILT_IN, TAG_NAMES, TAGS, find_tag
from robolens.embodiments.inference import INFERRED, from_modality, infer_embodiment, with_pairs
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import from_document, is_saved
from robolens.embodiments.validation import validate_embodiment
from robolens.errors import CancelledError, DatasetChangedError, RobolensError, unknown
from robolens.files import as_int, read_json, typed_path
from robolens.formats.opening import DatasetSource, open_dataset

EmbodimentSource = str | os.PathLike[str] | Embodiment | None


def load_embodiment(
    dataset: DatasetSource,
    source: EmbodimentSource = None,
    *,
    state_key: str | None = None,
    action_key: str | None = None,
    horizon: int | None = None,
    run_config: bool = True,
) -> Embodiment:
    """The embodiment that `source` names, checked against `dataset`.

    Args:
        source: A GR00T tag, a GR00T config file, a saved embodiment, a modality file or "inferred".
            Without one, the groups are those of the dataset's `meta/modality.json`, else inferred.
        state_key: The feature to read the state from, in place of the usual one.
        action_key: The same for the action.
        horizon: The number of steps in an action window, in place of the embodiment's own.
        run_config: False refuses a config file, which is Python code.
    """
    dataset = open_dataset(dataset)
    if not isinstance(source, str | os.PathLike | Embodiment | None):
        raise RobolensError(f"An embodiment is named by a tag or a file, not by {source!r}.")
    usual_state, usual_action = find_keys(dataset) if state_key or action_key else (None, None)
    state_key = None if state_key == usual_state else state_key
    action_key = None if action_key == usual_action else action_key
    if source is None and has_modality_file(dataset) and not (state_key or action_key):
        embodiment = _from_own_modality(dataset)
    elif source is None or (isinstance(source, str) and source.strip().lower() == INFERRED):
        embodiment = infer_embodiment(dataset, state_key, action_key)
    else:
        named = source if isinstance(source, Embodiment) else _load_named(dataset, source, run_config)
        embodiment = _with_features(named, state_key, action_key)
    origin = "" if source is None or isinstance(source, Embodiment) else os.fspath(source)
    return validate_embodiment(dataset, with_matching_config(with_horizon(embodiment, horizon)), origin)


def embodiment_or_none(dataset: Dataset, source: EmbodimentSource = None) -> Embodiment | None:
    """The one that `source` names; else the dataset's own if that fits; else an inferred one, or None."""
    if source is not None:
        return load_embodiment(dataset, source)
    for each in (None, INFERRED):
        try:
            return load_embodiment(dataset, each)
        except (CancelledError, DatasetChangedError):
            raise
        except RobolensError:
            continue
    return None


def with_horizon(embodiment: Embodiment, horizon: int | None) -> Embodiment:
    """`embodiment` with `horizon` steps, one a frame. Its own steps stay if there are that many."""
    if horizon is None or horizon == embodiment.horizon:
        return embodiment
    count = as_int(str(horizon))
    if count is None or not 1 <= count <= limits.HORIZON:
        raise RobolensError(f"The horizon must be from 1 to {limits.HORIZON:,} steps, not {horizon}.")
    first = embodiment.action_steps[0] if embodiment.action_steps else 0
    return with_matching_config(replace(embodiment, action_steps=tuple(range(first, first + count))))


def fitting_tags(dataset: Dataset) -> list[str]:
    """The names of the built-in tags that fit the dataset's modality file."""

    def fits(config: Config) -> bool:
        try:
            return bool(from_config(dataset, config))
        except RobolensError:
            return False

    return [TAG_NAMES[tag] for tag, config in BUILT_IN.items() if fits(config)]


def _from_own_modality(dataset: Dataset) -> Embodiment:
    try:
        return from_modality(ModalityFile.read(dataset))
    except RobolensError as error:
        raise RobolensError(f"{error} To go without that file, use the embodiment {INFERRED!r}.") from None


def _load_named(dataset: Dataset, source: str | os.PathLike[str], run_config: bool) -> Embodiment:
    text = os.fspath(source)
    if isinstance(source, str) and find_tag(text):
        return _from_gr00t(dataset, load_config(text))
    path = typed_path(text)
    if path.suffix.lower() == ".py":
        if not run_config:
            raise RobolensError(
                f"{path.name} is Python code, which runs only when it is named on the command line or in "
                "Python. Start robolens with --embodiment FILE."
            )
        return _from_gr00t(dataset, load_config(path=path))
    if path.name == text and path.suffix.lower() != ".json" and not os.path.lexists(path):
        raise unknown("embodiment tag or file", text, [*TAGS, INFERRED])
    if "\0" in text or not text:
        raise RobolensError(f"{text!r} is not a path. Give a tag, or the path of a file.")
    document = read_json(path)
    if not is_saved(document):
        return from_modality(ModalityFile.read(dataset, path))
    return replace(from_document(document, str(path)), notes=(f"The groups are those saved in {path.name}.",))


def _from_gr00t(dataset: Dataset, config: Config) -> Embodiment:
    return with_pairs(from_config(dataset, config), ModalityFile.read(dataset))


def _with_features(embodiment: Embodiment, state_key: str | None, action_key: str | None) -> Embodiment:
    """`embodiment` with each key in place of its side's first feature, unless a group reads that key."""
    states, actions = (
        {groups[0].feature: key} if key and groups and all(g.feature != key for g in groups) else {}
        for groups, key in ((embodiment.states, state_key), (embodiment.actions, action_key))
    )
    return replace(
        embodiment,
        states=tuple(replace(g, feature=states.get(g.feature, g.feature)) for g in embodiment.states),
        actions=tuple(replace(g, feature=actions.get(g.feature, g.feature)) for g in embodiment.actions),
        # Another feature may be a position where this one was a velocity.
        rate_controls=tuple(
            each
            for each in embodiment.rate_controls
            if each.state_feature not in states and each.action_feature not in actions
        ),
    )
