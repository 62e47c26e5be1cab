"""wall-x's two files: whole features in `NAME_norm_stats.json`, and named slices in a file for all robots."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.keys import find_keys
from robolens.display import names_listed
from robolens.embodiments.editing import split_into_slices
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Group
from robolens.errors import RobolensError, unknown
from robolens.files import as_int, read_json, typed_path
from robolens.formats.opening import DatasetSource
from robolens.stats.transforms import Column
from robolens.trainers import inputs
from robolens.trainers.inputs import PathLike
from robolens.trainers.place import Place
from robolens.trainers.plan import Entry, Plan, Sheet
from robolens.trainers.record import starting_entries
from robolens.trainers.result import Norms, carry_out
from robolens.trainers.scaling import WALLX
from robolens.trainers.scope import ONE_REVIEW, Scope
from robolens.verdicts.selection import ReviewSource

Keys = PathLike | Mapping[str, Mapping[str, Sequence[int]]] | None
_FIELDS = ("min", "q01", "q99", "max", "delta", "delta_q99_q01")
_FEATURE_FIELDS = ("mean", "std", "q01", "q99")
_SHAPE = '{"propri": {NAME: [START, END]}, "action": {NAME: [START, END]}}'


def norm_wallx(
    datasets: DatasetSource | Iterable[DatasetSource],
    output_dir: PathLike,
    *,
    keys: Keys = None,
    repo_id: str | None = None,
    state_key: str | None = None,
    action_key: str | None = None,
    embodiment: EmbodimentSource = None,
    check: bool = False,
    kept: bool = False,
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
    accept: str | Iterable[str] = (),
    replace: bool = False,
) -> Norms:
    """Write each dataset's `NAME_norm_stats.json`, and its entry of `all_robots_action_stats.json`.

    Args:
        keys: The slices, as a file or as its content. Without them, the groups of `embodiment`.
        repo_id: The name to store one dataset under, if not its own.
        check, kept, everything, review, allow_partial, accept, replace: As for `norm_gr00t`.
    """
    scope = Scope(check, everything, review, allow_partial, kept, accept)
    found = inputs.opened(datasets)
    return carry_out(
        plan(found, output_dir, scope, keys, repo_id, state_key, action_key, embodiment), check, replace
    )


def plan(
    datasets: Sequence[Dataset],
    output_dir: PathLike,
    scope: Scope,
    keys: Keys = None,
    repo_id: str | None = None,
    state_key: str | None = None,
    action_key: str | None = None,
    embodiment: EmbodimentSource = None,
) -> Plan:
    if repo_id is not None and (len(datasets) > 1 or not repo_id.strip()):
        raise RobolensError(
            "--repo-id takes a name, for one dataset only. Run once for each: entries add up."
        )
    if keys is not None and embodiment is not None:
        raise RobolensError("--keys and --embodiment both name the slices. Give one of them.")
    if scope.review is not None and len(datasets) > 1:
        raise RobolensError(ONE_REVIEW)
    names = [repo_id or dataset.name for dataset in datasets]
    files = [re.sub(r"[^\w.-]", "_", name) + "_norm_stats.json" for name in names]
    if twice := next((name for name, file in zip(names, files, strict=True) if files.count(file) > 1), None):
        raise RobolensError(f"Two datasets are called {twice!r}. Run once for each, with its own --repo-id.")
    path = typed_path(output_dir) / "all_robots_action_stats.json"
    sheets = []
    for name, file, dataset in zip(names, files, datasets, strict=True):
        dataset.require_unchanged()
        if dataset.format != "raw":
            inputs.as_lerobot(dataset, WALLX)
        if keys is None:
            resolved = load_embodiment(dataset, embodiment, state_key=state_key, action_key=action_key)
            resolved = split_into_slices(resolved)  # as in the keys file that is exported from it
            entries = [_entry(dataset, f"follow_{group.name}", group, False) for group in resolved.states]
            entries += [_entry(dataset, f"master_{group.name}", group, True) for group in resolved.actions]
        else:
            entries = list(_sliced(dataset, keys, inputs.main_keys(dataset, state_key, action_key)))
        place = Place(path, name, shared=True, indent=2, tidy=True)
        # A damaged file is refused here, before the work. A check reports it instead.
        stored = {} if scope.check else starting_entries(place, [dataset])
        renewed = tuple(inputs.with_stored_fields(entry, stored) for entry in entries)
        settings = inputs.key_settings(dataset, state_key, action_key)
        sheets.append(Sheet(place, scope.sources(WALLX, place, [dataset]), renewed, settings))
        _tell_where_they_go(file, sheets[-1], stored, scope)
        if scope.check and path.exists() and not path.with_name(file).exists():  # a config names one of them
            scope.warn("stats_missing", f"There is no {file}.", "Run `robolens norm wallx` to write it.")
        else:
            sheets.append(
                _features_sheet(dataset, path.with_name(file), entries, scope, state_key, action_key)
            )
    return scope.plan(WALLX, *sheets)


def _features_sheet(
    dataset: Dataset,
    path: Path,
    slices: Sequence[Entry],
    scope: Scope,
    state_key: str | None,
    action_key: str | None,
) -> Sheet:
    """The file for `norm_stats_path`: the whole state and action, each under its feature's key."""
    place, usual = Place(path, "norm_stats", indent=2, tidy=True), find_keys(dataset)
    keys = [state_key or usual[0], action_key or usual[1], *(entry.feature.key for entry in slices)]
    stored = place.entries()
    # The slices report the hazards, so these entries are given no role.
    entries = [
        inputs.feature_entry(dataset, key, _FEATURE_FIELDS, None) for key in dict.fromkeys(keys) if key
    ]
    renewed = tuple(inputs.with_stored_fields(entry, stored) for entry in entries)
    return Sheet(place, scope.sources(WALLX, place, [dataset]), renewed)


