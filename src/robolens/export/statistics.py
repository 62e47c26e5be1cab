"""The statistics engine in the form in which export passes it to a format's writer."""

from collections.abc import Mapping

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.findings import Findings
from robolens.formats.writer import QUANTILES, NamedStatistics
from robolens.stats.engine import summarize_arrays, summarize_transforms
from robolens.stats.summary import Summary
from robolens.stats.transforms import Column, LastAxis


class ExactStatistics:
    """A `StatisticsEngine`. A dimension without a finite value gets zeros, because JSON has no NaN."""

    def of_arrays(self, arrays: Mapping[str, np.ndarray]) -> dict[str, NamedStatistics]:
        summaries = summarize_arrays(arrays, list(QUANTILES.values()), empty=0.0)
        return {key: _by_name(summary) for key, summary in summaries.items()}

    def of_dataset(self, dataset: Dataset, last_axis: bool) -> tuple[dict[str, NamedStatistics], Findings]:
        transforms = {key: LastAxis(key) if last_axis else Column(key) for key in dataset.numeric_keys}
        parts, quantiles = dataset.parts(), QUANTILES.values()
        summaries, found = summarize_transforms(parts, transforms, quantiles, histograms=False)
        named = {key: _by_name(summary).items() for key, summary in summaries.items()}
        return {key: {name: np.nan_to_num(v) for name, v in each} for key, each in named.items()}, found


def _by_name(summary: Summary) -> NamedStatistics:
    moments = {"min": summary.min, "max": summary.max, "mean": summary.mean, "std": summary.std}
    return moments | {name: summary.quantiles[share] for name, share in QUANTILES.items()}
