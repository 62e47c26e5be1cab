"""The base class of trainers. The command line, `check` and the Normalisation page use only this."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Embodiment
from robolens.findings import Action
from robolens.registry import Plugin
from robolens.trainers.scaling import Scaling, Scheme
from robolens.trainers.stats_file import JsonEntries, StatsFile

if TYPE_CHECKING:  # that module imports this one
    from robolens.trainers.planner import Planner


@dataclass(frozen=True)
class TrainerOption:
    """An option of `robolens norm NAME`. `name` is its keyword in `Trainer.plan_files`.

    Attributes:
        type: `bool` makes it a flag.
        spellings: How it is typed, where that is not `--name`.
    """

    name: str
    metavar: str | None
    help: str
    type: Any = str
    required: bool = False
    multiple: bool = False
    spellings: tuple[str, ...] = ()

    @property
    def flags(self) -> tuple[str, ...]:
        return self.spellings or (f"--{self.name.replace('_', '-')}",)


EMBODIMENT_OPTION = TrainerOption(
    "embodiment",
    "TAG|FILE",
    "A GR00T tag, a GR00T config file or a saved embodiment. Without it, one is inferred.",
)
KEY_OPTIONS = (
    TrainerOption("state_key", "KEY", "The state's feature, if not the usual one."),
    TrainerOption("action_key", "KEY", "The action's feature, if not the usual one."),
)


@dataclass(frozen=True)
class NormChoices:
    """What a user has chosen on the Normalisation page, in terms that fit every trainer.

    Attributes:
        is_named: Whether a command line can give `embodiment` without a new file.
        relative_dims: The text for the trainer's `relative_dims_option`.
    """

    dataset: Dataset
    embodiment: Embodiment
    is_named: bool
    relative: bool
    relative_dims: str = ""


class Trainer(Plugin):
    """A program that trains policies: what it reads, how it normalises, and the files that it needs for that.

    A subclass's docstring is the help text of `robolens norm NAME`.

    Attributes:
        formats: The values of `Dataset.format` that its loader reads. To convert, export to the last one.
            Empty where robolens has no rules for its loader.
        schemes: The ways of normalising that it offers, its default first.
        options: What `plan_files` takes besides the datasets and the folder.
        dataset_flags: Options that may name the dataset, in place of the argument.
        takes_several: Whether one run takes several datasets.
        writes_into_dataset: Whether its files belong in the dataset's `metadata_folder`.
        follows_embodiment: Whether the embodiment gives its horizon and says which actions are relative.
        relative_dims_option: The name of the option that says which dimensions are relative.
        unrecorded_files: Files that show by being there that it was used, even with no record.
        own_key: A top-level key that shows that a stored file was written for it.
        skip_remedy: How to make it skip the episodes `{dropped}`, if it can.
    """

    kind = "trainer"
    package = "robolens.trainers"
    formats: Sequence[str] = ()
    schemes: Sequence[Scheme]
    scaling: Scaling
    options: Sequence[TrainerOption]
    dataset_flags: Sequence[str] = ()
    takes_several: bool = False
    writes_into_dataset: bool = False
    follows_embodiment: bool = False
    relative_dims_option: str | None = None
    unrecorded_files: Sequence[str] = ()
    own_key: str | None = None
    skip_remedy: str | None = None

    @abstractmethod
    def plan_files(
        self, planner: "Planner", datasets: Sequence[Dataset], folder: Path, *args: Any, **options: Any
    ) -> Iterable[StatsFile]:
        """Its files in `folder`, with the entries that they are to hold. Findings go to `planner`.

        A subclass takes each of its `options` as a parameter.
        """

    def norm_action(self, settings: Mapping[str, Any] | None = None) -> Action:
        """The command that writes its files in the dataset, with the `settings` of a record."""
        words = ["norm", self.name, "DATASET"]
        if settings and self.relative_dims_option in settings:
            words.append("--relative")
        for name, value in (settings or {}).items():
            flag = f"--{name.replace('_', '-')}"
            for each in (value or [""]) if isinstance(value, list) else [value]:
                words += [flag] if each is True else [flag, str(each)]
        return Action(f"Write {self.label}'s statistics", tuple(words))

    # For `robolens check`

    def stored_files(
        self, planner: "Planner", dataset: Dataset, embodiment: Embodiment | None, is_chosen: bool
    ) -> Iterable[tuple[StatsFile, JsonEntries]]:
        """Its files in the dataset's `metadata_folder` that can be compared, each with its content."""
        return ()

    def recomputed_features(self, dataset: Dataset) -> list[str]:
        """The features whose stored statistics it will not reuse, and so computes when training starts."""
        return []

    # For the Normalisation page

    @abstractmethod
    def options_for(self, choices: NormChoices) -> dict[str, Any]:
        """The `options` that carry out `choices`, apart from the state and action keys."""

    def supports_relative(self, embodiment: Embodiment | None) -> bool:
        """Whether it can learn actions relative to the state."""
        return self.relative_dims_option is not None

    def default_relative_dims(self, dataset: Dataset, embodiment: Embodiment | None) -> str:
        """The text that `relative_dims_option` starts with."""
        return ""

    def find_stored_embodiment(
        self, dataset: Dataset, folder: Path, saved: str | None
    ) -> Mapping[str, Any] | None:
        """The `embodiment` and `horizon` that give the relative statistics in `folder`, if those show them.

        Args:
            saved: The path of the embodiment that is saved beside them.
        """
        return None
