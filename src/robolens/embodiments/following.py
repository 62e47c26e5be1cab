"""Finds the joints that ignore their command, move against it, or move without one, in a whole dataset."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robolens.datasets import feature_names as names
from robolens.datasets.dataset import Dataset
from robolens.display import join_names, number
from robolens.embodiments.evidence import FrameSample
from robolens.embodiments.model import Dimension, Embodiment
from robolens.findings import EXPORT_COPY, Action, Finding

NOT_FOLLOWING, OPPOSED, NO_COMMAND = "not_following", "opposed", "no_command"

_USED = 0.15  # a range, as a share of the typical joint's, from which a joint counts as used
_STILL = 0.1  # the state's range as a share of its command's
_ROUGH = 0.5  # the rms step as a share of the std, above which a curve is noise
# The sign of a velocity or delta along one of these depends on the frame that it is given in.
_AXES = {prefix + axis for prefix in ("", "d", "v", "w", "r", "dr") for axis in "xyz"} | {
    prefix + angle for prefix in ("", "d", "v") for angle in ("roll", "pitch", "yaw")
}
_REMEDIES = {
    NOT_FOLLOWING: "See whether the joint is driven and its sensor recorded. If not, train without it.",
    OPPOSED: "If that is not this robot's convention, correct one side. Never train on it as relative.",
    NO_COMMAND: "Record the commands, or use the next frame's state as the action.",
}


@dataclass(frozen=True)
class _Pair:
    state: Dimension
    action: Dimension
    label: str
    is_rate: bool
    is_gripper: bool
    is_finger: bool
    is_guessed: bool


@dataclass(frozen=True)
class _Motion:
    """`[dims]` each, over the sampled episodes. `low` and `high` leave out spikes."""

    low: np.ndarray
    high: np.ndarray
    within: np.ndarray  # the range that it covers within an episode that uses it
    is_constant: np.ndarray
    is_smooth: np.ndarray

    @classmethod
    def of(cls, episodes: Sequence[np.ndarray]) -> "_Motion":
        pooled = np.concatenate(episodes)
        low, high = np.quantile(pooled, [0.02, 0.98], axis=0)
        ranges = [np.ptp(np.quantile(each, [0.02, 0.98], axis=0), axis=0) for each in episodes]
        steps = np.concatenate([np.diff(each, axis=0) for each in episodes])
        is_smooth = np.sqrt((steps**2).mean(axis=0)) < _ROUGH * _centred(episodes).std(axis=0)
        return cls(low, high, np.quantile(ranges, 0.6, axis=0), np.ptp(pooled, axis=0) == 0, is_smooth)

    def text(self, dim: int) -> str:
        if self.is_constant[dim]:
            return f"is always {number(float(self.low[dim]), 3)}"
        return f"stays between {self.span_text(dim, 'and')}"

    def span_text(self, dim: int, word: str = "to") -> str:
        return f"{number(float(self.low[dim]), 3)} {word} {number(float(self.high[dim]), 3)}"


def following_faults(
    dataset: Dataset, embodiment: Embodiment, actions: Collection[Dimension] | None = None
) -> list[Finding]:
    """One warning for each of those faults that a sample of the episodes has throughout.

    Args:
        actions: Only the joints with these commands; None for all.
    """
    groups = (*embodiment.states, *embodiment.actions)
    if not (embodiment.states and embodiment.actions and dataset.has_episodes):
        return []
    sample = FrameSample(dataset, tuple(dict.fromkeys(group.feature for group in groups)))
    if actions is None and (finding := _without_any_command(embodiment, sample)):
        return [finding]
    pairs = _pairs(dataset, embodiment)
    found: dict[str, list[tuple[_Pair, str]]] = defaultdict(list)
    with np.errstate(all="ignore"):
        for check, pair, what in _judge(pairs, sample) if pairs else ():
            if actions is None or pair.action in actions:
                found[check].append((pair, what))
    findings = []
    for check, ((first, what), *others) in found.items():
        likewise = f" Likewise {join_names([pair.label for pair, _ in others], 4)}." if others else ""
        key, dim = first.action if check == NO_COMMAND else first.state
        message = f"{first.label} {what}.{likewise}"
        action = (
            _export_without(dataset, [first, *(pair for pair, _ in others)])
            if check == NOT_FOLLOWING
            else None
        )
        findings.append(
            Finding(
                check, "warning", message, feature=key, dimension=dim, remedy=_REMEDIES[check], action=action
            )
        )
    return findings


def _export_without(dataset: Dataset, pairs: Sequence[_Pair]) -> Action | None:
    """The command that drops these joints, unless one is a feature of its own or a part of a matrix."""
    dimensions = [(dataset.features[key], dim) for pair in pairs for key, dim in (pair.state, pair.action)]
    if any(len(feature.shape) > 1 or feature.width == 1 for feature, _ in dimensions):
        return None
    labels = dict.fromkeys(feature.labels[dim] for feature, dim in dimensions)
    flags = (word for label in labels for word in ("--drop-dimension", label))
    return Action(f"Export without {'it' if len(pairs) == 1 else 'them'}", (*EXPORT_COPY.arguments, *flags))


def _without_any_command(embodiment: Embodiment, sample: FrameSample) -> Finding | None:
    commands, states = (
        [each for each in sample.values([d for group in side for d in group.dimensions]) if len(each) > 8]
        for side in (embodiment.actions, embodiment.states)
    )
    if not commands or any(np.ptp(each, axis=0).any() for each in commands):
        return None
    if not _Motion.of(states).is_smooth.any():
        return None
    value = "constant" if any(each.any() for each in commands) else "0"
    message, key = f"Every action is {value} while the robot moves.", embodiment.actions[0].feature
    return Finding(NO_COMMAND, "warning", message, feature=key, remedy=_REMEDIES[NO_COMMAND])


def _pairs(dataset: Dataset, embodiment: Embodiment) -> list[_Pair]:
    """The embodiment's pairs, and the namesakes that were left unpaired because they don't move together."""

    def name(dimension: Dimension) -> names.Words:
        own = names.dimension_words(dataset.features[dimension[0]])[dimension[1]]
        return () if names.is_rate(names.words(dimension[0]) + own) else names.without_role(own)

    joints = embodiment.joints
    free = {joint.state for joint in joints if joint.state and not joint.action}
    namesakes = {name(state): state for state in free if name(state)}
    paired = [(j.state, j.action) for j in joints if j.is_comparable and j.state and j.action]
    is_in_order = 2 * len(paired) > len(joints) and all(state[1] == action[1] for state, action in paired)
    pairs = {}
    for joint in joints:
        if joint.action is None or (joint.control == "position" and not joint.is_comparable):
            continue
        state = joint.state or namesakes.get(name(joint.action))
        if state is None and is_in_order and not name(joint.action):
            state = in_place if (in_place := (paired[0][0][0], joint.action[1])) in free else None
        if state:
            is_rate = joint.control in ("velocity", "delta")
            label = dataset.features[state[0]].labels[state[1]] if is_rate else joint.label(dataset)
            is_gripper = names.is_gripper(f"{label} {joint.group}")
            is_finger = is_gripper and len(embodiment.action(joint.group).dims) > 2
            pairs[joint.action] = _Pair(
                state, joint.action, label, is_rate, is_gripper, is_finger, not joint.state
            )
    return list(pairs.values())


def _judge(pairs: Sequence[_Pair], sample: FrameSample) -> Iterator[tuple[str, _Pair, str]]:
    """The check, the pair and the rest of the sentence, for each faulty pair."""
    states, actions = (
        [each for each in sample.values([getattr(pair, side) for pair in pairs]) if len(each) > 8]
        for side in ("state", "action")
    )
    if not states:
        return
    is_rate = np.array([pair.is_rate for pair in pairs])
    state, action = _Motion.of(states), _Motion.of(actions)
    by_episode = _correlations(actions, states)
    if is_rate.any():
        changes = [each[4:] - each[:-4] for each in states]
        by_episode = np.where(is_rate, _correlations([each[1:-3] for each in actions], changes), by_episode)
    # A sign that differs between episodes is a change between sessions, which `rank` finds.
    strength, correlation = np.median(np.abs(by_episode), axis=0), np.quantile(by_episode, 0.8, axis=0)
    follows = (strength > 0.8) & ~is_rate
    for at, pair in enumerate(pairs):
        alike = is_rate == pair.is_rate
        is_gripper = pair.is_gripper
        # A gripper often has units of its own, so the other joints' ranges say nothing about it.
        is_commanded = action.within[at] > (0 if is_gripper else _USED * _typical(action.within[alike]))
        is_commanded &= pair.is_rate or action.is_smooth[at]
        ratio = state.within[at] / action.within[at]
        if action.is_constant[at]:
            moves = state.is_smooth[at] and state.within[at] > 2 * _USED * _typical(state.within)
            if moves and not pair.is_finger:  # what a hand holds moves its fingers
                what = f"moves from {state.span_text(at)}, while its command {action.text(at)}"
                yield NO_COMMAND, pair, what
        elif not is_commanded or (pair.is_guessed and not state.is_constant[at] and follows.mean() <= 0.5):
            continue
        elif state.is_constant[at] or (not pair.is_rate and ratio < _STILL and strength[at] < 0.7):
            if state.is_constant[at] or not is_gripper or not state.is_smooth[at]:
                what = f"it is commanded from {action.span_text(at)} and {state.text(at)}"
                yield NOT_FOLLOWING, pair, f"does not follow its command: {what}"
        elif correlation[at] < -0.8:
            is_axis = pair.is_rate and not names.body_part(words := names.words(pair.label))
            if not (is_axis and _AXES.intersection(words)) and (pair.is_rate or 1 / 3 < ratio < 3):
                yield OPPOSED, pair, "moves against its command: it falls when the command rises"
        elif (
            follows.mean() > 0.5
            and np.abs(by_episode[:, at]).max() < 0.3
            and state.is_smooth[at]
            and not is_gripper
        ):
            yield NOT_FOLLOWING, pair, "does not follow its command: the two move, but not together"


def _typical(ranges: np.ndarray) -> float:
    """The range of a joint that is used. Up to three quarters of a robot's joints may be parked."""
    return float(np.quantile(ranges, 0.75))


def _centred(episodes: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([each - each.mean(axis=0) for each in episodes])


def _correlations(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """`[episodes, dims]`. It is 0 where one side stands still."""
    pairs = ((_centred([one]), _centred([other])) for one, other in zip(first, second, strict=True))
    return np.array(
        [(a * b).sum(0) / np.maximum(np.sqrt((a * a).sum(0) * (b * b).sum(0)), 1e-300) for a, b in pairs]
    )
