"""The base class of trainers."""

from collections.abc import Sequence

from robolens.datasets.dataset import Dataset
from robolens.registry import Plugin


class Trainer(Plugin):
    """A program that trains policies: what it reads, and how it normalises.

    Attributes:
        formats: The values of `Dataset.format` that its loader reads. To convert, export to the last one.
            Empty where robolens has no rules for its loader.
    """

    kind = "trainer"
    package = "robolens.trainers"
    formats: Sequence[str] = ()
    schemes: Sequence[str]
    clips: bool = False
    added: float = 0.0
    added_to_std: float = 0.0
    for_zero: float | None = None
    skip_episodes: str | None = None

    def recomputed_features(self, dataset: Dataset) -> list[str]:
        """The features whose stored statistics it will not reuse, and so computes when training starts."""
        return []
