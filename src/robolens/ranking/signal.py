"""`Signal`: the base class of everything that `rank` scores episodes by."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.registry import Plugin


class Signal(Plugin):
    """One way in which an episode can be suspicious. `robolens.rank` runs every registered signal.

    A subclass sets `name`, and may set `label`, `remedy` and `needs`. robolens writes the reason for a
    suspicious episode from the label, the frames around the largest value, and its dimension.
    """

    kind = "signal"
    package = "robolens.ranking.signals"

    @abstractmethod
    def score(self, rows: Mapping[str, np.ndarray], dataset: Dataset) -> float | np.ndarray:
        """How suspicious one episode is. Values below 1 are normal, and from 1 the episode is flagged.

        It is called once for each episode, in no fixed order and from several threads.

        Args:
            rows: A copy of the episode's features, each `[frames, *shape]`: those in `needs`, or the
                state and action features if `needs` is empty.
            dataset: The dataset that is being ranked, for its frame rate and its dimensions' names.

        Returns:
            One number, `[frames]`, or `[frames, dims]` for the dimensions of the first feature in `rows`.
        """
