"""How the robot moves in a group of episodes, and how two groups differ in lag, pace and length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.display import number
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.ranking.baseline import Baseline
from robolens.ranking.batch import Arrays, CoarseCurves, make_batches
from robolens.ranking.curves import CLOCK, measure_blocks, require_rows
from robolens.ranking.robust import sample_indices
from robolens.ranking.sessions.calibration import Profiles
from robolens.ranking.sessions.splitting import lie_apart
from robolens.ranking.signals.lag import UnusualLag

_MOST_EPISODES, _ENOUGH_EPISODES = 256, 5
_LEAST_LAG = 0.75  # frames
_NOTED_FACTOR, _WARNED_FACTOR = 1.15, 1.4


@dataclass(frozen=True, eq=False)
class Motion:
    """What is measured of each of up to 256 episodes. The arrays are `[episodes]`.

    Attributes:
        speeds: The distance that the average moving joint covers in a second, in ranges.
        lags: The seconds by which the state follows the action; NaN where that cannot be told.
        paths: `[episodes, curves, points]`, evenly spaced in time, in the dataset's units.
    """

    ids: np.ndarray
    fps: float
    seconds: np.ndarray
    speeds: np.ndarray
    lags: np.ndarray
    profiles: Profiles
    paths: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, ids: Sequence[int], fps: float, baseline: Baseline) -> "Motion":
        layout, scales = baseline.layout, baseline.scales
        keys = [*layout.keys, *[CLOCK] * bool(layout.is_timed_pair.any())]
        parts = dataset.parts([ids[at] for at in sample_indices(len(ids), _MOST_EPISODES)])
        measure = partial(measure_blocks, partial(_measure_block, baseline), keys)
        results = list(map_parts(measure, parts, "Measuring episodes"))
        pieces = [piece for measured, _ in results for piece in measured]
        require_rows(dataset, len(pieces), [finding for _, found in results for finding in found])
        order = np.argsort(np.concatenate([piece[0] for piece in pieces]))
        own, extra, correlation, *curves = (np.concatenate(each)[order] for each in zip(*pieces, strict=True))
        coarse = CoarseCurves(*curves)
        lags = np.where(correlation > 0.5, (baseline.tracking.median_lag or 0) + extra, np.nan) / fps
        paths = coarse.values * scales.range[:, None] + scales.centre[:, None]
        seconds = coarse.lengths / fps
        return cls(own, fps, seconds, coarse.travel / seconds, lags, Profiles.of(coarse, layout), paths)

    def by_likeness(self, baseline: Baseline) -> list[int]:
        """The ids, from the episode that is nearest to the median path and length."""
        scaled = (self.paths / baseline.scales.range[:, None])[:, baseline.scales.moving]
        distances = np.abs(scaled - np.median(scaled, axis=0)).sum(axis=(1, 2)) / max(scaled[0].size, 1)
        return self.ids[
            np.argsort(distances + 0.1 * np.abs(np.log(self.seconds / np.median(self.seconds))))
        ].tolist()


def timing_findings(first: Motion, other: Motion, first_name: str, shares_task: bool) -> Iterator[Finding]:
    """The lag, and the pace or the length."""
    lags = [each.lags[np.isfinite(each.lags)] for each in (first, other)]
    if all(len(lag) > len(each.ids) / 2 for lag, each in zip(lags, (first, other), strict=True)):
        usual, own = map(np.median, lags)
        if abs(own - usual) * min(first.fps, other.fps) >= _LEAST_LAG and lie_apart(*lags):
            message = (
                f"The state follows the action by {_lag_text(own, other.fps)}, "
                f"and in {first_name} by {_lag_text(usual, first.fps)}."
            )
            remedy = "Shift the action of one in time, or train on one of the two."
            yield Finding("lag", "warning", message, remedy=remedy)
    usual, own = (float(np.median(each.seconds)) for each in (first, other))
    factor = max(own / usual, usual / own)
    if factor < _NOTED_FACTOR or not lie_apart(first.seconds, other.seconds, share=0.75):
        return
    is_clear = shares_task and factor >= _WARNED_FACTOR and lie_apart(first.seconds, other.seconds)
    is_clear &= min(len(first.ids), len(other.ids)) >= _ENOUGH_EPISODES
    speed = (np.median(other.speeds) + 1e-9) / (np.median(first.speeds) + 1e-9)
    message = f"An episode takes {number(own, 3)} s, and in {first_name} {number(usual, 3)} s"
    if np.log(speed) / np.log(own / usual) < -0.5:  # another pace changes the speed too, the opposite way
        how = f"the robot moves {max(speed, 1 / speed):.1f} times as {'fast' if speed > 1 else 'slowly'}"
        remedy = "A policy may mix the two paces. See whether the frame rate or the operator changed."
        yield Finding("pace", "warning" if is_clear else "note", f"{message}: {how}.", remedy=remedy)
    else:
        remedy = "Watch an episode of each, to see whether one does more of the task."
        yield Finding("length", "warning" if is_clear else "note", f"{message}.", remedy=remedy)


def _lag_text(seconds: float, fps: float) -> str:
    frames = round(float(seconds * fps), 1) + 0.0
    return f"{frames:g} frame{'s' * (frames != 1)} ({round(seconds * 1000):,} ms)"


def _measure_block(baseline: Baseline, block: Block) -> Iterator[Arrays]:
    for ids, batch in make_batches(block, baseline):
        has_pairs = len(baseline.layout.paired_states) > 0
        lags = UnusualLag().measure(batch) if has_pairs else (np.zeros(len(ids)),) * 2
        yield ids, *lags, *CoarseCurves.of(batch)
