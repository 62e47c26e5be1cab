"""Relative actions: the windows that trainers make, and the faults of subtracting the wrong state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens import limits
from robolens.datasets import feature_names as names
from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.display import join_names
from robolens.embodiments.evidence import FrameSample, Relation
from robolens.embodiments.following import following_faults
from robolens.embodiments.model import Dimension, Embodiment, Joint
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.trainers.entries import OutlierProbe, StatsEntry
from robolens.trainers.planner import Planner

_PIECE_VALUES = 1 << 22
_LIKE_RATE, _LIKE_LEVEL = 0.5, 0.8  # correlations of the action with the state's change, and with the state


@dataclass(frozen=True)
class ActionWindows:
    """A transform that gives the actions `steps` ahead of each frame: `[windows * steps, dims]`.

    Attributes:
        relative: The dimensions that have the window's first state subtracted.
        padded: Whether an episode's last action repeats past its end. Else only whole windows count.
        pooled: False gives `[windows, steps, dims]`.
    """

    state: str
    action: str
    steps: tuple[int, ...]
    relative: tuple[int, ...]
    padded: bool
    pooled: bool = True

    @property
    def keys(self) -> Sequence[str]:
        return (self.state, self.action)

    def __call__(self, block: Block) -> np.ndarray:
        return next(self._in_pieces(block, block.rows))

    def pieces(self, block: Block) -> Iterator[np.ndarray]:
        """The same windows a few megabytes at a time, however long the horizon."""
        return self._in_pieces(block, max(_PIECE_VALUES // (len(self.steps) * block[self.action][0].size), 1))

    def _in_pieces(self, block: Block, most: int) -> Iterator[np.ndarray]:
        starts = np.arange(block.rows)
        lasts = np.repeat(block.bounds[1:] - 1, block.lengths)
        if not self.padded:
            starts = starts[starts + self.steps[-1] <= lasts]
        state, action = block.flat(self.state), block.flat(self.action)
        columns = np.ascontiguousarray(action.T, np.result_type(state, action, np.float32))
        for some in np.split(starts, range(most, len(starts), most)):
            rows = np.minimum(np.add.outer(self.steps, some), lasts[some])
            windows = columns.take(rows, axis=1)  # [dims, steps, windows]
            for dim in self.relative:
                windows[dim] -= state[some, dim]
            yield windows.reshape(len(columns), -1).T if self.pooled else windows.T

    def apply_to(self, entry: StatsEntry) -> StatsEntry:
        """The action's `entry`, made to hold the statistics of these windows."""
        ends = tuple(dict.fromkeys([self.steps[0], self.steps[-1]]))  # every frame is at one of these steps
        probe = OutlierProbe(replace(self, steps=ends, pooled=False), ends, 0 if self.padded else ends[-1])
        return replace(entry, transform=self, probe=probe, relative=bool(self.relative))


def horizon_steps(horizon: int) -> tuple[int, ...]:
    """The steps of a window of `horizon` actions."""
    if not 1 <= horizon <= limits.HORIZON:
        raise RobolensError(f"The horizon must be from 1 to {limits.HORIZON:,} steps, not {horizon:,}.")
    return tuple(range(horizon))


def relative_groups(embodiment: Embodiment) -> list[str]:
    """The action groups marked relative. If none is, all that have a state and are not grippers or hands."""
    marked = [group.name for group in embodiment.actions if group.relative]
    return marked or [g.name for g in embodiment.actions if g.state and not names.is_gripper(g.name)]


def check_subtraction_by_position(
    planner: Planner, dataset: Dataset, embodiment: Embodiment, windows: ActionWindows, remedy: str
) -> None:
    """For trainers that subtract from each relative dimension the state at the same position.

    Raises where that is not the joint's own state, unless the user accepts it. Warns of subtracted rotations,
    and of joints that do not follow their commands.
    """
    causes = _position_mismatches(dataset, embodiment, windows)
    lead = "The trainer subtracts the state by position, but"
    planner.require_accepted([_fault(f"{lead} {cause}.", windows.action, remedy) for cause in causes])
    relative = [(windows.action, dim) for dim in windows.relative]
    planner.findings += following_faults(dataset, embodiment, relative)
    for group in embodiment.actions:
        if group.feature == windows.action and group.pose and set(group.dims[3:]) & set(windows.relative):
            message = (
                f"{group.name} is a pose, and subtracting its rotation number by number gives no rotation."
            )
            advice, details = (
                "Keep the rotation's dimensions absolute.",
                ("The trainer does so all the same.",),
            )
            planner.report("pose_subtracted", "warning", message, advice, details=details)


