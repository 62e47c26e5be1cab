"""From the signals' measurements to each episode's score and reasons."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import episodes_named, trim_text
from robolens.findings import Action, Finding, Findings
from robolens.ranking.baseline import Baseline
from robolens.ranking.batch import Arrays, CoarseCurves
from robolens.ranking.batch_signal import (
    NO_PAIRS,
    WHOLE_EPISODE,
    BatchSignal,
    CommonFault,
    Diagnosis,
    Evidence,
    Metric,
    Results,
    Skip,
)
from robolens.ranking.population import Population
from robolens.ranking.result import FLAGGED_AT, NOTED_AT, RankedEpisode, Ranking
from robolens.ranking.robust import Peers
from robolens.registry import skipped

_MAX_REASONS = 4
EPISODES, COARSE = "ids and lengths", "coarse curves"

Measurements = dict[str, Arrays]
"""Arrays of the shape `[episodes, ...]`: under `EPISODES`, `COARSE`, and each signal's measurement name."""


def join_measurements(pieces: Sequence[Measurements]) -> Measurements:
    """The measurements of all the pieces' episodes, by rising id."""
    order = np.argsort(np.concatenate([piece[EPISODES][0] for piece in pieces]))
    by_name = {name: zip(*(piece[name] for piece in pieces), strict=True) for name in pieces[0]}
    return {name: tuple(np.concatenate(each)[order] for each in arrays) for name, arrays in by_name.items()}


