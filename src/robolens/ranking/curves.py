"""Which dimensions of a dataset a ranking reads, and how it reads them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

import numpy as np

from robolens import limits
from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.feature_names import is_rate, words
from robolens.embodiments.model import Dimension, Embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding

CLOCK = "timestamp"
_GRIPPER = re.compile("grip|finger|hand|thumb|jaw|claw", re.IGNORECASE)

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class SelectedDimensions:
    """Dimensions of one or more features, in a fixed order, with a label for each."""

    dimensions: tuple[Dimension, ...]
    labels: tuple[str, ...]

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for key, _ in self.dimensions))

    @property
    def width(self) -> int:
        return len(self.dimensions)

    def by_feature(self, block: Block) -> list[np.ndarray]:
        """`[rows, dims]` for each run of dimensions in one feature. A whole feature is not copied."""
        arrays = []
        for key, run in groupby(self.dimensions, key=lambda dimension: dimension[0]):
            values, dims = block.flat(key), [dim for _, dim in run]
            arrays.append(values if dims == list(range(values.shape[1])) else values[:, dims])
        return arrays


def select_dimensions(dataset: Dataset, dimensions: Iterable[Dimension]) -> SelectedDimensions:
    listed = tuple(dimensions)
    return SelectedDimensions(listed, tuple(dataset.features[key].labels[dim] for key, dim in listed))


@dataclass(frozen=True, eq=False)
class CurveLayout(SelectedDimensions):
    """The curves of `rank`: every dimension of the state, then of the action. A curve is an index in it.

    Attributes:
        state_count: The number of state curves.
        paired_states: `[pairs]`, the state curve of each pair.
        paired_actions: `[pairs]`, the action curve of each pair.
        is_rate_pair: `[pairs]`, whether the action is a velocity or a delta.
        is_timed_pair: `[pairs]`, whether it is a velocity, and the frames have timestamps.
        groups: The name of each curve's group.
        has_gripper_name: `[curves]`, whether its name or its group's name is that of a gripper or hand.
        has_rate_name: `[curves]`, whether it is named as a velocity, a delta or an effort.
    """

    state_count: int
    paired_states: np.ndarray
    paired_actions: np.ndarray
    is_rate_pair: np.ndarray
    is_timed_pair: np.ndarray
    groups: tuple[str, ...]
    has_gripper_name: np.ndarray
    has_rate_name: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, embodiment: Embodiment) -> "CurveLayout":
        states, actions = (
            sorted({dimension: group.name for group in groups for dimension in group.dimensions}.items())
            for groups in (embodiment.states, embodiment.actions)
        )
        curves = select_dimensions(dataset, [dimension for dimension, _ in states + actions])
        if not curves.width:
            raise RobolensError(
                f"{dataset.name} has no state or action to rank by. Give --state-key or --action-key "
                f"from: {', '.join(dataset.numeric_keys)}."
            )
        if curves.width > limits.RANKED_DIMENSIONS:
            raise RobolensError(
                f"The state and action of {dataset.name} have {curves.width:,} dimensions, and the limit is "
                f"{limits.RANKED_DIMENSIONS:,}. Name those that matter with --embodiment."
            )
        positions = embodiment.comparable_pairs
        taken = {state for state, _ in positions}
        rates = {
            joint.state: joint.action
            for joint in embodiment.joints
            if joint.control in ("velocity", "delta") and joint.state not in taken
        }
        pairs = [*positions, *rates.items()]
        timed = {
            j.action for j in embodiment.joints if j.control == "velocity" and CLOCK in dataset.numeric_keys
        }
        groups = tuple(group for _, group in states + actions)
        names = [f"{label} {group}" for label, group in zip(curves.labels, groups, strict=True)]
        keys = (key for key, _ in curves.dimensions)
        return cls(
            curves.dimensions,
            curves.labels,
            len(states),
            np.array([curves.dimensions.index(state) for state, _ in pairs], int),
            np.array([curves.dimensions.index(action, len(states)) for _, action in pairs], int),
            np.arange(len(pairs)) >= len(positions),
            np.array([action in timed for _, action in pairs], bool),
            groups,
            np.array([bool(_GRIPPER.search(name)) for name in names]),
            np.array([is_rate(words(f"{key} {name}")) for key, name in zip(keys, names, strict=True)]),
        )

    def hands(self, grippers: np.ndarray) -> list[np.ndarray]:
        """These gripper curves, with those together that are of one group on one side."""
        hands: dict[tuple[bool, str], list[int]] = {}
        for curve in grippers.tolist():
            hands.setdefault((curve < self.state_count, self.groups[curve]), []).append(curve)
        return [np.array(each) for each in hands.values()]

    @property
    def sides(self) -> dict[str, slice]:
        """The curves of the "state" and of the "action". A side without curves is left out."""
        both = {"state": slice(0, self.state_count), "action": slice(self.state_count, self.width)}
        return {name: side for name, side in both.items() if side.stop > side.start}

    @property
    def pose_curves(self) -> slice:
        """The curves that say where the robot is: the state's, or the action's if there is no state."""
        return next(iter(self.sides.values()))


def measure_blocks(
    measure: Callable[[Block], Iterable[Result]], keys: Iterable[str], part: Part
) -> tuple[list[Result], list[Finding]]:
    """All that `measure` yields for the blocks of `part` that have rows, and the findings from reading."""
    results: list[Result] = []
    findings: list[Finding] = []
    for block in part.blocks(list(dict.fromkeys(keys))):
        findings += block.findings
        with np.errstate(all="ignore"):
            results += measure(block) if block.rows else ()
        del block  # or two long episodes are in memory while the next one is read
    return results, findings


def require_episodes(dataset: Dataset) -> Dataset:
    """Return `dataset`, or refuse it if its samples are not grouped into episodes."""
    if not dataset.has_episodes:
        raise RobolensError(
            f"{dataset.name} ({dataset.format_label}) cannot be ranked: its samples name no episode and have "
            "no order in time. Rank the dataset that it was made from."
        )
    return dataset


def require_rows(dataset: Dataset, count: int, findings: Sequence[Finding]) -> None:
    """Refuse if the `count` of what was read is 0, and give the first causes among `findings`."""
    if not count:
        causes = [f"{f.text} {f.remedy or ''}".strip() for f in findings if f.severity == "error"]
        raise RobolensError(" ".join([f"No episode of {dataset.name} could be read.", *causes[:2]]))