def _tell_where_they_go(file: str, slices: Sheet, stored: Mapping[str, Any], scope: Scope) -> None:
    scope.note(
        "trainer_use",
        f"{file} is for data.norm_stats_path in wall-x's training config.",
        "It describes absolute actions, so it does not fit a dof_config with _relative in a name.",
    )
    states, actions = (
        ", ".join(f"{e.name}: {len(e.dims)}" for e in slices.entries if e.is_action == side)
        for side in (False, True)
    )
    scope.note(
        "trainer_use",
        f"{slices.place.path.name} is for customized_action_statistic_dof, where wall-x scales by 0 and 1, "
        "with no error, any name that the file lacks.",
        f"Use dof_config {{{actions}}} and agent_pos_config {{{states}}}. wall-x's example calls its actions "
        "follow_*: rename them there, or give your own names with --keys.",
    )
    if others := [name for name in stored if name not in {entry.name for entry in slices.entries}]:
        message = f"{names_listed(others, 3)} of {slices.place.section} stayed as stored, and may be stale."
        scope.warn("stats_stale", message, "Name them in --keys to compute them again.")


def _entry(dataset: Dataset, name: str, group: Group, is_action: bool) -> Entry:
    view, feature = Column(group.feature, group.dims), dataset.features[group.feature]
    every = dict.fromkeys(range(len(group.dims)))
    return Entry(name, view, _FIELDS, feature, group.dims, every, is_action)


def _sliced(dataset: Dataset, keys: Any, features: tuple[str, str]) -> Iterator[Entry]:
    where = "the keys" if isinstance(keys, Mapping) else str(keys)
    slices = keys if isinstance(keys, Mapping) else read_json(typed_path(keys))
    if not isinstance(slices, Mapping):
        raise RobolensError(f"{where} should be {_SHAPE}.")
    for side, value in slices.items():
        if side not in ("propri", "action") and isinstance(value, Mapping):  # a comment does no harm
            raise unknown("group of slices", side, ["propri", "action"], "wall-x's keys")
    states, actions = slices.get("propri", {}), slices.get("action", {})
    if not isinstance(states, Mapping) or not isinstance(actions, Mapping) or not (states or actions):
        raise RobolensError(f"{where} names no slices. It should be {_SHAPE}.")
    if both := [name for name in states if name in actions]:
        raise RobolensError(
            f'{both[0]!r} stands under both "propri" and "action" in {where}, which would pool state and '
            f"action. Give it two names, such as follow_{both[0]} and master_{both[0]}."
        )
    for is_action, named in enumerate([states, actions]):
        key, width = features[is_action], dataset.features[features[is_action]].width
        for name, given in named.items():
            ends = [as_int(end) for end in given] if isinstance(given, list | tuple) else []
            if len(ends) != 2 or ends[0] is None or ends[1] is None:
                raise RobolensError(f"{name!r} in {where} should be [START, END], not {given!r:.80}.")
            if not 0 <= ends[0] < ends[1] <= width:
                raise RobolensError(
                    f"{name!r} in {where} is the slice {ends}, but {key} of {dataset.name} has {width} "
                    f"dimensions. It needs 0 <= START < END <= {width}."
                )
            yield _entry(dataset, name, Group(name, key, tuple(range(ends[0], ends[1]))), bool(is_action))