class Scorer:
    """Scores the episodes one chunk at a time, and keeps only what the ranking shows.

    Attributes:
        signals: Those that run, by name.
        chunks: For each chunk so far, its ids, lengths and the measurements of the dataset-wide signals.
    """

    def __init__(self, dataset: Dataset, baseline: Baseline, signals: Sequence[BatchSignal]) -> None:
        self._dataset, self._baseline = dataset, baseline
        self._all_signals = {each.name: each for each in signals}
        has_pairs = len(baseline.layout.paired_states) > 0
        self._skips = {each.name: NO_PAIRS for each in signals if each.needs_pairs and not has_pairs}
        self.signals = {each.name: each for each in signals if each.name not in self._skips}
        self.chunks: list[Measurements] = []
        self._chunk_scores: list[dict[str, np.ndarray]] = []
        self._measures: dict[str, list[np.ndarray]] = defaultdict(list)
        self._reasons: dict[int, list[tuple[str, float, Diagnosis]]] = defaultdict(list)
        self._common: dict[tuple[str, int | None, str], tuple[CommonFault, list[int]]] = {}
        self._findings: list[Finding] = []

    def add_chunk(self, measured: Measurements) -> None:
        """Compare these episodes with each other."""
        ids, lengths = measured[EPISODES]
        peers = Peers.by_task([self._dataset.episodes[id].tasks for id in ids.tolist()])
        population = Population(self._baseline, CoarseCurves(*measured[COARSE]), peers, self._dataset.fps)
        for label, values in _motion_measures(population).items():
            self._measures[label].append(values)
        evidence: dict[str, list[Evidence]] = defaultdict(list)
        retained = {EPISODES: measured[EPISODES]}
        for name, signal in self.signals.items():
            if signal.is_dataset_wide:
                retained[name] = measured[signal.measurement or name]
            else:
                results = signal.evaluate(population, measured[signal.measurement or name])
                for each in self._record(name, ids, results):
                    evidence[each.signal or name].append(each)
        self.chunks.append(retained)
        self._chunk_scores.append(scores := self._score(evidence))
        for episode in np.flatnonzero(np.max(list(scores.values()), axis=0) >= NOTED_AT).tolist():
            self._reasons[int(ids[episode])] = self._find_causes(episode, lengths[episode], scores, evidence)

    def finish(self, findings: Sequence[Finding]) -> Ranking:
        """Run the dataset-wide signals, and sort the episodes. `findings` are those from reading."""
        measured = join_measurements(self.chunks)
        (ids, lengths), sizes = measured[EPISODES], [len(chunk[EPISODES][0]) for chunk in self.chunks]
        scores: dict[str, np.ndarray] = {}
        for name, signal in self.signals.items():
            if signal.is_dataset_wide:
                for evidence in self._record(name, ids, signal.evaluate_dataset(ids, measured[name])):
                    scores |= self._score({name: [evidence]})
                    for episode in np.flatnonzero(scores[name] >= NOTED_AT).tolist():
                        why = _explain(evidence, episode, lengths[episode])
                        self._reasons[int(ids[episode])].append((name, float(scores[name][episode]), why))
            elif any(name in chunk for chunk in self._chunk_scores):
                by_chunk = zip(self._chunk_scores, sizes, strict=True)
                scores[name] = np.concatenate([c.get(name, np.full(size, np.nan)) for c, size in by_chunk])

        overall = np.nanmax(list(scores.values()), axis=0)
        order = np.lexsort((ids, -overall))
        layout, tracking = self._baseline.layout, self._baseline.tracking
        actions = [layout.dimensions[curve] for curve in layout.paired_actions]
        return Ranking(
            name=self._dataset.name,
            episodes=tuple(map(self._ranked_episode, *(a[order].tolist() for a in (ids, lengths, overall)))),
            signals={name: values[order] for name, values in scores.items()},
            labels={name: signal.label for name, signal in self._all_signals.items()},
            measures={label: np.concatenate(values)[order] for label, values in self._measures.items()},
            findings=Findings([*findings, *self._findings, *self._common_faults(len(ids)), *self._notes()]),
            lag=tracking.median_lag,
            lags=dict(zip(actions, tracking.lag.tolist(), strict=True)),
        )

    def _record(self, name: str, ids: np.ndarray, results: Results) -> Iterator[Evidence]:
        """Yield the evidence among a signal's results for the episodes `ids`, and store the rest."""
        for each in results:
            match each:
                case Evidence():
                    yield each
                case CommonFault():
                    self._common.setdefault((name, each.curve, each.remedy), (each, []))[1].extend(
                        ids.tolist()
                    )
                case Metric():
                    self._measures[each.label].append(each.values)
                case Skip():
                    self._skips[name] = each
                case Finding():
                    self._findings.append(each)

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

    def _find_causes(
        self,
        episode: int,
        length: int,
        scores: Mapping[str, np.ndarray],
        evidence: Mapping[str, Sequence[Evidence]],
    ) -> list[tuple[str, float, Diagnosis]]:
        """One episode's worst signals with their scores and diagnoses, without the side effects."""
        raised = {name: float(each[episode]) for name, each in scores.items() if each[episode] >= NOTED_AT}
        strongest = {name: max(evidence[name], key=lambda each: each.ratios[episode]) for name in raised}
        why = {name: _explain(each, episode, length) for name, each in strongest.items()}
        for cause in list(raised):
            for effect in [each for each in raised if each != cause and cause in raised]:
                is_certain = raised[cause] >= max(min(FLAGGED_AT, raised[effect]), raised[effect] / 3)
                if is_certain and _is_side_effect(effect, why[effect], self.signals[cause], why[cause]):
                    raised[cause] = max(raised[cause], raised.pop(effect))
        worst = sorted(raised, key=lambda name: -raised[name])[:_MAX_REASONS]
        return [(name, raised[name], why[name]) for name in worst]

    def _ranked_episode(self, id: int, length: int, score: float) -> RankedEpisode:
        if id not in self._reasons:
            return RankedEpisode(id, score)
        reasons = sorted(self._reasons[id], key=lambda reason: -reason[1])
        trim = _common_trim([why.trim for _, _, why in reasons if why.trim], length)
        mark = trim and Action("Trim", ("mark", "DATASET", str(id), "keep", "--trim", f"{trim_text(trim)}"))
        findings = []
        for name, own_score, why in reasons:
            feature, dimension = self._locate(why.curve) or (why.feature, why.dimension)
            first, last = (min(max(frame, 0), length - 1) for frame in why.frames)
            findings.append(
                Finding(
                    name,
                    "warning" if own_score >= FLAGGED_AT else "note",
                    why.message[0].upper() + why.message[1:],
                    episode=id,
                    frames=(first, last),
                    feature=feature,
                    dimension=dimension,
                    remedy=self.signals[name].remedy,
                    action=mark if why.trim else None,
                )
            )
        labels = tuple(self.signals[name].label for name, _, _ in reasons)
        return RankedEpisode(id, score, tuple(findings), trim, labels)

    def _locate(self, curve: int | None) -> tuple[str, int] | None:
        return None if curve is None else self._baseline.layout.dimensions[curve]

    def _common_faults(self, episode_count: int) -> Iterator[Finding]:
        """A finding for each common fault. If only some chunks have it, it names their episodes."""
        for (name, curve, remedy), (fault, ids) in self._common.items():
            feature, dim = self._locate(curve) or (None, None)
            found = Finding(
                name, fault.severity, fault.message, feature=feature, dimension=dim, remedy=remedy
            )
            if len(ids) < episode_count:
                message = f"{fault.message.removesuffix('.')}, among {episodes_named(ids)}."
                found = replace(found, message=message, episodes=tuple(ids), details=())
            yield found

    def _notes(self) -> Iterator[Finding]:
        """A note for each reason for which signals were skipped."""
        for skip in dict.fromkeys(self._skips.values()):
            signals = [self._all_signals[name] for name, each in self._skips.items() if each == skip]
            note = skipped(signals, skip.reason)
            yield replace(note, check=skip.check, remedy=skip.remedy, details=skip.details)


