"""The curves that `rank` looks at: every dimension of the state, then of the action."""

import re
from dataclasses import dataclass

import numpy as np

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.ranking.columns import Columns

_GRIPPER = re.compile("grip|finger|hand|thumb|jaw|claw", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Joints:
    """Curves by position.

    Attributes:
        states: How many of the curves, the first ones, are the state's.
        followers: `[pairs]`, the state's curve in each pair; `leaders` has the action's.
        named_gripper: `[curves]`, whether its name or its group's says that it grasps.
    """

    columns: Columns
    states: int
    followers: np.ndarray
    leaders: np.ndarray
    named_gripper: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, embodiment: Embodiment) -> "Joints":
        states, actions = (
            {(group.feature, dim): group.name for group in groups for dim in group.dims}
            for groups in (embodiment.states, embodiment.actions)
        )
        places = [*sorted(states), *sorted(actions)]
        if not places:
            raise RobolensError(
                f"{dataset.name} has no state or action to rank by. Give --state-key or --action-key "
                f"from: {', '.join(dataset.numeric_keys)}."
            )
        if len(places) > limits.RANKED_DIMENSIONS:
            raise RobolensError(
                f"The state and action of {dataset.name} have {len(places):,} dimensions, and at most "
                f"{limits.RANKED_DIMENSIONS:,} can be ranked by. Name those that matter with --embodiment."
            )
        columns = Columns.of(dataset, places)
        groups = [(states if at < len(states) else actions)[place] for at, place in enumerate(places)]
        paired = embodiment.comparable_pairs
        followers = [places.index(state) for state, _ in paired]
        leaders = [places.index(action, len(states)) for _, action in paired]
        named = [bool(_GRIPPER.search(f"{a} {b}")) for a, b in zip(columns.labels, groups, strict=True)]
        return cls(columns, len(states), np.array(followers, int), np.array(leaders, int), np.array(named))

    @property
    def sides(self) -> dict[str, slice]:
        """The curves of the state and of the action, where it has any."""
        both = {"state": slice(0, self.states), "action": slice(self.states, self.columns.width)}
        return {name: side for name, side in both.items() if side.stop > side.start}

    @property
    def measured(self) -> slice:
        """The curves that say where the robot is: the state's, else the action's."""
        return next(iter(self.sides.values()))

    def label(self, curve: int) -> str:
        return self.columns.labels[curve]

    def name(self, curve: int) -> str:
        """For the middle of a sentence, as in "the measured elbow"."""
        return f"the {'measured' if curve < self.states else 'commanded'} {self.label(curve)}"
