"""Whether a joint has another zero, sign or scale in one group of episodes, or another place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robolens.display import join_names, number
from robolens.ranking.batch import CoarseCurves
from robolens.ranking.curves import CurveLayout
from robolens.ranking.population import Wording

START, END, LOW, HIGH = range(4)
MIRRORED = [START, END, HIGH, LOW, 4, 5]
_CALIBRATE = "Convert those episodes to the others' calibration, or train on one of the two groups."
REMEDIES = {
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
    def of(cls, coarse: CoarseCurves, layout: CurveLayout) -> "Profiles":
        values, halves = coarse.values, [each.mean(axis=2) for each in np.split(coarse.values, 2, axis=2)]
        landmarks = np.stack([values[..., 0], values[..., -1], coarse.low, coarse.high, *halves], axis=2)
        states = values[:, layout.paired_states]
        own, expected = (each - each.mean(axis=2, keepdims=True) for each in (states, coarse.expected))
        product, squares = (own * expected).sum(axis=2), [np.square(e).sum(axis=2) for e in (own, expected)]
        follows = (product**2 > 0.8 * squares[0] * squares[1]) & ~layout.is_rate_pair
        gaps = np.median(states - coarse.expected, axis=2) * ~layout.is_rate_pair
        slopes = np.where(follows, product / squares[1], np.nan)
        return cls(landmarks, gaps, slopes)

    @property
    def amplitudes(self) -> np.ndarray:
        """`[episodes, curves]`, from the lowest value to the highest."""
        return self.landmarks[..., HIGH] - self.landmarks[..., LOW]


@dataclass(frozen=True)
class Difference:
    """How one curve differs between two groups. `size` is a scaled shift, a factor, or another curve."""

    kind: str
    curve: int
    size: float


def used_curves(wording: Wording, amplitudes: np.ndarray) -> np.ndarray:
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


class LandmarkComparison:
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

    def differences(self, is_used: np.ndarray, shares_task: bool, is_one_run: bool) -> list[Difference]:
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

    def is_clear(self, difference: Difference) -> bool:
        """Scattered episodes can be picked to fit many a rule, so there they must lie far from the others."""
        curve, means = difference.curve, self._means[difference.curve]
        if difference.kind == "zero":
            return bool(np.ptp(means[:, 1]) > 1.5 * np.ptp(means, axis=1).max())
        return not self._scales.rate[curve] or difference.kind != "scale" or self._is_other_unit(difference)

    def _is_other_unit(self, scale: Difference) -> bool:
        """A joint that some episodes hardly use is far smaller in those too, but not by one factor."""
        both = zip(self._spreads, (self.before, self.after), strict=True)
        is_steady = all(s[scale.curve].max() < 0.25 * self._amplitude(each[scale.curve]) for s, each in both)
        return is_steady and not 0.2 < scale.size < 5

    def _amplitude(self, landmarks: np.ndarray) -> float:
        return float(landmarks[HIGH] - landmarks[LOW])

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
        spread = sum(each[curve, START] for each in self._spreads)
        amplitude = min(self._amplitude(each[curve]) for each in (self.before, self.after))
        return bool(abs(self.after - self.before)[curve, START] > 0.1 * amplitude + 1.5 * spread)

    def _other_curve(self, curve: int, differing: Sequence[int]) -> Difference | None:
        [side] = [each for each in self._sides if each.start <= curve < each.stop]
        others = [each for each in differing if each != curve and side.start <= each < side.stop]
        source = min(
            others, key=lambda each: np.abs(self.before[each] - self.after[curve]).sum(), default=None
        )
        is_swapped = source is not None and self._explains(curve, self.before[source], source, 1)
        return Difference("order", curve, source) if is_swapped and source is not None else None

    def _other_calibration(self, curve: int) -> Difference | None:
        before, after = self.before[curve], self.after[curve]
        shift, factor = float(np.median(after - before)), float(after @ before / max(before @ before, 1e-300))
        # A gripper is mirrored within its range, and any other joint about its zero.
        middles = [0, before[LOW] + before[HIGH]][: 1 + self._scales.gripper[curve]]
        rules = [("sign", -1.0, middle - before[MIRRORED]) for middle in middles]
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
        return Difference(kind, curve, size) if explains else None


def describe_differences(wording: Wording, found: Sequence[Difference], other: str = "") -> tuple[str, str]:
    """A label and a clause for differences of one kind. `other` names what they are differences from."""
    layout, first = wording.layout, found[0]
    states = {each.curve for each in found if each.curve < layout.state_count}
    paired = dict(zip(layout.paired_actions.tolist(), layout.paired_states.tolist(), strict=True))
    labels = [layout.labels[each.curve] for each in found if paired.get(each.curve) not in states]
    labels = list(dict.fromkeys(labels))
    sides = "state" if len(states) == len(found) else "state and action" if states else "action"
    subject, is_one = join_names(labels, 4), len(labels) == 1
    first_of = "" if is_one else f" ({labels[0]})"
    if first.kind == "order":
        where = f"in {other}" if other else "elsewhere"
        what = f"{subject} are in another order in the {sides}: each moves as another does {where}"
    elif first.kind == "sign":
        way = f"the opposite way{other and f' to {other}'}"
        what = f"{subject} move{'s' * is_one} {way} in the {sides}, as with another sign"
    elif first.kind == "scale":
        factor = f"{number(first.size, 3)} times as large{first_of}{other and f' as in {other},'}"
        what = f"{subject} {'is' if is_one else 'are'} {factor} in the {sides}"
    else:
        size = number(abs(first.size) * wording.scales.range[first.curve], 3)
        where = f"{size} {'higher' if first.size > 0 else 'lower'}{first_of}{other and f' than in {other},'}"
        what = f"{subject} lie{'s' * is_one} {where} from start to end in the {sides}, as with another zero"
    label = (
        "Order of dimensions"
        if first.kind == "order"
        else f"{first.kind.capitalize()} of {join_names(labels, 2)}"
    )
    return label, what
