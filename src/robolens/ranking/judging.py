"""Putting the measured episodes before every signal, and keeping only what the ranking shows."""

from dataclasses import dataclass, replace

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import episodes_named
from robolens.findings import Finding
from robolens.ranking.evidence import Evidence, Scene, Trait
from robolens.ranking.joints import Joints
from robolens.ranking.measuring import Measured, signals_for
from robolens.ranking.outline import Outline
from robolens.ranking.profile import Profile
from robolens.ranking.reasons import CHECKS, NOTED_AT, finding, reasons_for, scores_of
from robolens.ranking.robust import Cohorts
from robolens.ranking.signals import duplicate, idle, jitter, lag, residual


@dataclass(frozen=True)
class Judged:
    """Episodes by rising id. Arrays have an entry for each, and `reasons` and `trims` go by id."""

    ids: np.ndarray
    lengths: np.ndarray
    prints: tuple[np.ndarray, ...]
    signals: dict[str, np.ndarray]
    measures: dict[str, np.ndarray]
    reasons: dict[int, tuple[Finding, ...]]
    trims: dict[int, tuple[int, int]]
    traits: list[Finding]

    @property
    def overall(self) -> np.ndarray:
        """Each episode's worst signal."""
        return np.max(list(self.signals.values()), axis=0)


def judge_round(dataset: Dataset, profile: Profile, measured: Measured) -> Judged:
    (ids,), outline = measured["ids"], Outline(*measured["outline"])
    scene = Scene(profile, outline, Cohorts.of([dataset.episodes[id].tasks for id in ids.tolist()]))
    conclusions = [
        each
        for signal in signals_for(profile)
        for each in signal.judge(scene, *measured.get(signal.__name__, ()))
    ]
    evidence = [each for each in conclusions if isinstance(each, Evidence)]
    scores = scores_of(evidence, len(ids))
    reasons, trims = {}, {}
    for at in np.flatnonzero(scores.max(axis=1) >= NOTED_AT).tolist():
        id, length = int(ids[at]), int(outline.lengths[at])
        reasons[id] = tuple(
            finding(*each, id, length, profile.joints) for each in reasons_for(at, scores[at], evidence)
        )
        if trim := idle.suggested_trim(reasons[id], length, profile.scales.beat):
            trims[id] = trim
    ran = {each.check for each in evidence}
    return Judged(
        ids,
        outline.lengths,
        measured[duplicate.__name__],
        {check: scores[:, column] for column, check in enumerate(CHECKS) if check in ran},
        _measures(scene, measured),
        reasons,
        trims,
        [_stated(each, profile.joints) for each in conclusions if isinstance(each, Trait)],
    )


def with_duplicates(rounds: list[Judged], joints: Joints) -> Judged:
    """All rounds as one, and the one signal that looks across them."""
    ids = np.concatenate([each.ids for each in rounds])
    whole = Judged(
        ids,
        np.concatenate([each.lengths for each in rounds]),
        tuple(map(np.concatenate, zip(*(each.prints for each in rounds), strict=True))),
        {
            check: np.concatenate([each.signals.get(check, np.zeros(len(each.ids))) for each in rounds])
            for check in CHECKS
            if any(check in each.signals for each in rounds)
        },
        {name: np.concatenate([each.measures[name] for each in rounds]) for name in rounds[0].measures},
        {id: found for each in rounds for id, found in each.reasons.items()},
        {id: trim for each in rounds for id, trim in each.trims.items()},
        _merged_traits(rounds),
    )
    scores = np.zeros(len(ids))
    for conclusion in duplicate.judge(ids, whole.lengths, *whole.prints):
        if isinstance(conclusion, Trait):
            whole.traits.append(_stated(conclusion, joints))
            continue
        scores, others = scores_of([conclusion], len(ids))[:, CHECKS.index("duplicate")], whole.overall
        for at in np.flatnonzero(scores).tolist():
            id = int(ids[at])
            own = (finding("duplicate", scores[at], conclusion.clue(at), id, whole.lengths[at], joints),)
            rest = whole.reasons.get(id, ())
            whole.reasons[id] = own + rest if scores[at] >= others[at] else rest + own
    return replace(whole, signals=whole.signals | {"duplicate": scores})


def _merged_traits(rounds: list[Judged]) -> list[Finding]:
    """One finding for each trait. Where only some rounds have it, it says which episodes those are."""
    holders: dict[tuple[object, ...], list[tuple[Finding, Judged]]] = {}
    for each in rounds:
        for trait in each.traits:
            holders.setdefault((trait.check, trait.feature, trait.dimension, trait.remedy), []).append(
                (trait, each)
            )
    merged = []
    for held in holders.values():
        trait, ids = held[0][0], [id for _, each in held for id in each.ids.tolist()]
        among = f"{trait.message.removesuffix('.')}, among {episodes_named(ids)}."
        merged.append(
            trait if len(held) >= len(rounds) else replace(trait, message=among, episodes=tuple(ids))
        )
    return merged


def _measures(scene: Scene, measured: Measured) -> dict[str, np.ndarray]:
    """Plain figures for a scatter, over the joints that move."""
    profile, outline = scene.profile, scene.outline
    moving, rests = profile.scales.moving, measured[idle.__name__][0]

    def percent(values: np.ndarray, curves: np.ndarray) -> np.ndarray:
        return 100 * values[:, curves].sum(axis=1, dtype=float) / max(curves.sum(), 1)

    measures = {
        "Length (s)": outline.lengths / profile.fps,
        "Travel (ranges)": outline.travel,
        "Speed (ranges/s)": outline.travel / outline.lengths * profile.fps,
        "Jitter (% of range)": percent(measured[jitter.__name__][0] / 2, moving),
        "Idle start (s)": rests[:, 0].astype(float) / profile.fps,
        "Idle end (s)": rests[:, 1].astype(float) / profile.fps,
    }
    if profile.following.usual_lag is not None:
        measures["Tracking error (% of range)"] = percent(
            measured[residual.__name__][0], moving[profile.joints.followers]
        )
        measures["Lag (frames)"] = profile.following.usual_lag + measured[lag.__name__][0]
    return measures


def _stated(trait: Trait, joints: Joints) -> Finding:
    feature, dimension = (None, None) if trait.curve is None else joints.columns.places[trait.curve]
    return Finding(
        trait.check, trait.severity, trait.text, feature=feature, dimension=dimension, remedy=trait.remedy
    )
