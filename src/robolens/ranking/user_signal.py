"""Running a user's `Signal` beside the built-in ones, in the same read of the files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import counted, id_ranges, names_listed, number
from robolens.findings import Finding
from robolens.parallel import map_parts, settings
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import WHOLE_EPISODE, BatchSignal, Diagnosis, Evidence, Results
from robolens.ranking.result import FLAGGED_AT, NOTED_AT
from robolens.ranking.signal import Signal
from robolens.registry import guarded, skipped

_ABSENT = -1


class UserSignal(BatchSignal):
    """A user's signal in the form of a built-in one. If it fails on an episode, that score is NaN."""

    is_dataset_wide = True

    def __init__(self, plugin: Signal, dataset: Dataset, default_needs: Sequence[str]) -> None:
        self.plugin, self.dataset = plugin, dataset
        self.name, self.label, self.remedy = plugin.name, plugin.label, plugin.remedy
        self.needs = plugin.needs or default_needs

    def find_obstacle(self) -> Finding | None:
        """The finding that says why it cannot run at all, if there is one."""
        if missing := self.missing_features(self.dataset.numeric_keys):
            return skipped([self], f"the dataset has no numeric feature {names_listed(missing)}")
        if settings().client is None:
            return None
        # A signal that the Dask workers cannot receive would make every part fail, so it is tried alone.
        send = partial(map_parts, _receive, [self.plugin], "Sending a signal")
        return next(filter(None, guarded(self.plugin, send)), None)

    def measure(self, batch: CurveBatch) -> Arrays:
        """For each episode, the five numbers of `_find_peak`; and the finding if the signal failed."""
        peaks, failures = np.full((len(batch.rows), 5), np.nan), np.full(len(batch.rows), None)
        for episode, rows in enumerate(batch.rows):
            (result,) = guarded(self.plugin, partial(self._find_peak, batch, rows))
            (failures if isinstance(result, Finding) else peaks)[episode] = result
        return peaks, failures

    def evaluate_dataset(self, ids: np.ndarray, measured: Arrays) -> Results:
        peaks, failures = measured
        if len(failed := np.flatnonzero(np.isnan(peaks[:, 0]))):
            first, episodes = failures[failed[0]], tuple(ids[failed].tolist())
            where = f"It gave no score to {counted(len(episodes), 'episode')}: {id_ranges(episodes)}."
            yield replace(first, episodes=episodes, details=(where, *first.details))
        if len(failed) < len(ids):
            yield Evidence(peaks[:, 0].clip(0), lambda episode: self._explain(peaks[episode]))

    def _find_peak(self, batch: CurveBatch, rows: slice) -> Iterator[tuple[float, int, int, int, int]]:
        """Yield one episode's largest value, its frame and dimension, and the first and last frame around."""
        values = self._call_plugin(batch, rows)
        if values.ndim == 0:
            yield float(values), _ABSENT, _ABSENT, _ABSENT, _ABSENT
            return
        by_frame = values.reshape(len(values), -1)
        frame, dimension = map(int, np.unravel_index(by_frame.argmax(), by_frame.shape))
        curve = by_frame[:, dimension]
        low = np.flatnonzero(curve < (FLAGGED_AT if curve[frame] >= FLAGGED_AT else NOTED_AT))
        first, last = low[low < frame].max(initial=-1) + 1, low[low > frame].min(initial=len(curve)) - 1
        yield curve[frame], frame, dimension if values.ndim > 1 else _ABSENT, first, last

    def _call_plugin(self, batch: CurveBatch, rows: slice) -> np.ndarray:
        """The result of `score`. It raises unless that is a number, `[frames]` or `[frames, dims]`."""
        result = self.plugin.score({key: batch.block[key][rows].copy() for key in self.needs}, self.dataset)
        values, frames = np.ma.filled(result, 0), rows.stop - rows.start  # a masked value counts as 0
        feature = self.dataset.features[self.needs[0]]
        if values.dtype.kind not in "fiub":
            raise TypeError(f"score() must return numbers, not {type(result).__name__} ({values.dtype})")
        if values.shape not in ((), (frames,), (frames, feature.width), (frames, *feature.shape)):
            wanted = f"one number, [{frames}] or [{frames}, {feature.width}]"
            raise ValueError(f"score() must return {wanted}, not the shape {list(values.shape)}")
        if np.isnan(values).any():
            raise ValueError("score() returned NaN")
        return values

    def _explain(self, peak: np.ndarray) -> Diagnosis:
        frame, dimension, first, last = map(int, peak[1:])
        feature, has_dimension = self.dataset.features[self.needs[0]], dimension != _ABSENT
        where = f" in {feature.labels[dimension]}" if has_dimension else ""
        when = "" if frame == _ABSENT else f" at frame {frame}"
        return Diagnosis(
            f"{self.label}{where}: {number(peak[0], 3)} times the threshold{when}.",
            frames=WHOLE_EPISODE if frame == _ABSENT else (first, last),
            feature=feature.key if has_dimension or self.plugin.needs else None,
            dimension=dimension if has_dimension else None,
        )


def _receive(signal: Signal) -> None:
    """Runs on a Dask worker only if `signal` could be pickled here and unpickled there."""
