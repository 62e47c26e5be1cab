"""wall-x's `all_robots_action_stats.json`: named slices of the state and the action, by repo id."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.opening import DatasetSource
from robolens.embodiments.model import Group
from robolens.embodiments.resolve import EmbodimentSource, load_embodiment
from robolens.embodiments.slices import in_slices
from robolens.errors import RobolensError, unknown
from robolens.files import as_int, read_json, typed_path
from robolens.stats.views import Column
from robolens.trainers import inputs
from robolens.trainers.inputs import PathLike
from robolens.trainers.place import Place
from robolens.trainers.plan import Entry, Plan, Sheet
from robolens.trainers.result import Norms, carry_out
from robolens.trainers.scaling import WALLX
from robolens.trainers.scope import ONE_REVIEW, Scope
from robolens.verdicts.selection import ReviewSource

Keys = PathLike | Mapping[str, Mapping[str, Sequence[int]]] | None
_FIELDS = ("min", "q01", "q99", "max", "delta", "delta_q99_q01")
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
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
) -> Norms:
    """Write each dataset's entry of `all_robots_action_stats.json` in `output_dir`. Other entries stay.

    Args:
        keys: The slices, as a file or as its content. Without them, the groups of `embodiment`.
        repo_id: The name to store one dataset under, if not its own.
        check, everything, review, allow_partial: As for `norm_gr00t`.
    """
    scope = Scope(check, everything, review, allow_partial)
    found = inputs.opened(datasets)
    return carry_out(plan(found, output_dir, scope, keys, repo_id, state_key, action_key, embodiment), check)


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
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise RobolensError(f"Two datasets are called {twice!r}. Run once for each, with its own --repo-id.")
    path = typed_path(output_dir) / "all_robots_action_stats.json"
    sheets = []
    for name, dataset in zip(names, datasets, strict=True):
        if dataset.format != "raw":
            inputs.as_lerobot(dataset, WALLX)
        if keys is None:
            resolved = load_embodiment(dataset, embodiment, state_key=state_key, action_key=action_key)
            resolved = in_slices(resolved)  # as in the keys file that is exported from it
            entries = [_entry(dataset, f"follow_{group.name}", group, False) for group in resolved.states]
            entries += [_entry(dataset, f"master_{group.name}", group, True) for group in resolved.actions]
        else:
            entries = list(_sliced(dataset, keys, inputs.main_keys(dataset, state_key, action_key)))
        place = Place(path, name, shared=True, indent=2, tidy=True)
        if not scope.check:
            place.document()  # a damaged file is refused before the work, not after it
        sheets.append(Sheet(place, scope.sources(place, [dataset]), tuple(entries)))
    return scope.plan(WALLX, *sheets)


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
