"""The statistics engine in the form in which export passes it to a format's writer."""

from collections.abc import Mapping

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.findings import Findings
from robolens.formats.writer import NamedStatistics
from robolens.stats.engine import summarize_arrays, summarize_transforms
from robolens.stats.summary import Summary
from robolens.stats.transforms import Column, LastAxis


class ExactStatistics:
    """A `StatisticsEngine`. A dimension without a finite value gets zeros, because JSON has no NaN."""

    def summarize_arrays(
        self, arrays: Mapping[str, np.ndarray], quantiles: Mapping[str, float]
    ) -> dict[str, NamedStatistics]:
        summaries = summarize_arrays(arrays, list(quantiles.values()), empty=0.0)
        return {key: _by_name(summary, quantiles) for key, summary in summaries.items()}

    def summarize_dataset(
        self, dataset: Dataset, quantiles: Mapping[str, float], last_axis_only: bool
    ) -> tuple[dict[str, NamedStatistics], Findings]:
        transforms = {key: LastAxis(key) if last_axis_only else Column(key) for key in dataset.numeric_keys}
        summaries, findings = summarize_transforms(
            dataset.parts(), transforms, quantiles.values(), histograms=False
        )
        named = {key: _by_name(summary, quantiles).items() for key, summary in summaries.items()}
        return {key: {name: np.nan_to_num(v) for name, v in each} for key, each in named.items()}, findings


def _by_name(summary: Summary, quantiles: Mapping[str, float]) -> NamedStatistics:
    moments = {"min": summary.min, "max": summary.max, "mean": summary.mean, "std": summary.std}
    return moments | {name: summary.quantiles[share] for name, share in quantiles.items()}
