"""From the signals' measurements to each episode's score and reasons."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import episodes_text, trim_text
from robolens.findings import Action, Finding, Findings
from robolens.ranking.baseline import Baseline
from robolens.ranking.batch import Arrays, CoarseCurves
from robolens.ranking.batch_signal import NO_PAIRS, BatchSignal, DatasetResults, Metric, Results, Skip, Trims
from robolens.ranking.population import Diagnosis, Evidence, Population, Wording
from robolens.ranking.result import FLAGGED_AT, NOTED_AT, RankedEpisode, Ranking
from robolens.ranking.robust import Peers
from robolens.ranking.sessions.calibration import Profiles
from robolens.ranking.sessions.joints import LENGTH, SPEED, joint_changes
from robolens.registry import skipped

MAX_REASONS = 4
EPISODES, COARSE = "ids and lengths", "coarse curves"

Measurements = dict[str, Arrays]
"""Arrays of the shape `[episodes, ...]`: under `EPISODES`, `COARSE`, and each signal's name."""


def join_measurements(pieces: Sequence[Measurements]) -> Measurements:
    """The measurements of all the pieces' episodes, by rising id."""
    order = np.argsort(np.concatenate([piece[EPISODES][0] for piece in pieces]))
    by_name = {name: zip(*(piece[name] for piece in pieces), strict=True) for name in pieces[0]}
    return {name: tuple(np.concatenate(each)[order] for each in arrays) for name, arrays in by_name.items()}


@dataclass(eq=False)
class _Reason:
    """What one signal found in one episode, from the frame `first` to `last`."""

    signal: BatchSignal
    score: float
    why: Diagnosis
    first: int
    last: int

    def explains(self, other: "_Reason") -> bool:
        """Whether `other` is a side effect: not much stronger, and of a kind and in frames that fit."""
        if self.score < max(min(FLAGGED_AT, other.score), other.score / 3):
            return False
        if other.signal.name in self.why.side_effects:
            # A curve's jump right at the end is the release of a stuck arm.
            return self.why.curve is None or abs(other.last - self.first) > 2
        overlap = min(self.last, other.last) - max(self.first, other.first)
        needed = 0.25 * (other.last - other.first) if self.why.curve is None else -2
        return other.signal.name in self.signal.explains and overlap >= needed


