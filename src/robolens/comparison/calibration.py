"""Whether a joint has another zero, sign or scale in one of two known groups of episodes, or another place.

Each episode gives a few landmarks of each curve. A change of calibration moves all of them by one rule, and
another way of doing the task does not. `ranking/sessions` must also find the groups, and so needs more proof.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.findings import Finding
from robolens.ranking.curves import CurveLayout
from robolens.ranking.population import Wording
from robolens.ranking.sessions.calibration import (
    HIGH,
    LOW,
    MIRRORED,
    REMEDIES,
    START,
    Difference,
    Profiles,
    describe_differences,
    used_curves,
)
from robolens.ranking.sessions.splitting import lie_apart

CALIBRATION = "calibration"

_DAY_TO_DAY = 0.3  # how far a healthy session's median lies from another's, in the spread of its episodes
_LEAST_ERROR = 0.015  # of the amplitude
_ASSUMED_SPREAD, _ASSUMED_EPISODES = 0.2, 2  # of the amplitude; and the episodes that this guess weighs as
_DIFFERS, _FITS = 2.6, 1.7  # in standard errors, as the rms over the landmarks
_STARTS_ELSEWHERE = 4  # standard errors
_LEAST_SHIFT, _LEAST_FACTOR, _OTHER_UNIT = 0.08, 1.25, 3
_OTHER_REACH = 1.35  # by a smaller factor, the objects may just lie elsewhere
_FEW_EPISODES = 10  # fewer in both groups together say little of how episodes vary
_MEANS = slice(4, 6)


@dataclass(frozen=True)
class _Rule:
    """A rule that turns one group's curve into the other's. The errors are `[landmarks]`, in standard errors.

    Attributes:
        before: How the two differ as they are.
        after: How they differ once the rule is undone.
        episodes: How many the two groups have together.
    """

    difference: Difference
    before: np.ndarray
    after: np.ndarray
    episodes: int

    @property
    def explains(self) -> bool:
        """Whether they differ, also in the course of the motion, and the rule leaves little of that."""
        whole, left = _rms(self.before), _rms(self.after)
        before, after = _rms(self.before[_MEANS]), _rms(self.after[_MEANS])
        if self.difference.kind == "scale":  # a longer reach leaves the means where they were
            is_throughout = after < max(0.8 * before, 0.9)
        else:
            is_throughout = before > 0.7 * _DIFFERS
        allowed = whole / 8 if self.episodes < _FEW_EPISODES else min(max(_FITS, whole / 5), whole / 2.5)
        return whole > _DIFFERS and is_throughout and left < allowed

    @property
    def is_gross(self) -> bool:
        """Whether no other way of doing the task would look like it."""
        kind, size = self.difference.kind, self.difference.size
        return abs(self.before[START]) > _STARTS_ELSEWHERE or (
            kind == "scale" and not 1 / _OTHER_UNIT < size < _OTHER_UNIT
        )


def calibration_differences(
    wording: Wording, first: Profiles, other: Profiles, shares_task: bool
) -> list[Difference]:
    """The curves of `other` whose zero, sign or scale differs, or that have changed places."""
    layout, scales = wording.layout, wording.scales
    ours, theirs = (
        each.landmarks * scales.range[:, None] + scales.centre[:, None] for each in (first, other)
    )
    amplitudes = np.quantile(first.amplitudes, [0.25, 0.9], axis=0)
    used = np.flatnonzero(used_curves(wording, amplitudes[1])).tolist()
    errors = {curve: _errors(ours[:, curve], theirs[:, curve], theirs[:, curve])[0] for curve in used}
    rules = {curve: _best_rule(wording, curve, ours[:, curve], theirs[:, curve]) for curve in used}
    differing = [curve for curve in used if _rms(errors[curve]) > _DIFFERS or rules[curve].explains]
    found = {curve: rules[curve] for curve in differing if rules[curve].explains}
    found |= _swaps(wording, differing, ours, theirs)
    found = _on_both_sides(layout, found, rules, errors)
    unexplained = [c for c in differing if c not in found and _rms(errors[c]) > 1.5 * _DIFFERS]
    believed = [rule for rule in found.values() if rule.is_gross or (shares_task and not unexplained)]
    # Another task may start from another pose, and then only another unit can be told.
    if not shares_task and any(abs(errors[curve][START]) > _STARTS_ELSEWHERE for curve in unexplained):
        believed = [rule for rule in believed if rule.difference.kind == "scale"]
    differences = [rule.difference for rule in believed]
    explained = {each.curve for each in differences}
    pairs = zip(layout.paired_states.tolist(), layout.paired_actions.tolist(), strict=True)
    for pair, (state, action) in enumerate(pairs):
        is_open = state in used and explained.isdisjoint((state, action))
        if is_open and (each := _against_command(wording, pair, first, other, amplitudes[0])):
            is_of_action = action in errors and _rms(errors[action]) > _rms(errors[state])
            differences.append(_as_of_action(wording, each, action) if is_of_action else each)
    return differences


def _on_both_sides(
    layout: CurveLayout,
    found: Mapping[int, _Rule],
    rules: Mapping[int, _Rule],
    errors: Mapping[int, np.ndarray],
) -> dict[int, _Rule]:
    """A joint whose state and action both differ does so by one rule, or it just moved another way."""
    kept = dict(found)
    states, actions = (
        each[~layout.is_rate_pair].tolist() for each in (layout.paired_states, layout.paired_actions)
    )
    for one, partner in zip(states + actions, actions + states, strict=True):
        is_alone = one in kept and partner not in kept and partner in rules
        if not (is_alone and _rms(errors[partner]) > _rms(errors[one]) / 2):
            continue
        if (
            rules[partner].difference.kind == kept[one].difference.kind
            and _rms(rules[partner].after) < 1.5 * _FITS
        ):
            kept[partner] = rules[partner]
        else:
            del kept[one]
    return kept


def calibration_findings(wording: Wording, found: Sequence[Difference], first_name: str) -> Iterator[Finding]:
    """One for each kind of difference."""
    for kind in dict.fromkeys(each.kind for each in found):
        alike = sorted((each for each in found if each.kind == kind), key=lambda each: each.curve)
        feature, dimension = wording.layout.dimensions[alike[0].curve]
        message = f"{describe_differences(wording, alike, first_name)[1]}."
        yield Finding(
            CALIBRATION, "warning", message, feature=feature, dimension=dimension, remedy=REMEDIES[kind]
        )


def _errors(ours: np.ndarray, theirs: np.ndarray, undone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`_Rule.before` and `after`. Each is given `[episodes, landmarks]`; `undone` is `theirs` by a rule."""
    ours, theirs, undone = (np.column_stack([e, e[:, HIGH] - e[:, LOW]]) for e in (ours, theirs, undone))
    middles = [np.median(each, axis=0) for each in (ours, theirs, undone)]
    amplitude, counts = max(middles[0][-1], middles[2][-1]), np.array([len(ours), len(theirs)])
    deviations = np.abs(np.concatenate([ours - middles[0], undone - middles[2]]))
    spread, freedom = np.quantile(deviations, 0.8, axis=0) / 1.28, counts.sum() - 2
    is_few = freedom < _FEW_EPISODES
    assumed = _ASSUMED_EPISODES * (_ASSUMED_SPREAD * amplitude) ** 2 * is_few
    variance = (spread**2 * counts.sum() + assumed) / (freedom + _ASSUMED_EPISODES * is_few)
    error = np.sqrt(variance * (1.57 * (1 / counts).sum() + _DAY_TO_DAY**2)) + _LEAST_ERROR * amplitude
    return (middles[1] - middles[0]) / error, (middles[2] - middles[0]) / error


