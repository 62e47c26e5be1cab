"""Running a user's `Signal` beside the built-in ones, in the same read of the files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import id_ranges, join_names, number, pluralize
from robolens.findings import Finding
from robolens.parallel import map_parts, settings
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, DatasetResults
from robolens.ranking.population import Diagnosis, Evidence, Wording
from robolens.ranking.result import FLAGGED_AT, NOTED_AT
from robolens.ranking.signal import Signal
from robolens.registry import guarded, skipped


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
            return skipped([self], f"the dataset has no numeric feature {join_names(missing)}")
        if settings().client is None:
            return None
        # A signal that the Dask workers cannot receive would make every part fail, so it is tried alone.
        send = partial(map_parts, _receive, [self.plugin], "Sending a signal")
        return next(filter(None, guarded(self.plugin, send)), None)

    def measure(self, batch: CurveBatch) -> Arrays:
        """Each episode's largest value and its diagnosis; or NaN and the finding, if the signal failed."""
        peaks, reasons = np.full(len(batch.rows), np.nan), np.full(len(batch.rows), None)
        for episode, rows in enumerate(batch.rows):
            (values,) = guarded(self.plugin, partial(self._call_plugin, batch, rows))
            if isinstance(values, Finding):
                reasons[episode] = values
            else:
                peaks[episode] = values.max()
                reasons[episode] = self._explain(values) if peaks[episode].round(4) >= NOTED_AT else None
        return peaks, reasons

    def evaluate_dataset(self, wording: Wording, ids: np.ndarray, measured: Arrays) -> DatasetResults:
        peaks, reasons = measured
        if len(failed := np.flatnonzero(np.isnan(peaks))):
            first, episodes = reasons[failed[0]], tuple(ids[failed].tolist())
            where = f"It gave no score to {pluralize(len(episodes), 'episode')}: {id_ranges(episodes)}."
            yield replace(first, episodes=episodes, details=(where, *first.details))
        if len(failed) < len(ids):
            yield Evidence(peaks.clip(0), lambda episode: reasons[episode])

    def _call_plugin(self, batch: CurveBatch, rows: slice) -> Iterator[np.ndarray]:
        """Yield the result of `score`. It raises unless that is a number, `[frames]` or `[frames, dims]`."""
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
        yield values

    def _explain(self, values: np.ndarray) -> Diagnosis:
        """It names the largest value's frame and dimension, and covers the raised frames around it."""
        feature, peak = self.dataset.features[self.needs[0]], float(values.max())
        size, key = f"{number(peak, 3)} times the threshold", feature.key if self.plugin.needs else None
        if values.ndim == 0:
            return Diagnosis(f"{self.label}: {size}.", feature=key)
        by_frame = values.reshape(len(values), -1)
        frame, dim = map(int, np.unravel_index(by_frame.argmax(), by_frame.shape))
        low = np.flatnonzero(by_frame[:, dim] < (FLAGGED_AT if peak >= FLAGGED_AT else NOTED_AT))
        frames = low[low < frame].max(initial=-1) + 1, low[low > frame].min(initial=len(values)) - 1
        if values.ndim == 1:
            return Diagnosis(f"{self.label}: {size} at frame {frame}.", frames=frames, feature=key)
        text = f"{self.label} in {feature.labels[dim]}: {size} at frame {frame}."
        return Diagnosis(text, frames=frames, feature=feature.key, dimension=dim)


def _receive(signal: Signal) -> None:
    """Runs on a Dask worker only if `signal` could be pickled here and unpickled there."""
