"""`Edited`: a dataset with other task text, and with features or dimensions renamed or dropped."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from robolens import limits
from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset, Episode
from robolens.datasets.derived import DerivedDataset
from robolens.datasets.features import BOOKKEEPING, Feature, StoredFeature
from robolens.datasets.open_options import valid_fps
from robolens.display import join_names
from robolens.errors import RobolensError, unknown

Renames = Mapping[str, str] | Iterable[tuple[str, str]]


class Flag(NamedTuple):
    """A command's flag for an edit: the field of `Edits` that it sets, and how many words follow it."""

    field: str
    words: int


FLAGS = {
    "--rename-task": Flag("rename_tasks", 2),
    "--rename-feature": Flag("rename_features", 2),
    "--rename-dimension": Flag("rename_dimensions", 2),
    "--drop-feature": Flag("drop_features", 1),
    "--drop-dimension": Flag("drop_dimensions", 1),
    "--resample": Flag("resample", 1),
}


@dataclass(frozen=True)
class Edits:
    """What to change on the way into a copy. Every old name is the source's, so two names can be exchanged.

    A dimension is named by its label, as in "elbow" or "action[3]", in every feature that has it. With a
    feature's key and a colon in front, as in "action:elbow" or "action:3", it is that feature's alone.

    Attributes:
        resample: The frames per second of an even clock. `Resampled` applies it.
    """

    rename_tasks: Mapping[str, str] = field(default_factory=dict)
    rename_features: Mapping[str, str] = field(default_factory=dict)
    rename_dimensions: Mapping[str, str] = field(default_factory=dict)
    drop_features: tuple[str, ...] = ()
    drop_dimensions: tuple[str, ...] = ()
    resample: float | None = None

    @classmethod
    def of(
        cls,
        rename_tasks: Renames = (),
        rename_features: Renames = (),
        rename_dimensions: Renames = (),
        drop_features: str | Iterable[str] = (),
        drop_dimensions: str | Iterable[str] = (),
        resample: float | None = None,
    ) -> "Edits":
        """The edits that a user gave. Raises for a rate or a new name that no dataset could take."""
        if resample is not None and not 1 / limits.FPS <= valid_fps(resample) <= limits.FPS:
            raise RobolensError(
                f"A frame rate must be from {1 / limits.FPS:g} to {limits.FPS:,}, not {resample:g}."
            )
        return cls(
            _renames("task", rename_tasks),
            _renames("feature", rename_features),
            _renames("dimension", rename_dimensions),
            _names(drop_features),
            _names(drop_dimensions),
            None if resample is None else int(resample) if float(resample).is_integer() else float(resample),
        )

    def arguments(self) -> list[str]:
        """The same edits as a command's flags."""
        words = []
        for flag, (name, _) in FLAGS.items():
            if isinstance(value := getattr(self, name), Mapping):
                words += [word for pair in value.items() for word in (flag, *pair)]
            elif isinstance(value, tuple):
                words += [word for each in value for word in (flag, each)]
            elif value:
                words += [flag, f"{value:g}"]
        return words

    def require_known(self, datasets: Sequence[Dataset]) -> None:
        """Raise unless at least one of `datasets` has each old name."""
        where = join_names([each.name for each in datasets])
        tasks = dict.fromkeys(text for each in datasets for text in task_texts(each))
        if absent := [text for text in self.rename_tasks if text not in tasks]:
            raise unknown("task", absent[0], tasks, where)
        features = [feature for each in datasets for feature in editable_features(each)]
        keys = dict.fromkeys(feature.key for feature in features)
        for key in (*self.rename_features, *self.drop_features, *self.rename_features.values()):
            if key in BOOKKEEPING:
                raise RobolensError(f"Every copy has a column {key} of its own, so no edit can name that.")
        if absent := [key for key in (*self.rename_features, *self.drop_features) if key not in keys]:
            raise unknown("feature", absent[0], keys, where)
        for name in (*self.rename_dimensions, *self.drop_dimensions):
            if not any(named_dimensions(feature, name) for feature in features):
                labels = (label for feature in features if feature.is_numeric for label in feature.labels)
                raise unknown("dimension", name, dict.fromkeys(labels), where)
        for kind, renamed, dropped in (
            ("feature", self.rename_features, self.drop_features),
            ("dimension", self.rename_dimensions, self.drop_dimensions),
        ):
            if both := [name for name in dropped if name in renamed]:
                raise RobolensError(f"The {kind} {both[0]!r} is both renamed and dropped. Choose one.")