def _best_rule(wording: Wording, curve: int, ours: np.ndarray, theirs: np.ndarray) -> _Rule:
    scales, (before, after) = wording.scales, (np.median(each, axis=0) for each in (ours, theirs))
    amplitude = before[HIGH] - before[LOW]
    weights = 1 / (np.ptp(np.quantile(ours, [0.1, 0.9], axis=0), axis=0) + 0.1 * amplitude + 1e-300) ** 2
    shift = float(np.average(after - before, weights=weights))
    factor = float((weights * after) @ before / max((weights * before) @ before, 1e-300))
    # A gripper is mirrored within its range, and any other joint about its zero.
    middles = [0, before[LOW] + before[HIGH]][: 1 + scales.gripper[curve]]
    candidates = [("sign", -1.0, middle - theirs[:, MIRRORED]) for middle in middles]
    if abs(shift) > _LEAST_SHIFT * amplitude and not scales.rate[curve]:
        candidates.append(("zero", shift / scales.range[curve], theirs - shift))
    sizes = [each[:, HIGH] - each[:, LOW] for each in (ours, theirs)]
    # A rate is as large as the operator is quick, and far smaller in episodes that hardly use its joint.
    least = _OTHER_UNIT if scales.rate[curve] else _OTHER_REACH
    if (
        factor > 0
        and not 1 / least < factor < least
        and (lie_apart(*sizes, share=0.75) or not scales.rate[curve])
    ):
        candidates.append(("scale", factor, theirs / factor))
    rules = [
        _Rule(Difference(kind, curve, size), *_errors(ours, theirs, undone), len(ours) + len(theirs))
        for kind, size, undone in candidates
    ]
    # Far from 0, a shift and a factor look alike, and a shift is the commoner fault.
    best = min(rules, key=lambda rule: _rms(rule.after) / (1.3 if rule.difference.kind == "zero" else 1))
    # An operator's habit drifts within a session. A new zero is a step that leaves the two groups apart.
    levels = [np.quantile(np.average(e, axis=1, weights=weights), [0.1, 0.9]) for e in (ours, theirs)]
    is_step = max(each[0] for each in levels) - min(each[1] for each in levels) > 0.1 * abs(shift)
    return best if is_step or best.difference.kind != "zero" else replace(best, after=best.before)