def _motion_measures(population: Population) -> dict[str, np.ndarray]:
    lengths, travel = population.lengths, population.coarse.travel
    return {
        "Length (s)": lengths / population.fps,
        "Travel (ranges)": travel,
        "Speed (ranges/s)": travel / lengths * population.fps,
    }


def _to_score(ratios: np.ndarray, signal: BatchSignal) -> np.ndarray:
    """Up to 1 the score is the ratio. Beyond, it grows with the ratio's logarithm."""
    # A built-in signal has measured every episode, so its NaN comes from 0 / 0.
    ratios = np.nan_to_num(ratios.astype(float), nan=np.nan if signal.is_dataset_wide else 0, posinf=1000)
    if signal.max_ratio:  # approach it without reaching it, so that severe faults still have an order
        ratios = np.where(ratios > 1, 1 + (ratios - 1) / (1 + (ratios - 1) / signal.max_ratio), ratios)
    return np.where(ratios > 1, 1 + signal.weight * np.log2(np.maximum(ratios, 1)), ratios).clip(0)


def _explain(evidence: Evidence, episode: int, length: int) -> Diagnosis:
    """One episode's diagnosis, with its frames as two integers, which keep no array in memory."""
    why = evidence.explain(episode)
    return replace(why, frames=(0, length - 1) if why.frames is WHOLE_EPISODE else [*map(int, why.frames)])


def _is_side_effect(name: str, effect: Diagnosis, signal: BatchSignal, cause: Diagnosis) -> bool:
    """Whether what the signal `name` found is of the kind and in the frames that `cause` sets off."""
    (cause_first, cause_last), (first, last) = cause.frames, effect.frames
    if name in cause.side_effects:
        return abs(last - cause_first) > 2  # a jump right at the end is the release of a stuck arm
    overlap = min(cause_last, last) - max(cause_first, first)
    return name in signal.explains and overlap >= (0.25 * (last - first) if cause.curve is None else -2)


def _common_trim(trims: Sequence[tuple[int, int]], length: int) -> tuple[int, int] | None:
    """The frames that all `trims` keep, unless that is the whole episode or at most one frame."""
    first, last = max([0, *(trim[0] for trim in trims)]), min([length - 1, *(trim[1] for trim in trims)])
    return None if first >= last or (first, last) == (0, length - 1) else (first, last)