class Edited(DerivedDataset):
    """`source` with those of the `edits` that name something of it.

    Attributes:
        episode_tasks: By id, a text that takes the place of all tasks of that episode.
    """

    def __init__(self, source: Dataset, edits: Edits, episode_tasks: Mapping[int, str] | None = None) -> None:
        super().__init__([source])
        self.source, self.edits, self.episode_tasks = source, edits, episode_tasks or {}
        self.features: dict[str, Feature] = {}
        self._from_source: dict[str, StoredFeature] = {}
        for old in (each for each in source.features.values() if each.key not in edits.drop_features):
            if (key := edits.rename_features.get(old.key, old.key)) in self.features:
                raise RobolensError(
                    f"{source.name} would have two features {key!r}: {self._from_source[key].key} and "
                    f"{old.key}. Choose another name, or drop one of them."
                )
            self.features[key], self._from_source[key] = _edit_feature(old, key, edits)
        texts = (*map(self.renamed_task, source.tasks.values()), *self.episode_tasks.values())
        self.tasks = dict(enumerate(dict.fromkeys(texts)))

    def renamed_task(self, text: str) -> str:
        """A task's new text, or its own."""
        return self.edits.rename_tasks.get(text, text)

    @cached_property
    def episodes(self) -> Mapping[int, Episode]:
        if not (self.edits.rename_tasks or self.episode_tasks):
            return self.source.episodes

        def tasks(each: Episode) -> tuple[str, ...]:
            own = self.episode_tasks.get(each.id)
            return tuple(dict.fromkeys(map(self.renamed_task, [own] if own else each.tasks)))

        return {id: replace(each, tasks=tasks(each)) for id, each in self.source.episodes.items()}

    def stored_feature(self, episode: int, key: str) -> StoredFeature:
        own = self._from_source[key]
        return self.source.stored_feature(episode, own.key).selecting(own.dims)

    def _source_key(self, key: str) -> str:
        return self._from_source[key].key

    def _settings(self) -> object:
        return self.edits, self.episode_tasks

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        return [_EditedPart(part, self._from_source) for part in self.source.parts(episodes)]


def task_texts(dataset: Dataset) -> list[str]:
    """Each text in its table of tasks, or that an episode has."""
    of_episodes = (text for episode in dataset.episodes.values() for text in episode.tasks)
    return list(dict.fromkeys([*dataset.tasks.values(), *of_episodes]))


def editable_features(dataset: Dataset) -> list[Feature]:
    """All but the timestamp and the indices, which a copy makes anew."""
    return [feature for key, feature in dataset.features.items() if key not in BOOKKEEPING]


def named_dimensions(feature: Feature, name: str) -> list[int]:
    """The positions in `feature` that `name` stands for. See `Edits`."""
    if not feature.is_numeric or feature.key in BOOKKEEPING:
        return []
    own = name.removeprefix(f"{feature.key}:")
    spellings = [feature.labels, feature.names, [*map(str, range(feature.width))] if own != name else []]
    return next(filter(None, ([at for at, each in enumerate(s) if each == own] for s in spellings)), [])


@dataclass(frozen=True)
class _EditedPart:
    part: Part
    features: Mapping[str, StoredFeature]

    @property
    def rows(self) -> int:
        return self.part.rows

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        wanted = {key: self.features[key] for key in keys}
        for block in self.part.blocks([each.key for each in wanted.values()]):
            columns = {key: each.values(block[each.key]) for key, each in wanted.items() if block.rows}
            yield replace(block, columns=columns)


def _names(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _renames(kind: str, given: Renames) -> dict[str, str]:
    renames: dict[str, str] = {}
    for old, typed in given.items() if isinstance(given, Mapping) else given:
        if not (new := typed.strip()):
            raise RobolensError(f"The new name of the {kind} {old!r} is empty. Give some text.")
        if len(new) > limits.NOTE_CHARACTERS:
            raise RobolensError(f"A new {kind} is past the limit of {limits.NOTE_CHARACTERS:,} characters.")
        if kind == "feature" and (not new.isprintable() or set(new) & set("/\\")):
            raise RobolensError(f"LeRobot takes no slash or control character in a key such as {new!r}.")
        if renames.setdefault(old, new) != new:
            raise RobolensError(f"The {kind} {old!r} is renamed to both {renames[old]!r} and {new!r}.")
    return renames


def _edit_feature(old: Feature, key: str, edits: Edits) -> tuple[Feature, StoredFeature]:
    dropped = {at for name in edits.drop_dimensions for at in named_dimensions(old, name)}
    renamed = {at: new for name, new in edits.rename_dimensions.items() for at in named_dimensions(old, name)}
    if not (dropped or renamed):
        return replace(old, key=key), StoredFeature(old.key)
    if len(dropped) == old.width:
        raise RobolensError(
            f"No dimension of {old.key} would be left. Give --drop-feature {old.key} instead."
        )
    if dropped and len(old.shape) > 1:
        raise RobolensError(
            f"{old.key} has the shape {list(old.shape)}, so single dimensions cannot be dropped from it. "
            "Name the other features, as in action:NAME, or drop the whole feature."
        )
    dims = [at for at in range(old.width) if at not in dropped]
    before = old.names or (old.labels if renamed else ())
    names = tuple(renamed.get(at, before[at]) for at in dims) if before else ()
    counts = Counter(names)
    if twice := [new for new in renamed.values() if counts[new] > 1]:
        raise RobolensError(f"{old.key} would have two dimensions {twice[0]!r}. Choose another name.")
    shape = (len(dims),) if dropped else old.shape
    declared = _edit_entry(old, dims, names) | {"shape": list(shape)}
    return Feature(key, old.dtype, shape, names, declared), StoredFeature(
        old.key, (*dims,) if dropped else None
    )


def _edit_entry(old: Feature, dims: Collection[int], names: Sequence[str]) -> dict[str, Any]:
    """`declared` with only the items of `dims` in each list that has one for each dimension."""
    entry = {
        name: [value[at] for at in dims] if isinstance(value, list) and len(value) == old.width else value
        for name, value in old.declared.items()
    }
    sections = old.declared.get("names")
    if not (old.names and isinstance(sections, dict) and all(type(s) is list for s in sections.values())):
        return entry | {"names": list(names) or None}
    owners = [section for section, listed in sections.items() for _ in listed]
    grouped: dict[str, list[str]] = {}
    for at, name in zip(dims, names, strict=True) if len(owners) == old.width else ():
        grouped.setdefault(owners[at], []).append(name)
    return entry | {"names": grouped or list(names)}