def _swaps(
    wording: Wording, differing: Sequence[int], ours: np.ndarray, theirs: np.ndarray
) -> dict[int, _Rule]:
    """The curves that each move as another of them does in the first group."""
    rules = {}
    for side in wording.layout.sides.values():
        curves = [curve for curve in differing if side.start <= curve < side.stop]
        before, after = (np.median(each[:, curves], axis=0) for each in (ours, theirs))
        for at, curve in enumerate(curves):
            source = curves[int(np.abs(before - after[at]).sum(axis=1).argmin())]
            errors = _errors(ours[:, source], theirs[:, source], theirs[:, curve])
            rule = _Rule(Difference("order", curve, source), *errors, len(ours) + len(theirs))
            if source != curve and rule.explains:
                rules[curve] = rule
    while lone := [c for c, rule in rules.items() if rule.difference.size not in rules]:
        rules = {curve: rule for curve, rule in rules.items() if curve not in lone}
    return rules


def _against_command(
    wording: Wording, pair: int, first: Profiles, other: Profiles, amplitudes: np.ndarray
) -> Difference | None:
    """A state against its own command shows a change however much the task varies."""
    state, slopes = int(wording.layout.paired_states[pair]), [each.slopes[:, pair] for each in (first, other)]
    if not all(np.isfinite(each).mean() >= 0.7 for each in slopes):  # it does not follow closely enough
        return None
    slopes, gaps = (
        [each[np.isfinite(each)] for each in slopes],
        [each.gaps[:, pair] for each in (first, other)],
    )
    factor = float(np.median(slopes[1]) / np.median(slopes[0]))
    if factor < 0:
        return Difference("sign", state, factor)
    if wording.scales.gripper[state]:  # what it holds decides how far it closes
        return None
    if _differ_clearly([np.log(np.abs(each)) for each in slopes], np.log(_LEAST_FACTOR)):
        return Difference("scale", state, factor)
    if _differ_clearly(gaps, _LEAST_SHIFT * amplitudes[state]):
        return Difference("zero", state, float(np.median(gaps[1]) - np.median(gaps[0])))
    return None


def _differ_clearly(groups: Sequence[np.ndarray], least: float) -> bool:
    """Whether two medians differ by `least`, and by far more than the values vary. Few values need more."""
    one, other = groups
    deviations = np.abs(np.concatenate([each - np.median(each) for each in (one, other)]))
    spread = np.quantile(deviations, 0.8) * (1 + 4 / min(len(one), len(other)))
    return bool(abs(np.median(other) - np.median(one)) > max(least * (1 + 2 / len(deviations)), 2 * spread))


def _as_of_action(wording: Wording, of_state: Difference, action: int) -> Difference:
    """The change of the action that would look like this one of the state."""
    if of_state.kind != "zero":
        return Difference(of_state.kind, action, 1 / of_state.size)
    ranges = wording.scales.range
    return Difference("zero", action, -of_state.size * ranges[of_state.curve] / ranges[action])


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