class Scorer:
    """Scores the episodes `ids` one chunk at a time, and keeps only what the ranking shows.

    Attributes:
        signals: Those that run, by name.
        chunks: For each chunk so far, its ids, lengths and the measurements of the dataset-wide signals.
    """

    def __init__(
        self, dataset: Dataset, ids: Sequence[int], baseline: Baseline, signals: Sequence[BatchSignal]
    ) -> None:
        self._dataset, self._ids, self._baseline = dataset, np.sort(ids), baseline
        self._all_signals = {each.name: each for each in signals}
        has_pairs = len(baseline.layout.paired_states) > 0
        self._skips = {each.name: NO_PAIRS for each in signals if each.needs_pairs and not has_pairs}
        self.signals = {each.name: each for each in signals if each.name not in self._skips}
        self.chunks: list[Measurements] = []
        self._scores: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(ids), np.nan))
        self._measures: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(ids), np.nan))
        self._reasons: dict[int, list[_Reason]] = defaultdict(list)
        self._common: dict[tuple[object, ...], tuple[Finding, list[int]]] = {}
        self._findings: list[Finding] = []
        self._profiles: list[Profiles] = []
        self._trims: dict[int, tuple[int, int]] = {}

    def add_chunk(self, measured: Measurements) -> None:
        """Compare these episodes with each other."""
        (ids, lengths), coarse, fps = measured[EPISODES], CoarseCurves(*measured[COARSE]), self._dataset.fps
        peers = Peers.by_task([self._dataset.episodes[id].tasks for id in ids.tolist()])
        population, rows = Population(self._baseline, coarse, peers, fps), self._ids.searchsorted(ids)
        self._measures[LENGTH][rows] = lengths / fps
        self._measures["Travel (ranges)"][rows] = coarse.travel
        self._measures[SPEED][rows] = coarse.travel / lengths * fps
        self._profiles.append(Profiles.of(coarse, population.layout))
        now = [name for name, signal in self.signals.items() if not signal.is_dataset_wide]
        self._record(ids, lengths, {n: self.signals[n].evaluate(population, measured[n]) for n in now})
        self.chunks.append({name: each for name, each in measured.items() if name not in (COARSE, *now)})

    def finish(self, findings: Sequence[Finding]) -> Ranking:
        """Run the dataset-wide signals, and sort the episodes. `findings` are those from reading."""
        measured = join_measurements(self.chunks)
        ids, lengths = measured.pop(EPISODES)
        wording = Wording(self._baseline, self._dataset.fps)
        for name, arrays in measured.items():
            self._record(ids, lengths, {name: self.signals[name].evaluate_dataset(wording, ids, arrays)})

        rows = self._ids.searchsorted(ids)  # an unreadable episode has none
        overall = np.nanmax(list(self._scores.values()), axis=0)[rows]
        order = np.lexsort((ids, -overall))
        profiles = Profiles(*map(np.concatenate, zip(*self._profiles, strict=True)))
        by_id = {label: values[rows] for label, values in self._measures.items()}
        changes = joint_changes(self._dataset, wording, ids, profiles, by_id)
        findings = [*findings, *self._findings, *(change.finding for change in changes)]
        layout, tracking = self._baseline.layout, self._baseline.tracking
        actions = [layout.dimensions[curve] for curve in layout.paired_actions]
        return Ranking(
            name=self._dataset.name,
            episodes=tuple(map(self._ranked_episode, *(a[order].tolist() for a in (ids, lengths, overall)))),
            signals={name: self._scores[name][rows[order]] for name in self.signals if name in self._scores},
            labels={name: signal.label for name, signal in self._all_signals.items()},
            measures={label: values[rows[order]] for label, values in self._measures.items()},
            findings=Findings([*findings, *self._common_faults(len(ids)), *self._notes()]),
            lag=tracking.median_lag,
            lags=dict(zip(actions, tracking.lag.tolist(), strict=True)),
            changes=tuple(changes),
        )

    def _record(
        self, ids: np.ndarray, lengths: np.ndarray, results: Mapping[str, Results | DatasetResults]
    ) -> None:
        """Store what some signals, given by name, yield for the episodes `ids`."""
        rows, evidence = self._ids.searchsorted(ids), defaultdict(list)
        for name, each in [(signal, result) for signal in results for result in results[signal]]:
            match each:
                case Evidence():
                    evidence[each.signal or name].append(each)
                case Metric():
                    self._measures[each.label][rows] = each.values
                case Trims():
                    self._trims.update(each.frames)
                case Skip():
                    self._skips[name] = each
                case Finding(episodes=()):
                    kind = (name, each.feature, each.dimension, each.remedy)
                    self._common.setdefault(kind, (replace(each, check=name), []))[1].extend(ids.tolist())
                case Finding():
                    self._findings.append(each)

        raised = defaultdict(list)
        for name, scores in self._score(evidence).items():
            self._scores[name][rows] = scores
            for episode in np.flatnonzero(scores >= NOTED_AT).tolist():
                why = max(evidence[name], key=lambda each: each.ratios[episode]).explain(episode)
                first, last = map(int, (0, lengths[episode] - 1) if why.frames is None else why.frames)
                why = replace(why, frames=None)  # they are a view, which keeps a whole array in memory
                raised[episode].append(_Reason(self.signals[name], scores[episode], why, first, last))
        for episode, reasons in raised.items():
            self._reasons[int(ids[episode])] += _without_side_effects(reasons)

    def _score(self, evidence: Mapping[str, Sequence[Evidence]]) -> dict[str, np.ndarray]:
        """`[episodes]` scores by signal, in the order of `signals`."""
        scores = {
            name: np.max([_to_score(e.ratios, signal) for e in evidence[name] if not e.relabels], axis=0)
            for name, signal in self.signals.items()
            if name in evidence
        }
        for name in scores:
            for each in filter(lambda each: each.relabels, evidence[name]):
                taken = np.max([scores[other] for other in each.relabels], axis=0) * (each.ratios > 0)
                scores[name] = np.maximum(scores[name], taken)
        # Rounded, so that rounding errors, which depend on the units, do not decide the order.
        return {name: values.round(4) for name, values in scores.items()}

    def _ranked_episode(self, id: int, length: int, score: float) -> RankedEpisode:
        if id not in self._reasons:
            return RankedEpisode(id, score, trim=self._trims.get(id))
        reasons = sorted(self._reasons[id], key=lambda reason: -reason.score)
        trims = (self._trims.get(id), *(each.why.trim for each in reasons))
        trim = _common_trim(list(filter(None, trims)), length)
        mark = trim and Action("Trim", ("mark", "DATASET", str(id), "keep", "--trim", f"{trim_text(trim)}"))
        findings = []
        for each in reasons:
            why = each.why
            place = why.feature, why.dimension
            feature, dimension = place if why.curve is None else self._baseline.layout.dimensions[why.curve]
            first, last = (min(max(frame, 0), length - 1) for frame in (each.first, each.last))
            finding = Finding(
                each.signal.name,
                "warning" if each.score >= FLAGGED_AT else "note",
                why.message[0].upper() + why.message[1:],
                episode=id,
                frames=(first, last),
                feature=feature,
                dimension=dimension,
                remedy=each.signal.remedy,
                action=mark if why.trim else None,
            )
            findings.append(finding)
        return RankedEpisode(id, score, tuple(findings), trim, tuple(each.signal.label for each in reasons))

    def _common_faults(self, episode_count: int) -> Iterator[Finding]:
        """A finding for each common fault. If only some chunks have it, it names their episodes."""
        for fault, ids in self._common.values():
            if len(ids) < episode_count:
                message = f"{fault.text.removesuffix('.')}, among {episodes_text(ids)}."
                fault = replace(fault, message=message, episodes=tuple(ids), details=())
            yield fault

    def _notes(self) -> Iterator[Finding]:
        """A note for each reason for which signals were skipped."""
        for skip in dict.fromkeys(self._skips.values()):
            signals = [self._all_signals[name] for name, each in self._skips.items() if each == skip]
            note = skipped(signals, skip.reason)
            yield replace(note, check=skip.check, remedy=skip.remedy, details=skip.details)


