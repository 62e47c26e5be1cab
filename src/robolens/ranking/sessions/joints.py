"""Changes in the numbers: a joint's zero, sign or scale, the order of dimensions, the lag and the pace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import join_names, number, pluralize
from robolens.ranking.population import Population, Wording
from robolens.ranking.sessions.change import Change, changes_from_first
from robolens.ranking.sessions.splitting import Split, groups_by_gaps, propose_splits, sessions_by_level

LAG, LENGTH, SPEED = "Lag (frames)", "Length (s)", "Speed (ranges/s)"

_START, _END, _LOW, _HIGH = range(4)
_MIRRORED = [_START, _END, _HIGH, _LOW, 4, 5]
_LEAST_SHARE = 0.15
_CALIBRATE = "Convert those episodes to the others' calibration, or train on one of the two groups."
_REMEDIES = {
    "zero": _CALIBRATE,
    "sign": "Unless the task was mirrored on purpose, correct the sign, or train on one of the two groups.",
    "scale": _CALIBRATE,
    "order": "Put the columns back in order, or train on one of the two groups.",
}


class Profiles(NamedTuple):
    """What is kept of each episode, scaled.

    Attributes:
        landmarks: `[episodes, curves, 6]`: the first, last, lowest and highest value, and each half's mean.
        gaps: `[episodes, pairs]`, the state less the expected one.
        slopes: `[episodes, pairs]`, the state's motion over the expected one. NaN where either is small.
    """

    landmarks: np.ndarray
    gaps: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, population: Population) -> "Profiles":
        coarse, layout = population.coarse, population.layout
        values, halves = coarse.values, [each.mean(axis=2) for each in np.split(coarse.values, 2, axis=2)]
        landmarks = np.stack([values[..., 0], values[..., -1], coarse.low, coarse.high, *halves], axis=2)
        states = values[:, layout.paired_states]
        own, expected = (each - each.mean(axis=2, keepdims=True) for each in (states, coarse.expected))
        product, squares = (own * expected).sum(axis=2), [np.square(e).sum(axis=2) for e in (own, expected)]
        follows = (product**2 > 0.8 * squares[0] * squares[1]) & ~layout.is_rate_pair
        gaps = np.median(states - coarse.expected, axis=2) * ~layout.is_rate_pair
        slopes = np.where(follows, product / squares[1], np.nan)
        return cls(landmarks, gaps, slopes)


@dataclass(frozen=True)
class _Difference:
    """How one curve differs between two groups. `size` is a scaled shift, a factor, or another curve."""

    kind: str
    curve: int
    size: float


def joint_changes(
    dataset: Dataset,
    wording: Wording,
    ids: np.ndarray,
    profiles: Profiles,
    measures: Mapping[str, np.ndarray],
) -> list[Change]:
    """The changes among the episodes `ids`, whose `measures` are those of a ranking."""
    tasks: dict[object, int] = {}
    task = np.array([tasks.setdefault(dataset.episodes[id].tasks, len(tasks)) for id in ids.tolist()])
    task *= len(tasks) <= len(ids) / 3  # where each episode has its own wording, the tasks say nothing
    changes = []
    explained: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(ids), bool))  # by curve
    for (usual, changed), found in _differences(wording, profiles, task):
        # Several starting points lead to the same two groups, give or take an episode.
        fresh = [each for each in found if explained[each.curve][changed].mean() < 0.5]
        for each in fresh:
            explained[each.curve][usual] = explained[each.curve][changed] = True
        for kind in dict.fromkeys(each.kind for each in fresh):
            changes.append(_describe(wording, ids[changed], [each for each in fresh if each.kind == kind]))
    if LAG in measures:
        changes += _lag_changes(ids, measures[LAG], wording.scales.move_time)
    return [*changes, *_pace_changes(dataset, ids, measures[LENGTH], measures[SPEED], task)]


def _against_usual(groups: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The usual group with each other one. It is the first if they come in runs, and else the largest."""
    if not groups:
        return
    labels = np.repeat(np.arange(len(groups)), [len(each) for each in groups])[
        np.argsort(np.concatenate(groups))
    ]
    in_runs = np.count_nonzero(np.diff(labels)) <= max(2 * (len(groups) - 1), len(labels) // 25)
    usual = min(groups, key=lambda each: (0 if in_runs else -len(each), each[0]))
    # A few scattered episodes may be alike by chance. If they are faulty, the signals flag them.
    is_group = (each for each in groups if _is_one_run(each) or len(each) >= _LEAST_SHARE * len(labels))
    yield from ((usual, each) for each in is_group if each is not usual)


def _is_one_run(rows: np.ndarray) -> bool:
    return bool(len(rows) >= 0.9 * (rows[-1] - rows[0] + 1))


def _differences(
    wording: Wording, profiles: Profiles, task: np.ndarray
) -> Iterator[tuple[Split, list[_Difference]]]:
    """The usual and the changed episodes, with the curves that differ in a way that has a name."""
    layout, scales, landmarks = wording.layout, wording.scales, profiles.landmarks
    amplitudes, largest = np.quantile(landmarks[..., _HIGH] - landmarks[..., _LOW], [0.25, 0.9], axis=0)
    is_used = _used_curves(wording, largest)
    splits: dict[bytes, tuple[Split, set[int]]] = {}  # each with the curves that propose it
    for curve in np.flatnonzero(is_used).tolist():
        for groups in propose_splits(landmarks[:, curve], 0.3 * amplitudes[curve] + 1e-6):
            for split in _against_usual(groups):
                key = np.concatenate([split[0], [-1], split[1]]).tobytes()
                splits.setdefault(key, (split, set()))[1].add(curve)
    found = []
    for (usual, changed), curves in splits.values():
        shares_task = bool(np.isin(task[changed], task[usual]).mean() > 0.5)
        comparison = _Comparison(wording, landmarks, usual, changed)
        differences = comparison.differences(is_used, shares_task, _is_one_run(changed))
        if curves & {each.curve for each in differences}:
            preference = (
                not all(map(comparison.is_clear, differences)),
                -len(differences),
                -len(usual) - len(changed),
                not _is_one_run(changed),
                usual[0],
            )
            found.append((preference, (usual, changed), differences))
    yield from ((split, differences) for _, split, differences in sorted(found, key=lambda each: each[0]))

    # A state against its own command shows a change however much the task varies.
    for pair, curve in enumerate(layout.paired_states.tolist()):
        if not (is_used[curve] and not scales.gripper[curve]):
            continue
        rows = np.flatnonzero(np.isfinite(slopes := profiles.slopes[:, pair]))
        if len(rows) < 0.8 * len(slopes):  # the joint does not follow closely enough
            continue
        by_slope = np.log(np.abs(slopes[rows])) + 100 * (slopes[rows] < 0)
        for usual, changed in _clear_groups(by_slope, 0.2):
            factor = float(np.median(slopes[rows[changed]]) / np.median(slopes[rows[usual]]))
            yield (
                (rows[usual], rows[changed]),
                [_Difference("sign" if factor < 0 else "scale", curve, factor)],
            )
        gaps = profiles.gaps[:, pair]
        for usual, changed in _clear_groups(gaps, 0.08 * amplitudes[curve]):
            shift = float(np.median(gaps[changed]) - np.median(gaps[usual]))
            yield (usual, changed), [_Difference("zero", curve, shift)]


def _clear_groups(values: np.ndarray, least: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """As `_against_usual`, for groups whose values differ by `least` and by far more than they vary."""
    for usual, changed in _against_usual(groups_by_gaps(values, least / 2)):
        low, middle, high = np.array([np.quantile(values[e], [0.1, 0.5, 0.9]) for e in (usual, changed)]).T
        if np.ptp(middle) >= max(least, 2.5 * (high - low).max()):
            yield usual, changed


def _used_curves(wording: Wording, amplitudes: np.ndarray) -> np.ndarray:
    """`[curves]`. A parked joint may be parked elsewhere each day, and that is no change of calibration."""
    scales, is_used = wording.scales, wording.scales.moving.copy()
    # A zero that moves by more than the joint does makes it look parked.
    for side in wording.layout.sides.values():
        sizes = (amplitudes * scales.range)[side]
        shares = sizes / np.quantile(sizes, 0.75)
        is_used[side] |= (shares > 0.2) & (amplitudes > 30 * scales.noise)[side]
        is_used[side] &= (shares > 0.08) | scales.gripper[side]
    is_used[wording.layout.paired_actions] &= is_used[wording.layout.paired_states]
    return is_used & (amplitudes > 0)


class _Comparison:
    """Two groups' typical landmarks, `before` and `after`: `[curves, landmarks]` in the dataset's units."""

    def __init__(self, wording: Wording, landmarks: np.ndarray, *split: np.ndarray) -> None:
        self._scales, self._sides = wording.scales, list(wording.layout.sides.values())
        layout = wording.layout
        states, actions = layout.paired_states.tolist(), layout.paired_actions.tolist()
        self._partners = dict(zip(states + actions, actions + states, strict=True))
        span, centre = self._scales.range[:, None], self._scales.centre[:, None]
        groups = [landmarks[rows[:: -(-len(rows) // 128)]] * span + centre for rows in split]
        self.before, self.after = middles = [np.median(each, axis=0) for each in groups]
        deviations = (np.abs(each - middle) for each, middle in zip(groups, middles, strict=True))
        self._spreads = [1.48 * np.median(each, axis=0) for each in deviations]
        # `[curves, groups, 3]`: the 10th, 50th and 90th percentile of the episodes' mean landmark
        self._means = np.transpose(
            [np.quantile(g.mean(axis=2), [0.1, 0.5, 0.9], axis=0) for g in groups], (2, 0, 1)
        )
        self._count = min(map(len, groups))

    def _is_apart(self, curve: int, landmarks: int = 2) -> bool:
        """Whether the groups lie apart in so many landmarks, and are not two ends of one spread."""
        apart = np.abs(self.after[curve] - self.before[curve]) > 1.5 * sum(s[curve] for s in self._spreads)
        return bool(apart.sum() >= landmarks)

    def differences(self, is_used: np.ndarray, shares_task: bool, is_one_run: bool) -> list[_Difference]:
        """A change of calibration moves all landmarks by one rule. Another way of doing the task does not."""
        curves = np.flatnonzero(is_used).tolist()
        differing = [c for c in curves if not self._fits(c, self.before[c], c, 1, strictness=0.8)]
        found = {curve: each for curve in differing if (each := self._other_curve(curve, differing))}
        found = {curve: each for curve, each in found.items() if each.size in found}
        for curve in differing:
            if curve not in found and (each := self._other_calibration(curve)):
                found[curve] = each
        # Where the other side of a joint differs too, and not by that rule, the joint just moved differently.
        found = {curve: each for curve, each in found.items() if is_one_run or self.is_clear(each)}
        unexplained = {self._partners.get(curve) for curve in differing if curve not in found}
        unexplained &= {
            curve
            for curve in found
            if self._scales.rate[curve] or not self._scales.rate[self._partners.get(curve, curve)]
        }
        found = {curve: each for curve, each in found.items() if curve not in unexplained}
        others = [curve for curve in differing if curve not in found]
        if not shares_task and any(self._starts_elsewhere(curve) for curve in others):
            return []
        # From the same start, a mirrored or a longer reach may be variety. Then other joints differ too.
        may_be_variety = bool(others) or not (shares_task and is_one_run)
        may_be_variety &= not any(e.kind == "order" and self._starts_elsewhere(c) for c, e in found.items())
        return [
            each
            for curve, each in found.items()
            if self._starts_elsewhere(curve)
            or not may_be_variety
            or (each.kind == "scale" and self._is_other_unit(each))
        ]

    def is_clear(self, difference: _Difference) -> bool:
        """Scattered episodes can be picked to fit many a rule, so there they must lie far from the others."""
        curve, means = difference.curve, self._means[difference.curve]
        if difference.kind == "zero":
            return bool(np.ptp(means[:, 1]) > 1.5 * np.ptp(means, axis=1).max())
        return not self._scales.rate[curve] or difference.kind != "scale" or self._is_other_unit(difference)

    def _is_other_unit(self, scale: _Difference) -> bool:
        """A joint that some episodes hardly use is far smaller in those too, but not by one factor."""
        both = zip(self._spreads, (self.before, self.after), strict=True)
        is_steady = all(s[scale.curve].max() < 0.25 * self._amplitude(each[scale.curve]) for s, each in both)
        return is_steady and not 0.2 < scale.size < 5

    def _amplitude(self, landmarks: np.ndarray) -> float:
        return float(landmarks[_HIGH] - landmarks[_LOW])

    def _fits(
        self, curve: int, expected: np.ndarray, source: int, factor: float, strictness: float = 1
    ) -> bool:
        """Whether `after[curve]` is `expected`, within what the episodes of the two groups vary by."""
        spread = np.hypot(abs(factor) * self._spreads[0][source], self._spreads[1][curve])
        allowed = 0.08 * self._amplitude(self.after[curve]) + 3 * spread / self._count**0.5
        return bool((np.abs(self.after[curve] - expected) <= allowed / strictness).all())

    def _explains(
        self, curve: int, expected: np.ndarray, source: int, factor: float, needed: int = 2
    ) -> bool:
        """Whether the rule that gives `expected` does, and the groups lie apart in `needed` landmarks."""
        left, whole = (np.linalg.norm(self.after[curve] - each) for each in (expected, self.before[curve]))
        is_close = bool(left < min(whole / 3, 0.6 * self._amplitude(self.after[curve])))
        growth = self._amplitude(self.after[curve]) / max(self._amplitude(expected), 1e-300)
        if left < whole / 6 and self._is_apart(curve, 5):  # the task may have changed a little too
            return 0.4 < growth < 2.5
        fits = self._fits(curve, expected, source, factor)
        return is_close and fits and self._is_apart(curve, needed) and 0.7 < growth < 1.4

    def _starts_elsewhere(self, curve: int) -> bool:
        spread = sum(each[curve, _START] for each in self._spreads)
        amplitude = min(self._amplitude(each[curve]) for each in (self.before, self.after))
        return bool(abs(self.after - self.before)[curve, _START] > 0.1 * amplitude + 1.5 * spread)

    def _other_curve(self, curve: int, differing: Sequence[int]) -> _Difference | None:
        [side] = [each for each in self._sides if each.start <= curve < each.stop]
        others = [each for each in differing if each != curve and side.start <= each < side.stop]
        source = min(
            others, key=lambda each: np.abs(self.before[each] - self.after[curve]).sum(), default=None
        )
        is_swapped = source is not None and self._explains(curve, self.before[source], source, 1)
        return _Difference("order", curve, source) if is_swapped and source is not None else None

    def _other_calibration(self, curve: int) -> _Difference | None:
        before, after = self.before[curve], self.after[curve]
        shift, factor = float(np.median(after - before)), float(after @ before / max(before @ before, 1e-300))
        # A gripper is mirrored within its range, and any other joint about its zero.
        middles = [0, before[_LOW] + before[_HIGH]][: 1 + self._scales.gripper[curve]]
        rules = [("sign", -1.0, middle - before[_MIRRORED]) for middle in middles]
        if abs(shift) > 0.15 * self._amplitude(before) and not self._scales.rate[curve]:
            rules.append(("zero", shift / self._scales.range[curve], before + shift))
        if factor > 0 and not 1 / 1.25 < factor < 1.25:
            rules.append(("scale", factor, factor * before))

        def misfit(rule: tuple[str, float, np.ndarray]) -> float:
            """Far from 0, a shift and a factor look alike, and a shift is the commoner fault."""
            return float(np.linalg.norm(after - rule[2])) / (3 if rule[0] == "zero" else 1)

        kind, size, expected = min(rules, key=misfit)
        explains = self._explains(
            curve, expected, curve, factor if kind == "scale" else 1, 5 if kind == "zero" else 2
        )
        return _Difference(kind, curve, size) if explains else None


def _describe(wording: Wording, ids: np.ndarray, found: Sequence[_Difference]) -> Change:
    layout, first = wording.layout, found[0]
    states = {each.curve for each in found if each.curve < layout.state_count}
    paired = dict(zip(layout.paired_actions.tolist(), layout.paired_states.tolist(), strict=True))
    labels = [layout.labels[each.curve] for each in found if paired.get(each.curve) not in states]
    labels = list(dict.fromkeys(labels))
    sides = "state" if len(states) == len(found) else "state and action" if states else "action"
    subject, is_one = join_names(labels, 4), len(labels) == 1
    first_of = "" if is_one else f" ({labels[0]})"
    if first.kind == "order":
        what = f"{subject} are in another order in the {sides}: each moves as another does elsewhere"
    elif first.kind == "sign":
        what = f"{subject} move{'s' * is_one} the opposite way in the {sides}, as with another sign"
    elif first.kind == "scale":
        factor = f"{number(first.size, 3)} times as large{first_of}"
        what = f"{subject} {'is' if is_one else 'are'} {factor} in the {sides}"
    else:
        size = number(abs(first.size) * wording.scales.range[first.curve], 3)
        where = f"{size} {'higher' if first.size > 0 else 'lower'}{first_of}"
        what = f"{subject} lie{'s' * is_one} {where} from start to end in the {sides}, as with another zero"
    label = (
        "Order of dimensions"
        if first.kind == "order"
        else f"{first.kind.capitalize()} of {join_names(labels, 2)}"
    )
    feature, dimension = layout.dimensions[first.curve]
    remedy = _REMEDIES[first.kind]
    return Change.of(f"session_{first.kind}", label, ids, what, remedy, feature=feature, dimension=dimension)


def _lag_changes(ids: np.ndarray, lags: np.ndarray, move_time: int) -> Iterator[Change]:
    for usual, changed in _clear_groups(lags, max(1.5, move_time / 15)):
        own, other = (round(float(np.median(lags[each]))) for each in (changed, usual))
        what = f"the state follows the action by {pluralize(own, 'frame')}, and elsewhere by {other}"
        remedy = "Shift the action of one group in time, or train on one of the two."
        yield Change.of("session_lag", "Lag", ids[changed], what, remedy)


def _pace_changes(
    dataset: Dataset, ids: np.ndarray, lengths: np.ndarray, speeds: np.ndarray, task: np.ndarray
) -> Iterator[Change]:
    """Only a step in time counts, since quick and slow takes side by side are variety."""
    durations, paces = np.log(lengths), np.log(speeds + 1e-9)
    for each in np.flatnonzero(np.bincount(task) > 1):
        for values in (durations, paces):
            values[task == each] -= np.median(values[task == each])
    sessions = sessions_by_level(durations[:, None], np.log(1.3))

    def ratio(values: np.ndarray, session: int) -> float:
        return float(np.exp(np.median(values[sessions == session]) - np.median(values[sessions == 0])))

    for session in range(1, sessions.max() + 1):  # another pace changes the speed too, the opposite way
        if np.log(ratio(paces, session)) / np.log(ratio(durations, session)) > -0.5:
            sessions[sessions == session] = 0

    def describe(session: int) -> Change:
        factor = ratio(durations, session)
        how = f"{factor:.1f} times as slowly" if factor > 1 else f"{1 / factor:.1f} times as fast"
        remedy = "A policy may mix the two paces. See whether the frame rate or the operator changed."
        what = f"the robot does the task {how} as before"
        return Change.of("session_pace", "Pace", ids[sessions == session], what, remedy)

    yield from changes_from_first(dataset, ids, sessions, describe)