def relative_group_faults(dataset: Dataset, embodiment: Embodiment, trainer: str) -> Iterator[Finding]:
    """For a trainer whose config names each pair, so that only clear evidence against a pair counts."""
    for group in (group for group in embodiment.actions if group.relative):
        joints = [j for j in embodiment.joints if j.group == group.name and j.is_comparable]
        if cause := _evidence_against(dataset, joints):
            message = (
                f"{trainer} subtracts the state {group.state!r} from the action {group.name!r}, but {cause}."
            )
            remedy = "Make that group absolute in the config or embodiment, or correct its slices."
            yield _fault(message, group.feature, remedy)


def _position_mismatches(dataset: Dataset, embodiment: Embodiment, windows: ActionWindows) -> Iterator[str]:
    state, action, dims = windows.state, windows.action, windows.relative
    labels, partners, in_place = dataset.features[action].labels, {}, []
    for joint in embodiment.joints:
        if joint.control == "position" and joint.state and joint.action and joint.action[0] == action:
            partners[dim := joint.action[1]] = joint.state
            if dim in dims and joint.state == (state, dim) and joint.is_comparable:
                in_place.append(joint)
    if moved := [dim for dim in dims if partners.get(dim, (state, dim)) != (state, dim)]:
        key, at = partners[dim := moved[0]]
        driven = dataset.features[key].labels[at] + ("" if key == state else f" of {key}")
        yield f"in {dataset.name} {labels[dim]} (position {dim}) drives {driven} (position {at})"
    for group in dict.fromkeys(joint.group for joint in in_place):
        if evidence := _evidence_against(dataset, [joint for joint in in_place if joint.group == group]):
            yield f"for {group} of {dataset.name}, {evidence}"
    unpaired = [dim for dim in dims if dim not in partners]
    actions, states = [(action, dim) for dim in unpaired], [(state, dim) for dim in unpaired]
    relations = FrameSample(dataset, tuple(dict.fromkeys((state, action)))).relations(actions, states)
    if wrong := [
        labels[dim]
        for dim, relation in zip(unpaired, relations, strict=True)
        if relation not in (Relation.FOLLOWS, Relation.STILL)
        or _is_rate(dataset, (action, dim)) != _is_rate(dataset, (state, dim))
    ]:
        yield f"in {dataset.name} no state follows {join_names(wrong, 3)} in the same units"


def _evidence_against(dataset: Dataset, joints: Sequence[Joint]) -> str | None:
    """Why one group's actions cannot be target positions of its states, by their names or their values."""
    actions, states = [j.action for j in joints if j.action], [j.state for j in joints if j.state]
    if not actions:
        return None
    action_key, state_key = actions[0][0], states[0][0]
    if all(_is_rate(dataset, a) != _is_rate(dataset, s) for a, s in zip(actions, states, strict=True)):
        return "one side is named as a velocity or delta, and the other is not"
    ours, theirs = ([dataset.features[key].labels[dim] for key, dim in each] for each in (actions, states))
    commanded, measured = dataset.features[action_key].names, dataset.features[state_key].names
    if ours != theirs and (_is_reordering(ours, theirs) or _is_reordering(commanded, measured)):
        return "the action and the state have their names in different orders"
    sample = FrameSample(dataset, tuple(dict.fromkeys((action_key, state_key))))
    contradicts = np.array(sample.relations(actions, states)) == Relation.CONTRADICTS
    if contradicts.mean() <= 0.5:
        return None
    episodes = [
        (a, s) for a, s in zip(sample.values(actions), sample.values(states), strict=True) if len(a) > 8
    ]
    rates = _median_correlation([(a[:-1], np.diff(s, axis=0)) for a, s in episodes])
    if (contradicts & (rates > _LIKE_RATE)).mean() > 0.5:
        return "the action is that state's velocity or delta"
    if (contradicts & (_median_correlation(episodes) > _LIKE_LEVEL)).mean() > 0.5:
        return "the action and the state are in different units"
    return None


def _is_reordering(first: Sequence[str], second: Sequence[str]) -> bool:
    return first != second and sorted(first) == sorted(second)


def _median_correlation(episodes: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray | float:
    """`[dims]`, the median over pairs of `[frames, dims]`. A dimension that stands still has 0."""
    correlations = []
    for first, second in episodes:
        covariance = ((first - first.mean(axis=0)) * (second - second.mean(axis=0))).mean(axis=0)
        correlations.append(covariance / np.maximum(first.std(axis=0) * second.std(axis=0), 1e-300))
    return np.median(correlations, axis=0) if correlations else 0.0


def _is_rate(dataset: Dataset, dimension: Dimension) -> bool:
    key, dim = dimension
    return names.is_rate(names.words(key) + names.dimension_words(dataset.features[key])[dim])


def _fault(message: str, feature: str, remedy: str) -> Finding:
    return Finding("pairs_not_by_position", "error", message, feature=feature, remedy=remedy)