def _to_score(ratios: np.ndarray, signal: BatchSignal) -> np.ndarray:
    # A built-in signal has measured every episode, so its NaN comes from 0 / 0.
    ratios = np.nan_to_num(ratios.astype(float), nan=np.nan if signal.is_dataset_wide else 0, posinf=1000)
    return ratio_score(ratios, signal.weight, signal.max_ratio)


def ratio_score(ratios: np.ndarray, weight: float = 1, max_ratio: float = 1000) -> np.ndarray:
    """Up to 1 the score is the ratio. Beyond, it grows by `weight` each time that the ratio doubles."""
    # It approaches the limit without reaching it, so that severe faults still have an order.
    ratios = np.where(ratios > 1, 1 + (ratios - 1) / (1 + (ratios - 1) / max_ratio), ratios)
    return np.where(ratios > 1, 1 + weight * np.log2(np.maximum(ratios, 1)), ratios).clip(0)


def _without_side_effects(reasons: list[_Reason]) -> list[_Reason]:
    """The worst few of one episode's reasons. A cause gets the score of its strongest side effect."""
    left = list(reasons)
    for cause in reasons:
        for effect in list(left):
            if cause in left and effect is not cause and cause.explains(effect):
                cause.score = max(cause.score, effect.score)
                left.remove(effect)
    return sorted(left, key=lambda reason: -reason.score)[:MAX_REASONS]


def _common_trim(trims: Sequence[tuple[int, int]], length: int) -> tuple[int, int] | None:
    """The frames that all `trims` keep, unless that is the whole episode or at most one frame."""
    first, last = max([0, *(trim[0] for trim in trims)]), min([length - 1, *(trim[1] for trim in trims)])
    return None if first >= last or (first, last) == (0, length - 1) else (first, last)
