"""Changes in the numbers: a joint's zero, sign or scale, the order of dimensions, the lag and the pace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import pluralize
from robolens.ranking.population import Wording
from robolens.ranking.sessions.calibration import (
    REMEDIES,
    Difference,
    LandmarkComparison,
    Profiles,
    describe_differences,
    used_curves,
)
from robolens.ranking.sessions.change import Change, changes_from_first, tasks_say_nothing
from robolens.ranking.sessions.splitting import Split, groups_by_gaps, propose_splits, sessions_by_level

LAG, LENGTH, SPEED = "Lag (frames)", "Length (s)", "Speed (ranges/s)"

_LEAST_SHARE = 0.15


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
    task *= not tasks_say_nothing(dataset, ids.tolist())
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
) -> Iterator[tuple[Split, list[Difference]]]:
    """The usual and the changed episodes, with the curves that differ in a way that has a name."""
    layout, scales, landmarks = wording.layout, wording.scales, profiles.landmarks
    amplitudes, largest = np.quantile(profiles.amplitudes, [0.25, 0.9], axis=0)
    is_used = used_curves(wording, largest)
    splits: dict[bytes, tuple[Split, set[int]]] = {}  # each with the curves that propose it
    for curve in np.flatnonzero(is_used).tolist():
        for groups in propose_splits(landmarks[:, curve], 0.3 * amplitudes[curve] + 1e-6):
            for split in _against_usual(groups):
                key = np.concatenate([split[0], [-1], split[1]]).tobytes()
                splits.setdefault(key, (split, set()))[1].add(curve)
    found = []
    for (usual, changed), curves in splits.values():
        shares_task = bool(np.isin(task[changed], task[usual]).mean() > 0.5)
        comparison = LandmarkComparison(wording, landmarks, usual, changed)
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
                [Difference("sign" if factor < 0 else "scale", curve, factor)],
            )
        gaps = profiles.gaps[:, pair]
        for usual, changed in _clear_groups(gaps, 0.08 * amplitudes[curve]):
            shift = float(np.median(gaps[changed]) - np.median(gaps[usual]))
            yield (usual, changed), [Difference("zero", curve, shift)]


def _clear_groups(values: np.ndarray, least: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """As `_against_usual`, for groups whose values differ by `least` and by far more than they vary."""
    for usual, changed in _against_usual(groups_by_gaps(values, least / 2)):
        low, middle, high = np.array([np.quantile(values[e], [0.1, 0.5, 0.9]) for e in (usual, changed)]).T
        if np.ptp(middle) >= max(least, 2.5 * (high - low).max()):
            yield usual, changed


def _describe(wording: Wording, ids: np.ndarray, found: Sequence[Difference]) -> Change:
    (label, what), first = describe_differences(wording, found), found[0]
    feature, dimension = wording.layout.dimensions[first.curve]
    remedy = REMEDIES[first.kind]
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
